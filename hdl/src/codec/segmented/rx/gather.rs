//! Header bytes, found by looking back from the segment in which the payload starts.
//!
//! With few framings, one multiplexer takes each byte straight off the bus. With many, those would
//! grow as the product of framings and lanes, so a first step brings the packet's segments to fixed
//! places. That pays only if packets are so long that two pairs can share it.

use std::collections::{BTreeMap, BTreeSet};

use super::payload::{Extent, Payload, anchor};
use super::segments::Segments;
use crate::blocks::choice::Choice;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::sizes::{PAIR, SEGMENT_BYTES};
use crate::codec::slots::{SLOT, STORAGE};
use crate::codec::tap::Tap;
use crate::protocol::layouts::Layout;
use crate::rtl::{Expr, any, concat, one_hot};

const TWO_PAIRS: usize = 2 * PAIR;

/// Whether bytes are on the realigned bus rather than the wire's, and their offset: from the last
/// lane of a group, or after the first step from the start of the packet or of the payload.
type Origin = (bool, isize);

fn back(segments: usize) -> isize {
    -((segments * SEGMENT_BYTES) as isize)
}

/// The result of the first step, for each group.
struct Aligned {
    kind: Lanes,
    /// From the packet's start on, and up to the payload's.
    head: Lanes,
    tail: Lanes,
}

pub struct Gatherer<'a> {
    segments: &'a Segments<'a>,
    payload: &'a Payload,
    /// For each layout.
    anchors: Vec<usize>,
    /// By user-side lane, a stage before the payload's marks.
    kind: Lanes,
    /// The wire's and the realigned one, a stage after them.
    buses: [Lanes; 2],
    aligned: Option<Aligned>,
}

impl<'a> Gatherer<'a> {
    pub fn new(segments: &'a Segments, extent: &Extent, payload: &'a Payload) -> Self {
        let Segments { p, kinds, .. } = segments;
        let stage = payload.begins.stage;
        let mut gatherer = Self {
            segments,
            payload,
            anchors: kinds
                .layouts
                .all
                .iter()
                .map(|layout| anchor(layout.bytes()))
                .collect(),
            kind: p.wire("out_kind", stage - 1, |lane| lane.back(&extent.kind, 1)),
            buses: [&segments.data, &payload.data].map(|bus| p.at(bus, stage + 1)),
            aligned: None,
        };
        if gatherer
            .anchors
            .iter()
            .all(|anchor| anchor + 1 >= TWO_PAIRS)
        {
            gatherer.aligned = Some(gatherer.align(extent));
        }
        gatherer
    }

    fn align(&self, extent: &Extent) -> Aligned {
        let Segments { p, kinds, .. } = self.segments;
        let (begins, [wire, realigned]) = (&self.payload.begins, &self.buses);
        let anchor = p.reg("out_anchor", self.kind.stage, |lane| {
            kinds.number(p.m, "anchor_row", &lane.get(&self.kind), |layout| {
                anchor(layout.bytes())
            })
        });
        let early =
            |first: Lane, before: usize| p.lane(begins.stage, first.index + TWO_PAIRS - 1 - before);
        // A packet with all its headers has at most one segment of each number in a group, and the
        // last such one is its own. So one multiplexer finds the lane, and another the group.
        let count = kinds.layouts.longest().div_ceil(SEGMENT_BYTES);
        let found = p.reg_per("found", wire.stage - 1, TWO_PAIRS, |first| {
            concat((0..count).map(|nth| {
                let is_it = |lane: usize| {
                    let early = p.lane(first.stage - 1, first.index + lane);
                    early.get(&self.segments.nth).bit(nth)
                };
                let is_last = |lane: usize| is_it(lane) & !any((lane + 1..TWO_PAIRS).map(is_it));
                Choice::new(p.m, "found_from", (0..TWO_PAIRS).map(is_last))
                    .pick((0..TWO_PAIRS).map(|lane| first.on(lane).get(&self.segments.data)))
            }))
        });
        let anchors = BTreeSet::from_iter(self.anchors.iter().copied());
        let head = p.reg_per("head", wire.stage, TWO_PAIRS, |first| {
            concat((0..count).map(|nth| {
                let mut groups = BTreeMap::new();
                for &own in anchors.range(nth..) {
                    for before in 0..TWO_PAIRS {
                        // The wire side is one lane ahead of the user side.
                        let back = (before + 1 + own - nth) / TWO_PAIRS;
                        let lane = early(first, before);
                        let is_there = lane.get(begins) & lane.get(&anchor).is(own);
                        groups.entry(back).or_insert_with(Vec::new).push(is_there);
                    }
                }
                let read = |back: &usize| {
                    let group = first.back(&found, back * TWO_PAIRS);
                    group.slice(8 * SEGMENT_BYTES * nth, 8 * SEGMENT_BYTES)
                };
                Choice::new(p.m, "head_from", groups.values().map(any))
                    .pick(groups.keys().map(read))
            }))
        });
        let extended = |layout: &Layout| layout.bytes() - kinds.layouts.framing_of(layout).bytes();
        let bytes = kinds.layouts.all.iter().map(extended).max().unwrap_or(0);
        let tail = p.reg_per("tail", realigned.stage, TWO_PAIRS, |first| {
            let read = |before| {
                first
                    .on(TWO_PAIRS - 1)
                    .window(realigned, back(before) - bytes as isize, bytes)
            };
            let conditions = (0..TWO_PAIRS).map(|before| early(first, before).get(begins));
            Choice::new(p.m, "tail_from", conditions).pick((0..TWO_PAIRS).map(read))
        });
        let kind = self
            .payload
            .at_start(p, "group_kind", TWO_PAIRS, &extent.kind);
        Aligned { kind, head, tail }
    }

