//! The lengths that a packet's headers state, which hold even if its bytes were cut short.

use crate::header::{Bth, Grh, Lrh, Opa16b, Udp};
use crate::{Format, Frame, Packet, Parsed};

/// Where the BTH starts, in a packet that has one.
pub fn bth_start(packet: &Packet) -> Option<usize> {
    packet.bth?;
    let (mut start, mut is_outer) = (0, true);
    packet.each_header(|key, header| {
        is_outer &= key != "bth";
        start += if is_outer { header.blank().len() } else { 0 };
    });
    Some(start)
}

/// The bytes that a packet needs from its BTH on, besides its payload and any VCRC.
pub(super) fn overhead(packet: &Packet, bth: Bth) -> usize {
    let extended = packet.catalog().headers(bth.opcode, bth.dest_qp);
    let extended = extended.map(|key| packet.len_of(key));
    let trailer = if packet.format == Format::Opa16b {
        5
    } else {
        4
    };
    Bth::LEN + extended.sum::<usize>() + usize::from(bth.pad_cnt) + trailer
}

/// The bytes from the BTH on, without any VCRC.
pub(super) fn transport_len(packet: &Packet) -> Option<usize> {
    let grh = packet.grh.map_or(0, |_| Grh::LEN);
    match (packet.lrh, packet.opa16b, packet.udp) {
        (Some(lrh), ..) => (4 * usize::from(lrh.pkt_len)).checked_sub(Lrh::LEN + grh),
        (_, Some(own), _) => (8 * usize::from(own.length)).checked_sub(Opa16b::LEN + grh),
        (.., Some(udp)) => usize::from(udp.length).checked_sub(Udp::LEN),
        _ => packet.grh.map(|grh| grh.pay_len.into()),
    }
}

/// The length of the payload as it was sent.
pub fn stated_payload_len(packet: &Packet) -> Option<usize> {
    transport_len(packet)?.checked_sub(overhead(packet, packet.bth?))
}

/// The length that a frame's headers state, if it is shorter and has no sign of being whole.
pub fn uncut_len(frame: &Frame, parsed: &Parsed) -> Option<usize> {
    let vcrc = match frame.format {
        Format::Ib => 2,
        Format::Roce => 0,
        _ => return None,
    };
    let len = bth_start(&parsed.packet)? + transport_len(&parsed.packet)? + vcrc;
    let is_sealed = [parsed.icrc_ok, parsed.vcrc_ok].contains(&Some(true));
    (frame.bytes.len() < len && !is_sealed).then_some(len)
}
