//! Ethernet frames that are `not_rdma`: what they are, and the RoCE that some of them hide.

#![allow(missing_docs)]

mod ip;
mod tunnel;

use std::fmt;
use std::net::IpAddr;

use ibforge_model::header::{Eth, Udp};
use ibforge_model::{Frame, Options, parse};

use crate::ethernet::{network, word};
use ip::Ip;
pub use tunnel::open_tunnels;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Other {
    /// `priorities` has a bit for each that is stopped, or is `None` for a pause of the whole link.
    /// `quanta` is the longest of the times, in units of 512 bit times. Zero resumes.
    Pause {
        priorities: Option<u8>,
        quanta: u16,
    },
    Tunnel {
        name: &'static str,
        holds_roce: bool,
    },
    /// It is meant as RoCE, but a core does not take it as such, for this reason.
    AlmostRoce(String),
    Named(String),
}

/// The source and the destination of an IP packet.
pub fn ip_addresses(frame: &Frame) -> Option<[IpAddr; 2]> {
    Ip::of(&frame.bytes).map(|ip| ip.addresses)
}

fn is_roce(frame: &Frame) -> bool {
    parse(frame, &Options::default()).packet.bth.is_some()
}

impl Other {
    /// What an Ethernet frame with the verdict `not_rdma` is.
    pub fn of(frame: &Frame) -> Self {
        if let Some((name, inner)) = open_tunnels(frame) {
            let holds_roce = is_roce(&inner);
            return Self::Tunnel { name, holds_roce };
        }
        if is_roce(frame) {
            return Self::AlmostRoce(
                "the core's options leave out its tags or network header".into(),
            );
        }
        let bytes = &frame.bytes;
        if let Some(ip) = Ip::of(bytes) {
            return Self::of_ip(&ip, bytes);
        }
        Self::Named(match network(bytes) {
            Some((0x8808, at)) => match pause(&bytes[at..]) {
                Some(pause) => return pause,
                None => "MAC control".into(),
            },
            Some((0x0806, _)) => "ARP".into(),
            Some((0x88CC, _)) => "LLDP".into(),
            Some((Eth::IPV4 | Eth::IPV6, _)) => "IP with a broken header".into(),
            Some((ether_type, _)) => format!("EtherType {ether_type:#06x}"),
            None if bytes.len() < Eth::LEN + 8 => "a cut Ethernet header".into(),
            None => "more than two VLAN tags".into(),
        })
    }

    fn of_ip(ip: &Ip, bytes: &[u8]) -> Self {
        let port = ip.udp_port(bytes);
        if port == Some(Udp::ROCE_PORT) {
            let extras = ip.extras;
            return Self::AlmostRoce(match (ip.fragment, ip.addresses[0]) {
                (Some(_), _) => "it is in IP fragments".into(),
                _ if extras == 0 => "it ends within its headers".into(),
                (_, IpAddr::V4(_)) => format!("it has {extras} bytes of IPv4 options"),
                (_, IpAddr::V6(_)) => format!("it has {extras} bytes of IPv6 extension headers"),
            });
        }
        let name = match (ip.protocol, port) {
            (_, Some(port)) => format!("UDP to port {port}"),
            (1, _) => "ICMP".into(),
            (6, _) => "TCP".into(),
            (ip::UDP, _) => "UDP".into(),
            (ip::GRE, _) => "GRE".into(),
            (58, _) => "ICMPv6".into(),
            (protocol, _) => format!("IP protocol {protocol}"),
        };
        Self::Named(match ip.fragment {
            Some(offset) => format!("{name}, IP fragment at offset {offset}"),
            None => name,
        })
    }
}

fn pause(control: &[u8]) -> Option<Other> {
    let (opcode, first) = (word(control, 0)?, word(control, 2)?);
    let (priorities, quanta) = match opcode {
        0x0001 => (None, first),
        0x0101 => {
            let (mut stopped, mut longest) = (0, 0);
            for priority in (0..8).filter(|priority| first >> priority & 1 == 1) {
                let quanta = word(control, 4 + 2 * priority)?;
                stopped |= u8::from(quanta > 0) << priority;
                longest = quanta.max(longest);
            }
            (Some(stopped), longest)
        }
        _ => return None,
    };
    Some(Other::Pause { priorities, quanta })
}

impl fmt::Display for Other {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pause { priorities, quanta } => match (priorities, quanta) {
                (None, 0) => f.write_str("pause, resume"),
                (None, _) => write!(f, "pause, {quanta} quanta"),
                (Some(_), 0) => f.write_str("PFC, resume"),
                (Some(bits), _) => {
                    write!(
                        f,
                        "PFC, pause of {}, {quanta} quanta",
                        spell_priorities(*bits)
                    )
                }
            },
            Self::Tunnel { name, holds_roce } => {
                write!(
                    f,
                    "{name}{}",
                    if *holds_roce {
                        ", with RoCE inside"
                    } else {
                        ""
                    }
                )
            }
            Self::AlmostRoce(reason) => write!(f, "meant as RoCE, but {reason}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

/// For example `priority 3`, or `priorities 3, 4`.
pub fn spell_priorities(bits: u8) -> String {
    let set = (0..8).filter(|priority| bits >> priority & 1 == 1);
    let numbers: Vec<_> = set.map(|priority| priority.to_string()).collect();
    let ending = if numbers.len() == 1 { "y" } else { "ies" };
    format!("priorit{ending} {}", numbers.join(", "))
}
