//! The timer of a question that is asked until it is answered.

use crate::port::Patience;

/// A longer wait would pass half of the clock's range.
const MAX_TIMEOUT: u8 = 28;

fn microseconds(timeout: u8) -> u64 {
    (4096u64 << timeout.min(MAX_TIMEOUT)).div_ceil(1000)
}

pub enum Expiry {
    AskAgain,
    GiveUp,
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub deadline: u64,
    left: Patience,
}

impl Retry {
    pub fn new(now: u64, patience: Patience) -> Self {
        Self {
            deadline: now + microseconds(patience.timeout),
            left: patience,
        }
    }

    /// Makes the present wait the sum of two timeouts.
    pub fn stretch(&mut self, now: u64, timeouts: [u8; 2]) {
        let wait: u64 = timeouts.map(microseconds).iter().sum();
        self.deadline = now + wait.min(i32::MAX as u64);
    }

    pub fn limit(&mut self, retries: u8) {
        self.left.retries = self.left.retries.min(retries);
    }

    pub fn tick(&mut self, now: u64) -> Option<Expiry> {
        if now < self.deadline {
            return None;
        }
        let Some(retries) = self.left.retries.checked_sub(1) else {
            return Some(Expiry::GiveUp);
        };
        self.left.retries = retries;
        *self = Self::new(now, self.left);
        Some(Expiry::AskAgain)
    }
}
