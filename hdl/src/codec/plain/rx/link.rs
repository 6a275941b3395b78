//! What a link layer tells the rest of the parser.

use super::transport::Transport;
use crate::blocks::timed::Timed;
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Expr, lit};

/// An output port beside the header fields.
pub struct Output {
    pub name: &'static str,
    pub value: Timed,
    pub description: &'static str,
}

pub struct Reading {
    pub transport: Transport,
    /// As of the last beat, in order of priority.
    pub faults: Vec<(Verdict, Timed)>,
    pub with_first_beat: Vec<Output>,
    pub with_last_beat: Vec<Output>,
    /// Whether the packet is for the payload stream. It must be known when the payload starts.
    pub is_rdma: Timed,
    /// Pad bytes that only the last beat tells of.
    pub late_pad: Option<Timed>,
    /// Whether the link's own queues can take more.
    pub has_room: Expr,
}

impl Reading {
    pub fn new(transport: Transport, faults: Vec<(Verdict, Timed)>) -> Self {
        Self {
            transport,
            faults,
            with_first_beat: Vec::new(),
            with_last_beat: Vec::new(),
            is_rdma: Timed::new("is_rdma", 0, lit(1, 1)),
            late_pad: None,
            has_room: lit(1, 1),
        }
    }
}

pub fn icrc_ok(bad_icrc: &Timed) -> Output {
    let value = bad_icrc.map("icrc_ok", |bad| !bad);
    Output {
        name: "m_icrc_ok",
        value,
        description: "With the last beat: the ICRC is right, if the packet has one",
    }
}
