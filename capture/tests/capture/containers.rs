use std::io::Write;
use std::time::Duration;

use flate2::write::GzEncoder;
use ibforge_capture::{Reader, Writer};
use ibforge_model::{Format, Frame, Opcode, Options, Packet, Verdict, build, parse};

use crate::Order::{Big, Little};
use crate::{ack, erf, pcap, read, read_whole, verdict};

fn roce() -> Vec<u8> {
    let mut packet = Packet::with_opcode(Format::Roce, Opcode(0x11));
    packet.set("eth", "src", 0x0102_0304_0506).unwrap();
    build(&packet, &Options::default()).unwrap().bytes
}

#[test]
fn pcap_is_read_in_either_order_and_resolution() {
    for order in [Little, Big] {
        for (magic, nanos) in [(0xA1B2_C3D4, 7000), (0xA1B2_3C4D, 7)] {
            let packet = &read_whole(order.pcap(magic, 247, &[(&ack(), 0)]))[0];
            assert_eq!(
                (packet.time, &packet.frame.bytes),
                (Duration::new(5, nanos), &ack())
            );
        }
    }
}

#[test]
fn pcapng_numbers_records_across_sections_and_interfaces() {
    let file = [
        Big.section(),
        Big.interface(105, 6),
        Big.interface(247, 3),
        Big.packet(0, 0, b"wireless"),
        Big.block(5, &[0, 0, 0], &[]),
        Big.packet(1, 1500, &ack()),
        Little.section(),
        Little.interface(1, 0x82),
        Little.packet(0, 5, &roce()),
        Little.block(0xBAD, &[0], &[]),
        Little.block(3, &[62], &roce()),
    ];
    let mut reader = Reader::new(std::io::Cursor::new(file.concat())).unwrap();
    let packets: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
    let seen: Vec<_> = packets
        .iter()
        .map(|p| (p.index, p.time.as_millis(), verdict(p)))
        .collect();
    assert_eq!(
        seen,
        [
            (2, 1500, Verdict::Ok),
            (3, 1250, Verdict::Ok),
            (5, 0, Verdict::Ok)
        ]
    );
    assert_eq!(reader.skipped(), Some((1, "link type 105")));
}

#[test]
fn a_capture_of_another_link_is_an_error() {
    let pcapng = [
        Big.section(),
        Big.interface(105, 6),
        Big.packet(0, 0, b"wireless"),
    ]
    .concat();
    for file in [pcap(105, &[]), pcapng] {
        assert!(read(file).1.unwrap().to_string().contains("link type 105"));
    }
}

#[test]
fn bare_erf_has_extensions_padding_and_records_that_are_not_packets() {
    let two_extensions = [[0x81; 8], [0x01; 8]].concat();
    let ethernet = [&[0, 0], &roce()[..]].concat();
    let file = [
        erf(27, &[], &[0; 8], 8),
        erf(21, &two_extensions, &ack(), 30),
        erf(48, &[], &[0; 40], 0),
        erf(2, &[], &ethernet, 62),
    ];
    let packets = read_whole(file.concat());
    let seen: Vec<_> = packets
        .iter()
        .map(|p| (p.index, p.time.as_millis(), &p.frame.bytes))
        .collect();
    assert_eq!(seen, [(2, 9500, &ack()), (3, 9500, &roce())]);
}

#[test]
fn the_prefix_of_erf_type_28_tells_the_format() {
    for (direction, word, expected) in [
        (0, 1u64 << 30, (Format::Opa9b, true, false)),
        (0, 1 << 28, (Format::Opa16b, false, false)),
        (1, 1 << 27 | 1 << 28, (Format::Opa9b, true, false)),
        (1, 4 << 12, (Format::Opa16b, false, false)),
        (1, 1 << 63, (Format::Opa9b, false, true)),
    ] {
        let body = [[1, direction, 0, 0, 0, 0, 0, 0], word.to_le_bytes(), [7; 8]].concat();
        let frame = &read_whole(erf(28, &[], &body, 24))[0].frame;
        assert_eq!(
            ((frame.format, frame.sc4, frame.phy_error), &frame.bytes[..]),
            (expected, &[7; 8][..])
        );
    }
}

