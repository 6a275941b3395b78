//! The invariant and variant CRCs. Both are stored low byte first.

use std::ops::Range;

/// x^16 + x^12 + x^3 + x + 1, reflected.
const VCRC_POLYNOMIAL: u16 = 0xD008;

/// `VCRC_TABLES[n][b]` is the register after byte `b` and `n` zero bytes.
static VCRC_TABLES: [[u16; 256]; 8] = {
    let mut tables = [[0; 256]; 8];
    let mut byte = 0;
    while byte < 256 {
        let mut register = byte as u16;
        let mut bit = 0;
        while bit < 64 {
            register = (register >> 1) ^ ((register & 1) * VCRC_POLYNOMIAL);
            tables[bit / 8][byte] = register;
            bit += 1;
        }
        byte += 1;
    }
    tables
};

/// The VCRC of `bytes`, which run from the LRH through the ICRC.
///
/// ```
/// assert_eq!(ibforge_model::crc::vcrc(b"123456789"), 0x0A3D);
/// ```
pub fn vcrc(bytes: &[u8]) -> u16 {
    let t = &VCRC_TABLES;
    let mut register = u16::MAX;
    let (words, rest) = bytes.as_chunks::<8>();
    for w in words {
        register = t[7][usize::from(w[0] ^ register as u8)]
            ^ t[6][usize::from(w[1] ^ (register >> 8) as u8)]
            ^ t[5][usize::from(w[2])]
            ^ t[4][usize::from(w[3])]
            ^ t[3][usize::from(w[4])]
            ^ t[2][usize::from(w[5])]
            ^ t[1][usize::from(w[6])]
            ^ t[0][usize::from(w[7])];
    }
    for &byte in rest {
        register = (register >> 8) ^ t[0][usize::from(byte ^ register as u8)];
    }
    !register
}

/// Bits that the ICRC counts as ones, because a switch or router may change them.
pub(crate) type Mask = &'static [(Range<usize>, u8)];

/// From the LRH: VL, BTH byte 4.
const LOCAL: Mask = &[(0..1, 0xF0), (12..13, 0xFF)];
/// From the GRH: TClass, FlowLabel, HopLmt, BTH byte 4.
pub(crate) const GRH: Mask = &[(0..1, 0x0F), (1..4, 0xFF), (7..8, 0xFF), (44..45, 0xFF)];
/// From the IPv4 header: TOS, TTL, checksum, UDP checksum, BTH byte 4.
pub(crate) const IPV4: Mask = &[
    (1..2, 0xFF),
    (8..9, 0xFF),
    (10..12, 0xFF),
    (26..28, 0xFF),
    (32..33, 0xFF),
];
/// From the IPv6 header: traffic class, flow label, hop limit, UDP checksum, BTH byte 4.
pub(crate) const IPV6: Mask = &[
    (0..1, 0x0F),
    (1..4, 0xFF),
    (7..8, 0xFF),
    (46..48, 0xFF),
    (52..53, 0xFF),
];

/// The ICRC of an InfiniBand packet, given from the LRH through the pad. Its LNH picks the mask.
pub fn icrc(bytes: &[u8]) -> u32 {
    match bytes.split_at_checked(8) {
        Some((lrh, rest)) if lrh[1] & 3 == 3 => routed_icrc(rest, GRH),
        _ => masked_crc32(&[], bytes, LOCAL),
    }
}

/// The ICRC of a packet given from its network header on, where ones stand in for the LRH.
pub(crate) fn routed_icrc(bytes: &[u8], mask: Mask) -> u32 {
    masked_crc32(&[0xFF; 8], bytes, mask)
}

fn masked_crc32(prefix: &[u8], bytes: &[u8], mask: Mask) -> u32 {
    let mut buffer = [0; 64];
    let (head, rest) = bytes.split_at(bytes.len().min(buffer.len()));
    buffer[..head.len()].copy_from_slice(head);
    for (range, ones) in mask {
        for byte in &mut buffer[range.clone()] {
            *byte |= ones;
        }
    }
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(prefix);
    hasher.update(&buffer[..head.len()]);
    hasher.update(rest);
    hasher.finalize()
}

/// The Internet checksum: zero over a header whose checksum field is right.
pub(crate) fn ip_checksum(header: &[u8]) -> u16 {
    let words = header.as_chunks::<2>().0.iter();
    !words.fold(0u16, |sum, &word| {
        let (sum, carry) = sum.overflowing_add(u16::from_be_bytes(word));
        sum + u16::from(carry)
    })
}
