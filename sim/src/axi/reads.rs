//! The channels AR and R.

use std::collections::VecDeque;

use super::burst::{AddressChannel, Burst};
use super::contents::{Access, Contents};
use super::faults::Response;
use super::setup::Setup;
use crate::handshake::{Beat, Handshake, Offer};
use crate::{Error, Noise, Signal, Simulator};

struct Read {
    due: u64,
    skipped: usize,
    bytes: Vec<u8>,
    /// One for each beat.
    responses: Vec<Response>,
}

pub struct Reads {
    address: AddressChannel,
    offer: Offer,
    data: Signal,
    response: Signal,
    last: Signal,
    lanes: usize,
    open: VecDeque<Read>,
    /// The beats of the oldest read that have been taken.
    beats_taken: usize,
}

impl Reads {
    pub fn find(
        sim: &Simulator,
        prefix: &str,
        setup: &Setup,
        noise: &mut Noise,
    ) -> Result<Self, Error> {
        let signal = |name| sim.signal(&format!("{prefix}r{name}"));
        let (data, response, last) = (signal("data")?, signal("resp")?, signal("last")?);
        let (ports, lanes) = (
            Handshake::find(sim, &format!("{prefix}r"))?,
            data.width() / 8,
        );
        let address = format!("{prefix}ar");
        Ok(Self {
            address: AddressChannel::find(sim, &address, lanes, setup.ar, noise.fork())?,
            offer: Offer::new(ports, vec![data, response, last], setup.r, noise.fork()),
            data,
            response,
            last,
            lanes,
            open: VecDeque::new(),
            beats_taken: 0,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty() && !self.address.accept.is_waiting()
    }

    pub fn drive(&mut self, sim: &mut Simulator, setup: &Setup, stalled: bool) {
        let has_room = !stalled && self.open.len() < setup.depth;
        self.address.accept.drive(sim, has_room);
        let is_due = !stalled
            && self
                .open
                .front()
                .is_some_and(|read| read.due <= sim.cycle());
        if !self.offer.drive(sim, is_due) {
            return;
        }
        let (read, beat) = (&self.open[0], self.beats_taken);
        let skipped = if beat == 0 { read.skipped } else { 0 };
        if read.responses[beat] == Response::Okay {
            let bytes = &read.bytes[beat * self.lanes..][skipped..self.lanes];
            sim.update(self.data, |data| data[skipped..].copy_from_slice(bytes));
        }
        sim.set(self.response, read.responses[beat] as u128);
        sim.set(self.last, (beat + 1 == read.responses.len()).into());
    }

    /// Says whether anything moved or will by itself.
    pub fn sample(
        &mut self,
        sim: &Simulator,
        setup: &Setup,
        contents: &mut Contents,
    ) -> Result<bool, Error> {
        let beat = self.offer.sample(sim);
        if let Beat::Taken(_) = beat {
            self.beats_taken += 1;
            if self.beats_taken == self.open[0].responses.len() {
                self.open.pop_front();
                self.beats_taken = 0;
            }
        }
        if let Some(burst) = self.address.sample(sim)? {
            let read = self.fetch(burst, sim.cycle(), setup, contents);
            self.open.push_back(read);
            return Ok(true);
        }
        Ok(match beat {
            Beat::Taken(_) => true,
            Beat::Waits => false,
            Beat::Idle => !self.is_idle(),
        })
    }

    fn fetch(&mut self, burst: Burst, cycle: u64, setup: &Setup, contents: &mut Contents) -> Read {
        let (lanes, address) = (self.lanes as u64, burst.base + burst.skipped as u64);
        let response = |beat: u64| {
            let first = burst.base + beat * lanes;
            let last = first + (lanes - 1);
            contents.faults.response(false, first.max(address), last)
        };
        let mut responses = Vec::from_iter((0..burst.beats as u64).map(response));
        if contents.faults.strikes(&mut self.offer.noise) {
            responses[self.offer.noise.below(burst.beats as u64) as usize] = Response::SlaveError;
        }
        let bytes = contents.store.read(burst.base, burst.beats * self.lanes);
        contents.note(Access {
            cycle,
            is_write: false,
            address,
            length: bytes.len() - burst.skipped,
            response: *responses.iter().max().expect("a burst has a beat"),
        });
        Read {
            due: cycle + setup.latency,
            skipped: burst.skipped,
            bytes,
            responses,
        }
    }

    pub fn reset(&mut self, sim: &mut Simulator) {
        self.open.clear();
        self.beats_taken = 0;
        self.address.accept.forget();
        self.offer.withdraw(sim);
    }
}
