use std::fs;

use crate::support::{ibforge, packet_bytes, shared_capture};

const MIXED: &str = r#"{"time":"1700000000.123456789","bth":{"opcode":"ud_send_only"},"payload":"01"}
{"bth":{"opcode":"cnp"},"vlan":[{"tpid":"0x88a8"},{"vid":7}],"ipv6":{"dst":"fe80::1"}}
{"format":"9b","lrh":{"sc4":1},"bth":{"psn":"0x7fffffff"},"icrc":7}
{"opa16b":{"dlid":"0xabcdef"},"opa_ethr":{"vesw_id":3},"payload":"0102"}
{"flow_control":{"vl":2,"fccl":100}}
{"verdict":"phy_error","format":"roce","frame":"0000000000000000000000008915"}
{"verdict":"snapped","frame":"0002000400070001","wire_len":30}
{"verdict":"bad_length","frame":""}
"#;

#[test]
fn every_kind_of_record_survives_every_kind_of_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut readings = Vec::new();
    for name in ["out.pcap", "out.pcapng", "out.erf", "out.PCAPNG.gz"] {
        let path = folder.path().join(name).display().to_string();
        ibforge(&["build", "-", "-o", &path], MIXED.as_bytes()).success();
        let first = ibforge(&["decode", &path, "--json", "--time"], b"").success();
        ibforge(&["build", "-", "-o", &path], &first.stdout).success();
        let second = ibforge(&["decode", &path, "--json", "--time"], b"").success();
        assert_eq!(first.text(), second.text(), "{name}");
        readings.push(second.json_lines());
    }
    assert!(readings.iter().all(|reading| *reading == readings[0]));
    let verdicts: Vec<_> = readings[0]
        .iter()
        .map(|record| record["verdict"].as_str().unwrap())
        .collect();
    assert_eq!(
        verdicts.join(" "),
        "ok ok ok ok ok phy_error snapped bad_length"
    );
    assert_eq!(readings[0][1]["time"], "1700000000.123457789");
    assert_eq!(readings[0][2]["lrh"]["sc4"], 1);
}

#[test]
fn a_bom_crlf_blank_lines_and_capitals_change_nothing() {
    let plain = "{\"bth\":{\"opcode\":\"rc_send_only\"},\"payload\":\"ab\"}\n{\"bth\":{}}\n";
    let windows = format!(
        "\u{feff}\r\n{}",
        plain.to_uppercase().replace('\n', " \r\n\r\n")
    );
    let build = |text: &str| {
        ibforge(&["build", "-", "-o", "-"], text.as_bytes())
            .success()
            .stdout
    };
    assert_eq!(packet_bytes(&build(plain)).len(), 2);
    assert_eq!(build(&windows), build(plain));
}

