//! Which frames a port's bypass may lose: those that may have found its buffer full.

use ibforge_sim::stream::Frame;

use crate::dut::Target;
use crate::mismatch::{Fault, check_frame, is_same_frame};
use crate::scoreboard::{Due, Scoreboard};

pub struct Bypass {
    /// Each frame with the number of beats that went in before it.
    pub due: Scoreboard<(Frame, usize)>,
    beats_in: usize,
    beat_bytes: usize,
    /// The size of the buffer, in beats.
    capacity: usize,
}

impl Bypass {
    pub fn new(target: &Target) -> Self {
        Self {
            due: Scoreboard::new("m_bypass_axis", 1),
            beats_in: 0,
            beat_bytes: target.bus_bytes(),
            capacity: target.config.rx_buffer / target.bus_bytes(),
        }
    }

    /// Notes a frame that is about to go in.
    pub fn expect(&mut self, index: u64, frame: Frame) {
        let (before, due) = (self.beats_in, self.due.flow(0));
        self.beats_in += frame.data.len().div_ceil(self.beat_bytes).max(1);
        self.beats_in += usize::from(frame.empty_beat);
        let most_held = self.beats_in - due.front().map_or(before, |oldest| oldest.item.1);
        // Of two equal frames, nothing tells which one was lost.
        let is_twin = |due: &Due<(Frame, _)>| due.may_be_lost && is_same_frame(&frame, &due.item.0);
        let may_be_lost = most_held > self.capacity || due.iter().any(is_twin);
        self.due.expect(0, Some(index), (frame, before)).may_be_lost = may_be_lost;
    }

    pub fn came_out(&mut self, frame: &Frame) -> Result<(), Fault> {
        let due = self.due.claim(|(due, _)| is_same_frame(frame, due))?;
        check_frame("m_bypass", frame, &due.item.0).map_err(|wrong| wrong.of(due.packet))
    }
}
