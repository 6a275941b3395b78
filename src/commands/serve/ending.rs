//! The end of the input: what was given is finished, but nothing is waited for for ever.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use ibforge_testbench::rdma::Device;

/// The smallest MTU, so that each packet of a long message is in a new block.
const BLOCK: u64 = 256;

/// A long message shows its progress in memory. Resends touch only what has been touched.
pub struct Ending {
    linger: Duration,
    last_progress: Instant,
    touched: HashSet<(bool, u64)>,
}

impl Ending {
    pub fn begin(linger: Duration) -> Self {
        Self {
            linger,
            last_progress: Instant::now(),
            touched: HashSet::new(),
        }
    }

    pub fn note_progress(&mut self) {
        self.last_progress = Instant::now();
        self.touched.clear();
    }

    pub fn watch_memory(&mut self, device: &mut Device) {
        if device.has_app() {
            return;
        }
        let log = device.memory().contents.log.get_or_insert_default();
        for access in log.drain(..) {
            let place = (access.is_write, access.address / BLOCK);
            if self.touched.insert(place) {
                self.last_progress = Instant::now();
            }
        }
    }

    pub fn time_left(&self) -> Duration {
        self.linger.saturating_sub(self.last_progress.elapsed())
    }
}
