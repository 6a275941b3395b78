//! Drives packets into a design.

use std::collections::VecDeque;
use std::mem;

use super::frame::{Frame, Timing};
use super::shape::{Packets, Piece, Shape};
use crate::bench::{Bench, Driver, Handle, Pace};
use crate::handshake::{Beat, Offer};
use crate::{Error, Signal, Simulator};

pub struct Source {
    shape: Box<dyn Shape>,
    offer: Offer,
    queue: Packets,
    /// Those of the beat on offer, which belong to the first packets of `queue`.
    pieces: Vec<Piece>,
    was_idle: bool,
    /// The timing of each packet that has gone in whole.
    pub sent: VecDeque<Timing>,
    /// The cycle in which a beat last went in.
    pub last_moved: u64,
}

impl Source {
    pub fn push(&mut self, frame: Frame) {
        self.queue.push_back((frame, Timing::default()));
    }

    /// The packets that have not gone in whole. A bus that starts several in a cycle needs that
    /// many queued to stay full.
    pub fn queued(&self) -> usize {
        self.queue.len()
    }
}

impl Driver for Source {
    fn drive(&mut self, sim: &mut Simulator) {
        if !self.offer.drive(sim, !self.queue.is_empty()) {
            self.was_idle |= !self.offer.is_offering();
            return;
        }
        self.pieces.clear();
        self.shape
            .pack(sim, &mut self.offer, &self.queue, &mut self.pieces);
        for ((_, timing), piece) in self.queue.iter_mut().zip(&self.pieces) {
            if piece.first {
                timing.offered = sim.cycle();
            }
            if mem::take(&mut self.was_idle) {
                timing.idled.mark(piece.first, piece.last);
            }
        }
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        let beat = self.offer.sample(sim);
        // A stall counts once, against the oldest packet in the beat.
        if let (Beat::Waits, Some(piece)) = (beat, self.pieces.first()) {
            self.queue[0].1.stalled.mark(piece.first, piece.last);
        }
        if !matches!(beat, Beat::Taken(_)) {
            return Ok(false);
        }
        self.last_moved = sim.cycle();
        for piece in &self.pieces {
            let timing = &mut self.queue[0].1;
            if piece.first {
                timing.first = sim.cycle();
            }
            if piece.last {
                timing.last = sim.cycle();
                self.sent.push_back(*timing);
                self.queue.pop_front();
            }
        }
        Ok(true)
    }

    fn waits_for(&self) -> Option<Signal> {
        (!self.queue.is_empty()).then_some(self.offer.ports.ready)
    }

    fn reset(&mut self, sim: &mut Simulator) {
        self.queue.clear();
        self.sent.clear();
        self.shape.restart();
        self.offer.withdraw(sim);
    }
}

impl Bench {
    pub fn stream_source(&mut self, shape: impl Shape + 'static, pace: Pace) -> Handle<Source> {
        let offer = Offer::new(shape.handshake(), shape.payload(), pace, self.noise.fork());
        self.attach(Source {
            shape: Box::new(shape),
            offer,
            queue: Packets::new(),
            pieces: Vec::new(),
            was_idle: false,
            sent: VecDeque::new(),
            last_moved: 0,
        })
    }
}
