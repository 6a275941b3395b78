//! Random pauses.

use crate::Noise;

/// How often a source idles or a sink refuses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    /// The chance that a pause follows an active cycle.
    pub percent: u8,
    /// A pause lasts from one cycle to this many.
    pub longest: u16,
    /// A sink raises `tready` only once it has seen `tvalid`.
    pub waits_for_valid: bool,
}

impl Pace {
    /// Never pauses.
    pub const FULL: Self = Self::pausing(0, 0);

    /// Pauses after `percent` of the active cycles, for up to `longest` cycles.
    pub const fn pausing(percent: u8, longest: u16) -> Self {
        Self {
            percent,
            longest,
            waits_for_valid: false,
        }
    }
}

/// Draws the pauses of a [`Pace`].
#[derive(Clone, Debug)]
pub struct Pacer {
    pub pace: Pace,
    noise: Noise,
    remaining: u64,
}

impl Pacer {
    pub fn new(pace: Pace, noise: Noise) -> Self {
        Self {
            pace,
            noise,
            remaining: 0,
        }
    }

    /// Whether this cycle is part of a pause.
    pub fn pauses(&mut self) -> bool {
        if self.remaining > 0 {
            self.remaining -= 1;
            return true;
        }
        if self.noise.below(100) < self.pace.percent.into() {
            self.remaining = 1 + self.noise.below(self.pace.longest.into());
        }
        false
    }
}
