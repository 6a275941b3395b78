//! AXI4-Stream with one packet per beat at most.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::stream::{Frame, Pace, Pacer, Sink, Source, Timing};
use crate::{Error, Noise, Signal, Simulator};

/// A packet longer than this has lost its `tlast`.
pub(crate) const MAX_FRAME_BYTES: usize = 1 << 21;

/// The ports of one stream.
#[derive(Clone, Debug)]
pub struct Ports {
    data: Signal,
    keep: Signal,
    valid: Signal,
    ready: Signal,
    last: Signal,
    user: Option<Signal>,
    sideband: Option<Signal>,
    /// Valid with the first beat.
    leading: Vec<(Arc<str>, Signal)>,
    /// Valid with the last beat.
    trailing: Vec<(Arc<str>, Signal)>,
}

impl Ports {
    /// The stream whose ports are `{stream}_tdata` and so on.
    pub fn find(sim: &Simulator, stream: &str) -> Result<Self, Error> {
        let signal = |name| sim.signal(&format!("{stream}_{name}"));
        let (data, keep) = (signal("tdata")?, signal("tkeep")?);
        if data.width() != 8 * keep.width() {
            return Err(Error::Port(format!(
                "{stream}_tkeep has {} bits for {} of {stream}_tdata",
                keep.width(),
                data.width()
            )));
        }
        Ok(Self {
            data,
            keep,
            valid: signal("tvalid")?,
            ready: signal("tready")?,
            last: signal("tlast")?,
            user: signal("tuser").ok(),
            sideband: None,
            leading: Vec::new(),
            trailing: Vec::new(),
        })
    }

    /// Adds, as fields, the ports that start with `prefix` and belong to no stream. Those named
    /// in `trailing` go with the last beat, the others and `{prefix}sideband` with the first.
    pub fn with_fields(mut self, sim: &Simulator, prefix: &str, trailing: &[&str]) -> Self {
        let is_input = |name: &str| sim.ports().iter().any(|p| p.name == name && p.is_input);
        let inwards = is_input(sim.name(self.data));
        for port in sim.ports().iter().filter(|port| port.is_input == inwards) {
            let (Some(name), Ok(signal)) = (port.name.strip_prefix(prefix), sim.signal(&port.name))
            else {
                continue;
            };
            let stream_signals = ["_tdata", "_tkeep", "_tvalid", "_tready", "_tlast", "_tuser"];
            if name == "sideband" {
                self.sideband = Some(signal);
            } else if trailing.contains(&name) {
                self.trailing.push((name.into(), signal));
            } else if !stream_signals.iter().any(|end| name.ends_with(end))
                && !name.starts_with("axil_")
                && !name.ends_with("_sideband")
            {
                self.leading.push((name.into(), signal));
            }
        }
        self
    }

    /// Takes the sideband from the port `name`, if there is one.
    pub fn with_sideband(mut self, sim: &Simulator, name: &str) -> Self {
        self.sideband = sim.signal(name).ok();
        self
    }

    fn with_first_beat(&self) -> impl Iterator<Item = Signal> {
        let fields = self.leading.iter().map(|&(_, signal)| signal);
        fields.chain(self.sideband)
    }

    fn with_last_beat(&self) -> impl Iterator<Item = Signal> {
        let fields = self.trailing.iter().map(|&(_, signal)| signal);
        fields.chain(self.user)
    }
}

/// Drives a stream, with random bits wherever the protocol gives a signal no meaning.
pub struct AxisSource {
    ports: Ports,
    pacer: Pacer,
    noise: Noise,
    queue: VecDeque<Frame>,
    sent: VecDeque<Timing>,
    timing: Timing,
    beat: usize,
    offering: bool,
    was_idle: bool,
}

impl AxisSource {
    pub fn new(ports: Ports, pace: Pace, mut noise: Noise) -> Self {
        Self {
            ports,
            pacer: Pacer::new(pace, noise.fork()),
            noise,
            queue: VecDeque::new(),
            sent: VecDeque::new(),
            timing: Timing::default(),
            beat: 0,
            offering: false,
            was_idle: false,
        }
    }

    fn scramble(&mut self, sim: &mut Simulator) {
        let ports = &self.ports;
        let signals = ports.with_first_beat().chain(ports.with_last_beat());
        for signal in signals.chain([ports.data, ports.keep, ports.last]) {
            sim.scramble(signal, &mut self.noise);
        }
        sim.set(ports.valid, 0);
    }

