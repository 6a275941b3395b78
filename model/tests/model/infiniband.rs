use ibforge_model::Verdict::*;
use ibforge_model::header::Syndrome;
use ibforge_model::{Format, Link, Opcode, Options, Packet, Transport, build, crc, emit, parse};

use crate::{frame, packet, resealed, verdict, verdict_with};

#[test]
fn an_acknowledge_from_a_real_fabric_is_read_and_rebuilt() {
    let ack = frame(
        Format::Ib,
        "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035550 3081",
    );
    let parsed = parse(&ack, &Options::default());
    assert_eq!(
        (parsed.verdict, parsed.icrc_ok, parsed.vcrc_ok),
        (Ok, Some(true), Some(true))
    );
    let bth = parsed.packet.bth.unwrap();
    assert_eq!(
        (bth.dest_qp, bth.psn, bth.mig_req, bth.se),
        (0x870408, 0xD40A55, true, false)
    );
    assert_eq!(build(&parsed.packet, &Options::default()).unwrap(), ack);
}

#[test]
fn the_vcrc_tables_agree_with_the_bit_serial_rule() {
    let bytes: Vec<u8> = (0..40u8).map(|n| n.wrapping_mul(167)).collect();
    for len in 0..bytes.len() {
        let bits = bytes[..len]
            .iter()
            .flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1));
        let register = bits.fold(0xFFFFu16, |register, bit| {
            register << 1
                ^ if register >> 15 != u16::from(bit) {
                    0x100B
                } else {
                    0
                }
        });
        assert_eq!(crc::vcrc(&bytes[..len]), !register.reverse_bits());
    }
}

#[test]
fn opcodes_have_their_headers() {
    assert_eq!(Opcode::all(Link::Ib).count(), 25 + 12 + 24 + 2 + 1 + 25);
    for (opcode, headers) in [
        (0x0B, "reth immdt"),
        (0x0E, ""),
        (0x12, "aeth atomic_ack_eth"),
        (0x1C, "feth reth"),
        (0x51, "rdeth aeth"),
        (0x53, "rdeth deth atomic_eth"),
        (0x55, "rdeth deth"),
        (0x65, "deth immdt"),
        (0x80, ""),
        (0xB1, "aeth"),
        (0xB7, "xrceth ieth"),
    ] {
        assert_eq!(
            Opcode(opcode).headers().collect::<Vec<_>>().join(" "),
            headers
        );
    }
    for opcode in Opcode::all(Link::Ib) {
        assert_eq!(
            Opcode::from_name(&opcode.name(Link::Ib), Link::Ib),
            Some(opcode)
        );
    }
}

#[test]
fn extended_headers_lie_where_the_standard_puts_them() {
    let text = "0002000000000000 5300ffff0000000000000000 00010203 0405060700080910 \
                1112131415161718 21222324 3132333435363738 4142434445464748 00000000 0000";
    let packet = parse(&frame(Format::Ib, text), &Options::default()).packet;
    let values: Vec<_> = packet.fields()[18..]
        .iter()
        .map(|field| field.value)
        .collect();
    let (va, swap, compare) = (0x1112131415161718, 0x3132333435363738, 0x4142434445464748);
    assert_eq!(
        values,
        [
            0x010203, 0x04050607, 0x080910, va, 0x21222324, swap, compare
        ]
    );
}

#[test]
fn each_check_fails_alone_and_in_order() {
    let good = packet(Format::Ib, 0x64, &["grh"], 9);
    let faults = [
        (("lrh", "lver", 1), BadLver),
        (("lrh", "pkt_len", 3), BadLength),
        (("grh", "ip_ver", 4), BadGrh),
        (("grh", "nxt_hdr", 0), BadGrh),
        (("grh", "pay_len", 32), BadGrh),
        (("bth", "tver", 1), BadTver),
        (("bth", "opcode", 0x81), BadOpcode),
    ];
    for (n, &(change, expected)) in faults.iter().enumerate() {
        assert_eq!(verdict_with(&good, &[change]), expected);
        let and_later: Vec<_> = faults[n..].iter().map(|fault| fault.0).collect();
        assert_eq!(verdict_with(&good, &and_later), expected);
    }
    let mut frame = emit(&good);
    frame.bytes[70] ^= 1;
    assert_eq!(verdict(&frame), BadVcrc);
    frame.bad_keep = true;
    assert_eq!(verdict(&frame), BadKeep);
    frame.phy_error = true;
    assert_eq!(verdict(&frame), PhyError);
}

#[test]
fn the_icrc_skips_exactly_the_variant_bits() {
    let local = |bit: usize| bit < 4 || bit / 8 == 12;
    let global = |bit: usize| bit < 64 || (68..96).contains(&bit) || [15, 52].contains(&(bit / 8));
    for (outer, masked) in [
        (&[][..], &local as &dyn Fn(usize) -> bool),
        (&["grh"], &global),
    ] {
        let good = emit(&packet(Format::Ib, 0x04, outer, 8));
        // LNH, in bits 14 and 15, chooses the mask.
        for bit in (0..8 * (good.bytes.len() - 6)).filter(|bit| ![14, 15].contains(bit)) {
            let mut frame = good.clone();
            frame.bytes[bit / 8] ^= 0x80 >> (bit % 8);
            assert_eq!(
                parse(&frame, &Options::default()).icrc_ok,
                Some(masked(bit)),
                "bit {bit}"
            );
        }
    }
}

