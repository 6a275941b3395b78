//! ARP, neighbour discovery and ping.

mod ethernet;
mod ipv4;
mod ipv6;
mod search;

use self::ethernet::Received;
pub use self::search::Searches;
use crate::address::Gid;
use crate::header::Eth;
use crate::port::Port;

pub const MAX_FRAME_LEN: usize = 16 * 1024;
const ANSWERED: &str = "neighbours_answered";
const PINGED: &str = "pings_answered";
const HOP_LIMIT: u8 = 64;

/// What a neighbour has said of itself.
pub struct Neighbour {
    pub mac: u64,
    address: Gid,
    vid: u16,
}

/// A frame that is for the service. It holds `None` if it is malformed.
pub enum Reading {
    /// With the counter of its kind, and its answer.
    Question(&'static str, Option<Vec<u8>>),
    Answer(Option<Neighbour>),
}

pub fn read(port: &Port, frame: &[u8]) -> Option<Reading> {
    let (settings, options) = (port.settings(), port.options());
    if !port.limits().services.neighbours || !settings.active {
        return None;
    }
    let frame = Received::new(settings, frame)?;
    let reading = match frame.ether_type {
        ipv4::ARP if options.ipv4 => ipv4::read_arp(&frame),
        Eth::IPV4 if options.ipv4 => ipv4::read_echo(&frame),
        Eth::IPV6 if options.ipv6 => ipv6::read(&frame),
        _ => None,
    }?;
    let is_sound = !ethernet::is_group(frame.source);
    let is_usable = |it: &Neighbour| is_sound && it.mac != 0 && !ethernet::is_group(it.mac);
    Some(match reading {
        Reading::Question(kind, answer) => Reading::Question(kind, answer.filter(|_| is_sound)),
        Reading::Answer(neighbour) => Reading::Answer(neighbour.filter(is_usable)),
    })
}
