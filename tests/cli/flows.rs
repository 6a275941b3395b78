//! `flows` on Linux's traffic, against what tests/data/soft-roce/README.md says happened.

use std::collections::BTreeSet;

use ibforge_capture::Reader;
use ibforge_model::{Format, Frame};
use serde_json::Value;

use crate::management::{HOSTILE, datagram};
use crate::support::{built, capture_of, data, ibforge, packet_bytes, shared_capture, soft_roce};

const CALM: &str = "No fault and no loss";

/// Each capture, with words that its report must have.
const STORIES: &[(&str, &[&str])] = &[
    (
        "access_nak",
        &["remote access error (NAK 0x62) for the Write of 8 bytes"],
    ),
    ("atomic_lat", &[CALM, "5 atomics"]),
    (
        "atomic_loss",
        &["3 losses, each mended by a NAK", "2 duplicate atomics"],
    ),
    ("atomic_write", &[CALM, "1 Atomic Write", "1 Read response"]),
    (
        "cm_mra",
        &["asked for more time with an MRA", "connected to"],
    ),
    (
        "cm_reject",
        &["refused: nobody listens on port 7174 (REJ reason 8) (packets 3, 4)"],
    ),
    (
        "cm_retry",
        &[
            "REQ lost or not answered in time: the CM tried again after 4.65 s (packet 3)",
            "REP lost or not answered in time: the CM tried again after 4.30 s (packet 5)",
            "RTU lost or not answered in time: the CM tried again after 4.33 s (packet 7)",
        ],
    ),
    ("device_client", &[CALM, "disconnected by 192.0.2.9"]),
    ("device_server", &[CALM, "disconnected by 192.0.2.1"]),
    (
        "inject",
        &[
            "3 packets with the verdict bad_icrc (packets 18, 19, 20)",
            "quirk of Linux: the ICRC of a Flush covers its headers twice (packet 38)",
        ],
    ),
    (
        "invalid_nak",
        &[
            "invalid request (NAK 0x61) for the atomic",
            "not a multiple of 8",
        ],
    ),
    ("long_write", &[CALM, "140 packets", "1 Write", "3 ACKs"]),
    ("opensm", &[CALM, "made the port with LID 2 Active"]),
    ("rc_operations", &[CALM, "3 Writes, 2 Reads, 2 atomics"]),
    (
        "rc_pingpong",
        &[CALM, "5 Sends", "12.5 kB of payload", "by the PSNs"],
    ),
    ("read_bw", &[CALM, "5 Reads"]),
    (
        "read_loss",
        &[
            "3 Reads for the rest of a message (packets 155, 173, 226)",
            "starts with a Middle or a Last (packets 156, 174, 227)",
        ],
    ),
    (
        "retry_exceeded",
        &["Write with PSN 256 was sent 7 times", "never answered"],
    ),
    (
        "rnr_nak",
        &["5 RNR NAKs for a wait of 164 ms; accepted after"],
    ),
    (
        "rping",
        &[
            CALM,
            "connected to",
            "6 Sends, 3 Writes, 3 Reads",
            "by the CM",
        ],
    ),
    (
        "rping_loss",
        &["each mended by the timer after up to 571 ms"],
    ),
    ("send_bw", &[CALM, "5 Sends"]),
    (
        "uc_pingpong",
        &[CALM, "UC", "5 Sends", "12.5 kB of payload"],
    ),
    ("ucmatose", &[CALM, "3 Sends", "300 B of payload"]),
    (
        "ud_pingpong",
        &[CALM, "UD", "5 Sends", "5.00 kB of payload"],
    ),
    ("udaddy", &[CALM, "SIDR resolved"]),
    ("write_bw_cm", &[CALM, "port 18515, 2 times"]),
    ("write_loss", &["5 losses, each mended by a NAK"]),
];

fn frames(name: &str) -> impl Iterator<Item = Frame> {
    Reader::open(soft_roce(name))
        .unwrap()
        .map(|packet| packet.unwrap().frame)
}

fn flows_of(capture: &[u8], flags: &[&str]) -> Vec<Value> {
    ibforge(&[&["flows", "-", "--json"], flags].concat(), capture)
        .success()
        .json_lines()
}

