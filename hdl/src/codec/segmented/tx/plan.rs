//! The place of each input segment on the wire.
//!
//! A segment takes one lane, a first one more for its headers, and a last one at least one more
//! for its spill and trailer. The queues and the network rely on one rule: within a row, two
//! segments are at least as far apart as they were at the input. A gap between two payloads keeps
//! it if the trailer and the headers between them are no shorter, as is so in a parser's output.
//! After a longer gap, the packet starts a new row.

use super::headers::Request;
use super::parts::{CHECK, PLACES, PLAN};
use super::segments::Segments;
use crate::blocks::queue::increment;
use crate::codec::segmented::framing::due;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::scan::{Scan, add};
use crate::codec::segmented::sizes::{EMPTY_BITS, PAIR, QUEUE_BITS, SEGMENT_BYTES, SEGMENT_WORDS};
use crate::protocol::headers::ETH;
use crate::protocol::layouts::{Layout, Layouts};
use crate::protocol::limits::ETHERNET_MIN_BYTES;
use crate::rtl::{Expr, any, bits_for, concat, lit, zeros};

/// A payload segment starts from this many words to three more after the start of its lane. From
/// there even the shortest trailer reaches the next lane.
pub const LEAST_OFFSET: usize = 3;

/// The lanes that hold only headers, and the payload's offset above [`LEAST_OFFSET`].
fn lead_and_offset(layout: &Layout) -> (usize, usize) {
    let words = layout.bytes() / 4 - LEAST_OFFSET;
    (words / SEGMENT_WORDS, words % SEGMENT_WORDS)
}

/// Whether two packets with headers can start in one row.
pub fn starts_share_rows(Segments { p, kinds, .. }: &Segments) -> bool {
    let mut layouts = kinds.layouts.all.iter();
    layouts.any(|layout| lead_and_offset(layout).0 + 2 < p.lanes)
}

/// On Ethernet, the lanes that the last segment of a spoiled packet without headers takes. They make
/// it a frame of the least size.
pub fn orphan_lanes(layouts: &Layouts) -> Option<usize> {
    let lanes = ETHERNET_MIN_BYTES.div_ceil(SEGMENT_BYTES);
    layouts.has(&ETH).then_some(lanes)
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
    /// For each pair, the whole words of its packet's headers.
    pub header_words: Lanes,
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
        let header_words = p.reg_per("header_words", lead.stage, PAIR, |lane| {
            let words = concat([lane.get(&offset).resize(2), lane.get(&lead)]);
            let bits = bits_for(kinds.layouts.longest() / 4);
            add(&words.resize(bits), &lit(bits, LEAST_OFFSET))
        });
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
        let names = ["offset", "has_icrc"];
        let [offset, has_icrc] = p.hold_all(names, &marks.first, stage, |lane| {
            let has_icrc = lane.get(&has_icrc) & !lane.get(&is_orphan);
            [lane.get(&offset).resize(2), has_icrc]
        });
        let ending = p.reg("ending", offset.stage, |lane| {
            let index = concat([
                lane.get(&has_icrc),
                lane.get(&offset),
                lane.get(&beat.empty).above(2),
            ]);
            let row = |index| Some(ending(&kinds.layouts, index));
            let row = m.table("ending_row", &index, Notes::TRAILER_BITS + OWN_BITS, row);
            let has_trailer = lane.get(&marks.last) & !lane.get(&beat.is_bypass);
            let own = has_trailer.mux(
                row.above(Notes::TRAILER_BITS),
                lane.get(&marks.inside).resize(OWN_BITS),
            );
            concat([row.slice(0, Notes::TRAILER_BITS), own])
        });
        let [trailer, own] =
            ending.parts([("trailer", Notes::TRAILER_BITS), ("own_lanes", OWN_BITS)]);
        let weight = p.reg("weight", own.stage, |lane| {
            add(
                &lane.get(&lead).resize(WEIGHT_BITS),
                &lane.get(&own).resize(WEIGHT_BITS),
            )
        });
        let breaks = breaks(segments, &lead, &own);
        scope.latency(weight.stage - stage);
        let spoiled = spoiled(segments, request, &is_orphan);
        let Places {
            start,
            skip,
            rows_done,
        } = places(segments, &weight, &breaks);
        let scope = m.enter(PLACES);
        scope.latency(start.stage + 1 - weight.stage);
        let past_headers = p.reg("past_headers", skip.stage, |lane| {
            let bits = skip.width().max(lead.width()) + 1;
            add(&lane.get(&skip).resize(bits), &lane.get(&lead).resize(bits))
        });
        let segment_place = p.reg("segment_place", start.stage, |lane| {
            lane.get(&start) + lane.get(&past_headers).resize(start.width())
        });
        let header_place = p.reg_per("header_place", start.stage, PAIR, |lane| {
            let own = |lanes| {
                lane.get(&marks.first)
                    .mux(lane.get(lanes), lane.on(1).get(lanes))
            };
            own(&start) + own(&skip).resize(start.width())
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
            header_words,
            segment_place,
            header_place,
        }
    }
}

