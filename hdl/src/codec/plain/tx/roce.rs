//! RoCE: the IP and UDP lengths, the IPv4 checksum, the ICRC and Ethernet's minimum size.

use super::builder::Builder;
use super::finish::icrc;
use super::frame::Frame;
use super::front::SEQUENCER;
use super::images::Derived;
use super::link::LinkLayer;
use super::parts::IP_CHECKSUM;
use super::trailer::Ending;
use crate::blocks::timed::Timed;
use crate::codec::ports::Order;
use crate::protocol::grh::length_field;
use crate::protocol::headers::{BTH, ETHER_TYPE, IPV4};
use crate::protocol::ipv4::{self, FOLDS, SUM_BITS, TERM_BITS};
use crate::protocol::layouts::{Layouts, Presence};
use crate::protocol::limits::{ETHERNET_MIN_BYTES, ICRC_BYTES};
use crate::protocol::roce::{self, Length, Network, Wanted};
use crate::protocol::transport::pad_count;
use crate::rtl::{Expr, concat, ones, zeros};

/// Bits of a length that may be within the limit.
const LENGTH_BITS: usize = 13;

pub struct Roce(Wanted);

impl Roce {
    pub fn new(layouts: &Layouts, Order { fields, .. }: &Order) -> Self {
        Self(Wanted::read(
            layouts,
            &fields.get(&ETHER_TYPE.ether_type),
            &fields.tags(),
        ))
    }

    /// Bytes from the BTH through the ICRC, in stage 2.
    fn transport_bytes(builder: &Builder) -> Expr {
        let length = builder
            .order
            .payload_len
            .resize(LENGTH_BITS)
            .resize(LENGTH_BITS + 1);
        let words =
            builder.words_with_extended("transport_words", length.plus(BTH.bytes + ICRC_BYTES + 3));
        length_field(&words)
    }

    /// What a length field states.
    fn length(builder: &Builder, length: Length) -> Timed {
        let words = Self::transport_bytes(builder).slice(2, LENGTH_BITS - 2);
        let name = &length.field.port;
        builder
            .carried(name, words.plus(length.before_bth / 4), 2)
            .map(name, length_field)
    }

    /// The IPv4 checksum. It comes too late for the frame, and the ICRC does not cover it.
    fn checksum(builder: &Builder) -> Timed {
        let Builder {
            m, stall, order, ..
        } = builder;
        let scope = m.enter(IP_CHECKSUM);
        let mut terms = ipv4::terms(|field| order.fields.get(field));
        for stage in 1..=SEQUENCER {
            let width = TERM_BITS + stage;
            let add = |pair: &[Expr]| {
                stall.packet(
                    "ip_sum",
                    stage,
                    pair[0].resize(width) + pair[1].resize(width),
                )
            };
            terms = terms.chunks(2).map(add).collect();
        }
        let total_len = Self::length(builder, Network::Ipv4.length()).value;
        let sum = terms[0].resize(SUM_BITS) + total_len.resize(SUM_BITS);
        let sum = FOLDS
            .into_iter()
            .fold(Timed::reg(m, "ip_sum", SEQUENCER + 1, sum), |sum, width| {
                Timed::reg(m, "ip_sum", sum.stage + 1, ipv4::fold(&sum.value, width))
            });
        scope.latency(sum.stage);
        sum
    }
}

impl LinkLayer for Roce {
    fn outer(&self) -> &Presence {
        &self.0.outer
    }

    fn derive(&self, builder: &Builder) -> Derived {
        let Builder {
            m,
            stall,
            front,
            order,
            ..
        } = builder;
        m.section("The lengths and PadCnt.");
        let refused = stall.packet(
            "refused",
            1,
            concat([
                order.payload_len.above(LENGTH_BITS).any() | &self.0.skips_tag,
                self.0.is_unknown.clone(),
            ]),
        );
        let refused = stall.packet("refused", 2, refused.any() | &front.bad_opcode);
        let too_long = roce::is_too_long(&Self::transport_bytes(builder));
        let lengths = Length::all().map(|length| (length.field, Self::length(builder, length)));
        let mut fields = Vec::from_iter(lengths);
        fields.extend([
            (
                &IPV4.checksum,
                Timed::new("checksum", SEQUENCER, zeros(TERM_BITS)),
            ),
            (
                &BTH.pad_cnt,
                builder.carried("pad_cnt", pad_count(&front.final_bytes), 2),
            ),
        ]);
        Derived {
            fields,
            impossible: stall.packet("impossible", SEQUENCER, refused | too_long),
        }
    }

    fn finish(&self, builder: &Builder, frame: &Frame) -> Ending {
        let Builder {
            m,
            layouts,
            sequencer,
            bytes,
            ..
        } = builder;
        let icrc = icrc(builder, frame);
        let stage = icrc.stage;
        let mut late = vec![zeros(16); bytes / 2];
        if layouts.has(&IPV4) {
            let checksum = !Self::checksum(builder).at(m, stage - 1).swap_bytes();
            let field = IPV4.checksum.bytes().start;
            for framing in &layouts.framings {
                let Some(offset) = framing.offset(&IPV4).map(|start| start + field) else {
                    continue;
                };
                let is_there =
                    layouts.when_framed(&builder.has(SEQUENCER), |other| Some(other == framing));
                let is_there = sequencer
                    .is_beat(offset / bytes)
                    .map("at_checksum", |beat| beat & is_there);
                let placed = Timed::reg(
                    m,
                    "ip_checksum",
                    stage,
                    checksum.gate(is_there.at(m, stage - 1)),
                );
                late[offset % bytes / 2] = &late[offset % bytes / 2] | placed.value;
            }
        }

        // Only a frame with nothing after its BTH can be too short, and then by 2 bytes.
        let is_short = layouts.when_framed(&builder.has(SEQUENCER), |framing| {
            Some(framing.overhead() < ETHERNET_MIN_BYTES)
        });
        // That goes by the beats that have come, which in a spoiled packet are not those stated.
        let Builder { stall, front, .. } = builder;
        let is_bare = stall.packet("is_bare", 2, front.extended_words.is(0));
        let is_bare = is_bare & &front.first & front.final_bytes.is(0);
        let is_bare = builder.carried("is_bare", is_bare, 2);
        let needs_pad = is_bare
            .map("needs_pad", |is_bare| is_bare & is_short)
            .at(m, stage - 1);
        Ending {
            start: icrc.map("icrc_low", |icrc| concat([zeros(16), icrc.slice(0, 16)])),
            end: icrc.map("icrc_high", |icrc| icrc.above(16).resize(32)),
            end_keep: concat([ones(2), needs_pad.repeat(2)]),
            late: Some(concat(late)),
        }
    }
}
