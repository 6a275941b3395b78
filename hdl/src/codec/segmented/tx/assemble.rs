//! The rows without their trailers: headers, payloads, and zeros after them.
//!
//! A header set goes to the pair in which its packet starts, and a payload segment to its lane.
//! What spills from there is picked up by the lanes that follow, in this row or the next.

use super::banks::{Banks, PerRow};
use super::headers::Request;
use super::parts::{FRAME, MARKS, PAYLOAD_NETWORK, PAYLOAD_QUEUES, SHIFT};
use super::plan::{LEAST_OFFSET, Notes, Plan, orphan_lanes};
use super::segments::Segments;
use super::sets::{Sets, unit};
use crate::blocks::choice::Choice;
use crate::codec::segmented::framing::ordinal;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::{EMPTY_BITS, SEGMENT_BYTES, SEGMENT_WORDS};
use crate::protocol::headers::ETH;
use crate::protocol::layouts::Layouts;
use crate::protocol::limits::ETHERNET_MIN_BYTES;
use crate::rtl::{Expr, any, concat, flag, lit, one_hot, zeros};

/// The lanes that a segment and its trailer can reach.
const REACH: usize = 3;
/// The bytes of a packet in the last word that it reaches.
const END_BYTES: usize = 2;

pub struct Frame {
    pub data: Lanes,
    pub start: Lanes,
    pub end: Lanes,
    pub empty: Lanes,
    pub nth: Lanes,
    /// For each word of a lane, whether the ICRC starts there, and whether the trailer ends there.
    pub icrc_at: Lanes,
    pub end_at: Lanes,
    /// These hold from the last payload segment to the end.
    pub has_icrc: Lanes,
    pub spoiled: Lanes,
    /// With `start`.
    pub framing: Lanes,
    pub sideband: Option<Lanes>,
    /// The input queues can take more.
    pub has_room: Expr,
}

/// The payload segments in their output lanes.
struct Routed {
    data: Lanes,
    notes: Notes,
    hit: Lanes,
    /// It is one from the bypass, which stays as it is.
    passes: Lanes,
    empty: Lanes,
    sideband: Lanes,
    has_room: Expr,
}

fn route(segments: &Segments, rows: &Pipe, row: &Expr, plan: &Plan) -> Routed {
    let Segments { p, beat, .. } = segments;
    let scope = p.m.enter(PAYLOAD_QUEUES);
    scope.timing("until the row comes, then 2 cycles");
    p.m.section("Bytes past a payload's end go in as zeros, which makes the pad.");
    let in_use = p.reg("in_use", beat.marks.last.stage, |lane| {
        let (last, empty) = (lane.get(&beat.marks.last), lane.get(&beat.empty));
        concat((0..SEGMENT_BYTES).map(|byte| !&last | empty.below(SEGMENT_BYTES - byte)))
    });
    let payload = p.reg("payload", in_use.stage, |lane| {
        let (data, in_use) = (lane.get(&beat.data), lane.get(&in_use));
        concat((0..SEGMENT_BYTES).map(|byte| data.byte(byte).gate(in_use.bit(byte))))
    });
    let notes = p.groups("segment_notes", plan.notes.spoiled.stage, 1, |lane| {
        plan.notes.pack(lane)
    });
    let banks = Banks::new(
        ("lane", PerRow::One),
        (p, rows),
        payload.stage,
        &beat.marks.inside,
        [&plan.segment_place, &notes],
        row,
    );
    let heads = banks.heads_of(&banks.read("payload", &payload, 1));
    let heads = rows.groups("head", heads.stage, 1, |lane| {
        concat([lane.get(&banks.heads.notes), lane.get(&heads)])
    });

    let scope = p.m.enter(PAYLOAD_NETWORK);
    let (hit, routed) = banks.heads.spread(rows, "spread", &heads);
    scope.latency(routed.stage - heads.stage);
    let [notes, data] = routed.parts([("notes", notes.width()), ("routed", payload.width())]);
    let notes = Notes::unpack(&notes);
    let bits = notes.passing.width().max(1 + EMPTY_BITS);
    let passing = rows.groups("passing", data.stage, 1, |lane| {
        lane.get(&notes.passing).resize(bits)
    });
    let [is_bypass, empty, sideband] = passing.parts([
        ("is_bypass", 1),
        ("passing_mty", EMPTY_BITS),
        ("passing_tag", bits - 1 - EMPTY_BITS),
    ]);
    let passes = rows.wire("passes", data.stage, |lane| {
        lane.get(&hit) & lane.get(&is_bypass)
    });
    Routed {
        data,
        notes,
        hit,
        passes,
        empty,
        sideband,
        has_room: banks.has_room,
    }
}

