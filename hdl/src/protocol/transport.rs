//! The rules from the BTH on, which are the same on every link.

use super::fields::Fields;
use super::framings::bytes_of;
use super::header::Header;
use super::headers::{BTH, DETH};
use super::layouts::{Layouts, Presence};
use super::opcodes::Opcode;
use crate::rtl::{Expr, Module, bits_for, concat, flag, lit, named, ones, zeros};

pub const PSN_BITS: usize = 24;
/// The bytes of an atomic's target.
pub const ATOMIC_BYTES: usize = 8;
/// The bytes of a management datagram.
pub const MAD_BYTES: usize = 256;
/// The management class of directed-route packets, in byte 1 of a MAD.
pub const DIRECTED_ROUTE: usize = 0x81;
/// The top bit of a P_Key marks a full member.
const PARTITION_BITS: usize = 15;

/// What an opcode says about the headers after the BTH. A packet without a BTH has none.
pub struct Extended {
    /// The packet has a BTH, with an opcode that the core does not know.
    pub is_unknown: Expr,
    /// Their length in 4-byte words.
    pub words: Expr,
    pub has: Presence,
}

fn extended_headers(layouts: &Layouts) -> impl Iterator<Item = &Header> {
    let headers = layouts.headers.iter();
    headers.filter(|header| layouts.is_extended(header))
}

impl Extended {
    /// An opcode's row of the table, for [`Extended::read`]. `bth` is the opcode, and whether the
    /// packet goes to QP 0 or QP 1.
    pub fn row(m: &Module, layouts: &Layouts, bth: (&Expr, &Expr), has_bth: &Expr) -> Expr {
        let words = |tail: &[Header]| bytes_of(tail) / 4;
        let tails = layouts.opcodes.iter().flat_map(Opcode::tails);
        let word_bits = bits_for(tails.map(words).max().unwrap_or(0));
        let headers = Vec::from_iter(extended_headers(layouts));
        let row = layouts.opcodes.tail_table(m, "opcode_row", bth, |tail| {
            let flags = Expr::from_bits(headers.iter().map(|header| tail.contains(header)));
            concat([flags, ones(1), lit(word_bits, words(tail))])
        });
        row.gate(has_bth)
    }

    pub fn read(layouts: &Layouts, row: &Expr, has_bth: &Expr) -> Self {
        let flags = extended_headers(layouts).count();
        Self {
            is_unknown: !row.bit(flags) & has_bth & flag(!layouts.dialect.pass_unknown),
            words: row.above(flags + 1),
            has: extended_headers(layouts).zip(row.chunks(1)).collect(),
        }
    }

    /// From the fields that a builder is given.
    pub fn of(m: &Module, layouts: &Layouts, fields: &Fields, has_bth: &Expr) -> Self {
        let to_management = layouts.opcodes.to_management(&fields.get(&BTH.dest_qp));
        let bth = (&fields.get(&BTH.opcode), &to_management);
        Self::read(layouts, &Self::row(m, layouts, bth, has_bth), has_bth)
    }
}

/// The bytes that bring a payload to a whole word, from the low bits of its length.
pub fn pad_count(payload_len: &Expr) -> Expr {
    zeros(2) - payload_len.slice(0, 2)
}

pub fn is_bad_tver(tver: &Expr) -> Expr {
    tver.any()
}

/// The Q_Key of QP1.
pub fn management_q_key() -> Expr {
    named("management_q_key", DETH.q_key.width(), 0x8001_0000)
}

pub fn partition(p_key: &Expr) -> Expr {
    p_key.resize(PARTITION_BITS)
}

/// Whether the holders of two P_Keys of one partition may talk: it is a real one, and at least one
/// of them is a full member.
pub fn may_talk(ours: &Expr, theirs: &Expr) -> Expr {
    partition(theirs).any() & (ours.msb() | theirs.msb())
}