#[test]
fn cooked_captures_get_an_ethernet_header() {
    let ip = &roce()[14..];
    let v1 = [&[0, 0, 0, 1, 0, 6, 1, 2, 3, 4, 5, 6, 0, 0, 8, 0], ip].concat();
    let v2 = [
        &[8, 0, 0, 0, 0, 0, 0, 2, 0, 1, 0, 6, 1, 2, 3, 4, 5, 6, 0, 0],
        ip,
    ]
    .concat();
    for (link_type, record) in [(113, v1), (276, v2)] {
        assert_eq!(
            read_whole(pcap(link_type, &[(&record, 0)]))[0].frame.bytes,
            roce()
        );
    }
}

#[test]
fn a_missing_vcrc_is_no_fault_in_link_type_247() {
    let mut frame = read_whole(pcap(247, &[(&ack()[..28], 0)])).remove(0).frame;
    let parsed = parse(&frame, &Options::default());
    assert_eq!(
        (parsed.verdict, parsed.icrc_ok, parsed.vcrc_ok),
        (Verdict::Ok, Some(true), None)
    );
    frame.restore_vcrc();
    assert_eq!(frame, Frame::new(Format::Ib, ack()));
}

#[test]
fn a_snapped_packet_keeps_the_headers_that_are_there() {
    let in_erf = erf(21, &[], &ack(), 30);
    for file in [
        pcap(247, &[(&ack()[..22], 8)]),
        pcap(197, &[(&in_erf[..38], 10)]),
    ] {
        let frame = &read_whole(file)[0].frame;
        let parsed = parse(frame, &Options::default());
        assert_eq!(
            (parsed.verdict, parsed.packet.headers()),
            (Verdict::Snapped, vec!["lrh", "bth"])
        );
        assert_eq!(frame.snapped_from, Some(30));
    }
}

#[test]
fn a_packet_that_has_its_icrc_is_not_snapped() {
    let send = ibforge_model::Packet::with_opcode(Format::Roce, ibforge_model::Opcode(4));
    let roce = ibforge_model::build(&send, &Options::default())
        .unwrap()
        .bytes;
    let in_erf = |kind, body: &[u8], wire_len| {
        let record = erf(kind, &[], body, wire_len);
        pcap(197, &[(&record[..16 + body.len()], 0)])
    };
    for (file, expected) in [
        (pcap(1, &[(&roce, 4)]), Verdict::Ok),
        (pcap(1, &[(&roce[..58], 6)]), Verdict::Ok),
        (pcap(1, &[(&roce[..57], 3)]), Verdict::Snapped),
        (in_erf(2, &[&[0, 0], &roce[..]].concat(), 64), Verdict::Ok),
        (pcap(247, &[(&ack()[..28], 2)]), Verdict::Ok),
        (in_erf(21, &ack()[..28], 30), Verdict::Ok),
        (in_erf(21, &ack()[..28], 34), Verdict::Snapped),
    ] {
        assert_eq!(verdict(&read_whole(file.clone())[0]), expected, "{file:x?}");
    }
}

#[test]
fn gzip_may_have_several_members_or_be_cut() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::none());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let plain = pcap(247, &[(&ack(), 0), (&ack(), 0)]);
    let zipped = [gzip(&plain[..50]), gzip(&plain[50..])].concat();
    assert_eq!(read_whole(zipped.clone()), read_whole(plain));
    let (packets, error) = read(&zipped[..zipped.len() - 12]);
    assert_eq!(packets.len(), 1);
    assert!(
        error
            .unwrap()
            .to_string()
            .contains("in the record at offset 70")
    );
}

#[test]
fn a_file_appears_only_when_it_is_finished() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.pcap");
    let mut damaged = Frame::new(Format::Roce, roce());
    damaged.phy_error = true;
    let frames = [damaged, Frame::new(Format::Ib, ack())];

    let mut writer = Writer::create(&path).unwrap();
    writer.write(&frames[1], Duration::ZERO).unwrap();
    drop(writer);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);

    ibforge_capture::save(&path, &frames).unwrap();
    let again: Vec<_> = Reader::open(&path)
        .unwrap()
        .map(|packet| packet.unwrap().frame)
        .collect();
    assert_eq!(again, frames);
}
