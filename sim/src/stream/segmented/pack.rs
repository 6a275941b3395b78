//! From packets to the beats of a segmented bus.

use std::mem;

use super::ports::{Ports, SEGMENT_BYTES};
use crate::Simulator;
use crate::handshake::Offer;
use crate::stream::frame::Frame;
use crate::stream::shape::{Packets, Piece};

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
pub struct Sending {
    fault: Option<Fault>,
    segments: usize,
    done: usize,
    starts_a_pair: bool,
}

impl Ports {
    /// Begins the packet at `index` of the queue in `lane`, unless that lane is to stay empty.
    fn begin(
        &self,
        offer: &mut Offer,
        queue: &Packets,
        index: usize,
        lane: usize,
        pair_is_taken: bool,
    ) -> Option<Sending> {
        let (frame, _) = queue.get(index)?;
        let user_side = self.is_user_side();
        let is_sound = |frame: &Frame| frame.is_packed() && (user_side || !frame.data.is_empty());
        let segments = frame.data.len().div_ceil(SEGMENT_BYTES).max(1);
        let next_is_sound = queue.get(index + 1).is_some_and(|next| is_sound(&next.0));
        let fault = match frame.holes.first().map(|at| at / SEGMENT_BYTES) {
            _ if is_sound(frame) => None,
            // Such a packet loses its sideband.
            _ if pair_is_taken && self.beside.sideband.is_none() => Some(Fault::SharedPair),
            None if user_side => Some(Fault::EmptyEnd),
            Some(hole) if (1..segments - 1).contains(&hole) => Some(Fault::Hole(hole)),
            _ if !user_side && !frame.error && next_is_sound && offer.noise.below(2) == 0 => {
                Some(Fault::NoEnd)
            }
            _ => Some(Fault::NoStart),
        };
        let has_gap = offer.noise.below(100) < offer.pacer.pace.percent.min(50).into();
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
        let Sending { fault, done, .. } = *sending;

        let (first, last) = (done == 0, done + 1 == sending.segments);
        let bytes = frame.data.get(done * SEGMENT_BYTES..).unwrap_or_default();
        let bytes = &bytes[..bytes.len().min(SEGMENT_BYTES)];
        sim.update(self.data, |data| {
            data[lane * SEGMENT_BYTES..][..bytes.len()].copy_from_slice(bytes);
        });
        if fault == Some(Fault::Hole(done)) {
            return;
        }
        let (start, end) = (fault != Some(Fault::NoStart), fault != Some(Fault::NoEnd));
        self.enable.set(sim, lane, true);
        self.start.set(sim, lane, first && start);
        self.end.set(sim, lane, last && end);
        let has_pair = first && fault != Some(Fault::SharedPair);
        self.beside.put_fields(sim, lane, frame, has_pair, last);
        self.beside.put_marks(sim, lane, frame, first, last && end);
        if last && end {
            self.empty
                .set(sim, lane, (SEGMENT_BYTES - bytes.len()) as u8);
        }
    }

    /// Puts a beat that goes on with `open`, and returns the packet that it leaves unfinished.
    pub fn fill(
        &self,
        sim: &mut Simulator,
        offer: &mut Offer,
        queue: &Packets,
        pieces: &mut Vec<Piece>,
        mut open: Option<Sending>,
    ) -> Option<Sending> {
        let user_side = self.is_user_side();
        let piece = |first| Piece { first, last: false };
        pieces.extend(open.as_ref().map(|_| piece(false)));
        let (mut started_in, mut skips) = (None, false);
        sim.set(self.enable.signal, 0);
        for lane in 0..self.segments {
            if open.is_none() && !mem::take(&mut skips) {
                let pair_is_taken = user_side && started_in == Some(lane / 2);
                open = self.begin(offer, queue, pieces.len(), lane, pair_is_taken);
                if open.is_some() {
                    pieces.push(piece(true));
                    started_in = Some(lane / 2);
                }
            }
            let Some(mut sending) = open.take() else {
                continue;
            };
            let index = pieces.len() - 1;
            self.put(sim, lane, &queue[index].0, &sending);
            sending.done += 1;
            if sending.done < sending.segments {
                open = Some(sending);
                continue;
            }
            pieces[index].last = true;
            // Keeping to the pairs must not cost the builder any bandwidth either.
            let may_skip = user_side && sending.starts_a_pair && lane.is_multiple_of(2);
            skips = may_skip && offer.noise.below(4) == 0;
        }
        open
    }
}
