//! As much of Ethernet as it takes to tell where a frame ends, whether it holds RoCE or not.

use ibforge_model::header::{Eth, Grh, Ipv4, Ipv6, Vlan};

/// A shorter frame is padded to this, before its FCS.
pub(crate) const MIN_LEN: usize = 60;
pub(crate) const FCS_LEN: usize = 4;

const ARP: u16 = 0x0806;
const ARP_LEN: usize = 28;
/// For IPv4 addresses on Ethernet.
const ARP_START: &[u8] = &[0, 1, 8, 0, 6, 4];
const TPIDS: [u16; 2] = [0x8100, 0x88A8];
/// The addresses of LLDP, spanning tree and pause frames.
const BRIDGE_GROUP: &[u8] = &[0x01, 0x80, 0xC2, 0, 0];

pub(crate) fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The EtherType after any tags, and where its packet starts.
pub(crate) fn network(frame: &[u8]) -> Option<(u16, usize)> {
    let starts = (0..=2).map(|tags| Eth::LEN + tags * Vlan::LEN);
    starts
        .map_while(|start| Some((word(frame, start - 2)?, start)))
        .find(|(ether_type, _)| !TPIDS.contains(ether_type))
}

/// The EtherType that a packet would have, by its first bytes.
pub(crate) fn type_of(packet: &[u8]) -> Option<u16> {
    match packet.first()? {
        0x45..=0x4F => Some(Eth::IPV4),
        0x60..=0x6F if packet.get(6) == Some(&Grh::default().nxt_hdr) => Some(Eth::ROCE_V1),
        0x60..=0x6F => Some(Eth::IPV6),
        _ => packet.starts_with(ARP_START).then_some(ARP),
    }
}

/// The length of a frame without its pad and FCS, by its IP header, GRH or ARP header.
pub(crate) fn stated_len(frame: &[u8]) -> Option<usize> {
    let (ether_type, start) = network(frame)?;
    let packet = &frame[start..];
    let len = match (ether_type, type_of(packet)?) {
        (Eth::IPV4, Eth::IPV4) => word(packet, 2)
            .map(usize::from)
            .filter(|&len| len >= Ipv4::LEN)?,
        (Eth::IPV6 | Eth::ROCE_V1, Eth::IPV6 | Eth::ROCE_V1) => {
            Ipv6::LEN + usize::from(word(packet, 4)?)
        }
        (ARP, ARP) => ARP_LEN,
        _ => return None,
    };
    Some(start + len)
}

/// Whether this looks like a frame of a RoCE network, even if it states no length.
pub(crate) fn is_familiar(frame: &[u8]) -> bool {
    let types = [Eth::IPV4, Eth::IPV6, Eth::ROCE_V1, ARP];
    frame.starts_with(BRIDGE_GROUP) || network(frame).is_some_and(|(own, _)| types.contains(&own))
}

pub(crate) fn has_fcs(frame: &[u8]) -> bool {
    frame.split_last_chunk().is_some_and(|(covered, fcs)| {
        let mut crc = flate2::Crc::new();
        crc.update(covered);
        crc.sum().to_le_bytes() == *fcs
    })
}

/// Whether the checksum of the IPv4 header at the start of `packet` is right.
pub(crate) fn has_ipv4_checksum(packet: &[u8]) -> bool {
    let len = packet
        .first()
        .map_or(0, |first| 4 * usize::from(first & 15));
    let words = (0..len)
        .step_by(2)
        .map(|at| word(packet, at).map(u32::from));
    words
        .sum::<Option<u32>>()
        .is_some_and(|sum| sum % 0xFFFF == 0)
}
