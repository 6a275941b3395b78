//! The rules of RoCE on Ethernet: which frames are RoCE, and what their length fields count.

use super::framings::Framing;
use super::header::{Field, Header, Source};
use super::headers::{BTH, ETHER_TYPE, GRH, IPV4, IPV6, UDP, VLANS};
use super::layouts::{Layouts, Presence};
use super::limits::{ICRC_BYTES, ROCE_MAX_BYTES};
use crate::rtl::{Expr, all, any, flag, named};

/// A header that can follow the EtherType.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Ipv4,
    Ipv6,
    /// RoCE v1, with a GRH.
    V1,
}

/// A field that counts the bytes from the BTH through the ICRC, and some before the BTH.
#[derive(Clone, Copy)]
pub struct Length {
    pub field: &'static Field,
    pub before_bth: usize,
}

impl Network {
    /// In the order of their codes in the QP table.
    pub const ALL: [Self; 3] = [Self::Ipv4, Self::Ipv6, Self::V1];

    pub fn of(framing: &Framing) -> Self {
        let mut networks = Self::ALL.into_iter();
        networks
            .find(|network| framing.has(network.header()))
            .expect("a RoCE framing")
    }

    pub fn header(self) -> &'static Header {
        match self {
            Self::Ipv4 => &IPV4,
            Self::Ipv6 => &IPV6,
            Self::V1 => &GRH,
        }
    }

    pub fn ether_type(self) -> Expr {
        let (name, code) = match self {
            Self::Ipv4 => ("ether_type_ipv4", 0x0800),
            Self::Ipv6 => ("ether_type_ipv6", 0x86dd),
            Self::V1 => ("ether_type_roce_v1", 0x8915),
        };
        named(name, ETHER_TYPE.ether_type.width(), code)
    }

    pub fn length(self) -> Length {
        let (field, before_bth) = match self {
            Self::Ipv4 => (&IPV4.total_len, IPV4.bytes + UDP.bytes),
            Self::Ipv6 => (&IPV6.pay_len, UDP.bytes),
            Self::V1 => (&GRH.pay_len, 0),
        };
        Length { field, before_bth }
    }
}

impl Length {
    pub fn udp() -> Self {
        Self {
            field: &UDP.length,
            before_bth: UDP.bytes,
        }
    }

    /// Every one that a builder derives.
    pub fn all() -> impl Iterator<Item = Self> {
        Network::ALL
            .map(Network::length)
            .into_iter()
            .chain([Self::udp()])
    }

    /// What it states for a packet that has only a BTH and an ICRC.
    pub fn least(self) -> usize {
        self.before_bth + BTH.bytes + ICRC_BYTES
    }
}

/// The byte of the frame from which the network's length field counts.
pub fn length_origin(framing: &Framing) -> usize {
    framing.bytes() - BTH.bytes - Network::of(framing).length().before_bth
}

/// From the bytes from the BTH through the ICRC.
pub fn is_too_long(bytes: &Expr) -> Expr {
    !bytes.below(ROCE_MAX_BYTES + 1)
}

/// Whether no packet has `bytes + rest` bytes from the BTH through the ICRC. `rest` is whole words,
/// and a count below zero has wrapped.
pub fn is_impossible(bytes: &Expr, rest: usize) -> Expr {
    let (least, most) = (BTH.bytes + ICRC_BYTES - rest, ROCE_MAX_BYTES - rest);
    bytes.below(least) | !bytes.below(most + 1) | bytes.slice(0, 2).any()
}

/// The tag protocols: a customer's, which is the one that the port sends, and a provider's.
pub fn tpids() -> [Expr; 2] {
    [("tpid_customer", 0x8100), ("tpid_service", 0x88a8)]
        .map(|(name, code)| named(name, VLANS[0].tpid.width(), code))
}

pub fn udp_port() -> Expr {
    named("roce_udp_port", UDP.dst_port.width(), 4791)
}

/// One thing that a frame must show to be RoCE in some framing.
pub struct Sign {
    pub name: String,
    /// Bits of the frame, least significant first.
    pub bits: Vec<usize>,
    /// What they may be.
    values: Vec<Expr>,
}

