//! Sizes and constants of the wire formats.

pub const ICRC_BYTES: usize = 4;
pub const VCRC_BYTES: usize = 2;

/// The shortest InfiniBand packet, a raw one, with its VCRC.
pub const IB_MIN_BYTES: usize = 22;
/// The greatest PktLen.
pub const IB_MAX_WORDS: usize = 1055;

/// The shortest Omni-Path packet, 9B or 16B.
pub const OPA_MIN_BYTES: usize = 24;
pub const OPA_MAX_PAYLOAD: usize = 10_240;
pub const FLIT_BYTES: usize = 8;
/// A 16B packet ends with its ICRC and a tail byte.
pub const FLIT_TRAILER_BYTES: usize = ICRC_BYTES + 1;
/// The tail byte, without its pad count.
pub const TAIL_FLIT: usize = 0x40;
/// The pad of every management packet.
pub const FM_PAD: usize = 3;
pub const L2_16B: usize = 2;

/// The shortest Ethernet frame, without its FCS.
pub const ETHERNET_MIN_BYTES: usize = 60;
/// The most that RoCE carries from the BTH through the ICRC: as much as a routed InfiniBand packet.
pub const ROCE_MAX_BYTES: usize = 4172;
pub const IPV4_WITHOUT_OPTIONS: usize = 0x45;
pub const PROTOCOL_UDP: usize = 17;
