//! The builder's first stages, which work out where each packet's parts go.
//!
//! They are the only ones that ever stall. They are narrow, and `m_axis_tready` is not in their enables.

use super::trailer::Trailer;
use crate::blocks::axis::Axis;
use crate::blocks::extent::{beat_index, holes, top_lane};
use crate::codec::ports::Order;
use crate::protocol::framings::Framing;
use crate::protocol::layouts::{Layouts, Presence};
use crate::protocol::limits::IB_MIN_BYTES;
use crate::protocol::transport::Extended;
use crate::rtl::{Expr, Module, any, bits_for, concat, lit, zeros};

/// The stage in which a beat waits for as many cycles as it has output beats. The ports are stage 0.
pub const SEQUENCER: usize = 3;

/// Cycles from taking a packet's header fields to handing them on, if nothing stalls.
const TURNAROUND: usize = SEQUENCER;

/// On a wide bus the logic leaves many flip-flops unused.
pub fn has_spare_registers(bytes: usize) -> bool {
    bytes >= 32
}

/// The enables of the stalling stages.
pub struct Stall<'a> {
    pub m: &'a Module,
    /// A beat is taken from the ports.
    pub takes: Expr,
    /// The beat at the ports would be a packet's first.
    pub is_first: Expr,
    /// Whether the sequencer takes a beat in the next cycle, for it to assign.
    pub run_next: Expr,
    /// Whether stages 1 and 2 hold a beat, and whether that is a first one.
    valid: [Expr; 2],
    first: Expr,
    enables: Vec<Expr>,
    /// The enable of stage 1's values of the packet.
    load: Expr,
    /// Where header fields wait in registers: whether the first rank of them is free in the next cycle.
    pub fields_free_next: Option<Expr>,
}

impl<'a> Stall<'a> {
    /// On a bus so narrow that every packet takes [`TURNAROUND`] cycles, two ranks of registers can
    /// hold the header fields in place of a memory. A packet then waits for the first rank, and the
    /// stages close up behind a stalled sequencer to make good the delay.
    pub fn new(m: &'a Module, input: &Axis) -> Self {
        m.section("The enables of stages 1 to 3.");
        let is_narrow = IB_MIN_BYTES.div_ceil(input.keep.width()) >= TURNAROUND;
        let run_next = m.later_wire("run_next", 1);
        let valid = ["valid_s1", "valid_s2"].map(|name| m.state(name, zeros(1)));
        let enable = |stage: usize| {
            let has_gap = any(valid[stage - 1..]
                .iter()
                .filter(|_| is_narrow)
                .map(|valid| !valid));
            m.wire(
                &format!("enable_s{stage}"),
                m.copy(&format!("run_s{stage}"), &run_next) | has_gap,
            )
        };
        let enables: Vec<Expr> = (1..=SEQUENCER).map(enable).collect();
        let is_first = m.state("is_first", lit(1, 1));
        let first = m.reg_if(
            "first_s2",
            &enables[1],
            m.reg_if("first_s1", &enables[0], &is_first),
        );
        let ready_next = m.later_wire("ready_next", 1);
        let ready = m.copy("ready", &ready_next);
        let takes = m.wire("takes", &ready & &input.valid);
        m.assign(&input.ready, ready);
        let is_first_next = m.wire("is_first_next", takes.mux(&input.last, &is_first));
        m.next(&is_first, &is_first_next);
        let load = if is_narrow {
            m.wire("load_s1", &enables[0] & &is_first)
        } else {
            m.copy("load_s1", &run_next & &is_first_next)
        };
        let enters = if is_narrow { &takes } else { &input.valid };
        m.next_if(&valid[0], &enables[0], enters);
        m.next_if(&valid[1], &enables[1], &valid[0]);
        let fields_free_next = is_narrow.then(|| {
            let free = m.state("fields_free", lit(1, 1));
            let next = free.mux(!(&takes & &is_first), &enables[2] & &valid[1] & &first);
            let next = m.wire("fields_free_next", next | m.rst());
            m.next(&free, &next);
            next
        });
        // Even there `tready` is a register, since a source may have many behind it.
        let may_enter = fields_free_next.as_ref().map(|free_next| {
            let fills = enables[0].mux(&takes, &valid[0]) & enables[1].mux(&valid[0], &valid[1]);
            (&run_next | !fills) & (free_next | !is_first_next) | m.rst()
        });
        m.assign(&ready_next, may_enter.unwrap_or(run_next.clone()));
        Self {
            m,
            takes,
            is_first,
            run_next,
            valid,
            first,
            enables,
            load,
            fields_free_next,
        }
    }

    pub fn is_narrow(&self) -> bool {
        self.fields_free_next.is_some()
    }

    pub fn enable(&self, stage: usize) -> &Expr {
        &self.enables[stage - 1]
    }

    /// A register of `stage`, for a value of the beat.
    pub fn beat(&self, name: &str, stage: usize, next: impl Into<Expr>) -> Expr {
        self.m
            .reg_if(&format!("{name}_s{stage}"), self.enable(stage), next)
    }

    /// A register of `stage`, for a value that holds for all of a packet's beats.
    pub fn packet(&self, name: &str, stage: usize, next: impl Into<Expr>) -> Expr {
        match stage {
            1 => self.m.reg_if(&format!("{name}_s1"), &self.load, next),
            _ => self.beat(name, stage, next),
        }
    }