#[test]
fn reserved_bits_change_nothing() {
    let good = packet(Format::Ib, 0x64, &[], 4);
    let frame = resealed(emit(&good), |bytes| {
        for (at, reserved) in [(1, 0x0C), (4, 0xF8), (12, 0x3F), (16, 0x7F), (24, 0xFF)] {
            bytes[at] |= reserved;
        }
    });
    let parsed = parse(&frame, &Options::default());
    assert_eq!((parsed.verdict, parsed.packet), (Ok, good));
}

#[test]
fn a_packet_needs_room_for_its_headers_and_pad() {
    let empty = emit(&packet(Format::Ib, 0x04, &[], 0));
    assert_eq!(
        verdict(&resealed(empty.clone(), |bytes| bytes[9] = 0x10)),
        BadLength
    );
    assert_eq!(
        verdict(&resealed(empty.clone(), |bytes| bytes[8] = 0x11)),
        BadLength
    );
    assert_eq!(
        verdict(&resealed(empty, |bytes| bytes[8] = 0xFF)),
        BadOpcode
    );
}

#[test]
fn pkt_len_stops_at_1055() {
    let mut largest = packet(Format::Ib, 0x04, &[], 4196);
    assert_eq!(verdict_with(&largest, &[("lrh", "pkt_len", 1055)]), Ok);
    largest.payload.extend([0; 4]);
    assert_eq!(
        verdict_with(&largest, &[("lrh", "pkt_len", 1056)]),
        BadLength
    );
    assert_eq!(
        build(&largest, &Options::default()).unwrap_err().field,
        "payload"
    );
}

fn raw(header: &str, len: usize) -> Packet {
    let mut packet = Packet::new(Format::Ib);
    packet.add(header).unwrap();
    packet.payload = vec![7; len];
    packet
}

#[test]
fn raw_packets_keep_their_pad_and_have_no_icrc() {
    let options = Options::default();
    let parsed = parse(&build(&raw("rwh", 5), &options).unwrap(), &options);
    assert_eq!((parsed.verdict, parsed.icrc_ok), (Ok, None));
    assert_eq!(parsed.packet.payload, [7, 7, 7, 7, 7, 0, 0, 0]);
    assert_eq!(
        build(&raw("rwh", 4), &options).unwrap_err().field,
        "payload"
    );
    assert_eq!(build(&raw("grh", 0), &options).unwrap().bytes.len(), 50);
}

#[test]
fn what_is_left_out_is_neither_parsed_nor_built() {
    let (mut no_grh, mut rc_only) = (Options::default(), Options::default());
    no_grh.grh = false;
    rc_only.transports = vec![Transport::Rc];
    for (packet, options, expected) in [
        (packet(Format::Ib, 0x04, &["grh"], 0), &no_grh, BadGrh),
        (raw("grh", 0), &no_grh, BadGrh),
        (raw("grh", 0), &rc_only, BadOpcode),
        (raw("rwh", 8), &rc_only, BadOpcode),
        (packet(Format::Ib, 0x64, &[], 0), &rc_only, BadOpcode),
    ] {
        assert_eq!(
            parse(&build(&packet, &Options::default()).unwrap(), options).verdict,
            expected
        );
        assert!(build(&packet, options).is_err());
    }
}

#[test]
fn syndromes_follow_the_credit_and_timer_tables() {
    let credits = [0, 3, 4, 5, 17, 30, 31].map(|code| Syndrome::from(code).credits());
    assert_eq!(
        credits,
        [
            Some(0),
            Some(3),
            Some(4),
            Some(6),
            Some(384),
            Some(32768),
            None
        ]
    );
    let wait = |byte| Syndrome::from(byte).rnr_wait().unwrap().as_micros();
    assert_eq!(
        [0x20, 0x21, 0x25, 0x2E, 0x3F].map(wait),
        [655_360, 10, 60, 1280, 491_520]
    );
    assert!((0..0x80).all(|byte| u8::from(Syndrome::from(byte | 0x80)) == byte));
}

#[test]
fn flow_control_packets_are_checked() {
    let good = resealed(frame(Format::FlowControl, "11232456 0000"), |_| {});
    let parsed = parse(&good, &Options::default());
    let fields: Vec<_> = parsed
        .packet
        .fields()
        .iter()
        .map(|field| field.value)
        .collect();
    assert_eq!((parsed.verdict, fields), (Ok, vec![1, 0x123, 2, 0x456]));
    assert_eq!(
        verdict(&frame(Format::FlowControl, "11232456 0000")),
        BadVcrc
    );
    assert_eq!(
        verdict(&frame(Format::FlowControl, "11232456 00")),
        BadLength
    );
    assert_eq!(verdict(&resealed(good, |bytes| bytes[0] = 0x20)), BadOpcode);
}
