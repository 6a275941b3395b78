//! A packet's layout as a short number. Every lane needs the layout, so it travels in this form,
//! and whatever follows from it is a table of one or two LUTs for each bit.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::Config;
use crate::netlist::{Expr, Module, bits_for, concat, lit};
use crate::tables::headers::Header;
use crate::tables::layouts::{Framing, Layout, Layouts, Presence, push_new};
use crate::tables::opcodes::extended_headers;

/// A kind is the number of a tail, which is the run of headers after the BTH, in its low bits, and
/// the number of a framing above them.
pub struct Kinds {
    pub layouts: Layouts,
    pub tails: Vec<Vec<&'static Header>>,
    tail_of: Vec<Option<usize>>,
    /// The tests made so far, so that equal multiplexers share their selects.
    tests: RefCell<HashMap<(Expr, Vec<bool>), Expr>>,
}

impl Kinds {
    pub fn new(config: &Config) -> Self {
        let mut tails = vec![Vec::new()];
        let tail_of = |opcode| Some(push_new(&mut tails, extended_headers(config, opcode)?));
        Self {
            layouts: Layouts::new(config),
            tail_of: (0..=u8::MAX).map(tail_of).collect(),
            tails,
            tests: RefCell::default(),
        }
    }

    pub fn tail_bits(&self) -> usize {
        bits_for(self.tails.len() - 1)
    }

    /// The tail of an opcode, and whether the opcode is known.
    pub fn decode(&self, m: &Module, opcode: &Expr) -> (Expr, Expr) {
        let bits = self.tail_bits();
        let row = |opcode: usize| Some(concat([lit(bits, self.tail_of[opcode]?), lit(1, 1)]));
        let row = m.table("opcode_row", &m.wire("opcode", opcode), bits + 1, row);
        (row.slice(0, bits), row.msb())
    }

    /// The number of the framing with these outer headers.
    pub fn framing(&self, has: &Presence) -> Expr {
        let framings = &self.layouts.framings;
        let number = |framing: &Framing| {
            framings
                .iter()
                .take_while(|known| *known != framing)
                .count()
        };
        self.layouts
            .constant(has, bits_for(framings.len() - 1), number)
    }

    /// The outer headers of the framing with this number.
    pub fn outer(&self, framing: &Expr) -> Presence {
        let framings = &self.layouts.framings;
        let number =
            |wanted: &Framing| framings.iter().take_while(|known| *known != wanted).count();
        self.layouts.outer(|wanted| framing.is(number(wanted)))
    }

    fn layout(&self, kind: usize) -> Option<Layout> {
        let framing = self.layouts.framings.get(kind >> self.tail_bits())?;
        let tail = self.tails.get(kind % (1 << self.tail_bits()))?;
        let tail = framing.bth().map_or(&[][..], |_| tail);
        Some(Layout([&framing.headers, tail].concat()))
    }

    /// A constant of each layout.
    pub fn table(
        &self,
        m: &Module,
        name: &str,
        kind: &Expr,
        row: impl Fn(&Layout) -> Expr,
    ) -> Expr {
        let width = row(&self.layouts.all[0]).width();
        m.table(name, kind, width, |kind| Some(row(&self.layout(kind)?)))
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
        self.table(m, name, kind, |layout| lit(bits, number(layout)))
    }

    /// Whether the layout is one of those `wanted`.
    pub fn when(&self, m: &Module, kind: &Expr, wanted: impl Fn(&Layout) -> bool) -> Expr {
        let key = (kind.clone(), self.layouts.all.iter().map(&wanted).collect());
        let test = || self.number(m, "is_layout", kind, |layout| wanted(layout).into());
        self.tests
            .borrow_mut()
            .entry(key)
            .or_insert_with(test)
            .clone()
    }

    pub fn has_icrc(&self, layout: &Layout) -> bool {
        self.layouts.framing_of(layout).bth().is_some()
    }
}
