//! The ports of a segmented stream.

use super::lanes::{Lanes, Pipe};
use super::sizes::SEGMENT_BYTES;
use crate::blocks::axis::End;
use crate::config::Config;
use crate::rtl::{Expr, Module, bits_for, ones};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Wire,
    User,
    /// Ethernet frames that are not RDMA, framed as on the wire.
    Bypass,
}

/// The signals of one stream. Those that the module drives are still to be assigned.
pub struct Bus {
    pub data: Expr,
    pub valid: Expr,
    pub ready: Expr,
    pub enable: Expr,
    pub start: Expr,
    pub end: Expr,
    pub empty: Expr,
    pub error: Option<Expr>,
    pub sideband: Option<Expr>,
}

impl Bus {
    pub fn declare(m: &Module, config: &Config, way: End, side: Side) -> Self {
        let end = match way {
            End::Sink => "s",
            End::Source => "m",
        };
        let segments = config.width / (8 * SEGMENT_BYTES);
        let end = &if side == Side::Bypass {
            format!("{end}_bypass")
        } else {
            end.into()
        };
        let name = |signal: &str| format!("{end}_axis_{signal}");
        let each = |name: &str, bits: usize, description: &str| {
            way.forward(
                m,
                name,
                segments * bits,
                &format!("Per segment{description}"),
            )
        };
        let (carries, most_empty) = match side {
            Side::Wire => ("Whole packets", SEGMENT_BYTES - 1),
            Side::Bypass => ("Frames that are not RoCE, unchanged,", SEGMENT_BYTES - 1),
            Side::User => ("Payloads, without pad or CRCs,", SEGMENT_BYTES),
        };
        let data = format!("{carries} in 128-bit segments, first byte in bits 7:0");
        let empty = format!(", with eop: unused bytes, 0 to {most_empty}");
        let sideband = format!("{end}_sideband");
        Self {
            data: way.forward(m, &name("tdata"), config.width, &data),
            valid: way.forward(m, &name("tvalid"), 1, "A beat is offered"),
            ready: way.back(m, &name("tready"), 1, "The beat is taken"),
            enable: each(&name("tuser_ena"), 1, ": it is in use"),
            start: each(&name("tuser_sop"), 1, ": a packet starts"),
            end: each(&name("tuser_eop"), 1, ": a packet ends"),
            empty: each(&name("tuser_mty"), bits_for(most_empty), &empty),
            error: (side != Side::User)
                .then(|| each(&name("tuser_err"), 1, ", with eop: the packet is bad")),
            sideband: (config.sideband > 0)
                .then(|| each(&sideband, config.sideband, ", with sop: the packet's tag")),
        }
    }
}

impl Pipe<'_> {
    /// An input port with one value for each segment, registered into stage 0.
    pub fn take(&self, name: &str, port: &Expr) -> Lanes {
        self.take_if(name, &ones(1), port)
    }

    /// As [`Pipe::take`], in the cycles with `enable`.
    pub fn take_if(&self, name: &str, enable: &Expr, port: &Expr) -> Lanes {
        self.capture(&Lanes::split(name, 0, port, self.lanes), enable)
    }
}

/// How a port's description says that it holds one value for each pair of segments.
pub const PER_PAIR: &str = "Per pair of segments, with sop";
