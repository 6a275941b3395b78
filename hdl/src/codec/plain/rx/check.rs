//! CRC checks by residue.
//!
//! A CRC is summed over whole beats, itself included and the unused lanes cleared. For a good
//! packet the sum depends only on the number of those lanes, so nothing has to be shifted back.

use super::beats::{Beats, Flags};
use super::parts;
use crate::blocks::crc::{Accumulator, Crc, ICRC, Matrix, VCRC, constant};
use crate::blocks::timed::Timed;
use crate::codec::icrc_mask::{cleared, masks};
use crate::rtl::{Expr, Module, any, concat, lit};

/// Cycles from the bits that are summed to the result.
const LATENCY: usize = Accumulator::LATENCY + 1;

/// The part of a packet that a CRC runs over.
pub struct Span {
    /// For each 2 bytes of the beat, whether they lie before the CRC's end.
    pub included: Timed,
    /// The beats to sum, and the last of them.
    pub valid: Timed,
    pub last: Timed,
    /// On that last beat: `4 * word + tail` of its bytes are included.
    pub word: Timed,
    pub tail: usize,
}

fn check(
    m: &Module,
    crc: Crc,
    bytes: usize,
    matrix: &Matrix,
    start: u128,
    input: &Timed,
    span: &Span,
) -> Timed {
    let (name, accumulator) = (crc.name, Accumulator::new(crc, bytes));

    let sum = accumulator.sum(m, matrix, start, input, &span.valid, &span.last);
    let stage = input.stage + Accumulator::LATENCY;
    let residue = |word: usize| {
        let residue = crc.residue(bytes - 4 * word - span.tail);
        Some(constant(crc.bits, accumulator.from_plain.apply(residue)))
    };
    let expected = m.table(
        &format!("{name}_residue"),
        &span.word.at(m, stage - 1),
        crc.bits,
        residue,
    );
    let expected = Timed::reg(m, &format!("{name}_expected"), stage, expected).value;
    let halves = sum.chunks(16).into_iter().zip(expected.chunks(16));
    let differs = concat(halves.map(|(sum, expected)| sum.differs(expected)));
    let differs = Timed::reg(m, &format!("{name}_differs"), stage + 1, differs);
    let name = format!("bad_{name}");
    differs.map(&name, |differs| m.wire(&name, differs.any()))
}

/// Whether the VCRC of a packet of 4n + 2 bytes is wrong.
pub fn bad_vcrc(beats: &Beats) -> Timed {
    let scope = beats.m.enter(parts::VCRC);
    scope.latency(LATENCY);
    let span = Span {
        tail: 2,
        ..Span::whole_words(beats, 1, 0)
    };
    check(
        beats.m,
        VCRC,
        beats.bytes,
        &VCRC.data(beats.bytes),
        VCRC.ones(),
        &beats.data,
        &span,
    )
}

impl Span {
    /// From `stage`, the whole words of a packet, whose last beat has `tail` (0 or 4) more bytes of them than
    /// lie before its last word.
    pub fn whole_words(beats: &Beats, stage: usize, tail: usize) -> Self {
        let words = (0..beats.bytes / 4).map(|word| beats.has_lane(4 * word + 3, stage).repeat(2));
        let word_bits = beats.bytes.ilog2() as usize - 2;
        Self {
            included: Timed::new("included", stage, concat(words)),
            valid: beats.valid.clone(),
            last: beats.last.clone(),
            word: beats.end.map("last_word", |end| end.slice(2, word_bits)),
            tail,
        }
    }
}

/// Whether the ICRC is wrong, as of the last beat of `span`.
///
/// A packet that is too short for its headers may have its ICRC where a variant field would be,
/// and there nothing may be masked. `may_be_icrc` tells the words for which that has to be decided.
pub fn bad_icrc(
    beats: &Beats,
    outer: &Flags,
    span: &Span,
    may_be_icrc: impl Fn(usize) -> bool,
) -> Timed {
    let (m, bytes, stage) = (beats.m, beats.bytes, span.included.stage);
    let scope = m.enter(parts::ICRC);
    scope.latency(LATENCY + 1);
    m.section("Variant fields are cleared, and the ones that replace them added as constants.");
    // Masks that do not depend on the span are worked out a stage ahead.
    let (words, is_fixed) = (
        bytes / 4,
        !(0..beats.layouts.longest() / 4).any(&may_be_icrc),
    );
    let ahead = stage - usize::from(is_fixed && outer.stage < stage);
    let has = outer.at(m, ahead);
    let includes = |word: usize| span.included.value.bit(2 * (word % words));
    let is_last_lane = |word: usize| word % words == words - 1;
    let covered = |word: usize| match may_be_icrc(word) {
        false => lit(1, 1),
        true if is_last_lane(word) && span.tail == 4 => !span.last.at(m, stage),
        true if is_last_lane(word) => includes(word),
        true => includes(word + 1),
    };
    let mut masks = masks(
        beats.layouts,
        &has,
        bytes,
        |beat| beats.is_beat(beat, ahead),
        covered,
    );
    let in_stage = |name, flag: &Expr| Timed::new(name, ahead, flag).at(m, stage);
    masks.clear = Vec::from_iter(masks.clear.iter().map(|it| in_stage("icrc_variant", it)));
    masks.extra = in_stage("icrc_constants", &masks.extra);
    let data = beats.data.at(m, stage);

    // With a VCRC behind it, only the next beat shows that a word in the last lane was the ICRC.
    // That beat then takes back what masking added.
    let mut extra = vec![masks.extra.clone()];
    let variant = beats
        .layouts
        .framings
        .iter()
        .flat_map(|framing| &framing.variant);
    let undecided =
        variant.filter(|&&bit| span.tail == 0 && may_be_icrc(bit / 32) && is_last_lane(bit / 32));
    let undecided: Vec<usize> = undecided.copied().collect();
    if let Some(&first) = undecided.first() {
        let lanes = undecided.iter().map(|bit| bit % (8 * bytes));
        let was_masked =
            beats.is_beat(first / (8 * bytes), stage) & &masks.clear[first % (8 * bytes)];
        let added = concat(lanes.clone().map(|lane| !data.bit(lane)))
            .gate(was_masked & !span.last.at(m, stage));
        extra.push(
            m.control_if("icrc_unmask", span.valid.at(m, stage), added)
                .gate(!includes(0)),
        );
        let one_beat = ICRC.zeros(bytes as isize);
        let columns: Vec<u128> = lanes
            .map(|lane| one_beat.apply(masks.matrix.columns[lane]))
            .collect();
        masks.matrix.columns.extend(columns);
    }

    let clear = |(bit, clear): (usize, &Expr)| {
        m.wire(
            "icrc_clear",
            any([clear.clone(), !span.included.value.bit(bit / 16)]),
        )
    };
    let clear: Vec<Expr> = masks.clear.iter().enumerate().map(clear).collect();
    let input = Timed::reg(
        m,
        "icrc_input",
        stage + 1,
        concat([cleared(&data, &clear), concat(extra)]),
    );
    check(m, ICRC, bytes, &masks.matrix, masks.start, &input, span)
}
