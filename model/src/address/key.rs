//! Partition keys and queue keys.

use super::number_text;

/// A partition key: a 15-bit partition, and a top bit that marks a full member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PKey(pub u16);

number_text!(PKey, "P_Key", 16, "{:#06x}");

impl PKey {
    /// A full member of the default partition.
    pub const DEFAULT: Self = Self(0xFFFF);
    const FULL: u16 = 0x8000;

    /// The low 15 bits.
    pub fn partition(self) -> u16 {
        self.0 & !Self::FULL
    }

    /// Whether the partition is not zero.
    pub fn is_valid(self) -> bool {
        self.partition() != 0
    }

    /// Whether it is a full member's key.
    pub fn is_full(self) -> bool {
        self.0 & Self::FULL != 0
    }

    /// A full member's key for the same partition.
    pub fn full(self) -> Self {
        Self(self.0 | Self::FULL)
    }

    /// Whether the holders of two keys may talk: one valid partition, and at least one full member.
    pub fn matches(self, other: Self) -> bool {
        self.is_valid()
            && self.partition() == other.partition()
            && (self.is_full() || other.is_full())
    }

    /// For example `default partition, full member`.
    pub fn describe(self) -> String {
        let member = if self.is_full() { "full" } else { "limited" };
        match self.partition() {
            0 => "invalid".into(),
            0x7FFF => format!("default partition, {member} member"),
            partition => format!("partition {partition:#06x}, {member} member"),
        }
    }
}

impl Default for PKey {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// A queue key, which a datagram must carry to be let into a queue pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QKey(pub u32);

number_text!(QKey, "Q_Key", 32, "{:#010x}");

impl QKey {
    /// The key of QP1.
    pub const GENERAL_SERVICES: Self = Self(0x8001_0000);

    /// Whether the top bit is set.
    pub fn is_privileged(self) -> bool {
        self.0 >> 31 == 1
    }

    /// The key that is sent when a request names this one on a queue pair whose own is `own`.
    /// A privileged key is replaced, so that a user cannot forge one.
    pub fn on_send(self, own: Self) -> Self {
        if self.is_privileged() { own } else { self }
    }

    /// For example `privileged, general services`.
    pub fn describe(self) -> String {
        match self {
            Self::GENERAL_SERVICES => "privileged, general services",
            _ if self.is_privileged() => "privileged",
            _ => "unprivileged",
        }
        .into()
    }
}
