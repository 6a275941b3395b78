//! RoCE on Ethernet: which frames are RDMA, where their ICRC lies, and the checks in their order.

use super::beats::{Beats, Flags, place};
use super::bypass::divert;
use super::check::{Span, bad_icrc};
use super::ib::grh_is_foreign;
use super::ip_checksum::bad_ip;
use super::link::{Reading, icrc_ok};
use super::transport::Transport;
use crate::blocks::extent::{lanes_below, sticky};
use crate::blocks::timed::Timed;
use crate::protocol::headers::{BTH, ETHER_TYPE, GRH, Header, IPV4, IPV6, Source, UDP, VLANS};
use crate::protocol::layouts::Framing;
use crate::protocol::limits::{
    ETHER_TYPE_IPV4, ETHER_TYPE_IPV6, ETHER_TYPE_ROCE_V1, ICRC_BYTES, ROCE_MAX_BYTES,
    ROCE_UDP_PORT, VLAN_TPIDS,
};
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Expr, all, any, concat, ones, zeros};

/// Each network's header, its EtherType, its length field, and the bytes which that counts before the BTH.
static NETWORKS: [(&Header, usize, &str, usize); 3] = [
    (&GRH, ETHER_TYPE_ROCE_V1, "pay_len", 0),
    (&IPV4, ETHER_TYPE_IPV4, "total_len", 28),
    (&IPV6, ETHER_TYPE_IPV6, "pay_len", 8),
];

pub fn network(framing: &Framing) -> (&'static Header, usize, &'static str, usize) {
    *NETWORKS
        .iter()
        .find(|row| framing.headers.contains(&row.0))
        .expect("a RoCE framing")
}

/// The outer headers as far as they are known yet, and whether they have proved to be RoCE's.
/// Both are in stage 2.
fn classify(beats: &Beats) -> (Flags, Timed) {
    let (m, layouts) = (beats.m, beats.layouts);
    m.section("Which frames are RoCE. Each test is false until the frame has reached its bytes.");
    let is_tagged = |framing: &Framing, tag: &Header| {
        let bits = place(framing.offset(tag)?, tag, "tpid");
        Some(beats.seen(&format!("is_{}", tag.name), &bits, |tpid| {
            any(VLAN_TPIDS.map(|code| tpid.is(code)))
        }))
    };
    let tags = |framing: &Framing| {
        VLANS
            .iter()
            .filter_map(|tag| is_tagged(framing, tag))
            .collect::<Vec<_>>()
    };
    let has_type = |framing: &Framing| {
        let (header, code, ..) = network(framing);
        let bits = place(
            framing.covered_from - ETHER_TYPE.bytes,
            &ETHER_TYPE,
            "ether_type",
        );
        all(tags(framing))
            & beats.seen(&format!("is_{}", header.name), &bits, |ether_type| {
                ether_type.is(code)
            })
    };
    let is_roce = |framing: &Framing| {
        let Some(udp) = framing.offset(&UDP) else {
            return has_type(framing);
        };
        let (header, offset) = (network(framing).0, framing.covered_from);
        let fixed = header.fields().filter_map(|field| match field.source {
            Source::Fixed(value) => Some(beats.field_is(offset, header, field.name, value).value),
            _ => None,
        });
        let more_fragments = place(offset, header, "flags").into_iter().take(1);
        let is_whole =
            more_fragments.map(|bit| beats.grab("ipv4_is_whole", &[bit], |flag| !flag).value);
        let is_port = beats.seen("is_roce_port", &place(udp, &UDP, "dst_port"), |port| {
            port.is(ROCE_UDP_PORT)
        });
        has_type(framing) & all(fixed.chain(is_whole)) & is_port
    };
    let with = |header: &'static Header| {
        (
            header,
            any(layouts
                .framings
                .iter()
                .filter(|framing| framing.headers.contains(&header))
                .map(has_type)),
        )
    };
    let deepest = layouts.framings.last().map(tags).unwrap_or_default();
    let tagged = (0..deepest.len()).map(|tag| (VLANS[tag], all(&deepest[..=tag])));
    let has = layouts.flags(
        [&GRH, &IPV4, &IPV6, &UDP]
            .map(with)
            .into_iter()
            .chain(tagged),
    );
    let has = has.map(|name, flag| Timed::reg(m, &format!("has_{name}"), 2, flag).value);
    (
        Flags { has, stage: 2 },
        Timed::reg(m, "is_rdma", 2, any(layouts.framings.iter().map(is_roce))),
    )
}

/// The bytes through the ICRC, which ends in the middle of word `icrc_word` of the frame.
fn span(beats: &Beats, icrc_word: &Timed, is_rdma: &Timed) -> Span {
    let (m, stage) = (beats.m, icrc_word.stage + 1);
    m.section("The ICRC is found by the length field, since Ethernet pad or an FCS may follow it.");
    let word = icrc_word.map("icrc_lane", |word| {
        word.slice(0, beats.bytes.ilog2() as usize - 2)
    });
    let (index, beat) = (
        beats.index.at(m, stage - 1),
        icrc_word.value.above(word.value.width()),
    );
    let ends = index.resize(beat.width()).equals(beat) & is_rdma.at(m, stage - 1);
    let ends = Timed::reg(m, "at_icrc", stage, ends).value;
    let words = Timed::reg(
        m,
        "words_before_icrc_end",
        stage,
        lanes_below(m, beats.bytes / 4, &word.value),
    )
    .value;
    let halves = concat([
        ones(1),
        concat(words.chunks(1).iter().map(|word| word.repeat(2))),
    ])
    .resize(beats.bytes / 2);
    let (valid, last) = (beats.valid.at(m, stage), beats.last.at(m, stage));
    let has_ended = sticky(m, "icrc_has_ended", &valid, &last, ends.clone());
    let is_past = m.control_if("past_icrc", &valid, has_ended & !&last);
    Span {
        included: Timed::reg(
            m,
            "included",
            stage + 1,
            ends.mux(halves, ones(beats.bytes / 2)),
        ),
        valid: Timed::control("in_icrc_span", stage, valid & !is_past),
        last: Timed::new("icrc_span_ends", stage, ends | last),
        word,
        tail: 2,
    }
}

