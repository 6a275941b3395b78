//! Packets that start with an LRH: InfiniBand, and Omni-Path 9B, which has no VCRC.

use super::transport::{self, Cursor, pad_to};
use super::{
    ICRC_LEN, OPA_MAX_PAYLOAD, Parsed, append_vcrc, limit_payload, refuse_others, vcrc_ok,
};
use crate::header::{Grh, Lrh};
use crate::{Error, Format, Frame, Options, Packet, Verdict, crc};

/// Sizes without the VCRC.
const IB_MIN_LEN: usize = 4 * 5;
const IB_MAX_LEN: usize = 4 * 1055;
const OPA_MIN_LEN: usize = 4 * 6;

fn vcrc_len(frame: &Frame) -> usize {
    if frame.format == Format::Ib && !frame.no_vcrc {
        2
    } else {
        0
    }
}

fn checks_icrc(format: Format, lnh: u8, options: &Options) -> bool {
    (format == Format::Ib || options.opa_icrc) && lnh >= Lrh::LNH_LOCAL
}

pub(super) fn parse(frame: &Frame, options: &Options, parsed: &mut Parsed) {
    let ib = frame.format == Format::Ib;
    let len = frame.wire_len().saturating_sub(vcrc_len(frame));
    let framed = len.is_multiple_of(4) && len >= if ib { IB_MIN_LEN } else { OPA_MIN_LEN };
    parsed.require(framed, Verdict::BadLength);

    let packet = &mut parsed.packet;
    let mut cursor = Cursor::new(&frame.bytes, 0);
    cursor.read("lrh", packet);
    let Some(lrh) = &mut packet.lrh else { return };
    lrh.sc4 = frame.sc4 && !ib;
    let lrh = *lrh;

    let raw = lrh.lnh < Lrh::LNH_LOCAL;
    let has_grh = matches!(lrh.lnh, Lrh::LNH_IPV6 | Lrh::LNH_GLOBAL);
    let raw_left_out = raw && !(ib && options.raw());
    let grh_left_out = has_grh && !options.grh && !raw_left_out;
    let mut room = true;
    if !raw_left_out && !grh_left_out {
        if has_grh {
            cursor.read("grh", packet);
        } else if raw {
            cursor.read("rwh", packet);
        }
        let trailer = if raw {
            0
        } else {
            cursor.read_transport(packet, options) + ICRC_LEN
        };
        room = cursor.read_payload(packet, len, trailer);
    }

    if framed && frame.snapped_from.is_none() {
        if vcrc_len(frame) > 0 {
            parsed.vcrc_ok = vcrc_ok(&frame.bytes);
        }
        if let Some((covered, stored)) = frame.bytes[..len].split_last_chunk() {
            let stored = u32::from_le_bytes(*stored);
            packet.icrc = (!ib).then_some(stored);
            if checks_icrc(frame.format, lrh.lnh, options) && !grh_left_out {
                parsed.icrc_ok = Some(crc::icrc(covered) == stored);
            }
        }
    }

    parsed.require(parsed.vcrc_ok != Some(false), Verdict::BadVcrc);
    parsed.require(parsed.icrc_ok != Some(false), Verdict::BadIcrc);
    parsed.require(lrh.lver == 0, Verdict::BadLver);
    parsed.require(len == 4 * usize::from(lrh.pkt_len), Verdict::BadLength);
    parsed.require(room && (!ib || len <= IB_MAX_LEN), Verdict::BadLength);
    parsed.require(!grh_left_out, Verdict::BadGrh);
    parsed.require(!raw_left_out, Verdict::BadOpcode);
    if !raw {
        transport::check(parsed, len.saturating_sub(Lrh::LEN + Grh::LEN), options);
    }
}

pub(super) fn derive(packet: &mut Packet, options: &Options) -> Result<(), Error> {
    let ib = packet.format == Format::Ib;
    let raw = ib && packet.bth.is_none() && (packet.rwh.is_some() || packet.grh.is_some());
    let lnh = if raw {
        complete_raw(packet, options)?
    } else {
        transport::complete(packet, options)?;
        let kind = if ib {
            "an InfiniBand packet with a BTH"
        } else {
            "a 9B packet"
        };
        refuse_others(packet, &["lrh", "grh", "bth"], kind)?;
        if packet.grh.is_some() {
            Lrh::LNH_GLOBAL
        } else {
            Lrh::LNH_LOCAL
        }
    };

    let overhead = packet.header_len() + if raw { 0 } else { ICRC_LEN };
    limit_payload(
        packet,
        if ib {
            IB_MAX_LEN - overhead
        } else {
            OPA_MAX_PAYLOAD
        },
    )?;
    let pad = pad_to(4, packet.payload.len());
    let len = overhead + packet.payload.len() + pad;
    if len < IB_MIN_LEN {
        return Err(Error::new("payload", "a raw packet needs at least 5 bytes"));
    }
    if raw {
        packet.payload.resize(len - overhead, 0);
    }
    transport::set_lengths(packet, pad, len.saturating_sub(Lrh::LEN + Grh::LEN));
    let lrh = packet.lrh.get_or_insert_default();
    (lrh.lnh, lrh.pkt_len) = (lnh, (len / 4) as u16);

    if !ib && options.opa_icrc {
        packet.icrc = Some(crc::icrc(&super::emit(packet).bytes[..len - ICRC_LEN]));
    } else if !ib {
        packet.icrc.get_or_insert(0);
    }
    Ok(())
}

/// Checks a raw packet's headers and returns its LNH.
fn complete_raw(packet: &Packet, options: &Options) -> Result<u8, Error> {
    let (key, lnh) = match packet.rwh {
        Some(_) => ("rwh", Lrh::LNH_RAW),
        None => ("grh", Lrh::LNH_IPV6),
    };
    refuse_others(packet, &["lrh", key], "a raw packet (one with no BTH)")?;
    if !options.raw() {
        return Err(Error::new(key, "raw packets are left out"));
    }
    transport::require_grh_support(packet, options)?;
    Ok(lnh)
}

pub(super) fn finish(packet: &Packet, frame: &mut Frame) {
    let bytes = &mut frame.bytes;
    if packet.format == Format::Opa9b {
        bytes.extend(packet.icrc.unwrap_or(0).to_le_bytes());
        frame.sc4 = packet.lrh.is_some_and(|lrh| lrh.sc4);
        return;
    }
    if packet.bth.is_some() {
        bytes.extend(crc::icrc(bytes).to_le_bytes());
    }
    append_vcrc(bytes);
}

pub(super) fn reseal(frame: &mut Frame, options: &Options) {
    let vcrc_len = vcrc_len(frame);
    let Some(lrh) = Lrh::parse(&frame.bytes, frame.format) else {
        return;
    };
    let bytes = &mut frame.bytes;
    bytes.truncate(bytes.len() - vcrc_len);
    if checks_icrc(frame.format, lrh.lnh, options) && bytes.len() >= Lrh::LEN + ICRC_LEN {
        bytes.truncate(bytes.len() - ICRC_LEN);
        bytes.extend(crc::icrc(bytes).to_le_bytes());
    }
    if vcrc_len > 0 {
        append_vcrc(bytes);
    }
}
