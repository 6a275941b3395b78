//! Four engines write to a fifth through a switch that marks, and pauses them before it would drop.

use std::collections::VecDeque;

use ibforge_hdl::{Config, Service};
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Congestion, Settings};
use ibforge_model::rdma::{Status, WorkRequest, WrOpcode};
use ibforge_sim::Noise;
use ibforge_sim::axi;
use ibforge_sim::bench::Pace;
use serde::Serialize;

use super::pair::{MEMORY_LATENCY, R_KEY, qp, settings};
use crate::Error;
use crate::bench::chart::{Axis, Curve, draw};
use crate::rdma::{Device, EngineDut, Setup};

pub const SENDERS: usize = 4;
/// The switch marks with a probability that rises from none at the first of these queues, in bytes, to
/// `MARKING` at the second, and always beyond.
const THRESHOLDS: [usize; 2] = [4 << 10, 200 << 10];
const MARKING: f64 = 0.5;
/// It pauses all senders at this queue, lets them go at half of it, and has room for twice as much.
const PAUSE_AT: usize = 256 << 10;
const MESSAGE: u32 = 32 << 10;
/// The run has so many samples. A sender joins after each twentieth, and the last three quarters are judged.
const SAMPLES: usize = 100;
const JUDGED: usize = 75;
/// In an untagged IPv4 frame.
const ETHER_TYPE: usize = 12;
const TOS: usize = 15;
const CHECKSUM: usize = 24;
const DESTINATION_HOST: usize = 33;

#[derive(Serialize)]
pub struct Incast {
    /// Each sender's share of the link's cycles, in the judged part.
    pub shares: [f64; SENDERS],
    /// The greatest distance of a share from their mean, as a part of that.
    pub unevenness: f64,
    pub utilisation: f64,
    /// In the switch and in the receiver.
    pub dropped: u32,
    pub resends: u32,
    pub marked: u32,
    pub rate_cuts: u32,
    pub pauses: u32,
    pub longest_queue: usize,
    pub meets_target: bool,
    #[serde(skip)]
    samples: Vec<[f64; SENDERS]>,
}

#[derive(Default)]
struct Switch {
    /// For the receiver, each with its sender.
    queue: VecDeque<(usize, Vec<u8>)>,
    bytes: usize,
    /// The cycle in which the senders were last told to pause, while they are.
    paused_at: Option<u64>,
    dropped: u32,
    marked: u32,
    pauses: u32,
    longest_queue: usize,
}

fn mark(frame: &mut [u8]) {
    let old = u16::from_be_bytes([frame[CHECKSUM], frame[CHECKSUM + 1]]);
    let (sum, carries) = (!old).overflowing_add((!frame[TOS] & 3).into());
    frame[TOS] |= 3;
    frame[CHECKSUM..][..2].copy_from_slice(&(!(sum + u16::from(carries))).to_be_bytes());
}

impl Switch {
    fn take(&mut self, sender: usize, mut frame: Vec<u8>, noise: &mut Noise) {
        if self.bytes + frame.len() > 2 * PAUSE_AT {
            self.dropped += 1;
            return;
        }
        let [low, high] = THRESHOLDS;
        let chance = MARKING * self.bytes.saturating_sub(low) as f64 / (high - low) as f64;
        let is_due =
            self.bytes > high || (noise.below(1 << 20) as f64) < chance * f64::from(1 << 20);
        if is_due && frame[TOS] & 3 != 0 {
            mark(&mut frame);
            self.marked += 1;
        }
        self.bytes += frame.len();
        self.longest_queue = self.longest_queue.max(self.bytes);
        self.queue.push_back((sender, frame));
    }

