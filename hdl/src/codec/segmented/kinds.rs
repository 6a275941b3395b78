//! A packet's layout as a short number. Every lane needs the layout, so it travels in this form,
//! and whatever follows from it is a table of one or two LUTs for each bit.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::config::Config;
use crate::lists::push_new;
use crate::protocol::framings::Framing;
use crate::protocol::header::Header;
use crate::protocol::headers::VLANS;
use crate::protocol::layouts::{Layout, Layouts, Presence};
use crate::protocol::opcodes::Opcode;
use crate::rtl::{Expr, Module, bits_for, concat, flag, lit, ones};

/// A kind is the number of a tail, which is the run of headers after the BTH, in its low bits, and
/// the number of a framing above them.
pub struct Kinds {
    pub layouts: Layouts,
    pub tails: Vec<Vec<Header>>,

    /// For each kind, its place among the layouts.
    layout_of: Vec<Option<usize>>,
    /// The tables made so far, so that equal multiplexers share their selects.
    tables: RefCell<HashMap<(Expr, Vec<Expr>), Expr>>,
}

impl Kinds {
    pub fn new(config: &Config) -> Self {
        let (layouts, mut tails) = (config.layouts(), vec![Vec::new()]);
        for tail in layouts.opcodes.iter().flat_map(Opcode::tails) {
            push_new(&mut tails, tail.to_vec());
        }
        let layout = |framing: &Framing, tail: usize| {
            let tail = framing
                .bth()
                .map_or(&[][..], |_| tails.get(tail).unwrap_or(&tails[0]));
            let layout = Layout([&framing.headers, tail].concat());
            layouts.all.iter().position(|known| *known == layout)
        };
        let numbers = 0..1 << bits_for(tails.len() - 1);
        let of_framing = |framing| numbers.clone().map(move |tail| layout(framing, tail));
        let layout_of = layouts.framings.iter().flat_map(of_framing).collect();
        Self {
            layouts,
            tails,
            layout_of,
            tables: RefCell::default(),
        }
    }

    pub fn tail_bits(&self) -> usize {
        bits_for(self.tails.len() - 1)
    }

    /// An opcode's row of the table, for [`Kinds::decode`].
    pub fn row(&self, m: &Module, opcode: &Expr, to_management: &Expr) -> Expr {
        let (opcodes, opcode) = (&self.layouts.opcodes, m.wire("opcode", opcode));
        opcodes.tail_table(m, "opcode_row", (&opcode, to_management), |own| {
            let tail = self.tails.iter().position(|tail| tail == own);
            concat([lit(self.tail_bits(), tail.expect("listed")), ones(1)])
        })
    }

    /// The tail of an opcode, and whether the core takes that opcode.
    pub fn decode(&self, row: &Expr) -> (Expr, Expr) {
        let is_taken = row.msb() | flag(self.layouts.dialect.pass_unknown);
        (row.slice(0, self.tail_bits()), is_taken)
    }

    pub fn number_of(&self, framing: &Framing) -> usize {
        self.layouts
            .framings
            .iter()
            .take_while(|known| *known != framing)
            .count()
    }

    /// The number of the framing with these outer headers.
    pub fn framing(&self, m: &Module, has: &Presence) -> Expr {
        let Layouts {
            framings, headers, ..
        } = &self.layouts;
        let bits = bits_for(framings.len() - 1);
        if !self.layouts.has(&VLANS[1]) {
            return self
                .layouts
                .constant(has, bits, |framing| self.number_of(framing));
        }
        // With two tags it is a table, since Verilator 5.006 miscompiles the sum of products.
        let varying = Vec::from_iter(headers.iter().filter(|own| !has.of(own).is_constant()));
        let rows = framings.iter().enumerate().map(|(number, framing)| {
            let label = concat(varying.iter().map(|header| flag(framing.has(header))));
            (label, lit(bits, number))
        });
        let index = concat(varying.iter().map(|header| has.of(header)));
        m.case("framing_row", &index, bits, rows)
    }

    /// The outer headers of the framing with this number.
    pub fn outer(&self, m: &Module, framing: &Expr) -> Presence {
        let has = self
            .layouts
            .outer(|wanted| framing.is(self.number_of(wanted)));
        has.map(|name, flag| m.wire(&format!("with_{name}"), flag))
    }

    /// A table with one row for each layout. It reads only the half of a kind that tells the rows apart,
    /// if one does.
    pub fn lookup(&self, m: &Module, name: &str, kind: &Expr, rows: Vec<Expr>) -> Expr {
        let mut tables = self.tables.borrow_mut();
        let new = |(_, rows): &(Expr, Vec<Expr>)| {
            let row = |kind: usize| Some(rows[(*self.layout_of.get(kind)?)?].clone());
            let (bits, width) = (self.tail_bits(), rows[0].width());
            let depends_on =
                |mask: usize| (0..self.layout_of.len()).all(|kind| row(kind) == row(kind & mask));
            if depends_on((1 << bits) - 1) {
                m.table(name, &kind.slice(0, bits), width, row)
            } else if depends_on(usize::MAX << bits) {
                m.table(name, &kind.above(bits), width, |framing| {
                    row(framing << bits)
                })
            } else {
                m.table(name, kind, width, row)
            }
        };
        let table = tables.entry((kind.clone(), rows)).or_insert_with_key(new);
        table.clone()
    }

    /// A number of each layout, in as few bits as the greatest needs.
    pub fn number(
        &self,
        m: &Module,
        name: &str,
        kind: &Expr,
        number: impl Fn(&Layout) -> usize,
    ) -> Expr {
        let bits = bits_for(self.layouts.all.iter().map(&number).max().unwrap_or(0));
        let rows = self
            .layouts
            .all
            .iter()
            .map(|layout| lit(bits, number(layout)));
        self.lookup(m, name, kind, rows.collect())
    }
}
