//! ARP, and ping over IPv4.

use super::ethernet::{Received, Station, checksum, mac_bytes, seal};
use super::{ANSWERED, HOP_LIMIT, PINGED, Reading};
use crate::address::Gid;
use crate::header::{Eth, Ipv4};

pub const ARP: u16 = 0x0806;
/// Ethernet and IPv4, and the lengths of their addresses.
const ARP_KINDS: [u8; 6] = [0, 1, 8, 0, 6, 4];
const REQUEST: u8 = 1;
const REPLY: u8 = 2;
const BROADCAST: u64 = 0xFFFF_FFFF_FFFF;

const ICMP: u8 = 1;
const ECHO_REQUEST: u8 = 8;
const ECHO_REPLY: u8 = 0;

fn address(frame: &Received, at: usize) -> Option<Gid> {
    Some(Gid(0xFFFF << 32 | frame.number(at, 4)?))
}

fn arp(operation: u8, sender: (u64, Gid), target: (u64, Gid)) -> Vec<u8> {
    let mut body = [&ARP_KINDS[..], &[0, operation]].concat();
    for (mac, address) in [sender, target] {
        body.extend(mac_bytes(mac));
        body.extend((address.0 as u32).to_be_bytes());
    }
    body
}

pub fn question(station: Station, source: Gid, target: Gid) -> Vec<u8> {
    let body = arp(REQUEST, (station.mac, source), (0, target));
    station.frame(BROADCAST, ARP, &body)
}

pub fn read_arp(frame: &Received) -> Option<Reading> {
    let target = address(frame, 24).filter(|&it| frame.is_for(it))?;
    let (mac, sender) = (frame.number(8, 6)? as u64, address(frame, 14)?);
    match *frame.body.strip_prefix(&ARP_KINDS)? {
        [0, REQUEST, ..] => {
            let body = arp(REPLY, (frame.station.mac, target), (mac, sender));
            let answer = frame.station.frame(mac, ARP, &body);
            Some(Reading::Question(ANSWERED, Some(answer)))
        }
        [0, REPLY, ..] => Some(Reading::Answer(Some(frame.neighbour(sender, mac)))),
        _ => None,
    }
}

pub fn read_echo(frame: &Received) -> Option<Reading> {
    let (header, rest) = frame.body.split_first_chunk::<{ Ipv4::LEN }>()?;
    let is_whole = header[0] == 0x45 && frame.number(6, 2)? & 0x3FFF == 0;
    let is_echo = is_whole && header[9] == ICMP && rest.first() == Some(&ECHO_REQUEST);
    (is_echo && frame.is_for(address(frame, 16)?)).then(|| Reading::Question(PINGED, echo(frame)))
}

fn echo(frame: &Received) -> Option<Vec<u8>> {
    let mut packet = frame.body.get(..frame.number(2, 2)? as usize)?.to_vec();
    let (header, message) = packet.split_at_mut_checked(Ipv4::LEN)?;
    let sums = [checksum(&[], header), checksum(&[], message)];
    if message.len() < 8 || message[1] != 0 || sums != [0; 2] {
        return None;
    }
    // ICMP is no transport that could answer a mark.
    (header[1], header[8], message[0]) = (header[1] & !3, HOP_LIMIT, ECHO_REPLY);
    header[12..].rotate_left(4);
    seal(&[], header, 10);
    seal(&[], message, 2);
    Some(frame.station.frame(frame.source, Eth::IPV4, &packet))
}
