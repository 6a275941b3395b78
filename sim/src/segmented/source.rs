//! The driver of a segmented bus.

use std::collections::VecDeque;
use std::mem;

use super::{Ports, SEGMENT_BYTES};
use crate::stream::{Frame, Pace, Pacer, Source, Timing};
use crate::{Noise, Simulator};

/// How a frame that is not packed breaks the framing, as this bus has no `tkeep` to break.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    /// This segment is disabled.
    Hole(usize),
    /// An empty segment follows the data.
    EmptyEnd,
    NoStart,
    /// The next packet's start mark has to end it.
    NoEnd,
    /// It starts in a pair whose header ports are taken.
    SharedPair,
}

/// A packet that has begun to go in.
struct Sending {
    fault: Option<Fault>,
    segments: usize,
    done: usize,
    starts_a_pair: bool,
}

/// Packs a bus tightly, or with a pausing [`Pace`] leaves gaps between packets too. Random bits
/// stand wherever the protocol gives a signal no meaning.
pub struct SegmentSource {
    ports: Ports,
    pacer: Pacer,
    noise: Noise,
    queue: VecDeque<(Frame, Timing)>,
    sent: VecDeque<Timing>,
    sending: Option<Sending>,
    /// For each packet in the beat on offer, whether it starts there and whether it ends there.
    offer: Option<Vec<(bool, bool)>>,
    was_idle: bool,
}

impl SegmentSource {
    pub fn new(ports: Ports, pace: Pace, mut noise: Noise) -> Self {
        Self {
            ports,
            pacer: Pacer::new(pace, noise.fork()),
            noise,
            queue: VecDeque::new(),
            sent: VecDeque::new(),
            sending: None,
            offer: None,
            was_idle: false,
        }
    }

    fn scramble(&mut self, sim: &mut Simulator) {
        let ports = &self.ports;
        let marks = [ports.enable, ports.start, ports.end];
        for vector in ports.with_start().chain(ports.with_end()).chain(marks) {
            sim.scramble(vector.signal, &mut self.noise);
        }
        sim.scramble(ports.data, &mut self.noise);
        sim.set(ports.valid, 0);
    }

    /// Begins the packet at `index` of the queue in `lane`, unless that lane is to stay empty.
    fn begin(&mut self, index: usize, lane: usize, pair_is_taken: bool) -> Option<Sending> {
        let (frame, _) = self.queue.get(index)?;
        let user_side = self.ports.is_user_side();
        let is_sound = |frame: &Frame| frame.is_packed() && (user_side || !frame.data.is_empty());
        let segments = frame.data.len().div_ceil(SEGMENT_BYTES).max(1);
        let next_is_sound = self
            .queue
            .get(index + 1)
            .is_some_and(|next| is_sound(&next.0));
        let fault = match frame.holes.first().map(|at| at / SEGMENT_BYTES) {
            _ if is_sound(frame) => None,
            // Such a packet loses its sideband.
            _ if pair_is_taken && self.ports.sideband.is_none() => Some(Fault::SharedPair),
            None if user_side => Some(Fault::EmptyEnd),
            Some(hole) if (1..segments - 1).contains(&hole) => Some(Fault::Hole(hole)),
            _ if !user_side && !frame.error && next_is_sound && self.noise.below(2) == 0 => {
                Some(Fault::NoEnd)
            }
            _ => Some(Fault::NoStart),
        };
        let has_gap = self.noise.below(100) < self.pacer.pace.percent.min(50).into();
        if has_gap || pair_is_taken && fault != Some(Fault::SharedPair) {
            return None;
        }
        Some(Sending {
            fault,
            segments: segments + usize::from(fault == Some(Fault::EmptyEnd)),
            done: 0,
            starts_a_pair: lane.is_multiple_of(2),
        })
    }

