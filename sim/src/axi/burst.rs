//! An address channel, and the rules for the bursts that it announces.

use crate::bench::Pace;
use crate::bundle::Ports;
use crate::handshake::{Accept, Beat};
use crate::{Error, Noise, Signal, Simulator};

const INCREMENTING: u128 = 1;
const BOUNDARY: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Burst {
    /// The address of the first beat's lane 0.
    pub base: u64,
    /// The lanes of the first beat that lie before the burst's address.
    pub skipped: usize,
    pub beats: usize,
}

pub struct AddressChannel {
    pub accept: Accept,
    ports: Ports,
    address: Signal,
    length: Signal,
    size: Signal,
    kind: Signal,
    lanes: usize,
}

impl AddressChannel {
    /// The ports `{prefix}addr` and so on, of a bus with `lanes` bytes.
    pub fn find(
        sim: &Simulator,
        prefix: &str,
        lanes: usize,
        pace: Pace,
        noise: Noise,
    ) -> Result<Self, Error> {
        let ports = Ports::find(sim, prefix, false)?;
        Ok(Self {
            accept: Accept::new(ports.handshake, pace, noise),
            address: ports.field("addr")?,
            length: ports.field("len")?,
            size: ports.field("size")?,
            kind: ports.field("burst")?,
            ports,
            lanes,
        })
    }

    /// The burst that is accepted in this cycle.
    pub fn sample(&mut self, sim: &Simulator) -> Result<Option<Burst>, Error> {
        let beat = self.accept.sample(sim, |held| {
            let ports = self.ports.payload();
            ports.for_each(|port| held.add_whole(sim, port));
        })?;
        if !matches!(beat, Beat::Taken(_)) {
            return Ok(None);
        }
        let whole_beats = self.lanes.ilog2().into();
        for (port, wanted) in [(self.size, whole_beats), (self.kind, INCREMENTING)] {
            if sim.get(port) != wanted {
                let (name, found) = (sim.name(port), sim.get(port));
                return Err(sim.violation(format!("{name} is {found}, not {wanted}")));
            }
        }
        let (address, beats) = (
            sim.get(self.address) as u64,
            sim.get(self.length) as usize + 1,
        );
        let skipped = address as usize % self.lanes;
        let base = address - skipped as u64;
        if base % BOUNDARY + (beats * self.lanes) as u64 > BOUNDARY {
            return Err(sim.violation(format!(
                "the burst of {beats} beats at {} {address:#x} crosses a 4 KiB boundary",
                sim.name(self.address)
            )));
        }
        Ok(Some(Burst {
            base,
            skipped,
            beats,
        }))
    }
}
