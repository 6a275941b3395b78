//! What the builder's later stages know of a packet.

use super::front::{Front, SEQUENCER, Stall};
use super::sequencer::Sequencer;
use crate::blocks::axis::Axis;
use crate::blocks::timed::Timed;
use crate::codec::ports::Order;
use crate::protocol::layouts::{Layouts, Presence};
use crate::rtl::{Expr, Module};

/// What the later stages work from.
pub struct Builder<'a> {
    pub m: &'a Module,
    pub layouts: &'a Layouts,
    /// Bytes in a beat.
    pub bytes: usize,
    pub input: &'a Axis,
    pub order: &'a Order,
    /// The outer headers' flags, at the ports.
    pub outer: Presence,
    pub stall: Stall<'a>,
    pub front: Front,
    pub sequencer: Sequencer,
    /// As of a packet's last input beat: it must leave with wrong CRCs and `tuser`.
    pub spoiled: Timed,
}

impl Builder<'_> {
    /// The header flags in `stage`, which is the sequencer's or later.
    pub fn has(&self, stage: usize) -> Presence {
        let has = self.stall.carry_flags(&self.front.has, 1, SEQUENCER);
        has.map(|name, flag| Timed::new(&format!("has_{name}"), SEQUENCER, flag).at(self.m, stage))
    }

    /// In stage 2, the whole words in `bytes`, which is a sum at the ports, and in the extended headers.
    pub fn words_with_extended(&self, name: &str, bytes: Expr) -> Expr {
        let words = self
            .stall
            .packet(name, 1, self.m.wire("rounded_bytes", bytes).above(2));
        self.stall.packet(
            name,
            2,
            &words + self.front.extended_words.resize(words.width()),
        )
    }

    /// A value of the packet, from stage `from` to the sequencer's.
    pub fn carried(&self, name: &str, value: impl Into<Expr>, from: usize) -> Timed {
        Timed::new(
            name,
            SEQUENCER,
            self.stall.carry(name, value, from, SEQUENCER),
        )
    }
}