/// Bits of the lanes that a segment takes, with and without its headers.
const WEIGHT_BITS: usize = 4;
const OWN_BITS: usize = 3;

/// Whether a lane starts a new row, a cycle after `own`. Once a gap is too long for any headers, its
/// own lanes do, which sends off the packet before it.
fn breaks(segments: &Segments, lead: &Lanes, own: &Lanes) -> Lanes {
    let Segments { p, kinds, beat } = segments;
    let leads = kinds.layouts.all.iter().map(|it| lead_and_offset(it).0);
    let longest = leads.max().unwrap_or(0);
    let own = own.clone().control();
    let is_taken = p.wire("is_taken", own.stage, |lane| {
        // By a segment, or by the trailer of the latest one.
        let [here, before, earlier] = [0, 1, 2].map(|back| lane.back(&own, back));
        here.any() | before.any().mux(!before.below(2), !earlier.below(3))
    });
    let is_taken = is_taken.control();
    p.reg("breaks_row", own.stage, |lane| {
        let lead = lane.get(lead);
        let reaches = |back: usize| lane.back(&is_taken, back) & !lead.below(back - 1);
        let is_bridged = any((1..=longest + 1).map(reaches));
        let is_near = any((0..=longest).map(|back| lane.back(&is_taken, back)));
        lane.get(&beat.marks.first).mux(!is_bridged, !is_near)
    })
}

/// For a last segment, where its trailer starts and the lanes that both take. The index holds
/// whether there is an ICRC, the offset, and the empty words.
fn ending(layouts: &Layouts, index: usize) -> Expr {
    let (icrc_words, offset, empty) = (index & 1, index >> 1 & 3, index >> 3);
    let after_pad = LEAST_OFFSET + offset + SEGMENT_WORDS.saturating_sub(empty);
    // Only a spoiled packet is so short that it needs stretching into the next lane.
    let trailer = after_pad.max(SEGMENT_WORDS - icrc_words);
    let lanes = (trailer + icrc_words) / SEGMENT_WORDS + 1;
    let stretched = orphan_lanes(layouts).filter(|_| icrc_words == 0);
    concat([
        lit(Notes::TRAILER_BITS, trailer - LEAST_OFFSET),
        lit(OWN_BITS, stretched.unwrap_or(lanes)),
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

struct Places {
    /// Where the segment before has ended, and the lanes that a new row leaves empty after that.
    start: Lanes,
    skip: Lanes,
    /// The row after the beat in the stage of `start`.
    rows_done: Expr,
}

fn places(segments: &Segments, weight: &Lanes, breaks: &Lanes) -> Places {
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
        let (breaks, column) = (lane.get(breaks), lane.get(&column));
        let from = breaks.mux(
            concat([zeros(lane_bits), column.any()]),
            column.resize(lane_bits + 1),
        );
        let reach = add(&from.resize(bits), &lane.get(weight).resize(bits));
        reach.above(lane_bits).resize(2 + more)
    });
    let skip = p.reg("skipped_lanes", column.stage, |lane| {
        increment(&!lane.get(&column)).gate(lane.get(breaks))
    });
    // Otherwise a beat crosses at most two rows for each lane. A queue holds no more than its beats.
    let beat_bits = bits_for(2 * p.lanes) + more;
    let element = |lane: Lane| (zeros(1), lane.get(&crossings).resize(beat_bits));
    let rows = sum(beat_bits - 1 + QUEUE_BITS).run(p, "wire_row", crossings.stage, element);
    let place = |lane: Lane| concat([lane.get(&column), lane.get(&rows.before)]);
    Places {
        start: p.wire("place", rows.before.stage, place),
        skip,
        rows_done: rows.carry,
    }
}
