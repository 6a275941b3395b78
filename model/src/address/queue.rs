//! The 24-bit numbers of the transport layer.

use super::number_text;

const MASK: u32 = 0xFF_FFFF;

/// The number of a queue pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QpNumber(pub u32);

number_text!(QpNumber, "QP number", 24, "{:#08x}");

impl QpNumber {
    /// QP0.
    pub const SUBNET_MANAGEMENT: Self = Self(0);
    /// QP1.
    pub const GENERAL_SERVICES: Self = Self(1);
    /// The destination of multicast packets.
    pub const MULTICAST: Self = Self(MASK);

    /// What a reserved number is for.
    pub fn role(self) -> Option<&'static str> {
        match self {
            Self::SUBNET_MANAGEMENT => Some("subnet management"),
            Self::GENERAL_SERVICES => Some("general services"),
            Self::MULTICAST => Some("multicast"),
            _ => None,
        }
    }
}

/// The number of a reliable datagram's end-to-end context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EeNumber(pub u32);

number_text!(EeNumber, "EE context", 24, "{:#08x}");

/// A packet sequence number. It wraps at 2^24, so it has no total order.
///
/// ```
/// use ibforge_model::address::Psn;
///
/// assert_eq!(Psn(0xFF_FFFF) + 1, Psn(0));
/// assert_eq!(Psn(1).since(Psn(0xFF_FFFE)), 3);
/// assert_eq!(Psn(0xFF_FFFE).since(Psn(1)), -3);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Psn(pub u32);

number_text!(Psn, "PSN", 24, "{}");

impl Psn {
    fn wrapped(count: u32) -> Self {
        Self(count & MASK)
    }

    /// How far it is ahead of `other`, the short way round: from -2^23 to 2^23 - 1.
    pub fn since(self, other: Self) -> i32 {
        (self.0.wrapping_sub(other.0) << 8).cast_signed() >> 8
    }
}

impl std::ops::Add<u32> for Psn {
    type Output = Self;

    fn add(self, packets: u32) -> Self {
        Self::wrapped(self.0.wrapping_add(packets))
    }
}

impl std::ops::AddAssign<u32> for Psn {
    fn add_assign(&mut self, packets: u32) {
        *self = *self + packets;
    }
}
