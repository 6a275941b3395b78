//! Frames that are not RDMA, merged in packet by packet.
//!
//! The two sources take turns at the sequencer's stage. A bypass beat is ORed into the frame while
//! the sequencer adds nothing to it, so the merge needs no multiplexer and no queue of its own.

use super::front::{Front, SEQUENCER, Stall};
use super::sequencer::Sequencer;
use crate::Config;
use crate::blocks::axis::Stream;
use crate::blocks::timed::Timed;
use crate::rtl::{Expr, Module, concat, zeros};

pub struct Bypass {
    stream: Stream,
    error: Expr,
    sideband: Expr,
}

/// The bypass beat that is being taken.
pub struct Passing {
    pub valid: Timed,
    /// Zero unless a beat was taken.
    pub data: Timed,
    /// In the sequencer's stage: `tkeep`, then `tuser`, then `tlast`.
    pub marks: Expr,
    pub sideband: Expr,
    /// The next cycle is the sequencer's.
    pub next_turn: Expr,
}

impl Bypass {
    pub fn declare(m: &Module, config: &Config) -> Self {
        let stream = Stream::input(
            m,
            "s_bypass_axis",
            config.width,
            "Other frames, sent as they are",
        );
        let error = m.input(
            "s_bypass_axis_tuser",
            1,
            "With the last beat: passed on to m_axis_tuser",
        );
        let sideband = match config.sideband {
            0 => zeros(0),
            bits => m.input("s_bypass_sideband", bits, "With the first beat: any tag"),
        };
        Self {
            stream,
            error,
            sideband,
        }
    }

    /// Drives `turn`, which says that the sequencer has the pipeline.
    pub fn arbitrate(
        self,
        stall: &Stall,
        input: &Stream,
        front: &Front,
        sequencer: &Sequencer,
        turn: &Expr,
    ) -> Passing {
        let (m, stream) = (stall.m, &self.stream);
        m.section("The bypass. The turn passes at the end of a packet, if the other side has one waiting.");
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
                self.error & &stream.last,
                stream.last.clone(),
            ]),
            sideband: self.sideband,
            next_turn,
        }
    }
}