    /// Puts the current beat over the random bits, and says whether it is the last.
    fn offer(&self, sim: &mut Simulator, frame: &Frame) -> bool {
        let ports = &self.ports;
        let lanes = ports.keep.width();
        let beats = frame.data.len().div_ceil(lanes).max(1) + usize::from(frame.empty_beat);
        let last = self.beat + 1 == beats;
        let start = self.beat * lanes;
        let bytes = frame.data.get(start..).unwrap_or_default();
        let bytes = &bytes[..bytes.len().min(lanes)];
        sim.update(ports.data, |data| {
            data[..bytes.len()].copy_from_slice(bytes);
        });
        sim.update(ports.keep, |keep| {
            for (index, byte) in keep.iter_mut().enumerate() {
                *byte = !(0xff00u16 >> (8 - bytes.len().saturating_sub(8 * index).min(8))) as u8;
            }
            let holes = frame.holes.iter().filter_map(|at| at.checked_sub(start));
            for lane in holes.filter(|&lane| lane < lanes) {
                keep[lane / 8] &= !(1 << (lane % 8));
            }
        });
        sim.set(ports.valid, 1);
        sim.set(ports.last, last.into());
        let leading = ports.leading.iter().filter(|_| self.beat == 0);
        for (name, signal) in leading.chain(ports.trailing.iter().filter(|_| last)) {
            if let Some(&value) = frame.fields.get(name) {
                sim.set(*signal, value);
            }
        }
        if let Some(sideband) = ports.sideband.filter(|_| self.beat == 0) {
            sim.set_bytes(sideband, &frame.sideband);
        }
        if let Some(user) = ports.user.filter(|_| last) {
            sim.set(user, frame.error.into());
        }
        last
    }
}

impl Source for AxisSource {
    fn push(&mut self, frame: Frame) {
        self.queue.push_back(frame);
    }

    fn queued(&self) -> usize {
        self.queue.len()
    }

    fn drive(&mut self, sim: &mut Simulator) {
        if self.offering {
            return;
        }
        self.scramble(sim);
        let paused = self.pacer.pauses();
        let Some(frame) = self.queue.front().filter(|_| !paused) else {
            self.was_idle = true;
            return;
        };
        let last = self.offer(sim, frame);
        self.offering = true;
        if self.beat == 0 {
            self.timing.offered = sim.cycle();
        }
        if mem::take(&mut self.was_idle) {
            self.timing.idled.mark(self.beat == 0, last);
        }
    }

    fn sample(&mut self, sim: &Simulator) -> bool {
        if !self.offering {
            return false;
        }
        let last = sim.is_high(self.ports.last);
        if !sim.is_high(self.ports.ready) {
            self.timing.stalled.mark(self.beat == 0, last);
            return false;
        }
        if self.beat == 0 {
            self.timing.first = sim.cycle();
        }
        self.offering = false;
        self.beat += 1;
        if last {
            self.timing.last = sim.cycle();
            self.sent.push_back(mem::take(&mut self.timing));
            self.queue.pop_front();
            self.beat = 0;
        }
        true
    }

    fn pop(&mut self) -> Option<Timing> {
        self.sent.pop_front()
    }

    fn clear(&mut self, sim: &mut Simulator) {
        self.queue.clear();
        self.sent.clear();
        self.timing = Timing::default();
        (self.beat, self.offering) = (0, false);
        self.scramble(sim);
    }
}

/// Collects a stream, and fails when a beat that waits is withdrawn or changed.
pub struct AxisSink {
    ports: Ports,
    pacer: Pacer,
    done: VecDeque<(Frame, Timing)>,
    frame: Frame,
    timing: Timing,
    beat: usize,
    /// The beat that was offered and not taken.
    waiting: Option<Vec<(Signal, Vec<u8>)>>,
    was_idle: bool,
}

impl AxisSink {
    pub fn new(ports: Ports, pace: Pace, noise: Noise) -> Self {
        Self {
            ports,
            pacer: Pacer::new(pace, noise),
            done: VecDeque::new(),
            frame: Frame::default(),
            timing: Timing::default(),
            beat: 0,
            waiting: None,
            was_idle: false,
        }
    }

