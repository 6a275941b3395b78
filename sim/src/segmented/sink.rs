//! The monitor of a segmented bus.

use std::collections::VecDeque;
use std::mem;

use super::{Ports, SEGMENT_BYTES};
use crate::axis::MAX_FRAME_BYTES;
use crate::stream::{Frame, Pace, Pacer, Sink, Timing};
use crate::{Error, Noise, Signal, Simulator};

/// The parts of a beat that have a meaning, each with its port.
type Beat = Vec<(Signal, Vec<u8>)>;

/// Collects a stream, and fails when the framing is wrong or a beat that waits is changed.
pub struct SegmentSink {
    ports: Ports,
    pacer: Pacer,
    done: VecDeque<(Frame, Timing)>,
    open: Option<(Frame, Timing)>,
    /// The beat that was offered and not taken, and since when.
    waiting: Option<(Beat, u64)>,
    was_idle: bool,
}

impl SegmentSink {
    pub fn new(ports: Ports, pace: Pace, noise: Noise) -> Self {
        Self {
            ports,
            pacer: Pacer::new(pace, noise),
            done: VecDeque::new(),
            open: None,
            waiting: None,
            was_idle: false,
        }
    }

    fn data<'a>(&self, sim: &'a Simulator, lane: usize) -> &'a [u8] {
        let ports = &self.ports;
        let empty = match ports.end.is_high(sim, lane) {
            true => ports.empty.get(sim, lane) as usize,
            false => 0,
        };
        &sim.bytes(ports.data)[lane * SEGMENT_BYTES..][..SEGMENT_BYTES.saturating_sub(empty)]
    }

    fn beat(&self, sim: &Simulator) -> Beat {
        let ports = &self.ports;
        let whole = |signal| (signal, sim.bytes(signal).to_vec());
        let mut beat = vec![whole(ports.valid), whole(ports.enable.signal)];
        for lane in (0..ports.segments).filter(|&lane| ports.enable.is_high(sim, lane)) {
            let (first, last) = (ports.start.is_high(sim, lane), ports.end.is_high(sim, lane));
            let vectors = [ports.start, ports.end]
                .into_iter()
                .chain(ports.with_start().filter(|_| first))
                .chain(ports.with_end().filter(|_| last));
            beat.extend(vectors.map(|vector| (vector.signal, vector.bytes(sim, lane))));
            beat.push((ports.data, self.data(sim, lane).to_vec()));
        }
        beat
    }

    fn check_held(&self, sim: &Simulator) -> Result<(), Error> {
        let Some((was, _)) = &self.waiting else {
            return Ok(());
        };
        match was
            .iter()
            .zip(self.beat(sim))
            .find(|(was, now)| *was != now)
        {
            None => Ok(()),
            Some(((signal, _), _)) => Err(sim.violation(format!(
                "{} changed while its beat waited for {}",
                sim.name(*signal),
                sim.name(self.ports.ready)
            ))),
        }
    }

    fn check_framing(&self, sim: &Simulator, lane: usize) -> Result<(), Error> {
        let ports = &self.ports;
        let (enabled, open) = (ports.enable.is_high(sim, lane), self.open.is_some());
        let after_gap = lane > 0 && !ports.enable.is_high(sim, lane - 1);
        let length = self.open.as_ref().map_or(0, |(frame, _)| frame.data.len());
        let (port, fault) = match (enabled, open, ports.start.is_high(sim, lane)) {
            (false, false, _) => return Ok(()),
            (false, true, _) => (ports.enable, "is low inside a packet"),
            (_, true, true) => (ports.start, "is high inside a packet"),
            (_, false, false) => (ports.start, "is missing"),
            _ if after_gap && ports.is_gapless => (ports.start, "follows a gap"),
            _ if length > MAX_FRAME_BYTES => (ports.end, "is long overdue"),
            _ if ports.end.is_high(sim, lane)
                && ports.empty.get(sim, lane) > SEGMENT_BYTES as u128 =>
            {
                (ports.empty, "is over 16")
            }
            _ => return Ok(()),
        };
        let port = sim.name(port.signal);
        Err(sim.violation(format!("{port} of segment {lane} {fault}")))
    }

    fn take_segment(&mut self, sim: &Simulator, lane: usize, offered: u64) {
        let (ports, data) = (&self.ports, self.data(sim, lane));
        let (first, last) = (self.open.is_none(), ports.end.is_high(sim, lane));
        let (frame, timing) = self.open.get_or_insert_default();
        frame.data.extend_from_slice(data);
        frame.empty_beat = data.is_empty() && !first;
        let leading = ports.leading.iter().filter(|_| first);
        let fields = leading.chain(ports.trailing.iter().filter(|_| last));
        let values = fields.map(|(name, vector)| (name.clone(), vector.get(sim, lane)));
        frame.fields.extend(values);
        if first {
            (timing.offered, timing.first) = (offered, sim.cycle());
            let sideband = ports.sideband.map(|vector| vector.bytes(sim, lane));
            frame.sideband = sideband.unwrap_or_default();
        }
        if !last && lane + 1 < ports.segments {
            return;
        }
        let starts_here = timing.first == sim.cycle();
        if mem::take(&mut self.was_idle) {
            timing.idled.mark(starts_here, last);
        }
        if offered != sim.cycle() {
            timing.stalled.mark(starts_here, last);
        }
        if last {
            timing.last = sim.cycle();
            frame.error = ports.error.is_some_and(|error| error.is_high(sim, lane));
            self.done.extend(self.open.take());
        }
    }
}

impl Sink for SegmentSink {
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
        if !sim.is_high(self.ports.ready) {
            if self.waiting.is_none() {
                self.waiting = Some((self.beat(sim), sim.cycle()));
            }
            return Ok(false);
        }
        let offered = self.waiting.take().map_or(sim.cycle(), |(_, since)| since);
        if sim.get(self.ports.enable.signal) == 0 {
            let valid = sim.name(self.ports.valid);
            return Err(sim.violation(format!("{valid} is high with no segment enabled")));
        }
        for lane in 0..self.ports.segments {
            self.check_framing(sim, lane)?;
            match self.ports.enable.is_high(sim, lane) {
                true => self.take_segment(sim, lane, offered),
                false => self.was_idle = true,
            }
        }
        Ok(true)
    }

    fn pop(&mut self) -> Option<(Frame, Timing)> {
        self.done.pop_front()
    }

    fn is_mid_packet(&self) -> bool {
        self.open.is_some() || self.waiting.is_some()
    }

    fn clear(&mut self) {
        self.done.clear();
        (self.open, self.waiting) = (None, None);
    }
}
