//! An endless, repeatable run of pseudo-random packets. One copy sends it and another expects it.

use crate::blocks::axis::Beat;
use crate::codec::ports::{LENGTH_BITS, Order};
use crate::config::Config;
use crate::protocol::fields::{Fields, Member};
use crate::protocol::grh;
use crate::protocol::header::Field;
use crate::protocol::headers::{BTH, GRH, LRH};
use crate::protocol::infiniband::Lnh;
use crate::protocol::opcodes::Opcode;
use crate::rtl::{Expr, Module, bits_for, concat, flag, ones, zeros};

const SEED: u64 = 0x9e37_79b9_7f4a_7c15;
const LONGEST_PAYLOAD: usize = 512;

/// The present beat of the present packet.
pub struct Traffic {
    pub beat: Beat,
    pub order: Order,
    moves: Expr,
    ends: Expr,
}

impl Traffic {
    /// Packets of every opcode of `config`, with and without a GRH.
    pub fn new(m: &Module, name: &str, purpose: &str, config: &Config) -> Self {
        let scope = m.nest(name, purpose);
        scope.latency(0);
        let layouts = config.layouts();
        let named = |part: &str| format!("{name}_{part}");
        let (moves, ends) = (
            m.later_wire(&named("moves"), 1),
            m.later_wire(&named("ends"), 1),
        );
        let packet_ends = m.wire(&named("packet_ends"), &moves & &ends);
        let per_packet = |part: &str, reset: Expr, next: Expr| {
            let register = m.state(&named(part), reset);
            m.next_if(&register, &packet_ends, next);
            register
        };

        let seed = Expr::from_bits((0..64).map(|bit| SEED >> bit & 1 == 1));
        let random = m.state(&named("random"), seed);
        m.next_if(&random, &packet_ends, xorshift(m, &named("mixed"), &random));

        // These choose the next packet's shape. The packet after reset is empty.
        let lanes = config.width / 8;
        let filled = m.wire(&named("filled"), random.slice(0, 3).any());
        let tail = random.slice(8, bits_for(lanes - 1));
        let beats = random.slice(16, bits_for(LONGEST_PAYLOAD / lanes - 1));
        let length = concat([&tail, &beats, &zeros(1)]).plus(1).gate(&filled);
        let length = per_packet("length", zeros(length.width()), length);
        let tail_keep = concat((0..lanes).map(|lane| !tail.below(lane) & &filled));
        let tail_keep = per_packet("tail_keep", zeros(lanes), tail_keep);
        let opcodes: Vec<_> = layouts.opcodes.iter().map(Opcode::constant).collect();
        let index = random.slice(24, bits_for(opcodes.len() - 1));
        let pick = |index: usize| Some(opcodes[index % opcodes.len()].clone());
        let opcode = m.table(&named("next_opcode"), &index, 8, pick);
        let opcode = per_packet("opcode", opcodes[0].clone(), opcode);

        let beats = m.wire(&named("next_beats"), beats.gate(&filled));
        let left = m.state(&named("beats_left"), zeros(beats.width()));
        m.next_if(&left, &moves, ends.mux(&beats, left.minus(1)));
        let last = m.state(&named("last"), ones(1));
        m.next_if(&last, &moves, ends.mux(beats.is(0), left.is(1)));

        let words = (1..=config.width / 64).map(|word| &random ^ rotated(&random, word));
        let data = concat(words) ^ left.repeat(config.width).resize(config.width);

        let mut set = vec![
            (&LRH.lver, LRH.lver.constant(0)),
            (
                &LRH.lnh,
                Lnh::for_transport(&(random.bit(40) & flag(config.grh))),
            ),
            (&GRH.pay_len, GRH.pay_len.constant(0)),
            (&BTH.tver, BTH.tver.constant(0)),
            (&BTH.opcode, opcode),
        ];
        set.extend(grh::required());
        let mut by = 0;
        let fields = Fields::to_send(&layouts).map(|member, port| {
            by += 11;
            let is_it = |(field, _): &&(&Field, Expr)| matches!(member, Member::Field(own) if own == *field);
            let noise = || concat([by, by + 5].map(|by| rotated(&random, by))).resize(port.width());
            set.iter().find(is_it).map_or_else(noise, |(_, value)| value.clone())
        });
        let keep = m.wire(&named("keep"), tail_keep | (!&last).repeat(lanes));
        Self {
            beat: Beat {
                data: m.wire(&named("data"), data),
                keep,
                last,
            },
            order: Order {
                payload_len: length.resize(LENGTH_BITS),
                fields,
            },
            moves,
            ends,
        }
    }

    /// Goes to the next beat when `moves`, which is in the next packet if `ends`.
    pub fn advance(&self, m: &Module, moves: impl Into<Expr>, ends: &Expr) {
        m.assign(&self.moves, moves);
        m.assign(&self.ends, ends);
    }
}

/// High when the next beat to move is the first of its packet.
pub fn first_beat(m: &Module, name: &str, moves: &Expr, last: &Expr) -> Expr {
    let first = m.state(name, ones(1));
    m.next_if(&first, moves, last);
    first
}

/// Marsaglia's xorshift of period 2^64 - 1.
fn xorshift(m: &Module, name: &str, state: &Expr) -> Expr {
    let up = |value: &Expr, by| value ^ concat([zeros(by), value.slice(0, 64 - by)]);
    let first = m.wire(name, up(state, 13));
    let second = m.wire(name, &first ^ first.above(7).resize(64));
    up(&second, 17)
}

fn rotated(value: &Expr, by: usize) -> Expr {
    let by = by % value.width();
    concat([value.above(by), value.slice(0, by)])
}
