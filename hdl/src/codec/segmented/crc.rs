//! CRCs of all the packets in a beat.
//!
//! Each segment's share is taken to the end of the beat, as if zeros followed it. Shares then add
//! by plain XOR, so a packet's sum is a prefix over its lanes, and no matrix is used twice.

use super::kinds::Kinds;
use super::lanes::{Lane, Lanes, Pipe};
use super::scan::Scan;
use super::sizes::{SEGMENT_BYTES, SEGMENT_WORDS};
use crate::blocks::crc::{Accumulator, Crc, ICRC, Matrix, VCRC, constant, xor};
use crate::codec::icrc_mask::{cleared, masks};
use crate::rtl::{Expr, any, concat, select};

/// For each lane, the CRC register of its packet with zeros from the end of that lane to the end
/// of the beat. It is in the basis of `accumulator`.
pub struct Sums {
    pub crc: Crc,
    pub accumulator: Accumulator,
    pub lanes: Lanes,
}

impl Sums {
    /// `shares` gives each lane's inputs and what they add to the register at that lane's end.
    fn new(
        p: &Pipe,
        crc: Crc,
        first: &Lanes,
        stage: usize,
        shares: Vec<(Expr, Matrix, u128)>,
    ) -> Self {
        let bytes = p.lanes * SEGMENT_BYTES;
        let accumulator = Accumulator::new(crc, bytes);
        let share = |(lane, (input, mut matrix, start)): (usize, (Expr, Matrix, u128))| {
            matrix
                .columns
                .push(crc.zeros(SEGMENT_BYTES as isize).apply(start));
            let rest = crc.zeros((bytes - (lane + 1) * SEGMENT_BYTES) as isize);
            let matrix = accumulator.from_plain.after(&rest).after(&matrix);
            let input = concat([input, p.lane(stage, lane).get(first)]);
            let name = format!("{}_{lane}", crc.name);
            xor::pipelined(p.m, &name, &matrix, &input, xor::Sharing::Usual)
        };
        let shares: Vec<Expr> = shares.into_iter().enumerate().map(share).collect();
        let beat = crc.zeros(bytes as isize).after(&accumulator.to_plain);
        let beat = accumulator.from_plain.after(&beat);
        let scan = Scan {
            join: &|earlier, later| earlier ^ later,
            wrap: &|sum| xor::plain(&beat, sum),
            carries_apart: true,
            ..Scan::HOLD
        };
        let element = |lane: Lane| (lane.get(first), shares[lane.index].clone());
        let name = format!("{}_sum", crc.name);
        Self {
            crc,
            lanes: scan.run(p, &name, stage + xor::LATENCY, element).after,
            accumulator,
        }
    }

    /// Whether the CRC is wrong, if it ends `tail` bytes into this `word` of the lane. The residue
    /// of a right one depends only on the zeros from there to the end of the beat.
    pub fn differs(&self, p: &Pipe, word: &Lanes, tail: usize) -> Lanes {
        let name = format!("{}_differs", self.crc.name);
        // Each half has a register, or synthesis may map the comparison as one long chain.
        let halves = p.reg(&format!("{name}_by_half"), self.lanes.stage, |lane| {
            let residue = |word: usize| {
                let zeros = (p.lanes - lane.index) * SEGMENT_BYTES - 4 * word - tail;
                constant(
                    self.crc.bits,
                    self.accumulator.from_plain.apply(self.crc.residue(zeros)),
                )
            };
            let residues: Vec<Expr> = (0..SEGMENT_WORDS).map(residue).collect();
            let difference = lane.get(&self.lanes) ^ select(&lane.get(word), &residues);
            concat(difference.chunks(self.crc.bits / 2).iter().map(Expr::any))
        });
        p.wire(&name, halves.stage, |lane| lane.get(&halves).any())
    }

    /// `data` must be zero past the end of a packet.
    pub fn vcrc(p: &Pipe, first: &Lanes, data: &Lanes) -> Self {
        p.m.section("The VCRC of each packet so far, taken to the end of the beat.");
        let share = |data: &Expr| (data.clone(), VCRC.data(SEGMENT_BYTES), VCRC.ones());
        Self::new(
            p,
            VCRC,
            first,
            data.stage,
            data.values.iter().map(share).collect(),
        )
    }

    pub fn icrc(p: &Pipe, kinds: &Kinds, input: &Covered) -> Self {
        p.m.section("The ICRC, with constants in place of the variant fields.");
        let stage = input.data.stage;
        let share = |lane: Lane| {
            let (has, nth) = (
                kinds.outer(p.m, &lane.get(input.framing)),
                lane.get(input.nth),
            );
            let covered = |word| (input.is_covered)(lane, word);
            let masks = masks(&kinds.layouts, &has, SEGMENT_BYTES, |k| nth.bit(k), covered);
            let name = format!("icrc_{}", lane.index);
            let scope = p.m.nest(
                &format!("mask{}", lane.index),
                "Clears the bits of one lane that the ICRC does not take as they are.",
            );
            scope.latency(1);
            let clear = |(bit, clear): (usize, &Expr)| {
                let past_end = !(input.is_summed)(lane, bit / 8);
                p.m.wire(&format!("{name}_clear"), any([clear.clone(), past_end]))
            };
            let clear: Vec<Expr> = masks.clear.iter().enumerate().map(clear).collect();
            let bits = concat([cleared(&lane.get(input.data), &clear), masks.extra]);
            (
                p.m.reg(&format!("{name}_masked"), bits),
                masks.matrix,
                masks.start,
            )
        };
        let shares = (0..p.lanes)
            .map(|lane| share(p.lane(stage, lane)))
            .collect();
        Self::new(p, ICRC, input.first, stage + 1, shares)
    }
}

/// What an ICRC is summed from.
pub struct Covered<'a> {
    pub data: &'a Lanes,
    pub first: &'a Lanes,
    pub nth: &'a Lanes,
    pub framing: &'a Lanes,
    /// Whether this byte of a lane is to be summed.
    pub is_summed: &'a dyn Fn(Lane, usize) -> Expr,
    /// Whether this word of the packet, which is in that lane, comes before the ICRC.
    pub is_covered: &'a dyn Fn(Lane, usize) -> Expr,
}
