//! The InfiniBand link layer: PktLen, PayLen and PadCnt, then the ICRC and the VCRC.

use super::builder::Builder;
use super::finish::both_crcs;
use super::frame::Frame;
use super::front::SEQUENCER;
use super::images::Derived;
use super::link::LinkLayer;
use super::trailer::Ending;
use crate::codec::ports::Order;
use crate::protocol::grh;
use crate::protocol::headers::{BTH, GRH, LRH};
use crate::protocol::infiniband::{self, Lnh};
use crate::protocol::layouts::{Layouts, Presence};
use crate::protocol::transport::pad_count;
use crate::rtl::lit;

/// Bits of a length that may be within the limit.
const LENGTH_BITS: usize = 13;

pub struct InfiniBand(Lnh);

impl InfiniBand {
    pub fn new(layouts: &Layouts, order: &Order) -> Self {
        Self(Lnh::read(layouts, &order.fields.get(&LRH.lnh)))
    }
}

impl LinkLayer for InfiniBand {
    fn outer(&self) -> &Presence {
        &self.0.outer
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
        m.section("PktLen, PayLen and PadCnt.");
        let length = &order.payload_len;
        let overhead = layouts.constant(&builder.outer, LENGTH_BITS + 1, |framing| {
            framing.overhead() + 3
        });
        let rounded = length.resize(LENGTH_BITS).resize(LENGTH_BITS + 1) + overhead;
        let words = builder.words_with_extended("packet_words", rounded);
        let refused = stall.packet(
            "refused",
            1,
            length.above(LENGTH_BITS).any() | self.0.is_lacking(),
        );
        let refused = stall.packet("refused", 2, refused | &front.bad_opcode);
        let out_of_range = infiniband::is_impossible(&words);

        let pkt_len = words.resize(LRH.pkt_len.width());
        let mut pay_len = grh::length_field(&infiniband::pay_words(layouts, &pkt_len));
        if let Some(given) = order.fields.find(&GRH.pay_len) {
            let has_bth = stall.carry_flags(&front.has, 1, 2).of(&BTH);
            pay_len = has_bth.mux(pay_len, stall.carry("raw_pay_len", given, 0, 2));
        }
        let fields = vec![
            (&LRH.pkt_len, builder.carried("pkt_len", pkt_len, 2)),
            (&GRH.pay_len, builder.carried("pay_len", pay_len, 2)),
            (
                &BTH.pad_cnt,
                builder.carried("pad_cnt", pad_count(&front.final_bytes), 2),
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
