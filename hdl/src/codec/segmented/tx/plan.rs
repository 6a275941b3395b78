//! The place of each input segment on the wire.
//!
//! A segment takes one lane, a first one more for its headers, and a last one at least one more
//! for its spill and trailer. Two rules follow, on which the queues and the network rely: within
//! a row, two segments are at least as far apart as they were at the input, and no two packets
//! that have header ports started in the same pair. The extra lane of a last segment makes up for
//! one disabled segment behind it. Any other gap would break the rules, so it starts a new row.

use super::headers::Request;
use super::parts::{CHECK, PLACES, PLAN};
use super::segments::Segments;
use crate::codec::segmented::framing::due;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::scan::{Scan, add};
use crate::codec::segmented::sizes::{EMPTY_BITS, PAIR, QUEUE_BITS, SEGMENT_BYTES, SEGMENT_WORDS};
use crate::protocol::layouts::Layout;
use crate::rtl::{Expr, any, bits_for, concat, lit, zeros};

/// A payload segment starts from this many words to three more after the start of its lane. From
/// there even the shortest trailer reaches the next lane.
pub const LEAST_OFFSET: usize = 3;

/// The lanes that hold only headers, and the payload's offset above [`LEAST_OFFSET`].
fn lead_and_offset(layout: &Layout) -> (usize, usize) {
    let words = layout.bytes() / 4 - LEAST_OFFSET;
    (words / SEGMENT_WORDS, words % SEGMENT_WORDS)
}

/// What travels with a payload segment.
pub struct Notes {
    /// Above [`LEAST_OFFSET`], as is `trailer`.
    pub offset: Lanes,
    /// It starts a packet without headers: one from the bypass, or the second to start in a pair.
    pub is_orphan: Lanes,
    pub last: Lanes,
    /// With `last`: the word after the pad, counted from the start of the lane.
    pub trailer: Lanes,
    pub has_icrc: Lanes,
    pub spoiled: Lanes,
    /// Nothing without a bypass. Else whether the segment is from there, its empty count and its sideband.
    pub passing: Lanes,
}

impl Notes {
    const TRAILER_BITS: usize = 3;

    pub fn pack(&self, lane: Lane) -> Expr {
        let notes = [
            &self.offset,
            &self.is_orphan,
            &self.last,
            &self.trailer,
            &self.has_icrc,
            &self.spoiled,
            &self.passing,
        ];
        concat(notes.map(|note| lane.get(note)))
    }

    pub fn unpack(packed: &Lanes) -> Self {
        let [offset, is_orphan, last, trailer, has_icrc, spoiled, passing] = packed.parts([
            ("routed_offset", 2),
            ("routed_orphan", 1),
            ("routed_last", 1),
            ("routed_trailer", Self::TRAILER_BITS),
            ("routed_has_icrc", 1),
            ("routed_spoiled", 1),
            ("routed_passing", packed.width() - Self::TRAILER_BITS - 6),
        ]);
        Self {
            offset,
            is_orphan,
            last,
            trailer,
            has_icrc,
            spoiled,
            passing,
        }
    }
}

/// A place is a lane in its low bits and a row above them.
pub struct Plan {
    pub notes: Notes,
    pub segment_place: Lanes,
    /// For each pair, the place of its packet's first header byte.
    pub header_place: Lanes,
    /// The first row that may still get segments. It steps as their places are queued.
    pub rows_done: Expr,
}

