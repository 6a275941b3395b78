//! The check of an IPv4 header's checksum.

use super::beats::{Beats, Flags};
use super::parts::IP_CHECKSUM;
use crate::blocks::timed::Timed;
use crate::protocol::framings::Framing;
use crate::protocol::headers::IPV4;
use crate::protocol::ipv4::{self, SUM_BITS, TERM_BITS};
use crate::rtl::{Expr, any, zeros};

/// As of the last beat: the packet has an IPv4 header, and its checksum is wrong.
pub fn bad_ip(beats: &Beats, outer: &Flags) -> Option<Timed> {
    let (m, layouts, bytes) = (beats.m, beats.layouts, beats.bytes);
    if !layouts.has(&IPV4) {
        return None;
    }
    let scope = m.enter(IP_CHECKSUM);
    let holds = |framing: &Framing, byte: usize| {
        Some(
            (framing.offset(&IPV4)?..)
                .take(IPV4.bytes)
                .any(|known| known == byte),
        )
    };
    let in_header = |lane: usize| {
        let offsets = (lane..layouts.longest()).step_by(bytes);
        any(offsets.map(|byte| {
            beats.is_beat(byte / bytes, outer.stage)
                & layouts.when_framed(&outer.has, |framing| holds(framing, byte))
        }))
    };
    let mut stage = outer.stage + 1;
    let data = beats.data.at(m, outer.stage);
    let word = |lane: usize| {
        Timed::reg(
            m,
            "ip_word",
            stage,
            data.slice(8 * lane, TERM_BITS).gate(in_header(lane)),
        )
        .value
    };
    let mut terms: Vec<Expr> = (0..bytes)
        .step_by(2)
        .map(word)
        .filter(|term| !term.is_constant())
        .collect();
    while terms.len() > 1 {
        stage += 1;
        let width = terms[0].width() + 1;
        let add = |pair: &[Expr]| {
            pair.iter()
                .fold(zeros(width), |sum, term| sum + term.resize(width))
        };
        terms = terms
            .chunks(2)
            .map(|pair| Timed::reg(m, "ip_sum", stage, add(pair)).value)
            .collect();
    }
    let sum = m.later_reg("ip_sum", SUM_BITS);
    m.next(
        &sum,
        sum.gate(!beats.is_beat(0, stage)) + terms[0].resize(SUM_BITS),
    );
    scope.latency(stage + 2 - outer.stage);
    let wrong = ipv4::is_wrong(&sum) & outer.at(m, stage + 1).of(&IPV4);
    Some(Timed::reg(m, "bad_ip", stage + 2, wrong))
}
