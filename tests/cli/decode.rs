use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{built, data, ibforge, packet_bytes, shared_capture, soft_roce};

const ACK: &str = "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035550 3081\n";

#[test]
fn real_packets_are_ok_and_are_rebuilt_byte_for_byte() {
    for (name, count) in [
        ("infiniband.pcap", 25),
        ("roce_scapy_vectors.pcap", 5),
        ("rocev2_connectx_rxe.pcap", 4),
        ("rocev2_soft_rping_small.pcap", 17),
        ("rocev2_soft_write_pad.pcap", 10),
        ("rocev2_vlan_mellanox.pcap", 4),
    ] {
        let Some(path) = shared_capture(name) else {
            return;
        };
        let decoded = ibforge(&["decode", &path, "--json"], b"").success();
        let records = decoded.json_lines();
        assert_eq!(records.len(), count, "{name}");
        assert!(
            records
                .iter()
                .all(|record| record["verdict"] == "ok" && record["icrc_ok"] == true)
        );
        let original = packet_bytes(&std::fs::read(path).unwrap());
        assert_eq!(packet_bytes(&built(&decoded.text())), original, "{name}");
    }
}

#[test]
fn the_worked_examples_of_the_specification_have_right_crcs() {
    for name in ["ib_spec_examples.pcap", "ib_spec_examples_erf.pcap"] {
        let Some(path) = shared_capture(name) else {
            return;
        };
        let decoded = ibforge(&["decode", &path, "--json"], b"").success();
        let outcomes: Vec<_> = decoded
            .json_lines()
            .iter()
            .map(|r| json!([r["verdict"], r["icrc_ok"], r["vcrc_ok"]]))
            .collect();
        assert_eq!(
            outcomes,
            [json!(["ok", true, true]), json!(["bad_grh", true, true])]
        );
        assert_eq!(
            packet_bytes(&built(&decoded.text())),
            packet_bytes(&std::fs::read(path).unwrap())
        );
    }
}

#[test]
fn a_bad_packet_is_a_result_in_the_table() {
    let dump = [ACK, &ACK.replace("3081", "3082")].concat();
    let table = ibforge(&["decode", "-"], dump.as_bytes()).success().text();
    let rows: Vec<_> = table
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        rows,
        [
            "No. Verdict Source Destination QP PSN Payload Opcode",
            "1 ok 1 4 0x870408 13896277 0 RC_ACKNOWLEDGE",
            "2 bad_vcrc 1 4 0x870408 13896277 0 RC_ACKNOWLEDGE: the VCRC is 0x3082, expected 0x3081",
            "2 packets: 1 ok, 1 bad_vcrc",
        ]
    );
}

#[test]
fn verbose_explains_fields() {
    let capture = built(concat!(
        r#"{"bth":{"opcode":"rc_ack","p_key":1},"aeth":{"syndrome":"0x62"}}"#,
        "\n",
        r#"{"lrh":{"dlid":"0xc001"},"grh":{"dgid":"ff12:601b:ffff::1"},"bth":{"opcode":100}}"#,
    ));
    let tree = ibforge(&["decode", "-", "--verbose"], &capture)
        .success()
        .text();
    for words in [
        "0x62  (NAK, remote access error)",
        "partition 0x0001, limited member",
        "49153  (multicast)",
        "multicast, link scope, transient, IPv6 group ff02::1",
    ] {
        assert!(tree.contains(words), "{words} in {tree}");
    }
}

