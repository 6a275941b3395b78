//! Where the bus points.

use std::collections::BTreeMap;

use super::map::{Block, Register, RegisterMap};
use crate::blocks::lite::Bus;
use crate::rtl::{Expr, Module, any, ones};

pub struct Decoder<'a> {
    pub map: &'a RegisterMap,
    pub bus: Bus,
    /// For each block, whether the bus addresses it; a cycle late.
    hits: Vec<Expr>,
    /// The same for each entry of a staged block that is kept in flip-flops.
    entry_hits: BTreeMap<&'static str, Vec<Expr>>,
    /// The same for any staged block.
    pub in_tables: Expr,
}

pub fn is_at(index: &Expr, value: usize) -> Expr {
    if index.width() == 0 {
        ones(1)
    } else {
        index.is(value)
    }
}

impl<'a> Decoder<'a> {
    pub fn new(m: &Module, map: &'a RegisterMap, bus: Bus) -> Self {
        m.section("The block that the bus addresses.");
        let mut decoder = Self {
            map,
            bus,
            hits: Vec::new(),
            entry_hits: BTreeMap::new(),
            in_tables: ones(1),
        };
        let hit = |block: &Block| m.reg(&format!("in_{}", block.name), decoder.is_addressed(block));
        decoder.hits = map.blocks.iter().map(hit).collect();
        let entries = |block: &Block| {
            let hit = |entry| {
                let is_it = decoder.is_addressed(block) & is_at(&decoder.place(block).0, entry);
                m.reg(&format!("in_{}{entry}", block.name), is_it)
            };
            (
                block.name,
                (0..block.entries.unwrap_or(1)).map(hit).collect(),
            )
        };
        let kept = map.staged().filter(|block| !block.is_elsewhere);
        decoder.entry_hits = kept.map(entries).collect();
        decoder.in_tables = m.reg(
            "in_tables",
            any(map.staged().map(|block| decoder.is_addressed(block))),
        );
        decoder
    }

    /// The entry and the word that the bus addresses in `block`.
    pub fn place(&self, block: &Block) -> (Expr, Expr) {
        let word_bits = block.stride.ilog2() as usize - 2;
        let entry_bits = block.span().ilog2() as usize;
        let address = &self.bus.address;
        (
            address.slice(2 + word_bits, entry_bits),
            address.slice(2, word_bits),
        )
    }

    pub fn is_addressed(&self, block: &Block) -> Expr {
        let (entry, word) = self.place(block);
        let low = 2 + word.width() + entry.width();
        let exists = entry.below(block.entries.unwrap_or(1));
        self.bus.address.above(low).is(block.base >> low) & exists
    }

    /// Whether the bus addresses `block`; a cycle late.
    pub fn hit(&self, block: &Block) -> Expr {
        let position = self
            .map
            .blocks
            .iter()
            .position(|known| known.name == block.name);
        self.hits[position.expect("a block of the map")].clone()
    }

    /// As [`Decoder::hit`], for one entry.
    pub fn entry_hit(&self, block: &Block, entry: usize) -> &Expr {
        &self.entry_hits[block.name][entry]
    }

    pub fn is_written(&self, block: &Block, entry: usize, register: &Register) -> Expr {
        let (index, word) = self.place(block);
        &self.bus.write & self.hit(block) & is_at(&index, entry) & is_at(&word, register.offset / 4)
    }
}
