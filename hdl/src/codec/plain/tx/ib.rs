//! The InfiniBand link layer: PktLen, PayLen and PadCnt, then the ICRC and the VCRC.

use super::Builder;
use super::finish::both_crcs;
use super::frame::Frame;
use super::front::SEQUENCER;
use super::inputs::Inputs;
use super::link::{Derived, Ending, LinkLayer};
use crate::rtl::{Expr, Module, any, concat, lit, zeros};

use crate::protocol::headers::{BTH, GRH, LRH};
use crate::protocol::layouts::{Layouts, Presence};
use crate::protocol::limits::{IB_MAX_WORDS, IB_MIN_BYTES, ICRC_BYTES};
use crate::{Config, Transport};

/// Bits of a length that may be within the limit.
const LENGTH_BITS: usize = 13;

pub struct InfiniBand {
    lnh: Expr,
    /// LNH asks for a header that the core lacks.
    lacks_header: Expr,
    raw_pay_len: Option<Expr>,
}

impl InfiniBand {
    pub fn declare(m: &Module, config: &Config, layouts: &Layouts, inputs: &Inputs) -> Self {
        let lnh = inputs.field(&LRH, "lnh");
        let lacks = [
            (!config.grh).then(|| lnh.bit(0)),
            (!config.has(Transport::Raw)).then(|| !lnh.bit(1)),
        ];
        let description = "GRH: payload length, for raw IPv6 only; before a BTH it is derived";
        let raw_pay_len = layouts
            .framing("raw_ipv6")
            .map(|_| m.input("s_grh_pay_len", 16, description));
        Self {
            lnh,
            lacks_header: any(lacks.into_iter().flatten()),
            raw_pay_len,
        }
    }
}

impl LinkLayer for InfiniBand {
    fn outer(&self, layouts: &Layouts) -> Presence {
        layouts.by_lnh(&self.lnh)
    }

    fn derive(&self, builder: &Builder) -> Derived {
        let Builder {
            m,
            layouts,
            stall,
            front,
            inputs,
            ..
        } = builder;
        m.section("PktLen, PayLen and PadCnt.");
        let length = &inputs.payload_len;
        let overhead = layouts.constant(&builder.outer, LENGTH_BITS + 1, |framing| {
            framing.bytes() + 3 + framing.bth().map_or(0, |_| ICRC_BYTES)
        });
        let rounded = length.resize(LENGTH_BITS).resize(LENGTH_BITS + 1) + overhead;
        let words = builder.words_with_extended("packet_words", rounded);
        let refused = stall.packet(
            "refused",
            1,
            length.above(LENGTH_BITS).any() | &self.lacks_header,
        );
        let refused = stall.packet("refused", 2, refused | &front.bad_opcode);
        let out_of_range = words.below(IB_MIN_BYTES / 4) | !words.below(IB_MAX_WORDS + 1);

        let pkt_len = words.resize(LRH.bits("pkt_len").len());
        let mut pay_len = concat([zeros(2), pkt_len.minus((LRH.bytes + GRH.bytes) / 4)]).resize(16);
        if let Some(given) = &self.raw_pay_len {
            let has_bth = stall.carry_flags(&front.has, 1, 2).of(&BTH);
            pay_len = has_bth.mux(pay_len, stall.carry("raw_pay_len", given, 0, 2));
        }
        let fields = vec![
            (&LRH, "pkt_len", builder.carried("pkt_len", pkt_len, 2)),
            (&GRH, "pay_len", builder.carried("pay_len", pay_len, 2)),
            (
                &BTH,
                "pad_cnt",
                builder.carried("pad_cnt", zeros(2) - front.final_bytes.slice(0, 2), 2),
            ),
        ];
        Derived {
            fields,
            impossible: stall.packet("impossible", SEQUENCER, refused | out_of_range),
        }
    }

    fn finish(&self, builder: &Builder, frame: &Frame) -> Ending {
        let (icrc, vcrc) = both_crcs(builder, frame);
        Ending {
            start: icrc,
            end: vcrc.map("vcrc", |vcrc| vcrc.resize(32)),
            end_keep: lit(4, 0b0011),
            late: None,
        }
    }
}
