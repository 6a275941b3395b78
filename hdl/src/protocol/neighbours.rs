//! The numbers of the Ethernet protocols beside RoCE that the engine's services speak.

pub mod arp {
    pub const ETHER_TYPE: usize = 0x0806;
    pub const BYTES: usize = 28;
    pub const REQUEST: usize = 1;
    pub const REPLY: usize = 2;
}

pub mod icmp {
    pub const PROTOCOL: usize = 1;
    pub const ECHO: usize = 8;
    pub const PROTOCOL6: usize = 58;
    pub const ECHO6: usize = 128;
    pub const SOLICITATION: usize = 135;
    pub const ADVERTISEMENT: usize = 136;
    /// Either of those two, without its options.
    pub const DISCOVERY_BYTES: usize = 24;
}

pub mod pause {
    pub const MAC: usize = 0x0180_c200_0001;
    pub const ETHER_TYPE: usize = 0x8808;
    /// The opcodes.
    pub const LINK: usize = 0x0001;
    pub const PFC: usize = 0x0101;
    /// A quantum is the time of so many bytes.
    pub const QUANTUM_BYTES: usize = 64;
}

/// The least bytes in a frame, without its FCS.
pub const LEAST_FRAME: usize = 60;
