//! A packet on a bus, and its timing.

use crate::bench::Fields;

/// One packet and all that travels with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub data: Vec<u8>,
    /// The error mark on the last beat.
    pub error: bool,
    /// Little-endian.
    pub sideband: Vec<u8>,
    /// A source drives random bits on the ports that are not listed.
    pub fields: Fields,
    /// Offsets in `data`, before its last byte, whose lanes are masked.
    pub holes: Vec<usize>,
    /// Whether a beat with no bytes follows the data.
    pub empty_beat: bool,
}

impl Frame {
    pub fn new(data: Vec<u8>) -> Self {
        Self {
            data,
            ..Self::default()
        }
    }

    /// Whether `tkeep` is all ones but for the top of the last beat.
    pub fn is_packed(&self) -> bool {
        self.holes.is_empty() && !self.empty_beat
    }
}

/// Which beats of a packet something happened to. A packet's only beat is first and last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Positions {
    pub first: bool,
    pub middle: bool,
    pub last: bool,
}

impl Positions {
    pub fn mark(&mut self, first: bool, last: bool) {
        self.first |= first;
        self.middle |= !first && !last;
        self.last |= last;
    }

    pub fn any(self) -> bool {
        self != Self::default()
    }
}

/// When a packet crossed a port, in cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// Its first beat became valid.
    pub offered: u64,
    /// Its first beat was taken.
    pub first: u64,
    /// Its last beat was taken.
    pub last: u64,
    /// The beats that came after an idle cycle.
    pub idled: Positions,
    /// The beats that had to wait for `tready`.
    pub stalled: Positions,
}