pub fn read(beats: &Beats, sideband: Option<&Timed>) -> Reading {
    let (m, layouts) = (beats.m, beats.layouts);
    let (early, is_rdma) = classify(beats);
    let deciding_byte = |framing: &Framing| {
        framing
            .offset(&UDP)
            .map_or(framing.covered_from, |udp| udp + 4)
            - 1
    };
    let has_room = divert(
        beats,
        &is_rdma,
        layouts
            .framings
            .iter()
            .map(deciding_byte)
            .max()
            .unwrap_or(0),
        sideband,
    );

    m.section("The length fields.");
    let chosen = |name: &str, read: &dyn Fn(&Framing) -> Option<Timed>| {
        let value = layouts.choose(&early.has, |framing| Some(read(framing)?.at(m, 2)))?;
        Some(Timed::reg(m, name, 3, value))
    };
    let stated = chosen("stated_length", &|framing| {
        let (header, _, field, _) = network(framing);
        Some(beats.field(framing.covered_from, header, field))
    });
    let stated = stated.expect("a network").value;
    let outer = Flags {
        has: early.at(m, 3),
        stage: 3,
    };
    let constant = |name: &str, width: usize, value: &dyn Fn(&Framing) -> usize| {
        Timed::reg(m, name, 3, layouts.constant(&early.has, width, value)).value
    };
    let bth = |framing: &Framing| framing.bytes() - BTH.bytes;
    let overhead = constant("overhead", 17, &|framing| {
        network(framing).3 + BTH.bytes + ICRC_BYTES
    });
    let room = Timed::reg(m, "room", 4, stated.resize(17) - overhead);
    let before = constant("words_before_length", 15, &|framing| {
        (bth(framing) - network(framing).3) / 4
    });
    let icrc_word = Timed::reg(m, "icrc_word", 4, stated.above(2).resize(15) + before);
    let end = |stage: usize| beats.end.at(m, stage).resize(17);
    let least = constant("least_end", 17, &|framing| framing.bytes() + ICRC_BYTES - 1);
    let runt = Timed::reg(m, "runt", 4, end(3).less(least));
    let is_cut = end(4).less(concat([ones(1), zeros(1), icrc_word.value.clone()]));
    let in_range = room
        .value
        .below(ROCE_MAX_BYTES - BTH.bytes - ICRC_BYTES + 1)
        & room.value.slice(0, 2).is(0);
    let unframed =
        Timed::reg(m, "unframed", 5, concat([is_cut, !in_range])).map("unframed", Expr::any);
    let udp_length = chosen("udp_length", &|framing| {
        Some(beats.field(framing.offset(&UDP)?, &UDP, "length"))
    });
    let bad_udp = udp_length.map(|length| {
        let room_by_udp = Timed::reg(
            m,
            "room_by_udp",
            4,
            length.value.minus(UDP.bytes + BTH.bytes + ICRC_BYTES),
        );
        Timed::reg(
            m,
            "bad_udp_length",
            5,
            room_by_udp.value.differs(room.value.resize(16)) & outer.at(m, 4).of(&UDP),
        )
    });
    let foreign = |framing: &Framing| {
        Some(Timed::new(
            "grh_foreign",
            1,
            grh_is_foreign(beats, framing.offset(&GRH)?),
        ))
    };
    let bad_grh = chosen("bad_grh", &foreign)
        .map(|foreign| foreign.map("bad_grh", |foreign| foreign & outer.has.of(&GRH)));

    let transport = Transport::decode(beats, &outer, &room);
    let bad_ip = bad_ip(beats, &early);
    let span = span(beats, &icrc_word, &is_rdma);
    let bad_icrc = bad_icrc(beats, &outer, &span, |_| false);
    let held = m.reg_if(
        "bad_icrc_held",
        span.valid.at(m, bad_icrc.stage),
        &bad_icrc.value,
    );
    let bad_icrc = Timed::new("bad_icrc", bad_icrc.stage + 1, held);
    let faults = [
        (Verdict::PhyError, Some(beats.phy_error.clone())),
        (Verdict::BadKeep, Some(beats.bad_keep.clone())),
        (Verdict::BadLength, Some(runt)),
        (Verdict::BadIp, Some(bad_ip)),
        (Verdict::BadLength, Some(unframed)),
        (Verdict::BadIcrc, Some(bad_icrc.clone())),
        (Verdict::BadLength, bad_udp),
        (Verdict::BadLength, Some(transport.too_short())),
        (Verdict::BadGrh, bad_grh),
        (Verdict::BadTver, Some(transport.bad_tver())),
        (Verdict::BadOpcode, Some(transport.bad_opcode.clone())),
    ];
    let faults = faults
        .into_iter()
        .filter_map(|(verdict, fault)| Some((verdict, fault?)))
        .collect();
    Reading {
        with_last_beat: vec![icrc_ok(&bad_icrc)],
        is_rdma,
        has_room,
        ..Reading::new(transport, faults)
    }
}
