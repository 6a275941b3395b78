//! The IP header of any frame, with the options, extensions and fragments that RoCE may not have.

use std::net::IpAddr;

use ibforge_model::header::{Eth, Ipv4, Ipv6};

use crate::ethernet::{network, word};

pub(super) const UDP: u8 = 17;
pub(super) const GRE: u8 = 47;

pub(super) struct Ip {
    pub addresses: [IpAddr; 2],
    pub protocol: u8,
    /// Where in the frame the protocol's header starts.
    pub start: usize,
    /// Where the length field says that the packet ends.
    pub end: usize,
    /// The bytes of IPv4 options or of IPv6 extension headers.
    pub extras: usize,
    /// The offset of a fragment.
    pub fragment: Option<usize>,
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

impl Ip {
    pub fn of(frame: &[u8]) -> Option<Self> {
        let (ether_type, at) = network(frame)?;
        match (ether_type, frame.get(at)? >> 4) {
            (Eth::IPV4, 4) => Self::version_4(frame, at),
            (Eth::IPV6, 6) => Self::version_6(frame, at),
            _ => None,
        }
    }

    fn version_4(frame: &[u8], at: usize) -> Option<Self> {
        let len = 4 * usize::from(frame[at] & 15);
        let place = word(frame, at + 6)?;
        Some(Self {
            addresses: [array::<4>(frame, at + 12)?, array(frame, at + 16)?].map(Into::into),
            protocol: frame[at + 9],
            start: at + len,
            end: at + usize::from(word(frame, at + 2)?),
            extras: len.checked_sub(Ipv4::LEN)?,
            fragment: (place & 0x3FFF != 0).then_some(8 * usize::from(place & 0x1FFF)),
        })
    }

    fn version_6(frame: &[u8], at: usize) -> Option<Self> {
        let mut ip = Self {
            addresses: [array::<16>(frame, at + 8)?, array(frame, at + 24)?].map(Into::into),
            protocol: frame[at + 6],
            start: at + Ipv6::LEN,
            end: at + Ipv6::LEN + usize::from(word(frame, at + 4)?),
            extras: 0,
            fragment: None,
        };
        while !ip.is_later_fragment() {
            let len = match ip.protocol {
                // Hop-by-hop options, routing, destination options.
                0 | 43 | 60 => 8 + 8 * usize::from(*frame.get(ip.start + 1)?),
                44 => {
                    ip.fragment = Some(usize::from(word(frame, ip.start + 2)? & !7));
                    8
                }
                _ => break,
            };
            ip.protocol = frame[ip.start];
            ip.start += len;
            ip.extras += len;
        }
        Some(ip)
    }

    /// Whether the protocol's header is in an earlier fragment.
    pub fn is_later_fragment(&self) -> bool {
        self.fragment.is_some_and(|offset| offset > 0)
    }

    /// The destination port, if this is the start of a UDP datagram.
    pub fn udp_port(&self, frame: &[u8]) -> Option<u16> {
        word(frame, self.start + 2).filter(|_| self.protocol == UDP && !self.is_later_fragment())
    }
}
