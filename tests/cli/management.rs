//! Management datagrams, against tshark's reading of them.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};

use serde_json::{Value, json};

use crate::support::{built, ibforge, packet_bytes, run, shared_capture, soft_roce, tool};

/// tshark's names, where they are not ours without the underscores.
const RENAMED: &str = "mgmtclass=class attributeid=attribute attributemodifier=modifier \
    portinfo.m_key=port_m_key portinfo.guid=gid_prefix \
    nodeinfo.baseversion=node_base_version nodeinfo.classversion=node_class_version \
    classportinfo.baseversion=agent_base_version classportinfo.classversion=agent_class_version \
    redirecttc=redirect_tclass redirectfl=redirect_flow_label traptc=trap_tclass \
    trapfl=trap_flow_label nodestring=description cm.req=local_comm_id cm.rep=local_comm_id \
    responderres=responder_resources respres=responder_resources initdepth=initiator_depth \
    remoteresptout=remote_cm_timeout localresptout=local_cm_timeout transpsvctype=transport \
    e2eflowctrl=flow_control startpsn=starting_psn retrcount=retry_count pppmtu=mtu \
    rdcexist=rdc_exists rnrretrcount=rnr_retry_count maxcmretr=max_cm_retries \
    ext_transport=extended_transport pktrate=packet_rate tfcclass=tclass hoplim=hop_limit \
    localacktout=ack_timeout localgid_ipv4=local_gid remotegid_ipv4=remote_gid dport=port \
    ipv=ip_version sport=src_port sip4=src_ip dip4=dst_ip sip6=src_ip dip6=dst_ip \
    private=private_data tgtackdelay=target_ack_delay failoveracc=failover_accepted \
    remoteqpneecn=remote_qpn msgrej=message rejinfolen=info_length ari=info \
    producertypevendorid=producer_type trapnumberdeviceid=trap_number sa.smkey=sa_key \
    sa.lid=record_lid sa.endportlid=record_lid sa.portnum=record_port data1=rmpp_segment \
    data2=rmpp_length switchinfo.guid=guids port=ports";

/// What tshark shows and we do not: parts of other fields, whole blocks, and reserved bits.
const PASSED_OVER: &str = "_tree reserved capabilitymask. mad.data smpdata serviceid.prefix \
    serviceid.protocol ip_cm.m ip_cm.private sa.drdlid rresptime servicedata p_keytable \
    optimizedsltovl sltovlmappingtable vlarbitrationtable .crc .lrh .grh .bth .deth";

fn leaves(tree: &Value, found: &mut Vec<(String, Value)>) {
    for (key, value) in tree.as_object().into_iter().flatten() {
        match (key.strip_prefix("infiniband"), value) {
            (_, Value::Object(_)) => leaves(value, found),
            (Some(key), _) => found.push((key.into(), value.clone())),
            _ => {}
        }
    }
}

/// Our field for one of tshark's.
fn ours<'a>(mad: &'a Value, key: &str) -> Option<(&'a String, &'a Value)> {
    let (path, alternate) = (
        key.replace("prim_", "").replace("alt_", ""),
        key.contains("alt_"),
    );
    let renamed = RENAMED.split_whitespace().find_map(|pair| {
        let (theirs, ours) = pair.split_once('=')?;
        path.ends_with(&format!(".{theirs}")).then_some(ours)
    });
    let name = renamed.or(path.rsplit('.').next())?;
    let wanted = [if alternate { "alt" } else { "" }, &name.replace('_', "")].concat();
    mad.as_object()?
        .iter()
        .find(|(own, _)| own.replace('_', "") == wanted)
}

