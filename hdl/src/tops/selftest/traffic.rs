//! An endless, repeatable run of pseudo-random packets. One copy sends it and another expects it.

use crate::protocol::opcodes::extended_headers;
use crate::rtl::{Expr, Module, bits_for, concat, lit, ones, zeros};
use crate::{Config, Core, Direction};

const SEED: u64 = 0x9e37_79b9_7f4a_7c15;
const LONGEST_PAYLOAD: usize = 512;

/// The present beat of the present packet.
pub struct Traffic {
    pub data: Expr,
    pub keep: Expr,
    pub last: Expr,
    /// Each header field and `payload_len`, by the name of its port without `s_` or `m_`.
    pub fields: Vec<(String, Expr)>,
    moves: Expr,
    ends: Expr,
}

impl Traffic {
    /// Packets of every opcode of `config`, with and without a GRH, for the ports of `builder`.
    pub fn new(m: &Module, name: &str, config: &Config, builder: &Core) -> Self {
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
        let is_known = |&opcode: &u8| extended_headers(config, opcode).is_some();
        let opcodes = (0..=u8::MAX).filter(is_known);
        let opcodes: Vec<_> = opcodes.map(|opcode| lit(8, opcode.into())).collect();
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

        let inputs = builder
            .ports
            .iter()
            .filter(|port| port.direction == Direction::Input);
        let fields = inputs.enumerate().filter_map(|(number, port)| {
            let field = port.name.strip_prefix("s_")?;
            let value = match field {
                _ if field.starts_with("axis_") => return None,
                "sideband" | "grh_pay_len" => return None,
                "payload_len" => length.resize(port.width),
                "lrh_lver" | "bth_tver" => zeros(port.width),
                "lrh_lnh" if config.grh => concat([random.bit(40), ones(1)]),
                "lrh_lnh" => lit(2, 2),
                "grh_ip_ver" => lit(4, 6),
                "grh_nxt_hdr" => lit(8, 0x1b),
                "bth_opcode" => opcode.clone(),
                _ => concat([11 * number, 11 * number + 5].map(|by| rotated(&random, by)))
                    .resize(port.width),
            };
            Some((field.to_owned(), value))
        });
        Self {
            fields: fields.collect(),
            data: m.wire(&named("data"), data),
            keep: m.wire(&named("keep"), tail_keep | (!&last).repeat(lanes)),
            last,
            moves,
            ends,
        }
    }

    /// Goes to the next beat when `moves`, which is in the next packet if `ends`.
    pub fn advance(&self, m: &Module, moves: impl Into<Expr>, ends: &Expr) {
        m.assign(&self.moves, moves);
        m.assign(&self.ends, ends);
    }

    /// The value for an input of the builder.
    pub fn field(&self, port: &str) -> Option<Expr> {
        let name = port.strip_prefix("s_")?;
        let found = self.fields.iter().find(|(field, _)| field == name);
        found.map(|(_, value)| value.clone())
    }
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
