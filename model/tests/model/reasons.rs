//! A failed packet's reason names the field that was changed, and the value that it had.

use ibforge_model::explain::damage;
use ibforge_model::{Format, Options, emit};

use crate::{frame, packet};

#[test]
fn a_wrong_field_is_named() {
    use Format::*;
    for (format, outer, change, reason) in [
        (Ib, "lrh", ("lrh", "lver", 3), "lrh.lver is 3, expected 0"),
        (
            Ib,
            "lrh",
            ("lrh", "pkt_len", 9),
            "lrh.pkt_len is 9, or 38 bytes, but there are 34",
        ),
        (Ib, "lrh", ("bth", "tver", 1), "bth.tver is 1, expected 0"),
        (
            Ib,
            "lrh",
            ("bth", "opcode", 0x1F),
            "bth.opcode is 0x1f, which InfiniBand does not define",
        ),
        (
            Ib,
            "lrh",
            ("bth", "opcode", 0x0A),
            "the length from the BTH on is 24, expected at least 32",
        ),
        (
            Ib,
            "grh",
            ("grh", "nxt_hdr", 0),
            "grh.nxt_hdr is 0x00, expected 0x1b",
        ),
        (
            Ib,
            "grh",
            ("grh", "pay_len", 28),
            "grh.pay_len is 28, expected 24",
        ),
        (
            Opa16b,
            "opa16b",
            ("opa16b", "length", 9),
            "opa16b.length is 9, or 72 bytes, but there are 48",
        ),
        (
            Opa16b,
            "opa16b",
            ("opa16b", "l4", 1),
            "opa16b.l4 is 0x01, expected 0x08",
        ),
        (
            Roce,
            "ipv4",
            ("ipv4", "checksum", 1),
            "ipv4.checksum is 0x0001, expected 0x3aba",
        ),
        (
            Roce,
            "ipv4",
            ("udp", "length", 36),
            "udp.length is 36, expected 32",
        ),
        (
            Roce,
            "ipv6",
            ("ipv6", "pay_len", 36),
            "ipv6.pay_len is 36, but the frame has 32",
        ),
        (
            Roce,
            "grh",
            ("grh", "pay_len", 22),
            "grh.pay_len is 22, expected a multiple of 4 from 16",
        ),
        (
            Roce,
            "grh",
            ("grh", "ip_ver", 4),
            "grh.ip_ver is 4, expected 6",
        ),
    ] {
        let mut packet = packet(format, 4, &[outer], 8);
        packet.set(change.0, change.1, change.2).unwrap();
        let given = damage(&emit(&packet), &Options::default()).unwrap();
        assert!(given.starts_with(reason), "{given}");
    }
}

#[test]
fn a_wrong_crc_is_given_with_the_right_one_in_wire_order() {
    let mut ack = frame(
        Format::Ib,
        "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035551",
    );
    ack.no_vcrc = true;
    let reason = damage(&ack, &Options::default()).unwrap();
    assert_eq!(reason, "the ICRC is 0xa8035551, expected 0xa8035550");
}
