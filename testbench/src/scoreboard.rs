//! A running core with its streams, checked packet by packet against the model.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use ibforge_sim::stream::{Frame, Pace, Sink, Source, Timing, Watchdog};
use ibforge_sim::{Noise, Simulator};

use crate::bus::{self, Stream};
use crate::case::{Case, Expected, Mismatch};
use crate::dut::{Dut, Side};
use crate::{Disagreement, Error};

/// Far more than any core's latency and any pause of a driver.
const WATCHDOG_CYCLES: u64 = 2_000;
/// How long to watch for output that no input caused.
const QUIET_CYCLES: u64 = 100;
/// Enough queued packets to fill any bus for a cycle.
const QUEUE_DEPTH: usize = 32;
/// A core that holds this many packets has lost them.
const MOST_PENDING: usize = 4_096;
/// A merge may pass over a packet that has had time to reach it this many times.
const MOST_OVERTAKES: u32 = 4;

/// How a run is driven. The same setup and packets give the same cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// Seeds the registers, the undefined inputs and the pauses.
    pub seed: u64,
    pub source: Pace,
    pub sink: Pace,
}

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

pub struct Scoreboard<'a> {
    dut: &'a Dut,
    setup: Setup,
    sim: Simulator,
    sources: Vec<Box<dyn Source>>,
    sinks: Vec<Box<dyn Sink>>,
    watchdog: Watchdog,
    pending: VecDeque<Pending>,
    /// The cycle in which each input last took a beat.
    last_input: [u64; 2],
    any_sent: bool,
    any_received: bool,
    /// Whether the builder has had only good packets, with no pause, since reset.
    always_fed: bool,
    needs_line_rate: bool,
}

impl<'a> Scoreboard<'a> {
    /// A core just out of reset.
    pub fn start(dut: &'a Dut, setup: Setup, waves: Option<&Path>) -> Result<Self, Error> {
        let mut sim = dut.start(setup.seed, waves)?;
        sim.forbid_combinational_paths();
        let mut noise = Noise::new(setup.seed);
        let config = &dut.target.config;
        let streams = |end: Side| match dut.target.has_bypass() && dut.side == end {
            true => &[Stream::Main, Stream::Bypass][..],
            false => &[Stream::Main][..],
        };
        let (mut sources, mut sinks) = (Vec::new(), Vec::new());
        for &stream in streams(Side::Tx) {
            sources.push(bus::source(
                &sim,
                config,
                stream,
                setup.source,
                noise.fork(),
            )?);
        }
        for &stream in streams(Side::Rx) {
            sinks.push(bus::sink(&sim, config, stream, setup.sink, noise.fork())?);
        }
        let mut board = Self {
            dut,
            setup,
            sim,
            sources,
            sinks,
            watchdog: Watchdog::new(WATCHDOG_CYCLES),
            pending: VecDeque::new(),
            last_input: [0; 2],
            any_sent: false,
            any_received: false,
            always_fed: true,
            needs_line_rate: true,
        };
        board.reset()?;
        Ok(board)
    }

    pub fn cycle(&self) -> u64 {
        self.sim.cycle()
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
        let Some(source) = self.sources.get_mut(case.input() as usize) else {
            return Err(Error::Input(format!(
                "{} has no bypass input",
                self.dut.module
            )));
        };
        source.push(case.stimulus.frame.clone());
        self.always_fed &= matches!(case.expected, Expected::Built(..));
        self.pending.push_back(Pending {
            index,
            case,
            sent: None,
            received: None,
            queued_at: self.sim.cycle(),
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
        while self.is_busy() {
            self.step()?;
        }
        for _ in 0..QUIET_CYCLES {
            self.step()?;
        }
        self.always_fed = false;
        if self.sinks.iter().any(|sink| sink.is_mid_packet()) {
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
            input: self.queued() > 0 && self.last_input.iter().any(|&cycle| cycle >= start),
            output: self.sinks.iter().any(|sink| sink.is_mid_packet()),
        })
    }

    /// Resets the core for one cycle. Packets that `pop` has not returned are lost.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.pending.clear();
        for source in &mut self.sources {
            source.clear(&mut self.sim);
        }
        for sink in &mut self.sinks {
            sink.clear();
            sink.drive(&mut self.sim);
        }
        (self.any_sent, self.any_received, self.always_fed) = (false, false, true);
        self.sim.reset(1).map_err(|error| self.blame(error))
    }

    fn queued(&self) -> usize {
        self.sources.iter().map(|source| source.queued()).sum()
    }

    fn is_busy(&self) -> bool {
        self.queued() > 0 || self.pending.iter().rev().any(|p| p.received.is_none())
    }

    fn step(&mut self) -> Result<(), Error> {
        self.clock().map_err(|error| self.blame(error))?;
        for stream in 0..self.sources.len() {
            while let Some(timing) = self.sources[stream].pop() {
                self.note_sent(stream, timing)?;
            }
        }
        for stream in 0..self.sinks.len() {
            while let Some((frame, timing)) = self.sinks[stream].pop() {
                self.note_received(stream, frame, timing)?;
            }
        }
        Ok(())
    }

