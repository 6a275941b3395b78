use ibforge_model::Verdict::*;
use ibforge_model::{Format, Options, Packet, build, emit, parse};

use crate::{frame, packet, resealed, verdict, verdict_with};

#[test]
fn a_16b_packet_is_read_and_rebuilt() {
    let text = "56346200efcd1bc109a1018000000000 642000000000004200000007 1111111100000043 \
                68656c6c6f 0000 00000000 42";
    let hello = frame(Format::Opa16b, text);
    let parsed = parse(&hello, &Options::default());
    assert_eq!(
        (parsed.verdict, parsed.icrc_ok, parsed.vcrc_ok),
        (Ok, None, None)
    );
    let packet = parsed.packet;
    let (outer, bth, deth) = (
        packet.opa16b.unwrap(),
        packet.bth.unwrap(),
        packet.deth.unwrap(),
    );
    assert_eq!(
        (outer.slid, outer.dlid, outer.sc, outer.p_key),
        (0x123456, 0xABCDEF, 0x11, 0x8001)
    );
    assert_eq!(
        (outer.length, bth.dest_qp, bth.psn, bth.pad_cnt),
        (6, 0x42, 7, 2)
    );
    assert_eq!(
        (deth.src_qp, deth.q_key, &packet.payload[..]),
        (0x43, 0x11111111, &b"hello"[..])
    );
    assert_eq!(build(&packet, &Options::default()).unwrap(), hello);
}

#[test]
fn fields_that_differ_from_infiniband_are_in_place() {
    for (format, header, name, value, at, bytes) in [
        (Format::Opa16b, "opa16b", "becn", 1, 3, &[0x80][..]),
        (Format::Opa16b, "opa16b", "fecn", 1, 7, &[0xD0]),
        (Format::Opa16b, "opa16b", "rc", 5, 7, &[0xCA]),
        (
            Format::Opa16b,
            "opa16b",
            "entropy",
            0x1234,
            12,
            &[0x34, 0x12],
        ),
        (Format::Opa16b, "opa16b", "age", 0x56, 14, &[0x56]),
        (Format::Opa16b, "bth", "mig_req", 1, 20, &[0x80]),
        (
            Format::Opa16b,
            "bth",
            "psn",
            0x7FFF_FFFE,
            24,
            &[0x7F, 0xFF, 0xFF, 0xFE],
        ),
        (
            Format::Opa9b,
            "bth",
            "psn",
            0x7FFF_FFFE,
            16,
            &[0x7F, 0xFF, 0xFF, 0xFE],
        ),
        (Format::Opa9b, "lrh", "pkt_len", 0xA06, 4, &[0x0A, 0x06]),
    ] {
        let mut packet = packet(format, 0x04, &[], 0);
        packet.set(header, name, value).unwrap();
        assert_eq!(&emit(&packet).bytes[at..at + bytes.len()], bytes, "{name}");
    }
}

#[test]
fn management_and_ethernet_packets_have_their_own_pad() {
    let options = Options::default();
    for len in 60..76 {
        let mut ethernet = Packet::new(Format::Opa16b);
        ethernet.set("opa_ethr", "vesw_id", 0x1234).unwrap();
        ethernet.payload = vec![0xEE; len];
        let frame = build(&ethernet, &options).unwrap();
        assert_eq!(
            (frame.bytes[8], &frame.bytes[18..21]),
            (0x78, &[0x34, 0x12, 0xEE][..])
        );
        assert_eq!(
            frame.bytes.last(),
            Some(&(0x40 | (frame.bytes.len() - len - 25) as u8))
        );
        assert_eq!(parse(&frame, &options).packet.payload, ethernet.payload);

        let mut management = Packet::new(Format::Opa16b);
        management.add("opa_fm").unwrap();
        management.payload = vec![0xEE; len];
        let payload =
            build(&management, &options).map(|f| parse(&f, &options).packet.payload.len());
        assert_eq!(payload.ok(), (len % 8 == 0).then_some(len));
    }
}

#[test]
fn a_16b_packet_fails_each_check() {
    let good = packet(Format::Opa16b, 0x04, &["grh"], 3);
    assert_eq!(
        good.grh.unwrap().pay_len,
        8 * good.opa16b.unwrap().length - 56
    );
    for (change, expected) in [
        (("opa16b", "length", 9), BadLength),
        (("opa16b", "l4", 0x00), BadOpcode),
        (("opa16b", "l4", 0x0B), BadOpcode),
        (("grh", "pay_len", 20), BadGrh),
        (("bth", "tver", 1), BadTver),
    ] {
        assert_eq!(verdict_with(&good, &[change]), expected);
    }
    assert_eq!(
        verdict(&resealed(emit(&good), |bytes| bytes[7] = 0xE0)),
        BadLver
    );
    assert_eq!(verdict(&resealed(emit(&good), |bytes| bytes[7] = 0x40)), Ok);
    assert_eq!(
        verdict_with(&packet(Format::Opa16b, 0x80, &[], 0), &[("bth", "tver", 1)]),
        Ok
    );
    assert_eq!(
        verdict_with(&packet(Format::Opa9b, 0x80, &[], 0), &[("bth", "tver", 1)]),
        BadTver
    );
}

#[test]
fn the_9b_icrc_is_opaque_unless_asked_for() {
    let mut checking = Options::default();
    checking.opa_icrc = true;
    let mut nine = packet(Format::Opa9b, 0x64, &[], 5);
    nine.icrc = Some(0x04030201);
    let opaque = build(&nine, &Options::default()).unwrap();
    assert!(opaque.bytes.ends_with(&[1, 2, 3, 4]));
    assert_eq!(
        (verdict(&opaque), parse(&opaque, &checking).verdict),
        (Ok, BadIcrc)
    );

    let infiniband = emit(&packet(Format::Ib, 0x64, &[], 5)).bytes;
    assert_eq!(
        build(&nine, &checking).unwrap().bytes,
        infiniband[..infiniband.len() - 2]
    );
    assert_eq!(verdict_with(&nine, &[("lrh", "lnh", 0)]), BadOpcode);
}

#[test]
fn payloads_are_built_up_to_10240_bytes() {
    for format in [Format::Opa9b, Format::Opa16b] {
        let mut largest = packet(format, 0x0B, &["grh"], 10_240);
        assert_eq!(verdict(&emit(&largest)), Ok);
        largest.payload.push(0);
        assert_eq!(
            build(&largest, &Options::default()).unwrap_err().field,
            "payload"
        );
    }
}