impl Plan {
    pub fn new(segments: &Segments, request: &Request) -> Self {
        let Segments { p, kinds, beat } = segments;
        let (m, marks, stage) = (p.m, &beat.marks, beat.marks.first.stage);
        let scope = m.enter(PLAN);
        let of_layout = |name: &str, number: &dyn Fn(&Layout) -> usize| {
            let row = format!("{name}_row");
            p.reg_per(name, 0, PAIR, |lane| {
                kinds.number(m, &row, &lane.get(&request.kind), number)
            })
        };
        let lead = of_layout("pair_lead", &|layout| lead_and_offset(layout).0);
        let offset = of_layout("pair_offset", &|layout| lead_and_offset(layout).1);
        let has_icrc = of_layout("pair_has_icrc", &|layout| {
            kinds.layouts.framing_of(layout).has_icrc().into()
        });
        let is_second = |lane: Lane| lit(1, lane.index % PAIR);
        let is_orphan = p.wire("orphan", stage, |lane| {
            lane.get(&marks.first)
                & (is_second(lane) & lane.back(&marks.first, 1) | lane.get(&beat.is_bypass))
        });
        let lead = p.reg("lead", stage, |lane| {
            lane.get(&lead)
                .gate(lane.get(&marks.first) & !lane.get(&is_orphan))
        });
        let names = ["offset", "has_icrc", "began_second"];
        let [offset, has_icrc, began_second] = p.hold_all(names, &marks.first, stage, |lane| {
            let has_icrc = lane.get(&has_icrc) & !lane.get(&is_orphan);
            [lane.get(&offset).resize(2), has_icrc, is_second(lane)]
        });
        let ending = p.reg("ending", offset.stage, |lane| {
            let index = concat([
                lane.get(&has_icrc),
                lane.get(&offset),
                lane.get(&beat.empty).above(2),
            ]);
            m.table("ending_row", &index, Notes::TRAILER_BITS + 2, |index| {
                Some(ending(index))
            })
        });
        let [trailer, spill] = ending.parts([("trailer", Notes::TRAILER_BITS), ("spill", 2)]);
        let weight = p.reg("weight", ending.stage, |lane| {
            let has_trailer = lane.get(&marks.last) & !lane.get(&beat.is_bypass);
            let own = has_trailer.mux(lane.get(&spill), lane.get(&marks.inside).resize(2));
            add(
                &lane.get(&lead).resize(WEIGHT_BITS),
                &own.resize(WEIGHT_BITS),
            )
        });
        let breaks = p.reg("breaks_row", began_second.stage, |lane| {
            let is_made_up_for =
                is_second(lane) & lane.back(&marks.last, 1) & !lane.back(&began_second, 1);
            !lane.get(&marks.inside) & (!is_made_up_for | lane.get(&beat.is_bypass))
        });
        scope.latency(weight.stage - stage);
        let spoiled = spoiled(segments, request, &is_orphan);
        let (start, rows_done) = places(segments, &weight, &breaks);
        let scope = m.enter(PLACES);
        scope.latency(start.stage + 1 - weight.stage);
        let segment_place = p.reg("segment_place", start.stage, |lane| {
            lane.get(&start) + lane.get(&lead).resize(start.width())
        });
        let header_place = p.reg_per("header_place", start.stage, PAIR, |lane| {
            lane.get(&marks.first)
                .mux(lane.get(&start), lane.on(1).get(&start))
        });
        let last = marks.last.clone();
        let passing = p.groups("passing", stage, 1, |lane| {
            let is_bypass = lane.get(&beat.is_bypass);
            let empty = lane.get(&beat.empty).resize(EMPTY_BITS);
            let sideband = beat.sideband.iter().map(|tag| lane.get(tag));
            match is_bypass.is_constant() {
                true => zeros(0),
                false => concat([is_bypass, empty].into_iter().chain(sideband)),
            }
        });
        Self {
            notes: Notes {
                offset,
                is_orphan,
                last,
                trailer,
                has_icrc,
                spoiled,
                passing,
            },
            rows_done: m.control("rows_done", rows_done),
            segment_place,
            header_place,
        }
    }
}

const WEIGHT_BITS: usize = 4;

/// For a last segment, where its trailer starts and the lanes that both take. The index holds
/// whether there is an ICRC, the offset, and the empty words.
fn ending(index: usize) -> Expr {
    let (icrc_words, offset, empty) = (index & 1, index >> 1 & 3, index >> 3);
    let after_pad = LEAST_OFFSET + offset + SEGMENT_WORDS.saturating_sub(empty);
    // Only a spoiled packet is so short that it needs stretching into the next lane.
    let trailer = after_pad.max(SEGMENT_WORDS - icrc_words);
    let lanes = (trailer + icrc_words) / SEGMENT_WORDS + 1;
    concat([
        lit(Notes::TRAILER_BITS, trailer - LEAST_OFFSET),
        lit(2, lanes),
    ])
}

