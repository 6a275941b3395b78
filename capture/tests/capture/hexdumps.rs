use std::io::Cursor;

use ibforge_capture::Reader;
use ibforge_model::{Format, Opcode, Packet, Verdict};

use crate::{ack, read, read_whole, verdict};

fn bytes(dump: &str) -> Vec<Vec<u8>> {
    let (packets, error) = read(dump);
    assert!(error.is_none(), "{error:?} in {dump}");
    packets
        .into_iter()
        .map(|packet| packet.frame.bytes)
        .collect()
}

const ACK_DUMPS: &[&str] = &[
    // Wireshark
    "0000   00 02 00 04 00 07 00 01 11 40 ff ff 00 87 04 08   .........@......
0010   00 d4 0a 55 1f 00 00 01 a8 03 55 50 30 81         ...U......UP0.",
    // The same, pasted into a page that squeezes spaces
    "0000 00 02 00 04 00 07 00 01 11 40 ff ff 00 87 04 08 ........ .@......
0010 00 d4 0a 55 1f 00 00 01 a8 03 55 50 30 81 ...U.... ..UP0.",
    // xxd
    "00000000: 0002 0004 0007 0001 1140 ffff 0087 0408  .........@......
00000010: 00d4 0a55 1f00 0001 a803 5550 3081       ...U......UP0.",
    // hexdump -C
    "00000000  00 02 00 04 00 07 00 01  11 40 ff ff 00 87 04 08  |.........@......|
00000010  00 d4 0a 55 1f 00 00 01  a8 03 55 50 30 81        |...U......UP0.|
0000001e",
    // tcpdump -xx
    "\t0x0000:  0002 0004 0007 0001 1140 ffff 0087 0408
\t0x0010:  00d4 0a55 1f00 0001 a803 5550 3081",
    // od -A n -t x4
    " 04000200 01000700 ffff4011 08048700
 550ad400 0100001f 505503a8 00008130",
    // xxd -p, and Wireshark's hex stream
    "00020004000700011140ffff0087040800d40a551f000001a80355503081",
    "# wrapped by hand
00 02 00 04 00 07 00 01 11 40 ff ff 00 87 04 08
00 d4 0a 55 1f 00 00 01 a8 03 55 50 30 81",
];

#[test]
fn each_tool_s_dump_gives_the_same_packet() {
    for dump in ACK_DUMPS {
        let windows = format!("\u{feff}\r\n{}\r\n", dump.replace('\n', " \r\n"));
        let coloured = format!("# \x1b[1mlog\x1b[0m\n{dump}");
        for text in [dump, windows.as_str(), &coloured] {
            assert_eq!(bytes(text), [ack()], "{text}");
        }
        for between in ["\n", "\n\n", "\n\nFrame 2 (30 bytes):\n"] {
            assert_eq!(bytes(&[*dump; 2].join(between)), [ack(), ack()], "{dump}");
        }
    }
}

#[test]
fn a_text_column_that_looks_like_hex_is_not_data() {
    assert_eq!(bytes("00000000: 6162 6364  abcd"), [b"abcd"]);
    assert_eq!(bytes("0000   61 62        ab"), [b"ab"]);
    assert_eq!(
        bytes("0000  31 32 20 33 34 20 35 36    12 34 56"),
        [b"12 34 56"]
    );
}

#[test]
fn wrapped_and_repeated_lines_are_joined() {
    let wrapped = format!("{0}\n{0}\n0707\n", "07".repeat(30));
    assert_eq!(bytes(&wrapped), [[7; 62]]);
    assert_eq!(
        bytes("000000 07 07\n*\n000008 09\n000009\n"),
        [[7, 7, 7, 7, 7, 7, 7, 7, 9]]
    );
}

#[test]
fn ethernet_is_recognised() {
    let packet = Packet::with_opcode(Format::Roce, Opcode(4));
    let roce = ibforge_model::build(&packet, &Default::default()).unwrap();
    let packets = read_whole([hex::encode(&roce.bytes), hex::encode(ack())].join("\n"));
    let seen: Vec<_> = packets
        .iter()
        .map(|packet| (packet.frame.format, verdict(packet)))
        .collect();
    assert_eq!(
        seen,
        [(Format::Roce, Verdict::Ok), (Format::Ib, Verdict::Ok)]
    );
}