    /// A packet's value, from stage `from` to stage `to`.
    pub fn carry(&self, name: &str, value: impl Into<Expr>, from: usize, to: usize) -> Expr {
        (from + 1..=to).fold(value.into(), |value, stage| {
            let _home = self.m.beside(&value);
            self.packet(name, stage, value)
        })
    }

    pub fn carry_flags(&self, has: &Presence, from: usize, to: usize) -> Presence {
        has.map(|name, flag| self.carry(&format!("has_{name}"), flag, from, to))
    }
}

/// A beat and its packet. Positions are in 4-byte words, and count as if the packet's last beat
/// came straight after its headers.
pub struct Front {
    /// In stage 1.
    pub has: Presence,
    pub extended_words: Expr,
    pub bad_opcode: Expr,
    /// Some beat is in stage 1 or 2.
    pub is_busy: Expr,
    /// In stage 2, as is all below.
    pub valid: Expr,
    pub first: Expr,
    pub last: Expr,
    pub header_words: Expr,
    /// Payload bytes in the last beat.
    pub final_bytes: Expr,
    /// The words in which the trailer starts and ends.
    pub trailer_word: Expr,
    pub end_word: Expr,
    /// Whether the headers (bit 0) and the trailer (bit 1) end in the packet's first output beat.
    pub fits: Expr,
    /// In stage 3: this beat's `tkeep` or `tlast` is at odds with the length.
    pub misframed: Expr,
}

impl Front {
    pub fn new(
        stall: &Stall,

        layouts: &Layouts,
        input: &Axis,
        order: &Order,
        outer: &Presence,
    ) -> Self {
        let (m, bytes) = (stall.m, input.keep.width());
        let lane_bits = bytes.ilog2() as usize;
        let word_bits = bits_for((layouts.longest() + bytes + 8) / 4).max(lane_bits);
        m.section(
            "Stage 1: the opcode table, and where the trailer would lie without extended headers.",
        );
        let decoded = Extended::of(m, layouts, &order.fields, &layouts.has_bth(outer));
        let has = stall.carry_flags(&outer.with(&decoded.has), 0, 1);
        let extended_words = stall.packet("extended_words", 1, decoded.words);
        let bad_opcode = stall.packet("bad_opcode", 1, decoded.is_unknown);
        let outer_words = stall.packet(
            "outer_words",
            1,
            layouts.constant(outer, word_bits, |framing| framing.bytes() / 4),
        );
        // A multiple of the bus fills its last beat, unless it is the empty payload.
        let remainder = order.payload_len.slice(0, lane_bits);
        let final_bytes = m.wire(
            "final_bytes",
            concat([remainder.clone(), remainder.is(0) & input.keep.bit(0)]),
        );
        let word_after = |name: &str, lead: fn(&Framing) -> usize| {
            let constant = layouts.constant(outer, word_bits + 2, lead);
            let sum = m.wire(
                &format!("{name}_byte"),
                final_bytes.resize(word_bits + 2) + constant,
            );
            stall.packet(name, 1, sum.above(2))
        };
        let trailer_word = word_after("trailer_word", |framing| {
            Trailer::of(framing).start_lead(framing)
        });
        let end_word = word_after("end_word", |framing| Trailer::of(framing).end_lead(framing));

        let last = stall.beat("last", 1, &input.last);
        let keep = stall.beat("keep", 1, &input.keep);
        let length = stall.packet("payload_len", 1, &order.payload_len);

        m.section("Stage 2: the positions with extended headers, and the bytes that have come.");
        let extend =
            |words: &Expr| m.wire("with_extended", words + extended_words.resize(word_bits));
        let in_flits =
            layouts.when_framed(&has, |framing| Some(Trailer::of(framing) == Trailer::Flit));
        let in_flits = in_flits.resize(word_bits);
        let is_in_beat_0 = |words: &Expr| !extend(words).above(lane_bits - 2).any();
        let fits = concat([is_in_beat_0(&outer_words), is_in_beat_0(&end_word)]);
        let fits = stall.packet("fits", 2, fits);
        let header_words = stall.packet("header_words", 2, extend(&outer_words));
        let trailer_word = stall.packet("trailer_word", 2, extend(&trailer_word) & !&in_flits);
        let end_word = stall.packet("end_word", 2, extend(&end_word) | in_flits);
        let count_bits = bits_for(layouts.max_payload) - lane_bits;
        let index = beat_index(
            m,
            "index_s1",
            count_bits,
            &(stall.enable(2) & &stall.valid[0]),
            &last,
        );
        let offset = stall.beat("offset", 2, concat([top_lane(&keep), index]));
        let stated = stall.packet(
            "stated_offset",
            2,
            length.resize(offset.width() - 1).minus(1),
        );
        let is_empty = stall.packet("is_empty", 2, length.is(0));
        let has_bytes = stall.beat("has_bytes", 2, keep.bit(0));
        let holes = stall.beat("holes", 2, holes(&keep, &last));
        let (valid, first) = (stall.valid[1].clone(), stall.first.clone());
        let last = stall.beat("last", 2, last);

        let ends_right = has_bytes.mux(
            offset.equals(concat([stated, zeros(1)])) & !&is_empty,
            &is_empty & &first,
        );
        let misframed = stall
            .beat("misframed", 3, concat([holes.any(), &last & !ends_right]))
            .any();
        let final_bytes = stall.carry("final_bytes", final_bytes, 0, 2);
        Self {
            has,
            extended_words,
            bad_opcode,
            is_busy: any(&stall.valid),
            valid,
            first,
            last,
            header_words,
            final_bytes,
            trailer_word,
            end_word,
            fits,
            misframed,
        }
    }
}
