//! A running port with a driver or a monitor on each of its buses. It checks only the buses' rules.

use std::collections::VecDeque;
use std::path::Path;

use ibforge_sim::bench::{Bench, Driver, Fields, Handle, Pace};
use ibforge_sim::lite::{Answer, Master, Transfer};
use ibforge_sim::stream::{Axis, Sink, Source};
use ibforge_sim::{Error, Signal, Simulator};

use super::dut::PortDut;
use super::entry::Write;
use super::partner::Phy;
use crate::scoreboard::Setup;

/// Longer than the clearing of the largest QP table.
const PATIENCE: u64 = 20_000;
/// Longer than any pipeline in the port.
const QUIET: u64 = 64;
const REGISTER_PACE: Pace = Pace::pausing(50, 3);

/// The `m_status_` ports in a cycle with `m_status_valid`.
#[derive(Clone, Debug)]
pub struct Status {
    pub fields: Fields,
    pub sideband: Vec<u8>,
}

/// What the ports that belong to no stream have shown.
#[derive(Default)]
pub struct Events {
    pub statuses: VecDeque<Status>,
    /// The codes on `m_send_result`.
    pub results: VecDeque<u8>,
    /// Pulses on `m_status_not_rdma`.
    pub not_rdma: u64,
    /// Cycles in which the wire refused a beat.
    pub tx_waits: u64,
}

/// The signals that a port has if it receives.
struct Inbound {
    status_valid: Signal,
    status: Vec<(&'static str, Signal)>,
    status_sideband: Option<Signal>,
    not_rdma: Option<Signal>,
    rx_ready: Signal,
}

/// Those that it has if it sends.
struct Outbound {
    result_valid: Signal,
    result: Signal,
    tx_valid: Signal,
    tx_ready: Signal,
}

struct Monitor {
    inbound: Option<Inbound>,
    outbound: Option<Outbound>,
    events: Events,
}

impl Inbound {
    fn new(sim: &Simulator, dut: &PortDut) -> Result<Self, Error> {
        let status = ["verdict", "delivered", "overflow", "psn_gap", "qp_index"];
        let status = status.map(|name| Ok((name, sim.signal(&format!("m_status_{name}"))?)));
        let only_if = |has_it: bool, name| has_it.then(|| sim.signal(name)).transpose();
        Ok(Self {
            status_valid: sim.signal("m_status_valid")?,
            status: status.into_iter().collect::<Result<_, Error>>()?,
            status_sideband: only_if(dut.target.config.sideband > 0, "m_status_sideband")?,
            not_rdma: only_if(dut.target.has_bypass(), "m_status_not_rdma")?,
            rx_ready: sim.signal("s_rx_axis_tready")?,
        })
    }

    fn sample(&self, sim: &Simulator, events: &mut Events) -> Result<(), Error> {
        if !sim.is_high(self.rx_ready) {
            return Err(sim.violation("s_rx_axis_tready fell: the port stalled the wire"));
        }
        if sim.is_high(self.status_valid) {
            let fields = self.status.iter();
            let fields = fields.map(|&(name, signal)| (name.into(), sim.get(signal)));
            let sideband = self.status_sideband.map(|signal| sim.bytes(signal));
            events.statuses.push_back(Status {
                fields: fields.collect(),
                sideband: sideband.unwrap_or_default().to_vec(),
            });
        }
        events.not_rdma += u64::from(self.not_rdma.is_some_and(|signal| sim.is_high(signal)));
        Ok(())
    }
}

impl Outbound {
    fn new(sim: &Simulator) -> Result<Self, Error> {
        Ok(Self {
            result_valid: sim.signal("m_send_result_valid")?,
            result: sim.signal("m_send_result")?,
            tx_valid: sim.signal("m_tx_axis_tvalid")?,
            tx_ready: sim.signal("m_tx_axis_tready")?,
        })
    }

    fn sample(&self, sim: &Simulator, events: &mut Events) {
        if sim.is_high(self.result_valid) {
            events.results.push_back(sim.get(self.result) as u8);
        }
        events.tx_waits += u64::from(sim.is_high(self.tx_valid) && !sim.is_high(self.tx_ready));
    }
}

impl Monitor {
    fn new(sim: &Simulator, dut: &PortDut) -> Result<Self, Error> {
        Ok(Self {
            inbound: dut.receives().then(|| Inbound::new(sim, dut)).transpose()?,
            outbound: dut.sends().then(|| Outbound::new(sim)).transpose()?,
            events: Events::default(),
        })
    }
}

impl Driver for Monitor {
    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        if let Some(inbound) = &self.inbound {
            inbound.sample(sim, &mut self.events)?;
        }
        if let Some(outbound) = &self.outbound {
            outbound.sample(sim, &mut self.events);
        }
        Ok(false)
    }

