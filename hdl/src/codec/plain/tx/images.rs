//! Each header as it goes on the wire. Its fields wait here for the beats that they go into.

use super::builder::Builder;
use super::front::{SEQUENCER, has_spare_registers};
use crate::blocks::queue::{Address, columns, split};
use crate::blocks::ram::stored_once;
use crate::blocks::timed::Timed;
use crate::protocol::header::{Field, Header, Source};
use crate::rtl::{Expr, concat, ones, zeros};

/// Registers behind one copy of an enable.
const ENABLE_LOAD: usize = 96;
/// Where registers could hold every header, those from this size up still go into memory. That
/// costs 4 LUTs for every 14 flip-flops that it saves.
const LONG_BYTES: usize = 16;

/// What a link works out from the length and the opcode.
pub struct Derived {
    pub fields: Vec<(&'static Field, Timed)>,
    /// In the sequencer's stage: no good packet has this length or these headers.
    pub impossible: Expr,
}

pub struct Images<'a> {
    pub builder: &'a Builder<'a>,
    pub derived: &'a Derived,
    /// The input memory's entry that is being written, and that of the sequencer's beat.
    pub write: Address,
    pub entry: Timed,
    /// The next value of `entry`.
    pub entry_next: Expr,
}

impl Images<'_> {
    /// Whether a header waits in registers, which are quicker to read than memory.
    pub fn is_held(&self, header: &Header) -> bool {
        self.builder.stall.is_narrow() && header.bytes < LONG_BYTES
    }

    /// `stage` is the one after the sequencer's, or on a wide bus a later one.
    pub fn of(&self, headers: &[&Header], stage: usize) -> Vec<Expr> {
        let Builder { m, order, .. } = self.builder;
        let given = |header: &&Header| {
            header.image(|field| match field.source {
                Source::Derived => zeros(field.width()),
                _ => order.fields.get(field),
            })
        };
        let [in_memory, in_registers] = [false, true].map(|held| {
            let own = headers.iter().filter(|header| self.is_held(header) == held);
            Vec::from_iter(own.map(given))
        });
        let mut stored = [
            self.stored(&in_memory, stage).into_iter(),
            self.held(&in_registers).into_iter(),
        ];
        let derived = |field: &Field| {
            let mut fields = self.derived.fields.iter();
            let found = fields.find(|(known, _)| *known == field);
            (field.source == Source::Derived)
                .then(|| found.expect("the link derives it").1.at(m, stage))
        };
        let image = |header: &&Header| {
            let stored = stored[usize::from(self.is_held(header))].next();
            let image = header.overlay(&stored.expect("one for each"), derived);
            m.wire(&header.name, image)
        };
        headers.iter().map(image).collect()
    }

    /// In `stage`: what the ports had, through the input memory.
    fn stored(&self, given: &[Expr], stage: usize) -> Vec<Expr> {
        let m = self.builder.m;
        // The widest multiplexers follow the sequencer, so a register stands before them if it can.
        let is_early = stage == SEQUENCER + 1 && has_spare_registers(self.builder.bytes);
        let (stage, entry) = match is_early {
            true => (SEQUENCER, self.entry_next.clone()),
            false => (stage, self.entry.at(m, stage - 1)),
        };
        let read = Address::new(m, &format!("header_entry_s{stage}"), entry).hurried();
        let stored = columns(m, "fields", &ones(1), &self.write, &read, given);
        match is_early {
            true => split(
                &stored_once(&concat(stored), |bits| m.reg("fields_read", bits)),
                given,
            ),
            false => stored,
        }
    }

    /// In the stage after the sequencer's: what the ports had, through two ranks of registers.
    fn held(&self, given: &[Expr]) -> Vec<Expr> {
        let Builder { m, stall, .. } = self.builder;
        let rank = |fields: &Expr| {
            let free_next = stall.fields_free_next.as_ref().expect("a narrow bus");
            let taken = m.reg_if("fields_taken", m.copy("take_fields", free_next), fields);
            let passes = m.copy("pass_fields", stall.enable(SEQUENCER));
            m.reg_if("fields", passes, taken)
        };
        let ranks = |bits: Expr| concat(bits.chunks(ENABLE_LOAD).iter().map(rank));
        split(&stored_once(&concat(given), ranks), given)
    }
}
