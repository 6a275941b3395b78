//! The frames that are due on a port's bypass, and which of them it may lose.

use std::collections::VecDeque;

use ibforge_sim::stream::Frame;

use crate::dut::Target;

struct Due {
    index: u64,
    frame: Frame,
    beats: usize,
    may_be_lost: bool,
}

pub struct Bypass {
    beat_bytes: usize,
    /// The size of the buffer, in beats.
    capacity: usize,
    due: VecDeque<Due>,
    /// The beats of `due`, which is the most that the buffer can be holding.
    held: usize,
    pub overflows: u32,
}

/// The bytes in holes are undefined.
fn is_same(a: &Frame, b: &Frame) -> bool {
    let marks = |frame: &Frame| (frame.data.len(), frame.error, frame.empty_beat);
    let mut bytes = a.data.iter().zip(&b.data).enumerate();
    (marks(a), &a.holes, &a.sideband) == (marks(b), &b.holes, &b.sideband)
        && bytes.all(|(at, (ours, theirs))| ours == theirs || a.holes.contains(&at))
}

impl Bypass {
    pub fn new(target: &Target) -> Self {
        Self {
            beat_bytes: target.bus_bytes(),
            capacity: target.config.rx_buffer / target.bus_bytes(),
            due: VecDeque::new(),
            held: 0,
            overflows: 0,
        }
    }

    /// Notes a frame that is about to go in.
    pub fn expect(&mut self, index: u64, frame: Frame) {
        let beats = frame.data.len().div_ceil(self.beat_bytes).max(1);
        let beats = beats + usize::from(frame.empty_beat);
        self.held += beats;
        // Of two equal frames, nothing tells which one was lost.
        let is_twin = |due: &Due| due.may_be_lost && is_same(&due.frame, &frame);
        let may_be_lost = self.held > self.capacity || self.due.iter().any(is_twin);
        self.due.push_back(Due {
            index,
            frame,
            beats,
            may_be_lost,
        });
    }

    /// Says whether the frame was due. The error is an earlier one that was lost without cause.
    pub fn came_out(&mut self, frame: &Frame) -> Result<bool, u64> {
        let Some(at) = self.due.iter().position(|due| is_same(&due.frame, frame)) else {
            return Ok(false);
        };
        self.lose(at)?;
        self.held -= self.due.pop_front().map_or(0, |due| due.beats);
        Ok(true)
    }

    /// Takes all that has not come out as lost.
    pub fn close(&mut self) -> Result<(), u64> {
        self.lose(self.due.len())
    }

    fn lose(&mut self, count: usize) -> Result<(), u64> {
        for due in self.due.drain(..count) {
            if !due.may_be_lost {
                return Err(due.index);
            }
            self.held -= due.beats;
            self.overflows += 1;
        }
        Ok(())
    }
}
