//! RoCE: the IP and UDP lengths, the IPv4 checksum, the ICRC and Ethernet's minimum size.

use super::Builder;
use super::finish::icrc;
use super::frame::Frame;
use super::front::SEQUENCER;
use super::inputs::Inputs;
use super::link::{Derived, Ending, LinkLayer};
use crate::Config;
use crate::blocks::timed::Timed;
use crate::protocol::headers::{BTH, ETHER_TYPE, GRH, Header, IPV4, IPV6, UDP, VLANS};
use crate::protocol::layouts::{Layouts, Presence};
use crate::protocol::limits::{
    ETHER_TYPE_IPV4, ETHER_TYPE_IPV6, ETHER_TYPE_ROCE_V1, ETHERNET_MIN_BYTES, ICRC_BYTES,
    IPV4_WITHOUT_OPTIONS, PROTOCOL_UDP, ROCE_MAX_BYTES,
};
use crate::rtl::{Expr, Module, any, concat, lit, ones, zeros};

/// Bits of a length that may be within the limit.
const LENGTH_BITS: usize = 13;

pub struct Roce {
    ether_type: Expr,
    /// The networks that the core has, with their EtherTypes.
    networks: Vec<(&'static Header, usize)>,
    has_tag: Vec<Expr>,
}

impl Roce {
    pub fn declare(m: &Module, config: &Config, inputs: &Inputs) -> Self {
        let networks = [
            (config.ipv4, &IPV4, ETHER_TYPE_IPV4),
            (config.ipv6, &IPV6, ETHER_TYPE_IPV6),
            (config.grh, &GRH, ETHER_TYPE_ROCE_V1),
        ];
        let has_tag = |(tag, description): (&&Header, &str)| {
            m.input(&format!("s_has_{}", tag.key), 1, description)
        };
        let descriptions = ["Send the outer VLAN tag", "Send the inner VLAN tag too"];
        Self {
            ether_type: inputs.field(&ETHER_TYPE, "ether_type"),
            networks: networks
                .iter()
                .filter(|row| row.0)
                .map(|row| (row.1, row.2))
                .collect(),
            has_tag: VLANS[..config.vlan_tags]
                .iter()
                .zip(descriptions)
                .map(has_tag)
                .collect(),
        }
    }

    /// Bytes from the BTH through the ICRC, in stage 2.
    fn transport_bytes(builder: &Builder) -> Expr {
        let length = builder
            .inputs
            .payload_len
            .resize(LENGTH_BITS)
            .resize(LENGTH_BITS + 1);
        let words =
            builder.words_with_extended("transport_words", length.plus(BTH.bytes + ICRC_BYTES + 3));
        concat([zeros(2), words]).resize(16)
    }

    /// The length that an IP or UDP header states, which counts `more` bytes before the BTH.
    fn length(builder: &Builder, name: &str, more: usize) -> Timed {
        let words = Self::transport_bytes(builder)
            .slice(2, LENGTH_BITS - 2)
            .plus(more / 4);
        let words = builder.carried(name, words, 2);
        words.map(name, |words| concat([zeros(2), words.clone()]).resize(16))
    }