pub fn frame(
    segments: &Segments,
    rows: &Pipe,
    row: &Expr,
    plan: &Plan,
    request: &Request,
    image: &Lanes,
) -> Frame {
    let (m, layouts) = (rows.m, &segments.kinds.layouts);
    let routed = route(segments, rows, row, plan);
    let Routed {
        notes, hit, passes, ..
    } = &routed;
    let moved = move_words(rows, layouts, &routed);
    let sets = Sets::route(segments, (rows, row), plan, request, image, moved.stage);

    let scope = m.enter(FRAME);
    scope.latency(1);
    let unit = unit(layouts);
    let data = rows.reg("frame", moved.stage, |lane| {
        let early = rows.lane(lane.stage - 1, lane.index);
        concat((0..SEGMENT_BYTES).step_by(unit).map(|at| {
            let own = |bus: &Lanes| lane.get(bus).slice(8 * at, 8 * unit);
            let mut sources = vec![(zeros(1), own(&moved))];
            if !early.get(passes).is_constant() {
                sources.push((early.get(passes), own(&routed.data)));
            }
            sources.extend(
                (at..layouts.longest())
                    .step_by(SEGMENT_BYTES)
                    .map(|offset| {
                        let comes = early
                            .back(&sets.covers, offset / SEGMENT_BYTES)
                            .bit(offset / unit);
                        (comes, sets.bytes(lane, offset, unit))
                    }),
            );
            let (conditions, options): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
            Choice::new(m, "frame_from", conditions).pick(options)
        }))
    });

    let scope = m.enter(MARKS);
    scope.latency(3);
    let stage = routed.data.stage;
    let closes = rows.wire("closes", stage, |lane| {
        lane.get(hit) & lane.get(&notes.last)
    });
    let [icrc_at, end_at] = trailer_places(rows, layouts, &routed, &closes);
    let [has_icrc, spoiled] =
        rows.hold_all(["row_has_icrc", "row_spoiled"], &closes, stage, |lane| {
            [lane.get(&notes.has_icrc), lane.get(&notes.spoiled)]
        });
    let start = rows.reg("row_sop", stage, |lane| {
        lane.get(&sets.starts) | lane.get(hit) & lane.get(&notes.is_orphan)
    });
    let nth = ordinal(rows, &start, layouts.longest().div_ceil(SEGMENT_BYTES));
    let end = rows.wire("row_eop", end_at.stage, |lane| {
        lane.get(&end_at).any() | lane.get(passes) & lane.get(&closes)
    });
    // The zeros after the trailer are Ethernet's pad.
    let least = if layouts.has(&ETH) {
        ETHERNET_MIN_BYTES
    } else {
        0
    };
    let empty = rows.reg("row_mty", end_at.stage, |lane| {
        let case = |word: usize| {
            let [bare, padded] = [0, least % SEGMENT_BYTES]
                .map(|least| lit(EMPTY_BITS, SEGMENT_BYTES - least.max(4 * word + END_BYTES)));
            (
                lane.get(&end_at).bit(word),
                lane.get(&nth).bit(least / SEGMENT_BYTES).mux(padded, bare),
            )
        };
        lane.get(passes).mux(
            lane.get(&routed.empty),
            one_hot(EMPTY_BITS, (0..SEGMENT_WORDS).map(case)),
        )
    });
    let sideband = sets.sideband.as_ref().map(|tag| {
        rows.groups("row_tag", data.stage, 1, |lane| {
            lane.get(passes).mux(
                lane.get(&routed.sideband).resize(tag.width()),
                lane.get(tag),
            )
        })
    });
    let has_room = sets.has_room & &routed.has_room;
    Frame {
        data,
        start,
        end,
        empty,
        nth,
        icrc_at,
        end_at,
        has_icrc,
        spoiled,
        framing: sets.framing,
        sideband,
        has_room,
    }
}

