//! Collects packets from a design, and checks the rules of their bus.

use super::shape::{Assembly, Packets, Shape};
use crate::bench::{Bench, Driver, Handle, Pace};
use crate::handshake::{Accept, Beat};
use crate::{Error, Signal, Simulator};

pub struct Sink {
    shape: Box<dyn Shape>,
    accept: Accept,
    assembly: Assembly,
    /// Holds `tready` low.
    pub stalled: bool,
    /// Each packet that has come out whole, with its timing.
    pub received: Packets,
}

impl Sink {
    /// Whether a beat waits for `tready`.
    pub fn is_waiting(&self) -> bool {
        self.accept.is_waiting()
    }

    /// Whether part of a packet has been offered.
    pub fn is_mid_packet(&self) -> bool {
        self.assembly.open.is_some() || self.accept.is_waiting()
    }
}

impl Driver for Sink {
    fn drive(&mut self, sim: &mut Simulator) {
        self.accept.drive(sim, !self.stalled);
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        let (shape, assembly) = (&self.shape, &mut self.assembly);
        let is_open = assembly.open.is_some();
        let beat = self
            .accept
            .sample(sim, |held| shape.hold(sim, is_open, held))?;
        assembly.was_idle |= beat == Beat::Idle;
        let Beat::Taken(offered) = beat else {
            return Ok(false);
        };
        assembly.offered = offered;
        shape.unpack(sim, assembly)?;
        while let Some(packet) = assembly.done.pop_front() {
            self.received.push_back(packet);
        }
        Ok(true)
    }

    fn waits_for(&self) -> Option<Signal> {
        (self.is_mid_packet() && !self.stalled).then_some(self.accept.ports.valid)
    }

    fn reset(&mut self, sim: &mut Simulator) {
        self.received.clear();
        self.assembly.open = None;
        self.accept.forget();
        self.drive(sim);
    }
}

impl Bench {
    pub fn stream_sink(&mut self, shape: impl Shape + 'static, pace: Pace) -> Handle<Sink> {
        let accept = Accept::new(shape.handshake(), pace, self.noise.fork());
        self.attach(Sink {
            shape: Box::new(shape),
            accept,
            assembly: Assembly::default(),
            stalled: false,
            received: Packets::new(),
        })
    }
}
