//! What follows the payload.

use crate::blocks::timed::Timed;
use crate::protocol::framings::Framing;
use crate::rtl::Expr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trailer {
    /// Pad to 4 bytes, then this many bytes of CRCs.
    Words(usize),
    /// Pad, ICRC and tail byte, up to the end of an 8-byte flit.
    Flit,
}

impl Trailer {
    pub fn of(framing: &Framing) -> Self {
        framing.crc_bytes.map_or(Self::Flit, Self::Words)
    }

    /// Added to the payload's bytes, this gives a byte of the word in which the trailer starts.
    pub fn start_lead(self, framing: &Framing) -> usize {
        framing.bytes() / 4 * 4 + if self == Self::Flit { 4 } else { 3 }
    }

    /// Likewise for the word in which it ends.
    pub fn end_lead(self, framing: &Framing) -> usize {
        match self {
            Self::Words(bytes) => (framing.bytes() + bytes - 1) / 4 * 4 + 3,
            Self::Flit => self.start_lead(framing),
        }
    }
}

/// The trailer, as two words that are ORed into the frame.
pub struct Ending {
    /// For the words in which it starts and ends. Both hold until the next packet's are ready.
    pub start: Timed,
    pub end: Timed,
    /// `tkeep` of the word in which it ends, a stage before.
    pub end_keep: Expr,
    /// In the same stage, header bits that were worked out too late for the frame.
    pub late: Option<Expr>,
}
