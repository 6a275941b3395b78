//! The logic of the register map: settings, tables, counters and the read multiplexer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::axil::{self, Bus};
use super::registers::{Access, Block, ENTRY_BYTES, Field, Register, RegisterMap};
use super::signals::{At, Signals, ram};
use crate::rtl::{Expr, Module, any, bits_for, concat, lit, one_hot, ones, select, zeros};

/// A write of one word of the QP table.
pub struct Store {
    pub enable: Expr,
    /// The entry. Its top bit, which stands for QP0 and QP1, is set only while the table is cleared.
    pub index: Expr,
    /// The register's fields, without the gaps between them.
    pub data: Expr,
}

pub struct Control<'a> {
    m: &'a Module,
    map: &'a RegisterMap,
    bus: Bus,
    /// After reset, zeros are written to every entry.
    pub clearing: Expr,
    sweep: Expr,
    qp_index: Expr,
    /// By offset: the words that wait for their entry's first one, and when they are stored.
    held: BTreeMap<usize, (Expr, Expr)>,
    /// By block and entry, the fields of each register. The QP table is not among them.
    words: BTreeMap<&'static str, Vec<Vec<Expr>>>,
}

/// The bits of `word` that are fields of `register`.
fn squeeze(register: &Register, word: &Expr) -> Expr {
    concat(register.fields.iter().map(|f| word.slice(f.lsb, f.width)))
}

/// Each field of `register` with its part of `squeezed`.
fn split<'a>(register: &'a Register, squeezed: &Expr) -> Vec<(&'a Field, Expr)> {
    let mut end = 0;
    let part = |field: &'a Field| {
        end += field.width;
        (field, squeezed.slice(end - field.width, field.width))
    };
    register.fields.iter().map(part).collect()
}

/// The inverse of [`squeeze`].
fn spread(register: &Register, squeezed: &Expr) -> Expr {
    let place = |low: Expr, (field, part): (&Field, Expr)| concat([low.resize(field.lsb), part]);
    let parts = split(register, squeezed).into_iter();
    parts.fold(zeros(0), place).resize(32)
}

/// The values of an entry, from the fields of each of its registers.
fn values<'a>(words: impl Iterator<Item = (&'a Register, Expr)>) -> Signals {
    let mut parts: Vec<_> = words
        .flat_map(|(register, word)| split(register, &word))
        .collect();
    parts.sort_by_key(|(field, _)| (field.name, field.from));
    let value = |parts: &[(&Field, Expr)]| {
        let bits = concat(parts.iter().map(|(_, part)| part));
        (parts[0].0.name, bits)
    };
    parts
        .chunk_by(|a, b| a.0.name == b.0.name)
        .map(value)
        .collect()
}

/// The entries that a block's addresses have room for.
fn span(block: &Block) -> usize {
    block.entries.unwrap_or(1).next_power_of_two()
}

/// The blocks whose reads come from the shadow memories, each with its first slot there.
fn shadowed(map: &RegisterMap) -> Vec<(&Block, usize)> {
    let mut blocks: Vec<_> = map
        .blocks
        .iter()
        .filter(|block| block.is_staged())
        .collect();
    // Largest first, so that each starts at a multiple of its size.
    blocks.sort_by_key(|block| Reverse(span(block)));
    let mut end = 0;
    let place = |block| {
        end += span(block);
        (block, end - span(block))
    };
    blocks.into_iter().map(place).collect()
}

/// `options[index]`, or zero past the end.
pub fn select_or_zero(index: &Expr, options: impl IntoIterator<Item = Expr>) -> Expr {
    let mut options: Vec<Expr> = options.into_iter().collect();
    options.resize(1 << index.width(), zeros(options[0].width()));
    select(index, &options)
}

