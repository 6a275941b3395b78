//! A running port with a driver or a monitor on each of its buses. It checks only the buses' rules.

use std::collections::VecDeque;
use std::path::Path;

use ibforge_sim::axis::{AxisSink, AxisSource, Ports};
use ibforge_sim::stream::{Fields, Frame, Pace, Sink, Source, Timing, Watchdog};
use ibforge_sim::{Noise, Signal, Simulator};

use super::lite::{Master, Transfer};
use super::{PortDut, Write};
use crate::Error;
use crate::scoreboard::Setup;

/// Longer than the clearing of the largest QP table.
const PATIENCE: u64 = 20_000;
/// Longer than any pipeline in the port.
const QUIET: usize = 64;

/// The `m_status_` ports in a cycle with `m_status_valid`.
#[derive(Clone, Debug)]
pub struct Status {
    pub fields: Fields,
    pub sideband: Vec<u8>,
}

/// A monitor, and the packets that it has seen.
pub struct Outlet {
    sink: AxisSink,
    ready: Signal,
    /// Holds `tready` low.
    pub stalled: bool,
    pub frames: VecDeque<(Frame, Timing)>,
}

/// A driver, and when its packets went in.
pub struct Inlet {
    pub source: AxisSource,
    pub timings: VecDeque<Timing>,
}

pub struct Rig<'a> {
    pub dut: &'a PortDut,
    pub sim: Simulator,
    setup: Setup,
    pub rx: Inlet,
    pub send: Inlet,
    pub bypass_in: Option<Inlet>,
    pub tx: Outlet,
    pub recv: Outlet,
    pub bypass_out: Option<Outlet>,
    pub lite: Master,
    pub statuses: VecDeque<Status>,
    /// The codes on `m_send_result`.
    pub results: VecDeque<u8>,
    /// Pulses on `m_status_not_rdma`.
    pub not_rdma: u64,
    /// Cycles in which the wire refused a beat.
    pub tx_waits: u64,
    watched: Watched,
    watchdog: Watchdog,
}

/// The ports that belong to no stream.
struct Watched {
    status_valid: Signal,
    status: Vec<(&'static str, Signal)>,
    status_sideband: Option<Signal>,
    not_rdma: Option<Signal>,
    result_valid: Signal,
    result: Signal,
    rx_ready: Signal,
    tx_valid: Signal,
}

impl Watched {
    fn new(sim: &Simulator) -> Result<Self, ibforge_sim::Error> {
        let status = ["verdict", "delivered", "overflow", "psn_gap", "qp_index"];
        let status = status.map(|name| {
            sim.signal(&format!("m_status_{name}"))
                .map(|signal| (name, signal))
        });
        Ok(Self {
            status_valid: sim.signal("m_status_valid")?,
            status: status.into_iter().collect::<Result<_, _>>()?,
            status_sideband: sim.signal("m_status_sideband").ok(),
            not_rdma: sim.signal("m_status_not_rdma").ok(),
            result_valid: sim.signal("m_send_result_valid")?,
            result: sim.signal("m_send_result")?,
            rx_ready: sim.signal("s_rx_axis_tready")?,
            tx_valid: sim.signal("m_tx_axis_tvalid")?,
        })
    }
}

fn ports(sim: &Simulator, prefix: &str) -> Result<Ports, Error> {
    Ok(Ports::find(sim, &format!("{prefix}_axis"))?.with_fields(sim, &format!("{prefix}_"), &[]))
}

impl Inlet {
    fn new(sim: &Simulator, prefix: &str, pace: Pace, noise: &mut Noise) -> Result<Self, Error> {
        Ok(Self {
            source: AxisSource::new(ports(sim, prefix)?, pace, noise.fork()),
            timings: VecDeque::new(),
        })
    }
}

impl Outlet {
    fn new(sim: &Simulator, prefix: &str, pace: Pace, noise: &mut Noise) -> Result<Self, Error> {
        Ok(Self {
            sink: AxisSink::new(ports(sim, prefix)?, pace, noise.fork()),
            ready: sim.signal(&format!("{prefix}_axis_tready"))?,
            stalled: false,
            frames: VecDeque::new(),
        })
    }
}

impl<'a> Rig<'a> {
    /// A port that has had one cycle of reset.
    pub fn start(dut: &'a PortDut, setup: Setup, waves: Option<&Path>) -> Result<Self, Error> {
        let mut sim = dut.start(setup.seed, waves)?;
        sim.forbid_combinational_paths();
        Self::after_reset(dut, sim, setup)
    }

    /// Resets the port, whatever it is doing, and forgets every packet.
    pub fn reset(self) -> Result<Self, Error> {
        Self::after_reset(self.dut, self.sim, self.setup)
    }

