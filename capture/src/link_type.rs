//! Takes a packet out of its link type's encapsulation.

use std::time::Duration;

use ibforge_model::header::{Eth, Lrh};
use ibforge_model::{Format, Frame};

use crate::{Error, Record, erf, ethernet};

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
        LINUX_COOKED => Cooked::V1.uncook(&record.data),
        LINUX_COOKED_V2 => Cooked::V2.uncook(&record.data),
        other => return Content::Unsupported(format!("link type {other}")),
    };
    frame.phy_error = record.damaged;
    let wire_len = frame.bytes.len().saturating_add(missing);
    Content::Packet(record.time, bare(cut_from(frame, wire_len)))
}

/// Marks a frame as snapped, unless it lacks only what lies beyond its ICRC.
pub(crate) fn cut_from(mut frame: Frame, wire_len: usize) -> Frame {
    let len = frame.bytes.len();
    match frame.format {
        _ if wire_len <= len => {}
        Format::Roce if ethernet::stated_len(&frame.bytes).is_some_and(|own| own <= len) => {}
        Format::Ib if wire_len == len + 2 && stated_len(&frame.bytes) == Some(len) => {
            frame.no_vcrc = true;
        }
        _ => frame.snapped_from = Some(wire_len),
    }
    frame
}

/// Marks an InfiniBand packet that was stored without its VCRC.
pub(crate) fn bare(mut frame: Frame) -> Frame {
    frame.no_vcrc =
        frame.format == Format::Ib && stated_len(&frame.bytes) == Some(frame.wire_len());
    frame
}

/// The bytes before an InfiniBand packet's VCRC, by its LRH.
pub(crate) fn stated_len(bytes: &[u8]) -> Option<usize> {
    Lrh::parse(bytes, Format::Ib).map(|lrh| 4 * usize::from(lrh.pkt_len))
}

/// The layout of a Linux cooked header.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Cooked {
    len: usize,
    address_at: usize,
    protocol_at: usize,
}

impl Cooked {
    pub const V1: Self = Self {
        len: 16,
        address_at: 6,
        protocol_at: 14,
    };
    pub const V2: Self = Self {
        len: 20,
        address_at: 12,
        protocol_at: 0,
    };

    /// Puts an Ethernet header in place of this one, which has the sender's address only.
    pub fn uncook(self, data: &[u8]) -> Frame {
        let mut bytes = Vec::with_capacity(Eth::LEN + data.len());
        if let Some((header, rest)) = data.split_at_checked(self.len) {
            bytes.extend([0; 6]);
            bytes.extend(&header[self.address_at..][..6]);
            bytes.extend(&header[self.protocol_at..][..2]);
            bytes.extend(rest);
        }
        Frame::new(Format::Roce, bytes)
    }
}