impl Sign {
    fn new(
        name: String,
        offset: usize,
        field: &Field,
        values: impl IntoIterator<Item = Expr>,
    ) -> Self {
        Self {
            name,
            bits: field.place(offset),
            values: values.into_iter().collect(),
        }
    }

    pub fn shows(&self, found: &Expr) -> Expr {
        any(self.values.iter().map(|value| found.equals(value)))
    }

    pub fn last_byte(&self) -> usize {
        self.bits.iter().max().map_or(0, |bit| bit / 8)
    }
}

/// All that a frame must show to be RoCE in one framing.
pub struct Signs {
    /// These and the EtherType tell the framings apart.
    pub tags: Vec<Sign>,
    pub ether_type: Sign,
    /// The IP header is of the plain kind and no fragment.
    pub ip: Vec<Sign>,
    pub udp_port: Option<Sign>,
}

impl Signs {
    pub fn of(framing: &Framing) -> Self {
        let (network, start) = (Network::of(framing), framing.covered_from);
        let header = network.header();
        let tags = VLANS.iter().filter_map(|tag| {
            Some(Sign::new(
                format!("is_{}", tag.name),
                framing.offset(tag)?,
                &tag.tpid,
                tpids(),
            ))
        });
        let ip = header.fields.iter().filter_map(|field| match field.source {
            Source::Fixed(value) => Some(Sign::new(
                format!("{}_ok", field.port),
                start,
                field,
                [field.constant(value)],
            )),
            // The lowest flag says that more fragments follow.
            _ if *field == IPV4.flags => Some(Sign {
                name: "ipv4_is_whole".into(),
                bits: field.place(start)[..1].into(),
                values: vec![flag(false)],
            }),
            _ => None,
        });
        let ether_type = [network.ether_type()];
        Self {
            tags: tags.collect(),
            ether_type: Sign::new(
                format!("is_{}", header.name),
                start - ETHER_TYPE.bytes,
                &ETHER_TYPE.ether_type,
                ether_type,
            ),
            ip: ip.collect(),
            udp_port: framing
                .offset(&UDP)
                .map(|udp| Sign::new("is_roce_port".into(), udp, &UDP.dst_port, [udp_port()])),
        }
    }

    /// The last byte that they read. A frame that ends before it is not RoCE.
    pub fn deciding_byte(&self) -> usize {
        self.udp_port
            .as_ref()
            .unwrap_or(&self.ether_type)
            .last_byte()
    }
}

/// The outer headers that a builder is asked for.
pub struct Wanted {
    /// From only the bits that tell the framings apart, so always one of the core's layouts.
    pub outer: Presence,
    /// The core lacks the EtherType.
    pub is_unknown: Expr,
    /// An inner tag is wanted without the outer.
    pub skips_tag: Expr,
}

impl Wanted {
    pub fn read(layouts: &Layouts, ether_type: &Expr, has_tag: &[Expr]) -> Self {
        let knows = |header: &Header| flag(layouts.has(header));
        let (top, odd) = (ether_type.bit(15), ether_type.bit(8));
        let is_v1 = knows(&GRH) & (odd | !knows(&UDP));
        let is_ipv6 = knows(&IPV6) & !&is_v1 & (top | !knows(&IPV4));
        let is_ipv4 = !&is_v1 & !&is_ipv6;
        let mut flags: Vec<(&Header, Expr)> = vec![
            (&UDP, !&is_v1),
            (&GRH, is_v1),
            (&IPV4, is_ipv4),
            (&IPV6, is_ipv6),
        ];
        flags.extend((0..has_tag.len()).map(|tag| (&*VLANS[tag], all(&has_tag[..=tag]))));
        let known = Network::ALL
            .into_iter()
            .filter(|network| layouts.has(network.header()));
        Self {
            outer: layouts.flags(&flags),
            is_unknown: !any(known.map(|network| ether_type.equals(network.ether_type()))),
            skips_tag: any(has_tag.windows(2).map(|pair| !&pair[0] & &pair[1])),
        }
    }
}
