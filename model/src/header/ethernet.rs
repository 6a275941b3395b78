//! The headers that carry RoCE.

use crate::field::{bits, bytes, header};

header! {
    /// Ethernet header. In a frame, VLAN tags stand before its last two bytes.
    Eth[14] {
        /// Destination MAC address.
        dst: u64 = [bytes(0, 6)],
        /// Source MAC address.
        src: u64 = [bytes(6, 6)],
        /// The EtherType after the tags.
        ether_type: u16 = [bytes(12, 2)],
    }
}

impl Eth {
    /// The EtherType of IPv4.
    pub const IPV4: u16 = 0x0800;
    /// The EtherType of IPv6.
    pub const IPV6: u16 = 0x86DD;
    /// The EtherType of RoCE v1.
    pub const ROCE_V1: u16 = 0x8915;
}

header! {
    /// VLAN tag.
    Vlan[4] {
        /// Tag protocol: 0x8100, or 0x88A8 for a service tag.
        tpid: u16 = [bytes(0, 2); 0x8100],
        /// Priority.
        pcp: u8 = [bits(2, 7, 3)],
        /// Drop eligible.
        dei: bool = [bits(2, 4, 1)],
        /// VLAN ID.
        vid: u16 = [bits(2, 3, 12)],
    }
}

header! {
    /// IPv4 header of a UDP datagram, with no options and a fragment offset of 0.
    Ipv4[20] = [0x45, 0, 0, 0, 0, 0, 0, 0, 0, 17] {
        /// Differentiated services code point.
        dscp: u8 = [bits(1, 7, 6)],
        /// Explicit congestion notification.
        ecn: u8 = [bits(1, 1, 2)],
        /// Bytes from this header through the ICRC.
        total_len: u16 = [bytes(2, 2)],
        /// Identification.
        id: u16 = [bytes(4, 2)],
        /// 2 is "don't fragment", 1 is "more fragments".
        flags: u8 = [bits(6, 7, 3); 2],
        /// Time to live.
        ttl: u8 = [bytes(8, 1); 64],
        /// Header checksum.
        checksum: u16 = [bytes(10, 2)],
        /// Source address.
        src: u32 = [bytes(12, 4)],
        /// Destination address.
        dst: u32 = [bytes(16, 4)],
    }
}

header! {
    /// IPv6 header of a UDP datagram, with no extension headers.
    Ipv6[40] = [0x60, 0, 0, 0, 0, 0, 17] {
        /// Traffic class: DSCP, then the two ECN bits.
        tclass: u8 = [bits(0, 3, 8)],
        /// Flow label.
        flow_label: u32 = [bits(1, 3, 20)],
        /// Bytes from the UDP header through the ICRC.
        pay_len: u16 = [bytes(4, 2)],
        /// Hop limit.
        hop_lmt: u8 = [bytes(7, 1); 64],
        /// Source address.
        src: u128 = [bytes(8, 16)],
        /// Destination address.
        dst: u128 = [bytes(24, 16)],
    }
}

header! {
    /// UDP header.
    Udp[8] {
        /// Source port, which spreads flows over paths.
        src_port: u16 = [bytes(0, 2); 0xC000],
        /// Destination port.
        dst_port: u16 = [bytes(2, 2); 4791],
        /// Bytes from this header through the ICRC.
        length: u16 = [bytes(4, 2)],
        /// Checksum. It is neither computed nor checked, and RoCE senders leave it 0.
        checksum: u16 = [bytes(6, 2)],
    }
}

impl Udp {
    /// The destination port of RoCE v2.
    pub const ROCE_PORT: u16 = 4791;
}