#[test]
fn core_options_change_verdicts_and_must_fit_the_capture() {
    let run = ibforge(
        &["decode", "-", "--json", "--transports", "ud"],
        ACK.as_bytes(),
    )
    .success();
    assert_eq!(run.json_lines()[0]["verdict"], "bad_opcode");
    ibforge(&["decode", "-", "--link", "roce"], &built(r#"{"bth":{}}"#))
        .refused(&["InfiniBand", "RoCE"]);

    let long = "56346200efcd1bc109a1018000000000 642000000000004200000007 1111111100000043 68656c6c6f00000000000042";
    let run = ibforge(
        &["decode", "-", "--json", "--opa-format", "16b"],
        long.as_bytes(),
    )
    .success();
    assert_eq!(run.json_lines()[0]["opa16b"]["dlid"], 0xABCDEF);
}

#[test]
fn a_cut_file_gives_its_whole_packets_and_then_the_offset() {
    let capture = built("{\"bth\":{}}\n{\"bth\":{}}\n{\"bth\":{}}");
    let run = ibforge(&["decode", "-", "--json"], &capture[..capture.len() - 1]);
    assert_eq!(
        run.refused(&["standard input", "cut short", "offset 140"])
            .json_lines()
            .len(),
        2
    );
}

#[test]
fn what_is_not_a_capture_is_named() {
    ibforge(&["decode", "no-such.pcap"], b"").refused(&["no-such.pcap"]);
    ibforge(&["decode", "-"], b"").refused(&["empty"]);
    ibforge(&["decode", "-"], b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0").refused(&["not a pcap"]);
    ibforge(&["decode", "-"], br#"{"bth":{}}"#).refused(&["line 1", "ibforge build"]);
}

#[test]
fn a_live_capture_is_shown_at_once_and_a_closed_pipe_is_no_error() {
    let mut child = Command::new(env!("CARGO_BIN_EXE_ibforge"))
        .args(["decode", "-", "--json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(ACK.as_bytes()).unwrap();
    let first = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert!(first.starts_with(r#"{"index":1,"verdict":"ok""#));

    while stdin.write_all(ACK.as_bytes()).is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn refusals_are_in_the_table_and_the_summary() {
    for (name, row, summary) in [
        (
            "write_loss",
            "NAK, PSN sequence error",
            "; 5 NAKs (PSN sequence error)\n",
        ),
        (
            "rnr_nak",
            "RNR NAK, wait 163.84 ms",
            "; 5 RNR NAKs (receiver not ready)\n",
        ),
        (
            "cm_reject",
            "CM REJ, invalid service ID (reason 8)",
            "; 1 CM REJ (invalid service ID)\n",
        ),
    ] {
        let table = ibforge(&["decode", &soft_roce(name)], b"").success().text();
        assert!(table.contains(row) && table.ends_with(summary), "{table}");
    }
}

#[test]
fn filters_choose_packets() {
    for (name, filter, wanted) in [
        ("write_loss", "--opcode nak", &[61, 158, 170, 194, 218][..]),
        (
            "write_loss",
            "--opcode NAK --range 1-160,218",
            &[61, 158, 218],
        ),
        ("rc_operations", "--opcode read", &[9, 10, 15, 16, 17, 18]),
        ("rc_operations", "--opcode rc_write_only,0x13", &[3, 7]),
        ("inject", "--verdict bad", &[18, 19, 20, 38]),
        (
            "inject",
            "--verdict not_rdma,bad_icrc --host 192.0.2.9 --qp 0x14",
            &[38],
        ),
        ("inject", "--qp 5 --range 21-99", &[21, 34, 36, 39]),
        ("cm_reject", "--host 02:00:00:00:00:01", &[2, 3, 4]),
        ("cm_reject", "--host ::ffff:192.0.2.1", &[3, 4]),
        ("opensm", "--host 2 --range 1-28", &[17, 18, 27, 28]),
    ] {
        let path = soft_roce(name);
        let args: Vec<_> = ["decode", &path, "--json"]
            .into_iter()
            .chain(filter.split(' '))
            .collect();
        let run = ibforge(&args, b"").success();
        let numbers: Vec<_> = run
            .json_lines()
            .iter()
            .map(|r| r["index"].clone())
            .collect();
        assert_eq!(numbers, wanted, "{filter}");
    }
    for [flag, value] in [
        ["--host", "node7"],
        ["--opcode", "wrote"],
        ["--verdict", "good"],
    ] {
        ibforge(&["decode", "-", flag, value], b"").refused(&[flag, value, "expected"]);
    }
}

#[test]
fn times_count_from_the_first_packet_and_from_the_row_before() {
    let record = |time| format!("{{\"time\":\"{time}\",\"bth\":{{}}}}\n");
    let capture = built(&["7.5", "8", "9.25", "9"].map(record).concat());
    let shown = |style: &[&str]| {
        let args = [&["decode", "-", "--time", "--range", "3-4"], style].concat();
        ibforge(&args, &capture).success().text()
    };
    let words = shown(&[]).split_whitespace().collect::<Vec<_>>().join(" ");
    for row in [
        "No. Time Delta",
        "3 1.750000000 0.000000000 ok",
        "4 1.500000000 -0.250000000 ok",
    ] {
        assert!(words.contains(row), "{words}");
    }
    assert!(shown(&["--verbose"]).contains("time: 1.500000000 s, delta -0.250000000 s"));
}

#[test]
fn a_port_says_what_it_expected() {
    let port = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/port/lid4.toml");
    for (lrh, qp, rest, reason) in [
        (r#""dlid":5"#, "0x405", "", "lrh.dlid is 5, expected 4"),
        (
            r#""dlid":4,"vl":15"#,
            "0x405",
            "",
            "lrh.vl is 15, expected a data VL",
        ),
        (
            r#""dlid":4"#,
            "0x77",
            "",
            "0x000077, and the port has no such QP",
        ),
        (
            r#""dlid":4"#,
            "0x405",
            r#","p_key":5"#,
            "bth.p_key is 0x0005, expected a match for 0xffff",
        ),
        (
            r#""dlid":4"#,
            "0x405",
            "",
            "deth.q_key is 0x00000000, expected 0x00000b1b",
        ),
        (
            r#""dlid":4"#,
            "1",
            "",
            "the payload's length is 0, expected 256",
        ),
    ] {
        let record =
            format!(r#"{{"lrh":{{{lrh}}},"bth":{{"opcode":100,"dest_qp":"{qp}"{rest}}}}}"#);
        let table = ibforge(&["decode", "-", "--port", port], &built(&record))
            .success()
            .text();
        assert!(table.contains(reason), "{reason} in {table}");
    }
}

#[test]
fn a_write_that_contradicts_its_reth_is_told_so() {
    let port = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/port/roce.toml");
    let args = ["decode", "-", "--port", port];
    let table = ibforge(&args, &data("wrong_dma_length.pcap"))
        .success()
        .text();
    for reason in [
        "the payload's length is 8, expected 1, as reth.dma_len states",
        "reth.dma_len is 4, expected more than the MTU of 1024",
    ] {
        assert!(table.contains(reason), "{reason} in {table}");
    }
}
