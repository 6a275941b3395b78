//! The frames around the service's messages.

use super::Neighbour;
use crate::address::Gid;
use crate::crc::ip_checksum;
use crate::port::Settings;

const TAGGED: u16 = 0x8100;
const MIN_FRAME_LEN: usize = 60;

/// So many bytes as a big-endian number, if they are there.
pub fn number(bytes: &[u8], at: usize, len: usize) -> Option<u128> {
    let bytes = bytes.get(at..at + len)?.iter();
    Some(bytes.fold(0, |value, &byte| value << 8 | u128::from(byte)))
}

pub fn mac_bytes(mac: u64) -> [u8; 6] {
    let [_, _, bytes @ ..] = mac.to_be_bytes();
    bytes
}

pub fn is_group(mac: u64) -> bool {
    mac >> 40 & 1 == 1
}

/// The Internet checksum of any number of bytes, after a pseudo-header.
pub fn checksum(pseudo_header: &[u8], bytes: &[u8]) -> u16 {
    ip_checksum(&[pseudo_header, bytes, &[0][..bytes.len() % 2]].concat())
}

/// Puts that checksum into `bytes`.
pub fn seal(pseudo_header: &[u8], bytes: &mut [u8], at: usize) {
    bytes[at..at + 2].fill(0);
    let sum = checksum(pseudo_header, bytes);
    bytes[at..at + 2].copy_from_slice(&sum.to_be_bytes());
}

/// The port's place on a link.
#[derive(Clone, Copy, Debug)]
pub struct Station {
    pub mac: u64,
    /// The priority, DEI and ID of a VLAN.
    pub tag: Option<u16>,
}

impl Station {
    /// A priority tag names no VLAN.
    pub fn vid(self) -> u16 {
        self.tag.unwrap_or(0) & 0xFFF
    }

    pub fn frame(self, destination: u64, ether_type: u16, body: &[u8]) -> Vec<u8> {
        let mut frame = [destination, self.mac].map(mac_bytes).concat();
        let words = self.tag.into_iter().flat_map(|tag| [TAGGED, tag]);
        frame.extend(words.chain([ether_type]).flat_map(u16::to_be_bytes));
        frame.extend(body);
        frame.resize(frame.len().max(MIN_FRAME_LEN), 0);
        frame
    }
}

/// A frame for the port or for a group.
pub struct Received<'a> {
    pub station: Station,
    pub source: u64,
    pub ether_type: u16,
    pub body: &'a [u8],
    gids: &'a [Gid],
}

impl<'a> Received<'a> {
    pub fn new(settings: &'a Settings, frame: &'a [u8]) -> Option<Self> {
        let word = |at| number(frame, at, 2).map(|it| it as u16);
        let (tag, start) = match word(12)? {
            TAGGED => (Some(word(14)?), 18),
            _ => (None, 14),
        };
        let (mac, destination) = (settings.mac, number(frame, 0, 6)? as u64);
        (destination == mac || is_group(destination)).then_some(Self {
            station: Station { mac, tag },
            source: number(frame, 6, 6)? as u64,
            ether_type: word(start - 2)?,
            body: frame.get(start..)?,
            gids: &settings.gids,
        })
    }

    pub fn number(&self, at: usize, len: usize) -> Option<u128> {
        number(self.body, at, len)
    }

    pub fn is_for(&self, address: Gid) -> bool {
        self.gids.contains(&address)
    }

    pub fn neighbour(&self, address: Gid, mac: u64) -> Neighbour {
        let vid = self.station.vid();
        Neighbour { mac, address, vid }
    }
}
