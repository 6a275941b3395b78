//! The timing of a memory.

use crate::bench::Pace;

/// What a slave waits for before it takes half of a write. A master must cope with each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Any,
    /// It takes an address only when it has the burst's last beat.
    DataFirst,
    /// It takes a beat only when it has the burst's address.
    AddressFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setup {
    /// The cycles from a read's address to its first beat, and from the end of a write to its
    /// response. The least is 1.
    pub latency: u64,
    /// The most reads that it has open, and the most writes.
    pub depth: usize,
    pub order: Order,
    pub aw: Pace,
    pub w: Pace,
    pub b: Pace,
    pub ar: Pace,
    pub r: Pace,
}

impl Setup {
    /// With the same pace on every channel.
    pub const fn new(latency: u64, pace: Pace) -> Self {
        Self {
            latency,
            depth: 1024,
            order: Order::Any,
            aw: pace,
            w: pace,
            b: pace,
            ar: pace,
            r: pace,
        }
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self::new(1, Pace::FULL)
    }
}
