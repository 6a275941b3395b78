//! The buffers of whole frames: to the host beside the parser, and to the wire after the builder.

use super::counters::Bypassed;
use super::parts::{BYPASS_BUFFER, TX_BUFFER};
use crate::blocks::axis::{FrameBeat, Frames};
use crate::blocks::buffer::{self, Buffer, Input, buffer};
use crate::config::Config;
use crate::rtl::{Expr, Module, ones};

fn frames(
    m: &Module,
    name: &str,
    bytes: usize,
    valid: &Expr,
    from: &Frames,
) -> Buffer<FrameBeat, ()> {
    let input = Input {
        valid,
        beat: &from.beat(),
        wanted: &ones(1),
        descriptor: None,
    };
    buffer(m, name, bytes / from.axis.keep.width(), &input)
}

/// The parser is never paused.
pub fn bypass(m: &Module, config: &Config, from: &Frames, to: &Frames) -> Bypassed {
    m.assign(&from.axis.ready, ones(1));
    let scope = m.enter(BYPASS_BUFFER);
    scope.timing(buffer::TIMING);
    let buffer = frames(m, "bypass", config.rx_buffer, &from.axis.valid, from);
    m.section("The host's ports.");
    to.send(m, buffer.output);
    Bypassed {
        not_rdma: m.control("bypass_ends", &from.axis.valid & &from.axis.last),
        bypass_overflows: buffer.overflow,
    }
}

/// If there is a buffer, returns a pulse for each frame that is too large for it.
pub fn transmit(m: &Module, config: &Config, from: &Frames, to: &Frames) -> Option<Expr> {
    if config.tx_buffer_bytes() == 0 {
        m.section("The builder drives the wire.");
        to.send(m, from.stream());
        return None;
    }
    let scope = m.enter(TX_BUFFER);
    scope.timing(buffer::TIMING);
    let buffer = frames(
        m,
        "tx_buffer",
        config.tx_buffer_bytes(),
        &from.stream().moves(),
        from,
    );
    m.section("The builder's and the wire's ports.");
    m.assign(&from.axis.ready, buffer.has_room);
    to.send(m, buffer.output);
    Some(buffer.overflow)
}