    /// The PFC frame that is due for the senders, if any.
    fn flow_control(&mut self, cycle: u64, priority: u8) -> Option<Vec<u8>> {
        let pauses = self.bytes > PAUSE_AT / if self.paused_at.is_some() { 2 } else { 1 };
        let stands = self.paused_at.is_some_and(|since| cycle - since < 16_384);
        if pauses == stands && pauses == self.paused_at.is_some() {
            return None;
        }
        self.paused_at = pauses.then_some(cycle);
        self.pauses += u32::from(pauses);
        let mut frame = vec![
            1,
            0x80,
            0xc2,
            0,
            0,
            1,
            2,
            0,
            0,
            0,
            0,
            0xff,
            0x88,
            8,
            1,
            1,
            0,
            1 << priority,
        ];
        frame.resize(frame.len() + 16, if pauses { 0xff } else { 0 });
        frame.resize(60, 0);
        Some(frame)
    }
}

/// Host 1 receives, with a QP for each of the others.
fn hosts(dut: &EngineDut, congestion: Congestion) -> Vec<Settings> {
    let link = |ends: [usize; 2], number: QpNumber| {
        // The timer outlasts any pause, so a resend means a loss.
        let mut own = settings(&dut.target, ends.map(|host| host as u8), 1, 14);
        (own.qps[0].number, own.qps[0].peer.qp, own.congestion) = (number, number, congestion);
        own
    };
    let mut receiver = link([1, 2], qp(0));
    receiver.qps = Vec::from_iter((0..SENDERS).map(|i| link([1, i + 2], qp(i)).qps.remove(0)));
    let senders = (0..SENDERS).map(|i| link([i + 2, 1], qp(i)));
    [receiver].into_iter().chain(senders).collect()
}

/// Refuses an engine that cannot take part, before it is compiled.
pub fn check(config: &Config) -> Result<(), Error> {
    if config.serves(Service::Congestion) && config.ipv4 && config.qps >= SENDERS {
        return Ok(());
    }
    Err(Error::Input(
        "an incast needs RoCE over IPv4, the service congestion and 4 QPs".into(),
    ))
}

