//! The CRCs of the packets that end in a row: one unit for each pair of lanes.
//!
//! A packet's sum runs on to the end of the row, so the zeros after its pad are undone. A matrix
//! turns the sum into a sequence of bits, in which a word of zeros is a shift by one. Another turns a
//! window on that back. The VCRC is summed without the ICRC, whose share the last matrix adds.

use super::assemble::Frame;
use super::parts;
use crate::blocks::crc::{ICRC, VCRC, constant, xor};
use crate::codec::segmented::crc::{Covered, Sums};
use crate::codec::segmented::kinds::Kinds;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::{PAIR, SEGMENT_BYTES, SEGMENT_WORDS};
use crate::protocol::limits::ICRC_BYTES;
use crate::rtl::{Expr, concat, lit, one_hot, ones, select};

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

    // The register where the pad ends, in the basis of the sequence.
    let unwind = |Sums {
                      crc,
                      accumulator,
                      lanes,
                  }| {
        let name = |part: &str| format!("{}_{part}", crc.name);
        m.section(&format!(
            "The {} without the zeros after the pad.",
            crc.name.to_uppercase()
        ));
        let ended = rows.reg_per(&name("ended"), lanes.stage, PAIR, |first| {
            of_trailer(first, &lanes)
        });
        let sequence = rows.reg_per(&name("sequence"), ended.stage, PAIR, |first| {
            let bytes = (rows.lanes - first.index) * SEGMENT_BYTES;
            let to_pair = crc.zeros(phase as isize - bytes as isize);
            let matrix = crc.sequence(crc.bits + PAIR_WORDS - 1).after(&to_pair);
            let name = name(&format!("sequence{}", first.index / PAIR));
            xor::shared(
                m,
                &name,
                &matrix.after(&accumulator.to_plain),
                &first.get(&ended),
            )
        });
        let window = rows.reg_per(&name("window"), sequence.stage, PAIR, |first| {
            let sequence = first.get(&sequence);
            let options = (0..PAIR_WORDS).map(|by| sequence.slice(by, crc.bits));
            select(&first.get(&word), &Vec::from_iter(options))
        });
        (window, crc.sequence(crc.bits).inverse())
    };
    let covered = Covered {
        data: &frame.data,
        first: start,
        nth: &frame.nth,
        framing: &framing,
        is_summed: &|_, _| ones(1),
        is_covered: &|_, _| ones(1),
    };
    let (icrc, to_icrc) = unwind(Sums::icrc(rows, kinds, &covered));
    scope.latency(icrc.stage + 1 - frame.data.stage);
    let pair = |name: &str, first: Lane| format!("{name}{}", first.index / PAIR);
    let seal = |first: Lane, sum: Expr| &sum ^ (!first.get(&spoiled)).repeat(sum.width());
    let sealed = rows.reg_per("icrc", icrc.stage, PAIR, |first| {
        let name = pair("plain_icrc", first);
        seal(first, xor::shared(m, &name, &to_icrc, &first.get(&icrc)))
    });
    // An ICRC that starts in mid-word also ends the trailer. After a whole one comes the VCRC.
    let [start, mut end] = sealed.parts([
        ("icrc_start", ICRC.bits - 8 * phase),
        ("icrc_end", 8 * phase),
    ]);
    if phase == 0 {
        let scope = m.enter(parts::VCRC);
        let (vcrc, to_vcrc) = unwind(Sums::vcrc(rows, &frame.start, &frame.data));
        m.section(
            "The VCRC runs on over the ICRC. Both go out inverted, unless the packet is spoiled.",
        );
        let over_icrc = VCRC.data(ICRC_BYTES);
        let inversion = over_icrc.apply(ICRC.ones());
        // Otherwise inverting both would give a right VCRC again.
        assert_ne!(inversion, VCRC.ones());
        let own = rows.reg_per("plain_vcrc", vcrc.stage, PAIR, |first| {
            xor::shared(m, &pair("plain_vcrc", first), &to_vcrc, &first.get(&vcrc))
        });
        let share = over_icrc.after(&to_icrc);
        let past_icrc = VCRC.zeros(ICRC_BYTES as isize);
        end = rows.reg_per("vcrc", icrc.stage, PAIR, |first| {
            let both = concat([first.get(&icrc), first.get(&own)]);
            let folded = xor::shared(
                m,
                &pair("vcrc_folded", first),
                &share.beside(&past_icrc),
                &both,
            );
            let folded = folded ^ constant(VCRC.bits, inversion);
            seal(first, first.get(&has_icrc).mux(folded, first.get(&own)))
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