#[test]
fn a_slip_is_an_error_with_its_line_after_the_good_packets() {
    for (slip, line) in [
        ("0000  00 0g 00 04   ....", 3),
        ("0000  00 02 00 04\n0008  00", 4),
        ("0000  00 02 00 04\n00 07", 4),
        ("0010  00 02", 3),
        ("0000  00\n*\nffffff  00", 5),
        ("0002000", 3),
        ("\nsome words", 4),
    ] {
        let (packets, error) = read(format!("{}\n{slip}", ACK_DUMPS[0]));
        let error = error.unwrap().to_string();
        assert!(
            packets.len() == 1 && error.starts_with(&format!("line {line}:")),
            "{slip}: {error}"
        );
    }
}

fn error(dump: &str) -> String {
    read(dump).1.expect(dump).to_string()
}

/// Commands, and what they printed for one RoCE frame with a run of zeros and hex-like text in it.
fn tools() -> impl Iterator<Item = (&'static str, &'static str)> {
    let runs = include_str!("dumps.txt")[2..].split("\n$ ");
    runs.map(|run| run.split_once('\n').unwrap())
}

#[test]
fn real_output_of_each_tool_gives_the_frame() {
    let (_, plain) = tools().next().unwrap();
    let frame = hex::decode(plain.replace('\n', "")).unwrap();
    for (command, dump) in tools() {
        for count in [1, 2] {
            let packets = bytes(&vec![dump; count].join("\n"));
            assert_eq!(packets, vec![&frame[..]; count], "{command}");
        }
    }
}

fn built(format: Format, outer: &[&str], payload_len: usize) -> Vec<u8> {
    let mut packet = Packet::with_opcode(format, Opcode(4));
    outer.iter().for_each(|key| packet.add(key).unwrap());
    if let Some(eth) = &mut packet.eth {
        // Read as an LRH, this address states a length.
        eth.dst = 0x0200_0000_0006;
    }
    packet.payload = (0..payload_len).map(|n| (n * 37) as u8).collect();
    ibforge_model::build(&packet, &Default::default())
        .unwrap()
        .bytes
}

fn wrapped(bytes: &[u8], width: usize) -> String {
    bytes
        .chunks(width)
        .map(|row| hex::encode(row) + "\n")
        .collect()
}

#[test]
fn digits_may_be_wrapped_at_any_width() {
    let mut packets = vec![ack(), ack()[..28].to_vec()];
    for len in [0, 32, 101] {
        packets.push(built(Format::Ib, &["grh"], len));
        packets.push(built(Format::Roce, &["eth"], len));
        packets.push(built(Format::Roce, &["vlan0", "ipv6"], len));
        packets.push(built(Format::Roce, &["grh"], len));
    }
    let mut with_fcs = built(Format::Roce, &["eth"], 32);
    let mut crc = flate2::Crc::new();
    crc.update(&with_fcs);
    with_fcs.extend(crc.sum().to_le_bytes());
    let mut bad_icrc = built(Format::Roce, &["eth"], 32);
    bad_icrc[70] ^= 1;
    let mut bad_vcrc = ack();
    bad_vcrc[29] ^= 1;
    packets.extend([with_fcs, bad_icrc, bad_vcrc]);
    let mut bad_crcs = built(Format::Ib, &[], 34);
    bad_crcs[30] ^= 1;
    for width in [5, 12, 20, 24, 30, 31] {
        assert_eq!(
            bytes(&wrapped(&bad_crcs, width).repeat(2)),
            [&bad_crcs[..]; 2]
        );
    }
    for packet in packets {
        for width in (1..60).chain([64, 128, 1000]) {
            let twice = wrapped(&packet, width).repeat(2);
            assert_eq!(bytes(&twice), [&packet[..]; 2], "{twice:?}");
            // As from `cat a b | xxd -p`.
            let joined = wrapped(&packet.repeat(3), width);
            assert_eq!(bytes(&joined), [&packet[..]; 3], "{joined:?}");
        }
    }
}