impl<'a> Control<'a> {
    pub fn new(m: &'a Module, map: &'a RegisterMap) -> Self {
        m.section("After reset, every table entry is written with zeros.");
        let qps = map.block("qp").and_then(|qp| qp.entries).expect("a table");
        let slots = shadowed(map)
            .last()
            .map_or(0, |&(block, base)| base + span(block));
        // The QPs fill a power of two, so this is at least one bit more than their index.
        let sweep = m.state("clear_index", zeros(bits_for(qps.max(slots - 1))));
        let clearing = m.state("clearing", ones(1));
        m.next_if(&sweep, &clearing, sweep.plus(1));
        m.next(&clearing, &clearing & !sweep.all());

        let bus = axil::slave(m, &clearing);
        let index_bits = bits_for(qps);
        let addressed = bus
            .address
            .slice(ENTRY_BYTES.ilog2() as usize, index_bits - 1);
        let qp_index = m.wire(
            "qp_index",
            clearing.mux(sweep.resize(index_bits), addressed.resize(index_bits)),
        );
        let mut control = Self {
            m,
            map,
            bus,
            clearing,
            sweep,
            qp_index,
            held: BTreeMap::new(),
            words: BTreeMap::new(),
        };
        control.hold_words();
        let is_setting = |block: &&Block| {
            let mut accesses = block.registers.iter().map(|register| register.access);
            block.name != "qp" && accesses.any(|access| access == Access::ReadWrite)
        };
        for block in map.blocks.iter().filter(is_setting) {
            m.section(&format!("{}.", block.description));
            let entries = (0..block.entries.unwrap_or(1)).map(|entry| control.entry(block, entry));
            let entries = entries.collect();
            control.words.insert(block.name, entries);
        }
        control
    }

    /// The entry and the word that the bus addresses in `block`.
    fn place(&self, block: &Block) -> (Expr, Expr) {
        let word_bits = block.stride.ilog2() as usize - 2;
        let entry_bits = span(block).ilog2() as usize;
        let address = &self.bus.address;
        (
            address.slice(2 + word_bits, entry_bits),
            address.slice(2, word_bits),
        )
    }

    fn is_addressed(&self, block: &Block) -> Expr {
        let (entry, word) = self.place(block);
        let low = 2 + word.width() + entry.width();
        let exists = entry.below(block.entries.unwrap_or(1));
        self.bus.address.above(low).is(block.base >> low) & exists
    }

    /// Whether the bus addresses `block`; a cycle late.
    fn hit(&self, block: &Block) -> Expr {
        self.m
            .reg(&format!("in_{}", block.name), self.is_addressed(block))
    }

    /// Whether the bus addresses any staged block; a cycle late.
    fn in_tables(&self) -> Expr {
        let staged = self.map.blocks.iter().filter(|block| block.is_staged());
        self.m.reg(
            "in_tables",
            any(staged.map(|block| self.is_addressed(block))),
        )
    }

    fn is_at(index: &Expr, value: usize) -> Expr {
        if index.width() == 0 {
            ones(1)
        } else {
            index.is(value)
        }
    }

    fn is_written(&self, block: &Block, entry: usize, register: &Register) -> Expr {
        let (index, word) = self.place(block);
        let at = Self::is_at(&index, entry) & Self::is_at(&word, register.offset / 4);
        &self.bus.write & self.hit(block) & at
    }

