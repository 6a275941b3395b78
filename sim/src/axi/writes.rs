//! The channels AW, W and B.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use super::burst::{AddressChannel, Burst};
use super::contents::{Access, Contents};
use super::faults::Response;
use super::setup::{Order, Setup};
use crate::handshake::{Accept, Beat, Handshake, Offer, is_set};
use crate::{Error, Noise, Signal, Simulator};

const MOST_BEATS: usize = 256;

/// The beats of a burst.
#[derive(Default)]
struct Data {
    bytes: Vec<u8>,
    /// The stretches of `bytes` whose strobes were set.
    runs: Vec<Range<usize>>,
}

impl Data {
    fn add(&mut self, bytes: &[u8], strobes: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        if strobes.iter().all(|&group| group == 0xff) {
            return self.mark(start..self.bytes.len());
        }
        for lane in (0..bytes.len()).filter(|&lane| is_set(strobes, lane)) {
            self.mark(start + lane..start + lane + 1);
        }
    }

    fn mark(&mut self, more: Range<usize>) {
        match self.runs.last_mut() {
            Some(run) if run.end == more.start => run.end = more.end,
            _ => self.runs.push(more),
        }
    }
}

struct Write {
    due: u64,
    base: u64,
    data: Data,
}

pub struct Writes {
    address: AddressChannel,
    accept: Accept,
    offer: Offer,
    data: Signal,
    strobes: Signal,
    last: Signal,
    response: Signal,
    /// Addresses that wait for their data, and data that waits for its address.
    bursts: VecDeque<Burst>,
    whole: VecDeque<Data>,
    partial: Data,
    unanswered: VecDeque<Write>,
}

impl Writes {
    pub fn find(
        sim: &Simulator,
        prefix: &str,
        setup: &Setup,
        noise: &mut Noise,
    ) -> Result<Self, Error> {
        let signal = |name| sim.signal(&format!("{prefix}{name}"));
        let ports = |name| Handshake::find(sim, &format!("{prefix}{name}"));
        let (data, strobes, response) = (signal("wdata")?, signal("wstrb")?, signal("bresp")?);
        let (address, lanes) = (format!("{prefix}aw"), strobes.width());
        if data.width() != 8 * lanes {
            let what = format!(
                "{prefix}wstrb has {lanes} bits for {} of data",
                data.width()
            );
            return Err(Error::Port(what));
        }
        Ok(Self {
            address: AddressChannel::find(sim, &address, lanes, setup.aw, noise.fork())?,
            accept: Accept::new(ports("w")?, setup.w, noise.fork()),
            offer: Offer::new(ports("b")?, vec![response], setup.b, noise.fork()),
            data,
            strobes,
            last: signal("wlast")?,
            response,
            bursts: VecDeque::new(),
            whole: VecDeque::new(),
            partial: Data::default(),
            unanswered: VecDeque::new(),
        })
    }

    pub fn is_idle(&self) -> bool {
        let is_offered = self.address.accept.is_waiting() || self.accept.is_waiting();
        let has_half = !self.bursts.is_empty() || !self.whole.is_empty();
        let is_open = !self.partial.bytes.is_empty() || !self.unanswered.is_empty();
        !(is_offered || has_half || is_open || self.offer.is_offering())
    }

    pub fn drive(
        &mut self,
        sim: &mut Simulator,
        setup: &Setup,
        stalled: bool,
        contents: &mut Contents,
    ) {
        let has_room = |halves| !stalled && halves + self.unanswered.len() < setup.depth;
        let lacks_data = setup.order == Order::DataFirst && self.whole.is_empty();
        let lacks_address = setup.order == Order::AddressFirst && self.bursts.is_empty();
        let takes_address = has_room(self.bursts.len()) && !lacks_data;
        self.address.accept.drive(sim, takes_address);
        self.accept
            .drive(sim, has_room(self.whole.len()) && !lacks_address);
        let oldest = self.unanswered.front();
        let is_due = !stalled && oldest.is_some_and(|write| write.due <= sim.cycle());
        if self.offer.drive(sim, is_due) {
            let write = self.unanswered.pop_front().expect("it is due");
            let response = self.perform(&write, sim.cycle(), contents);
            sim.set(self.response, response as u128);
        }
    }

    fn perform(&mut self, write: &Write, cycle: u64, contents: &mut Contents) -> Response {
        let at = |offset: usize| write.base + offset as u64;
        let (faults, runs) = (&contents.faults, &write.data.runs);
        let responses = runs.iter();
        let responses = responses.map(|run| faults.response(true, at(run.start), at(run.end - 1)));
        let random = faults.strikes(&mut self.offer.noise);
        let response = responses.chain(random.then_some(Response::SlaveError));
        let response = response.max().unwrap_or(Response::Okay);
        for run in runs {
            if response == Response::Okay {
                let bytes = &write.data.bytes[run.clone()];
                contents.store.write(at(run.start), bytes);
            }
            contents.note(Access {
                cycle,
                is_write: true,
                address: at(run.start),
                length: run.len(),
                response,
            });
        }
        response
    }

    /// Says whether anything moved or will by itself.
    pub fn sample(&mut self, sim: &Simulator, setup: &Setup) -> Result<bool, Error> {
        let answer = self.offer.sample(sim);
        let burst = self.address.sample(sim)?;
        self.bursts.extend(burst);
        let beat = self.accept.sample(sim, |held| {
            held.add_whole(sim, self.last);
            held.add_whole(sim, self.strobes);
            held.add_lanes(sim, self.data, self.strobes);
        })?;
        let has_beat = matches!(beat, Beat::Taken(_));
        if has_beat {
            self.partial
                .add(sim.bytes(self.data), sim.bytes(self.strobes));
            if sim.is_high(self.last) {
                self.whole.push_back(mem::take(&mut self.partial));
            }
        }
        let moved = has_beat || burst.is_some();
        if moved {
            self.pair(sim, sim.cycle() + setup.latency)?;
        }
        Ok(match answer {
            Beat::Taken(_) => true,
            Beat::Waits => moved,
            Beat::Idle => moved || !self.unanswered.is_empty(),
        })
    }

    /// Joins addresses with their data, and checks that they fit.
    fn pair(&mut self, sim: &Simulator, due: u64) -> Result<(), Error> {
        let (lanes, last) = (self.strobes.width(), sim.name(self.last));
        for _ in 0..self.bursts.len().min(self.whole.len()) {
            let halves = self.bursts.pop_front().zip(self.whole.pop_front());
            let (burst, data) = halves.expect("both have been counted");
            let (beats, base) = (data.bytes.len() / lanes, burst.base);
            if beats != burst.beats {
                let what = format!("{last} came with beat {beats} of {}", burst.beats);
                return Err(sim.violation(what));
            }
            if data
                .runs
                .first()
                .is_some_and(|run| run.start < burst.skipped)
            {
                return Err(sim.violation(format!(
                    "{} is set before the burst's address, {:#x}",
                    sim.name(self.strobes),
                    base + burst.skipped as u64
                )));
            }
            self.unanswered.push_back(Write { due, base, data });
        }
        let most = self.bursts.front().map_or(MOST_BEATS, |burst| burst.beats);
        if self.partial.bytes.len() >= most * lanes {
            return Err(sim.violation(format!("{last} did not come with beat {most}")));
        }
        Ok(())
    }

    pub fn reset(&mut self, sim: &mut Simulator) {
        self.bursts.clear();
        self.whole.clear();
        self.partial = Data::default();
        self.unanswered.clear();
        self.address.accept.forget();
        self.accept.forget();
        self.offer.withdraw(sim);
    }
}
