//! Which accesses fail.

use std::ops::Range;

use crate::Noise;

/// The code on `bresp` or `rresp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Response {
    Okay = 0,
    SlaveError = 2,
    DecodeError = 3,
}

/// Addresses that answer SLVERR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub addresses: Range<u64>,
    pub on_read: bool,
    pub on_write: bool,
}

impl Fault {
    /// For reads and writes alike.
    pub fn at(addresses: Range<u64>) -> Self {
        Self {
            addresses,
            on_read: true,
            on_write: true,
        }
    }
}

/// A write that fails changes no byte. A read fails beat by beat, with random data in those beats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// Addresses from here on answer DECERR.
    pub size: Option<u64>,
    pub ranges: Vec<Fault>,
    /// Of a million bursts, how many answer SLVERR at random: a read in one of its beats.
    pub per_million: u32,
}

impl Faults {
    pub(super) fn strikes(&self, noise: &mut Noise) -> bool {
        self.per_million > 0 && noise.below(1_000_000) < self.per_million.into()
    }

    /// The response to an access of the bytes from `first` through `last`.
    pub(super) fn response(&self, is_write: bool, first: u64, last: u64) -> Response {
        let is_hit = |fault: &Fault| {
            let applies = if is_write {
                fault.on_write
            } else {
                fault.on_read
            };
            applies && first < fault.addresses.end && fault.addresses.start <= last
        };
        // A read cannot help taking in the rest of the beat in which the memory ends.
        let needed = if is_write { last } else { first };
        if self.size.is_some_and(|size| needed >= size) {
            Response::DecodeError
        } else if self.ranges.iter().any(is_hit) {
            Response::SlaveError
        } else {
            Response::Okay
        }
    }
}
