//! The payload's segments and their marks.
//!
//! A payload segment needs a word or two of the wire segment after it, and so does its end mark.
//! The user side therefore runs one lane behind: its lane 0 is the last lane of the beat before.

use super::parts::{ALIGN, EXTENT};
use super::segments::Segments;
use super::transport::Transport;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::scan::add;
use crate::codec::segmented::sizes::SEGMENT_BYTES;
use crate::lists::push_new;
use crate::protocol::layouts::Layout;

use crate::rtl::{Expr, any, bits_for, concat, lit, one_hot, select};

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
    pub fn new(segments: &Segments, kind: &Lanes) -> Self {
        let Segments { p, kinds, nth, .. } = segments;
        let _scope = p.m.enter(EXTENT);
        let scope =
            p.m.nest("start", "Finds the segment in which each payload starts.");
        scope.latency(2);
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
    /// The segments that may have something for the user side, and the last of them.
    inside: Lanes,
    last: Lanes,
    /// With `last`: the bytes of this segment that hold no payload. From 16 up, the payload has
    /// ended in the segment before.
    pub empty: Lanes,
    pub length: Lanes,
}

impl Extent {
    /// The CRCs end in the middle of `word` of the `last` segment. `counted` is the length in bytes
    /// through the ICRC or the pad, from the byte of the packet that `skipped` gives.
    pub fn new(
        segments: &Segments,
        transport: &Transport,
        place: Place,
        [inside, last]: [&Lanes; 2],
        word: &Lanes,
        (counted, skipped): (&Lanes, &dyn Fn(&Layout) -> usize),
    ) -> Self {
        let Segments { p, kinds, .. } = segments;
        let (m, kind) = (p.m, &transport.kind);
        let scope = m.enter(EXTENT);
        scope.latency(2);
        // The rest of that word, the CRCs, and the bytes by which the payload moves down.
        let lost = |layout: &Layout| {
            let crcs = kinds.layouts.framing_of(layout).crc_bytes.unwrap_or(0);
            (2 + crcs).wrapping_add_signed(shift(layout.bytes())) / 4
        };
        let lost = p.reg("lost_words", kind.stage, |lane| {
            kinds.number(m, "lost_row", &lane.get(kind), lost)
        });
        let empty = p.reg("payload_mty", lost.stage.max(word.stage), |lane| {
            let words = add(&(!lane.get(word)).resize(3), &lane.get(&lost).resize(3));
            concat([lane.get(&transport.pad), words])
        });
        let overhead = p.reg("overhead", kind.stage, |lane| {
            let words = |layout: &Layout| {
                let framing = kinds.layouts.framing_of(layout);
                (layout.bytes() - framing.bytes() + framing.overhead() - skipped(layout)) / 4
            };
            concat([
                lane.get(&transport.pad),
                kinds.number(m, "overhead_row", &lane.get(kind), words),
            ])
        });
        let length = p.reg("payload_len", overhead.stage.max(counted.stage), |lane| {
            lane.get(counted) - lane.get(&overhead).resize(counted.width())
        });
        Self {
            kind: kind.clone(),
            place,
            inside: inside.clone(),
            last: last.clone(),
            empty,
            length,
        }
    }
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
    /// The lane has the last wire segment of a packet, and that is so because the next cuts it off.
    pub is_judged: Lanes,
    pub is_cut: Lanes,
}

impl Payload {
    pub fn new(segments: &Segments, extent: &Extent) -> Self {
        let Segments { p, marks, .. } = segments;
        let (m, Place { begins, reached }) = (p.m, &extent.place);
        let scope = m.enter(ALIGN);
        scope.timing("2 cycles, and the last lane of a beat waits for the next beat");
        let data = realign(segments, &extent.kind);

        m.section("The marks of the user side.");
        let stage = extent.empty.stage.max(extent.last.stage);
        let is_spent = |lane: Lane| lane.get(&extent.empty).msb();
        let overshot = p.wire("overshot", stage, |lane| {
            lane.get(&extent.last) & is_spent(lane) & lane.get(reached) & !lane.get(begins)
        });
        let has_segment = present(p, &marks.inside, &marks.last, stage);
        let present = present(p, &extent.inside, &extent.last, stage);
        let is_last = p.wire("was_last", stage, |lane| lane.back(&extent.last, 1));
        let is_cut = p.wire("is_cut", stage, |lane| {
            lane.get(&marks.first) & !lane.back(&marks.last, 1)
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
            is_judged: p.reg("is_judged", stage, |lane| {
                lane.get(&has_segment) & (lane.back(&marks.last, 1) | lane.get(&is_cut))
            }),
            is_cut,
        }
    }

    /// For each group of `stride` lanes, the `value` of the one wire segment where a payload begins.
    pub fn at_start(&self, p: &Pipe, name: &str, stride: usize, value: &Lanes) -> Lanes {
        p.reg_per(name, self.begins.stage, stride, |first| {
            let case = |lane: Lane| (lane.get(&self.begins), lane.back(value, 1));
            one_hot(value.width(), (0..stride).map(|lane| case(first.on(lane))))
        })
    }
}

/// Whether each lane of the user side has a wire segment. The last of a beat follows with the next
/// beat, or in the next cycle if its packet has ended.
fn present(p: &Pipe, inside: &Lanes, last: &Lanes, stage: usize) -> Lanes {
    let (m, top) = (p.m, p.lane(stage, p.lanes - 1));
    let last = top.get(last);
    let has_ended = m.control("top_has_ended", top.valid() & &last);
    let goes_on = m.control_if("top_goes_on", top.valid(), top.get(inside) & !last);
    p.wire("present", stage, |lane| match lane.index {
        0 => &has_ended | &goes_on & lane.valid(),
        _ => lane.valid() & lane.back(inside, 1),
    })
}

/// Each packet, headers included, moved so that its payload starts with a segment.
fn realign(segments: &Segments, kind: &Lanes) -> Lanes {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let scope = p.m.nest(
        "data",
        "Moves each packet so that its payload starts with a segment.",
    );
    scope.latency(2);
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
    // Where the destination QP decides the kind, that can come a segment after the first bytes
    // that it moves. So within a packet, each segment goes by the kind at the next one.
    let looks_ahead = kinds.layouts.opcodes.spare_management();
    let index = p.reg("shift", kind.stage, |lane| {
        let kind = match looks_ahead {
            true => (lane.back(&marks.last, 1)).mux(lane.back(kind, 1), lane.get(kind)),
            false => lane.get(kind),
        };
        kinds.number(p.m, "shift_row", &kind, index)
    });
    let data = p.at(&segments.data, index.stage);
    p.reg("payload", index.stage, |lane| {
        let moved =
            |shift: &isize| lane.window(&data, shift - SEGMENT_BYTES as isize, SEGMENT_BYTES);
        select(
            &lane.back(&index, usize::from(!looks_ahead)),
            &shifts.iter().map(moved).collect::<Vec<_>>(),
        )
    })
}
