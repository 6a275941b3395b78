//! A running parser or builder, checked packet by packet against the model.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use ibforge_sim::bench::{Bench, Handle, Pace};
use ibforge_sim::stream::{Frame, Sink, Source, Timing};

use crate::bus::{self, Stream};
use crate::case::{Case, Expected};
use crate::dut::{Dut, Side};
use crate::mismatch::{Mismatch, blame};
use crate::scoreboard::{Scoreboard, Setup};
use crate::{Error, foreign};

/// How long to watch for output that no input caused.
const QUIET_CYCLES: u64 = 100;
/// Enough queued packets to fill any bus for a cycle.
const QUEUE_DEPTH: usize = 32;
/// A core that holds this many packets has lost them.
const MOST_PENDING: usize = 4_096;
/// A merge may pass over a packet that has had time to reach it this many times.
const MOST_OVERTAKES: u32 = 4;

/// A packet that has passed through the core and its checks.
#[derive(Debug)]
pub struct Passed {
    pub index: u64,
    pub case: Arc<Case>,
    pub output: Frame,
    pub sent: Timing,
    pub received: Timing,
}

/// What a reset cut short.
#[derive(Clone, Copy, Debug)]
pub struct Interrupted {
    pub input: bool,
    pub output: bool,
}

struct Pending {
    index: u64,
    case: Arc<Case>,
    sent: Option<Timing>,
    received: Option<(Frame, Timing)>,
    queued_at: u64,
    overtakes: u32,
}

pub struct CoreBench<'a> {
    dut: &'a Dut,
    setup: Setup,
    bench: Bench,
    sources: Vec<Handle<Source>>,
    /// Each output with a flow for each input, whose items are places in the order of `push`.
    sinks: Vec<(Handle<Sink>, Scoreboard<usize>)>,
    pending: VecDeque<Pending>,
    /// The place of the first of `pending`.
    popped: usize,
    any_sent: bool,
    any_received: bool,
    /// Whether the builder has had only good packets, with no pause, since reset.
    always_fed: bool,
    needs_line_rate: bool,
}

impl<'a> CoreBench<'a> {
    /// A core just out of reset.
    pub fn start(dut: &'a Dut, setup: Setup, waves: Option<&Path>) -> Result<Self, Error> {
        let mut bench = Bench::new(dut.start(setup.seed, waves)?, setup.seed);
        if dut.target.claims(|it| !it.combinational) {
            bench.sim.forbid_combinational_paths();
        }
        let config = &dut.target.config;
        let streams = |end: Side| match dut.target.has_bypass_ports() && dut.side == end {
            true => &[Stream::Main, Stream::Bypass][..],
            false => &[Stream::Main][..],
        };
        let (mut sources, mut sinks) = (Vec::new(), Vec::new());
        for &stream in streams(Side::Tx) {
            sources.push(bus::source(&mut bench, config, stream, setup.source)?);
        }
        for (&stream, name) in streams(Side::Rx).iter().zip(["m_axis", "m_bypass_axis"]) {
            let sink = bus::sink(&mut bench, config, stream, setup.sink)?;
            sinks.push((sink, Scoreboard::new(name, sources.len())));
        }
        let mut board = Self {
            dut,
            setup,
            bench,
            sources,
            sinks,
            pending: VecDeque::new(),
            popped: 0,
            any_sent: false,
            any_received: false,
            always_fed: true,
            needs_line_rate: dut.target.claims(|it| it.line_rate),
        };
        board.reset()?;
        Ok(board)
    }

    pub fn cycle(&self) -> u64 {
        self.bench.sim.cycle()
    }

    /// Lets the core miss line rate, for a caller that counts the cycles itself.
    pub fn allow_stalls(&mut self) {
        self.needs_line_rate = false;
    }

    /// Idles for a moment, so that leaving reset is not counted as latency.
    pub fn warm_up(&mut self) -> Result<(), Error> {
        (0..8).try_for_each(|_| self.step())
    }

