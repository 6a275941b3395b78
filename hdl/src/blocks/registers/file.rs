//! The write side of a register map: settings, and tables whose entries change as a whole.

use std::collections::BTreeMap;

use super::decode::Decoder;
use super::map::{Access, Block, ENTRY_BYTES, Register, RegisterMap};
use super::table::{Store, Table};
use super::values::{fill, squeeze};
use crate::blocks::lite::{Lite, WORD_BITS};
use crate::rtl::{Bundle, Expr, Module, any, bits_for, concat, lit, ones, zeros};

/// A word that waits for its entry's first one.
pub(super) struct Held {
    pub word: Expr,
    /// It comes into force.
    pub is_stored: Expr,
    waits: Expr,
}

/// A write of `word`, for one cycle.
pub struct Written {
    pub strobe: Expr,
    pub word: Expr,
}

pub struct RegisterFile<'a> {
    pub(super) m: &'a Module,
    pub(super) decoder: Decoder<'a>,
    /// After reset, every table entry gets its reset value.
    pub clearing: Expr,
    /// Without them, each reads as zero.
    pub has_counters: bool,
    pub(super) sweep: Expr,
    /// By offset.
    pub(super) held: BTreeMap<usize, Held>,
    /// By block and entry, the fields of each register that is kept here in flip-flops.
    pub(super) words: BTreeMap<&'static str, Vec<Vec<Expr>>>,
}

impl<'a> RegisterFile<'a> {
    /// [`RegisterFile::finish`] adds the counters and the reads.
    pub fn new(m: &'a Module, map: &'a RegisterMap, ports: &Lite) -> Self {
        m.section("After reset, every table entry is written with its reset value.");
        let slots: usize = map.staged().map(Block::span).sum();
        let elsewhere = map
            .staged()
            .filter(|block| block.is_elsewhere)
            .map(Block::span);
        let sweep = m.state(
            "clear_index",
            zeros(bits_for(elsewhere.fold(slots - 1, usize::max))),
        );
        let clearing = m.state("clearing", ones(1));
        m.next_if(&sweep, &clearing, sweep.plus(1));
        m.next(&clearing, &clearing & !sweep.all());

        let decoder = Decoder::new(m, map, ports.serve(m, &clearing));
        let held = hold_words(m, &decoder);
        let mut file = Self {
            m,
            decoder,
            clearing,
            has_counters: true,
            sweep,
            held,
            words: BTreeMap::new(),
        };
        for block in map
            .blocks
            .iter()
            .filter(|block| !block.is_elsewhere && block.settings().next().is_some())
        {
            let _scope = file.enter(block);
            let entries = (0..block.entries.unwrap_or(1))
                .map(|entry| file.entry(block, entry))
                .collect();
            file.words.insert(block.name, entries);
        }
        file
    }

    /// Some word waits for its entry's first one.
    pub fn is_staging(&self) -> Expr {
        any(self.held.values().map(|held| &held.waits))
    }

