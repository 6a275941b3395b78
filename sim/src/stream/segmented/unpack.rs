//! From the beats of a segmented bus to packets.

use super::ports::{Ports, SEGMENT_BYTES};
use crate::handshake::Snapshot;
use crate::stream::shape::{Assembly, MAX_FRAME_BYTES};
use crate::{Error, Simulator};

impl Ports {
    fn bytes<'a>(&self, sim: &'a Simulator, lane: usize) -> &'a [u8] {
        let empty = match self.end.is_high(sim, lane) {
            true => self.empty.get(sim, lane) as usize,
            false => 0,
        };
        &sim.bytes(self.data)[lane * SEGMENT_BYTES..][..SEGMENT_BYTES.saturating_sub(empty)]
    }

    pub fn hold(&self, sim: &Simulator, held: &mut Snapshot) {
        held.add_whole(sim, self.enable.signal);
        for lane in (0..self.segments).filter(|&lane| self.enable.is_high(sim, lane)) {
            let (first, last) = (self.start.is_high(sim, lane), self.end.is_high(sim, lane));
            let vectors = [self.start, self.end]
                .into_iter()
                .chain(self.beside.ports(first, last))
                .chain(last.then_some(self.empty));
            vectors.for_each(|vector| vector.hold(sim, lane, held));
            held.add(self.data, self.bytes(sim, lane));
        }
    }

    /// `open` is the length so far of the packet that this segment must continue.
    fn check_framing(
        &self,
        sim: &Simulator,
        lane: usize,
        open: Option<usize>,
    ) -> Result<(), Error> {
        let after_gap = lane > 0 && !self.enable.is_high(sim, lane - 1);
        let (enabled, starts) = (
            self.enable.is_high(sim, lane),
            self.start.is_high(sim, lane),
        );
        let (port, fault) = match (enabled, open.is_some(), starts) {
            (false, false, _) => return Ok(()),
            (false, true, _) => (self.enable, "is low inside a packet"),
            (_, true, true) => (self.start, "is high inside a packet"),
            (_, false, false) => (self.start, "is missing"),
            _ if after_gap && self.is_gapless => (self.start, "follows a gap"),
            _ if open > Some(MAX_FRAME_BYTES) => (self.end, "is long overdue"),
            _ if self.end.is_high(sim, lane)
                && self.empty.get(sim, lane) > SEGMENT_BYTES as u128 =>
            {
                (self.empty, "is over 16")
            }
            _ => return Ok(()),
        };
        let port = sim.name(port.signal);
        Err(sim.violation(format!("{port} of segment {lane} {fault}")))
    }

    pub fn unpack(&self, sim: &Simulator, assembly: &mut Assembly) -> Result<(), Error> {
        if sim.get(self.enable.signal) == 0 {
            let valid = sim.name(self.handshake.valid);
            return Err(sim.violation(format!("{valid} is high with no segment enabled")));
        }
        for lane in 0..self.segments {
            let open = assembly.open.as_ref().map(|(frame, _)| frame.data.len());
            self.check_framing(sim, lane, open)?;
            if !self.enable.is_high(sim, lane) {
                assembly.was_idle = true;
                continue;
            }
            let (first, last) = (open.is_none(), self.end.is_high(sim, lane));
            let (frame, bytes) = (assembly.frame(sim), self.bytes(sim, lane));
            frame.data.extend_from_slice(bytes);
            frame.empty_beat = bytes.is_empty() && !first;
            self.beside.take(sim, lane, frame, first, last);
            if last || lane + 1 == self.segments {
                assembly.end_piece(sim, last);
            }
        }
        Ok(())
    }
}
