use ibforge_model::record::{self, Record};
use ibforge_model::{Format, Frame, Link, Opcode, Options, Packet, Verdict};
use ibforge_model::{derive, emit, parse, reseal};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const SHAPES: &[(Format, &[&str])] = &[
    (Format::Ib, &[]),
    (Format::Ib, &["grh"]),
    (Format::Opa9b, &[]),
    (Format::Opa9b, &["grh"]),
    (Format::Opa16b, &[]),
    (Format::Opa16b, &["grh"]),
    (Format::Roce, &["ipv4", "udp"]),
    (Format::Roce, &["vlan0", "ipv6", "udp"]),
    (Format::Roce, &["vlan0", "vlan1", "grh"]),
];

prop_compose! {
    fn good_packet()(
        (format, outer) in select(SHAPES),
        opcode: Index,
        mut values in vec(any::<u128>(), 64),
        payload in vec(any::<u8>(), 0..70),
    ) -> Packet {
        let opcodes: Vec<_> = Opcode::all(format.link()).collect();
        let mut packet = Packet::with_opcode(format, *opcode.get(&opcodes));
        outer.iter().for_each(|key| packet.add(key).unwrap());
        packet.update(|field| match field.name {
            "opcode" | "lver" | "tver" | "ip_ver" | "nxt_hdr" | "tpid" | "flags" | "dst_port" => field.value,
            _ => values.pop().unwrap(),
        });
        packet.payload = payload;
        derive(&mut packet, &Options::default()).unwrap();
        packet
    }
}

prop_compose! {
    fn damaged_frame()(
        packet in good_packet(),
        changes in vec(any::<(Index, u8)>(), 0..3),
        cut: Option<Index>,
        (sealed, snapped, phy_error) in (any::<bool>(), any::<bool>(), prop::bool::weighted(0.1)),
    ) -> Frame {
        let mut frame = emit(&packet);
        for (at, byte) in changes {
            *at.get_mut(&mut frame.bytes) = byte;
        }
        let len = frame.bytes.len();
        frame.bytes.truncate(cut.map_or(len, |cut| cut.index(len)));
        if sealed {
            reseal(&mut frame, &Options::default());
        }
        frame.snapped_from = (snapped && cut.is_some()).then_some(len);
        frame.phy_error = phy_error;
        frame
    }
}

fn through_a_record(frame: &Frame) -> Frame {
    let options = Options::default();
    let text = Record::new(1, &parse(frame, &options))
        .frame(frame)
        .to_string();
    record::read(&text, Link::Ib, &options)
        .unwrap_or_else(|error| panic!("{error}: {text}"))
        .frame
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_built_packet_parses_to_itself(packet in good_packet()) {
        let frame = emit(&packet);
        let parsed = parse(&frame, &Options::default());
        prop_assert_eq!((parsed.verdict, parsed.packet), (Verdict::Ok, packet));
        prop_assert_eq!(through_a_record(&frame), frame);
    }

    #[test]
    fn a_record_keeps_what_was_wrong(frame in damaged_frame()) {
        let (before, again) = (parse(&frame, &Options::default()), through_a_record(&frame));
        prop_assert_eq!(&parse(&again, &Options::default()), &before);
        prop_assert!(before.verdict == Verdict::Ok || again.bytes == frame.bytes);
    }

    #[test]
    fn each_failure_has_a_reason(frame in damaged_frame()) {
        let verdict = parse(&frame, &Options::default()).verdict;
        let reason = ibforge_model::explain::damage(&frame, &Options::default());
        prop_assert_eq!(reason.is_none(), matches!(verdict, Verdict::Ok | Verdict::NotRdma));
    }

    #[test]
    fn headers_state_the_length_of_the_payload(packet in good_packet()) {
        let stated = ibforge_model::explain::stated_payload_len(&packet);
        prop_assert_eq!(stated, Some(packet.payload.len()));
    }

    #[test]
    fn no_cut_packet_is_ok(packet in good_packet(), cut: Index) {
        let mut frame = emit(&packet);
        // The last two bytes of an Ethernet frame may be pad.
        frame.bytes.truncate(cut.index(frame.bytes.len() - 2));
        prop_assert_ne!(parse(&frame, &Options::default()).verdict, Verdict::Ok);
    }
}
