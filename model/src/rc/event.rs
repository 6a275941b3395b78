//! What a monitor makes of the packets.

use std::ops::Range;

use super::{Quirk, Rule, Sent};
use crate::header::Syndrome;

/// PSNs here do not wrap: they count on from the first request's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A request with a new PSN.
    Fresh,
    /// A request whose PSN is not new. `was_absent` if this is the first copy to be seen.
    Resent {
        was_absent: bool,
    },
    /// A request came in place of these.
    Gap(Range<i64>),
    /// The requester went back, to `request` if that was seen and is remembered.
    Rewind {
        psn: i64,
        request: Option<Sent>,
    },
    /// A response for this PSN that is no NAK. `is_fresh` unless the responder had got further.
    Response {
        psn: i64,
        is_fresh: bool,
    },
    /// The first response to a request that was sent once came after so many nanoseconds.
    Delay(u64),
    /// A NAK of any kind.
    Nak {
        psn: i64,
        syndrome: Syndrome,
        request: Option<Sent>,
    },
    /// These requests were acknowledged but never seen.
    Missed(Range<i64>),
    /// The responder has gone past these responses to a Read or an atomic, which were not seen.
    Unanswered(Range<i64>),
    Quirk(Quirk),
    /// It may be an earlier packet's, if only the later ones could tell.
    Breach {
        rule: Rule,
        index: u64,
        what: String,
    },
}

impl Event {
    pub(super) fn breach(rule: Rule, index: u64, what: String) -> Self {
        Self::Breach { rule, index, what }
    }
}
