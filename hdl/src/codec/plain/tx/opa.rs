//! Omni-Path: the lengths and pads of 9B and 16B, and their trailers.

use super::builder::Builder;
use super::finish::icrc;
use super::frame::Frame;
use super::front::SEQUENCER;
use super::images::Derived;
use super::link::{Beside, LinkLayer};
use super::trailer::Ending;
use crate::blocks::timed::Timed;
use crate::codec::ports::Order;
use crate::config::Config;
use crate::protocol::grh;
use crate::protocol::headers::{BTH_9B, GRH, LRH_9B, OPA_16B, OPA_FM};
use crate::protocol::layouts::{Layouts, Presence};
use crate::protocol::limits::{
    FLIT_BYTES, FLIT_TRAILER_BYTES, FM_PAD, ICRC_BYTES, OPA_MAX_PAYLOAD, TAIL_FLIT,
};
use crate::protocol::omnipath::Format;
use crate::rtl::{Expr, Module, concat, lit, ones, zeros};

/// Bits of a length that may be within the limit.
const LENGTH_BITS: usize = 14;

pub struct OmniPath {
    format: Format,
    sc4: Expr,
    icrc: Expr,
    computes_icrc: bool,
}

impl OmniPath {
    pub fn declare(m: &Module, config: &Config, layouts: &Layouts, order: &Order) -> Self {
        let icrc = if config.opa_icrc {
            "16B's ICRC, first byte in bits 7:0"
        } else {
            "The ICRC, first byte in bits 7:0"
        };
        let is_16b = m.input("s_format", 1, "0 for 9B, 1 for 16B");
        let (lnh, l4) = (order.fields.get(&LRH_9B.lnh), order.fields.get(&OPA_16B.l4));
        Self {
            format: Format::read(layouts, &is_16b, &lnh, &l4),
            sc4: m.input("s_lrh_sc4", 1, "LRH: service channel, bit 4"),
            icrc: m.input("s_icrc", 8 * ICRC_BYTES, icrc),
            computes_icrc: config.opa_icrc,
        }
    }

    /// In the sequencer's stage: the bytes that bring a 9B payload to a word, or a 16B packet to a flit.
    fn pad(builder: &Builder) -> Timed {
        let Builder {
            m, stall, front, ..
        } = builder;
        let is_16b = stall.carry_flags(&front.has, 1, 2).of(&OPA_16B);
        let index = concat([
            front.final_bytes.slice(0, 3),
            front.header_words.bit(0),
            is_16b,
        ]);
        let pad = m.table("pad", &index, 3, |index| {
            let unpadded = index % 8 + (index >> 3 & 1) * 4;
            let (bytes, unit) = if index >> 4 == 1 {
                (unpadded + FLIT_TRAILER_BYTES, FLIT_BYTES)
            } else {
                (unpadded, 4)
            };
            Some(lit(3, bytes.next_multiple_of(unit) - bytes))
        });
        builder.carried("pad_cnt", pad, 2)
    }
}

impl LinkLayer for OmniPath {
    fn outer(&self) -> &Presence {
        &self.format.outer
    }

    fn derive(&self, builder: &Builder) -> Derived {
        let Builder {
            m,
            layouts,
            stall,
            front,
            order,
            ..
        } = builder;
        m.section("The lengths and the pad.");
        let length = &order.payload_len;
        let overhead = layouts.constant(&builder.outer, LENGTH_BITS, |framing| {
            framing.bytes()
                + framing
                    .crc_bytes
                    .map_or(FLIT_TRAILER_BYTES + FLIT_BYTES - 1, |bytes| bytes + 3)
        });
        let words =
            builder.words_with_extended("packet_words", length.resize(LENGTH_BITS) + overhead);
        let has = stall.carry_flags(&front.has, 1, 2);
        let is_16b = has.of(&OPA_16B);
        let before_bth = layouts.constant(&has, words.width(), grh::uncounted_words);
        let after_grh = concat([words.bit(0) & !is_16b, words.above(1)]) - before_bth;
        let after_grh = builder.carried("pay_words", after_grh, 2);

        let is_lacking = &self.format.is_unknown | &self.format.lacks_grh;
        let refused = stall.packet(
            "refused",
            1,
            concat([!length.below(OPA_MAX_PAYLOAD + 1), is_lacking]),
        );
        let refused = stall.carry("refused", refused.any() | &front.bad_opcode, 1, SEQUENCER);
        let pad = Self::pad(builder);
        // A receiver takes a management packet's pad for granted.
        let impossible = refused | (builder.has(SEQUENCER).of(&OPA_FM) & !pad.value.is(FM_PAD));
        let words = builder.carried("packet_words", words, 2);
        let fields = vec![
            (&OPA_16B.length, words.map("flits", |words| words.above(1))),
            (&LRH_9B.pkt_len, words),
            (&GRH.pay_len, after_grh.map("pay_len", grh::length_field)),
            (&BTH_9B.pad_cnt, pad),
        ];
        Derived { fields, impossible }
    }

    fn finish(&self, builder: &Builder, frame: &Frame) -> Ending {
        let m = builder.m;
        let computed = self.computes_icrc.then(|| icrc(builder, frame));
        m.section("The trailer: the ICRC, and in 16B the tail byte.");
        let stage = computed
            .as_ref()
            .map_or(frame.data.stage, |icrc| icrc.stage + 1);
        let given = builder
            .carried("given_icrc", &self.icrc, 0)
            .at(m, stage - 1);
        let given = m.wire(
            "given_icrc",
            given ^ builder.spoiled.at(m, stage - 1).repeat(32),
        );
        let is_16b = builder.has(stage - 1).of(&OPA_16B);
        let tail = concat([Self::pad(builder).at(m, stage - 1), lit(5, TAIL_FLIT >> 3)]);
        let icrc_9b = computed.map_or(given.clone(), |icrc| icrc.value);
        let first_byte = Timed::reg(m, "icrc_first_byte", stage, given.byte(0).gate(&is_16b));
        Ending {
            start: first_byte.map("trailer_start", |byte| concat([zeros(24), byte.clone()])),
            end: Timed::reg(
                m,
                "trailer_end",
                stage,
                is_16b.mux(concat([given.above(8), tail]), icrc_9b),
            ),
            end_keep: ones(4),
            late: None,
        }
    }

    fn beside(&self, builder: &Builder) -> Vec<Beside> {
        let format = Timed::new("format", SEQUENCER, builder.has(SEQUENCER).of(&OPA_16B));
        vec![
            Beside {
                name: "m_format",
                value: format,
                description: "With the first beat: 0 for 9B, 1 for 16B",
            },
            Beside {
                name: "m_sc4",
                value: builder.carried("sc4", &self.sc4, 0),
                description: "With the first beat: bit 4 of a 9B service channel",
            },
        ]
    }
}
