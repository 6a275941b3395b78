//! Frames that are not RDMA, which leave whole on a stream of their own.
//!
//! Every frame is written into this queue. It is taken back if it turns out to be RoCE, and
//! released once it has ended or has passed the last byte that could make it so.

use super::beats::Beats;
use super::parts::BYPASS;
use crate::blocks::axis::{Beat, End, FrameBeat, Frames, Meaning};
use crate::blocks::queue::{Address, Reader, address_bits, increment, store};
use crate::blocks::timed::Timed;
use crate::rtl::{Bundle, Expr, any, zeros};

/// Cycles from a release to the entry's leaving, with a ready sink.
const DRAIN: usize = 3;
/// Cycles from a write to its effect on `s_axis_tready`, and the entry that is being filled.
const ROOM_LAG: usize = 4;

/// Declares the stream, and returns it with whether its queue has room.
pub fn divert(beats: &Beats, is_rdma: &Timed, deciding_byte: usize) -> (Frames, Expr) {
    let (m, config, stage) = (beats.m, beats.config, is_rdma.stage);
    let meaning = Meaning {
        data: "Frames that are not RoCE, unchanged",
        error: "the PHY saw an error",
        sideband: "the frame's s_sideband",
    };
    let output = Frames::declare(
        m,
        End::Source,
        "m_bypass",
        (config.width, config.sideband),
        &meaning,
    );
    let scope = m.enter(BYPASS);
    scope.timing("2 cycles from the beat that shows a frame not to be RoCE");
    let undecided = deciding_byte / beats.bytes;
    let late = beats.sinks.late(stage + ROOM_LAG);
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
    let reader = Reader::new(m, "bypass", &released, &output.axis.ready);

    let error = Timed::new("bypass_error", stage, beats.phy_error.at(m, stage) & last);
    let late_value = |value: &Timed| value.at(m, stage + 1);
    let beat = FrameBeat {
        beat: Beat {
            data: late_value(&beats.data),
            keep: late_value(&beats.keep),
            last: late_value(&beats.last),
        },
        error: late_value(&error),
        sideband: beats.sideband.as_ref().map(late_value),
    };
    let address = Address::new(m, "bypass_write", &entry);
    let stored = store(
        m,
        "bypass",
        &late_value(&beats.valid),
        &address,
        &reader.address,
        &beat,
    );
    output.beat().connect(m, &stored);
    m.assign(&output.axis.valid, &reader.valid);
    let has_room = m.wire(
        "bypass_has_room",
        reader.has_room(m, "bypass", &entry, late),
    );
    (output, has_room)
}
