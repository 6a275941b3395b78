//! The header that dumped bytes start with, and the length that it states.

use ibforge_model::header::{Eth, Ipv6, Lrh, Opa16b};
use ibforge_model::{Format, Frame, Options, Verdict, crc};

use crate::ethernet;
use crate::link_type::{self, Cooked};

/// Enough bytes for any [`Start`] to state its length.
pub(super) const HEAD_LEN: usize = 28;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Ethernet,
    Cooked(Cooked),
    /// IP, ARP or a GRH, as from `tcpdump -x`.
    Network,
    /// An LRH or a 16B header.
    Fabric(Format),
}

impl Start {
    /// What a packet may start with, if the user has named its format or not.
    pub fn candidates(assumed: Option<Format>) -> Vec<Self> {
        let mut starts = vec![
            Self::Ethernet,
            Self::Cooked(Cooked::V2),
            Self::Cooked(Cooked::V1),
            Self::Fabric(Format::Ib),
            Self::Network,
        ];
        match assumed {
            None => {}
            Some(Format::Roce) => starts.retain(|start| !matches!(start, Self::Fabric(_))),
            Some(format) => starts = vec![Self::Fabric(format)],
        }
        starts
    }

    /// The frame of `data`, which gets an Ethernet header if it needs one.
    pub fn frame(self, data: Vec<u8>) -> Frame {
        match self {
            Self::Ethernet => Frame::new(Format::Roce, data),
            Self::Cooked(header) => header.uncook(&data),
            Self::Fabric(format) => link_type::bare(Frame::new(format, data)),
            Self::Network => {
                let ether_type = ethernet::type_of(&data).unwrap_or(0).to_be_bytes();
                Frame::new(Format::Roce, [&[0; 12][..], &ether_type, &data].concat())
            }
        }
    }

    /// The lengths that the packet may have by its header, in rising order, since a pad and a
    /// last checksum may be there or not. If that checksum is there and right, it settles the length.
    pub fn lengths(self, bytes: &[u8]) -> Vec<usize> {
        let head = &bytes[..bytes.len().min(HEAD_LEN)];
        let lengths = match self {
            Self::Fabric(Format::Ib) => link_type::stated_len(head).map(|len| vec![len, len + 2]),
            Self::Fabric(format @ Format::Opa9b) => {
                Lrh::parse(head, format).map(|lrh| vec![4 * usize::from(lrh.pkt_len)])
            }
            Self::Fabric(format @ Format::Opa16b) => {
                Opa16b::parse(head, format).map(|header| vec![8 * usize::from(header.length)])
            }
            Self::Fabric(_) => None,
            Self::Ethernet | Self::Cooked(_) | Self::Network => {
                let frame = self.frame(head.into()).bytes;
                ethernet::stated_len(&frame).map(|len| {
                    let padded = len.max(ethernet::MIN_LEN);
                    let ends = [len, padded, padded + ethernet::FCS_LEN];
                    ends.map(|end| end + head.len() - frame.len()).into()
                })
            }
        };
        let mut lengths = lengths.unwrap_or_default();
        lengths.retain(|&len| len >= 12);
        lengths.dedup();
        match lengths.last() {
            Some(&len) if bytes.get(..len).is_some_and(|all| self.is_sealed(all)) => vec![len],
            _ => lengths,
        }
    }

    /// Whether `bytes` end with their VCRC or FCS.
    fn is_sealed(self, bytes: &[u8]) -> bool {
        match self {
            Self::Ethernet => ethernet::has_fcs(bytes),
            Self::Fabric(Format::Ib) => bytes
                .split_last_chunk()
                .is_some_and(|(covered, vcrc)| crc::vcrc(covered).to_le_bytes() == *vcrc),
            _ => false,
        }
    }

    /// Whether `bytes` are one packet, by their length.
    pub fn fits(self, bytes: &[u8]) -> bool {
        self.lengths(bytes).contains(&bytes.len())
    }

    /// Whether more than chance speaks for such a packet at the start of `bytes`. Nearly any eight
    /// bytes are an LRH, so there it takes a right CRC.
    pub fn is_evident(self, bytes: &[u8]) -> bool {
        let Some(&len) = self.lengths(bytes).first() else {
            return false;
        };
        match (self, bytes.get(..len)) {
            (Self::Ethernet | Self::Cooked(_), _) => true,
            (Self::Network, _) => match ethernet::type_of(bytes) {
                Some(Eth::IPV4) => ethernet::has_ipv4_checksum(bytes),
                // UDP repeats the length.
                Some(Eth::IPV6) => bytes.get(4..6) == bytes.get(Ipv6::LEN + 4..Ipv6::LEN + 6),
                Some(Eth::ROCE_V1) => {
                    let frame = self.frame(bytes[..len.min(bytes.len())].into());
                    ibforge_model::parse(&frame, &Options::default()).icrc_ok == Some(true)
                }
                _ => true,
            },
            (Self::Fabric(_), None) => false,
            (Self::Fabric(format), Some(packet)) => {
                let parsed = ibforge_model::parse(&self.frame(packet.into()), &Options::default());
                match format {
                    Format::Ib => parsed.icrc_ok == Some(true) || parsed.vcrc_ok == Some(true),
                    _ => parsed.verdict == Verdict::Ok,
                }
            }
        }
    }

    /// Where a second packet starts in `bytes`, as in a dump of two files joined by `cat`.
    /// The first may be filled up to a multiple of `word_len`.
    pub fn second_packet(self, bytes: &[u8], word_len: usize) -> Option<usize> {
        let lengths = self.lengths(bytes);
        let places = match self {
            Self::Fabric(_) => lengths,
            // Anything may follow an IP packet in its frame.
            _ => return (*lengths.first()?..bytes.len()).find(|&at| self.is_evident(&bytes[at..])),
        };
        let is_packet = |rest: &[u8]| self.is_evident(rest) || self.fits(rest);
        places
            .into_iter()
            .flat_map(|len| [len, len.next_multiple_of(word_len)])
            .find(|&at| bytes.get(at..).is_some_and(is_packet))
    }
}