/// As of a packet's last segment: whether it must leave as a bad one.
fn spoiled(segments: &Segments, request: &Request, is_orphan: &Lanes) -> Lanes {
    let Segments { p, beat, .. } = segments;
    let (marks, stage) = (&beat.marks, beat.marks.first.stage);
    let scope = p.m.enter(CHECK);
    p.m.section("The payload against its stated length.");

    let stated = p.reg_per("stated_len", 0, PAIR, |lane| {
        let length = lane.get(&request.payload_len);
        let top = p.m.wire("top_byte", length.minus(1));
        let is_empty = length.is(0);
        let (empty, following) = (!top.slice(0, EMPTY_BITS), top.above(EMPTY_BITS));
        concat([empty, is_empty.clone(), following.gate(!is_empty)])
    });
    let [empty, following] = stated.parts([
        ("stated_mty", EMPTY_BITS + 1),
        ("stated_segments", stated.width() - EMPTY_BITS - 1),
    ]);
    let empty = p.hold("due_mty", &marks.first, stage, |lane| lane.get(&empty));
    let wrong = p.reg("wrong_segment", empty.stage, |lane| {
        let miscounted = lane.get(&marks.last) & lane.get(&empty).differs(lane.get(&beat.empty));
        let refused = lane.get(&marks.first) & lane.get(&request.impossible);
        let is_marked = lane.get(&marks.last) & lane.get(&beat.error);
        let is_wrong = any([miscounted, refused, lane.get(is_orphan)]);
        lane.get(&beat.is_bypass).mux(is_marked, is_wrong) | lane.get(&marks.broken)
    });
    let due = due(p, &marks.first, stage, |lane| lane.get(&following));
    let spoiled = p.sticky("spoiled", &marks.first, due.stage, |lane| {
        lane.get(&wrong) | (lane.get(&due) ^ lane.get(&marks.last)) & !lane.get(&beat.is_bypass)
    });
    scope.latency(spoiled.stage - stage);
    spoiled
}

/// The place at which each segment's lanes begin, and the row after the beat in that stage.
fn places(segments: &Segments, weight: &Lanes, breaks: &Lanes) -> (Lanes, Expr) {
    let p = segments.p;
    let _scope = p.m.enter(PLACES);
    p.m.section("The running sum of lanes within a row, then that of rows.");
    let lane_bits = p.lanes.ilog2() as usize;
    let sum = |width| Scan {
        from_reset: Some(width),
        ..Scan::SUM
    };
    let element = |lane: Lane| (lane.get(breaks), lane.get(weight).resize(lane_bits));
    let column = sum(lane_bits)
        .run(p, "column", weight.stage, element)
        .before;
    // On the narrowest bus, headers longer than the standard's take more rows.
    let more = usize::from(segments.kinds.layouts.longest() > 8 * SEGMENT_BYTES && p.lanes <= 4);
    let crossings = p.reg("rows_crossed", column.stage, |lane| {
        let bits = WEIGHT_BITS.max(lane_bits) + 1;
        let reach = add(
            &lane.get(&column).resize(bits),
            &lane.get(weight).resize(bits),
        );
        let is_cut_short = lane.get(breaks) & lane.get(&column).any();
        reach.above(lane_bits).resize(2 + more) | is_cut_short.resize(2 + more)
    });
    // Otherwise a beat crosses at most two rows for each lane. A queue holds no more than its beats.
    let beat_bits = bits_for(2 * p.lanes) + more;
    let element = |lane: Lane| (zeros(1), lane.get(&crossings).resize(beat_bits));
    let rows = sum(beat_bits - 1 + QUEUE_BITS).run(p, "wire_row", crossings.stage, element);
    let place = |lane: Lane| concat([lane.get(&column), lane.get(&rows.before)]);
    (p.wire("place", rows.before.stage, place), rows.carry)
}