    fn after_reset(dut: &'a PortDut, mut sim: Simulator, setup: Setup) -> Result<Self, Error> {
        sim.reset(1)?;
        let noise = &mut Noise::new(setup.seed);
        let has_bypass = dut.target.has_bypass();
        Ok(Self {
            rx: Inlet::new(&sim, "s_rx", setup.source, noise)?,
            send: Inlet::new(&sim, "s_send", setup.source, noise)?,
            bypass_in: has_bypass
                .then(|| Inlet::new(&sim, "s_bypass", setup.source, noise))
                .transpose()?,
            tx: Outlet::new(&sim, "m_tx", setup.sink, noise)?,
            recv: Outlet::new(&sim, "m_recv", setup.sink, noise)?,
            bypass_out: has_bypass
                .then(|| Outlet::new(&sim, "m_bypass", setup.sink, noise))
                .transpose()?,
            lite: Master::new(&sim, noise.fork())?,
            statuses: VecDeque::new(),
            results: VecDeque::new(),
            not_rdma: 0,
            tx_waits: 0,
            watched: Watched::new(&sim)?,
            watchdog: Watchdog::new(PATIENCE),
            dut,
            sim,
            setup,
        })
    }

    /// One cycle. Says whether anything moved or waits to.
    pub fn step(&mut self) -> Result<bool, Error> {
        let sim = &mut self.sim;
        let mut inlets: Vec<_> = [&mut self.rx, &mut self.send]
            .into_iter()
            .chain(&mut self.bypass_in)
            .collect();
        let tx_ready = self.tx.ready;
        let mut outlets: Vec<_> = [&mut self.tx, &mut self.recv]
            .into_iter()
            .chain(&mut self.bypass_out)
            .collect();
        inlets.iter_mut().for_each(|inlet| inlet.source.drive(sim));
        for outlet in &mut outlets {
            outlet.sink.drive(sim);
            if outlet.stalled {
                sim.set(outlet.ready, 0);
            }
        }
        self.lite.drive(sim);
        sim.settle()?;

        let (mut moved, mut waits) = (self.lite.sample(sim)?, self.lite.is_busy());
        for inlet in inlets {
            moved |= inlet.source.sample(sim);
            waits |= inlet.source.queued() > 0;
            inlet.timings.extend(inlet.source.pop());
        }
        for outlet in outlets {
            moved |= outlet.sink.sample(sim)?;
            waits |= outlet.sink.is_mid_packet() && !outlet.stalled;
            outlet.frames.extend(outlet.sink.pop());
        }
        let watched = &self.watched;
        if !sim.is_high(watched.rx_ready) {
            return Err(sim
                .violation("s_rx_axis_tready fell: the port stalled the wire")
                .into());
        }
        if sim.is_high(watched.status_valid) {
            let fields = watched
                .status
                .iter()
                .map(|&(name, signal)| (name.into(), sim.get(signal)));
            let sideband = watched
                .status_sideband
                .map(|signal| sim.bytes(signal).to_vec());
            self.statuses.push_back(Status {
                fields: fields.collect(),
                sideband: sideband.unwrap_or_default(),
            });
        }
        if sim.is_high(watched.result_valid) {
            self.results.push_back(sim.get(watched.result) as u8);
        }
        self.not_rdma += u64::from(watched.not_rdma.is_some_and(|signal| sim.is_high(signal)));
        self.tx_waits += u64::from(sim.is_high(watched.tx_valid) && !sim.is_high(tx_ready));
        self.watchdog
            .watch(sim, moved || !waits, || "a bus of the port is stuck".into())?;
        sim.tick()?;
        Ok(moved || waits)
    }

    /// Runs until nothing moves any more.
    pub fn settle(&mut self) -> Result<(), Error> {
        settle(|| self.step())
    }

    /// Queues writes, to run alongside the traffic.
    pub fn post(&mut self, writes: &[Write]) {
        let write = |&(address, data): &Write| Transfer::Write {
            address,
            data,
            strobes: 0xf,
        };
        self.lite.queue.extend(writes.iter().map(write));
    }

    /// Runs the queued transfers and then `transfer`, whose word or response code it returns.
    pub fn transfer(&mut self, transfer: Transfer) -> Result<u32, Error> {
        self.lite.queue.push_back(transfer);
        self.finish_transfers()?;
        let answer = self.lite.done.drain(..).next_back();
        Ok(answer.expect("one was queued").1)
    }

    pub fn read(&mut self, address: u32) -> Result<u32, Error> {
        self.transfer(Transfer::Read { address })
    }

    pub fn write(&mut self, writes: &[Write]) -> Result<(), Error> {
        self.post(writes);
        self.finish_transfers()
    }

    fn finish_transfers(&mut self) -> Result<(), Error> {
        while self.lite.is_busy() {
            self.step()?;
        }
        Ok(())
    }
}

/// Calls `step` until it has said for a while that nothing moves.
pub fn settle(mut step: impl FnMut() -> Result<bool, Error>) -> Result<(), Error> {
    let mut quiet = 0;
    while quiet < QUIET {
        quiet = if step()? { 0 } else { quiet + 1 };
    }
    Ok(())
}
