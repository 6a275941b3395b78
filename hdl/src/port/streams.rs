//! The port's streams of whole frames.

use super::buffer::{Buffer, Input, buffer};
use super::signals::Signals;
use crate::Config;
use crate::blocks::axis::Stream;
use crate::rtl::{Expr, Module, ones};

/// Drives a stream from `tdata`, `tkeep` and `tlast`.
pub fn drive(m: &Module, stream: &Stream, valid: &Expr, beat: &Signals) {
    m.assign(&stream.valid, valid);
    m.assign(&stream.data, beat.get("tdata"));
    m.assign(&stream.keep, beat.get("tkeep"));
    m.assign(&stream.last, beat.get("tlast"));
}

/// What a beat of whole frames carries, from a core's outputs.
pub fn beat_of(frames: &Signals) -> Signals {
    let axis = frames.under("axis_");
    let mut beat: Signals = ["tdata", "tkeep", "tlast", "tuser"]
        .map(|name| (name, axis.get(name)))
        .into_iter()
        .collect();
    beat.extend(
        frames
            .find("sideband")
            .map(|sideband| ("sideband", sideband)),
    );
    beat
}

/// A stream of whole frames into the port.
pub struct Inlet {
    /// By the names of a core's ports, without their prefix.
    pub signals: Signals,
    pub ready: Expr,
}

impl Inlet {
    pub fn new(m: &Module, config: &Config, prefix: &str, carries: &str) -> Self {
        let stream = Stream::input(m, &format!("{prefix}_axis"), config.width, carries);
        let error = m.input(
            &format!("{prefix}_axis_tuser"),
            1,
            "With the last beat: the frame is bad",
        );
        let mut signals = Signals::from_iter([
            ("axis_tdata", stream.data),
            ("axis_tkeep", stream.keep),
            ("axis_tvalid", stream.valid),
            ("axis_tlast", stream.last),
            ("axis_tuser", error),
        ]);
        if config.sideband > 0 {
            let sideband = m.input(
                &format!("{prefix}_sideband"),
                config.sideband,
                "With the first beat: any tag",
            );
            signals.add("sideband", sideband);
        }
        Self {
            signals,
            ready: stream.ready,
        }
    }
}

/// A stream of whole frames out of the port.
pub struct Outlet {
    pub stream: Stream,
    error: Expr,
    sideband: Option<Expr>,
}

impl Outlet {
    pub fn new(m: &Module, config: &Config, prefix: &str, carries: &str) -> Self {
        let sideband = || {
            m.later_output(
                &format!("{prefix}_sideband"),
                config.sideband,
                "With the first beat: the frame's tag",
            )
        };
        Self {
            stream: Stream::output(m, &format!("{prefix}_axis"), config.width, carries),
            error: m.later_output(
                &format!("{prefix}_axis_tuser"),
                1,
                "With the last beat: the frame is bad",
            ),
            sideband: (config.sideband > 0).then(sideband),
        }
    }

    pub fn drive(&self, m: &Module, valid: &Expr, beat: &Signals) {
        drive(m, &self.stream, valid, beat);
        m.assign(&self.error, beat.get("tuser"));
        if let Some(sideband) = &self.sideband {
            m.assign(sideband, beat.get("sideband"));
        }
    }

    /// Drives this stream with a core's `frames`, through a buffer of `bytes`.
    pub fn behind_buffer(
        &self,
        m: &Module,
        name: &str,
        bytes: usize,
        valid: &Expr,
        frames: &Signals,
    ) -> Buffer {
        let input = Input {
            valid,
            beat: &beat_of(frames),
            wanted: &ones(1),
            descriptor: None,
        };
        let buffer = buffer(
            m,
            name,
            bytes / self.stream.keep.width(),
            &input,
            &self.stream.ready,
        );
        self.drive(m, &buffer.valid, &buffer.beat);
        buffer
    }
}
