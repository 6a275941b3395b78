use ibforge_model::{Format, Verdict};

use crate::{ack, read, read_whole, verdict};

fn bytes(dump: &str) -> Vec<Vec<u8>> {
    read_whole(dump)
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
        for text in [dump, windows.as_str()] {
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
    let packet = ibforge_model::Packet::with_opcode(Format::Roce, ibforge_model::Opcode(4));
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
