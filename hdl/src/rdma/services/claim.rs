//! Which of the frames that are not RoCE belong to the services.

use crate::port::wire::Passing;
use crate::protocol::headers::{ETH, ETHER_TYPE, IPV4, IPV6, VLANS};
use crate::protocol::ipv4::mapped;
use crate::protocol::neighbours::{arp, icmp, pause};
use crate::protocol::roce::{Network, tpids};
use crate::rdma::engine::Engine;
use crate::rtl::{Bundle, Expr, Module, all, any, concat, flag, select, zeros};
use crate::services::registers::{Congestion, Features};

/// From a frame's last beat to its fate.
const STAGES: usize = 3;

pub struct Claimed {
    pub for_host: Passing,
    pub for_sequencer: Passing,
    /// A frame asks for a pause of so many quanta.
    pub pauses: Expr,
    pub quanta: Expr,
}

/// The first bytes of the frame that ended in the cycle before.
struct Head<'a> {
    m: &'a Module,
    frames: &'a Passing,
    /// Counts a frame's beats, and stops past the last that matters.
    position: Expr,
}

impl<'a> Head<'a> {
    fn new(m: &'a Module, frames: &'a Passing) -> Self {
        let position = m.state("position", zeros(4));
        let next = position.all().mux(&position, position.plus(1));
        m.next_if(&position, &frames.valid, next.gate(!&frames.beat.beat.last));
        Self {
            m,
            frames,
            position,
        }
    }

    /// Whether the byte at `offset` is in the beat, and its lane.
    fn place(&self, offset: usize) -> (Expr, usize) {
        let lanes = self.frames.beat.beat.keep.width();
        let is_here = &self.frames.valid & self.position.is(offset / lanes);
        (
            self.m.wire(&format!("at_beat{}", offset / lanes), is_here),
            offset % lanes,
        )
    }

    fn bytes(&self, offset: usize, count: usize) -> Expr {
        concat((offset..offset + count).rev().map(|offset| {
            let (is_here, lane) = self.place(offset);
            self.m.reg_if(
                &format!("byte{offset}"),
                is_here,
                self.frames.beat.beat.data.byte(lane),
            )
        }))
    }

    /// Whether the frame has so many bytes.
    fn reaches(&self, length: usize) -> Expr {
        let (is_here, lane) = self.place(length - 1);
        let has_byte = &is_here & self.frames.beat.beat.keep.bit(lane);
        self.m.reg_if(
            &format!("has_{length}_bytes"),
            is_here | self.place(0).0,
            has_byte,
        )
    }
}

