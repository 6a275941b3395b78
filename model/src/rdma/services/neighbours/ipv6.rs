//! Neighbour discovery, and ping over IPv6.

use super::ethernet::{Received, Station, checksum, mac_bytes, number, seal};
use super::{ANSWERED, HOP_LIMIT, Neighbour, PINGED, Reading};
use crate::address::Gid;
use crate::header::{Eth, Ipv6};

const ICMP: u8 = 58;
const ECHO_REQUEST: u8 = 128;
const ECHO_REPLY: u8 = 129;
const SOLICITATION: u8 = 135;
const ADVERTISEMENT: u8 = 136;
/// The bytes of those two, before their options.
const DISCOVERY_LEN: usize = 24;
/// Only a sender on the link can make a packet arrive with this hop limit.
const ON_LINK: u8 = 255;
const SOLICITED: u8 = 0x40;
const OVERRIDE: u8 = 0x20;
const SOURCE_MAC: u8 = 1;
const TARGET_MAC: u8 = 2;
const ALL_NODES: Gid = Gid(0xFF02 << 112 | 1);
const SOLICITED_NODES: u128 = 0xFF02 << 112 | 0x1_FF << 24;

fn group_mac(group: Gid) -> u64 {
    0x3333 << 32 | u64::from(group.0 as u32)
}

fn pseudo_header(addresses: &[u8], len: usize) -> Vec<u8> {
    [addresses, &(len as u32).to_be_bytes(), &[0, 0, 0, ICMP]].concat()
}

fn packet(source: Gid, destination: Gid, hop_limit: u8, mut message: Vec<u8>) -> Vec<u8> {
    let addresses = [source.0, destination.0].map(u128::to_be_bytes).concat();
    seal(&pseudo_header(&addresses, message.len()), &mut message, 2);
    let [high, low] = (message.len() as u16).to_be_bytes();
    let start = vec![0x60, 0, 0, 0, high, low, ICMP, hop_limit];
    [start, addresses, message].concat()
}

fn discovery(kind: u8, flags: u8, target: Gid, option: u8, mac: u64) -> Vec<u8> {
    let start = [kind, 0, 0, 0, flags, 0, 0, 0];
    let target = target.0.to_be_bytes();
    [&start[..], &target, &[option, 1], &mac_bytes(mac)].concat()
}

pub fn question(station: Station, source: Gid, target: Gid) -> Vec<u8> {
    let group = Gid(SOLICITED_NODES | target.0 & 0xFF_FFFF);
    let message = discovery(SOLICITATION, 0, target, SOURCE_MAC, station.mac);
    let body = packet(source, group, ON_LINK, message);
    station.frame(group_mac(group), Eth::IPV6, &body)
}

pub fn read(frame: &Received) -> Option<Reading> {
    let (header, rest) = frame.body.split_first_chunk::<{ Ipv6::LEN }>()?;
    if header[0] >> 4 != 6 || header[6] != ICMP {
        return None;
    }
    let address = |at| frame.number(at, 16).map(Gid);
    let own = |at| address(at).filter(|&it| frame.is_for(it) && !it.is_ipv4());
    let source = address(8)?;
    let message = rest.get(..frame.number(4, 2)? as usize).filter(|it| {
        it.len() >= 8 && it[1] == 0 && checksum(&pseudo_header(&header[8..], it.len()), it) == 0
    });
    let discovery = message.filter(|it| it.len() >= DISCOVERY_LEN && header[7] == ON_LINK);
    Some(match *rest.first()? {
        ECHO_REQUEST => {
            let own = own(24)?;
            Reading::Question(PINGED, message.map(|it| echo(frame, own, source, it)))
        }
        SOLICITATION => {
            let own = own(Ipv6::LEN + 8)?;
            Reading::Question(ANSWERED, discovery.map(|_| advertise(frame, own, source)))
        }
        ADVERTISEMENT if own(24).is_some() => {
            Reading::Answer(discovery.and_then(|it| advertised(frame, it)))
        }
        _ => return None,
    })
}

fn echo(frame: &Received, own: Gid, asker: Gid, message: &[u8]) -> Vec<u8> {
    let message = [&[ECHO_REPLY], &message[1..]].concat();
    let body = packet(own, asker, HOP_LIMIT, message);
    frame.station.frame(frame.source, Eth::IPV6, &body)
}

fn advertise(frame: &Received, own: Gid, asker: Gid) -> Vec<u8> {
    let (mac, destination, flags) = match asker {
        Gid(0) => (group_mac(ALL_NODES), ALL_NODES, OVERRIDE),
        _ => (frame.source, asker, OVERRIDE | SOLICITED),
    };
    let message = discovery(ADVERTISEMENT, flags, own, TARGET_MAC, frame.station.mac);
    let body = packet(own, destination, ON_LINK, message);
    frame.station.frame(mac, Eth::IPV6, &body)
}

/// The MAC address is that of the option, and without one the sender's.
fn advertised(frame: &Received, message: &[u8]) -> Option<Neighbour> {
    let (mut options, mut mac) = (&message[DISCOVERY_LEN..], frame.source);
    while let [kind, words, ..] = *options {
        let (option, rest) = options.split_at_checked(8 * usize::from(words))?;
        let value = number(option, 2, 6)?;
        if kind == TARGET_MAC {
            mac = value as u64;
        }
        options = rest;
    }
    Some(frame.neighbour(Gid(number(message, 8, 16)?), mac))
}
