//! Sizes and constants of the wire formats.

pub const ICRC_BYTES: usize = 4;
pub const VCRC_BYTES: usize = 2;
/// The GRH's NxtHdr when a BTH follows.
pub const NEXT_HEADER_BTH: usize = 0x1b;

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
pub const L4_FM: usize = 0x08;
pub const L4_IB_LOCAL: usize = 0x09;
pub const L4_IB_GLOBAL: usize = 0x0a;
pub const L4_ETHR: usize = 0x78;

/// The shortest Ethernet frame, without its FCS.
pub const ETHERNET_MIN_BYTES: usize = 60;
/// The most that RoCE carries from the BTH through the ICRC: as much as a routed InfiniBand packet.
pub const ROCE_MAX_BYTES: usize = 4172;
pub const VLAN_TPIDS: [usize; 2] = [0x8100, 0x88a8];
pub const ETHER_TYPE_ROCE_V1: usize = 0x8915;
pub const ETHER_TYPE_IPV4: usize = 0x0800;
pub const ETHER_TYPE_IPV6: usize = 0x86dd;
pub const IPV4_WITHOUT_OPTIONS: usize = 0x45;
pub const PROTOCOL_UDP: usize = 17;
pub const ROCE_UDP_PORT: usize = 4791;