fn findings(flows: &[Value]) -> impl Iterator<Item = &Value> {
    flows
        .iter()
        .flat_map(|flow| flow["findings"].as_array().unwrap())
}

#[test]
fn each_capture_tells_its_story_and_keeps_the_rules() {
    let folder = std::path::Path::new(&soft_roce("")).with_file_name("");
    assert_eq!(
        std::fs::read_dir(folder).unwrap().count(),
        STORIES.len() + 1
    );
    for (name, story) in STORIES {
        let text = ibforge(&["flows", &soft_roce(name), "--check"], b"")
            .success()
            .text();
        assert!(
            story.iter().all(|words| text.contains(words)),
            "{story:?} in {text}"
        );
        assert_eq!(
            text.contains("quirk"),
            matches!(*name, "inject" | "read_loss"),
            "{text}"
        );
        // The stand-in's connections in `inject` do not start at their beginning.
        if *name != "inject" {
            ibforge(&["flows", &soft_roce(name), "--check", "--complete"], b"").success();
        }
    }
}

/// A drop leaves no trace if it fell in a range that was resent anyway, or if a later ACK covered it.
#[test]
fn the_packets_called_lost_are_those_that_the_relay_dropped() {
    let cases: [(_, &[u64], &[u64]); 4] = [
        ("write_loss", &[46, 60, 148, 165, 187, 211], &[60]),
        ("read_loss", &[45, 59, 148, 165, 187, 211, 300], &[59]),
        (
            "atomic_loss",
            &[46, 60, 148, 165, 187, 211, 300, 415, 418],
            &[418],
        ),
        (
            "rping_loss",
            &[27, 41, 129, 146, 168, 192, 281, 396, 399, 432],
            &[129, 168, 192],
        ),
    ];
    for (name, dropped, traceless) in cases {
        let flows = flows_of(&std::fs::read(soft_roce(name)).unwrap(), &[]);
        let warnings = findings(&flows).filter(|finding| finding["severity"] != "note");
        let packets = warnings.flat_map(|finding| finding["packets"].as_array().unwrap());
        let named: BTreeSet<_> = packets.map(|packet| packet.as_u64().unwrap()).collect();
        let mut wanted: BTreeSet<_> = dropped
            .iter()
            .copied()
            .filter(|own| !traceless.contains(own))
            .collect();
        // This response crossed a resend of its Read, and is called lost or late.
        wanted.extend((name == "read_loss").then_some(266));
        assert_eq!(named, wanted, "{name}");
    }
}

#[test]
fn the_counts_are_those_of_the_records() {
    for name in [
        "write_loss",
        "read_loss",
        "rnr_nak",
        "rping_loss",
        "ud_pingpong",
    ] {
        let capture = std::fs::read(soft_roce(name)).unwrap();
        let records = ibforge(&["decode", "-", "--json"], &capture)
            .success()
            .json_lines();
        let mut counted = 0;
        for flow in flows_of(&capture, &[]) {
            let is_own = |record: &&Value| {
                [
                    &record["ipv4"]["src"],
                    &record["ipv4"]["dst"],
                    &record["bth"]["dest_qp"],
                ] == [&flow["src"], &flow["dst"], &flow["dest_qp"]]
            };
            let own: Vec<_> = records.iter().filter(is_own).collect();
            let number =
                |record: &Value, header: &str, key: &str| record[header][key].as_u64().unwrap_or(0);
            let naks = |kind| {
                own.iter()
                    .filter(|own| number(own, "aeth", "syndrome") >> 5 == kind)
                    .count()
            };
            let bytes: usize = own
                .iter()
                .map(|own| own["payload"].as_str().unwrap().len() / 2)
                .sum();
            let counts = ["packets", "bytes", "naks", "rnr_naks"].map(|key| &flow[key]);
            assert_eq!(counts, [own.len(), bytes, naks(3), naks(1)], "{name}");
            // No PSN wraps here, so a request was sent before if it is not beyond all others.
            let requests = own
                .iter()
                .filter(|own| matches!(number(own, "bth", "opcode"), 0..=12 | 19..32));
            let mut next = 0;
            let resent = requests
                .map(|own| number(own, "bth", "psn"))
                .filter(|&psn| {
                    let is_resent = psn < next;
                    next = next.max(psn + 1);
                    is_resent
                });
            assert_eq!(
                [&flow["resent"], &flow["gaps"]],
                [resent.count(), 0],
                "{name}"
            );
            counted += own.len();
        }
        assert_eq!(
            counted,
            records.iter().filter(|own| own["verdict"] == "ok").count()
        );
    }
}