    fn hold(&self, sim: &Simulator, last: bool) -> Vec<(Signal, Vec<u8>)> {
        let ports = &self.ports;
        [ports.valid, ports.last, ports.keep, ports.data]
            .into_iter()
            .chain(ports.with_first_beat().filter(|_| self.beat == 0))
            .chain(ports.with_last_beat().filter(|_| last))
            .map(|signal| (signal, sim.bytes(signal).to_vec()))
            .collect()
    }

    fn check_held(&self, sim: &Simulator) -> Result<(), Error> {
        let keep = sim.bytes(self.ports.keep);
        for (signal, was) in self.waiting.iter().flatten() {
            let now = sim.bytes(*signal);
            let matters = |lane| *signal != self.ports.data || is_kept(keep, lane);
            if now != was && (0..now.len()).any(|lane| now[lane] != was[lane] && matters(lane)) {
                let name = sim.name(*signal);
                return Err(sim.violation(format!(
                    "{name} changed while its beat waited for {}",
                    sim.name(self.ports.ready)
                )));
            }
        }
        Ok(())
    }

    fn take_beat(&mut self, sim: &Simulator, last: bool) {
        let (ports, frame) = (&self.ports, &mut self.frame);
        let (data, keep) = (sim.bytes(ports.data), sim.bytes(ports.keep));
        let kept: usize = keep.iter().map(|byte| byte.count_ones() as usize).sum();
        let top = (0..data.len()).rev().find(|&lane| is_kept(keep, lane));
        let used = match last {
            true => top.map_or(0, |lane| lane + 1),
            false => data.len(),
        };
        if kept != used {
            let holes = (0..used).filter(|&lane| !is_kept(keep, lane));
            let start = frame.data.len();
            frame.holes.extend(holes.map(|lane| start + lane));
        }
        frame.data.extend_from_slice(&data[..used]);
        frame.empty_beat = used == 0 && self.beat > 0;

        let leading = ports.leading.iter().filter(|_| self.beat == 0);
        let fields = leading.chain(ports.trailing.iter().filter(|_| last));
        let values = fields.map(|(name, signal)| (name.clone(), sim.get(*signal)));
        frame.fields.extend(values);
        if let Some(sideband) = ports.sideband.filter(|_| self.beat == 0) {
            frame.sideband = sim.bytes(sideband).to_vec();
        }
        frame.error = last && ports.user.is_some_and(|user| sim.is_high(user));
    }
}

#[inline]
fn is_kept(keep: &[u8], lane: usize) -> bool {
    keep[lane / 8] >> (lane % 8) & 1 == 1
}

impl Sink for AxisSink {
    fn drive(&mut self, sim: &mut Simulator) {
        let unwilling = self.pacer.pace.waits_for_valid && self.waiting.is_none();
        let ready = !unwilling && !self.pacer.pauses();
        sim.set(self.ports.ready, ready.into());
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        self.check_held(sim)?;
        if !sim.is_high(self.ports.valid) {
            self.was_idle = true;
            return Ok(false);
        }
        let (first, last) = (self.beat == 0, sim.is_high(self.ports.last));
        if first && self.waiting.is_none() {
            self.timing.offered = sim.cycle();
        }
        if mem::take(&mut self.was_idle) {
            self.timing.idled.mark(first, last);
        }
        if !sim.is_high(self.ports.ready) {
            self.timing.stalled.mark(first, last);
            if self.waiting.is_none() {
                self.waiting = Some(self.hold(sim, last));
            }
            return Ok(false);
        }
        self.waiting = None;
        if first {
            self.timing.first = sim.cycle();
        }
        self.take_beat(sim, last);
        self.beat += 1;
        if last {
            self.timing.last = sim.cycle();
            let packet = (mem::take(&mut self.frame), mem::take(&mut self.timing));
            self.done.push_back(packet);
            self.beat = 0;
        } else if self.frame.data.len() > MAX_FRAME_BYTES {
            let last = sim.name(self.ports.last);
            return Err(sim.violation(format!("{MAX_FRAME_BYTES} bytes came without {last}")));
        }
        Ok(true)
    }

    fn pop(&mut self) -> Option<(Frame, Timing)> {
        self.done.pop_front()
    }

    fn is_mid_packet(&self) -> bool {
        self.beat > 0 || self.waiting.is_some()
    }

    fn clear(&mut self) {
        self.done.clear();
        (self.frame, self.timing) = Default::default();
        (self.beat, self.waiting) = (0, None);
    }
}
