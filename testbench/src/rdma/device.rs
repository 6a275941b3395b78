//! A running engine with its memory, and a queue at each of its buses. It checks only the buses' rules.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use ibforge_hdl::registers::Access;
use ibforge_model::address::QpNumber;
use ibforge_model::fabric::LinkState;
use ibforge_model::port::{Qp, Region, Settings};
use ibforge_model::rdma::{Completion, ConnectRequest, Event, ReceiveRequest, WorkRequest};
use ibforge_sim::axi::{self, Memory};
use ibforge_sim::bench::{Bench, Driver, Fields, Handle, Pace, fields};
use ibforge_sim::companion::Companion;
use ibforge_sim::lite::Master;
use ibforge_sim::stream::{self, Axis, Frame, Timing};
use ibforge_sim::{Signal, Simulator, bundle};

use super::app::AppDut;
use super::dut::EngineDut;
use super::signals;
use crate::Error;
use crate::mismatch::blame;
use crate::port::{Partner, Phy, Write, halt_qp, program, program_qp, program_region};

/// Longer than any pipeline in the engine.
const PIPELINE: u64 = 96;
/// The cycles from one visit of a QP to its next.
const VISIT: usize = 4;

/// How the engine's surroundings pause. By default nothing does, and memory is one cycle away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// For the pauses, the registers' first contents, and the bits that have no meaning.
    pub seed: u64,
    /// Of `s_wr_` and `s_rr_`.
    pub requests: Pace,
    pub rx: Pace,
    pub tx: Pace,
    pub completions: Pace,
    pub events: Pace,
    pub memory: axi::Setup,
    /// The PHY and the flow-control packets of a link layer are the caller's. Otherwise the link is
    /// up, and a [`Partner`] gives it credits.
    pub is_bare: bool,
}

pub struct Device<'a> {
    pub dut: &'a EngineDut,
    pub bench: Bench,
    pub completions: VecDeque<Completion>,
    pub events: VecDeque<Event>,
    /// What `time_us` shows, which moves only when this is changed.
    pub time_us: u32,
    /// The fields that `s_wr_` has in this configuration.
    work_fields: BTreeSet<String>,
    work: Handle<bundle::Source>,
    receives: Handle<bundle::Source>,
    commands: Option<Handle<bundle::Source>>,
    wc: Handle<bundle::Sink>,
    event: Handle<bundle::Sink>,
    rx: Handle<stream::Source>,
    tx: Handle<stream::Sink>,
    bypass: Option<(Handle<stream::Source>, Handle<stream::Sink>)>,
    /// An application takes its place.
    memory: Option<Handle<Memory>>,
    app: Option<Attached>,
    lite: Handle<Master>,
    time: Signal,
    services_busy: Option<Signal>,
    phy: Option<Phy>,
    partner: Option<Partner>,
    leaving: VecDeque<(Frame, Timing)>,
    still_for: u64,
}

fn stream(sim: &Simulator, prefix: &str) -> Result<Axis, ibforge_sim::Error> {
    Ok(Axis::find(sim, &format!("{prefix}axis"))?.with_fields(sim, prefix, &[]))
}

/// An application, and its input if it has one.
type Attached = (Handle<Companion>, Option<Handle<stream::Source>>);

fn attach(bench: &mut Bench, app: &AppDut, setup: Setup) -> Result<Attached, Error> {
    let mut own = Bench::new(app.model.start(setup.seed, None)?, setup.seed);
    let input = Axis::find(&own.sim, "s_axis").ok();
    let input = input.map(|axis| own.stream_source(axis, setup.requests));
    // The sinks of completions and events stay, and see what the application sees.
    let is_joined = |name: &str| {
        let is_of = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        is_of(&["s_wr_", "s_rr_", "m_axi_"])
            || is_of(&["m_wc_", "m_event_"]) && !name.ends_with("ready")
    };
    let companion = Companion::new(&bench.sim, own, is_joined)?;
    Ok((bench.attach(companion), input))
}

impl<'a> Device<'a> {
    /// Resets an engine and programs it over its register bus.
    pub fn start(
        dut: &'a EngineDut,
        settings: &Settings,
        setup: Setup,
        waves: Option<&Path>,
    ) -> Result<Self, Error> {
        Self::start_with(dut, None, settings, setup, waves)
    }

