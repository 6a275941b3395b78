//! Sizes and constants of the wire formats.

pub const ICRC_BYTES: usize = 4;
pub const VCRC_BYTES: usize = 2;
/// The GRH's NxtHdr when a BTH follows.
pub const NEXT_HEADER_BTH: usize = 0x1b;

/// The shortest InfiniBand packet, a raw one, with its VCRC.
pub const IB_MIN_BYTES: usize = 22;
/// The greatest PktLen.
pub const IB_MAX_WORDS: usize = 1055;