pub fn claim(engine: &Engine, congestion: Option<&Congestion>, frames: Passing) -> Claimed {
    let &Engine {
        m, config, port, ..
    } = engine;
    let scope = m.nest("claim", "Takes the services' frames from the bypass.");
    scope.latency(STAGES);
    let (has, head) = (Features::of(config), Head::new(m, &frames));

    m.section("Stage 1: what kind of frame it is, and for which address.");
    let after_macs = ETH.bytes;
    let is_tagged = head.bytes(after_macs, 2).equals(&tpids()[0]) & flag(config.vlan_tags > 0);
    let is_tagged = m.wire("is_tagged", is_tagged);
    let start = after_macs + ETHER_TYPE.bytes;
    let tag = VLANS[0].bytes;
    let at = |offset: usize, count| {
        is_tagged.mux(
            head.bytes(start + tag + offset, count),
            head.bytes(start + offset, count),
        )
    };
    let reaches = |length| {
        is_tagged.mux(
            head.reaches(start + tag + length),
            head.reaches(start + length),
        )
    };
    let ether_type = is_tagged.mux(head.bytes(after_macs + tag, 2), head.bytes(after_macs, 2));
    let ether_type = m.wire("ether_type", ether_type);
    let kind = |name: &str, exists: bool, terms: Vec<Expr>| {
        m.reg(name, all(terms) & flag(has.neighbours && exists))
    };
    let is_arp = m.wire("is_arp", ether_type.is(arp::ETHER_TYPE));
    let arp_of = |name: &str, operation: usize| {
        let terms = vec![is_arp.clone(), at(6, 2).is(operation), reaches(arp::BYTES)];
        kind(name, config.ipv4, terms)
    };
    let is_whole = at(6, 2).resize(14).is(0);
    let terms = vec![
        ether_type.equals(Network::Ipv4.ether_type()),
        at(0, 1).is(0x45) & is_whole & at(9, 1).is(icmp::PROTOCOL),
        at(IPV4.bytes, 1).is(icmp::ECHO) & reaches(IPV4.bytes + 1),
    ];
    let is_ping4 = kind("is_ping4", config.ipv4, terms);
    let is_ipv6 = m.wire("is_ipv6", ether_type.equals(Network::Ipv6.ether_type()));
    let icmp6_of = |name: &str, code: usize, length: usize| {
        let is_it = at(6, 1).is(icmp::PROTOCOL6) & at(IPV6.bytes, 1).is(code);
        kind(
            name,
            config.ipv6,
            vec![is_ipv6.clone(), is_it, reaches(IPV6.bytes + length)],
        )
    };
    let is_solicitation = icmp6_of("is_solicitation", icmp::SOLICITATION, icmp::DISCOVERY_BYTES);
    let is_question = any([
        arp_of("is_arp_request", arp::REQUEST),
        is_ping4,
        icmp6_of("is_ping6", icmp::ECHO6, 1),
        is_solicitation.clone(),
    ]);
    let is_answer =
        arp_of("is_arp_reply", arp::REPLY) | icmp6_of("is_advertisement", icmp::ADVERTISEMENT, 1);
    let mac = m.wire("mac", head.bytes(0, 6));
    let settings = &port.tables.settings;
    let is_addressed = m.reg("is_addressed", mac.equals(settings.mac()) | mac.bit(40));
    let address4 = m.reg("address4", is_arp.mux(at(arp::BYTES - 4, 4), at(16, 4)));
    // Of the three types, only a solicitation's is odd.
    let address6 = m
        .wire("has_target", at(IPV6.bytes, 1).bit(0))
        .mux(at(IPV6.bytes + 8, 16), at(24, 16));
    let address = match (config.ipv4, config.ipv6) {
        (true, true) => m
            .reg("was_ipv6", &is_ipv6)
            .mux(m.reg("address6", address6), mapped(&address4)),
        (false, true) => m.reg("address6", address6),
        _ => mapped(&address4),
    };
    let (is_pause, is_obeyed, quanta) = match congestion {
        Some(settings) => pause_of(m, &head, settings),
        None => (zeros(1), zeros(1), zeros(16)),
    };

    m.section("Stage 2: whether that address is the port's.");
    let address = m.wire("address", address);
    let hits = port
        .tables
        .gids
        .iter()
        .map(|it| &it.enable & it.gid.equals(&address));
    let is_ours = any(hits
        .enumerate()
        .map(|(i, hit)| m.reg(&format!("is_gid{i}"), hit)));
    let is_addressed = is_addressed & &settings.general.active;
    let is_question = m.reg("is_question", is_question & &is_addressed) & &is_ours;
    let is_answer = m.reg("is_answer", is_answer & is_addressed) & is_ours;

    m.section("The beats. Each stage has its own enable, so that synthesis spends no LUT shift registers.");
    let (mut valid, mut beat) = (frames.valid.clone(), frames.beat.clone());
    for stage in 1..=STAGES {
        beat = beat.registered(m, &format!("frame{stage}"), &valid);
        valid = m.control(&format!("frame{stage}_valid"), valid);
    }
    let is_sound = !&beat.error;
    let is_taken = m.wire(
        "is_taken",
        (&is_question | m.reg("was_pause", is_pause)) & &is_sound,
    );
    Claimed {
        pauses: m.wire(
            "pauses",
            &valid & &beat.beat.last & &is_sound & m.reg("was_obeyed", is_obeyed),
        ),
        quanta: m.reg("last_quanta", quanta),
        for_sequencer: Passing {
            valid: valid.clone(),
            beat: beat.clone(),
            wanted: m.wire("is_wanted", (is_question | is_answer) & is_sound),
        },
        for_host: Passing {
            valid,
            beat,
            wanted: !is_taken,
        },
    }
}

/// In stage 1: it is a pause frame, it holds for the engine's priority, and for how long.
fn pause_of(m: &Module, head: &Head, settings: &Congestion) -> (Expr, Expr, Expr) {
    let word = |index: usize| head.bytes(ETH.bytes + 2 * index, 2);
    let is_control = word(0).is(pause::ETHER_TYPE) & &settings.obey_pause;
    let is_control = m.wire("is_control", is_control);
    let is_link = &is_control & word(1).is(pause::LINK) & head.reaches(ETH.bytes + 6);
    let is_pfc = is_control & word(1).is(pause::PFC) & head.reaches(ETH.bytes + 22);
    let (is_link, is_pfc) = (m.reg("is_link_pause", is_link), m.reg("is_pfc", is_pfc));
    let is_named = m.reg(
        "is_named",
        select(&settings.priority, &word(2).chunks(1)[..8]),
    );
    let own = select(&settings.priority, &Vec::from_iter((3..11).map(word)));
    let quanta = m.reg("quanta", word(1).bit(8).mux(own, word(2)));
    (&is_link | &is_pfc, is_link | is_pfc & is_named, quanta)
}