    /// Queues a packet, and runs until there is room for another.
    pub fn push(&mut self, index: u64, case: Arc<Case>) -> Result<(), Error> {
        let input = case.input() as usize;
        let Some(&source) = self.sources.get(input) else {
            return Err(Error::Input(format!(
                "{} has no bypass input",
                self.dut.module
            )));
        };
        self.bench[source].push(case.stimulus.frame.clone());
        let is_dropped = foreign::is_dropped(&self.dut.target, &case);
        if !is_dropped {
            let (_, due) = &mut self.sinks[case.output() as usize];
            due.expect(input, Some(index), self.popped + self.pending.len());
        }
        self.always_fed &= matches!(case.expected, Expected::Built(..));
        self.pending.push_back(Pending {
            index,
            case,
            sent: None,
            received: is_dropped.then(Default::default),
            queued_at: self.cycle(),
            overtakes: 0,
        });
        while self.queued() > QUEUE_DEPTH {
            self.step()?;
        }
        if self.pending.len() > MOST_PENDING && self.pending[0].received.is_none() {
            let what =
                format!("{MOST_PENDING} later packets have gone in, and it has not come out");
            return Err(self.broken("lost packet", what));
        }
        Ok(())
    }

    /// The next packet, in the order of `push`, once it has gone in and come out.
    pub fn pop(&mut self) -> Option<Passed> {
        let sent = self.pending.front()?.sent?;
        let (output, received) = self.pending[0].received.take()?;
        let Pending { index, case, .. } = self.pending.pop_front()?;
        self.popped += 1;
        Some(Passed {
            index,
            case,
            output,
            sent,
            received,
        })
    }

    /// Runs until every packet is out, and a little longer.
    pub fn drain(&mut self) -> Result<(), Error> {
        while self.overdue().is_some() {
            self.step()?;
        }
        for _ in 0..QUIET_CYCLES {
            self.step()?;
        }
        self.always_fed = false;
        if self.is_mid_packet() {
            return Err(self.broken("extra packet", "a beat came out that no input caused"));
        }
        Ok(())
    }

    /// Lets all but the last packet go in, and runs for `cycles` more.
    pub fn run_into_last(&mut self, cycles: u16) -> Result<Interrupted, Error> {
        while self.queued() > 1 {
            self.step()?;
        }
        let start = self.cycle();
        self.always_fed = false;
        for _ in 0..cycles {
            self.step()?;
        }
        Ok(Interrupted {
            input: self.queued() > 0 && self.sources().any(|source| source.last_moved >= start),
            output: self.is_mid_packet(),
        })
    }

