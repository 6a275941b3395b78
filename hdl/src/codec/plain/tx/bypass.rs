//! Frames that are not RDMA, merged in packet by packet.
//!
//! The two sources take turns at the sequencer's stage. A bypass beat is ORed into the frame while
//! the sequencer adds nothing to it, so the merge needs no multiplexer and no queue of its own.

use super::front::{Front, SEQUENCER, Stall};
use super::sequencer::Sequencer;

use crate::blocks::axis::{Axis, Frames};
use crate::blocks::timed::Timed;
use crate::rtl::{Expr, concat, zeros};

/// The bypass beat that is being taken.
pub struct Passing {
    pub valid: Timed,
    /// Zero unless a beat was taken.
    pub data: Timed,
    /// In the sequencer's stage: `tkeep`, then `tuser`, then `tlast`.
    pub marks: Expr,
    pub sideband: Option<Expr>,
    /// The next cycle is the sequencer's.
    pub next_turn: Expr,
}

/// Drives `turn`, which says that the sequencer has the pipeline.
pub fn arbitrate(
    frames: &Frames,
    stall: &Stall,
    input: &Axis,
    front: &Front,
    sequencer: &Sequencer,
    turn: &Expr,
) -> Passing {
    let (m, stream) = (stall.m, &frames.axis);
    m.section(
        "The bypass. The turn passes at the end of a packet, if the other side has one waiting.",
    );
    let ready = m.state("bypass_ready", zeros(1));
    let takes = m.wire("bypass_takes", &ready & &stream.valid);
    let is_open = m.control_if("bypass_open", &takes, !&stream.last);
    // A cycle late, which is safe: a beat that has only just come is still far from the sequencer.
    let has_rdma = m.control(
        "rdma_waits",
        &input.valid | !&stall.is_first | &front.is_busy | &sequencer.is_busy,
    );
    let yields = &stream.valid & (&sequencer.valid.value & &sequencer.ends.value | !&has_rdma);
    let returns = has_rdma & stream.valid.mux(&ready & &stream.last, !is_open);
    let next_turn = m.wire("rdma_turn_next", turn.mux(!yields, returns));
    m.next(turn, &next_turn);
    m.next(&ready, &sequencer.space & !&next_turn);
    m.assign(&stream.ready, &ready);
    Passing {
        data: Timed::reg(m, "bypass_data", SEQUENCER + 1, stream.data.gate(&ready)),
        valid: Timed::control("bypass_valid", SEQUENCER, takes),
        marks: concat([
            stream.keep.clone(),
            &frames.error & &stream.last,
            stream.last.clone(),
        ]),
        sideband: frames.sideband.clone(),
        next_turn,
    }
}