#[test]
fn an_error_names_line_and_field_and_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.pcap").display().to_string();
    fs::write(&path, "precious").unwrap();
    for (record, words) in [
        (r#"{"bth":{"psn":16777216}}"#, ["bth.psn", "24 bits"]),
        (
            r#"{"bth":{},"lrh":{"pkt_len":7}}"#,
            ["lrh.pkt_len", "give 6"],
        ),
        (
            r#"{"bth":{"opcode":4},"deth":{}}"#,
            ["deth", "RC_SEND_ONLY"],
        ),
        (
            r#"{"bth":{},"verdict":"bad_icrc"}"#,
            ["verdict", "bad_icrc"],
        ),
        (r#"{"bth":{"#, ["JSON", "column 8"]),
        ("{\n}", ["one line", "jq -c"]),
        (&" ".repeat(3 << 20), ["longer than", "bytes"]),
    ] {
        let records = format!("{{\"bth\":{{}}}}\n\n{record}\n");
        ibforge(&["build", "-", "-o", &path], records.as_bytes())
            .refused(&words)
            .refused(&["line 3"]);
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_pipe_gets_the_packets_before_an_error() {
    let run = ibforge(&["build", "-", "-o", "-"], b"{\"bth\":{}}\n{\"bht\":{}}\n");
    assert_eq!(packet_bytes(&run.refused(&["line 2"]).stdout).len(), 1);
}

#[test]
fn the_link_option_settles_what_a_record_leaves_open() {
    for (link, key) in [("ib", "lrh"), ("opa", "icrc"), ("roce", "udp")] {
        let capture =
            ibforge(&["build", "-", "-o", "-", "--link", link], br#"{"bth":{}}"#).success();
        let record = &ibforge(&["decode", "-", "--json"], &capture.stdout)
            .success()
            .json_lines()[0];
        assert!(
            record["verdict"] == "ok" && record.get(key).is_some(),
            "{record}"
        );
    }
    ibforge(
        &["build", "-", "-o", "-", "--link", "ib"],
        br#"{"bth":{},"udp":{}}"#,
    )
    .refused(&["RoCE"]);
}

#[test]
fn what_a_capture_cannot_hold_is_refused() {
    let build = |encap, records: &str| {
        ibforge(
            &["build", "-", "-o", "-", "--encap", encap],
            records.as_bytes(),
        )
    };
    let ethernet_first = "{\"bth\":{},\"udp\":{}}\n{\"bth\":{}}";
    build("auto", ethernet_first).refused(&["line 2", "pcapng"]);
    assert_eq!(
        packet_bytes(&build("erf", ethernet_first).success().stdout).len(),
        2
    );
    build("erf29", r#"{"bth":{},"lrh":{"sc4":1}}"#).refused(&["type 29"]);
    build("bare", r#"{"opa_fm":{}}"#).refused(&["247"]);
}

#[test]
fn the_builder_gives_back_real_packets() {
    for name in ["infiniband.pcap", "ib_spec_examples.pcap"] {
        let Some(path) = shared_capture(name) else {
            return;
        };
        let records = ibforge(&["decode", &path, "--json"], b"").success().stdout;
        let run = ibforge(
            &["build", "-", "-o", "-", "--rtl", "--width", "64"],
            &records,
        )
        .success();
        assert_eq!(
            packet_bytes(&run.stdout),
            packet_bytes(&fs::read(path).unwrap())
        );
        assert_eq!(run.stderr, "", "every packet is made by the builder");
    }
}

#[test]
fn what_the_builder_cannot_make_keeps_its_place_and_is_counted() {
    let records = br#"{"bth":{"psn":1},"time":"7.5"}
        {"verdict":"bad_length","payload":"","frame":"00020004000700011140ffff0087040800d40a551f0000010102030405"}
        {"flow_control":{}}
        {"bth":{"psn":2},"payload":"01"}"#;
    let rtl = ["build", "-", "-o", "-", "--rtl", "--width", "64"];
    let (by_model, by_builder) = (
        ibforge(&rtl[..4], records),
        ibforge(&rtl, records).success(),
    );
    assert_eq!(by_builder.stdout, by_model.stdout);
    assert!(by_builder.stderr.ends_with("written by the model: 2\n"));
    ibforge(&rtl, b"{\"bth\":{}}\n{\"opa_fm\":{}}").refused(&["line 2", "Omni-Path"]);
}

#[test]
fn a_cnp_gets_becn_and_its_reserved_bytes_where_the_record_is_silent() {
    let zeros = "00".repeat(16);
    let roce = [
        (r#"{"ipv4":{},"bth":{"opcode":"cnp"}}"#, 1, &*zeros),
        (r#"{"eth":{},"grh":{},"bth":{"opcode":129}}"#, 1, &zeros),
        (r#"{"ipv6":{},"bth":{"opcode":"cnp","becn":0}}"#, 0, &zeros),
        (r#"{"ipv4":{},"bth":{"opcode":"cnp"},"payload":""}"#, 1, ""),
        (r#"{"udp":{"length":24},"bth":{"opcode":"cnp"}}"#, 1, ""),
        (r#"{"ipv4":{},"bth":{"opcode":4}}"#, 0, ""),
    ];
    let ib = [(r#"{"bth":{"opcode":"cnp"}}"#, 1, "")];
    let opa = [
        (r#"{"format":"9b","bth":{"opcode":"cnp"}}"#, 1, ""),
        (r#"{"format":"16b","bth":{"opcode":"cnp"}}"#, 1, ""),
    ];
    let rtl = ["build", "-", "-o", "-", "--rtl", "--width", "64"];
    let (by_model, by_builder) = (&rtl[..4], &rtl[..]);
    for (command, rows) in [
        (by_model, &ib[..]),
        (by_model, &opa),
        (by_model, &roce),
        (by_builder, &roce),
        (by_builder, &ib),
    ] {
        let records: Vec<_> = rows.iter().map(|row| row.0).collect();
        let built = ibforge(command, records.join("\n").as_bytes()).success();
        assert_eq!(built.stderr, "");
        let read = ibforge(&["decode", "-", "--json"], &built.stdout).json_lines();
        assert_eq!(read.len(), rows.len());
        for (record, &(_, becn, payload)) in read.iter().zip(rows) {
            let marked = record.get("opa16b").unwrap_or(&record["bth"]);
            assert!(
                record["verdict"] == "ok" && marked["becn"] == becn && record["payload"] == payload,
                "{record}"
            );
        }
    }
}
