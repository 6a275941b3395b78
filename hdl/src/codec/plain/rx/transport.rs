//! From the BTH on: the opcode, the length of the headers and that of the payload.
//!
//! Until a packet's BTH has come, these describe it with the opcode of an earlier packet. That is
//! harmless, because the payload never starts before the BTH.

use super::beats::{Beats, Flags};
use crate::blocks::timed::Timed;
use crate::protocol::framings::Framing;
use crate::protocol::header::Field;
use crate::protocol::headers::BTH;
use crate::protocol::transport::{Extended, is_bad_tver};
use crate::rtl::{Expr, all, bits_for, concat, zeros};

pub struct Transport {
    /// Every header's flag.
    pub flags: Flags,
    pub opcode: Timed,
    /// Whole 4-byte words of headers.
    pub header_words: Timed,
    /// In bytes; its top bit is a sign.
    pub payload_len: Timed,
    /// The BTH's TVer; zero without a BTH.
    pub tver: Timed,
    pub bad_opcode: Timed,
}

impl Transport {
    /// `room` is the signed count of bytes between the framing's headers and its trailer. It comes
    /// at most two stages after the `outer` flags, or one where a pad can be longer than a word.
    pub fn decode(beats: &Beats, outer: &Flags, room: &Timed) -> Self {
        let (m, layouts, stage) = (beats.m, beats.layouts, outer.stage);
        m.section("The BTH, from wherever the outer headers put it.");
        let has_bth = layouts.has_bth(&outer.has);
        let field = |field: &Field| {
            let places = layouts
                .framings
                .iter()
                .filter_map(|framing| framing.find(field));
            let width = places
                .map(|(_, own)| own.width())
                .max()
                .expect("a framing with a BTH");
            let read = |framing: &Framing| {
                let (offset, own) = framing.find(field)?;
                Some(beats.field(offset, own).at(m, stage).resize(width))
            };
            outer.choose(layouts, read).expect("a framing with a BTH")
        };
        let opcode = Timed::reg(m, "opcode", stage + 1, field(&BTH.opcode));
        let pad = Timed::reg(m, "pad", stage + 1, field(&BTH.pad_cnt).gate(&has_bth));
        let tver = Timed::reg(m, "tver", stage + 1, field(&BTH.tver).gate(&has_bth));
        let to_management = to_management(beats, outer);
        let has_bth = Timed::reg(m, "has_bth", stage + 1, has_bth);

        m.section("The opcode table.");
        // The whole row has one register, or Yosys moves the opcode's behind the table.
        let row = Extended::row(m, layouts, (&opcode.value, &to_management), &has_bth.value);
        let row = Timed::reg(m, "opcode_row", stage + 2, row).value;
        let Extended {
            is_unknown,
            words,
            has,
        } = Extended::read(layouts, &row, &has_bth.at(m, stage + 2));
        let flags = Flags::new(outer.at(m, stage + 2).with(&has), stage + 2);
        let bad_opcode = Timed::new("bad_opcode", stage + 2, is_unknown);

        m.section("The lengths of the headers and of the payload.");
        let length_bits = room.value.width();
        let word_bits = bits_for(layouts.longest() / 4).max(beats.bytes.ilog2() as usize - 1);
        let base = layouts.constant(&outer.at(m, stage + 1), word_bits, |framing| {
            framing.bytes() / 4
        });
        let base = Timed::reg(m, "outer_words", stage + 2, base).value;
        // A pad within a word lies below the headers' bits, so one subtraction takes both.
        let (room, pad) = match pad.value.width() {
            2 => (room.at(m, stage + 2), pad.at(m, stage + 2)),
            _ => {
                let unpadded = room.at(m, stage + 1) - pad.value.resize(length_bits);
                let unpadded = Timed::reg(m, "room_less_pad", stage + 2, unpadded);
                (unpadded.value, zeros(2))
            }
        };
        let taken = concat([pad, words.resize(length_bits - 2)]);
        Self {
            flags,
            opcode,
            header_words: Timed::reg(m, "header_words", stage + 3, base + words.resize(word_bits)),
            payload_len: Timed::reg(m, "payload_len", stage + 3, room - taken),
            tver,
            bad_opcode,
        }
    }

    pub fn bad_tver(&self) -> Timed {
        self.tver.map("bad_tver", is_bad_tver)
    }

    /// Whether the stated length has no room for the headers, the pad and the trailer.
    pub fn too_short(&self) -> Timed {
        self.payload_len.map("too_short", Expr::msb)
    }
}

/// A stage after the `outer` flags: whether the packet goes to QP 0 or QP 1, where that matters.
fn to_management(beats: &Beats, outer: &Flags) -> Expr {
    let (m, layouts, stage) = (beats.m, beats.layouts, outer.stage);
    if !layouts.opcodes.spare_management() {
        return zeros(1);
    }
    // The number may lie across two beats.
    let read = |framing: &Framing| {
        let (offset, dest_qp) = framing.find(&BTH.dest_qp)?;
        let (bits, width) = (dest_qp.place(offset), beats.config.width);
        let pieces = bits[1..].chunk_by(|a, b| a / width == b / width);
        let is_zero = |bits| beats.grab("qp_bits_zero", bits, |bits| !bits.any());
        Some(all(pieces.map(|bits| is_zero(bits).at(m, stage))))
    };
    let chosen = outer.choose(layouts, read);
    let chosen = chosen.expect("a framing with a BTH");
    Timed::reg(m, "to_management", stage + 1, chosen).value
}