    /// The same with an application, which makes all requests and is the memory.
    pub fn start_with(
        dut: &'a EngineDut,
        app: Option<&AppDut>,
        settings: &Settings,
        setup: Setup,
        waves: Option<&Path>,
    ) -> Result<Self, Error> {
        let mut device = Self::reset(dut, app, setup, waves)?;
        device.write(&program(&dut.registers, &dut.limits(), settings)?)?;
        if device.phy.is_some() && !setup.is_bare {
            device.set_phy(true);
            device.run_until(Self::is_link_up)?;
            device.partner = Some(Partner::new(dut.target.config.vls));
            device.settle()?;
        }
        Ok(device)
    }

    /// An engine that has had one cycle of reset.
    fn reset(
        dut: &'a EngineDut,
        app: Option<&AppDut>,
        setup: Setup,
        waves: Option<&Path>,
    ) -> Result<Self, Error> {
        let mut bench = Bench::new(dut.model.start(setup.seed, waves)?, setup.seed);
        // A request may rightly wait for ever, so what counts as a hang is the caller's to say.
        bench.patience = u64::MAX;
        bench.sim.forbid_combinational_paths();
        let mut both_ways = |input, output| {
            let source = bench.stream_source(stream(&bench.sim, input)?, setup.rx);
            let sink = bench.stream_sink(stream(&bench.sim, output)?, setup.tx);
            Ok::<_, Error>((source, sink))
        };
        let (rx, tx) = both_ways("s_rx_", "m_tx_")?;
        let has_bypass = dut.target.has_bypass();
        let bypass = has_bypass.then(|| both_ways("s_bypass_", "m_bypass_"));
        let ports = bench.sim.ports().iter();
        let work_fields = ports.filter_map(|port| Some(port.name.strip_prefix("s_wr_")?.into()));
        let work_fields = work_fields.collect();
        let has_commands = bench.sim.signal("s_cm_valid").is_ok();
        let mut device = Self {
            dut,
            completions: VecDeque::new(),
            events: VecDeque::new(),
            time_us: 0,
            work_fields,
            work: bench.source("s_wr_", setup.requests)?,
            receives: bench.source("s_rr_", setup.requests)?,
            wc: bench.sink("m_wc_", setup.completions)?,
            event: bench.sink("m_event_", setup.events)?,
            rx,
            tx,
            bypass: bypass.transpose()?,
            memory: app
                .is_none()
                .then(|| bench.memory("m_axi_", setup.memory))
                .transpose()?,
            lite: bench.lite_master("s_axil_", Pace::FULL)?,
            time: bench.sim.signal("time_us")?,
            services_busy: bench.sim.signal("services_busy").ok(),
            commands: has_commands
                .then(|| bench.source("s_cm_", setup.requests))
                .transpose()?,
            app: app.map(|app| attach(&mut bench, app, setup)).transpose()?,
            phy: Phy::find(&mut bench)?,
            partner: None,
            leaving: VecDeque::new(),
            still_for: 0,
            bench,
        };
        device.bench.reset()?;
        Ok(device)
    }

    pub fn cycle(&self) -> u64 {
        self.bench.sim.cycle()
    }

    /// Queues a work request.
    pub fn post(&mut self, request: &WorkRequest) -> Result<(), Error> {
        self.post_fields(signals::of_work(request))
    }

    /// The same for one that the model cannot express. What the engine has no signal for is left out.
    pub fn post_fields(&mut self, mut values: Fields) -> Result<(), Error> {
        values.retain(|name, _| self.work_fields.contains(&**name));
        self.still_for = 0;
        Ok(self.bench[self.work].push(values)?)
    }

    pub fn post_receive(&mut self, request: &ReceiveRequest) -> Result<(), Error> {
        self.still_for = 0;
        Ok(self.bench[self.receives].push(signals::of_receive(request))?)
    }

    pub fn connect(&mut self, request: &ConnectRequest) -> Result<(), Error> {
        self.command(signals::of_connect(request))
    }

    pub fn disconnect(&mut self, qp: QpNumber) -> Result<(), Error> {
        self.command(fields([("disconnect", 1), ("qp", qp.0.into())]))
    }

    fn command(&mut self, mut values: Fields) -> Result<(), Error> {
        let lack = || Error::Input("the engine has no connection manager".into());
        let commands = self.commands.ok_or_else(lack)?;
        let sim = &self.bench.sim;
        values.retain(|name, _| {
            !name.starts_with("peer_") || sim.signal(&format!("s_cm_{name}")).is_ok()
        });
        self.still_for = 0;
        Ok(self.bench[commands].push(values)?)
    }

    /// The work requests and the receives that the engine has not taken yet.
    pub fn queued(&self) -> (usize, usize) {
        let queued = |source: Handle<bundle::Source>| self.bench[source].queued();
        (queued(self.work), queued(self.receives))
    }