    /// The IPv4 checksum. It comes too late for the frame, and the ICRC does not cover it.
    fn checksum(builder: &Builder) -> Timed {
        let Builder {
            m, stall, inputs, ..
        } = builder;
        m.section("The IPv4 checksum.");
        let field = |name: &str| inputs.field(&IPV4, name);
        let mut terms = vec![
            concat([field("ecn"), field("dscp"), lit(8, IPV4_WITHOUT_OPTIONS)]),
            concat([lit(8, PROTOCOL_UDP), field("ttl")]),
            concat([zeros(13), field("flags")]),
            field("id"),
        ];
        terms.extend(
            field("src")
                .chunks(16)
                .into_iter()
                .chain(field("dst").chunks(16)),
        );
        for stage in 1..=SEQUENCER {
            let add = |pair: &[Expr]| {
                stall.packet(
                    "ip_sum",
                    stage,
                    pair[0].resize(16 + stage) + pair[1].resize(16 + stage),
                )
            };
            terms = terms.chunks(2).map(add).collect();
        }
        let total_len = Self::length(builder, "total_len", IPV4.bytes + UDP.bytes).value;
        let mut sum = Timed::reg(
            m,
            "ip_sum",
            SEQUENCER + 1,
            terms[0].resize(20) + total_len.resize(20),
        );
        for width in [17, 16] {
            let folded = sum.value.slice(0, 16).resize(width) + sum.value.above(16).resize(width);
            sum = Timed::reg(m, "ip_sum", sum.stage + 1, folded);
        }
        sum
    }
}

impl LinkLayer for Roce {
    fn outer(&self, layouts: &Layouts) -> Presence {
        // Two bits tell the three EtherTypes apart. Whether the rest is right is checked later.
        let has = |header: &Header| {
            lit(
                1,
                usize::from(self.networks.iter().any(|(known, _)| *known == header)),
            )
        };
        let (top, odd) = (self.ether_type.bit(15), self.ether_type.bit(8));
        let is_v1 = has(&GRH) & (odd | !(has(&IPV4) | has(&IPV6)));
        let is_ipv6 = has(&IPV6) & !&is_v1 & (top | !has(&IPV4));
        let is_ipv4 = !&is_v1 & !&is_ipv6;
        let tags =
            (0..self.has_tag.len()).map(|tag| (VLANS[tag], concat(&self.has_tag[..=tag]).all()));
        let flags = [
            (&UDP, !&is_v1),
            (&GRH, is_v1),
            (&IPV4, is_ipv4),
            (&IPV6, is_ipv6),
        ];
        layouts.flags(flags.into_iter().chain(tags))
    }

    fn derive(&self, builder: &Builder) -> Derived {
        let Builder {
            m,
            stall,
            front,
            inputs,
            ..
        } = builder;
        m.section("The lengths and PadCnt.");
        let is_known = any(self
            .networks
            .iter()
            .map(|&(_, code)| self.ether_type.is(code)));
        let skips_tag = any(self.has_tag.windows(2).map(|pair| !&pair[0] & &pair[1]));
        let refused = stall.packet(
            "refused",
            1,
            concat([
                inputs.payload_len.above(LENGTH_BITS).any() | skips_tag,
                !is_known,
            ]),
        );
        let refused = stall.packet("refused", 2, refused.any() | &front.bad_opcode);
        let too_long = !Self::transport_bytes(builder).below(ROCE_MAX_BYTES + 1);
        let datagram = Self::length(builder, "udp_length", UDP.bytes);
        let fields = vec![
            (&GRH, "pay_len", Self::length(builder, "pay_len", 0)),
            (
                &IPV4,
                "total_len",
                Self::length(builder, "total_len", IPV4.bytes + UDP.bytes),
            ),
            (
                &IPV4,
                "checksum",
                Timed::new("checksum", SEQUENCER, zeros(16)),
            ),
            (&IPV6, "pay_len", datagram.clone()),
            (&UDP, "length", datagram),
            (
                &BTH,
                "pad_cnt",
                builder.carried("pad_cnt", zeros(2) - front.final_bytes.slice(0, 2), 2),
            ),
        ];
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
        if layouts.headers.contains(&&IPV4) {
            let checksum = !Self::checksum(builder).at(m, stage - 1).swap_bytes();
            let field = IPV4.bits("checksum").into_iter().min().expect("a field") / 8;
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
            Some(framing.bytes() + ICRC_BYTES < ETHERNET_MIN_BYTES)
        });
        let is_bare = builder.carried(
            "is_bare",
            Self::transport_bytes(builder).is(BTH.bytes + ICRC_BYTES),
            2,
        );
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
