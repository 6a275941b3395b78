//! An AXI4-Lite master that does one transfer at a time, with random waits on every channel.

use std::collections::VecDeque;

use crate::bench::{Bench, Driver, Handle, Pace, fields};
use crate::bundle::{Sink, Source};
use crate::{Error, Signal, Simulator};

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

impl Transfer {
    /// A write of a whole word.
    pub fn write(address: u32, data: u32) -> Self {
        Self::Write {
            address,
            data,
            strobes: 0xf,
        }
    }
}

/// A response code, which is 0 for OKAY, and the word read.
pub type Answer = (u8, u32);

pub struct Master {
    /// Write address, write data, read address.
    requests: [Source; 3],
    /// Write, read.
    responses: [Sink; 2],
    /// Each with whether it may fail. The first is under way if `has_begun`.
    queue: VecDeque<(Transfer, bool)>,
    has_begun: bool,
    answer: Answer,
}

impl Master {
    /// Queues a transfer, to run alongside other traffic. Any response but OKAY fails the run.
    pub fn post(&mut self, transfer: Transfer) {
        self.queue.push_back((transfer, false));
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    fn begin(&mut self, transfer: Transfer) -> Result<(), Error> {
        self.has_begun = true;
        let [aw, w, ar] = &mut self.requests;
        match transfer {
            Transfer::Read { address } => ar.push(fields([("addr", address.into())])),
            Transfer::Write {
                address,
                data,
                strobes,
            } => {
                aw.push(fields([("addr", address.into())]))?;
                w.push(fields([("data", data.into()), ("strb", strobes.into())]))
            }
        }
    }

    /// The channel on which the slave owes a response.
    fn due(&self) -> Option<usize> {
        let is_taken = self.requests.iter().all(|request| request.queued() == 0);
        let (transfer, _) = self.queue.front().filter(|_| self.has_begun && is_taken)?;
        Some(matches!(transfer, Transfer::Read { .. }).into())
    }

    fn valid(&self, channel: usize) -> Signal {
        self.responses[channel].ports().handshake.valid
    }

    fn channels(&mut self) -> impl Iterator<Item = &mut dyn Driver> {
        let requests = self.requests.iter_mut().map(|one| one as &mut dyn Driver);
        requests.chain(self.responses.iter_mut().map(|one| one as &mut dyn Driver))
    }
}

impl Driver for Master {
    fn drive(&mut self, sim: &mut Simulator) {
        self.channels().for_each(|channel| channel.drive(sim));
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        let due = self.due();
        let is_early = |&channel: &usize| sim.is_high(self.valid(channel)) && due != Some(channel);
        if let Some(channel) = (0..2).find(is_early) {
            let valid = sim.name(self.valid(channel));
            return Err(sim.violation(format!("{valid} is high, and no response is due")));
        }
        let mut moved = false;
        for channel in self.channels() {
            moved |= channel.sample(sim)?;
        }
        if let Some(response) = due.and_then(|due| self.responses[due].received.pop_front()) {
            let (transfer, may_fail) = self.queue.pop_front().expect("its response was due");
            let (code, word) = (response["resp"] as u8, response.get("data"));
            if code != 0 && !may_fail {
                return Err(sim.violation(format!("{transfer:x?} got the response code {code}")));
            }
            (self.answer, self.has_begun) = ((code, word.map_or(0, |&word| word as u32)), false);
        }
        if let Some(&(transfer, _)) = self.queue.front().filter(|_| !self.has_begun) {
            self.begin(transfer)?;
        }
        Ok(moved)
    }

    fn waits_for(&self) -> Option<Signal> {
        let request = self.requests.iter().find_map(Driver::waits_for);
        request.or_else(|| self.is_busy().then(|| self.valid(self.due().unwrap_or(0))))
    }

    fn reset(&mut self, sim: &mut Simulator) {
        self.channels().for_each(|channel| channel.reset(sim));
        self.queue.clear();
        self.has_begun = false;
    }
}

impl Bench {
    /// The master of the ports `{prefix}awaddr` and so on, with 32 bits of data.
    pub fn lite_master(&mut self, prefix: &str, pace: Pace) -> Result<Handle<Master>, Error> {
        let (sim, mut noise) = (&self.sim, self.noise.fork());
        let mut request = |name| Source::new(sim, &format!("{prefix}{name}"), pace, noise.fork());
        let requests = [request("aw")?, request("w")?, request("ar")?];
        let mut response = |name| Sink::new(sim, &format!("{prefix}{name}"), pace, noise.fork());
        let responses = [response("b")?, response("r")?];
        for (channel, name) in [(0, "resp"), (1, "resp"), (1, "data")] {
            responses[channel].ports().field(name)?;
        }
        Ok(self.attach(Master {
            requests,
            responses,
            queue: VecDeque::new(),
            has_begun: false,
            answer: (0, 0),
        }))
    }

    /// Runs the posted transfers and then this one, which may fail.
    pub fn transfer(
        &mut self,
        master: Handle<Master>,
        transfer: Transfer,
    ) -> Result<Answer, Error> {
        self[master].queue.push_back((transfer, true));
        self.finish_transfers(master)
    }

    pub fn read(&mut self, master: Handle<Master>, address: u32) -> Result<u32, Error> {
        self[master].post(Transfer::Read { address });
        Ok(self.finish_transfers(master)?.1)
    }

    /// Writes each word to its address.
    pub fn write(&mut self, master: Handle<Master>, writes: &[(u32, u32)]) -> Result<(), Error> {
        writes.iter().try_for_each(|&(address, data)| {
            self[master].post(Transfer::write(address, data));
            self.finish_transfers(master).map(drop)
        })
    }

    fn finish_transfers(&mut self, master: Handle<Master>) -> Result<Answer, Error> {
        self.run_until(|bench| !bench[master].is_busy())?;
        Ok(self[master].answer)
    }
}