    /// Queues a frame from the wire.
    pub fn arrive(&mut self, frame: Vec<u8>) {
        self.rx().push(Frame::new(frame));
    }

    /// The oldest frame that has left for the wire. A spoiled one has `error`.
    pub fn sent(&mut self) -> Option<(Frame, Timing)> {
        self.leaving.pop_front()
    }

    pub fn has_link_layer(&self) -> bool {
        self.phy.is_some()
    }

    /// Returns whether the PHY was up.
    pub fn set_phy(&mut self, is_up: bool) -> bool {
        self.still_for = 0;
        self.phy.is_some_and(|phy| {
            let was_up = self.bench.sim.is_high(phy.up);
            self.bench.sim.set(phy.up, is_up.into());
            was_up
        })
    }

    /// Without a link layer, it is Active.
    pub fn link_state(&self) -> LinkState {
        let code = self.phy.map(|phy| self.bench.sim.get(phy.state) as u8);
        code.and_then(LinkState::from_code)
            .unwrap_or(LinkState::Active)
    }

    pub fn is_link_up(&self) -> bool {
        self.link_state() != LinkState::Down
    }

    /// Its `sent` grows with each frame, until it is emptied.
    pub fn rx(&mut self) -> &mut stream::Source {
        &mut self.bench[self.rx]
    }

    pub fn tx(&mut self) -> &mut stream::Sink {
        &mut self.bench[self.tx]
    }

    pub fn bypass_in(&mut self) -> Option<&mut stream::Source> {
        Some(&mut self.bench[self.bypass?.0])
    }

    pub fn bypass_out(&mut self) -> Option<&mut stream::Sink> {
        Some(&mut self.bench[self.bypass?.1])
    }

    pub fn memory(&mut self) -> &mut Memory {
        &mut self.bench[self.memory.expect("there is no application")]
    }

    pub fn has_app(&self) -> bool {
        self.app.is_some()
    }

    /// The input of an application that has one.
    pub fn app_input(&mut self) -> Option<&mut stream::Source> {
        let (app, input) = self.app?;
        Some(&mut self.bench[app].bench[input?])
    }

    pub fn poke(&mut self, address: u64, bytes: &[u8]) {
        self.memory().contents.store.write(address, bytes);
    }

    pub fn peek(&self, address: u64, length: usize) -> Vec<u8> {
        let memory = self.memory.expect("there is no application");
        self.bench[memory].contents.store.read(address, length)
    }

    /// Holds `m_wc_ready` low, or lets it go.
    pub fn stall_completions(&mut self, stalled: bool) {
        self.bench[self.wc].stalled = stalled;
    }

    pub fn stall_events(&mut self, stalled: bool) {
        self.bench[self.event].stalled = stalled;
    }

    /// One cycle.
    pub fn step(&mut self) -> Result<(), Error> {
        let time = self.time_us.into();
        let is_later = self.bench.sim.get(self.time) != time;
        self.bench.sim.set(self.time, time);
        let stepped = self.bench.step().and_then(|_| self.collect());
        stepped.map_err(|error| blame(&self.dut.module, None, error))?;
        let is_still = !is_later && !self.bench.has_moved() && !self.is_due();
        self.still_for = if is_still { self.still_for + 1 } else { 0 };
        Ok(())
    }

    fn collect(&mut self) -> Result<(), ibforge_sim::Error> {
        while let Some(sent) = self.tx().received.pop_front() {
            let partner = self.partner.as_mut();
            if partner.map_or(Ok(true), |it| it.take(&self.bench.sim, &sent.0.data))? {
                self.leaving.push_back(sent);
            }
        }
        while let Some(grant) = self.partner.as_mut().and_then(Partner::grant) {
            self.arrive(grant);
        }
        while let Some(values) = self.bench[self.wc].received.pop_front() {
            let completion = signals::completion(self.dut.target.link, &values);
            let completion = completion.map_err(|what| self.bench.sim.violation(what))?;
            self.completions.push_back(completion);
        }
        while let Some(values) = self.bench[self.event].received.pop_front() {
            let event = signals::event(self.dut.target.link, &values)
                .map_err(|what| self.bench.sim.violation(what))?;
            self.events.push_back(event);
        }
        Ok(())
    }

