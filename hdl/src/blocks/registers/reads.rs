//! The read side of a register map, with the counters.

use std::cmp::Reverse;

use super::decode::is_at;
use super::file::RegisterFile;
use super::map::{Access, Block, Register};
use super::values::{Sources, spread};
use crate::blocks::lite::WORD_BITS;
use crate::blocks::ram::{At, ram};
use crate::rtl::{
    Bundle, Expr, Module, any, concat, first_of, lit, ones, select, select_or_zero, zeros,
};

/// The bits of a word's index that choose among the words behind one register.
const GROUP_BITS: usize = 3;

/// A cycle later: `words[word]`, or zeros unless `hit`, which is a cycle late.
fn addressed(m: &Module, name: &str, word: &Expr, words: &[Expr], hit: &Expr) -> Expr {
    let word = &m.copy(&format!("{name}_word"), word);
    let high = word.above(word.width().min(GROUP_BITS));
    let group = |(i, group): (usize, &[Expr])| {
        m.reg(
            &format!("read_{name}{i}"),
            select(word, group).gate(hit & is_at(&high, i)),
        )
    };
    let groups = words.chunks(1 << GROUP_BITS).enumerate().map(group);
    groups.fold(zeros(WORD_BITS), |all, group| all | group)
}

impl RegisterFile<'_> {
    /// `sources` has a signal named after each register that the hardware moves. For a counter it is
    /// one bit for an event, or what to add. For a live register it is the value in the addressed
    /// entry, at most two cycles late.
    pub fn finish(self, sources: &impl Bundle) {
        let (m, decoder, mut sources) = (self.m, &self.decoder, Sources::of(sources));
        let mut read_data = self.read_staged(&mut sources);
        for block in decoder.map.blocks.iter().filter(|block| !block.is_staged()) {
            let _scope = self.enter(block);
            let (entry, word) = decoder.place(block);
            let mut words = vec![zeros(WORD_BITS); 1 << word.width()];
            for (i, register) in block.registers.iter().enumerate() {
                let value = match self.words.get(block.name) {
                    None if block.is_elsewhere => {
                        let writes = &decoder.bus.write & decoder.hit(block);
                        let (write, always) = (At::new(&writes, &entry), ones(1));
                        ram(
                            m,
                            block.name,
                            write,
                            &decoder.bus.data,
                            At::new(&always, &entry),
                        )
                    }
                    _ if matches!(register.access, Access::Live | Access::Reported) => {
                        sources.take(register)
                    }
                    None => self.counter(block, register, sources.take(register)),
                    Some(entries) => {
                        select_or_zero(&entry, entries.iter().map(|words| words[i].clone()))
                    }
                };
                words[register.offset / 4] = spread(register, &value);
            }
            m.section("The addressed word.");
            read_data = read_data | addressed(m, block.name, &word, &words, &decoder.hit(block));
        }
        sources.finish();
        m.section("Each block gives zeros unless it is addressed.");
        m.assign(&decoder.bus.read_data, read_data);
    }

    fn counter(&self, block: &Block, register: &Register, step: Expr) -> Expr {
        let (m, name, field) = (self.m, register.name, &register.fields[0]);
        if !self.has_counters {
            return zeros(field.width);
        }
        m.section(&format!("{}.", field.description));
        let step = m.control(&format!("{name}_step"), step);
        let clear = m.state(&format!("{name}_clear"), ones(1));
        m.next(&clear, self.decoder.is_written(block, 0, register));
        let count = m.later_reg(&format!("{name}_count"), field.width);
        let saturates = register.access == Access::Counter { saturates: true };
        let (enable, next) = if step.width() == 1 {
            let stopped = if saturates { count.all() } else { zeros(1) };
            (step & !stopped, count.plus(1))
        } else {
            assert!(saturates, "only counts of events wrap");
            let sum = m.wire(
                &format!("{name}_sum"),
                count.resize(field.width + 1) + step.resize(field.width + 1),
            );
            (
                ones(1),
                sum.resize(field.width) | sum.msb().repeat(field.width),
            )
        };
        m.next_if(&count, &clear | enable, next.gate(!&clear));
        count
    }

    /// The slot of the addressed entry in the shadow memories.
    fn slot(&self) -> Expr {
        let mut blocks: Vec<&Block> = self.decoder.map.staged().collect();
        // Largest first, so that each starts at a multiple of its size.
        blocks.sort_by_key(|block| Reverse(block.span()));
        let (bits, mut end) = (self.sweep.width(), 0);
        let slot = |block: &Block| {
            let (entry, base) = (self.decoder.place(block).0, lit(bits, end));
            end += block.span();
            (
                block.base,
                concat([entry.clone(), base.above(entry.width())]),
            )
        };
        let mut slots = Vec::from_iter(blocks.into_iter().map(slot));
        // A slot counts only if some block is addressed, and then the top bit of the address tells which.
        slots.sort_by_key(|(base, _)| Reverse(*base));
        assert!(
            slots.is_sorted_by(|a, b| a.0.ilog2() > b.0.ilog2()),
            "two tables have one top bit"
        );
        let (_, lowest) = slots.pop().expect("a table");
        let cases = slots
            .into_iter()
            .map(|(base, slot)| (self.decoder.bus.address.bit(base.ilog2() as usize), slot));
        self.m.reg("shadow_addressed", first_of(cases, lowest))
    }

    /// The addressed word of a staged block, three cycles late.
    fn read_staged(&self, live: &mut Sources) -> Expr {
        let (m, decoder) = (self.m, &self.decoder);
        let purpose = "Reads of the tables come from this copy of them all, with one memory for each offset. \
            That is smaller than multiplexers on the tables that the logic reads.";
        let scope = m.nest("shadow", purpose);
        scope.latency(3);
        let slot = self.slot();
        let write_slot = m.control("shadow_slot", self.clearing.mux(self.sweep.plus(1), &slot));
        let word = decoder
            .place(decoder.map.staged().next().expect("a table"))
            .1;
        let mut words = vec![zeros(WORD_BITS); 1 << word.width()];
        for (&offset, held) in &self.held {
            let owners = decoder.map.staged().filter_map(|block| {
                let register = block
                    .registers
                    .iter()
                    .find(|register| register.offset == offset)?;
                Some((decoder.hit(block), register))
            });
            let owners: Vec<(Expr, &Register)> = owners.collect();
            if let [(hit, register)] = owners.as_slice()
                && matches!(register.access, Access::Live | Access::Reported)
            {
                words[offset / 4] = spread(register, &live.take(register)).gate(hit);
                continue;
            }
            let bit = |bit: usize| {
                let having = owners
                    .iter()
                    .filter(|(_, register)| register.mask() >> bit & 1 == 1);
                let hits: Vec<&Expr> = having.map(|(hit, _)| hit).collect();
                held.word.bit(bit)
                    & if hits.len() == owners.len() {
                        ones(1)
                    } else {
                        any(hits)
                    }
            };
            let is_owned = any(owners.iter().map(|(hit, _)| hit));
            let write = At {
                enable: &(&self.clearing | &held.is_stored & &is_owned),
                address: &write_slot,
            };
            let read = At {
                enable: &ones(1),
                address: &slot,
            };
            let shadow = ram(
                m,
                &format!("shadow_{offset:02x}"),
                write,
                &Vec::from_iter((0..WORD_BITS).map(bit)),
                read,
            );
            // A reset value lands in the slots of the other blocks too.
            let is_preset = |bit: usize| owners[0].1.reset() >> bit & 1 == 1;
            let bits = shadow.into_iter().enumerate();
            words[offset / 4] =
                concat(bits.map(|(i, bit)| if is_preset(i) { bit & &is_owned } else { bit }));
        }
        addressed(m, "tables", &word, &words, &decoder.in_tables)
    }
}
