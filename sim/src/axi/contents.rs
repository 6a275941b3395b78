//! What the reads and the writes of a memory share.

use super::faults::{Faults, Response};
use super::store::Store;

/// A read burst from its address to the end of its last beat, or a run of strobes in a write burst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// When the bytes were read or written.
    pub cycle: u64,
    pub is_write: bool,
    pub address: u64,
    pub length: usize,
    /// The worst of its burst.
    pub response: Response,
}

#[derive(Default)]
pub struct Contents {
    pub store: Store,
    pub faults: Faults,
    /// Make it `Some` to keep a log.
    pub log: Option<Vec<Access>>,
}

impl Contents {
    pub(super) fn note(&mut self, access: Access) {
        if let Some(log) = &mut self.log {
            log.push(access);
        }
    }
}
