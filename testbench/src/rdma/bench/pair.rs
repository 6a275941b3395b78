//! The engine's Verilog, with the model at the other end of its cable as a peer that takes no time.

use std::collections::VecDeque;

use ibforge_model::address::{Gid, Lid, Mtu, Psn, QpNumber};
use ibforge_model::port::{Network, Qp, Region, Settings};
use ibforge_model::rdma::{Completion, Engine, Status, WorkRequest, WrOpcode};
use ibforge_model::{Frame, Link, Transport};
use ibforge_sim::bench::Pace;
use ibforge_sim::{Noise, axi};

use crate::Error;
use crate::dut::Target;
use crate::mismatch::{Fault, Mismatch};
use crate::rdma::{Device, EngineDut, Setup};

pub const MEMORY_LATENCY: u64 = 100;
pub const MTU: usize = 1024;
pub const R_KEY: u32 = 0x100;
/// The size of each end's memory, all of which is one region from address 0.
pub const MEMORY: usize = 8 << 20;
/// Its low bits are zero in any table.
const FIRST_QP: u32 = 0x1000;

/// A cable's delay and losses are the same in both directions.
#[derive(Clone, Copy, Debug)]
pub struct Cable {
    pub delay: u64,
    pub loss: f64,
    /// For the timers.
    pub mhz: f64,
}

pub fn qp(index: usize) -> QpNumber {
    QpNumber(FIRST_QP + index as u32)
}

/// The addresses of hosts 1 and 2, of the kind with the shortest headers.
fn address(target: &Target, host: u8) -> (Gid, Network) {
    match (target.config.ipv4, target.config.ipv6) {
        (true, _) => (Gid(0xffff_c000_0200 + u128::from(host)), Network::Ipv4),
        (_, true) => (Gid((0xfe80 << 112) + u128::from(host)), Network::Ipv6),
        _ => (Gid((0xfe80 << 112) + u128::from(host)), Network::V1),
    }
}

pub fn settings(target: &Target, [own, other]: [u8; 2], qps: usize, timeout: u8) -> Settings {
    let (mut settings, is_roce) = (Settings::new(target.link), target.link == Link::Roce);
    let mac = |host| 0x0200_0000_0000 + u64::from(host);
    settings.mtu = Mtu::from_bytes(MTU).expect("it is one");
    match is_roce {
        true => (settings.mac, settings.gids) = (mac(own), vec![address(target, own).0]),
        false => settings.lid = Lid(own.into()),
    }
    settings.regions = vec![Region::new(R_KEY, 0, MEMORY as u64, 0)];
    for number in (0..qps).map(qp) {
        let mut qp = Qp::new(number, Transport::Rc);
        (qp.recv_psn, qp.peer.qp, qp.peer.hop_lmt) = (Some(Psn(0)), number, 64);
        let (gid, network) = address(target, other);
        match is_roce {
            true => (qp.peer.mac, qp.peer.gid, qp.peer.network) = (mac(other), Some(gid), network),
            false => qp.peer.lid = Lid(other.into()),
        }
        qp.attributes.timeout = timeout;
        qp.attributes.max_rd_atomic = target.config.reads as u8;
        settings.qps.push(qp);
    }
    settings
}

fn twin(dut: &EngineDut, settings: Settings) -> Engine<Vec<u8>> {
    Engine::new(
        settings,
        dut.limits(),
        dut.target.options.clone(),
        vec![0; MEMORY],
    )
}

/// The beats of the packets that carry one message's data, as two models exchange them.
pub fn beats_of_message(dut: &EngineDut, opcode: WrOpcode, bytes: usize) -> u64 {
    let mut ends = [[1, 2], [2, 1]].map(|ends| twin(dut, settings(&dut.target, ends, 1, 0)));
    ends[0].post(WorkRequest::new(0, qp(0), opcode, 0, bytes as u32).remote(0, R_KEY));
    let mut beats = [0; 2];
    while let Some((end, frame)) = (0..2).find_map(|end| Some((end, ends[end].transmit()?))) {
        beats[end] += frame.bytes.len().div_ceil(dut.target.bus_bytes()) as u64;
        ends[1 - end].receive(&frame);
    }
    beats[usize::from(opcode == WrOpcode::Read)]
}

