//! What a link layer tells the rest of the parser.

use super::payload::Extent;
use crate::codec::segmented::lanes::Lanes;
use crate::protocol::verdicts::Faults;
use crate::rtl::Expr;

pub struct Reading {
    pub extent: Extent,
    /// As of the last segment.
    pub faults: Faults<Lanes>,
    /// Whether the link's own queues can take more.
    pub has_room: Expr,
}