    fn put(&self, sim: &mut Simulator, lane: usize, frame: &Frame, sending: &Sending) {
        let ports = &self.ports;
        let Sending { fault, done, .. } = *sending;

        let (first, last) = (done == 0, done + 1 == sending.segments);
        let bytes = frame.data.get(done * SEGMENT_BYTES..).unwrap_or_default();
        let bytes = &bytes[..bytes.len().min(SEGMENT_BYTES)];
        sim.update(ports.data, |data| {
            data[lane * SEGMENT_BYTES..][..bytes.len()].copy_from_slice(bytes);
        });
        if fault == Some(Fault::Hole(done)) {
            return;
        }
        let (start, end) = (fault != Some(Fault::NoStart), fault != Some(Fault::NoEnd));
        ports.enable.set(sim, lane, true);
        ports.start.set(sim, lane, first && start);
        ports.end.set(sim, lane, last && end);
        let has_pair = first && fault != Some(Fault::SharedPair);
        let leading = ports.leading.iter().filter(|_| has_pair);
        for (name, vector) in leading.chain(ports.trailing.iter().filter(|_| last)) {
            if let Some(&value) = frame.fields.get(name) {
                vector.set(sim, lane, value);
            }
        }
        if let Some(sideband) = ports.sideband.filter(|_| first) {
            sideband.set_bytes(sim, lane, &frame.sideband);
        }
        if last && end {
            let empty = SEGMENT_BYTES - bytes.len();
            ports.empty.set(sim, lane, empty as u8);
            if let Some(error) = ports.error {
                error.set(sim, lane, frame.error);
            }
        }
    }

    /// Puts the next beat over the random bits.
    fn fill(&mut self, sim: &mut Simulator) -> Vec<(bool, bool)> {
        let user_side = self.ports.is_user_side();
        let mut packets = Vec::from_iter(self.sending.as_ref().map(|_| (false, false)));
        let (mut started_in, mut skips) = (None, false);
        sim.set(self.ports.valid, 1);
        sim.set(self.ports.enable.signal, 0);
        for lane in 0..self.ports.segments {
            if self.sending.is_none() && !mem::take(&mut skips) {
                let pair_is_taken = user_side && started_in == Some(lane / 2);
                self.sending = self.begin(packets.len(), lane, pair_is_taken);
                if self.sending.is_some() {
                    packets.push((true, false));
                    started_in = Some(lane / 2);
                }
            }
            let Some(mut sending) = self.sending.take() else {
                continue;
            };
            let index = packets.len() - 1;
            self.put(sim, lane, &self.queue[index].0, &sending);
            sending.done += 1;
            if sending.done < sending.segments {
                self.sending = Some(sending);
                continue;
            }
            packets[index].1 = true;
            // Keeping to the pairs must not cost the builder any bandwidth either.
            let may_skip = user_side && sending.starts_a_pair && lane.is_multiple_of(2);
            skips = may_skip && self.noise.below(4) == 0;
        }
        packets
    }
}

impl Source for SegmentSource {
    fn push(&mut self, frame: Frame) {
        self.queue.push_back((frame, Timing::default()));
    }

    fn queued(&self) -> usize {
        self.queue.len()
    }

    fn drive(&mut self, sim: &mut Simulator) {
        if self.offer.is_some() {
            return;
        }
        self.scramble(sim);
        if self.pacer.pauses() || self.queue.is_empty() {
            self.was_idle = true;
            return;
        }
        let packets = self.fill(sim);
        for ((_, timing), &(first, last)) in self.queue.iter_mut().zip(&packets) {
            if first {
                timing.offered = sim.cycle();
            }
            if mem::take(&mut self.was_idle) {
                timing.idled.mark(first, last);
            }
        }
        self.offer = Some(packets);
    }

    fn sample(&mut self, sim: &Simulator) -> bool {
        let Some(packets) = &self.offer else {
            return false;
        };
        if !sim.is_high(self.ports.ready) {
            // A stall counts once, against the oldest packet in the beat.
            if let Some(&(first, last)) = packets.first() {
                self.queue[0].1.stalled.mark(first, last);
            }
            return false;
        }
        for (first, last) in self.offer.take().into_iter().flatten() {
            let timing = &mut self.queue[0].1;
            if first {
                timing.first = sim.cycle();
            }
            if last {
                timing.last = sim.cycle();
                self.sent.push_back(*timing);
                self.queue.pop_front();
            }
        }
        true
    }

    fn pop(&mut self) -> Option<Timing> {
        self.sent.pop_front()
    }

    fn clear(&mut self, sim: &mut Simulator) {
        self.queue.clear();
        self.sent.clear();
        (self.sending, self.offer) = (None, None);
        self.scramble(sim);
    }
}