#[test]
fn real_adapters_keep_the_rules() {
    for name in ["infiniband.pcap", "rocev2_soft_write_pad.pcap"] {
        if let Some(path) = shared_capture(name) {
            let text = ibforge(&["flows", &path, "--check"], b"").success().text();
            assert!(text.contains("kept the transport rules"), "{text}");
        }
    }
}

/// Its server acknowledges both Sends with an MSN of 1.
#[test]
fn a_real_breach_is_found() {
    if let Some(path) = shared_capture("rocev2_soft_rping_small.pcap") {
        let text = ibforge(&["flows", &path, "--check"], b"").text();
        assert!(
            text.starts_with("packet 11 breaks msn: the MSN is 1, expected 2\n\n"),
            "{text}"
        );
    }
}

#[test]
fn a_capture_of_headers_gives_the_same_flows() {
    for name in ["write_loss", "read_loss", "atomic_loss", "rnr_nak"] {
        let whole = flows_of(&capture_of(frames(name)), &[]);
        // A snap length is recorded in the file, and a mirror port's cut is not.
        for (len, is_recorded) in [(96, true), (128, false)] {
            let cut = frames(name).map(|mut frame| {
                frame.snapped_from =
                    Some(frame.bytes.len()).filter(|&all| all > len && is_recorded);
                frame.bytes.truncate(len);
                frame
            });
            assert_eq!(
                flows_of(&capture_of(cut), &[]),
                whole,
                "{name} cut to {len}"
            );
        }
    }
}

#[test]
fn a_mirror_in_a_tunnel_gives_the_same_flows() {
    let mirrored = capture_of(frames("write_loss").map(|frame| {
        Frame::new(
            Format::Roce,
            crate::tunnels::over_ipv4("2f", crate::tunnels::ERSPAN_II, &frame.bytes),
        )
    }));
    assert_eq!(
        flows_of(&mirrored, &["--unwrap"]),
        flows_of(&capture_of(frames("write_loss")), &[])
    );
    let closed = ibforge(&["flows", "-"], &mirrored).success();
    assert_eq!(
        (closed.text() + &closed.stderr).matches("--unwrap").count(),
        1
    );
    ibforge(&["flows", "-", "--check"], &mirrored).refused(&["nothing was checked"]);
}

#[test]
fn what_the_capture_missed_is_told_from_what_the_network_lost() {
    let without = |number| {
        let kept = frames("write_loss")
            .zip(1..)
            .filter(|(_, own)| *own != number);
        let run = ibforge(
            &["flows", "-", "--check"],
            &capture_of(kept.map(|(frame, _)| frame)),
        );
        run.success().text()
    };
    // The relay passed 30 on, and dropped 46.
    let (missed, lost) = (without(30), without(46));
    assert!(
        missed.contains("the capture missed 1 request") && missed.contains("5 losses"),
        "{missed}"
    );
    assert!(
        lost.contains("1 loss before the capture point") && !lost.contains("missed"),
        "{lost}"
    );
}

#[test]
fn frames_outside_any_flow_are_reported() {
    let pause = format!(
        "0180c2000001020000000001880801010008{}ffff{}",
        "00".repeat(6),
        "00".repeat(34)
    );
    let options = packet_bytes(&data("ipv4_options.pcap")).remove(0);
    let frames = [
        hex::decode(&pause).unwrap(),
        hex::decode(&pause).unwrap(),
        options,
    ];
    let capture = capture_of(frames.map(|bytes| Frame::new(Format::Roce, bytes)));
    let [text, json] = [&["flows", "-"][..], &["flows", "-", "--json"]]
        .map(|args| ibforge(args, &capture).success());
    for words in [
        "2 pause frames for priority 3 (packets 1, 2)",
        "4 bytes of IPv4 options",
    ] {
        assert!(
            text.text().contains(words) && json.stderr.contains(words),
            "{}",
            text.text()
        );
    }
    assert_eq!(json.text(), "");
}

