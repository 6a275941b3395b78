//! Frames that are not RDMA, which leave whole on a stream of their own.
//!
//! Every frame is written into this queue. It is taken back if it turns out to be RoCE, and
//! released once it has ended or has passed the last byte that could make it so.

use super::beats::Beats;
use crate::blocks::axis::Stream;
use crate::blocks::queue::{Address, Reader, address_bits, columns, increment};
use crate::blocks::timed::Timed;
use crate::rtl::{Expr, any, zeros};

/// Cycles from a release to the entry's leaving, with a ready sink.
const DRAIN: usize = 3;
/// Cycles from a write to its effect on `s_axis_tready`, and the entry that is being filled.
const ROOM_LAG: usize = 4;

/// Declares the stream, and returns whether its queue has room.
pub fn divert(
    beats: &Beats,
    is_rdma: &Timed,
    deciding_byte: usize,
    sideband: Option<&Timed>,
) -> Expr {
    let (m, stage) = (beats.m, is_rdma.stage);
    let output = Stream::output(
        m,
        "m_bypass_axis",
        beats.config.width,
        "Frames that are not RoCE, unchanged",
    );
    m.section("The bypass queue.");
    let undecided = deciding_byte / beats.bytes;
    let late = stage + ROOM_LAG;
    let bits = address_bits(undecided + DRAIN + 1, late);
    let (valid, last) = (beats.valid.at(m, stage), beats.last.at(m, stage));
    let (entry, released) = (
        m.state("bypass_entry", zeros(bits)),
        m.state("bypass_released", zeros(bits)),
    );
    let is_early = Timed::new(
        "is_undecided",
        0,
        any((0..undecided).map(|beat| beats.is_beat(beat, 0))),
    )
    .at(m, stage);
    m.next_if(
        &entry,
        &valid,
        is_rdma.value.mux(&released, increment(&entry)),
    );
    m.next_if(
        &released,
        valid & !&is_rdma.value & (&last | !is_early),
        increment(&entry),
    );
    let reader = Reader::new(m, "bypass", &released, &output.ready);

    let error = Timed::new("bypass_error", stage, beats.phy_error.at(m, stage) & last);
    let values = [&beats.data, &beats.keep, &beats.last, &error]
        .into_iter()
        .chain(sideband);
    let values: Vec<Expr> = values.map(|value| value.at(m, stage + 1)).collect();
    let address = Address::new(m, "bypass_write", &entry);
    let stored = columns(
        m,
        "bypass",
        &beats.valid.at(m, stage + 1),
        &address,
        &reader.address,
        &values,
    );
    m.assign(&output.data, &stored[0]);
    m.assign(&output.keep, &stored[1]);
    m.assign(&output.last, &stored[2]);
    m.assign(&output.valid, &reader.valid);
    m.output(
        "m_bypass_axis_tuser",
        &stored[3],
        "With the last beat: the PHY saw an error",
    );
    if let Some(sideband) = stored.get(4) {
        m.output(
            "m_bypass_sideband",
            sideband,
            "With the first beat: the frame's s_sideband",
        );
    }
    reader.has_room(m, "bypass", &entry, late)
}
