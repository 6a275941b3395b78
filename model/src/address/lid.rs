//! Local identifiers, which switches route by.

use std::fmt;

use super::number_text;

/// The range that a LID falls in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LidKind {
    /// Zero, which no port has.
    Reserved,
    /// One port.
    Unicast,
    /// A multicast group.
    Multicast,
    /// An Omni-Path collective, which end ports treat as multicast.
    Collective,
    /// Whichever port receives the packet.
    Permissive,
}

impl fmt::Display for LidKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reserved => "reserved",
            Self::Unicast => "unicast",
            Self::Multicast => "multicast",
            Self::Collective => "collective",
            Self::Permissive => "permissive",
        })
    }
}

/// An InfiniBand LID.
///
/// A port with a LID mask control (LMC) of n answers to 2^n LIDs, which differ in their low n
/// "path bits". An LMC above 7 counts as 7.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lid(pub u16);

number_text!(Lid, "LID", 16, "{}");

pub(super) fn path_mask(lmc: u8) -> u16 {
    (1 << lmc.min(7)) - 1
}

impl Lid {
    /// The lowest multicast LID.
    pub const FIRST_MULTICAST: Self = Self(0xC000);
    /// The permissive LID, which iPXE also uses for "no LID".
    pub const PERMISSIVE: Self = Self(0xFFFF);

    /// The range that it falls in.
    pub fn kind(self) -> LidKind {
        match self.0 {
            0 => LidKind::Reserved,
            0x0001..0xC000 => LidKind::Unicast,
            0xC000..0xFFFF => LidKind::Multicast,
            0xFFFF => LidKind::Permissive,
        }
    }

    /// The LID with its path bits cleared.
    pub fn base(self, lmc: u8) -> Self {
        Self(self.0 & !path_mask(lmc))
    }

    /// The path bits.
    pub fn path_bits(self, lmc: u8) -> u8 {
        (self.0 & path_mask(lmc)) as u8
    }

    /// Whether it is one of the unicast LIDs of the port whose base LID is `base`.
    pub fn belongs_to(self, base: Self, lmc: u8) -> bool {
        self.kind() == LidKind::Unicast && self.base(lmc) == base
    }
}