    /// Whether a driver is only pausing, or the services are at work.
    fn is_due(&self) -> bool {
        let bench = &self.bench;
        let sinks: [&dyn Driver; 3] = [&bench[self.wc], &bench[self.event], &bench[self.rx]];
        let (work, receives) = (&bench[self.work], &bench[self.receives]);
        let tx = &bench[self.tx];
        sinks.iter().any(|driver| driver.waits_for().is_some())
            || work.is_pausing()
            || receives.is_pausing()
            || self.commands.is_some_and(|it| bench[it].is_pausing())
            || self.services_busy.is_some_and(|it| bench.sim.is_high(it))
            || tx.is_waiting() && !tx.stalled
    }

    /// Whether nothing more will happen until an input changes, time moves or a stall ends.
    pub fn is_quiet(&self) -> bool {
        // The timers are looked at one QP in each cycle, and the kept replies one in each visit.
        let config = &self.dut.target.config;
        let longest_silence = PIPELINE + (2 * config.qps).max(VISIT * config.reads) as u64;
        let has_news = self.is_due() || self.bench.sim.get(self.time) != self.time_us.into();
        self.still_for >= longest_silence && !has_news
    }

    /// The cycles since anything moved, or time did.
    pub fn still_for(&self) -> u64 {
        self.still_for
    }

    /// Runs until it is quiet, which must be within `bench.longest_run` cycles.
    pub fn settle(&mut self) -> Result<(), Error> {
        self.still_for = 0;
        self.run_until(Self::is_quiet)
    }

    pub fn run_until(&mut self, mut is_done: impl FnMut(&Self) -> bool) -> Result<(), Error> {
        let (start, most) = (self.cycle(), self.bench.longest_run);
        while !is_done(self) {
            if self.cycle() - start >= most {
                let what = format!("the run has not ended after {most} cycles");
                let error = self.bench.sim.violation(what);
                return Err(blame(&self.dut.module, None, error));
            }
            self.step()?;
        }
        Ok(())
    }

    fn on_registers<T>(
        &mut self,
        access: impl FnOnce(&mut Bench, Handle<Master>) -> Result<T, ibforge_sim::Error>,
    ) -> Result<T, Error> {
        self.still_for = 0;
        self.bench.sim.set(self.time, self.time_us.into());
        let outcome = access(&mut self.bench, self.lite);
        let outcome = outcome.and_then(|value| self.collect().map(|()| value));
        outcome.map_err(|error| blame(&self.dut.module, None, error))
    }

    /// Writes registers. The engine and its other buses run meanwhile, here and in all below.
    pub fn write(&mut self, writes: &[Write]) -> Result<(), Error> {
        self.on_registers(|bench, lite| bench.write(lite, writes))
    }

    pub fn read(&mut self, address: u32) -> Result<u32, Error> {
        self.on_registers(|bench, lite| bench.read(lite, address))
    }

    /// Starts a QP, or starts it again.
    pub fn set_qp(&mut self, qp: &Qp) -> Result<(), Error> {
        self.write(&program_qp(&self.dut.registers, &self.dut.limits(), qp)?)
    }

    /// Puts a QP, whose settings these are, in the error state.
    pub fn halt_qp(&mut self, qp: &Qp) -> Result<(), Error> {
        self.write(&halt_qp(&self.dut.registers, &self.dut.limits(), qp)?)
    }

    /// Fills or empties an entry of the region table. `Settings::regions` take the first ones.
    pub fn set_region(&mut self, index: usize, region: Option<&Region>) -> Result<(), Error> {
        self.write(&program_region(&self.dut.registers, index, region)?)
    }

    /// A register of a QP's entry, such as `state` or `send_psn`.
    pub fn read_qp(&mut self, number: QpNumber, register: &str) -> Result<u32, Error> {
        let block = self.dut.registers.block("qp").expect("every engine has it");
        let found = block.registers.iter().find(|known| known.name == register);
        let found =
            found.ok_or_else(|| Error::Input(format!("a QP has no register {register}")))?;
        self.read(block.address(self.dut.limits().qp_index(number), found))
    }

    /// A register that is in no table, if this engine has it.
    pub fn read_named(&mut self, block: &str, register: &str) -> Result<Option<u32>, Error> {
        let address = self.dut.registers.block(block).and_then(|block| {
            let found = block
                .registers
                .iter()
                .find(|known| known.name == register)?;
            Some(block.address(0, found))
        });
        address.map(|address| self.read(address)).transpose()
    }

    /// Every counter, in address order.
    pub fn counters(&mut self) -> Result<Vec<(&'static str, u32)>, Error> {
        let mut counts = Vec::new();
        for block in &self.dut.registers.blocks {
            for register in &block.registers {
                if matches!(register.access, Access::Counter { .. }) {
                    counts.push((register.name, self.read(block.address(0, register))?));
                }
            }
        }
        Ok(counts)
    }
}
