//! The two ends of a valid/ready handshake, on which every driver is built.

use std::mem;

use crate::pace::{Pace, Pacer};
use crate::{Error, Noise, Signal, Simulator};

#[derive(Clone, Copy, Debug)]
pub struct Handshake {
    pub valid: Signal,
    pub ready: Signal,
}

impl Handshake {
    /// The ports `{prefix}valid` and `{prefix}ready`.
    pub fn find(sim: &Simulator, prefix: &str) -> Result<Self, Error> {
        Ok(Self {
            valid: sim.signal(&format!("{prefix}valid"))?,
            ready: sim.signal(&format!("{prefix}ready"))?,
        })
    }
}

/// The ports that start with `prefix` and point the same way as `like`, by the rest of their names.
pub fn ports_like<'a>(
    sim: &'a Simulator,
    prefix: &'a str,
    like: Signal,
) -> impl Iterator<Item = (&'a str, Signal)> {
    let inwards = is_input(sim, like);
    let ports = sim.ports().iter();
    ports
        .filter(move |port| port.is_input == inwards)
        .filter_map(move |port| {
            Some((
                port.name.strip_prefix(prefix)?,
                sim.signal(&port.name).ok()?,
            ))
        })
}

pub fn is_input(sim: &Simulator, signal: Signal) -> bool {
    let name = sim.name(signal);
    let mut ports = sim.ports().iter();
    ports.any(|port| port.is_input && port.name == name)
}

/// What a handshake did in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beat {
    Idle,
    Waits,
    /// It had been on offer since this cycle.
    Taken(u64),
}

/// The end that drives `valid`, with random bits wherever a signal has no meaning.
pub struct Offer {
    pub ports: Handshake,
    pub pacer: Pacer,
    pub noise: Noise,
    /// Saved failures replay only if these keep their order.
    payload: Vec<Signal>,
    since: Option<u64>,
}

impl Offer {
    pub fn new(ports: Handshake, payload: Vec<Signal>, pace: Pace, mut noise: Noise) -> Self {
        Self {
            ports,
            pacer: Pacer::new(pace, noise.fork()),
            noise,
            payload,
            since: None,
        }
    }

    pub fn is_offering(&self) -> bool {
        self.since.is_some()
    }

    /// Says whether a new beat starts in this cycle. The caller then puts it over the random bits.
    pub fn drive(&mut self, sim: &mut Simulator, has_more: bool) -> bool {
        if self.is_offering() {
            return false;
        }
        self.withdraw(sim);
        let starts = !self.pacer.pauses() && has_more;
        if starts {
            sim.set(self.ports.valid, 1);
            self.since = Some(sim.cycle());
        }
        starts
    }

    pub fn sample(&mut self, sim: &Simulator) -> Beat {
        match self.since.take_if(|_| sim.is_high(self.ports.ready)) {
            Some(since) => Beat::Taken(since),
            None if self.is_offering() => Beat::Waits,
            None => Beat::Idle,
        }
    }

    pub fn withdraw(&mut self, sim: &mut Simulator) {
        self.since = None;
        for &signal in &self.payload {
            sim.scramble(signal, &mut self.noise);
        }
        sim.set(self.ports.valid, 0);
    }
}

/// The parts of a beat that have a meaning, each with its port.
#[derive(Default)]
pub struct Snapshot {
    bytes: Vec<u8>,
    /// Where each part ends.
    parts: Vec<(Signal, usize)>,
}

impl Snapshot {
    pub fn add(&mut self, signal: Signal, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.parts.push((signal, self.bytes.len()));
    }

    pub fn add_whole(&mut self, sim: &Simulator, signal: Signal) {
        self.add(signal, sim.bytes(signal));
    }

    /// Adds the byte lanes of `data` whose bits of `mask` are set.
    pub fn add_lanes(&mut self, sim: &Simulator, data: Signal, mask: Signal) {
        let start = self.bytes.len();
        self.add_whole(sim, data);
        let groups = self.bytes[start..].chunks_mut(8).zip(sim.bytes(mask));
        for (bytes, mask) in groups.filter(|&(_, &mask)| mask != 0xff) {
            for (lane, byte) in bytes.iter_mut().enumerate() {
                *byte *= mask >> lane & 1;
            }
        }
    }

    fn first_change(&self, now: &Self) -> Option<Signal> {
        if self.bytes == now.bytes {
            return None;
        }
        let differs = |&&(_, end): &&(Signal, usize)| self.bytes.get(..end) != now.bytes.get(..end);
        self.parts.iter().find(differs).map(|&(signal, _)| signal)
    }
}

#[inline]
pub fn is_set(mask: &[u8], lane: usize) -> bool {
    mask[lane / 8] >> (lane % 8) & 1 == 1
}

/// The end that drives `ready`. It fails when a beat that waits is withdrawn or changed.
pub struct Accept {
    pub ports: Handshake,
    pacer: Pacer,
    since: Option<u64>,
    /// The beat that waits, as it was and as it is.
    was: Snapshot,
    now: Snapshot,
}

impl Accept {
    pub fn new(ports: Handshake, pace: Pace, noise: Noise) -> Self {
        Self {
            ports,
            pacer: Pacer::new(pace, noise),
            since: None,
            was: Snapshot::default(),
            now: Snapshot::default(),
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.since.is_some()
    }

    pub fn drive(&mut self, sim: &mut Simulator, has_room: bool) {
        let unwilling = self.pacer.pace.waits_for_valid && !self.is_waiting();
        let ready = !unwilling && !self.pacer.pauses() && has_room;
        sim.set(self.ports.ready, ready.into());
    }

    /// `payload` adds what must stand while a beat waits; first the ports that say which others count.
    pub fn sample(
        &mut self,
        sim: &Simulator,
        payload: impl FnOnce(&mut Snapshot),
    ) -> Result<Beat, Error> {
        let (valid, ready) = (sim.is_high(self.ports.valid), sim.is_high(self.ports.ready));
        if self.is_waiting() || valid && !ready {
            self.now.bytes.clear();
            self.now.parts.clear();
            self.now.add_whole(sim, self.ports.valid);
            payload(&mut self.now);
            if !self.is_waiting() {
                mem::swap(&mut self.was, &mut self.now);
                self.since = Some(sim.cycle());
            } else if let Some(signal) = self.was.first_change(&self.now) {
                return Err(sim.violation(format!(
                    "{} changed while its beat waited for {}",
                    sim.name(signal),
                    sim.name(self.ports.ready)
                )));
            }
        }
        Ok(match (valid, ready) {
            (false, _) => Beat::Idle,
            (true, false) => Beat::Waits,
            (true, true) => Beat::Taken(self.since.take().unwrap_or(sim.cycle())),
        })
    }

    pub fn forget(&mut self) {
        self.since = None;
    }
}
