//! Omni-Path 16B packets. No public source gives the rule of their ICRC, so it passes unchecked.

use super::transport::{self, Cursor, pad_to};
use super::{ICRC_LEN, OPA_MAX_PAYLOAD, Parsed, limit_payload, refuse_others};
use crate::header::{Grh, Opa16b};
use crate::{Error, Frame, Options, Packet, Verdict};

const FLIT: usize = 8;
const MIN_LEN: usize = 3 * FLIT;
/// The ICRC and the tail byte.
const TRAILER_LEN: usize = ICRC_LEN + 1;
/// A management packet has no field for its pad.
const FM_PAD: usize = 3;
const L2_16B: u8 = 2;
const TAIL_FLIT: u8 = 0x40;

pub(super) fn parse(frame: &Frame, options: &Options, parsed: &mut Parsed) {
    let len = frame.wire_len();
    let framed = len >= MIN_LEN && len.is_multiple_of(FLIT);
    parsed.require(framed, Verdict::BadLength);

    let packet = &mut parsed.packet;
    let mut cursor = Cursor::new(&frame.bytes, 0);
    cursor.read("opa16b", packet);
    let Some(header) = packet.opa16b else { return };

    let mut tail = 0;
    if let (true, None, &[.., a, b, c, d, last]) = (framed, frame.snapped_from, &frame.bytes[..]) {
        packet.icrc = Some(u32::from_le_bytes([a, b, c, d]));
        tail = last;
    }
    let grh_left_out = header.l4 == Opa16b::L4_IB_GLOBAL && !options.grh;
    let pad = match header.l4 {
        Opa16b::L4_FM => {
            cursor.read("opa_fm", packet);
            Some(FM_PAD)
        }
        Opa16b::L4_ETHR => {
            cursor.read("opa_ethr", packet);
            Some(usize::from(tail & 7))
        }
        Opa16b::L4_IB_LOCAL => Some(cursor.read_transport(packet, options)),
        Opa16b::L4_IB_GLOBAL if options.grh => {
            cursor.read("grh", packet);
            Some(cursor.read_transport(packet, options))
        }
        _ => None,
    };
    let room = pad.is_none_or(|pad| cursor.read_payload(packet, len, pad + TRAILER_LEN));

    parsed.require(frame.bytes[7] >> 5 & 3 == L2_16B, Verdict::BadLver);
    parsed.require(
        room && len == FLIT * usize::from(header.length),
        Verdict::BadLength,
    );
    parsed.require(!grh_left_out, Verdict::BadGrh);
    transport::check(parsed, len.saturating_sub(Opa16b::LEN + Grh::LEN), options);
    parsed.require(pad.is_some(), Verdict::BadOpcode);
}

fn pad(packet: &Packet) -> usize {
    pad_to(
        FLIT,
        packet.header_len() + packet.payload.len() + TRAILER_LEN,
    )
}

pub(super) fn derive(packet: &mut Packet, options: &Options) -> Result<(), Error> {
    let l4 = if packet.opa_fm.is_some() {
        refuse_others(packet, &["opa16b", "opa_fm"], "a 16B management packet")?;
        if pad(packet) != FM_PAD {
            return Err(Error::new(
                "payload",
                "a management payload is a multiple of 8 bytes",
            ));
        }
        Opa16b::L4_FM
    } else if packet.opa_ethr.is_some() {
        refuse_others(packet, &["opa16b", "opa_ethr"], "a 16B Ethernet packet")?;
        Opa16b::L4_ETHR
    } else {
        transport::complete(packet, options)?;
        refuse_others(packet, &["opa16b", "grh", "bth"], "a 16B packet")?;
        if packet.grh.is_some() {
            Opa16b::L4_IB_GLOBAL
        } else {
            Opa16b::L4_IB_LOCAL
        }
    };
    limit_payload(packet, OPA_MAX_PAYLOAD)?;

    let pad = pad(packet);
    let len = packet.header_len() + packet.payload.len() + pad + TRAILER_LEN;
    transport::set_lengths(packet, pad, len.saturating_sub(Opa16b::LEN + Grh::LEN));
    let header = packet.opa16b.get_or_insert_default();
    (header.l4, header.length) = (l4, (len / FLIT) as u16);
    packet.icrc.get_or_insert(0);
    Ok(())
}

pub(super) fn finish(packet: &Packet, bytes: &mut Vec<u8>) {
    let pad = match packet.bth {
        Some(bth) => bth.pad_cnt,
        None => {
            bytes.resize(bytes.len() + pad(packet), 0);
            pad(packet) as u8
        }
    };
    bytes.extend(packet.icrc.unwrap_or(0).to_le_bytes());
    bytes.push(TAIL_FLIT | pad & 7);
}
