//! Packets from `build`, read by programs that share nothing with this one: tshark and scapy.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::process::Command;

use ibforge_model::record::Record;
use ibforge_model::{Format, Opcode, Options, Packet, Parsed, Transport, Verdict};

use crate::support::{ibforge, packet_bytes, run, tool};

/// Our field, then tshark's name for it after `infiniband.` and after `opa.`; `-` if it has none.
const TRANSPORT_FIELDS: &str = "
    lrh.vl lrh.vl 9b.sc | lrh.lver lrh.lver 9b.linkversion | lrh.sl lrh.sl 9b.sl
    lrh.lnh lrh.lnh 9b.lnh | lrh.dlid lrh.dlid 9b.dlid | lrh.slid lrh.slid 9b.slid
    lrh.pkt_len lrh.pktlen length
    grh.ip_ver grh.ipver grh.ipver | grh.tclass grh.tclass grh.tclass
    grh.flow_label grh.flowlabel grh.flowlabel | grh.pay_len grh.paylen grh.paylen
    grh.nxt_hdr grh.nxthdr grh.nxthdr | grh.hop_lmt grh.hoplmt grh.hoplmt
    grh.sgid grh.sgid grh.sgid | grh.dgid grh.dgid grh.dgid
    bth.opcode bth.opcode bth.opcode | bth.se bth.se bth.se | bth.mig_req bth.m bth.m
    bth.pad_cnt bth.padcnt bth.padcnt | bth.tver bth.tver bth.tver | bth.p_key bth.p_key bth.p_key
    bth.fecn - bth.fcn | bth.becn - bth.bcn | bth.dest_qp bth.destqp bth.destqp
    bth.ack_req bth.a bth.a | bth.psn bth.psn bth.psn
    deth.q_key deth.q_key deth.q_key | deth.src_qp deth.srcqp deth.srcqp
    reth.va reth.va reth.va | reth.r_key reth.r_key reth.r_key | reth.dma_len reth.dmalen reth.dmalen
    atomic_eth.va reth.va atomiceth.va | atomic_eth.r_key reth.r_key atomiceth.r_key
    atomic_eth.swap_add atomiceth.swapdt atomiceth.swapdt
    atomic_eth.compare atomiceth.cmpdt atomiceth.cmpdt
    aeth.syndrome aeth.syndrome aeth.syndrome | aeth.msn aeth.msn aeth.msn
    atomic_ack_eth.original atomicacketh.origremdt atomicacketh.origremdt
    immdt.data immdt immdt.data | ieth.r_key ieth ieth.r_key";

const ETHERNET_FIELDS: &str = "
    eth.dst eth.dst | eth.src eth.src | vlan0.pcp vlan.priority | vlan0.dei vlan.dei | vlan0.vid vlan.id
    ipv4.dscp ip.dsfield.dscp | ipv4.ecn ip.dsfield.ecn | ipv4.total_len ip.len | ipv4.id ip.id
    ipv4.flags ip.flags | ipv4.ttl ip.ttl | ipv4.checksum ip.checksum_calculated
    ipv4.src ip.src | ipv4.dst ip.dst
    ipv6.tclass ipv6.tclass | ipv6.flow_label ipv6.flow | ipv6.pay_len ipv6.plen
    ipv6.hop_lmt ipv6.hlim | ipv6.src ipv6.src | ipv6.dst ipv6.dst
    udp.src_port udp.srcport | udp.dst_port udp.dstport | udp.length udp.length
    udp.checksum udp.checksum";

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table
        .trim()
        .split(['|', '\n'])
        .map(|row| row.split_whitespace().collect())
}

/// Pairs of our name and tshark's.
fn field_names(format: Format) -> Vec<(&'static str, String)> {
    let (prefix, column) = if format == Format::Opa9b {
        ("opa", 2)
    } else {
        ("infiniband", 1)
    };
    let known = rows(TRANSPORT_FIELDS).filter(|row| row[column] != "-");
    let transport = known.map(|row| (row[0], format!("{prefix}.{}", row[column])));
    transport
        .chain(rows(ETHERNET_FIELDS).map(|row| (row[0], row[1].into())))
        .collect()
}