    /// Resets the core for one cycle. Packets that `pop` has not returned are lost.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.pending.clear();
        self.sinks.iter_mut().for_each(|(_, due)| due.clear());
        (self.any_sent, self.any_received, self.always_fed) = (false, false, true);
        self.bench.reset().map_err(|error| self.blame(error))
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().map(|&source| &self.bench[source])
    }

    fn queued(&self) -> usize {
        self.sources().map(Source::queued).sum()
    }

    fn is_mid_packet(&self) -> bool {
        let mut sinks = self.sinks.iter();
        sinks.any(|&(sink, _)| self.bench[sink].is_mid_packet())
    }

    /// What is wrong if nothing moves for long; none if the core owes nothing.
    fn overdue(&self) -> Option<&'static str> {
        if self.queued() > 0 {
            return Some("the core takes no input");
        }
        let owes = self.sinks.iter().any(|(_, due)| !due.is_empty());
        owes.then_some("the packet has gone in and has not come out")
    }

    fn step(&mut self) -> Result<(), Error> {
        let stepped = self.bench.step_awaiting(self.overdue());
        stepped.map_err(|error| self.blame(error))?;
        for stream in 0..self.sources.len() {
            while let Some(timing) = self.bench[self.sources[stream]].sent.pop_front() {
                self.note_sent(stream, timing)?;
            }
        }
        for stream in 0..self.sinks.len() {
            while let Some((frame, timing)) = self.bench[self.sinks[stream].0].received.pop_front()
            {
                self.note_received(stream, frame, timing)?;
            }
        }
        Ok(())
    }

    fn note_sent(&mut self, stream: usize, timing: Timing) -> Result<(), Error> {
        let waiting = |p: &Pending| p.sent.is_none() && p.case.input() as usize == stream;
        let at = self.pending.iter().position(waiting);
        let at = at.expect("a packet is pending until it has gone in");
        self.pending[at].sent = Some(timing);
        let mut stalled = timing.stalled;
        if !std::mem::replace(&mut self.any_sent, true) {
            // tready may take a moment to rise after reset.
            stalled.first = false;
            stalled.last &= timing.first != timing.last;
        }
        let must_take = self.dut.side == Side::Rx && self.setup.sink == Pace::FULL;
        if self.needs_line_rate && must_take && stalled.any() {
            let what = "s_axis_tready fell although the sink is always ready";
            return Err(self.report(Some(at), timing.last, Mismatch::rule("line rate", what)));
        }
        Ok(())
    }

    fn note_received(&mut self, stream: usize, frame: Frame, timing: Timing) -> Result<(), Error> {
        let (pending, popped, due) = (&self.pending, self.popped, &mut self.sinks[stream].1);
        // Only a frame from the bypass input is known by its bytes.
        let claimed = due.claim(|place| {
            let stimulus = &pending[place - popped].case.stimulus;
            stimulus.bypass && stimulus.frame.data == frame.data
        });
        let at = match claimed {
            Ok(due) => due.item - popped,
            Err(fault) => return Err(self.report(self.oldest(), timing.last, fault.mismatch)),
        };
        if let Err(mismatch) = foreign::check(&self.dut.target, &self.pending[at].case, &frame) {
            // Exact unless the packet paused on its way out.
            let beat = |offset| timing.first + (offset / self.dut.target.bus_bytes()) as u64;
            let cycle = mismatch.offset.map_or(timing.last, beat).min(timing.last);
            return Err(self.report(Some(at), cycle, mismatch));
        }

        let mut idled = timing.idled;
        if !std::mem::replace(&mut self.any_received, true) {
            idled.first = false;
            idled.last &= timing.first != timing.last;
        }
        if self.is_last_segmented_beat(stream) {
            // It may have waited for another packet to fill it.
            idled.last = false;
            idled.first &= timing.first != timing.last;
        }
        let unpaced = (self.setup.source, self.setup.sink) == (Pace::FULL, Pace::FULL);
        let must_fill = self.dut.side == Side::Tx && unpaced && self.always_fed;
        if self.needs_line_rate && must_fill && idled.any() {
            let what = "the output paused although the builder is always fed and its sink ready";
            return Err(self.report(Some(at), timing.first, Mismatch::rule("line rate", what)));
        }
        self.pending[at].received = Some((frame, timing));

        let other_input = 1 - self.pending[at].case.input() as usize;
        if unpaced
            && other_input < self.sources.len()
            && let Some(other) = self.sinks[stream].1.flow(other_input).front()
        {
            self.check_fairness(other.item - self.popped, timing)?;
        }
        Ok(())
    }

    /// Whether the packet being noted shares its last beat with every other that is still due.
    fn is_last_segmented_beat(&self, stream: usize) -> bool {
        let in_beat = 1 + self.bench[self.sinks[stream].0].received.len();
        let mut due = self.pending.iter().filter(|it| it.received.is_none());
        self.dut.target.config.segmented && due.nth(in_beat).is_none()
    }

    /// Counts a packet from one input that left while `waiting`, from the other, could have.
    fn check_fairness(&mut self, waiting: usize, timing: Timing) -> Result<(), Error> {
        let pending = &mut self.pending[waiting];
        let stalled_since = self.bench[self.sources[pending.case.input() as usize]].last_moved;
        let since = pending.sent.map_or(stalled_since, |sent| sent.last);
        let since = since.max(pending.queued_at);
        pending.overtakes += u32::from(timing.first > since + QUIET_CYCLES);
        if pending.overtakes <= MOST_OVERTAKES {
            return Ok(());
        }
        let what = "the other input keeps going first while this packet waits";
        Err(self.report(
            Some(waiting),
            timing.first,
            Mismatch::rule("fairness", what),
        ))
    }

    fn oldest(&self) -> Option<usize> {
        self.pending.iter().position(|p| p.received.is_none())
    }

    fn blame(&self, error: ibforge_sim::Error) -> Error {
        let oldest = self.oldest().map(|at| self.pending[at].index);
        blame(&self.dut.module, oldest, error)
    }

    fn broken(&self, rule: &str, what: impl Into<String>) -> Error {
        self.report(self.oldest(), self.cycle() - 1, Mismatch::rule(rule, what))
    }

    fn report(&self, at: Option<usize>, cycle: u64, mismatch: Mismatch) -> Error {
        let packet = at.map(|at| self.pending[at].index);
        mismatch.of(packet).report(&self.dut.module, cycle)
    }
}