    fn clock(&mut self) -> Result<(), ibforge_sim::Error> {
        let mut progress = !self.is_busy();
        let sim = &mut self.sim;
        self.sources.iter_mut().for_each(|source| source.drive(sim));
        self.sinks.iter_mut().for_each(|sink| sink.drive(sim));
        sim.settle()?;
        for (source, last) in self.sources.iter_mut().zip(&mut self.last_input) {
            if source.sample(sim) {
                (progress, *last) = (true, sim.cycle());
            }
        }
        for sink in &mut self.sinks {
            progress |= sink.sample(sim)?;
        }
        let refused = self.sources.iter().any(|source| source.queued() > 0);
        self.watchdog.watch(sim, progress, || match refused {
            true => "the core takes no input".into(),
            false => "the packet has gone in and has not come out".into(),
        })?;
        sim.tick()
    }

    fn note_sent(&mut self, stream: usize, timing: Timing) -> Result<(), Error> {
        let waiting = |p: &Pending| p.sent.is_none() && p.case.input() as usize == stream;
        let Some(at) = self.pending.iter().position(waiting) else {
            return Ok(());
        };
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
            return Err(self.disagree(Some(at), timing.last, "line rate", what, ""));
        }
        Ok(())
    }

    fn note_received(&mut self, stream: usize, frame: Frame, timing: Timing) -> Result<(), Error> {
        let target = &self.dut.target;
        let next_from = |input: Stream| {
            self.pending.iter().position(|p| {
                p.received.is_none()
                    && p.case.output() as usize == stream
                    && p.case.input() == input
            })
        };
        let (main, bypass) = (next_from(Stream::Main), next_from(Stream::Bypass));
        let is_bypassed = |&at: &usize| self.pending[at].case.stimulus.frame.data == frame.data;
        let Some(at) = bypass.filter(is_bypassed).or(main).or(bypass) else {
            let name = ["m_axis", "m_bypass_axis"][stream];
            let what = format!(
                "{} bytes came out of {name}, where none are due",
                frame.data.len()
            );
            return Err(self.broken("extra packet", what));
        };
        if let Err(mismatch) = self.pending[at].case.check(target, &frame) {
            return Err(self.mismatch(at, timing, mismatch));
        }

        let mut idled = timing.idled;
        if !std::mem::replace(&mut self.any_received, true) {
            idled.first = false;
            idled.last &= timing.first != timing.last;
        }
        let unpaced = (self.setup.source, self.setup.sink) == (Pace::FULL, Pace::FULL);
        let must_fill = self.dut.side == Side::Tx && unpaced && self.always_fed;
        if self.needs_line_rate && must_fill && idled.any() {
            let what = "the output paused although the builder is always fed and its sink ready";
            return Err(self.disagree(Some(at), timing.first, "line rate", what, ""));
        }
        self.pending[at].received = Some((frame, timing));

        let other = [main, bypass]
            .into_iter()
            .flatten()
            .find(|&other| other != at);
        if let Some(other) = other.filter(|_| unpaced) {
            self.check_fairness(other, timing)?;
        }
        Ok(())
    }

    /// Counts a packet from one input that left while `waiting`, from the other, could have.
    fn check_fairness(&mut self, waiting: usize, timing: Timing) -> Result<(), Error> {
        let pending = &mut self.pending[waiting];
        let stalled_since = self.last_input[pending.case.input() as usize];
        let since = pending.sent.map_or(stalled_since, |sent| sent.last);
        let since = since.max(pending.queued_at);
        pending.overtakes += u32::from(timing.first > since + QUIET_CYCLES);
        if pending.overtakes <= MOST_OVERTAKES {
            return Ok(());
        }
        let what = "the other input keeps going first while this packet waits";
        Err(self.disagree(Some(waiting), timing.first, "fairness", what, ""))
    }

    fn mismatch(&self, at: usize, timing: Timing, mismatch: Mismatch) -> Error {
        // Exact unless the packet paused on its way out.
        let beat = |offset| timing.first + (offset / self.dut.target.bus_bytes()) as u64;
        let cycle = mismatch.offset.map_or(timing.last, beat).min(timing.last);
        let Mismatch {
            field,
            hardware,
            model,
            ..
        } = mismatch;
        self.disagree(Some(at), cycle, &field, &hardware, &model)
    }

    fn oldest(&self) -> Option<usize> {
        self.pending.iter().position(|p| p.received.is_none())
    }

    fn blame(&self, error: ibforge_sim::Error) -> Error {
        match error {
            ibforge_sim::Error::Violation { cycle, what } => {
                self.disagree(self.oldest(), cycle, "protocol", &what, "")
            }
            error => error.into(),
        }
    }

    fn broken(&self, rule: &str, what: impl AsRef<str>) -> Error {
        self.disagree(self.oldest(), self.cycle() - 1, rule, what.as_ref(), "")
    }

    fn disagree(
        &self,
        at: Option<usize>,
        cycle: u64,
        field: &str,
        got: &str,
        model: &str,
    ) -> Error {
        Error::Disagreement(Box::new(Disagreement {
            module: self.dut.module.clone(),
            packet: at.map(|at| self.pending[at].index),
            cycle,
            field: field.into(),
            hardware: got.into(),
            model: model.into(),
        }))
    }
}
