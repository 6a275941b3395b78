//! RoCE on Ethernet: which frames are RDMA, where their ICRC lies, and their lengths.

use super::beats::{Beats, Flags};
use super::bypass::divert;
use super::check::{Span, bad_icrc};
use super::ip_checksum::bad_ip;
use super::link::Reading;
use super::parts;
use super::transport::Transport;
use crate::blocks::extent::{lanes_below, sticky};
use crate::blocks::timed::Timed;
use crate::protocol::framings::Framing;
use crate::protocol::header::Header;
use crate::protocol::headers::{BTH, GRH, IPV4, IPV6, UDP, VLANS};
use crate::protocol::limits::ICRC_BYTES;
use crate::protocol::roce::{self, Length, Network, Sign, Signs};
use crate::protocol::verdicts::Faults;
use crate::rtl::{all, any, concat, ones, zeros};

/// Holds a length field with the bytes before it, or with a sign.
const LENGTH_BITS: usize = 17;

/// The outer headers as far as they are known yet, and whether they have proved to be RoCE's.
/// Both are in stage 2.
fn classify(beats: &Beats) -> (Flags, Timed) {
    let (m, layouts) = (beats.m, beats.layouts);
    m.section("Which frames are RoCE. Each test is false until the frame has reached its bytes.");
    let seen = |sign: &Sign| beats.seen(&sign.name, &sign.bits, |found| sign.shows(&found));
    let tags = |framing: &Framing| Vec::from_iter(Signs::of(framing).tags.iter().map(seen));
    let has_type = |framing: &Framing| all(tags(framing)) & seen(&Signs::of(framing).ether_type);
    let is_roce = |framing: &Framing| {
        let Signs { ip, udp_port, .. } = Signs::of(framing);
        // The frame has passed these by the time that it reaches the port.
        let ip = ip.iter().map(|sign| {
            beats
                .grab(&sign.name, &sign.bits, |found| sign.shows(&found))
                .value
        });
        has_type(framing) & all(ip) & all(udp_port.as_ref().map(seen))
    };
    let with = |header: &'static Header| {
        let framings = layouts
            .framings
            .iter()
            .filter(|framing| framing.has(header));
        (header, any(framings.map(has_type)))
    };
    let deepest = layouts.framings.last().map(tags).unwrap_or_default();
    let mut flags = vec![with(&GRH), with(&IPV4), with(&IPV6), with(&UDP)];
    flags.extend((0..deepest.len()).map(|tag| (&*VLANS[tag], all(&deepest[..=tag]))));
    let has = layouts.flags(&flags);
    let has = has.map(|name, flag| Timed::reg(m, &format!("has_{name}"), 2, flag).value);
    let is_framed = |framing| Timed::reg(m, "is_framing", 2, has_type(framing)).value;
    (
        Flags {
            framings: Some(layouts.framings.iter().map(is_framed).collect()),
            ..Flags::new(has, 2)
        },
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
        included: Timed::new("included", stage, ends.mux(halves, ones(beats.bytes / 2))),
        valid: Timed::control("in_icrc_span", stage, valid & !is_past),
        last: Timed::new("icrc_span_ends", stage, ends | last),
        word,
        tail: 2,
    }
}

pub fn read(beats: &Beats) -> Reading {
    let (m, layouts) = (beats.m, beats.layouts);
    let (outer, is_rdma) = classify(beats);
    let deciding_bytes = layouts
        .framings
        .iter()
        .map(|framing| Signs::of(framing).deciding_byte());
    let (bypass, has_room) = divert(beats, &is_rdma, deciding_bytes.max().unwrap_or(0));

    m.section("The length fields.");
    let chosen = |name: &str, read: &dyn Fn(&Framing) -> Option<Timed>| {
        let value = outer.choose(layouts, |framing| Some(read(framing)?.at(m, 2)))?;
        Some(Timed::reg(m, name, 3, value))
    };
    // Each place of the field has its own adder, which runs while the framing is worked out.
    let stated_end = |framing: &Framing| {
        let stated = beats.field(framing.covered_from, Network::of(framing).length().field);
        let before = roce::length_origin(framing) / 4 * 4;
        let end = stated.value.resize(LENGTH_BITS).plus(before);
        Some(Timed::reg(m, "stated_end", 2, end))
    };
    let stated_end = chosen("stated_end", &stated_end).expect("a network");
    let icrc_word = stated_end.map("icrc_word", |end| end.above(2));
    let constant = |name: &str, value: &dyn Fn(&Framing) -> usize| {
        Timed::reg(m, name, 3, layouts.constant(&outer.has, LENGTH_BITS, value)).value
    };
    let overhead = constant("overhead", &|framing| framing.overhead() / 4 * 4);
    let room = Timed::reg(m, "room", 4, &stated_end.value - overhead);
    let end = beats.end.at(m, 3).resize(LENGTH_BITS);
    let least = constant("least_end", &|framing| framing.overhead() - 1);
    let runt = Timed::reg(m, "runt", 4, end.less(least));
    let is_cut = end.less(concat([ones(1), zeros(1), icrc_word.value.clone()]));
    let is_cut = Timed::reg(m, "is_cut", 4, is_cut).value;
    let is_impossible = roce::is_impossible(&room.value, BTH.bytes + ICRC_BYTES);
    let unframed = Timed::reg(m, "unframed", 5, is_cut | is_impossible);
    let udp_length = chosen("udp_length", &|framing| {
        Some(beats.field(framing.offset(&UDP)?, &UDP.length))
    });
    let bad_udp = udp_length.map(|length| {
        let room_by_udp = Timed::reg(
            m,
            "room_by_udp",
            4,
            length.value.minus(Length::udp().least()),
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
            beats.grh_is_foreign(framing.offset(&GRH)?),
        ))
    };
    let bad_grh = chosen("bad_grh", &foreign)
        .map(|foreign| foreign.map("bad_grh", |foreign| foreign & outer.at(m, 3).of(&GRH)));

    let transport = Transport::decode(beats, &outer, &room);
    let bad_ip = bad_ip(beats, &outer);
    let span = span(beats, &icrc_word, &is_rdma);
    let bad_icrc = bad_icrc(beats, &outer, &span, |_| false);
    let _scope = m.enter(parts::ICRC);
    let held = m.reg_if(
        "bad_icrc_held",
        span.valid.at(m, bad_icrc.stage),
        &bad_icrc.value,
    );
    let faults = Faults {
        phy_error: beats.phy_error.clone(),
        bad_keep: beats.bad_keep.clone(),
        misshapen: runt,
        bad_ip,
        unframed: Some(unframed),
        bad_vcrc: None,
        bad_icrc: Some(Timed::new("bad_icrc", bad_icrc.stage + 1, held)),
        bad_lver: None,
        miscounted: bad_udp,
        too_short: transport.too_short(),
        bad_grh,
        bad_tver: transport.bad_tver(),
        bad_opcode: transport.bad_opcode.clone(),
        unknown_framing: None,
    };
    Reading {
        is_rdma,
        bypass: Some(bypass),
        has_room,
        ..Reading::new(transport, faults)
    }
}