/// Runs for about `cycles` at `mhz`, on a link that is as fast as the bus. `progress` is called 100 times.
pub fn run(
    dut: &EngineDut,
    congestion: Congestion,
    cycles: u64,
    mhz: f64,
    progress: impl Fn(),
) -> Result<Incast, Error> {
    check(&dut.target.config)?;
    let bus_bytes = dut.target.bus_bytes();
    let start = |(seed, settings): (u64, &Settings)| {
        let memory = axi::Setup::new(MEMORY_LATENCY, Pace::FULL);
        Device::start(
            dut,
            settings,
            Setup {
                seed,
                memory,
                ..Setup::default()
            },
            None,
        )
    };
    let mut ends = (1..)
        .zip(&hosts(dut, congestion))
        .map(start)
        .collect::<Result<Vec<_>, _>>()?;
    let (mut switch, mut noise, mut open) = (Switch::default(), Noise::new(1), [0; SENDERS]);
    let (period, mut free_at) = (cycles.div_ceil(SAMPLES as u64), 0);
    let mut samples = vec![[0.0; SENDERS]; SAMPLES];
    for cycle in 0..period * SAMPLES as u64 {
        let sample = (cycle / period) as usize;
        let (receiver, senders) = ends.split_first_mut().expect("there are five");
        let flow_control = switch.flow_control(cycle, congestion.priority);
        for (i, sender) in senders.iter_mut().enumerate() {
            if sample >= i * SAMPLES / 20 && open[i] < 8 {
                let write = WorkRequest::new(0, qp(i), WrOpcode::Write, 0, MESSAGE);
                sender.post(&write.remote(u64::from(MESSAGE) * i as u64, R_KEY))?;
                open[i] += 1;
            }
            open[i] -= sender
                .completions
                .drain(..)
                .filter(|it| it.status == Status::Success)
                .count();
            while let Some((frame, _)) = sender.sent() {
                switch.take(i, frame.data, &mut noise);
            }
            flow_control
                .iter()
                .for_each(|frame| sender.arrive(frame.clone()));
        }
        if cycle >= free_at
            && let Some((sender, frame)) = switch.queue.pop_front()
        {
            let beats = frame.len().div_ceil(bus_bytes) as u64;
            (free_at, switch.bytes) = (cycle + beats, switch.bytes - frame.len());
            samples[sample][sender] += beats as f64 / period as f64;
            receiver.arrive(frame);
        }
        // The way back is never congested.
        while let Some((frame, _)) = receiver.sent() {
            if frame.data[ETHER_TYPE..][..2] == [8, 0] {
                senders[usize::from(frame.data[DESTINATION_HOST]) - 2].arrive(frame.data);
            }
        }
        for end in &mut ends {
            end.time_us = (cycle as f64 / mhz) as u32;
            end.rx().sent.clear();
            end.step()?;
        }
        if cycle % period == 0 {
            progress();
        }
    }
    let counters = ends
        .iter_mut()
        .map(Device::counters)
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let total = |name: &str| {
        counters
            .iter()
            .filter(|it| it.0 == name)
            .map(|it| it.1)
            .sum::<u32>()
    };
    let judged = &samples[SAMPLES - JUDGED..];
    let shares: [f64; SENDERS] =
        std::array::from_fn(|i| judged.iter().map(|it| it[i]).sum::<f64>() / JUDGED as f64);
    let utilisation: f64 = shares.iter().sum();
    let distance = |share: &f64| (share * SENDERS as f64 / utilisation - 1.0).abs();
    let (unevenness, dropped) = (
        shares.iter().map(distance).fold(0.0, f64::max),
        switch.dropped + total("overflows"),
    );
    Ok(Incast {
        meets_target: unevenness <= 0.1 && utilisation >= 0.9 && dropped == 0,
        resends: total("resends"),
        rate_cuts: total("rate_cuts"),
        marked: switch.marked,
        pauses: switch.pauses,
        longest_queue: switch.longest_queue,
        shares,
        unevenness,
        utilisation,
        dropped,
        samples,
    })
}

impl Incast {
    /// The rates over time, as an SVG.
    pub fn render(&self, width: usize, cycles: u64, mhz: f64) -> String {
        let styles = [
            r##"stroke="#1f6fd0" stroke-width="2""##,
            r##"stroke="#f2a93b" stroke-width="2""##,
            r##"stroke="#2e8b57" stroke-width="2""##,
            r##"stroke="#8e44ad" stroke-width="2""##,
        ];
        let (gbps, ms) = (width as f64 * mhz / 1e3, cycles as f64 / mhz / 1e3);
        let curve = |label: String, style, share: &dyn Fn(&[f64; SENDERS]) -> f64| {
            let point = |(i, it)| ((i as f64 + 0.5) * ms / SAMPLES as f64, gbps * share(it));
            Curve {
                label,
                style,
                points: self.samples.iter().enumerate().map(point).collect(),
            }
        };
        let sender =
            |(i, style): (usize, _)| curve(format!("sender {}", i + 1), style, &|it| it[i]);
        let mut curves = Vec::from_iter(styles.into_iter().enumerate().map(sender));
        curves.push(curve(
            "all".into(),
            r##"stroke="#555" stroke-width="1""##,
            &|it| it.iter().sum(),
        ));
        let ticks = (1..10).map(|tenth| f64::from(tenth) * ms / 10.0);
        let axis = Axis {
            label: "Milliseconds",
            ticks: ticks.map(|at| (at, format!("{at:.1}"))).collect(),
            is_linear: true,
        };
        let note =
            format!("Five engines of {width} bits in Verilator, at an assumed clock of {mhz} MHz");
        let mut svg = String::new();
        draw(
            &mut svg,
            "Four senders into one receiver",
            &note,
            &axis,
            &curves,
        )
        .expect("a string takes any text");
        svg
    }
}