#[test]
fn a_breach_is_named_and_fails_the_check() {
    let send = |psn| {
        format!(
            "{{\"bth\":{{\"opcode\":0,\"dest_qp\":5,\"psn\":{psn}}},\"payload\":\"{}\"}}\n",
            "00".repeat(256)
        )
    };
    let capture = built(&(send(1) + &send(2)));
    let words = "packet 2 breaks opcode_sequence: SEND_FIRST comes before the Last of a Send";
    let run = ibforge(&["flows", "-", "--check"], &capture);
    assert!(
        run.code == Some(1) && run.text().contains(words),
        "{}",
        run.text()
    );
    let run = ibforge(&["flows", "-", "--check", "--json"], &capture);
    assert!(
        run.code == Some(1) && run.stderr.contains(words),
        "{}",
        run.stderr
    );
    assert_eq!(
        run.json_lines()[0]["findings"][0]["rule"],
        "opcode_sequence"
    );
    let unchecked = ibforge(&["flows", "-"], &capture).success().text();
    assert!(unchecked.contains("--check names 1 breach"), "{unchecked}");
}

#[test]
fn filters_keep_both_directions() {
    let capture = std::fs::read(soft_roce("inject")).unwrap();
    let flows = flows_of(&capture, &["--qp", "0x14", "--host", "192.0.2.9"]);
    assert_eq!(
        flows
            .iter()
            .map(|flow| &flow["dest_qp"])
            .collect::<Vec<_>>(),
        [5, 0x14]
    );
    assert_eq!(flows_of(&capture, &["--host", "192.0.2.77"]).len(), 0);
    assert_eq!(
        flows_of(&capture, &["--host", "02:00:00:00:00:01"]),
        flows_of(&capture, &[])
    );
}

#[test]
fn a_file_that_is_cut_short_gets_its_report_and_its_error() {
    let capture = capture_of(frames("write_loss"));
    let run = ibforge(&["flows", "-"], &capture[..capture.len() - 9]).refused(&["cut short"]);
    assert!(run.text().contains("5 losses"), "{}", run.text());
}

#[test]
fn a_captures_text_stays_text_in_the_page_and_on_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let (capture, page) = (
        folder.path().join("<img src=x>\u{1b}.pcap"),
        folder.path().join("page.html"),
    );
    std::fs::write(
        &capture,
        built(&datagram(1, 0x10, || 0, &[(64, HOSTILE.as_bytes())])),
    )
    .unwrap();
    let [capture, page] = [&capture, &page].map(|path| path.to_str().unwrap());
    let is_plain = |text: &str| text.chars().all(|c| matches!(c, ' '..='~' | '\n'));
    for style in ["--all", "--json"] {
        let text = ibforge(&["flows", capture, style, "--html", page], b"")
            .success()
            .text();
        assert!(text.contains("<script>") && is_plain(&text), "{text:?}");
    }
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("&lt;script&gt;") && is_plain(&page), "{page}");
    assert!(
        !page.contains("<script") && !page.contains("<img"),
        "{page}"
    );
    ibforge(&["flows", capture, "--html", capture], b"").refused(&["--html"]);
}

#[test]
fn the_page_needs_no_other_file() {
    let page = ibforge(&["flows", &soft_roce("write_loss"), "--html", "-"], b"")
        .success()
        .text();
    assert!(page.starts_with("<!DOCTYPE html>") && page.ends_with("</html>\n"));
    assert!(page.contains("5 losses") && page.contains("<title>NAK, packet 61</title>"));
    for outside in ["http", "src=", "url(", "<link", "@import"] {
        assert!(!page.contains(outside), "{outside}");
    }
}
