//! One direction of a cable that drops, repeats, reorders and corrupts frames.

use std::collections::VecDeque;

use crate::Noise;

/// A late frame is overtaken by at most so many.
const MOST_OVERTAKERS: u64 = 8;

/// Of a million frames, how many meet each fault. The default is a sound cable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    pub drop: u32,
    /// The copy comes at once, or late.
    pub repeat: u32,
    pub reorder: u32,
    /// One bit is flipped.
    pub corrupt: u32,
}

impl Faults {
    /// The same rate for all four.
    pub fn each(per_million: u32) -> Self {
        Self {
            drop: per_million,
            repeat: per_million,
            reorder: per_million,
            corrupt: per_million,
        }
    }
}

pub struct Cable {
    pub faults: Faults,
    /// How many frames have met each.
    pub struck: Faults,
    noise: Noise,
    /// Frames that are held back, and how many more will overtake each.
    late: Vec<(u64, Vec<u8>)>,
    arrived: VecDeque<Vec<u8>>,
}

impl Cable {
    pub fn new(faults: Faults, noise: Noise) -> Self {
        Self {
            faults,
            struck: Faults::default(),
            noise,
            late: Vec::new(),
            arrived: VecDeque::new(),
        }
    }

    pub fn push(&mut self, mut frame: Vec<u8>) {
        let noise = &mut self.noise;
        let mut strikes = |rate: u32, count: &mut u32| {
            let is_struck = noise.below(1_000_000) < rate.into();
            *count = count.saturating_add(is_struck.into());
            is_struck
        };
        let (faults, struck) = (self.faults, &mut self.struck);
        if strikes(faults.drop, &mut struck.drop) {
            return;
        }
        let is_repeated = strikes(faults.repeat, &mut struck.repeat);
        let is_late = strikes(faults.reorder, &mut struck.reorder);
        let is_corrupt = !frame.is_empty() && strikes(faults.corrupt, &mut struck.corrupt);
        self.late.iter_mut().for_each(|(left, _)| *left -= 1);
        if is_repeated {
            self.late
                .push((noise.below(MOST_OVERTAKERS), frame.clone()));
        }
        if is_corrupt {
            let bit = noise.below(8 * frame.len() as u64) as usize;
            frame[bit / 8] ^= 1 << (bit % 8);
        }
        match is_late {
            true => self.late.push((1 + noise.below(MOST_OVERTAKERS), frame)),
            false => self.arrived.push_back(frame),
        }
        let due = self.late.extract_if(.., |(left, _)| *left == 0);
        self.arrived.extend(due.map(|(_, frame)| frame));
    }

    /// Lets the late frames arrive, when no more are coming to overtake them.
    pub fn flush(&mut self) {
        self.arrived
            .extend(self.late.drain(..).map(|(_, frame)| frame));
    }

    pub fn pop(&mut self) -> Option<Vec<u8>> {
        self.arrived.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What arrives of 1,000 frames, each of which is its number, twice.
    fn carry(change: fn(&mut Faults) -> &mut u32) -> (Vec<[u16; 2]>, usize) {
        let mut cable = Cable::new(Faults::default(), Noise::new(1));
        *change(&mut cable.faults) = 100_000;
        (0..1000u16).for_each(|number| cable.push(number.to_le_bytes().repeat(2)));
        cable.flush();
        let frames = std::iter::from_fn(|| cable.pop());
        let halves = |it: Vec<u8>| [0, 2].map(|at| u16::from_le_bytes([it[at], it[at + 1]]));
        let frames = frames.map(halves).collect();
        let struck = *change(&mut cable.struck) as usize;
        assert!((70..130).contains(&struck));
        (frames, struck)
    }

    #[test]
    fn each_fault_does_its_own_harm() {
        let (frames, struck) = carry(|faults| &mut faults.drop);
        assert!(frames.is_sorted() && frames.len() == 1000 - struck);

        let (frames, struck) = carry(|faults| &mut faults.repeat);
        assert_eq!(frames.len(), 1000 + struck);

        let (mut frames, _) = carry(|faults| &mut faults.reorder);
        assert!(!frames.is_sorted());
        frames.sort_unstable();
        assert!(frames.iter().map(|frame| frame[0]).eq(0..1000));

        let (frames, struck) = carry(|faults| &mut faults.corrupt);
        let flipped = frames.iter().map(|[a, b]| (a ^ b).count_ones() as usize);
        assert_eq!(flipped.sum::<usize>(), struck);
    }
}
