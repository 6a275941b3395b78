//! Turns each input beat into its output beats.
//!
//! A first beat is preceded by the beats that hold only headers, and a last beat is followed by up
//! to two more, into which its rotated bytes and the trailer spill. Row 0 is the output beat in
//! which the input beat's first byte lies.

use super::front::{Front, SEQUENCER, Stall, has_spare_registers};
use crate::blocks::extent::{lanes_below, sticky};
use crate::blocks::timed::Timed;
use crate::protocol::layouts::{Layout, Layouts};
use crate::rtl::{Expr, any, concat, lit, ones, select, zeros};

/// Rows that can follow row 0.
const SPILL: usize = 2;

/// The output beat that is being issued. All is in stage [`SEQUENCER`].
pub struct Sequencer {
    pub valid: Timed,
    /// The input beat is its packet's first.
    pub first: Expr,
    /// The output beat is its packet's last.
    pub ends: Timed,
    /// The trailer starts in this output beat.
    pub has_trailer: Timed,
    /// The input beat's lanes that hold payload.
    pub lanes: Expr,
    /// Words, modulo those of a beat.
    pub trailer_lane: Timed,
    pub end_lane: Timed,
    /// As of the last input beat: the packet must not leave as a good one.
    pub misframed: Expr,
    /// The input beat is done with after this cycle.
    pub retires: Expr,
    /// Whether the output queue has room, for the caller to assign.
    pub has_room: Expr,
    /// It holds an input beat.
    pub is_busy: Expr,
    /// The output queue had room, so a beat may be issued in the next cycle.
    pub space: Expr,
    go: Expr,
    final_next: Expr,
    header_beat: Expr,
    rows: Expr,
    /// Where `rows` is a register of its own: its next value, if the sequencer has the turn.
    rows_next: Option<Expr>,
}

impl Sequencer {
    /// It puts nothing into the frame unless `turn`.
    pub fn new(stall: &Stall, layouts: &Layouts, bytes: usize, front: &Front, turn: &Expr) -> Self {
        let (m, stage) = (stall.m, SEQUENCER);

        let word_lanes = bytes.ilog2() as usize - 2;
        let (start, end) = (
            front.header_words.above(word_lanes),
            front.end_word.above(word_lanes),
        );
        let lead = layouts.longest() / bytes;
        let always_leads = layouts
            .all
            .iter()
            .map(Layout::bytes)
            .all(|length| length >= bytes);
        let has_room = m.later_wire("has_room", 1);
        let space = m.control("space", &has_room);
        let go = m.state("go", zeros(1));

        let valid = m.control_if("valid_s3", stall.enable(stage), &front.valid);
        let first = stall.beat("first", stage, &front.first);
        let last = stall.beat("last", stage, &front.last);
        let spill = m.wire("spill", end.slice(0, 2) - start.slice(0, 2));
        let stop = concat(
            (0..=SPILL).map(|row| front.last.mux(spill.is(row), lit(1, usize::from(row == 0)))),
        );
        let (stop_next, stop) = (stop.clone(), stall.beat("stop_row", stage, stop));
        // By the time that a later beat reads this, the packet's first has loaded it.
        let no_spill = stall.packet("no_spill", stage, spill.is(0));
        let trailer_row = m.wire(
            "trailer_row",
            front.trailer_word.slice(word_lanes, 2) - start.slice(0, 2),
        );
        let trailer_row = concat((0..=SPILL).map(|row| &front.last & trailer_row.is(row)));
        let trailer_row = stall.beat("trailer_row", stage, trailer_row);

        let is_final = m.state("is_final", lit(1, 1));
        let rows = m.later_reg("row", lead + 1 + SPILL);
        let from_start = concat((0..=lead).map(|i| {
            front
                .first
                .mux(start.is(lead - i), lit(1, usize::from(i == lead)))
        }));
        let shifted = |flags: &Expr| concat([zeros(1), flags.slice(0, flags.width() - 1)]);
        let rows_next = is_final.mux(from_start.resize(rows.width()), shifted(&rows));
        m.next_if(&rows, &go, &rows_next);
        let header_beat = m.later_reg("header_beat", lead + 1);
        m.next_if(
            &header_beat,
            &go,
            is_final.mux(front.first.resize(lead + 1), shifted(&header_beat)),
        );

        let first_is_single = if always_leads {
            zeros(1)
        } else {
            select(&front.last, &front.fits.chunks(1))
        };
        let is_single = !&front.valid | front.first.mux(first_is_single, !&front.last | no_spill);
        let follows = |stop: &Expr, rows: &Expr| (stop & shifted(rows).above(lead)).any();
        // Every enable waits for this, so it is known a cycle ahead where they are many or share the turn.
        let final_follows = if has_spare_registers(bytes) || !turn.is_constant() {
            let next = follows(&is_final.mux(stop_next, stop), &rows_next);
            m.reg_if("final_follows", &go, next)
        } else {
            follows(&stop, &rows)
        };
        let final_next = m.wire(
            "final_next",
            go.mux(is_final.mux(is_single, final_follows), &is_final),
        );
        m.next(&is_final, &final_next);

        let issues = m.wire("issues", &go & &valid);
        let retires = m.wire("retires", stall.enable(stage) & &valid);
        let lane = |name: &str, word: &Expr| {
            Timed::new(
                name,
                stage,
                stall.packet(name, stage, word.slice(0, word_lanes)),
            )
        };
        let lanes = front
            .last
            .mux(lanes_below(m, bytes, &front.final_bytes), ones(bytes));
        let has_trailer = turn & (trailer_row & rows.above(lead)).any();
        // A wide frame has so many loads that the turn is applied a cycle ahead.
        let rows_next =
            (has_spare_registers(bytes) && !turn.is_constant()).then(|| go.mux(rows_next, &rows));
        let rows = match rows_next {
            Some(_) => m.later_reg("row_in_turn", rows.width()),
            None => rows.gate(turn),
        };
        Self {
            valid: Timed::control("valid", stage, issues),
            first,
            ends: Timed::new("ends", stage, &last & &is_final & turn),
            has_trailer: Timed::new("has_trailer", stage, has_trailer),
            lanes: stall.beat("payload_lanes", stage, lanes),
            trailer_lane: lane("trailer_lane", &front.trailer_word),
            end_lane: lane("end_lane", &front.end_word),
            misframed: sticky(m, "misframed", &retires, &last, front.misframed.clone()),
            retires,
            has_room,
            is_busy: valid,
            space,
            go,
            final_next,
            header_beat: header_beat.gate(turn),
            rows,
            rows_next,
        }
    }

    /// Lets it issue in the next cycle if `turn` holds now and the output queue has room.
    pub fn grant(&self, stall: &Stall, turn: &Expr) {
        let (m, go) = (stall.m, &self.space & turn);
        m.next(&self.go, &go);
        if let Some(next) = &self.rows_next {
            m.next(&self.rows, next.gate(turn));
        }
        m.assign(&stall.run_next, &self.final_next & go & !m.rst());
    }

    /// Whether the output beat is this row.
    pub fn is_row(&self, row: isize) -> Expr {
        let lead = self.rows.width() - 1 - SPILL;
        any(lead
            .checked_add_signed(row)
            .map(|index| self.rows.bit(index)))
    }

    /// Whether the output beat is this one of its packet, which must be one with headers.
    pub fn is_beat(&self, beat: usize) -> Timed {
        Timed::new(
            &format!("at_beat{beat}"),
            SEQUENCER,
            self.header_beat.bit(beat),
        )
    }
}