    fn reset(&mut self, _: &mut Simulator) {
        self.events = Events::default();
    }
}

/// To ask a one-way port for a stream of the other way is a mistake, and panics.
pub struct Rig<'a> {
    pub dut: &'a PortDut,
    pub bench: Bench,
    rx: Option<Handle<Source>>,
    send: Option<Handle<Source>>,
    tx: Option<Handle<Sink>>,
    recv: Option<Handle<Sink>>,
    bypass_in: Option<Handle<Source>>,
    bypass_out: Option<Handle<Sink>>,
    lite: Handle<Master>,
    monitor: Handle<Monitor>,
    /// That of a managed port, which is down at first.
    pub phy: Option<Phy>,
}

fn stream(sim: &Simulator, prefix: &str) -> Result<Axis, Error> {
    Ok(Axis::find(sim, &format!("{prefix}axis"))?.with_fields(sim, prefix, &[]))
}

impl<'a> Rig<'a> {
    /// A port that has had one cycle of reset.
    pub fn start(dut: &'a PortDut, setup: Setup, waves: Option<&Path>) -> Result<Self, Error> {
        let mut bench = Bench::new(dut.model.start(setup.seed, waves)?, setup.seed);
        (bench.patience, bench.quiet) = (PATIENCE, QUIET);
        bench.sim.forbid_combinational_paths();
        let mut both_ways = |(has_input, input), (has_output, output)| {
            let find = |has_it: bool, name| has_it.then(|| stream(&bench.sim, name)).transpose();
            let (input, output) = (find(has_input, input)?, find(has_output, output)?);
            let source = input.map(|axis| bench.stream_source(axis, setup.source));
            let sink = output.map(|axis| bench.stream_sink(axis, setup.sink));
            Ok::<_, Error>((source, sink))
        };
        let (receives, sends, bypasses) = (dut.receives(), dut.sends(), dut.target.has_bypass());
        let (rx, tx) = both_ways((receives, "s_rx_"), (sends, "m_tx_"))?;
        let (send, recv) = both_ways((sends, "s_send_"), (receives, "m_recv_"))?;
        let (bypass_in, bypass_out) = both_ways(
            (bypasses && sends, "s_bypass_"),
            (bypasses && receives, "m_bypass_"),
        )?;
        let mut rig = Self {
            dut,
            rx,
            send,
            tx,
            recv,
            bypass_in,
            bypass_out,
            lite: bench.lite_master("s_axil_", REGISTER_PACE)?,
            phy: Phy::find(&mut bench)?,
            monitor: bench.attach(Monitor::new(&bench.sim, dut)?),
            bench,
        };
        if rig.phy.is_some() {
            rig.bench.set("time_us", 0)?;
        }
        rig.bench.reset()?;
        Ok(rig)
    }

    pub fn rx(&mut self) -> &mut Source {
        &mut self.bench[self.rx.expect("a port that receives")]
    }

    pub fn send(&mut self) -> &mut Source {
        &mut self.bench[self.send.expect("a port that sends")]
    }

    pub fn bypass_in(&mut self) -> Option<&mut Source> {
        Some(&mut self.bench[self.bypass_in?])
    }

    pub fn tx(&mut self) -> &mut Sink {
        &mut self.bench[self.tx.expect("a port that sends")]
    }

    pub fn recv(&mut self) -> &mut Sink {
        &mut self.bench[self.recv.expect("a port that receives")]
    }

    pub fn bypass_out(&mut self) -> Option<&mut Sink> {
        Some(&mut self.bench[self.bypass_out?])
    }

    pub fn events(&mut self) -> &mut Events {
        &mut self.bench[self.monitor].events
    }

    /// Queues writes, to run alongside the traffic.
    pub fn post(&mut self, writes: &[Write]) {
        for &(address, data) in writes {
            self.bench[self.lite].post(Transfer::write(address, data));
        }
    }

    pub fn is_writing(&self) -> bool {
        self.bench[self.lite].is_busy()
    }

    /// Runs the posted writes and then `transfer`, which may fail.
    pub fn transfer(&mut self, transfer: Transfer) -> Result<Answer, Error> {
        self.bench.transfer(self.lite, transfer)
    }

    pub fn read(&mut self, address: u32) -> Result<u32, Error> {
        self.bench.read(self.lite, address)
    }

    pub fn write(&mut self, writes: &[Write]) -> Result<(), Error> {
        self.bench.write(self.lite, writes)
    }
}
