//! The payload's segments and their marks.
//!
//! A payload segment needs a word or two of the wire segment after it, and so does its end mark.
//! The user side therefore runs one lane behind: its lane 0 is the last lane of the beat before.

use super::Segments;
use crate::netlist::{Expr, Module, any, bits_for, lit, one_hot, select};
use crate::segmented::SEGMENT_BYTES;
use crate::segmented::lanes::{Lane, Lanes};
use crate::tables::layouts::{Layout, push_new};

/// The segment of a packet in which its payload starts, after this many bytes of headers.
///
/// Rounding up by a word keeps every payload inside its own packet's segments and out of the first.
/// So two payloads never start in one pair of segments.
pub fn anchor(header_bytes: usize) -> usize {
    (header_bytes + 4) / SEGMENT_BYTES
}

/// The bytes by which the payload moves towards the start of the packet.
pub fn shift(header_bytes: usize) -> isize {
    header_bytes as isize - (anchor(header_bytes) * SEGMENT_BYTES) as isize
}

/// Where a wire segment lies with respect to its packet's payload.
pub struct Place {
    pub begins: Lanes,
    /// The payload begins here or has begun.
    pub reached: Lanes,
}

impl Place {
    pub(super) fn new(segments: &Segments, kind: &Lanes) -> Self {
        let Segments { p, kinds, nth, .. } = segments;
        p.m.section("The start of the payload.");
        let bits = bits_for(nth.width());
        let index = p.reg("index", nth.stage, |lane| {
            let nth = lane.get(nth).chunks(1).into_iter().enumerate();
            // With no start in sight, the index is all ones.
            !one_hot(bits, nth.map(|(k, is)| (is, !lit(bits, k))))
        });
        let anchor = p.reg("anchor", kind.stage, |lane| {
            let anchor = |layout: &Layout| anchor(layout.bytes());
            kinds
                .number(p.m, "anchor_row", &lane.get(kind), anchor)
                .resize(bits)
        });
        Self {
            begins: p.reg("begins", anchor.stage, |lane| {
                lane.get(&index).equals(lane.get(&anchor))
            }),
            reached: p.reg("reached", anchor.stage, |lane| {
                lane.get(&anchor).at_most(lane.get(&index))
            }),
        }
    }
}

/// A packet's payload, by wire segment.
pub struct Extent {
    pub kind: Lanes,
    pub place: Place,
    /// With the end mark: the bytes of this segment that hold no payload. From 16 up, the payload
    /// has ended in the segment before.
    pub empty: Lanes,
    pub length: Lanes,
}

/// The user side, by its own lanes.
pub struct Payload {
    pub data: Lanes,
    pub enable: Lanes,
    pub start: Lanes,
    pub end: Lanes,
    pub empty: Lanes,
    /// Some segment is enabled, in the stage of `enable`.
    pub any: Expr,
    /// The headers are complete, and the payload starts here.
    pub begins: Lanes,
    /// The lane has a wire segment with an end mark, or one that the next packet cuts off.
    pub is_last: Lanes,
    pub is_cut: Lanes,
}

impl Payload {
    pub(super) fn new(segments: &Segments, extent: &Extent) -> Self {
        let Segments { p, marks, .. } = segments;
        let (m, Place { begins, reached }) = (p.m, &extent.place);
        let data = realign(segments, &extent.kind);

        m.section("The marks of the user side.");
        let stage = extent.empty.stage;
        let is_spent = |lane: Lane| lane.get(&extent.empty).msb();
        let overshot = p.wire("overshot", stage, |lane| {
            lane.get(&marks.last) & is_spent(lane) & lane.get(reached) & !lane.get(begins)
        });
        let present = present(m, segments, stage);
        let is_last = p.wire("was_last", stage, |lane| lane.back(&marks.last, 1));
        let is_cut = p.wire("is_cut", stage, |lane| {
            lane.get(&marks.first) & !lane.get(&is_last)
        });
        let enable = p.wire("is_out", stage, |lane| {
            let has_mark = lane.back(reached, 1) | lane.get(&is_last) | lane.get(&is_cut);
            lane.get(&present) & has_mark & !lane.back(&overshot, 1)
        });
        let start = p.reg("out_sop", stage, |lane| {
            lane.get(&enable) & (lane.back(begins, 1) | !lane.back(reached, 1))
        });
        let end = p.reg("out_eop", stage, |lane| {
            lane.get(&enable) & (lane.get(&is_last) | lane.get(&is_cut) | lane.get(&overshot))
        });
        let empty = p.reg("out_mty", stage, |lane| {
            let (own, next) = (lane.back(&extent.empty, 1), lane.get(&extent.empty));
            let part = |empty: &Expr| empty.slice(0, empty.width() - 1);
            let nothing = lit(own.width(), SEGMENT_BYTES);
            let partial = lane
                .get(&is_last)
                .mux(part(&own), part(&next))
                .resize(own.width());
            let is_bare = lane.get(&is_last) & own.msb() | !lane.back(reached, 1);
            is_bare.mux(nothing, partial)
        });
        Self {
            data,
            start,
            end,
            empty,
            any: m.control("any_out", any(&enable.values)),
            enable: p.reg("out_ena", stage, |lane| lane.get(&enable)),
            begins: p.wire("out_begins", stage, |lane| {
                lane.get(&present) & lane.back(begins, 1)
            }),
            is_last,
            is_cut,
        }
    }
}

/// Whether each lane of the user side has a wire segment. The last of a beat follows with the next
/// beat, or in the next cycle if its packet has ended.
fn present(m: &Module, segments: &Segments, stage: usize) -> Lanes {
    let Segments { p, marks, .. } = segments;
    let top = p.lane(stage, p.lanes - 1);
    let (inside, last) = (top.get(&marks.inside), top.get(&marks.last));
    let has_ended = m.control("top_has_ended", top.valid() & &last);
    let goes_on = m.control_if("top_goes_on", top.valid(), inside & !last);
    p.wire("present", stage, |lane| match lane.index {
        0 => &has_ended | &goes_on & lane.valid(),
        _ => lane.valid() & lane.back(&marks.inside, 1),
    })
}

/// Each packet, headers included, moved so that its payload starts with a segment.
fn realign(segments: &Segments, kind: &Lanes) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    p.m.section("Realignment.");
    let mut shifts = Vec::new();
    for layout in &kinds.layouts.all {
        push_new(&mut shifts, shift(layout.bytes()));
    }
    // In rising order, neighbouring words would have half a multiplexer in common, and synthesis
    // would spend a LUT on sharing it.
    shifts.sort_unstable();
    shifts.rotate_right(1);
    let index = |layout: &Layout| {
        shifts
            .iter()
            .take_while(|&&known| known != shift(layout.bytes()))
            .count()
    };
    let index = p.reg("shift", kind.stage, |lane| {
        kinds.number(p.m, "shift_row", &lane.get(kind), index)
    });
    let data = p.at(&segments.data, index.stage);
    p.reg("payload", index.stage, |lane| {
        let moved =
            |shift: &isize| lane.window(&data, shift - SEGMENT_BYTES as isize, SEGMENT_BYTES);
        select(
            &lane.back(&index, 1),
            &shifts.iter().map(moved).collect::<Vec<_>>(),
        )
    })
}