/// One spelling for numbers, addresses and bytes.
fn plain(value: &Value) -> String {
    let text = match value {
        Value::Array(items) => return items.iter().map(plain).collect::<Vec<_>>().join(" "),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let is_bytes = text.split(':').all(|byte| byte.len() == 2) && text.contains(':');
    match (text.strip_prefix("0x"), text.parse::<IpAddr>()) {
        (Some(hex), _) => u64::from_str_radix(hex, 16).unwrap().to_string(),
        _ if is_bytes => text.replace(':', ""),
        (_, Ok(address)) => address.to_canonical().to_string(),
        _ => text,
    }
}

/// Returns the fields that were compared, each after its attribute's name.
fn compare(capture: &[u8]) -> Option<BTreeSet<String>> {
    let args = ["-n", "-r", "-", "-T", "json", "--no-duplicate-keys"];
    let theirs = run(tool("tshark")?.args(args), capture).success().stdout;
    let theirs: Vec<Value> = serde_json::from_slice(&theirs).unwrap();
    let records = ibforge(&["decode", "-", "--json"], capture).success();
    let mut compared = BTreeSet::new();
    for (packet, record) in theirs.iter().zip(records.json_lines()) {
        let (mad, mut fields) = (&record["mad"], Vec::new());
        leaves(&packet["_source"]["layers"]["infiniband"], &mut fields);
        let is_mad = fields.iter().any(|(key, _)| key == ".mad.method");
        assert_eq!(mad.is_object(), is_mad, "{record}");
        for (key, value) in fields.iter().filter(|_| is_mad) {
            let is_block = matches!(key.as_str(), ".cm.req.ip_cm") || key.rfind('.') == Some(0);
            let is_passed_over = PASSED_OVER
                .split_whitespace()
                .any(|part| key.contains(part));
            if is_block || is_passed_over {
                continue;
            }
            // tshark 4.0 leaves a directed route's D bit in the status, and shows that bit as 0.
            if let Some(direction) = mad["direction"].as_u64() {
                let status = direction << 15 | mad["status"].as_u64().unwrap();
                if key.ends_with("status") {
                    assert_eq!(status.to_string(), plain(value));
                }
                if key.ends_with("status") || key.ends_with(".d") || key.ends_with("specific") {
                    continue;
                }
            }
            let (name, own) = ours(mad, key).unwrap_or_else(|| panic!("no {key} in {mad}"));
            let (mut own, mut value) = (plain(own), plain(value));
            match name.trim_start_matches("alt_") {
                // It reads these two of a REQ from one byte too early.
                "packet_rate" => continue,
                "flow_label" if mad["name"] == "REQ" => {
                    own = (own.parse::<u32>().unwrap() >> 8).to_string()
                }
                // It shows these as bytes.
                "service_name" => {
                    own = hex::encode(own + "\0");
                    value.truncate(own.len());
                }
                "local_gid" | "remote_gid" if name.starts_with("alt_") => {
                    own = hex::encode(own.parse::<Ipv6Addr>().unwrap().octets());
                }
                _ => {}
            }
            assert_eq!(own, value, "{key} in {mad}");
            compared.insert(format!("{} {name}", plain(&mad["name"])));
        }
    }
    Some(compared)
}

#[test]
fn real_datagrams_agree_with_tshark() {
    let names = "opensm cm_reject cm_mra cm_retry udaddy ucmatose write_bw_cm device_client";
    let paths = names
        .split(' ')
        .map(soft_roce)
        .chain(shared_capture("infiniband.pcap"));
    let mut compared = BTreeSet::new();
    for path in paths {
        let Some(fields) = compare(&std::fs::read(path).unwrap()) else {
            return;
        };
        compared.extend(fields);
    }
    for field in [
        "REQ starting_psn",
        "REJ reason",
        "PortInfo lid",
        "NodeDescription description",
    ] {
        assert!(compared.contains(field), "{field}");
    }
}

/// A record of a datagram whose data is `fill`, after changes at some offsets.
pub fn datagram(
    class: u8,
    attribute: u8,
    mut fill: impl FnMut() -> u8,
    changes: &[(usize, &[u8])],
) -> String {
    let mut bytes: Vec<u8> = (0..256).map(|_| fill()).collect();
    let (version, method) = match class {
        7 => (2, 3),
        3 => (2, 0x81),
        _ => (1, 0x81),
    };
    let header: [(usize, &[u8]); 2] = [
        (0, &[1, class, version, method, 0, 0]),
        (16, &[0, attribute]),
    ];
    for (at, new) in header.iter().chain(changes) {
        bytes[*at..][..new.len()].copy_from_slice(new);
    }
    let bth = json!({"opcode": 100, "dest_qp": u8::from(class & 0x7F != 1)});
    format!("{}\n", json!({"bth": bth, "payload": hex::encode(bytes)}))
}

/// Real datagrams are mostly zeros, which any layout reads alike.
#[test]
fn every_bit_of_each_layout_agrees_with_tshark() {
    let mut state = 1u32;
    let mut noise = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    };
    let (no_rmpp, text): (&[u8], &[u8]) = (&[0; 4], b"node 7\0");
    let mut records = String::new();
    for _ in 0..12 {
        let mut add = |class, attributes: &[u8], changes: &[(usize, &[u8])]| {
            for &attribute in attributes {
                records += &datagram(class, attribute, &mut noise, changes);
            }
        };
        add(0x01, &[0x02, 0x11, 0x12, 0x14, 0x15, 0x19, 0x20], &[]);
        add(0x81, &[0x10], &[(64, text)]);
        add(
            0x03,
            &[0x03, 0x12, 0x14, 0x18, 0x20, 0x35, 0x38],
            &[(24, no_rmpp)],
        );
        add(
            0x03,
            &[0x11, 0x31],
            &[(24, no_rmpp), (100, b"name"), (104, text)],
        );
        add(0x04, &[0x01, 0x12, 0x1D], &[]);
        add(0x07, &[0x10, 0x12, 0x13, 0x14, 0x15, 0x16], &[]);
        add(
            0x07,
            &[0x10],
            &[(32, &[0, 0, 0, 0, 1, 6]), (164, &[0, 0x60])],
        );
    }
    if let Some(compared) = compare(&built(&records)) {
        assert!(compared.len() > 600, "{}", compared.len());
    }
}