/// A packet with scrambled fields for each opcode that tshark 4.0 knows, in each set of outer headers.
fn packets(format: Format, outers: &[&[&str]]) -> Vec<Packet> {
    let known = |opcode: &Opcode| {
        let transport = opcode.transport(format.link());
        let wrong_in_9b = format == Format::Opa9b && opcode.0 & 0x1F == 0x0B;
        matches!(
            transport,
            Some(Transport::Rc | Transport::Uc | Transport::Ud)
        ) && opcode.0 & 0x1F <= 0x17
            && !wrong_in_9b
    };
    let mut state = 1u128;
    let mut packets = Vec::new();
    for outer in outers {
        for opcode in Opcode::all(format.link()).filter(known) {
            let mut packet = Packet::with_opcode(format, opcode);
            outer.iter().for_each(|key| packet.add(key).unwrap());
            packet.update(|field| {
                state = state
                    .wrapping_mul(0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645)
                    .wrapping_add(1);
                match field.name {
                    "opcode" | "lver" | "tver" | "ip_ver" | "nxt_hdr" | "sc4" => field.value,
                    "tpid" | "flags" | "dst_port" => field.value,
                    _ => state.rotate_left(64),
                }
            });
            packet.payload = vec![0x5A; packets.len()];
            ibforge_model::derive(&mut packet, &Options::default()).unwrap();
            packets.push(packet);
        }
    }
    packets
}

fn capture(packets: &[Packet], flags: &[&str]) -> Vec<u8> {
    let record = |packet: &Packet| {
        format!(
            "{}\n",
            Record::new(1, &Parsed::new(Verdict::Ok, packet.clone()))
        )
    };
    let records: String = packets.iter().map(record).collect();
    ibforge(
        &[&["build", "-", "-o", "-"], flags].concat(),
        records.as_bytes(),
    )
    .success()
    .stdout
}

fn number(name: &str, text: &str) -> Option<u128> {
    let as_ip = || text.parse::<Ipv6Addr>().ok().map(u128::from);
    let as_ipv4 = || text.parse::<Ipv4Addr>().ok().map(|ip| ip.to_bits().into());
    match (text, text.strip_prefix("0x")) {
        ("True" | "False", _) => Some((text == "True").into()),
        (_, Some(hex)) => u128::from_str_radix(hex, 16).ok(),
        _ if name.starts_with("eth.")
            || ["infiniband.immdt", "infiniband.ieth"].contains(&name) =>
        {
            u128::from_str_radix(&text.replace(':', ""), 16).ok()
        }
        _ => text.parse().ok().or_else(as_ip).or_else(as_ipv4),
    }
}

fn tshark_agrees(format: Format, outers: &[&[&str]], flags: &[&str]) {
    let Some(mut tshark) = tool("tshark") else {
        return;
    };
    let (packets, names) = (packets(format, outers), field_names(format));
    tshark.args([
        "-n",
        "-r",
        "-",
        "-T",
        "json",
        "-o",
        "ip.check_checksum:TRUE",
    ]);
    tshark.args(names.iter().flat_map(|(_, theirs)| ["-e", theirs]));
    let output = run(&mut tshark, &capture(&packets, flags)).success().stdout;
    let readings: Vec<serde_json::Value> = serde_json::from_slice(&output).unwrap();
    assert_eq!(readings.len(), packets.len());

    for (packet, reading) in packets.iter().zip(readings) {
        for (ours, theirs) in &names {
            let (header, name) = ours.split_once('.').unwrap();
            let Some(field) = packet.get(header, name) else {
                continue;
            };
            let text = reading["_source"]["layers"][theirs][0]
                .as_str()
                .unwrap_or_default();
            assert_eq!(
                number(theirs, text),
                Some(field.value),
                "{ours} is {text:?} in {packet:?}"
            );
        }
    }
}