    /// New logic goes into the submodule of `block`.
    pub(super) fn enter(&self, block: &Block) -> impl Drop + use<'a> {
        let scope = self.m.nest(block.name, &format!("{}.", block.description));
        scope.latency(1);
        scope
    }

    fn block(&self, name: &str) -> &'a Block {
        self.decoder
            .map
            .block(name)
            .unwrap_or_else(|| panic!("there are no registers {name}"))
    }

    /// When a register of a staged entry takes its held word.
    fn loads(&self, block: &Block, entry: usize, register: &Register) -> Expr {
        let here = self.decoder.entry_hit(block, entry);
        &self.clearing | &self.held[&register.offset].is_stored & here
    }

    /// The registers of one entry that is kept in flip-flops.
    fn entry(&self, block: &Block, entry: usize) -> Vec<Expr> {
        let m = self.m;
        let word = |register: &Register| {
            let name = match block.entries {
                Some(_) => format!("{}{entry}_{}", block.name, register.name),
                None => format!("{}_{}", block.name, register.name),
            };
            let reset = concat(register.fields.iter().map(|f| lit(f.width, f.reset)));
            if register.access == Access::ReadOnly {
                return reset;
            }
            if block.is_staged() {
                let held = squeeze(register, &self.held[&register.offset].word);
                return m.reg_if(&name, self.loads(block, entry, register), held);
            }
            let state = m.state(&name, reset);
            let written = self.decoder.is_written(block, entry, register);
            m.next_if(&state, written, squeeze(register, &self.decoder.bus.data));
            state
        };
        block.registers.iter().map(word).collect()
    }

    /// The settings of each entry of a block, in bundles like `shape`.
    pub fn entries<B: Bundle>(&self, block: &str, shape: &B) -> Vec<B> {
        let block = self.block(block);
        let entry = |words: &Vec<Expr>| {
            let words = block.registers.iter().zip(words.iter().cloned());
            fill(
                shape,
                words.filter(|(register, _)| register.access == Access::ReadWrite),
            )
        };
        self.words[block.name].iter().map(entry).collect()
    }

    /// For each entry of a staged table, whether a register has `value`. The test is made once, on
    /// the word that waits, and is kept beside the register.
    pub fn has_value(&self, block: &str, register: &str, value: usize) -> Vec<Expr> {
        let block = self.block(block);
        let (register, _scope) = (block.register(register), self.enter(block));
        let is_it = squeeze(register, &self.held[&register.offset].word).is(value);
        let is_it = self
            .m
            .wire(&format!("held_{}_is_{value:x}", register.name), is_it);
        let flag = |entry| {
            let name = format!("{}{entry}_{}_is_{value:x}", block.name, register.name);
            self.m
                .reg_if(&name, self.loads(block, entry, register), &is_it)
        };
        (0..block.entries.unwrap_or(1)).map(flag).collect()
    }

    /// The writes to a live register that is in no table.
    pub fn written(&self, block: &str, register: &str) -> Written {
        let block = self.block(block);
        let strobe = self.decoder.is_written(block, 0, block.register(register));
        Written {
            strobe: self.m.wire(&format!("{register}_is_written"), strobe),
            word: self.decoder.bus.data.clone(),
        }
    }

    /// A table that is kept elsewhere.
    pub fn table(&self, block: &str) -> Table<'a> {
        let (m, block) = (self.m, self.block(block));
        m.section(&format!(
            "Writes to block {}.",
            block.name.to_ascii_uppercase()
        ));
        let entry = self.decoder.place(block).0;
        let bits = entry.width() + 1;
        // It keeps step with the sweep, and is a cycle behind the bus.
        let index = m.control(
            &format!("{}_index", block.name),
            self.clearing
                .mux(self.sweep.resize(bits).plus(1), entry.resize(bits)),
        );
        let store = |register: &'a Register| {
            let held = &self.held[&register.offset];
            let enable = &self.clearing | &held.is_stored & self.decoder.hit(block);
            let enable = m.wire(&format!("{}_{}_store", block.name, register.name), enable);
            (
                register,
                Store {
                    enable,
                    index: index.clone(),
                    data: squeeze(register, &held.word),
                },
            )
        };
        Table(block.registers.iter().map(store).collect())
    }
}

fn hold_words(m: &Module, decoder: &Decoder) -> BTreeMap<usize, Held> {
    let scope = m.nest(
        "held",
        "The words of a table entry wait here until its first word is written.",
    );
    scope.timing("1 cycle from the write of the first word");
    let bus = &decoder.bus;
    let write = m.wire("held_write", &bus.write & &decoder.in_tables);
    let entry = bus.address.above(ENTRY_BYTES.ilog2() as usize);
    let word = bus.address.slice(2, ENTRY_BYTES.ilog2() as usize - 2);
    let owner = m.control_if("held_entry", &write, &entry);
    let moved = m.reg("held_entry_differs", owner.differs(entry));
    // Each enable reaches across the chip, so its address is decoded a cycle ahead.
    let is_word = |offset: usize| m.reg(&format!("is_word_{offset:02x}"), word.is(offset / 4));
    let is_first = is_word(0);
    let commits = m.wire("held_commits", &write & &is_first);
    let commit = m.control("held_commit", &commits);
    let forget = m.wire("held_forget", &commit | &write & moved);
    let registers = || decoder.map.staged().flat_map(|block| &block.registers);
    let hold = |register: &Register| {
        let (name, offset) = (format!("held_{:02x}", register.offset), register.offset);
        // The tables are cleared from these words.
        let agrees =
            registers().all(|other| other.offset != offset || other.reset() == register.reset());
        assert!(
            agrees,
            "the tables have two reset values at offset {offset:#x}"
        );
        let written = match offset {
            0 => commits.clone(),
            _ => m.wire(&format!("{name}_write"), &write & is_word(offset)),
        };
        let waits = m.state(&format!("{name}_waits"), zeros(1));
        let stays = m.wire(&format!("{name}_stays"), &written | &waits & !&forget);
        m.next(&waits, &stays);
        let word = m.state(&name, lit(WORD_BITS, register.reset() as usize));
        m.next_if(&word, written, &bus.data);
        Held {
            word,
            is_stored: m.control(&format!("{name}_stored"), &commits & stays),
            waits,
        }
    };
    let mut held = BTreeMap::new();
    for register in registers() {
        held.entry(register.offset)
            .or_insert_with(|| hold(register));
    }
    held
}
