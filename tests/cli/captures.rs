//! Captures and dumps as taps, switches and other tools leave them.

use ibforge_model::{Format, Frame, reseal};
use serde_json::Value;

use crate::support::{Run, data, ibforge, packet_bytes};

fn decode(capture: &[u8]) -> Run {
    ibforge(&["decode", "-", "--json"], capture).success()
}

fn verdicts(run: &Run) -> Vec<Value> {
    let records = run.json_lines().into_iter();
    records.map(|record| record["verdict"].clone()).collect()
}

/// A pcap file with its records twice.
fn doubled(capture: &[u8]) -> Vec<u8> {
    [capture, &capture[24..]].concat()
}

#[test]
fn two_frames_from_xxd_are_two() {
    assert_eq!(verdicts(&decode(&data("two_frames_xxd.txt"))), ["ok"; 2]);
}

#[test]
fn each_form_of_tcpdump_gives_the_send() {
    for name in ["tcpdump_x.txt", "tcpdump_xx.txt", "tcpdump_any_xx.txt"] {
        let records = decode(&data(name)).json_lines();
        let [send] = &records[..] else {
            panic!("{name}: {records:?}")
        };
        assert!(
            send["verdict"] == "ok" && send["bth"]["opcode"] == 4,
            "{send}"
        );
        assert_eq!(send["payload"], hex::encode("ping"));
    }
}

#[test]
fn frames_that_lack_only_their_fcs_are_checked_and_simulated() {
    let capture = data("fcs_not_kept.pcap");
    assert_eq!(verdicts(&decode(&capture)), ["ok", "bad_icrc"]);
    let report = ibforge(&["sim", "-", "--width", "64"], &capture)
        .success()
        .text();
    assert!(report.contains("1 ok, 1 bad_icrc"), "{report}");
    assert!(report.contains("ib_rx: 2 packets"), "{report}");
}

#[test]
fn the_third_bit_of_an_erf_interface_is_no_fault() {
    assert_eq!(verdicts(&decode(&data("erf_port_4.erf"))), ["ok"]);
}

#[test]
fn what_a_mirror_port_does_is_said_once() {
    for (name, verdict, cause) in [
        (
            "mirror_cut.pcap",
            "bad_length",
            "packet 1 has 128 of the 1098 bytes",
        ),
        (
            "mirror_port.pcap",
            "bad_icrc",
            "port 4791, and the ICRC of port 49152",
        ),
    ] {
        let capture = doubled(&data(name));
        let simulated = ibforge(&["sim", "-", "--json", "--width", "64"], &capture).success();
        for run in [decode(&capture), simulated] {
            assert_eq!(verdicts(&run), [verdict; 2]);
            assert_eq!(run.stderr.matches(cause).count(), 1, "{}", run.stderr);
            assert!(run.stderr.contains("mirror port"));
        }
    }
}

#[test]
fn a_cut_is_seen_behind_any_headers() {
    for outer in [
        r#""lrh":{}"#,
        r#""eth":{},"grh":{}"#,
        r#""vlan":[{}],"ipv6":{}"#,
    ] {
        let payload = "07".repeat(200);
        let record = format!(r#"{{{outer},"bth":{{"opcode":10}},"payload":"{payload}"}}"#);
        let built = ibforge(&["build", "-", "-o", "-"], record.as_bytes()).success();
        let whole = &packet_bytes(&built.stdout)[0];
        let cause = decode(hex::encode(&whole[..128]).as_bytes()).stderr;
        let expected = format!("128 of the {} bytes", whole.len());
        assert!(cause.contains(&expected), "{outer}: {cause}");
    }
}

#[test]
fn other_damage_is_not_laid_to_a_mirror_port() {
    assert_eq!(decode(&data("fcs_not_kept.pcap")).stderr, "");
    // PktLen says 8 words, but the CRCs say that this is all that was sent.
    let ack = hex::decode("00020004000800011140ffff0087040800d40a551f000001a80355503081").unwrap();
    let mut ack = Frame::new(Format::Ib, ack);
    reseal(&mut ack, &Default::default());
    let run = decode(hex::encode(ack.bytes).as_bytes());
    assert_eq!(verdicts(&run), ["bad_length"]);
    assert_eq!(run.stderr, "");
}
