//! InfiniBand's link and network headers.

use crate::field::Place::{Absent, Beside};
use crate::field::{bits, bytes, header};

header! {
    /// Local route header, of InfiniBand and of Omni-Path 9B.
    Lrh[8] {
        /// Virtual lane. On 9B, the low four bits of the service channel.
        vl: u8 = [bits(0, 7, 4)],
        /// Link version.
        lver: u8 = [bits(0, 3, 4)],
        /// Service level.
        sl: u8 = [bits(1, 7, 4)],
        /// Next header: one of the `LNH_` constants.
        lnh: u8 = [bits(1, 1, 2); 2],
        /// Destination LID.
        dlid: u16 = [bytes(2, 2)],
        /// Length in 4-byte words, without the VCRC.
        pkt_len: u16 = [bits(4, 2, 11), Opa9b => bits(4, 3, 12)],
        /// Source LID.
        slid: u16 = [bytes(6, 2)],
        /// On 9B, the top bit of the service channel. It travels beside the packet.
        sc4: bool = [Absent, Opa9b => Beside],
    }
}

impl Lrh {
    /// An RWH follows.
    pub const LNH_RAW: u8 = 0;
    /// An IPv6 header follows.
    pub const LNH_IPV6: u8 = 1;
    /// A BTH follows.
    pub const LNH_LOCAL: u8 = 2;
    /// A GRH and a BTH follow.
    pub const LNH_GLOBAL: u8 = 3;
}

header! {
    /// Global route header. The IPv6 header of a raw packet has the same shape.
    Grh[40] {
        /// IP version.
        ip_ver: u8 = [bits(0, 7, 4); 6],
        /// Traffic class.
        tclass: u8 = [bits(0, 3, 8)],
        /// Flow label.
        flow_label: u32 = [bits(1, 3, 20)],
        /// Bytes that follow this header, without the VCRC.
        pay_len: u16 = [bytes(4, 2)],
        /// Next header: 0x1B for a BTH.
        nxt_hdr: u8 = [bytes(6, 1); 0x1B],
        /// Hop limit.
        hop_lmt: u8 = [bytes(7, 1)],
        /// Source GID.
        sgid: u128 = [bytes(8, 16)],
        /// Destination GID.
        dgid: u128 = [bytes(24, 16)],
    }
}

header! {
    /// Raw header.
    Rwh[4] {
        /// The protocol of the payload.
        ether_type: u16 = [bytes(2, 2)],
    }
}

header! {
    /// A flow-control link packet, without its CRC.
    FlowControl[4] {
        /// 0 is normal, 1 is initialisation.
        op: u8 = [bits(0, 7, 4)],
        /// Total blocks sent on the lane.
        fctbs: u16 = [bits(0, 3, 12)],
        /// The data lane concerned.
        vl: u8 = [bits(2, 7, 4)],
        /// The credit limit granted on the lane.
        fccl: u16 = [bits(2, 3, 12)],
    }
}
