//! What a link layer tells the rest of the parser.

use super::transport::Transport;
use crate::blocks::axis::Frames;
use crate::blocks::timed::Timed;
use crate::protocol::verdicts::Faults;
use crate::rtl::{Expr, ones};

/// What only Omni-Path has.
pub struct OmniPath {
    /// With the first beat.
    pub format: Timed,
    pub sc4: Timed,
    /// With the last beat: the ICRC, and pad bytes that only that beat tells of.
    pub icrc: Timed,
    pub late_pad: Timed,
}

pub struct Reading {
    pub transport: Transport,
    pub faults: Faults<Timed>,
    pub omnipath: Option<OmniPath>,
    /// Whether the packet is for the payload stream. It must be known when the payload starts.
    pub is_rdma: Timed,
    pub bypass: Option<Frames>,
    /// Whether the link's own queues can take more.
    pub has_room: Expr,
}

impl Reading {
    pub fn new(transport: Transport, faults: Faults<Timed>) -> Self {
        Self {
            transport,
            faults,
            omnipath: None,
            is_rdma: Timed::new("is_rdma", 0, ones(1)),
            bypass: None,
            has_room: ones(1),
        }
    }
}
