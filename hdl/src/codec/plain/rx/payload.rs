//! The payload, realigned to lane 0.
//!
//! A rotated beat holds the start of one output beat and the end of the one before. Each group of
//! lanes has its own write address, so the queue joins the two and no multiplexer has to.

use super::beats::Beats;
use super::parts::ALIGN;
use super::rows::Rows;
use crate::blocks::queue::{Address, column};
use crate::blocks::timed::Timed;
use crate::codec::plain::shifts::{Shifts, Towards};
use crate::rtl::{Expr, concat};

pub struct Payload {
    shifts: Shifts,
    /// In the stage after the claim: the beat, with the first payload byte's lane turned to 0.
    pub rotated: Expr,
}

impl Payload {
    pub fn rotate(beats: &Beats, rows: &Rows) -> Self {
        let m = beats.m;
        let shifts = Shifts::new(beats.layouts, beats.bytes);
        let scope = m.enter(ALIGN);
        scope.latency(shifts.latency());
        let stage = rows.stage + 1 - shifts.latency();
        let data = Timed::new("data", stage, beats.data.at(m, stage));
        let rotated = shifts.rotate(m, &data, &rows.shift, Towards::LaneZero);
        let rotated = Timed::reg(m, "rotated", rows.stage + 1, rotated.value).value;
        Self { shifts, rotated }
    }

    /// In the claiming stage: whether a rotated lane belongs to the entry before this beat's.
    pub fn wraps(&self, beats: &Beats, rows: &Rows, lane: usize) -> Expr {
        let wraps = self
            .shifts
            .wraps(lane, &rows.shift.at(beats.m, rows.stage - 1));
        let _scope = beats.m.enter(ALIGN);
        Timed::reg(beats.m, &format!("lane{lane}_wraps"), rows.stage, wraps).value
    }

    /// The queue's output data.
    pub fn store(&self, beats: &Beats, rows: &Rows) -> Expr {
        let m = beats.m;
        m.section(
            "The queue's payload lanes. Those that wrapped around complete the previous entry.",
        );
        concat(self.shifts.groups().into_iter().map(|lanes| {
            let name = format!("lane{}", lanes.start);
            let wraps = self.wraps(beats, rows, lanes.start);
            let enable = beats.valid.at(m, rows.stage) & (!&wraps | &rows.completes);
            let enable = m.reg(&format!("{name}_write"), enable);
            let address = Address::new(
                m,
                &format!("{name}_entry"),
                wraps.mux(&rows.previous, &rows.entry),
            );
            let data = self.rotated.slice(8 * lanes.start, 8 * lanes.len());
            column(m, &name, &enable, &address, &rows.reader.address, &data)
        }))
    }
}
