//! The loop: run the engine while it has work, and sleep while it has none.

use std::io::ErrorKind;
use std::time::Duration;

use ibforge_model::fabric::LinkState;
use ibforge_testbench::Error;
use ibforge_testbench::rdma::Device;
use mio::{Events, Poll};

use super::clock::Clock;
use super::commands::{Commands, Outcome};
use super::ending::Ending;
use super::events::Event;
use super::feed::Feed;
use super::printer::Printer;
use super::wire::Wire;
use crate::signals::Stop;

/// The cycles between two looks at the outside.
const BATCH: u64 = 32;
/// The most commands in one cycle, so that a flood of them does not stop the engine.
const COMMANDS_AT_ONCE: usize = 64;

pub struct Server<'a> {
    pub device: Device<'a>,
    pub wire: Wire,
    pub commands: Commands,
    pub feed: Feed,
    pub printer: Printer,
    pub stop: Stop,
    pub linger: Duration,
    pub poll: Poll,
    /// The state that was last seen. It is news only if a subnet manager decides it.
    pub link: LinkState,
    pub is_managed: bool,
}

/// What a batch of cycles came to.
#[derive(Default)]
struct Batch {
    /// Something moved on a bus.
    is_active: bool,
    /// A command was carried out, or a request completed.
    has_progress: bool,
}

impl Server<'_> {
    /// However the run ends, what it has recorded and reported is kept.
    pub fn run(mut self) -> anyhow::Result<()> {
        self.printer
            .print(&Event::Ready(self.wire.cable.describe()));
        let served = self.serve().and_then(|()| Ok(self.print_counters()?));
        let recorded = self.wire.finish();
        // The waves and the socket must not wait for a slow reader.
        drop((self.device, self.wire));
        let printed = self.printer.finish();
        served.and(recorded).and(printed.map_err(Into::into))
    }

    fn serve(&mut self) -> anyhow::Result<()> {
        let (mut clock, mut ending) = (Clock::start(), None);
        let (mut events, mut is_time_due) = (Events::with_capacity(8), true);
        while !self.stop.is_asked() && !self.printer.has_failed() {
            // Each new time sets the engine looking at its timers, so it would never fall quiet.
            if is_time_due {
                self.device.time_us = clock.time_us();
            }
            let left = self.commands.left_at_end(&self.device);
            // Before the look at the cable, so that no command overtakes a peer that came before it.
            self.commands.admit();
            let counted = self.wire.counters();
            let has_frames = self.wire.receive(&mut self.device)?;
            self.printer.print_news(&mut *self.wire.cable);
            self.print_link()?;
            let mut batch = self.run_batch()?;
            self.wire.send(&mut self.device)?;
            // Flow control never ends, and must not keep the server awake.
            let has_traffic = batch.has_progress || counted != self.wire.counters();
            batch.is_active &= has_traffic || !self.device.has_link_layer();
            if batch.is_active {
                clock.note_activity();
            }
            is_time_due = batch.is_active;
            let is_held = self.printer.is_behind()
                || self.commands.is_waiting()
                || self.commands.is_connecting();
            let is_quiet = self.device.is_quiet() && !has_frames && !batch.has_progress;
            let mut sleep = clock.sleep();
            if let Some(left) = left {
                let ending = ending.get_or_insert_with(|| Ending::begin(self.linger));
                ending.watch_memory(&mut self.device);
                if batch.has_progress || is_held {
                    ending.note_progress();
                } else if left == 0 && is_quiet && self.is_done()? {
                    break;
                } else if ending.time_left().is_zero() {
                    let error = self.commands.given_up(&self.device);
                    error.iter().for_each(|error| self.printer.print(error));
                    break;
                } else {
                    sleep = sleep.min(ending.time_left());
                }
            }
            if is_quiet {
                self.commands.warn_if_held_up(&self.device);
                match self.poll.poll(&mut events, Some(sleep)) {
                    Err(error) if error.kind() != ErrorKind::Interrupted => Err(error)?,
                    _ => is_time_due = true,
                }
            }
        }
        Ok(())
    }

    fn is_done(&mut self) -> Result<bool, Error> {
        let is_sent = self.wire.is_flushed() && !self.commands.has_open_sends();
        Ok(is_sent && self.device.read_named("link", "waiting")?.unwrap_or(0) == 0)
    }

    fn print_link(&mut self) -> Result<(), Error> {
        let state = self.device.link_state();
        if std::mem::replace(&mut self.link, state) != state && self.is_managed {
            let lid = self.device.read_named("general", "lid")?.unwrap_or(0);
            self.printer.print(&Event::Link(state, lid as u16));
        }
        Ok(())
    }

    fn run_batch(&mut self) -> Result<Batch, Error> {
        let mut batch = Batch::default();
        // An application takes its completions and events whether or not they can be printed.
        let is_behind = self.printer.is_behind() && !self.device.has_app();
        self.feed.top_up(&mut self.device);
        self.device.stall_completions(is_behind);
        self.device.stall_events(is_behind);
        for _ in 0..BATCH {
            batch.has_progress |= self.run_commands()?;
            self.device.step()?;
            batch.is_active |= self.device.bench.has_moved();
            batch.has_progress |= self.print_results();
        }
        Ok(batch)
    }

    /// Says whether there were any.
    fn run_commands(&mut self) -> Result<bool, Error> {
        for count in 0..COMMANDS_AT_ONCE {
            let outcome = match self.printer.is_behind() {
                true => None,
                false => self.commands.advance(&mut self.device)?,
            };
            match outcome {
                None => return Ok(count > 0),
                Some(Outcome::Done) => {}
                Some(Outcome::Report(event)) => self.printer.print(&event),
                Some(Outcome::WantsCounters) => self.print_counters()?,
                Some(Outcome::SetsLoss(loss)) => self.wire.loss = loss,
            }
        }
        Ok(true)
    }

    /// Says whether there were any.
    fn print_results(&mut self) -> bool {
        let device = &mut self.device;
        let link = device.dut.target.link;
        let has_any = !device.completions.is_empty() || !device.events.is_empty();
        if device.has_app() {
            device.completions.clear();
        }
        for completion in device.completions.drain(..) {
            self.commands.completed(&completion);
            self.printer.print(&Event::Completion(completion, link));
        }
        for event in device.events.drain(..) {
            self.commands.note_event(&event);
            self.printer.print(&Event::Qp(Box::new(event), link));
        }
        has_any
    }

    fn print_counters(&mut self) -> Result<(), Error> {
        let counts = self.device.counters()?.into_iter();
        let counts = counts.map(|(name, count)| (name, count.into()));
        let own = self.wire.counters().into_iter();
        let counts = counts.chain(own).chain([("cycles", self.device.cycle())]);
        let event = Event::Counters(counts.collect());
        self.print_results();
        self.printer.print(&event);
        Ok(())
    }
}
