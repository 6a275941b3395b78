//! An AXI4-Lite master that does one transfer at a time, with random waits on every channel.

use std::collections::VecDeque;

use ibforge_sim::{Error, Noise, Signal, Simulator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Read {
        address: u32,
    },
    Write {
        address: u32,
        data: u32,
        strobes: u8,
    },
}

/// A channel that the master offers on.
struct Request {
    valid: Signal,
    ready: Signal,
    payload: Vec<Signal>,
    waiting: Option<Vec<u32>>,
    offering: bool,
}

impl Request {
    fn new(sim: &Simulator, channel: &str, payload: &[&str]) -> Result<Self, Error> {
        let signal = |name: &str| sim.signal(&format!("s_axil_{channel}{name}"));
        Ok(Self {
            valid: signal("valid")?,
            ready: signal("ready")?,
            payload: payload
                .iter()
                .map(|name| signal(name))
                .collect::<Result<_, _>>()?,
            waiting: None,
            offering: false,
        })
    }

    fn drive(&mut self, sim: &mut Simulator, noise: &mut Noise) {
        self.offering = self.waiting.is_some() && (self.offering || noise.below(2) == 0);
        sim.set(self.valid, self.offering.into());
        for (i, &signal) in self.payload.iter().enumerate() {
            match self.waiting.as_ref().filter(|_| self.offering) {
                Some(values) => sim.set(signal, values[i].into()),
                None => sim.scramble(signal, noise),
            }
        }
    }

    fn sample(&mut self, sim: &Simulator) {
        if self.offering && sim.is_high(self.ready) {
            (self.waiting, self.offering) = (None, false);
        }
    }
}

/// A channel that the slave answers on.
struct Response {
    valid: Signal,
    ready: Signal,
    value: Signal,
    offered: Option<u32>,
}

impl Response {
    fn new(sim: &Simulator, channel: &str, value: &str) -> Result<Self, Error> {
        let signal = |name: &str| sim.signal(&format!("s_axil_{channel}{name}"));
        Ok(Self {
            valid: signal("valid")?,
            ready: signal("ready")?,
            value: signal(value)?,
            offered: None,
        })
    }

    fn sample(&mut self, sim: &Simulator, is_due: bool) -> Result<Option<u32>, Error> {
        let now = sim.is_high(self.valid).then(|| sim.get(self.value) as u32);
        if now.is_some() && !is_due || self.offered.is_some() && self.offered != now {
            let name = sim.name(self.valid);
            return Err(sim.violation(format!(
                "the response on {name} is not due, or did not hold"
            )));
        }
        self.offered = now.filter(|_| !sim.is_high(self.ready));
        Ok(now.filter(|_| sim.is_high(self.ready)))
    }
}

pub struct Master {
    /// Write address, write data, read address.
    requests: [Request; 3],
    /// Write, read.
    responses: [Response; 2],
    read_code: Signal,
    noise: Noise,
    current: Option<Transfer>,
    pub queue: VecDeque<Transfer>,
    /// Each finished transfer, with the word read or the write's response code.
    pub done: VecDeque<(Transfer, u32)>,
}

impl Master {
    pub fn new(sim: &Simulator, noise: Noise) -> Result<Self, Error> {
        Ok(Self {
            requests: [
                Request::new(sim, "aw", &["addr"])?,
                Request::new(sim, "w", &["data", "strb"])?,
                Request::new(sim, "ar", &["addr"])?,
            ],
            responses: [
                Response::new(sim, "b", "resp")?,
                Response::new(sim, "r", "data")?,
            ],
            read_code: sim.signal("s_axil_rresp")?,
            noise,
            current: None,
            queue: VecDeque::new(),
            done: VecDeque::new(),
        })
    }

    pub fn is_busy(&self) -> bool {
        self.current.is_some() || !self.queue.is_empty()
    }

    pub fn drive(&mut self, sim: &mut Simulator) {
        if self.current.is_none() {
            self.current = self.queue.pop_front();
            let [aw, w, ar] = &mut self.requests;
            match self.current {
                Some(Transfer::Read { address }) => ar.waiting = Some(vec![address]),
                Some(Transfer::Write {
                    address,
                    data,
                    strobes,
                }) => {
                    (aw.waiting, w.waiting) =
                        (Some(vec![address]), Some(vec![data, strobes.into()]));
                }
                None => {}
            }
        }
        for request in &mut self.requests {
            request.drive(sim, &mut self.noise);
        }
        for response in &self.responses {
            sim.set(response.ready, self.noise.below(2).into());
        }
    }

    /// Says whether a transfer finished.
    pub fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        let is_taken = self
            .requests
            .iter()
            .all(|request| request.waiting.is_none());
        let due = self.current.filter(|_| is_taken);
        let [b, r] = &mut self.responses;
        let written = b.sample(sim, matches!(due, Some(Transfer::Write { .. })))?;
        let answer = r
            .sample(sim, matches!(due, Some(Transfer::Read { .. })))?
            .or(written);
        let code = match self.current.filter(|_| answer.is_some()) {
            Some(Transfer::Read { .. }) => sim.get(self.read_code) as u32,
            Some(Transfer::Write { strobes: 0xf, .. }) => written.unwrap_or(0),
            _ => 0,
        };
        if let Some(transfer) = self.current.filter(|_| code != 0) {
            return Err(sim.violation(format!("{transfer:x?} got the response code {code}")));
        }
        self.requests
            .iter_mut()
            .for_each(|request| request.sample(sim));
        self.done
            .extend(answer.and_then(|value| Some((self.current.take()?, value))));
        Ok(answer.is_some())
    }
}