/// The builder's packets are checked against the model's, so one reading serves for both.
const RTL: &[&str] = &["--rtl", "--width", "64"];
const LOCAL_AND_GLOBAL: &[&[&str]] = &[&[], &["grh"]];
const ROCE_V2: &[&[&str]] = &[
    &["ipv4", "udp"],
    &["ipv6", "udp"],
    &["vlan0", "ipv4", "udp"],
    &["vlan0", "vlan1", "ipv6", "udp"],
];

#[test]
fn tshark_reads_infiniband_with_the_same_fields() {
    tshark_agrees(Format::Ib, LOCAL_AND_GLOBAL, RTL);
}

#[test]
fn tshark_reads_9b_in_both_erf_types() {
    tshark_agrees(Format::Opa9b, LOCAL_AND_GLOBAL, RTL);
    tshark_agrees(Format::Opa9b, LOCAL_AND_GLOBAL, &["--encap", "erf29"]);
}

#[test]
fn tshark_reads_roce_with_the_same_fields() {
    tshark_agrees(
        Format::Roce,
        &[ROCE_V2, &[&["grh"], &["vlan0", "grh"]]].concat(),
        RTL,
    );
}

/// Prints each packet's QP and PSN, and its bytes once scapy has recomputed its checksums.
/// Scapy would take Ethernet pad into the ICRC, so that is set aside.
const SCAPY: &str = "
import sys
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.packet import Padding
from scapy.utils import PcapReader
for packet in PcapReader(sys.stdin.buffer):
    pad = b''
    if Padding in packet:
        pad = bytes(packet[Padding])
        packet[Padding].underlayer.remove_payload()
    del packet[BTH].icrc
    if IP in packet:
        del packet[IP].chksum
    print(packet[BTH].dqpn, packet[BTH].psn, (bytes(packet) + pad).hex())
";

#[test]
fn scapy_computes_the_same_icrcs() {
    let Some(mut python) = tool("python") else {
        return;
    };
    let packets = packets(Format::Roce, ROCE_V2);
    let capture = capture(&packets, RTL);
    let output = run(python.args(["-c", SCAPY]), &capture).success().text();
    let expected = packets
        .iter()
        .zip(packet_bytes(&capture))
        .map(|(packet, bytes)| {
            let bth = packet.bth.unwrap();
            format!("{} {} {}", bth.dest_qp, bth.psn, hex::encode(bytes))
        });
    assert_eq!(output.lines().count(), packets.len());
    for (theirs, ours) in output.lines().zip(expected) {
        assert_eq!(theirs, ours);
    }
}

#[test]
fn every_container_passes_through_wireshark_s_tools() {
    let Some(tshark) = tool("tshark") else { return };
    let folder = tempfile::tempdir().unwrap();
    let records = br#"{"bth":{"psn":7},"payload":"61626364"}
        {"bth":{"psn":8},"udp":{},"payload":"30313233"}"#;
    let expected = packet_bytes(
        &ibforge(&["build", "-", "-o", "-"], records)
            .success()
            .stdout,
    );
    let tshark = tshark.get_program();
    for (name, output) in [
        ("a.pcap", ["-F", "pcapng", "-w", "-"].as_slice()),
        ("a.pcapng.gz", &["-x"]),
        ("a.erf", &["-F", "pcapng", "-w", "-"]),
    ] {
        let path = folder.path().join(name).display().to_string();
        ibforge(&["build", "-", "-o", &path], records).success();
        let converted = run(
            Command::new(tshark).args(["-n", "-r", &path]).args(output),
            b"",
        );
        assert_eq!(
            packet_bytes(&converted.success().stdout),
            expected,
            "{name}"
        );
    }
}
