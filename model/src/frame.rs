//! Bytes on a link, and what travels beside them.

use std::fmt;

use crate::crc;

/// A link layer. One core serves one link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Link {
    /// InfiniBand.
    #[default]
    Ib,
    /// Omni-Path.
    Opa,
    /// RoCE, on Ethernet.
    Roce,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ib => "InfiniBand",
            Self::Opa => "Omni-Path",
            Self::Roce => "RoCE",
        })
    }
}

/// How to read a frame. The bytes alone do not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// An InfiniBand data packet, LRH through VCRC.
    #[default]
    Ib,
    /// An Omni-Path 9B packet, LRH through ICRC.
    Opa9b,
    /// An Omni-Path 16B packet, header through tail byte.
    Opa16b,
    /// An Ethernet frame, which may hold RoCE.
    Roce,
    /// An InfiniBand flow-control link packet. Only software reads these.
    FlowControl,
}

impl Format {
    pub(crate) const ALL: [Self; 5] = [
        Self::Ib,
        Self::Opa9b,
        Self::Opa16b,
        Self::Roce,
        Self::FlowControl,
    ];

    /// The link that carries this format.
    pub fn link(self) -> Link {
        match self {
            Self::Ib | Self::FlowControl => Link::Ib,
            Self::Opa9b | Self::Opa16b => Link::Opa,
            Self::Roce => Link::Roce,
        }
    }

    /// The value of a record's `format` key.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ib => "ib",
            Self::Opa9b => "9b",
            Self::Opa16b => "16b",
            Self::Roce => "roce",
            Self::FlowControl => "flow_control",
        }
    }
}

impl From<Link> for Format {
    /// The link's usual format, which for Omni-Path is 9B.
    fn from(link: Link) -> Self {
        match link {
            Link::Ib => Self::Ib,
            Link::Opa => Self::Opa9b,
            Link::Roce => Self::Roce,
        }
    }
}

/// One packet's bytes in wire order, with its side information.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// How to read the bytes.
    pub format: Format,
    /// The bytes.
    pub bytes: Vec<u8>,
    /// The top bit of a 9B packet's service channel.
    pub sc4: bool,
    /// The physical layer marked the packet as bad.
    pub phy_error: bool,
    /// The packet crossed a stream whose `tkeep` had holes.
    pub bad_keep: bool,
    /// The length on the wire, if a capture kept only the start of the packet.
    pub snapped_from: Option<usize>,
    /// A capture left this InfiniBand packet's VCRC out.
    pub no_vcrc: bool,
}

impl Frame {
    /// A whole frame with no error marks.
    pub fn new(format: Format, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            format,
            bytes: bytes.into(),
            ..Self::default()
        }
    }

    /// The number of bytes before any capture cut the packet short.
    pub fn wire_len(&self) -> usize {
        self.snapped_from.unwrap_or(self.bytes.len())
    }

    /// Puts back a VCRC that the capture left out, so that hardware can take the frame.
    pub fn restore_vcrc(&mut self) {
        if std::mem::take(&mut self.no_vcrc) {
            match &mut self.snapped_from {
                Some(len) => *len = len.saturating_add(2),
                None => self.bytes.extend(crc::vcrc(&self.bytes).to_le_bytes()),
            }
        }
    }
}
