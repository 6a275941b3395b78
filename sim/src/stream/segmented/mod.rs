//! The segmented bus: 128-bit segments, with several packets in a beat.

mod pack;
mod ports;
mod unpack;

use pack::Sending;
use ports::Ports;
pub use ports::SEGMENT_BYTES;

use super::shape::{Assembly, Packets, Piece, Shape};
use crate::handshake::{Handshake, Offer, Snapshot};
use crate::{Error, Signal, Simulator};

/// A source packs it tightly, or with a pace that pauses leaves gaps between packets too.
pub struct Segmented {
    ports: Ports,
    /// The packet that goes on in the next beat.
    sending: Option<Sending>,
}

impl Segmented {
    /// The stream `{end}_axis` with the other ports that start with `{end}_`. Those named in
    /// `trailing` go with the end mark, the rest with the start mark.
    pub fn find(sim: &Simulator, end: &str, trailing: &[&str]) -> Result<Self, Error> {
        Ok(Self {
            ports: Ports::find(sim, end, trailing)?,
            sending: None,
        })
    }

    /// Holds the stream to the rule of a MAC's transmit side.
    pub fn gapless(mut self, is_gapless: bool) -> Self {
        self.ports.is_gapless = is_gapless;
        self
    }
}

impl Shape for Segmented {
    fn handshake(&self) -> Handshake {
        self.ports.handshake
    }

    fn payload(&self) -> Vec<Signal> {
        let ports = &self.ports;
        let marks = [ports.empty, ports.enable, ports.start, ports.end];
        let vectors = ports.beside.ports(true, true).chain(marks);
        vectors
            .map(|port| port.signal)
            .chain([ports.data])
            .collect()
    }

    fn pack(
        &mut self,
        sim: &mut Simulator,
        offer: &mut Offer,
        queue: &Packets,
        pieces: &mut Vec<Piece>,
    ) {
        self.sending = self
            .ports
            .fill(sim, offer, queue, pieces, self.sending.take());
    }

    fn restart(&mut self) {
        self.sending = None;
    }

    fn hold(&self, sim: &Simulator, _: bool, held: &mut Snapshot) {
        self.ports.hold(sim, held);
    }

    fn unpack(&self, sim: &Simulator, assembly: &mut Assembly) -> Result<(), Error> {
        self.ports.unpack(sim, assembly)
    }
}
