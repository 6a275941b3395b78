//! Rotation of a beat by the length of the headers.
//!
//! Header lengths differ by whole 4-byte words, so the rotator moves words; a link whose headers
//! end in mid-word adds a fixed rotation, which is only wiring.

use std::ops::Range;

use crate::blocks::timed::Timed;
use crate::protocol::layouts::Layouts;
use crate::rtl::{Expr, Module, bits_for, concat, lit, select, zeros};

/// Bits of data behind one copy of a select signal.
const SELECT_LOAD: usize = 64;

#[derive(Clone, Copy)]
pub enum Towards {
    LaneZero,
    HighLanes,
}

/// The rotations that a core's layouts need.
pub struct Shifts {
    bytes: usize,
    phase: usize,
    /// Header words modulo the bus's, sorted.
    words: Vec<usize>,
}

fn sorted(values: impl Iterator<Item = usize>) -> Vec<usize> {
    values
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

impl Shifts {
    pub fn new(layouts: &Layouts, bytes: usize) -> Self {
        let words = sorted(layouts.all.iter().map(|layout| layout.bytes() % bytes / 4));
        Self {
            bytes,
            phase: layouts.phase(),
            words,
        }
    }

    /// The least shift at which this lane of an aligned payload lies in the following beat of the packet.
    fn threshold(&self, lane: usize) -> Option<usize> {
        self.words
            .iter()
            .copied()
            .find(|words| lane + 4 * words + self.phase >= self.bytes)
    }

    /// Whether that is so at `shift`.
    pub fn wraps(&self, lane: usize, shift: &Expr) -> Expr {
        match self.threshold(lane) {
            None => zeros(1),
            Some(words) if words == self.words[0] => lit(1, 1),
            Some(words) => !shift.below(words),
        }
    }

    /// Runs of payload lanes that always wrap together.
    pub fn groups(&self) -> Vec<Range<usize>> {
        let lanes: Vec<usize> = (0..self.bytes).collect();
        let runs = lanes.chunk_by(|&a, &b| self.threshold(a) == self.threshold(b));
        runs.map(|run| run[0]..run[0] + run.len()).collect()
    }

    /// The bits of the shift that each stage of the rotator acts on. A LUT6 is a 4-to-1 multiplexer.
    fn digits(&self) -> Vec<Range<usize>> {
        let bits = (self.bytes / 4).ilog2() as usize;
        let cuts = if self.words.len() <= 4 {
            vec![0, bits]
        } else {
            vec![0, 2, bits]
        };
        cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    pub fn latency(&self) -> usize {
        self.digits().len()
    }

    /// `data` rotated by `shift`, which must be ready a stage earlier. The result of the last
    /// stage is not registered.
    pub fn rotate(&self, m: &Module, data: &Timed, shift: &Timed, towards: Towards) -> Timed {
        let turn = |data: &Expr, bytes: usize| {
            let cut = match towards {
                Towards::LaneZero => 8 * bytes,
                Towards::HighLanes => data.width() - 8 * bytes,
            };
            concat([data.above(cut), data.slice(0, cut)])
        };
        let mut rotated = data.map("rotated", |data| turn(data, self.phase));
        for (i, digit) in self.digits().into_iter().enumerate() {
            let stage = data.stage + i;
            let amounts = sorted(
                self.words
                    .iter()
                    .map(|words| (words % (1 << digit.end)) >> digit.start),
            );
            let value = shift
                .map("shift", |shift| shift.slice(digit.start, digit.len()))
                .at(m, stage - 1);
            let index = if amounts.iter().enumerate().all(|(i, &amount)| i == amount) {
                value
            } else {
                let bits = bits_for(amounts.len() - 1);
                let row = |amount| {
                    Some(lit(
                        bits,
                        amounts.iter().position(|&known| known == amount)?,
                    ))
                };
                m.table("rotation", &value, bits, row)
            };
            let source = match i {
                0 => rotated.value,
                _ => Timed::reg(m, "rotated", stage, rotated.value).value,
            };
            let options: Vec<Expr> = amounts
                .iter()
                .map(|amount| turn(&source, (4 * amount) << digit.start))
                .collect();
            // Each copy of the select serves one byte of every second word. Two outputs with inputs in
            // common then have different selects, and synthesis keeps each as one multiplexer.
            let top = digit.start + bits_for(amounts.len() - 1) - 1;
            let copies = (source.width() / SELECT_LOAD).clamp(1, 8);
            // A wide parser's selects reach across its queue, so each nibble gets copies of its own.
            let splits = matches!(towards, Towards::LaneZero) && copies == 8;
            let pieces = if splits { 2 } else { 1 };
            let selects: Vec<Expr> = (0..copies * pieces)
                .map(|_| m.copy(&format!("rotate_by_s{stage}"), &index))
                .collect();
            let part = |at: usize| {
                let (byte, bits) = (at / pieces, 8 / pieces);
                let copy = (byte % 4 * 2 + ((byte / 4) >> top & 1)) % copies;
                select(
                    &selects[copy * pieces + at % pieces],
                    &options
                        .iter()
                        .map(|option| option.slice(at * bits, bits))
                        .collect::<Vec<_>>(),
                )
            };
            rotated = Timed::new("rotated", stage, concat((0..self.bytes * pieces).map(part)));
        }
        rotated
    }
}
