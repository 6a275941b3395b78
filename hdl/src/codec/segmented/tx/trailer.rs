//! The CRCs of the packets that end in a row: one unit for each pair of lanes.
//!
//! A packet's sum runs on to the end of the row, so the zeros after its pad are undone: those past
//! the pair by a fixed matrix, and those within it in three steps. The VCRC is summed without the
//! ICRC, which is folded in afterwards.

use super::assemble::Frame;
use super::parts;
use crate::blocks::crc::{ICRC, VCRC, xor};
use crate::codec::segmented::crc::{Covered, Sums};
use crate::codec::segmented::kinds::Kinds;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::{PAIR, SEGMENT_WORDS};
use crate::protocol::limits::ICRC_BYTES;
use crate::rtl::{Expr, concat, lit, one_hot, ones};

pub const PAIR_WORDS: usize = PAIR * SEGMENT_WORDS;
const WORD_BITS: usize = PAIR_WORDS.ilog2() as usize;

/// For each pair, what goes into the word where an ICRC starts and into that where a trailer ends.
pub struct Trailers {
    pub start: Lanes,
    pub end: Lanes,
}

pub fn crcs(rows: &Pipe, kinds: &Kinds, frame: &Frame) -> Trailers {
    let m = rows.m;
    let scope = m.enter(parts::ICRC);
    m.section("Each packet's framing, and the word of each pair in which a trailer starts.");
    let start = &frame.start;
    let framing = rows.hold("row_framed", start, start.stage, |lane| {
        lane.get(&frame.framing)
    });
    let phase = kinds.layouts.phase();
    let word = rows.reg_per("trailer_word", frame.icrc_at.stage, PAIR, |first| {
        let starts = |lane: Lane| {
            lane.get(&frame.has_icrc)
                .mux(lane.get(&frame.icrc_at), lane.get(&frame.end_at))
        };
        let words = concat([first, first.on(1)].map(starts))
            .chunks(1)
            .into_iter()
            .enumerate();
        one_hot(
            WORD_BITS,
            words.map(|(word, is)| (is, lit(WORD_BITS, word))),
        )
    });
    let of_trailer = |first: Lane, lanes: &Lanes| {
        first
            .get(&word)
            .msb()
            .mux(first.on(1).get(lanes), first.get(lanes))
    };
    let flags = rows.reg_per("trailer_flags", word.stage, PAIR, |first| {
        concat([&frame.has_icrc, &frame.spoiled].map(|flag| of_trailer(first, flag)))
    });
    let [has_icrc, spoiled] = flags.parts([("trailer_has_icrc", 1), ("trailer_spoiled", 1)]);

    let unwind = |sums: Sums| {
        let Sums {
            crc,
            accumulator,
            lanes,
        } = sums;
        m.section(&format!(
            "The {} without the zeros after the pad.",
            crc.name.to_uppercase()
        ));
        let name = format!("{}_undone", crc.name);
        let ended = rows.reg_per(&format!("{}_ended", crc.name), lanes.stage, PAIR, |first| {
            of_trailer(first, &lanes)
        });
        let past_pair = rows.reg_per(&name, ended.stage, PAIR, |first| {
            let words = (rows.lanes - first.index) * SEGMENT_WORDS - (PAIR_WORDS - 1);
            let matrix = crc
                .zeros(phase as isize - 4 * words as isize)
                .after(&accumulator.to_plain);
            xor::shared(
                m,
                &format!("{name}_pair{}", first.index / PAIR),
                &matrix,
                &first.get(&ended),
            )
        });
        (0..WORD_BITS).fold(past_pair, |sum, bit| {
            let (name, matrix) = (format!("{name}{bit}"), crc.zeros(-4 << bit));
            rows.reg_per(&name, sum.stage, PAIR, |first| {
                let sum = first.get(&sum);
                first.get(&word).bit(bit).mux(
                    &sum,
                    xor::shared(
                        m,
                        &format!("{name}_pair{}", first.index / PAIR),
                        &matrix,
                        &sum,
                    ),
                )
            })
        })
    };
    let covered = Covered {
        data: &frame.data,
        first: start,
        nth: &frame.nth,
        framing: &framing,
        is_summed: &|_, _| ones(1),
        is_covered: &|_, _| ones(1),
    };
    let icrc = unwind(Sums::icrc(rows, kinds, &covered));
    let seal = |first: Lane, sum: Expr| &sum ^ (!first.get(&spoiled)).repeat(sum.width());
    let sealed = rows.reg_per("icrc", icrc.stage, PAIR, |first| {
        seal(first, first.get(&icrc))
    });
    scope.latency(sealed.stage - frame.data.stage);
    // An ICRC that starts in mid-word also ends the trailer. After a whole one comes the VCRC.
    let [start, mut end] = sealed.parts([
        ("icrc_start", ICRC.bits - 8 * phase),
        ("icrc_end", 8 * phase),
    ]);
    if phase == 0 {
        let scope = m.enter(parts::VCRC);
        let vcrc = unwind(Sums::vcrc(rows, &frame.start, &frame.data));
        m.section(
            "The VCRC runs on over the ICRC. Both go out inverted, unless the packet is spoiled.",
        );
        let over_icrc = VCRC.data(ICRC_BYTES);
        // Otherwise inverting both would give a right VCRC again.
        assert_ne!(over_icrc.apply(ICRC.ones()), VCRC.ones());
        let both = rows.reg_per("vcrc_with_icrc", icrc.stage, PAIR, |first| {
            !first.get(&icrc) ^ first.get(&vcrc).resize(ICRC.bits)
        });
        end = rows.reg_per("vcrc", both.stage, PAIR, |first| {
            let folded = xor::shared(
                m,
                &format!("vcrc_folded_pair{}", first.index / PAIR),
                &over_icrc,
                &first.get(&both),
            );
            seal(first, first.get(&has_icrc).mux(folded, first.get(&vcrc)))
        });
        scope.latency(end.stage - frame.data.stage);
    }
    // After an ICRC in the last word of a pair, the trailer ends in the next pair.
    let end = rows.groups("trailer_end", end.stage, PAIR, |first| {
        let spills = first.get(&frame.end_at).bit(0) & first.get(&frame.has_icrc);
        spills.mux(first.back(&end, PAIR), first.get(&end))
    });
    Trailers { start, end }
}
