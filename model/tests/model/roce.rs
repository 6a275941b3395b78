use ibforge_model::Verdict::*;
use ibforge_model::{Format, Options, build, emit, parse};

use crate::{packet, resealed, verdict, verdict_with};

#[test]
fn pad_and_fcs_are_not_taken_for_the_icrc() {
    let empty = packet(Format::Roce, 0x04, &["ipv4"], 0);
    let mut frame = emit(&empty);
    assert_eq!((frame.bytes.len(), &frame.bytes[58..]), (60, &[0, 0][..]));
    frame.bytes.extend([1, 2, 3, 4]);
    let parsed = parse(&frame, &Options::default());
    assert_eq!(
        (parsed.verdict, parsed.vcrc_ok, parsed.packet),
        (Ok, None, empty)
    );
}

#[test]
fn other_traffic_is_not_rdma_whatever_else_is_wrong() {
    let (v4, v6) = (&["ipv4"][..], &["ipv6"][..]);
    let two_tags = &["vlan0", "vlan1", "grh"][..];
    for (outer, at, byte) in [
        (v4, 13, 0x06),
        (v4, 14, 0x46),
        (v4, 20, 0x20),
        (v4, 21, 0x01),
        (v4, 23, 6),
        (v4, 37, 0),
        (v6, 14, 0x40),
        (v6, 20, 58),
        (v6, 57, 0),
        (two_tags, 12, 0x91),
    ] {
        let mut frame = emit(&packet(Format::Roce, 0x04, outer, 8));
        frame.bytes[at] = byte;
        frame.phy_error = true;
        assert_eq!(verdict(&frame), NotRdma, "{outer:?} byte {at}");
    }
}

#[test]
fn a_cut_frame_is_roce_once_its_deciding_bytes_are_there() {
    for (outer, decided) in [
        (&["ipv4"][..], 38),
        (&["vlan0", "ipv6"], 62),
        (&["grh"], 14),
    ] {
        let whole = emit(&packet(Format::Roce, 0x04, outer, 8));
        for len in 0..whole.bytes.len() {
            let mut frame = whole.clone();
            frame.bytes.truncate(len);
            assert_eq!(
                verdict(&frame),
                if len < decided { NotRdma } else { BadLength }
            );
            frame.snapped_from = Some(whole.bytes.len());
            assert_eq!(verdict(&frame), Snapped);
        }
    }
}

#[test]
fn each_check_fails() {
    for (outer, change, expected) in [
        ("ipv4", ("ipv4", "ttl", 1), BadIp),
        ("ipv4", ("udp", "length", 28), BadLength),
        ("ipv4", ("bth", "tver", 1), BadTver),
        ("ipv4", ("bth", "opcode", 0x80), BadOpcode),
        ("ipv4", ("bth", "opcode", 0x81), Ok),
        ("ipv4", ("bth", "opcode", 0x0A), BadLength),
        ("ipv6", ("ipv6", "pay_len", 31), BadLength),
        ("ipv6", ("ipv6", "pay_len", 36), BadLength),
        ("ipv6", ("ipv6", "pay_len", 28), BadIcrc),
        ("grh", ("grh", "pay_len", 12), BadLength),
        ("grh", ("grh", "nxt_hdr", 17), BadGrh),
    ] {
        let good = packet(Format::Roce, 0x04, &[outer], 8);
        assert_eq!(verdict_with(&good, &[change]), expected, "{change:?}");
    }
}

#[test]
fn the_icrc_skips_what_routers_change() {
    for (outer, masked, covered) in [
        (
            "ipv4",
            &[0, 15, 22, 24, 25, 40, 41, 46][..],
            &[18, 19, 26, 34, 47][..],
        ),
        ("ipv6", &[14, 15, 16, 17, 21, 60, 61, 66], &[22, 53, 54, 67]),
        ("grh", &[14, 15, 16, 17, 21, 58], &[20, 22, 59]),
    ] {
        let good = emit(&packet(Format::Roce, 0x04, &[outer], 8));
        for &at in masked.iter().chain(covered) {
            let mut frame = good.clone();
            frame.bytes[at] ^= 1;
            let icrc_ok = |frame: &_| parse(frame, &Options::default()).icrc_ok;
            assert_eq!(
                icrc_ok(&frame),
                Some(masked.contains(&at)),
                "{outer} byte {at}"
            );
            assert_eq!(icrc_ok(&resealed(frame, |_| {})), Some(true));
        }
    }
}

#[test]
fn what_is_left_out_is_not_rdma_and_is_not_built() {
    let mut options = [(); 4].map(|()| Options::default());
    (options[0].ipv4, options[1].ipv6, options[2].grh) = (false, false, false);
    options[3].vlan_tags = 1;
    for (n, outer) in [&["ipv4"][..], &["ipv6"], &["vlan0", "grh"]]
        .into_iter()
        .enumerate()
    {
        let packet = packet(Format::Roce, 0x04, outer, 8);
        for (m, options) in options.iter().enumerate() {
            let verdict = parse(&emit(&packet), options).verdict;
            assert_eq!(verdict, if n == m { NotRdma } else { Ok });
            assert_eq!(build(&packet, options).is_err(), n == m);
        }
    }
    let two_tags = packet(Format::Roce, 0x04, &["vlan0", "vlan1"], 8);
    assert_eq!(parse(&emit(&two_tags), &options[3]).verdict, NotRdma);
    assert_eq!(build(&two_tags, &options[3]).unwrap_err().field, "vlan");
}