    /// Where a tap lies if the payload starts in segment `anchor` of its packet, `before` lanes
    /// before the last of the group.
    fn origin(&self, anchor: usize, tap: Tap, before: usize) -> Origin {
        let back = |segments| {
            if self.aligned.is_some() {
                0
            } else {
                back(segments)
            }
        };
        match tap {
            // The wire side is one lane ahead of the user side.
            Tap::Start(offset) => (false, back(before + 1 + anchor) + offset as isize),
            Tap::Payload(distance) => (true, back(before) - distance as isize),
        }
    }

    /// The cheapest way to gather a slot with these taps, one for each layout: its cost in tenths of
    /// a LUT for each bit and pair, the segments that share it, and its origins.
    fn plan(&self, taps: &[Option<Tap>]) -> (usize, usize, Vec<Origin>) {
        let users = || {
            self.anchors
                .iter()
                .zip(taps)
                .filter_map(|(&anchor, tap)| Some((anchor, (*tap)?)))
        };
        let by = |stride: usize| {
            let of_user =
                |(anchor, tap)| (0..stride).map(move |before| self.origin(anchor, tap, before));
            let origins = Vec::from_iter(users().flat_map(of_user).collect::<BTreeSet<_>>());
            (
                (STORAGE + 10 * Choice::luts(origins.len())) * PAIR / stride,
                stride,
                origins,
            )
        };
        // Payloads start at least one segment further apart than the later one's anchor.
        let fits = |&stride: &usize| users().all(|(anchor, _)| anchor + 1 >= stride);
        let plans = [PAIR, TWO_PAIRS].into_iter().filter(fits).map(by);
        plans.min().expect("no packet is shorter than a pair")
    }

    pub fn cost(&self, taps: &[Option<Tap>]) -> usize {
        self.plan(taps).0
    }

    /// The bytes of a slot, for each group of lanes that shares it.
    pub fn gather(&self, name: &str, taps: &[Option<Tap>]) -> Lanes {
        let Segments { p, kinds, .. } = self.segments;
        let (m, (_, stride, origins)) = (p.m, self.plan(taps));
        let code = |kind: Expr, before: usize| {
            let code = |(&anchor, tap): (&usize, &Option<Tap>)| {
                let at = |tap| {
                    origins
                        .binary_search(&self.origin(anchor, tap, before))
                        .expect("listed")
                };
                Choice::code(origins.len(), tap.map_or(0, at))
            };
            kinds.lookup(
                m,
                &format!("{name}_row"),
                &kind,
                self.anchors.iter().zip(taps).map(code).collect(),
            )
        };
        let choice = |code: Expr| Choice::coded(m, &format!("{name}_from"), code);
        if let Some(Aligned { kind, head, tail }) = &self.aligned {
            return p.reg_per(name, head.stage, stride, |first| {
                let read = |&(is_realigned, offset): &Origin| match is_realigned {
                    true => first
                        .get(tail)
                        .slice(tail.width().wrapping_add_signed(8 * offset), 8 * SLOT),
                    false => first.get(head).slice(8 * offset.unsigned_abs(), 8 * SLOT),
                };
                choice(code(p.lane(kind.stage, first.index).get(kind), 0))
                    .pick(origins.iter().map(read))
            });
        }
        let begins = &self.payload.begins;
        p.reg_per(name, begins.stage + 1, stride, |first| {
            let case = |before: usize| {
                let index = first.index + stride - 1 - before;
                let code = code(p.lane(self.kind.stage, index).get(&self.kind), before);
                (
                    p.lane(begins.stage, index).get(begins),
                    m.reg(&format!("{name}_code"), code),
                )
            };
            let read = |&(is_realigned, offset): &Origin| {
                first
                    .on(stride - 1)
                    .window(&self.buses[usize::from(is_realigned)], offset, SLOT)
            };
            let width = Choice::code(origins.len(), 0).width();
            choice(one_hot(width, (0..stride).map(case))).pick(origins.iter().map(read))
        })
    }
}
