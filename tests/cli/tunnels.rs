//! RoCE in tunnels, and other frames that are `not_rdma`.

use ibforge_model::{Format, Frame};

use crate::support::{built, capture_of, data, ibforge, packet_bytes};

fn inner() -> Vec<u8> {
    let payload = "07".repeat(200);
    let record = format!(r#"{{"ipv4":{{}},"bth":{{"opcode":4,"psn":9}},"payload":"{payload}"}}"#);
    packet_bytes(&built(&record)).remove(0)
}

/// A frame from hex, where `LLLL` is the IP length field. It counts the bytes from `counted_from` on.
fn framed(headers: &str, counted_from: usize, rest: &[u8]) -> Vec<u8> {
    let headers = format!("020000000002020000000001{}", headers.replace(' ', ""));
    let len = headers.len() / 2 + rest.len() - counted_from;
    let headers = hex::decode(headers.replace("LLLL", &format!("{len:04x}"))).unwrap();
    [&headers, rest].concat()
}

pub fn over_ipv4(protocol: &str, tunnel: &str, rest: &[u8]) -> Vec<u8> {
    framed(
        &format!("0800 4500LLLL 00010000 40{protocol}0000 c6336401 c6336402 {tunnel}"),
        14,
        rest,
    )
}

const VXLAN: &str = "c00012b5 00000000 08000000 00000100";
pub const ERSPAN_II: &str = "100088be 00000001 10000001 00000000";

fn ethernet(frames: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    capture_of(
        frames
            .into_iter()
            .map(|bytes| Frame::new(Format::Roce, bytes)),
    )
}

#[test]
fn each_tunnel_gives_the_packet_inside() {
    let (inner, hosts) = (inner(), "20010db8".repeat(8));
    let mut frames = Vec::new();
    for (protocol, tunnel) in [
        ("11", VXLAN),
        ("11", "c0002118 00000000 08000000 00000100"),
        ("2f", "00006558"),
        ("2f", "b0006558 00000000 00000007 00000001"),
        ("2f", "000088be"),
        ("2f", ERSPAN_II),
        ("2f", "100022eb 00000001 20000001 00000000 00000000"),
        (
            "2f",
            "000022eb 20000001 00000000 00000001 0c000000 00000000",
        ),
    ] {
        let ipv4 = format!("0800 4600LLLL 00010000 40{protocol}0000 c6336401 c6336402 01010101");
        let ipv6 = format!("86dd 60000000 LLLL3c40 {hosts} {protocol}00010400000000");
        frames.extend([
            [over_ipv4(protocol, tunnel, &inner), vec![0xFC; 4]].concat(),
            framed(&format!("81000005 {ipv4} {tunnel}"), 18, &inner),
            framed(&format!("88a80001 81000005 {ipv6} {tunnel}"), 62, &inner),
            over_ipv4(protocol, tunnel, &over_ipv4("11", VXLAN, &inner)),
        ]);
    }
    frames.push(over_ipv4("2f", "00000800", &inner[14..]));
    frames.push(over_ipv4(
        "2f",
        "000022eb 20000001 00000000 00000800",
        &inner[14..],
    ));
    let count = frames.len();
    let opened = ibforge(&["decode", "-", "--json", "--unwrap"], &ethernet(frames)).success();
    let plain = ibforge(&["decode", "-", "--json"], &ethernet(vec![inner; count])).success();
    assert_eq!(opened.json_lines(), plain.json_lines());
    assert_eq!(opened.stderr, "");
}

#[test]
fn tunnels_are_told_of_once_or_opened() {
    for (name, count) in [("erspan.pcap", 4), ("vxlan.pcap", 1)] {
        for command in [
            &["decode", "-", "--json"][..],
            &["sim", "-", "--json", "--width", "64"],
        ] {
            let closed = ibforge(command, &data(name)).success();
            assert_eq!(closed.text().matches(r#""not_rdma""#).count(), count);
            assert_eq!(
                closed.stderr.matches("--unwrap").count(),
                1,
                "{}",
                closed.stderr
            );
            let opened = ibforge(&[command, &["--unwrap"]].concat(), &data(name)).success();
            assert_eq!(opened.text().matches(r#""verdict":"ok""#).count(), count);
        }
    }
}

#[test]
fn a_packet_that_its_tunnel_cut_is_snapped() {
    let inner = inner();
    let marked = over_ipv4(
        "2f",
        &ERSPAN_II.replace("10000001", "10000401"),
        &inner[..100],
    );
    let mut fragment = over_ipv4("2f", ERSPAN_II, &inner[..100]);
    fragment[20] = 0x20;
    let mut snapped = Frame::new(Format::Roce, over_ipv4("2f", ERSPAN_II, &inner));
    snapped.snapped_from = Some(snapped.bytes.len());
    snapped.bytes.truncate(150);
    let frames = [marked, fragment].map(|bytes| Frame::new(Format::Roce, bytes));
    let capture = capture_of(frames.into_iter().chain([snapped]));
    let records = ibforge(&["decode", "-", "--json", "--unwrap"], &capture)
        .success()
        .json_lines();
    assert_eq!(records.len(), 3);
    for record in records {
        assert_eq!(record["verdict"], "snapped");
        assert_eq!(
            (&record["wire_len"], &record["bth"]["psn"]),
            (&inner.len().into(), &9.into())
        );
    }
}

#[test]
fn other_frames_are_named_and_not_called_roce() {
    let udp = "c00012b7 00100000";
    let hosts = "20010db8".repeat(8);
    for (frame, words) in [
        (
            framed("0806 00010800 06040001", 0, &[0; 20]),
            "Ethernet, ARP",
        ),
        (over_ipv4("06", "", &[0; 20]), "Ethernet, TCP"),
        (
            over_ipv4("11", VXLAN, &framed("0806", 0, &[0; 28])),
            "Ethernet, VXLAN, ",
        ),
        (
            framed("8808 0101 0018 000000000000 ffff 0000", 0, &[0; 32]),
            "pause of priority 3, 65535",
        ),
        (
            packet_bytes(&data("ipv4_options.pcap")).remove(0),
            "4 bytes of IPv4 options",
        ),
        (
            framed(
                &format!("0800 4500LLLL 00012000 40110000 {} {udp}", &hosts[..16]),
                14,
                &[0; 16],
            ),
            "in IP fragments",
        ),
        (
            framed(
                &format!("0800 4500LLLL 000100b9 40110000 {} {udp}", &hosts[..16]),
                14,
                &[0; 16],
            ),
            "UDP, IP fragment at offset 1480",
        ),
        (
            framed(
                &format!("86dd 60000000 LLLL2c40 {hosts} 11000001 00000007 {udp}"),
                54,
                &[0; 16],
            ),
            "in IP fragments",
        ),
    ] {
        let run = ibforge(&["decode", "-", "--verbose"], &ethernet([frame])).success();
        let is_almost = run.text().contains("meant as RoCE");
        assert!(
            run.text().contains(words) && !run.text().contains(", RoCE,"),
            "{}",
            run.text()
        );
        assert_eq!(run.stderr.contains(words), is_almost, "{}", run.stderr);
    }
}
