//! Packets on a bus, whatever its shape.
//!
//! A bus shape is one [`Source`] and one [`Sink`]. In each cycle every stream drives its inputs,
//! the simulator settles, every stream samples, and the clock ticks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Error, Noise, Simulator};

/// Values of the ports beside a stream, by port name without `s_` or `m_`.
pub type Fields = BTreeMap<Arc<str>, u128>;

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

/// Drives packets into a design.
pub trait Source {
    /// Queues a packet.
    fn push(&mut self, frame: Frame);
    /// The packets that have not gone in whole. A bus that starts several in a cycle needs that
    /// many queued to stay full.
    fn queued(&self) -> usize;
    /// Sets the inputs of this cycle.
    fn drive(&mut self, sim: &mut Simulator);
    /// Reads the handshake, and says whether a beat went in.
    fn sample(&mut self, sim: &Simulator) -> bool;
    /// The timing of the next packet that has gone in whole.
    fn pop(&mut self) -> Option<Timing>;
    /// Forgets every packet and goes idle, for a reset.
    fn clear(&mut self, sim: &mut Simulator);
}

/// Collects packets from a design and checks the rules of the bus.
pub trait Sink {
    /// Sets the inputs of this cycle.
    fn drive(&mut self, sim: &mut Simulator);
    /// Reads the outputs, and says whether a beat came out.
    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error>;
    /// The next packet that has come out whole.
    fn pop(&mut self) -> Option<(Frame, Timing)>;
    /// Whether part of a packet has been offered.
    fn is_mid_packet(&self) -> bool;
    /// Forgets every packet, for a reset.
    fn clear(&mut self);
}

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

/// Turns a hang into an error.
#[derive(Clone, Debug)]
pub struct Watchdog {
    limit: u64,
    quiet: u64,
}

impl Watchdog {
    /// Allows `limit` cycles in a row without progress.
    pub fn new(limit: u64) -> Self {
        Self { limit, quiet: 0 }
    }

    /// Counts a cycle. `waiting_for` says what has not happened.
    pub fn watch(
        &mut self,
        sim: &Simulator,
        progress: bool,
        waiting_for: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        self.quiet = if progress { 0 } else { self.quiet + 1 };
        if self.quiet <= self.limit {
            return Ok(());
        }
        Err(sim.violation(format!(
            "hang: nothing has moved for {} cycles; {}",
            self.limit,
            waiting_for()
        )))
    }
}