/// tshark has no fields for these.
#[test]
fn sidr_and_mra_say_what_linux_did() {
    let mads = |name| {
        let args = ["decode", &soft_roce(name), "--json", "--opcode", "mad"];
        let records = ibforge(&args, b"").success().json_lines();
        records
            .iter()
            .map(|record| record["mad"].clone())
            .collect::<Vec<_>>()
    };
    let (sidr, mra) = (mads("udaddy"), &mads("cm_mra")[2]);
    let pick =
        |mad: &Value, keys: &[&str]| keys.iter().map(|key| mad[key].clone()).collect::<Value>();
    assert_eq!(
        pick(&sidr[0], &["name", "port", "dst_ip"]),
        json!(["SIDR_REQ", 7174, "192.0.2.1"])
    );
    // The datagrams that follow go to this QP, with this key.
    assert_eq!(
        pick(&sidr[1], &["sidr_status", "qpn", "q_key"]),
        json!([0, 0x16, 0x0123_4567])
    );
    assert_eq!(
        pick(mra, &["name", "message", "service_timeout"]),
        json!(["MRA", 0, 24])
    );
}

/// tshark misreads the flow label, but Linux makes the connection's UDP source port from it.
#[test]
fn the_flow_label_gives_the_source_port() {
    let args = ["decode", &soft_roce("rping"), "--json", "--verdict", "ok"];
    let records = ibforge(&args, b"").success().json_lines();
    let label = records[0]["mad"]["flow_label"].as_u64().unwrap();
    assert_eq!(
        records[3]["udp"]["src_port"],
        0xC000 | (label & 0x3FFF) ^ (label >> 14)
    );
}

#[test]
fn build_takes_the_record_of_any_datagram() {
    let kinds =
        [1, 3, 4, 7, 0x32, 0x81].map(|class| (0..0x40).map(move |attribute| (class, attribute)));
    let records = kinds
        .into_iter()
        .flatten()
        .map(|(class, attribute)| datagram(class, attribute, || 0x44, &[(32, &[0, 0, 0, 0, 1])]));
    let capture = built(&records.collect::<String>());
    let decoded = ibforge(&["decode", "-", "--json"], &capture).success();
    assert_eq!(
        packet_bytes(&built(&decoded.text())),
        packet_bytes(&capture)
    );
}

pub const HOSTILE: &str = "\u{1b}[2J\u{9b}\u{202e}\n\"\\</td><script>x</script>";

#[test]
fn a_node_description_stays_text() {
    let capture = built(&datagram(1, 0x10, || 0, &[(64, HOSTILE.as_bytes())]));
    let record = &ibforge(&["decode", "-", "--json"], &capture)
        .success()
        .json_lines()[0];
    assert_eq!(record["mad"]["description"], HOSTILE);
    for style in ["--json", "--verbose", "--time"] {
        let text = ibforge(&["decode", "-", style], &capture).success().text();
        assert!(text.contains("<script>"), "{text}");
        assert!(
            text.chars().all(|c| matches!(c, ' '..='~' | '\n')),
            "{text:?}"
        );
    }
}