/// The payloads in their final places, and zeros elsewhere.
fn move_words(rows: &Pipe, layouts: &Layouts, routed: &Routed) -> Lanes {
    let scope = rows.m.enter(SHIFT);
    scope.latency(2);
    let (stage, unit) = (routed.data.stage, unit(layouts));
    let moves = rows
        .wire("moves", stage, |lane| {
            lane.get(&routed.hit) & !lane.get(&routed.passes)
        })
        .control();
    rows.reg("moved", stage + 1, |lane| {
        let early = rows.lane(stage, lane.index);
        concat((0..SEGMENT_BYTES).step_by(unit).map(|at| {
            let from = |offset: usize| {
                at as isize - (4 * (LEAST_OFFSET + offset) + layouts.phase()) as isize
            };
            let comes = |offset: usize| {
                let back = from(offset)
                    .div_euclid(SEGMENT_BYTES as isize)
                    .unsigned_abs();
                early.back(&moves, back) & early.back(&routed.notes.offset, back).is(offset)
            };
            let offsets = || 0..SEGMENT_WORDS;
            let choice = Choice::new(rows.m, "moved_from", offsets().map(comes));
            let is_empty = rows.m.reg("moved_none", !any(offsets().map(comes)));
            choice
                .pick(offsets().map(|offset| lane.window(&routed.data, from(offset), unit)))
                .gate(!is_empty)
        }))
    })
}

/// For each word of a lane, whether the ICRC starts there, and whether the trailer ends there.
fn trailer_places(rows: &Pipe, layouts: &Layouts, routed: &Routed, closes: &Lanes) -> [Lanes; 2] {
    let (notes, stretched) = (&routed.notes, orphan_lanes(layouts));
    let reach = stretched.unwrap_or(REACH);
    let place = |name: &str, is_at: &dyn Fn(Lane, usize) -> Expr| {
        let ahead = rows.reg(&format!("{name}_ahead"), closes.stage, |lane| {
            let has_trailer = lane.get(closes) & !lane.get(&routed.passes);
            concat((0..reach * SEGMENT_WORDS).map(|word| &has_trailer & is_at(lane, word)))
        });
        let ahead = ahead.control();
        rows.reg(name, ahead.stage, |lane| {
            let from = |back: usize| {
                lane.back(&ahead, back)
                    .slice(back * SEGMENT_WORDS, SEGMENT_WORDS)
            };
            (0..reach)
                .map(from)
                .fold(zeros(SEGMENT_WORDS), |sum, words| sum | words)
        })
    };
    let starts =
        |lane: Lane, word: usize, before: usize| match word.checked_sub(LEAST_OFFSET + before) {
            Some(trailer) => lane.get(&notes.trailer).is(trailer),
            None => zeros(1),
        };
    [
        place("icrc_at", &|lane, word| {
            lane.get(&notes.has_icrc) & starts(lane, word, 0)
        }),
        place("end_at", &|lane, word| {
            let is_far_end = |lanes| flag(word + 1 == lanes * SEGMENT_WORDS);
            let bare = stretched.map_or_else(|| starts(lane, word, 0), is_far_end);
            lane.get(&notes.has_icrc).mux(starts(lane, word, 1), bare)
        }),
    ]
}
