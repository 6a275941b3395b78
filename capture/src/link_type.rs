//! Takes a packet out of its link type's encapsulation.

use std::time::Duration;

use ibforge_model::header::{Eth, Lrh};
use ibforge_model::{Format, Frame};

use crate::{Error, Record, erf};

pub(crate) const ETHERNET: u16 = 1;
pub(crate) const ERF: u16 = 197;
pub(crate) const INFINIBAND: u16 = 247;
const LINUX_COOKED: u16 = 113;
const LINUX_COOKED_V2: u16 = 276;
pub(crate) const READ: [u16; 5] = [ETHERNET, ERF, INFINIBAND, LINUX_COOKED, LINUX_COOKED_V2];

pub(crate) enum Content {
    Packet(Duration, Frame),
    /// A record that describes the capture.
    Nothing,
    /// A packet of some other kind, which the text names.
    Unsupported(String),
}

pub(crate) fn unsupported(kind: &str) -> Error {
    Error::Unsupported(format!(
        "the capture has {kind}, not InfiniBand (197, 247), Omni-Path (197), \
         Ethernet (1, 197) or Linux cooked (113, 276) packets"
    ))
}

/// `assumed` is the format of bare packets, if the user gave one.
pub(crate) fn unwrap(record: Record, assumed: Option<Format>) -> Content {
    if record.link_type == ERF {
        return erf::unwrap(record);
    }
    let missing = record.original_len.saturating_sub(record.data.len());
    let mut frame = match record.link_type {
        ETHERNET => Frame::new(Format::Roce, record.data),
        INFINIBAND => Frame::new(assumed.unwrap_or(Format::Ib), record.data),
        LINUX_COOKED => uncook(&record.data, 16, 6, 14),
        LINUX_COOKED_V2 => uncook(&record.data, 20, 12, 0),
        other => return Content::Unsupported(format!("link type {other}")),
    };
    frame.snapped_from = (missing > 0).then(|| frame.bytes.len().saturating_add(missing));
    frame.phy_error = record.damaged;
    frame.no_vcrc =
        frame.format == Format::Ib && stated_len(&frame.bytes) == Some(frame.wire_len());
    Content::Packet(record.time, frame)
}

/// The bytes before an InfiniBand packet's VCRC, by its LRH.
pub(crate) fn stated_len(bytes: &[u8]) -> Option<usize> {
    Lrh::parse(bytes, Format::Ib).map(|lrh| 4 * usize::from(lrh.pkt_len))
}

/// Puts an Ethernet header in place of a cooked one, which has the sender's address only.
fn uncook(data: &[u8], header_len: usize, address_at: usize, protocol_at: usize) -> Frame {
    let mut bytes = Vec::with_capacity(Eth::LEN + data.len());
    if let Some((header, rest)) = data.split_at_checked(header_len) {
        bytes.extend([0; 6]);
        bytes.extend(&header[address_at..][..6]);
        bytes.extend(&header[protocol_at..][..2]);
        bytes.extend(rest);
    }
    Frame::new(Format::Roce, bytes)
}