pub struct Pair<'a> {
    pub device: Device<'a>,
    pub peer: Engine<Vec<u8>>,

    cable: Cable,
    noise: Noise,
    /// Frames on their way to the peer and to the device, each with the cycle in which it arrives.
    flying: [VecDeque<(u64, Vec<u8>)>; 2],
    /// The cycle in which the peer's end of the cable is free again.
    peer_free: u64,
}

impl<'a> Pair<'a> {
    pub fn start(dut: &'a EngineDut, qps: usize, cable: Cable) -> Result<Self, Error> {
        let target = &dut.target;
        // The shortest timer that is longer than 64 packets and a round trip. A sound cable needs
        // one too, as the receive buffer may overflow.
        let cycles = (64 * MTU / target.bus_bytes()) as u64 + 2 * (cable.delay + MEMORY_LATENCY);
        let outlasts =
            |timeout: &u8| 4.096 * 2f64.powi((*timeout).into()) * cable.mhz > cycles as f64;
        let timeout = (1..32).find(outlasts).expect("no clock is that fast");
        let [own, far] = [[1, 2], [2, 1]].map(|ends| settings(target, ends, qps, timeout));
        let setup = Setup {
            seed: 1,
            memory: axi::Setup::new(MEMORY_LATENCY, Pace::FULL),
            ..Setup::default()
        };
        let mut device = Device::start(dut, &own, setup, None)?;
        // After a reset the engine starts every entry of its QP table, and a request would queue behind them.
        device.bench.run(8 * target.config.qps as u64)?;
        device.settle()?;
        Ok(Self {
            device,
            peer: twin(dut, far),

            cable,
            noise: Noise::new(1),
            flying: Default::default(),
            peer_free: 0,
        })
    }

    pub fn fault(&self, what: impl Into<String>) -> Error {
        let fault = Fault::from(Mismatch::rule("benchmark", what.into()));
        fault.report(&self.device.dut.module, self.device.cycle())
    }

    pub fn beats_of(&self, frame: &[u8]) -> u64 {
        frame.len().div_ceil(self.device.dut.target.bus_bytes()) as u64
    }

    pub fn give_peer(&mut self, frame: Vec<u8>) {
        let format = self.device.dut.target.link.into();
        self.peer.receive(&Frame::new(format, frame));
    }

    fn launch(&mut self, direction: usize, frame: Vec<u8>) {
        if self.noise.below(1 << 32) as f64 >= self.cable.loss * (1u64 << 32) as f64 {
            let arrival = self.device.cycle() + self.cable.delay;
            self.flying[direction].push_back((arrival, frame));
        }
    }

    fn landed(&mut self, direction: usize) -> Option<Vec<u8>> {
        let (arrival, _) = self.flying[direction].front()?;
        let is_due = *arrival <= self.device.cycle();
        is_due.then(|| Some(self.flying[direction].pop_front()?.1))?
    }

    pub fn step(&mut self) -> Result<(), Error> {
        let cycle = self.device.cycle();
        self.device.time_us = (cycle as f64 / self.cable.mhz) as u32;
        self.peer.set_time(self.device.time_us);
        while let Some((frame, _)) = self.device.sent() {
            self.launch(0, frame.data);
        }
        while let Some(frame) = self.landed(0) {
            self.give_peer(frame);
        }
        if cycle >= self.peer_free
            && let Some(frame) = self.peer.transmit()
        {
            self.peer_free = cycle + self.beats_of(&frame.bytes);
            self.launch(1, frame.bytes);
        }
        while let Some(frame) = self.landed(1) {
            self.device.arrive(frame);
        }
        self.device.step()
    }

    pub fn post(&mut self, by_device: bool, request: WorkRequest) -> Result<(), Error> {
        if by_device {
            return self.device.post(&request);
        }
        self.peer.post(request);
        Ok(())
    }

    /// The completions that either end has given since the last call, which must be successes.
    pub fn completed(&mut self) -> Result<usize, Error> {
        let of_peer = std::iter::from_fn(|| self.peer.completion());
        let all: Vec<Completion> = self.device.completions.drain(..).chain(of_peer).collect();
        match all.iter().find(|one| one.status != Status::Success) {
            Some(one) => Err(self.fault(format!("request {} ended with {}", one.id, one.status))),
            None => Ok(all.len()),
        }
    }

    pub fn counter(&mut self, name: &str) -> Result<u32, Error> {
        let mut counters = self.device.counters()?.into_iter();
        let found = counters.find(|(known, _)| *known == name);
        Ok(found.expect("every engine has it").1)
    }
}
