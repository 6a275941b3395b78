//! Omni-Path's 16B headers. The layout is that of the vendor's drivers.

use crate::field::Place::{Little, Split};
use crate::field::{bytes, header};

header! {
    /// The 16B header. It is built with L2 = 2 and LT = 1.
    Opa16b[16] = [0, 0, 0, 0, 0, 0, 0, 0xC0] {
        /// Source LID.
        slid: u32 = [Split(0..20, 72..76)],
        /// Destination LID.
        dlid: u32 = [Split(32..52, 76..80)],
        /// Length of the whole packet in 8-byte flits.
        length: u16 = [Little(20..31)],
        /// Backward congestion mark.
        becn: bool = [Little(31..32)],
        /// Forward congestion mark.
        fecn: bool = [Little(60..61)],
        /// Service channel.
        sc: u8 = [Little(52..57)],
        /// Routing control.
        rc: u8 = [Little(57..60)],
        /// What follows: one of the `L4_` constants.
        l4: u8 = [Little(64..72); 0x09],
        /// Partition key.
        p_key: u16 = [Little(80..96); 0xFFFF],
        /// Spreads flows over paths.
        entropy: u16 = [Little(96..112)],
        /// Age.
        age: u8 = [Little(112..120)],
    }
}

impl Opa16b {
    /// A management header follows.
    pub const L4_FM: u8 = 0x08;
    /// A BTH follows.
    pub const L4_IB_LOCAL: u8 = 0x09;
    /// A GRH and a BTH follow.
    pub const L4_IB_GLOBAL: u8 = 0x0A;
    /// A virtual switch ID and an Ethernet frame follow.
    pub const L4_ETHR: u8 = 0x78;
}

header! {
    /// The management header of a 16B packet.
    OpaFm[8] {
        /// Destination queue pair.
        dest_qp: u32 = [bytes(1, 3)],
        /// Source queue pair.
        src_qp: u32 = [bytes(5, 3)],
    }
}

header! {
    /// The header before an Ethernet frame in a 16B packet.
    OpaEthr[4] {
        /// Virtual Ethernet switch ID.
        vesw_id: u16 = [Little(16..32)],
    }
}