#[test]
fn a_header_on_each_line_and_a_c_array_are_one_packet() {
    for dump in [
        "0002000400070001 # LRH\n1140ffff0087040800d40a55 // BTH\n1f000001\na8035550\n3081",
        "/* Frame (30 bytes) */\nstatic const unsigned char pkt1[30] = {
         0x00, 0x02, 0x00, 0x04, 0x00, 0x07, 0x00, 0x01, /* ........ */
         0x11, 0x40, 0xff, 0xff, 0x0, 0x87, 0x4, 0x8, 0x00, 0xd4, 0x0a, 0x55, /* .@.*/...U */
         0x1f, 0x00, 0x00, 0x01, 0xa8, 0x03, 0x55, 0x50, 0x30, 0x81};",
    ] {
        assert_eq!(bytes(dump), [ack()], "{dump}");
    }
}

#[test]
fn a_damaged_packet_in_a_list_stays_alone() {
    let long = built(Format::Ib, &[], 64);
    // With the two acknowledgements, it would have the length that it states.
    let list = [&long[..30], &ack(), &ack(), &[7; 60], &[7; 60], &ack()];
    assert_eq!(bytes(&list.map(hex::encode).join("\n")), list);
}

#[test]
fn a_dump_may_start_at_the_ip_header_or_be_cooked() {
    for outer in ["ipv4", "ipv6", "grh"] {
        let mut frame = built(Format::Roce, &[outer], 8);
        frame[..6].fill(0);
        let cooked = [&[0, 4, 0, 1, 0, 6, 0, 0, 0, 0, 0, 0, 0, 0], &frame[12..]].concat();
        for dump in [&frame[14..], &cooked] {
            assert_eq!(bytes(&wrapped(dump, 20).repeat(2)), [&frame[..]; 2]);
        }
    }
    // An LRH on lane 6 starts as IPv6 does.
    let mut on_lane_6 = ibforge_model::Frame::new(Format::Ib, ack());
    on_lane_6.bytes[0] = 0x60;
    ibforge_model::reseal(&mut on_lane_6, &Default::default());
    assert_eq!(read_whole(wrapped(&on_lane_6.bytes, 5))[0].frame, on_lane_6);
}

#[test]
fn omni_path_packets_end_by_their_own_length_too() {
    for format in [Format::Opa9b, Format::Opa16b] {
        let packet = built(format, &[], 40);
        let mut reader = Reader::new(Cursor::new(wrapped(&packet, 8).repeat(2))).unwrap();
        reader.assume(format);
        let read: Vec<_> = reader.map(|packet| packet.unwrap().frame.bytes).collect();
        assert_eq!(read, [&packet[..]; 2]);
    }
}

#[test]
fn the_text_column_tells_the_order_of_a_damaged_packet_s_words() {
    assert_eq!(bytes("00000000: 64636261     6665  abcdef"), [b"abcdef"]);
    assert_eq!(bytes("00000000: 64636261 6665  dcbafe"), [b"dcbafe"]);
    assert_eq!(bytes("0000000    6261    0063\n0000003"), [b"abc"]);
}

#[test]
fn what_cannot_be_told_is_named() {
    let cut = &built(Format::Ib, &[], 64)[..50];
    for (dump, words) in [
        (
            &*wrapped(cut, 20),
            "lines 1 to 3 may be one packet or several",
        ),
        ("00 02 00 04\n*\n00 07", "`-v`"),
        (
            "12:00:00.000001 UNSUPPORTED\n\t0x0000:  0002",
            "the capture file itself",
        ),
        ("0000000 001000 002000\n0000004", "od -A x -t x1"),
        (
            "00000000: 00000000 00000010  ..\n00000002: 00000000  .",
            "-b",
        ),
        ("00000000: d4c3 b2a1 0200 0400  ........", "a capture file"),
        (
            "0000  00 02\nReassembled (2 bytes):\n0000  00 02",
            "--hexdump frames",
        ),
        ("0000  00 02\n0OO2  00 04\n0000  00 02", "line 2"),
        (&("words\n".repeat(9) + ACK_DUMPS[0]), "line 1"),
    ] {
        assert!(error(dump).contains(words), "{}", error(dump));
    }
}
