//! The BTH, from wherever the outer headers put it.

use super::parts::DECODE;
use super::segments::{Segments, segment_of};
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::protocol::framings::Framing;
use crate::protocol::header::Field;
use crate::protocol::headers::BTH;
use crate::protocol::transport::is_bad_tver;
use crate::rtl::{concat, zeros};

/// Until a packet's BTH has come, these describe it with some opcode or other. That is harmless,
/// because the payload never starts before the BTH.
pub struct Transport {
    pub kind: Lanes,
    pub pad: Lanes,
    pub bad_tver: Lanes,
    pub bad_opcode: Lanes,
}

impl Transport {
    pub fn decode(segments: &Segments, framing: &Lanes) -> Self {
        let Segments { p, kinds, .. } = segments;
        let layouts = &kinds.layouts;
        let scope = p.m.enter(DECODE);
        let reads_qp = layouts.opcodes.spare_management();
        let mut fields = vec![&BTH.opcode, &BTH.pad_cnt, &BTH.tver];
        fields.extend(reads_qp.then_some(&BTH.dest_qp));
        let place = |framing: &Framing| {
            let offset = framing.bth()?;
            Some((segment_of(offset, &fields), offset))
        };
        let field = |lane: Lane, field: &Field| {
            segments.choose(lane, framing, |framing| {
                let (nth, offset) = place(framing)?;
                Some(segments.field(lane, nth, offset, field))
            })
        };
        let stage = framing.stage;
        let arrives = p.reg("bth_arrives", stage, |lane| {
            lane.get(&segments.marks.first)
                | segments.is_at(lane, framing, |framing| Some(place(framing)?.0))
        });
        let opcode = p.reg("opcode", stage, |lane| field(lane, &BTH.opcode));
        let to_management = p.reg("to_management", stage, |lane| match reads_qp {
            true => layouts.opcodes.to_management(&field(lane, &BTH.dest_qp)),
            false => zeros(1),
        });
        let flags = p.reg("bth_flags", stage, |lane| {
            concat([
                is_bad_tver(&field(lane, &BTH.tver)),
                field(lane, &BTH.pad_cnt),
            ])
        });
        let table = p.m.nest("opcodes", "The opcode table, once for each lane.");
        table.latency(1);
        // The whole row has one register, or Yosys moves the opcode's behind the table.
        let row = p.reg("opcode_row", opcode.stage, |lane| {
            kinds.row(p.m, &lane.get(&opcode), &lane.get(&to_management))
        });
        drop(table);
        let has_bth = p.reg("has_bth", stage, |lane| {
            layouts.has_bth(&kinds.outer(p.m, &lane.get(framing)))
        });
        let held = p.hold("bth", &arrives, row.stage, |lane| {
            let (tail, known) = kinds.decode(&lane.get(&row));
            concat([
                tail,
                concat([!known, lane.get(&flags)]).gate(lane.get(&has_bth)),
            ])
        });
        let [tail, bad_opcode, bad_tver, pad] = held.parts([
            ("tail", kinds.tail_bits()),
            ("bad_opcode", 1),
            ("bad_tver", 1),
            ("pad", held.width() - kinds.tail_bits() - 2),
        ]);
        scope.latency(held.stage - stage);
        let kind = |lane: Lane| concat([lane.get(&tail), lane.get(framing)]);
        Self {
            kind: p.wire("kind", held.stage, kind),
            pad,
            bad_tver,
            bad_opcode,
        }
    }
}