    fn hold_words(&mut self) {
        let (m, bus) = (self.m, &self.bus);
        m.section("The words of a table entry wait here until its first word is written.");
        let staged = || self.map.blocks.iter().filter(|block| block.is_staged());
        let write = m.wire("held_write", &bus.write & self.in_tables());
        let entry = bus.address.above(ENTRY_BYTES.ilog2() as usize);
        let word = bus.address.slice(2, ENTRY_BYTES.ilog2() as usize - 2);
        let owner = m.control_if("held_entry", &write, &entry);
        let moved = m.reg("held_entry_differs", owner.differs(entry));
        let commit = m.control("held_commit", &write & word.is(0));
        let forget = m.wire("held_forget", &commit | &write & moved);
        let mut held = BTreeMap::new();
        for register in staged().flat_map(|block| &block.registers) {
            held.entry(register.offset).or_insert_with(|| {
                let name = format!("held_{:02x}", register.offset);
                let written = m.wire(
                    &format!("{name}_write"),
                    &write & word.is(register.offset / 4),
                );
                let waits = m.state(&format!("{name}_waits"), zeros(1));
                m.next(&waits, &written | &waits & !&forget);
                (m.control_if(&name, written, &bus.data), &commit & waits)
            });
        }
        self.held = held;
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
                let (held, stored) = &self.held[&register.offset];
                let here = self.hit(block) & Self::is_at(&self.place(block).0, entry);
                let enable = &self.clearing | stored & here;
                return m.reg_if(&name, enable, squeeze(register, held));
            }
            let state = m.state(&name, reset);
            let written = self.is_written(block, entry, register);
            m.next_if(&state, written, squeeze(register, &self.bus.data));
            state
        };
        block.registers.iter().map(word).collect()
    }

    /// The entries of a table in flip-flops; none if the port lacks it.
    pub fn table(&self, name: &str) -> Vec<Signals> {
        let Some(block) = self.map.block(name) else {
            return Vec::new();
        };
        let entry = |words: &Vec<Expr>| values(block.registers.iter().zip(words.iter().cloned()));
        self.words[name].iter().map(entry).collect()
    }

    /// The settings that the port has once.
    pub fn settings(&self) -> Signals {
        let blocks = [self.table("general"), self.table("mac")].concat();
        let values = blocks.iter().flat_map(Signals::iter);
        values.map(|(name, value)| (name, value.clone())).collect()
    }

    pub fn qp_block(&self) -> &'a Block {
        self.map.block("qp").expect("every port has QPs")
    }

    /// The writes to the QP table's register `name`.
    pub fn store(&self, name: &str) -> Store {
        let block = self.qp_block();
        let register = block.registers.iter().find(|known| known.name == name);
        let register = register.expect("a register of the QP table");
        let (held, stored) = &self.held[&register.offset];
        let enable = &self.clearing | stored & self.hit(block);
        Store {
            enable: self.m.wire(&format!("qp_{name}_store"), enable),
            index: self.qp_index.clone(),
            data: squeeze(register, held),
        }
    }

    /// Each reader has its own copy of the QP table's registers.
    fn read_qp(&self, reader: &str, register: &Register, read: At) -> Expr {
        let store = self.store(register.name);
        let write = At {
            enable: &store.enable,
            address: &store.index.resize(read.address.width()),
        };
        let name = format!("{reader}_{}", register.name);
        ram(self.m, &name, write, &store.data, read)
    }

    /// The settings of a QP, from the cycle after `read` until the next one.
    pub fn look_up_qp(&self, reader: &str, read: At) -> Signals {
        let registers = self.qp_block().registers.iter();
        let settings = registers.filter(|register| register.access == Access::ReadWrite);
        values(settings.map(|register| (register, self.read_qp(reader, register, read))))
    }

    /// `step` is one bit for an event, or what to add.
    fn counter(&self, block: &Block, register: &Register, step: Expr) -> Expr {
        let m = self.m;
        let name = format!("{}_{}", block.name, register.name);
        let width = register.fields[0].width;
        let step = m.control(&format!("{name}_step"), step);
        let clear = m.state(&format!("{name}_clear"), ones(1));
        m.next(&clear, self.is_written(block, 0, register));
        let count = m.later_reg(&name, width);
        let saturates = register.access == Access::Counter { saturates: true };
        let (enable, next) = if step.width() == 1 {
            let stopped = if saturates { count.all() } else { zeros(1) };
            (step & !stopped, count.plus(1))
        } else {
            assert!(saturates, "only counts of events wrap");
            let sum = m.wire(
                &format!("{name}_sum"),
                count.resize(width + 1) + step.resize(width + 1),
            );
            (ones(1), sum.resize(width) | sum.msb().repeat(width))
        };
        m.next_if(&count, &clear | enable, next.gate(!&clear));
        count
    }

    /// The addressed word of a staged block, three cycles late. One memory for each offset shadows all
    /// those blocks, which is smaller than multiplexers on the tables that the checks read.
    fn read_staged(&self, live: &Signals) -> Expr {
        let (m, blocks) = (self.m, shadowed(self.map));
        m.section("Reads of the tables come from a shadow copy.");
        let bits = self.sweep.width();
        let slot = |&(block, base): &(&Block, usize)| {
            let entry = self.place(block).0;
            (
                self.is_addressed(block),
                concat([entry.clone(), lit(bits, base).above(entry.width())]),
            )
        };
        let slot = m.reg("shadow_addressed", one_hot(bits, blocks.iter().map(slot)));
        let write_slot = m.wire("shadow_slot", self.clearing.mux(&self.sweep, &slot));
        let word = self.place(blocks[0].0).1;
        let mut words = vec![zeros(32); 1 << word.width()];
        for (&offset, (held, stored)) in &self.held {
            let owner = |&(block, _): &(&'a Block, usize)| {
                let register = block
                    .registers
                    .iter()
                    .find(|register| register.offset == offset)?;
                Some((self.hit(block), register))
            };
            let owners: Vec<(Expr, &Register)> = blocks.iter().filter_map(owner).collect();
            if let [(hit, register)] = owners.as_slice()
                && register.access == Access::Live
            {
                words[offset / 4] = spread(register, &live.get(register.name)).gate(hit);
                continue;
            }
            let hits = |bit: usize| {
                let having = owners
                    .iter()
                    .filter(|(_, register)| register.mask() >> bit & 1 == 1);
                having.map(|(hit, _)| hit).collect::<Vec<_>>()
            };
            let bit = |bit: usize| {
                let value = if hits(bit).len() == owners.len() {
                    held.bit(bit)
                } else {
                    held.bit(bit) & any(hits(bit))
                };
                (bit.to_string(), value)
            };
            let data: Signals = (0..32).map(bit).collect();
            let enable = &self.clearing | stored & any(owners.iter().map(|(hit, _)| hit));
            let write = At {
                enable: &enable,
                address: &write_slot,
            };
            let read = At {
                enable: &ones(1),
                address: &slot,
            };
            let shadow = data.unpacked(&ram(
                m,
                &format!("shadow_{offset:02x}"),
                write,
                &data.packed(),
                read,
            ));
            words[offset / 4] = concat(shadow.iter().map(|(_, bit)| bit));
        }
        m.reg("read_tables", select(&word, &words).gate(self.in_tables()))
    }

    /// Adds the counters and the read path. `steps` has an entry for each counter, and `live` has
    /// each live register of the addressed QP, a cycle late.
    pub fn finish(self, steps: &Signals, live: &Signals) {
        let m = self.m;
        let mut read_data = self.read_staged(live);
        for block in self.map.blocks.iter().filter(|block| !block.is_staged()) {
            m.section(&format!(
                "Reads of block {}.",
                block.name.to_ascii_uppercase()
            ));
            let (entry, word) = self.place(block);
            let mut words = vec![zeros(32); 1 << word.width()];
            for (i, register) in block.registers.iter().enumerate() {
                let value = match self.words.get(block.name) {
                    None => self.counter(block, register, steps.get(register.name)),
                    Some(entries) => {
                        select_or_zero(&entry, entries.iter().map(|words| words[i].clone()))
                    }
                };
                words[register.offset / 4] = spread(register, &value);
            }
            let value = select(&word, &words).gate(self.hit(block));
            read_data = read_data | m.reg(&format!("read_{}", block.name), value);
        }
        m.assign(&self.bus.read_data, read_data);
    }
}
