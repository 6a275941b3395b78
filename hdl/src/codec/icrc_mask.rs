//! The header bits that the ICRC does not take as they are.
//!
//! Such bits are cleared, which costs only a register's reset pin, and the ones that stand in for
//! them enter the sum as one more input bit with a constant column.

use std::collections::BTreeMap;

use crate::blocks::crc::{ICRC, Matrix};
use crate::protocol::framings::Framing;
use crate::protocol::layouts::{Layouts, Presence};
use crate::rtl::{Expr, any, concat};

/// What the ICRC of one beat is summed from.
pub struct Masks {
    /// For each bit of the beat, whether to clear it.
    pub clear: Vec<Expr>,
    /// Inputs that follow the beat's bits.
    pub extra: Expr,
    /// What the beat's bits, then the extra inputs, add to the CRC register.
    pub matrix: Matrix,
    /// The register before the first beat.
    pub start: u128,
}

/// `at(beat)` says that this is that beat of a packet. `covered(word)` says that the 4-byte word
/// with that index in the packet comes before the ICRC; it is asked only with the word's own beat.
pub fn masks(
    layouts: &Layouts,
    has: &Presence,
    bytes: usize,
    at: impl Fn(usize) -> Expr,
    covered: impl Fn(usize) -> Expr,
) -> Masks {
    let width = 8 * bytes;
    let mut matrix = ICRC.data(bytes);
    let with_icrc = || layouts.framings.iter().filter(|framing| framing.has_icrc());
    let when = |word: usize, wanted: &dyn Fn(&Framing) -> bool| {
        let framing =
            layouts.when_framed(has, |framing| framing.has_icrc().then(|| wanted(framing)));
        at(4 * word / bytes) & covered(word) & framing
    };
    let is_cleared = |framing: &Framing, bit: usize| {
        bit < 8 * framing.covered_from || framing.variant.contains(&bit)
    };
    let longest = with_icrc().map(Framing::bytes).max().unwrap_or(0);
    let clear = |lane: usize| {
        let bits = (lane..8 * longest)
            .step_by(width)
            .filter(|&bit| with_icrc().any(|framing| is_cleared(framing, bit)));
        any(bits.map(|bit| when(bit / 32, &|framing| is_cleared(framing, bit))))
    };
    let clear = (0..width).map(clear).collect();

    // For each framing, the constant that is due with each word.
    let due = |framing: &Framing| {
        let mut due: BTreeMap<usize, u128> = BTreeMap::new();
        for &bit in &framing.variant {
            *due.entry(bit / 32).or_default() ^= matrix.columns[bit % width];
        }
        if framing.covered_from > 0 {
            let preamble = ICRC.zeros(8).apply(ICRC.ones()) ^ ICRC.data(8).apply(u64::MAX.into());
            let rest = bytes - framing.covered_from % bytes;
            *due.entry(framing.covered_from / 4).or_default() ^=
                ICRC.zeros(rest as isize).apply(preamble);
        }
        // Words that are due under the same condition share one input.
        let mut merged: Vec<(Expr, u128)> = Vec::new();
        for (word, constant) in due {
            let condition = when(word, &|other| other == framing);
            match merged.iter_mut().find(|(known, _)| *known == condition) {
                Some((_, sum)) => *sum ^= constant,
                None => merged.push((condition, constant)),
            }
        }
        merged
    };
    let (extra, constants): (Vec<_>, Vec<_>) = with_icrc().flat_map(due).unzip();
    matrix.columns.extend(constants);
    let start = if with_icrc().all(|framing| framing.covered_from == 0) {
        ICRC.ones()
    } else {
        0
    };
    Masks {
        clear,
        extra: concat(extra),
        matrix,
        start,
    }
}

/// `data` without the bits whose condition in `clear` holds.
pub fn cleared(data: &Expr, clear: &[Expr]) -> Expr {
    let mut end = 0;
    concat(clear.chunk_by(|a, b| a == b).map(|run| {
        end += run.len();
        data.slice(end - run.len(), run.len()).gate(!&run[0])
    }))
}
