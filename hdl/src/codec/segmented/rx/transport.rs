//! The BTH, from wherever the outer headers put it.

use super::{Segments, segment_of};
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::protocol::layouts::Framing;
use crate::rtl::concat;

/// Until a packet's BTH has come, these describe it with some opcode or other. That is harmless,
/// because the payload never starts before the BTH.
pub struct Transport {
    pub kind: Lanes,
    pub pad: Lanes,
    pub bad_tver: Lanes,
    pub bad_opcode: Lanes,
}

const FIELDS: [&str; 3] = ["opcode", "pad_cnt", "tver"];

impl Transport {
    pub(super) fn decode(segments: &Segments, framing: &Lanes) -> Self {
        let Segments { p, kinds, .. } = segments;
        let layouts = &kinds.layouts;
        p.m.section("The BTH and the opcode table.");
        let place = |framing: &Framing| {
            let (offset, header) = framing.bth()?;
            Some((segment_of(offset, header, &FIELDS), offset, header))
        };
        let field = |lane: Lane, name: &str| {
            segments.choose(lane, framing, |framing| {
                let (nth, offset, header) = place(framing)?;
                Some(segments.field(lane, nth, offset, header, name))
            })
        };
        let stage = framing.stage;
        let arrives = p.reg("bth_arrives", stage, |lane| {
            lane.get(&segments.marks.first)
                | segments.is_at(lane, framing, |framing| Some(place(framing)?.0))
        });
        let opcode = p.reg("opcode", stage, |lane| field(lane, "opcode"));
        let flags = p.reg("bth_flags", stage, |lane| {
            concat([field(lane, "tver").any(), field(lane, "pad_cnt")])
        });
        let read = p.reg("bth_read", opcode.stage, |lane| {
            let has = kinds.outer(p.m, &lane.get(framing));
            let has_bth = layouts.when_framed(&has, |framing| Some(framing.bth().is_some()));
            let (tail, known) = kinds.decode(p.m, &lane.get(&opcode));
            concat([tail, concat([!known, lane.get(&flags)]).gate(has_bth)])
        });
        let held = p.hold("bth", &arrives, read.stage, |lane| lane.get(&read));
        let [tail, bad_opcode, bad_tver, pad] = held.parts([
            ("tail", kinds.tail_bits()),
            ("bad_opcode", 1),
            ("bad_tver", 1),
            ("pad", held.width() - kinds.tail_bits() - 2),
        ]);
        let kind = |lane: Lane| concat([lane.get(&tail), lane.get(framing)]);
        Self {
            kind: p.wire("kind", held.stage, kind),
            pad,
            bad_tver,
            bad_opcode,
        }
    }
}
