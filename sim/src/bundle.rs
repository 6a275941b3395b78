//! Named fields that move together under `valid` and `ready`, such as all that starts with `s_wr_`.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::bench::{Bench, Driver, Fields, Handle, Pace};
use crate::handshake::{Accept, Beat, Handshake, Offer, is_input, ports_like};
use crate::{Error, Noise, Signal, Simulator};

/// The ports of a bundle.
pub(crate) struct Ports {
    prefix: String,
    pub handshake: Handshake,
    fields: Vec<(Arc<str>, Signal)>,
}

impl Ports {
    /// `inwards` says whether the design must be the one that takes the fields.
    pub fn find(sim: &Simulator, prefix: &str, inwards: bool) -> Result<Self, Error> {
        let handshake = Handshake::find(sim, prefix)?;
        if is_input(sim, handshake.valid) != inwards {
            let wanted = if inwards { "an input" } else { "an output" };
            return Err(Error::Port(format!("{prefix}valid is not {wanted}")));
        }
        let fields = ports_like(sim, prefix, handshake.valid).filter(|&(name, _)| name != "valid");
        Ok(Self {
            prefix: prefix.into(),
            handshake,
            fields: fields.map(|(name, port)| (name.into(), port)).collect(),
        })
    }

    pub fn field(&self, name: &str) -> Result<Signal, Error> {
        let found = self.fields.iter().find(|(known, _)| **known == *name);
        let missing = || Error::Port(format!("there is no port `{}{name}`", self.prefix));
        found.map(|&(_, port)| port).ok_or_else(missing)
    }

    pub fn payload(&self) -> impl Iterator<Item = Signal> {
        self.fields.iter().map(|&(_, port)| port)
    }
}

/// The bytes in a field.
const FIELD_BYTES: usize = 16;

/// The fields that stand for a port of more than 128 bits: `name.0` for its low ones, and so on.
pub fn wide_fields(name: &str, bytes: &[u8]) -> Fields {
    let field = |(index, part): (usize, &[u8])| {
        let value = part
            .iter()
            .rfold(0, |high, &byte| high << 8 | u128::from(byte));
        (format!("{name}.{index}").into(), value)
    };
    bytes.chunks(FIELD_BYTES).enumerate().map(field).collect()
}

/// The inverse of [`wide_fields`], with zeros to the end of the last field.
pub fn wide_bytes(name: &str, fields: &Fields) -> Vec<u8> {
    let parts = (0..).map_while(|index| fields.get(format!("{name}.{index}").as_str()));
    parts.flat_map(|value| value.to_le_bytes()).collect()
}

pub struct Source {
    ports: Ports,
    offer: Offer,
    /// Each value with its port, and which field of that it is.
    queue: VecDeque<Vec<(Signal, usize, u128)>>,
}

impl Source {
    pub fn new(sim: &Simulator, prefix: &str, pace: Pace, noise: Noise) -> Result<Self, Error> {
        let ports = Ports::find(sim, prefix, true)?;
        Ok(Self {
            offer: Offer::new(ports.handshake, ports.payload().collect(), pace, noise),
            queue: VecDeque::new(),
            ports,
        })
    }

    /// Queues a beat. Each value must fit a port. The ports that are left out get random bits.
    pub fn push(&mut self, fields: Fields) -> Result<(), Error> {
        let mut values = Vec::new();
        for (name, value) in fields {
            let part = name
                .split_once('.')
                .and_then(|(name, index)| Some((name, index.parse().ok()?)));
            let (whole, index): (_, usize) = part.unwrap_or((&name, 0));
            let port = self.ports.field(whole)?;
            let room = port.width().saturating_sub(8 * FIELD_BYTES * index);
            if room == 0 || value.unbounded_shr(room as u32) != 0 {
                let (prefix, width) = (&self.ports.prefix, port.width());
                let what = format!("{prefix}{name} has {width} bits, too few for {value:#x}");
                return Err(Error::Port(what));
            }
            values.push((port, index, value));
        }
        self.queue.push_back(values);
        Ok(())
    }

    /// The beats that have not been taken.
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Whether it has a beat that it is not offering.
    pub fn is_pausing(&self) -> bool {
        !self.queue.is_empty() && !self.offer.is_offering()
    }
}

impl Driver for Source {
    fn drive(&mut self, sim: &mut Simulator) {
        if self.offer.drive(sim, !self.queue.is_empty()) {
            for &(port, index, value) in &self.queue[0] {
                sim.update(port, |bytes| {
                    let own = bytes[FIELD_BYTES * index..].iter_mut();
                    own.zip(value.to_le_bytes())
                        .for_each(|(byte, new)| *byte = new);
                });
            }
        }
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        let is_taken = matches!(self.offer.sample(sim), Beat::Taken(_));
        Ok(is_taken && self.queue.pop_front().is_some())
    }

    fn waits_for(&self) -> Option<Signal> {
        (!self.queue.is_empty()).then_some(self.ports.handshake.ready)
    }

    fn reset(&mut self, sim: &mut Simulator) {
        self.queue.clear();
        self.offer.withdraw(sim);
    }
}

/// Fails when a beat that waits is withdrawn or changed.
pub struct Sink {
    ports: Ports,
    accept: Accept,
    /// Holds `ready` low.
    pub stalled: bool,
    pub received: VecDeque<Fields>,
}

impl Sink {
    pub fn new(sim: &Simulator, prefix: &str, pace: Pace, noise: Noise) -> Result<Self, Error> {
        let ports = Ports::find(sim, prefix, false)?;
        Ok(Self {
            accept: Accept::new(ports.handshake, pace, noise),
            stalled: false,
            received: VecDeque::new(),
            ports,
        })
    }

    pub(crate) fn ports(&self) -> &Ports {
        &self.ports
    }
}

impl Driver for Sink {
    fn drive(&mut self, sim: &mut Simulator) {
        self.accept.drive(sim, !self.stalled);
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        let beat = self.accept.sample(sim, |held| {
            self.ports
                .payload()
                .for_each(|port| held.add_whole(sim, port));
        })?;
        let is_taken = matches!(beat, Beat::Taken(_));
        if is_taken {
            let mut values = Fields::new();
            for (name, port) in &self.ports.fields {
                match port.width() > 8 * FIELD_BYTES {
                    true => values.extend(wide_fields(name, sim.bytes(*port))),
                    false => drop(values.insert(name.clone(), sim.get(*port))),
                }
            }
            self.received.push_back(values);
        }
        Ok(is_taken)
    }

    fn waits_for(&self) -> Option<Signal> {
        (self.accept.is_waiting() && !self.stalled).then_some(self.ports.handshake.ready)
    }

    fn reset(&mut self, sim: &mut Simulator) {
        self.received.clear();
        self.accept.forget();
        self.drive(sim);
    }
}

impl Bench {
    /// Drives `{prefix}valid`, and as fields the other inputs that start with `prefix`.
    pub fn source(&mut self, prefix: &str, pace: Pace) -> Result<Handle<Source>, Error> {
        let source = Source::new(&self.sim, prefix, pace, self.noise.fork())?;
        Ok(self.attach(source))
    }

    /// Drives `{prefix}ready`, and collects as fields the outputs that start with `prefix`.
    pub fn sink(&mut self, prefix: &str, pace: Pace) -> Result<Handle<Sink>, Error> {
        let sink = Sink::new(&self.sim, prefix, pace, self.noise.fork())?;
        Ok(self.attach(sink))
    }
}
