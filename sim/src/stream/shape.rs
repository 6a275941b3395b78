//! How packets lie in the beats of a bus.

use std::collections::VecDeque;
use std::mem;

use super::frame::{Frame, Timing};
use crate::handshake::{Handshake, Offer, Snapshot};
use crate::{Error, Signal, Simulator};

/// A packet longer than this has lost its end.
pub const MAX_FRAME_BYTES: usize = 1 << 21;

pub type Packets = VecDeque<(Frame, Timing)>;

/// The part of a packet that lies in one beat.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub first: bool,
    pub last: bool,
}

pub trait Shape {
    fn handshake(&self) -> Handshake;

    /// The other ports that a source drives.
    fn payload(&self) -> Vec<Signal>;

    /// Puts the next beat of `queue` over the random bits, and adds a piece for each packet in it.
    fn pack(
        &mut self,
        sim: &mut Simulator,
        offer: &mut Offer,
        queue: &Packets,
        pieces: &mut Vec<Piece>,
    );

    /// Forgets the packet that `pack` was in.
    fn restart(&mut self);

    /// Adds what has a meaning in the beat on offer, which continues a packet if `is_open`.
    fn hold(&self, sim: &Simulator, is_open: bool, held: &mut Snapshot);

    /// Takes the beat on offer, and checks its framing.
    fn unpack(&self, sim: &Simulator, assembly: &mut Assembly) -> Result<(), Error>;
}

/// Joins pieces into packets, and times them.
#[derive(Default)]
pub struct Assembly {
    pub open: Option<(Frame, Timing)>,
    pub done: Packets,
    /// The cycle since which this beat has been on offer.
    pub offered: u64,
    /// The bus has been idle since the last piece.
    pub was_idle: bool,
}

impl Assembly {
    /// The open packet, which is a new one if need be.
    pub fn frame(&mut self, sim: &Simulator) -> &mut Frame {
        let timing = Timing {
            offered: self.offered,
            first: sim.cycle(),
            ..Timing::default()
        };
        &mut self
            .open
            .get_or_insert_with(|| (Frame::default(), timing))
            .0
    }

    /// The open packet has no more bytes in this beat.
    pub fn end_piece(&mut self, sim: &Simulator, last: bool) {
        let Some((_, timing)) = &mut self.open else {
            return;
        };
        let first = timing.first == sim.cycle();
        if mem::take(&mut self.was_idle) {
            timing.idled.mark(first, last);
        }
        if self.offered != sim.cycle() {
            timing.stalled.mark(first, last);
        }
        if last {
            timing.last = sim.cycle();
            self.done.extend(self.open.take());
        }
    }
}
