//! The output queue's entries: one for each beat of aligned payload.
//!
//! The payload's length comes from the headers, so an entry is claimed as soon as its first byte
//! arrives. A packet's last entry is held back until `tlast` brings the verdict.

use super::beats::Beats;
use super::link::Reading;
use super::parts::QUEUE;
use crate::blocks::extent::lanes_below;
use crate::blocks::queue::{Address, Reader, address_bits, decrement, increment};
use crate::blocks::timed::Timed;
use crate::rtl::{Expr, concat, ones, zeros};

/// Cycles from a claim to the entry's leaving, with a ready sink, and the entries held back.
const RESIDENT: usize = 4;
/// Cycles from a claim to its effect on `s_axis_tready`, and the entry that is being filled.
const ROOM_LAG: usize = 4;

/// A wider pointer than this steps on a carry chain, since its gates would map to a long ripple.
const GATE_BITS: usize = 4;

pub struct Rows {
    /// The stage in which entries are claimed. They are written from the next.
    pub stage: usize,
    /// The stage from which `tkeep`, `tlast` and the verdict are written.
    pub closing_stage: usize,
    /// Header words, modulo those of a beat.
    pub shift: Timed,
    /// The index of the beat, from the one in which the payload starts.
    row: Timed,
    /// In `stage`: the entry that this beat fills, and the one before it.
    pub entry: Expr,
    pub previous: Expr,
    /// In `stage`: the packet's previous beat claimed an entry, which this one completes.
    pub completes: Expr,
    /// In `closing_stage`: whether and where to write `keep`, `last` and the verdict.
    pub closes: Expr,
    pub closing: Address,
    pub keep: Expr,
    pub last: Expr,
    pub reader: Reader,
    pub has_room: Expr,
}

impl Rows {
    pub fn new(beats: &Beats, reading: &Reading, verdict_stage: usize, sink_ready: &Expr) -> Self {
        let m = beats.m;
        let (words, length) = (
            &reading.transport.header_words,
            &reading.transport.payload_len,
        );
        let lane_bits = beats.bytes.ilog2() as usize;
        let stage = words.stage + 2;
        let closing_stage = verdict_stage.max(stage + 1);
        let late = beats.sinks.late(stage + ROOM_LAG);
        let bits = address_bits(RESIDENT + closing_stage - stage - 1, late);

        let scope = m.enter(QUEUE);
        scope.timing("1 cycle from the writing of an entry's end to the output");
        m.section("Where the payload starts and ends.");
        let index = beats.index.at(m, stage - 2);
        let start_beat = words.value.above(lane_bits - 2).resize(index.width());
        let row = Timed::reg(m, "row", stage - 1, &index - start_beat);
        let final_byte = Timed::reg(m, "final_byte", stage - 1, length.value.minus(1)).value;
        let is_empty = Timed::reg(m, "is_empty", stage, final_byte.msb()).value;
        let starts = Timed::reg(m, "at_row0", stage, row.value.is(0)).value;
        let final_row = final_byte.above(lane_bits).resize(index.width());
        let ends =
            Timed::reg(m, "at_final_row", stage, row.value.equals(&final_row)).value | is_empty;
        let (top_byte, drops) = match reading.omnipath.as_ref().map(|opa| &opa.late_pad) {
            None => (Timed::new("top_byte", stage - 1, &final_byte), zeros(1)),
            Some(pad) => {
                // The pad may turn out to fill the last entry, which is then given back.
                let pad = pad.at(m, stage - 2).resize(length.value.width());
                let top_byte = Timed::reg(m, "top_byte", stage - 1, &length.value + !pad);
                let moved = top_byte.value.bit(lane_bits) ^ final_byte.bit(lane_bits);
                let drops = Timed::reg(m, "drops_row", stage, moved & !top_byte.value.msb()).value;
                (top_byte, drops)
            }
        };

        m.section("Claiming entries of the output queue.");
        let valid = beats.valid.at(m, stage - 1) & reading.is_rdma.at(m, stage - 1);
        let valid = Timed::control("valid", stage - 1, valid).at(m, stage);
        let last = beats.last.at(m, stage);
        let (open, done) = (
            m.state("payload_open", zeros(1)),
            m.state("payload_done", zeros(1)),
        );
        let (entry, previous) = (
            m.state("entry", zeros(bits)),
            m.state("previous_entry", ones(bits)),
        );
        let in_payload = m.wire("in_payload", &open | (starts & !&done));
        let reached_end = m.wire("reached_end", &done | (&in_payload & &ends));
        let claims = m.wire("claims", &valid & (&in_payload | (&last & !&done)));
        m.next_if(&open, &valid, &in_payload & !&ends & !&last);
        m.next_if(&done, &valid, &reached_end & !&last);
        let completes = m.control_if("completes", &valid, &claims & !&last);
        let drops = m.wire("drops", drops & &valid & &last & reached_end);
        let newest = claims.mux(
            drops.mux(&previous, &entry),
            drops.mux(decrement(&previous), &previous),
        );
        let newest = m.wire("newest_entry", newest);
        let next = match drops.is_constant() && bits > GATE_BITS {
            true => &entry + claims.resize(bits),
            false => claims.mux(
                drops.mux(&entry, increment(&entry)),
                drops.mux(&previous, &entry),
            ),
        };
        let next = m.wire("entry_next", next);
        m.next(&previous, &newest);
        m.next(&entry, &next);
        let commits = &valid & (&last | (in_payload & !ends));
        let committed = m.control_if("committed", commits, last.mux(&next, &entry));
        let committed = Timed::control("committed", stage + 1, committed).at(m, closing_stage);

        m.section("The last beat's tkeep.");
        let top_lane = top_byte
            .map("top_lane", |top| top.slice(0, lane_bits))
            .at(m, closing_stage - 2);
        let is_empty = top_byte
            .map("no_payload", Expr::msb)
            .at(m, closing_stage - 2);
        let lanes = concat([ones(1), lanes_below(m, beats.bytes - 1, &top_lane)]);
        let lanes = Timed::reg(m, "final_lanes", closing_stage - 1, lanes.gate(!is_empty)).value;
        let keep = beats
            .last
            .at(m, closing_stage - 1)
            .mux(lanes, ones(beats.bytes));
        let closes = Timed::control("closes", stage, claims | (valid & last));

        m.section("The output side of the queue.");
        let reader = Reader::new(m, "out", &committed, sink_ready);
        Self {
            stage,
            closing_stage,
            shift: words.map("shift", |words| words.slice(0, lane_bits - 2)),
            row,
            completes,
            closes: closes.at(m, closing_stage),
            closing: Address::new(
                m,
                "closing_entry",
                Timed::new("newest", stage, newest).at(m, closing_stage - 1),
            ),
            keep: Timed::reg(m, "out_keep", closing_stage, keep).value,
            last: beats.last.at(m, closing_stage),
            has_room: reader.has_room(m, "out", &entry, late),
            entry,
            previous,
            reader,
        }
    }

    /// In `stage`: whether the payload starts this many beats later.
    pub fn is_before(&self, beats: &Beats, count: usize) -> Expr {
        let row = &self.row.value;
        let name = format!("at_row_minus{count}");
        Timed::reg(
            beats.m,
            &name,
            self.stage,
            row.is(((1 << row.width()) - count) % (1 << row.width())),
        )
        .value
    }
}
