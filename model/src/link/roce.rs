//! RoCE v1 and v2 in Ethernet frames. Length fields locate the ICRC, since pad or an FCS may follow.

use super::transport::{self, Cursor, pad_to};
use super::{ICRC_LEN, Parsed, limit_payload, refuse_others};
use crate::header::{Bth, Eth, Grh, Ipv4, Ipv6, Udp, Vlan};
use crate::{Error, Format, Frame, Options, Packet, Verdict, crc};

const MAC_ADDRESSES_LEN: usize = 12;
const MIN_FRAME_LEN: usize = 60;
/// The bytes from the BTH through the ICRC of the largest InfiniBand packet with a GRH.
const MAX_TRANSPORT_LEN: usize = 4172;
const TPIDS: [u16; 2] = [0x8100, 0x88A8];
const UDP: u8 = 17;

/// What lies between the Ethernet header and the BTH.
#[derive(Clone, Copy)]
enum Network {
    Grh,
    Ipv4,
    Ipv6,
}

impl Network {
    fn of(packet: &Packet) -> Self {
        match (packet.ipv6, packet.grh) {
            _ if packet.ipv4.is_some() => Self::Ipv4,
            (Some(_), _) => Self::Ipv6,
            (None, Some(_)) => Self::Grh,
            (None, None) => Self::Ipv4,
        }
    }

