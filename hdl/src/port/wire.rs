//! The buffers of whole frames: to the host beside the parser, and to the wire after the builder.

use super::counters::Bypassed;
use super::parts::{BYPASS_BUFFER, TX_BUFFER};
use crate::blocks::axis::{FrameBeat, Frames};
use crate::blocks::buffer::{self, Buffer, Input, buffer};
use crate::config::Config;
use crate::rtl::{Expr, Module, Stream, ones};

/// Frames that cannot be paused.
pub struct Passing {
    pub valid: Expr,
    pub beat: FrameBeat,
    /// With the last beat: the frame is to be kept.
    pub wanted: Expr,
}

impl Passing {
    fn all(valid: Expr, from: &Frames) -> Self {
        Self {
            valid,
            beat: from.beat(),
            wanted: ones(1),
        }
    }
}

/// A buffer of `bytes` for those that are wanted.
pub fn frames(m: &Module, name: &str, bytes: usize, from: &Passing) -> Buffer<FrameBeat, ()> {
    let input = Input {
        valid: &from.valid,
        beat: &from.beat,
        wanted: &from.wanted,
        descriptor: None,
    };
    buffer(m, name, bytes / from.beat.beat.keep.width(), &input)
}

/// The parser is never paused. `sift` may keep frames from the host.
pub fn bypass(
    m: &Module,
    config: &Config,
    (from, to): (&Frames, &Frames),
    sift: impl FnOnce(Passing) -> Passing,
) -> Bypassed {
    m.assign(&from.axis.ready, ones(1));
    let passing = sift(Passing::all(from.axis.valid.clone(), from));
    let scope = m.enter(BYPASS_BUFFER);
    scope.timing(buffer::TIMING);
    let buffer = frames(m, "bypass", config.rx_buffer, &passing);
    m.section("The host's ports.");
    to.send(m, buffer.output);
    Bypassed {
        not_rdma: m.control("bypass_ends", &from.axis.valid & &from.axis.last),
        bypass_overflows: buffer.overflow,
    }
}

/// If there is a buffer, returns a pulse for each frame that is too large for it. `merge` may add
/// other frames behind it.
pub fn transmit(
    m: &Module,
    config: &Config,
    (from, to): (&Frames, &Frames),
    merge: impl FnOnce(Stream<FrameBeat>) -> Stream<FrameBeat>,
) -> Option<Expr> {
    if config.tx_buffer_bytes() == 0 {
        m.section("The builder drives the wire.");
        to.send(m, merge(from.stream()));
        return None;
    }
    let scope = m.enter(TX_BUFFER);
    scope.timing(buffer::TIMING);
    let buffer = frames(
        m,
        "tx_buffer",
        config.tx_buffer_bytes(),
        &Passing::all(from.stream().moves(), from),
    );
    m.section("The builder's and the wire's ports.");
    m.assign(&from.axis.ready, buffer.has_room);
    to.send(m, merge(buffer.output));
    Some(buffer.overflow)
}