    fn headers(self) -> &'static [&'static str] {
        match self {
            Self::Grh => &["grh"],
            Self::Ipv4 => &["ipv4", "udp"],
            Self::Ipv6 => &["ipv6", "udp"],
        }
    }

    fn len(self) -> usize {
        match self {
            Self::Grh => Grh::LEN,
            Self::Ipv4 => Ipv4::LEN + Udp::LEN,
            Self::Ipv6 => Ipv6::LEN + Udp::LEN,
        }
    }

    fn ether_type(self) -> u16 {
        match self {
            Self::Grh => Eth::ROCE_V1,
            Self::Ipv4 => Eth::IPV4,
            Self::Ipv6 => Eth::IPV6,
        }
    }

    /// The ICRC of `covered`, which starts with the network header.
    fn icrc(self, covered: &[u8]) -> u32 {
        let mask = match self {
            Self::Grh => crc::GRH,
            Self::Ipv4 => crc::IPV4,
            Self::Ipv6 => crc::IPV6,
        };
        crc::routed_icrc(covered, mask)
    }

    /// The bytes from the network header through the ICRC, by the header's length field.
    fn stated_len(self, header: &[u8]) -> Option<usize> {
        Some(match self {
            Self::Ipv4 => word(header, 2)?.into(),
            Self::Grh | Self::Ipv6 => Grh::LEN + usize::from(word(header, 4)?),
        })
    }

    /// `stated_len`, if it is in range and `header` goes on for that long.
    fn checked_len(self, header: &[u8]) -> Option<usize> {
        let len = self.stated_len(header)?;
        let transport_len = len.checked_sub(self.len())?;
        let in_range = (Bth::LEN + ICRC_LEN..=MAX_TRANSPORT_LEN).contains(&transport_len);
        (in_range && transport_len % 4 == 0 && len <= header.len()).then_some(len)
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn count_tags(bytes: &[u8]) -> usize {
    let tagged =
        |n| word(bytes, MAC_ADDRESSES_LEN + n * Vlan::LEN).is_some_and(|t| TPIDS.contains(&t));
    (0..2).take_while(|&n| tagged(n)).count()
}

fn network_start(tags: usize) -> usize {
    Eth::LEN + tags * Vlan::LEN
}

/// `None` if the frame ends before it can be told; `Some(None)` if it is not RoCE.
fn classify(bytes: &[u8], start: usize, options: &Options) -> Option<Option<Network>> {
    let byte = |at: usize| bytes.get(start + at).copied();
    let to_roce_port = |at| Some(word(bytes, start + at + 2)? == Udp::ROCE_PORT);
    Some(match word(bytes, start - 2)? {
        _ if count_tags(bytes) > options.vlan_tags => None,
        Eth::ROCE_V1 => options.grh.then_some(Network::Grh),
        Eth::IPV4 if options.ipv4 => {
            let whole_udp =
                byte(0)? == 0x45 && word(bytes, start + 6)? & 0x3FFF == 0 && byte(9)? == UDP;
            (whole_udp && to_roce_port(Ipv4::LEN)?).then_some(Network::Ipv4)
        }
        Eth::IPV6 if options.ipv6 => {
            let udp = byte(0)? >> 4 == 6 && byte(6)? == UDP;
            (udp && to_roce_port(Ipv6::LEN)?).then_some(Network::Ipv6)
        }
        _ => None,
    })
}

/// Reads the Ethernet header and its tags, and returns where the network header starts.
fn read_ethernet(bytes: &[u8], packet: &mut Packet) -> usize {
    let tags = count_tags(bytes);
    let start = network_start(tags);
    if let (Some(eth), Some(ether_type)) = (Eth::parse(bytes, Format::Roce), word(bytes, start - 2))
    {
        packet.eth = Some(Eth { ether_type, ..eth });
        let mut cursor = Cursor::new(bytes, MAC_ADDRESSES_LEN);
        ["vlan0", "vlan1"][..tags]
            .iter()
            .for_each(|key| cursor.read(key, packet));
    }
    start
}

pub(super) fn parse(frame: &Frame, options: &Options, parsed: &mut Parsed) {
    let packet = &mut parsed.packet;
    let start = read_ethernet(&frame.bytes, packet);
    let network = match classify(&frame.bytes, start, options) {
        Some(Some(network)) => network,
        None if frame.snapped_from.is_some() => return,
        _ => return parsed.verdict = Verdict::NotRdma,
    };

    let bytes = &frame.bytes[start..];
    let len = network.stated_len(bytes).unwrap_or(0);
    let mut cursor = Cursor::new(bytes, 0);
    network
        .headers()
        .iter()
        .for_each(|key| cursor.read(key, packet));
    let pad = cursor.read_transport(packet, options);
    let room = cursor.read_payload(packet, len, pad + ICRC_LEN);
    let transport_len = len.saturating_sub(network.len());
    let udp_agrees = packet
        .udp
        .is_none_or(|udp| usize::from(udp.length) == Udp::LEN + transport_len);
    let ip_ok = packet.ipv4.is_none() || crc::ip_checksum(&bytes[..Ipv4::LEN]) == 0;

    parsed.icrc_ok = network.checked_len(bytes).map(|len| {
        let (covered, stored) = bytes[..len].split_at(len - ICRC_LEN);
        network.icrc(covered).to_le_bytes() == stored
    });
    parsed.require(
        bytes.len() >= network.len() + Bth::LEN + ICRC_LEN,
        Verdict::BadLength,
    );
    parsed.require(ip_ok, Verdict::BadIp);
    parsed.require(parsed.icrc_ok.is_some(), Verdict::BadLength);
    parsed.require(parsed.icrc_ok == Some(true), Verdict::BadIcrc);
    parsed.require(udp_agrees && room, Verdict::BadLength);
    transport::check(parsed, transport_len, options);
}

fn tags(packet: &Packet) -> usize {
    packet.vlan0.iter().chain(&packet.vlan1).count()
}

pub(super) fn derive(packet: &mut Packet, options: &Options) -> Result<(), Error> {
    let network = Network::of(packet);
    network
        .headers()
        .iter()
        .try_for_each(|key| packet.add(key))?;
    transport::complete(packet, options)?;
    let kind = match network {
        Network::Grh => "a RoCE v1 packet",
        Network::Ipv4 => "a RoCE v2 packet over IPv4",
        Network::Ipv6 => "a RoCE v2 packet over IPv6",
    };
    refuse_others(
        packet,
        &[&["eth", "vlan0", "vlan1", "bth"], network.headers()].concat(),
        kind,
    )?;
    if packet.vlan0.is_none() && packet.vlan1.is_some() {
        return Err(Error::new("vlan", "an inner tag needs an outer one"));
    }

    for (key, left_out) in [
        ("ipv4", packet.ipv4.is_some() && !options.ipv4),
        ("ipv6", packet.ipv6.is_some() && !options.ipv6),
        ("vlan", tags(packet) > options.vlan_tags),
    ] {
        if left_out {
            return Err(Error::new(key, "the core's options leave it out"));
        }
    }

    let overhead = packet.header_len() - network_start(tags(packet)) - network.len() + ICRC_LEN;
    limit_payload(packet, MAX_TRANSPORT_LEN - overhead)?;
    let pad = pad_to(4, packet.payload.len());
    let transport_len = overhead + packet.payload.len() + pad;
    let udp_len = (Udp::LEN + transport_len) as u16;
    transport::set_lengths(packet, pad, transport_len);
    packet.eth.get_or_insert_default().ether_type = network.ether_type();
    if let Some(udp) = &mut packet.udp {
        udp.length = udp_len;
    }
    if let Some(ipv6) = &mut packet.ipv6 {
        ipv6.pay_len = udp_len;
    }
    if let Some(ipv4) = &mut packet.ipv4 {
        (ipv4.total_len, ipv4.checksum) = (Ipv4::LEN as u16 + udp_len, 0);
        let mut header = Vec::with_capacity(Ipv4::LEN);
        ipv4.emit(&mut header, Format::Roce);
        ipv4.checksum = crc::ip_checksum(&header);
    }
    Ok(())
}

pub(super) fn finish(packet: &Packet, bytes: &mut Vec<u8>) {
    let start = if packet.eth.is_some() {
        network_start(tags(packet))
    } else {
        0
    };
    if let Some(type_then_tags) = bytes.get_mut(MAC_ADDRESSES_LEN..start) {
        type_then_tags.rotate_left(2);
    }
    if packet.bth.is_some() {
        bytes.extend(Network::of(packet).icrc(&bytes[start..]).to_le_bytes());
    }
    bytes.resize(bytes.len().max(MIN_FRAME_LEN), 0);
}

pub(super) fn reseal(bytes: &mut [u8], options: &Options) {
    let start = network_start(count_tags(bytes));
    let Some(Some(network)) = classify(bytes, start, options) else {
        return;
    };
    let bytes = &mut bytes[start..];
    let Some(len) = network.checked_len(bytes) else {
        return;
    };
    let (covered, stored) = bytes[..len].split_at_mut(len - ICRC_LEN);
    stored.copy_from_slice(&network.icrc(covered).to_le_bytes());
}
