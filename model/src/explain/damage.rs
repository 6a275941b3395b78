//! The reasons for the parser's verdicts.

use super::lengths::{overhead, transport_len};
use super::wrong;
use crate::header::{Bth, Grh, Ipv4, Lrh, Udp};
use crate::{Format, Frame, Options, Packet, Verdict, crc, parse, reseal};

/// Why [`parse`] fails a frame. `None` if it does not, or if the frame is not RDMA at all.
pub fn damage(frame: &Frame, options: &Options) -> Option<String> {
    let parsed = parse(frame, options);
    let packet = &parsed.packet;
    Some(match parsed.verdict {
        Verdict::Snapped => {
            let (kept, len) = (frame.bytes.len(), frame.wire_len());
            format!("the capture kept {kept} of {len} bytes")
        }
        Verdict::PhyError => "the capture marks it as received in error".into(),
        Verdict::BadKeep => "tkeep had holes".into(),
        Verdict::BadVcrc => {
            let len = match frame.format {
                Format::FlowControl => 6,
                _ => frame.bytes.len(),
            };
            let (covered, stored) = frame.bytes.get(..len)?.split_last_chunk::<2>()?;
            wrong_crc("the VCRC", stored, &crc::vcrc(covered).to_le_bytes())
        }
        Verdict::BadIcrc => icrc(frame, packet, options)?,
        Verdict::BadIp => {
            let (ipv4, mut header) = (packet.ipv4?, Vec::new());
            let checksum = 0;
            Ipv4 { checksum, ..ipv4 }.emit(&mut header, Format::Roce);
            let right = crc::ip_checksum(&header);
            let [found, right] = [ipv4.checksum, right].map(|sum| format!("{sum:#06x}"));
            wrong("ipv4.checksum", found, right)
        }
        Verdict::BadLver => match packet.lrh {
            Some(lrh) => wrong("lrh.lver", lrh.lver, 0),
            None => wrong("L2", frame.bytes.get(7)? >> 5 & 3, 2),
        },
        Verdict::BadLength if frame.format == Format::Roce => roce_length(frame, packet),
        Verdict::BadLength => length(frame, packet),
        Verdict::BadGrh => grh(packet),
        Verdict::BadTver => wrong("bth.tver", packet.bth?.tver, 0),
        Verdict::BadOpcode => opcode(packet)?,
        _ => return None,
    })
}

/// In wire order, as Wireshark and a hex dump show them.
fn wrong_crc(name: &str, stored: &[u8], right: &[u8]) -> String {
    let [stored, right] = [stored, right].map(|bytes| format!("0x{}", hex::encode(bytes)));
    wrong(name, stored, right)
}

/// Where a RoCE packet's IP header or GRH starts, and where its length field says that it ends.
fn network_span(packet: &Packet) -> Option<(usize, usize)> {
    let start = 14 + 4 * packet.vlan0.iter().chain(&packet.vlan1).count();
    let after = (packet.ipv6.map(|ip| ip.pay_len)).or(packet.grh.map(|grh| grh.pay_len));
    let len = after.map(|len| Grh::LEN + usize::from(len));
    Some((
        start,
        start + len.or(packet.ipv4.map(|ip| ip.total_len.into()))?,
    ))
}

fn icrc(frame: &Frame, packet: &Packet, options: &Options) -> Option<String> {
    let end = match frame.format {
        Format::Roce => network_span(packet)?.1,
        Format::Ib if !frame.no_vcrc => frame.bytes.len() - 2,
        _ => frame.bytes.len(),
    };
    let mut mended = frame.clone();
    reseal(&mut mended, options);
    let [stored, right] = [frame, &mended].map(|frame| frame.bytes.get(end - 4..end));
    Some(wrong_crc("the ICRC", stored?, right?))
}

fn too_short(packet: &Packet) -> String {
    match packet.bth.zip(transport_len(packet)) {
        Some((bth, len)) => wrong(
            "the length from the BTH on",
            len,
            format!("at least {} for this opcode and pad", overhead(packet, bth)),
        ),
        None => "the packet is too short for its headers".into(),
    }
}

fn length(frame: &Frame, packet: &Packet) -> String {
    let len = frame.bytes.len();
    let (least, unit, vcrc) = match frame.format {
        Format::FlowControl => return wrong("the length", len, "at least 6"),
        Format::Ib if frame.no_vcrc => (20, 4, 0),
        Format::Ib => (22, 4, 2),
        Format::Opa16b => (24, 8, 0),
        _ => (24, 4, 0),
    };
    let (field, stated) = match (packet.lrh, packet.opa16b) {
        (Some(lrh), _) if len >= least => ("lrh.pkt_len", usize::from(lrh.pkt_len)),
        (_, Some(own)) if len >= least => ("opa16b.length", own.length.into()),
        _ => return wrong("the length", len, format!("at least {least}")),
    };
    match unit * stated + vcrc {
        said if said != len => format!("{field} is {stated}, or {said} bytes, but there are {len}"),
        _ if frame.format == Format::Ib && stated > 1055 => wrong(field, stated, "at most 1055"),
        _ => too_short(packet),
    }
}

fn roce_length(frame: &Frame, packet: &Packet) -> String {
    let len = frame.bytes.len();
    let (Some((start, end)), Some(_)) = (network_span(packet), packet.bth) else {
        return format!("the frame's {len} bytes end within its headers");
    };
    let (field, before, uncounted) = match (packet.ipv4, packet.ipv6) {
        (Some(_), _) => ("ipv4.total_len", Ipv4::LEN + Udp::LEN, 0),
        (_, Some(_)) => ("ipv6.pay_len", Udp::LEN, Grh::LEN),
        _ => ("grh.pay_len", 0, Grh::LEN),
    };
    let (stated, there) = (end - start - uncounted, len - start - uncounted);
    let (least, most) = (before + Bth::LEN + 4, before + 4172);
    if stated > there {
        return format!("{field} is {stated}, but the frame has {there} of those bytes");
    }
    if !(least..=most).contains(&stated) || stated % 4 != 0 {
        return wrong(
            field,
            stated,
            format!("a multiple of 4 from {least} to {most}"),
        );
    }
    let udp_len = stated + Udp::LEN - before;
    match packet.udp {
        Some(udp) if usize::from(udp.length) != udp_len => wrong("udp.length", udp.length, udp_len),
        _ => too_short(packet),
    }
}

fn grh(packet: &Packet) -> String {
    let usual = Grh::default();
    match packet.grh {
        None => "it has a GRH, which the core's options leave out".into(),
        Some(grh) if grh.ip_ver != usual.ip_ver => wrong("grh.ip_ver", grh.ip_ver, usual.ip_ver),
        Some(grh) if grh.nxt_hdr != usual.nxt_hdr => {
            wrong("grh.nxt_hdr", format!("{:#04x}", grh.nxt_hdr), "0x1b")
        }
        Some(grh) => wrong(
            "grh.pay_len",
            grh.pay_len,
            transport_len(packet).unwrap_or(0),
        ),
    }
}

fn opcode(packet: &Packet) -> Option<String> {
    let link = packet.format.link();
    if let Some(Bth { opcode, .. }) = packet.bth {
        let code = opcode.0;
        return Some(match packet.catalog().transport(opcode, link) {
            Some(own) => {
                format!("bth.opcode is {code:#04x}, and the core's options leave {own} out")
            }
            None => format!("bth.opcode is {code:#04x}, which {link} does not define"),
        });
    }
    let raw = |lrh: Lrh| wrong("lrh.lnh", lrh.lnh, "2 or 3, as raw packets are left out");
    let l4 = |l4: u8| {
        wrong(
            "opa16b.l4",
            format!("{l4:#04x}"),
            "0x08, 0x09, 0x0a or 0x78",
        )
    };
    let op = |op: u8| wrong("flow_control.op", op, "0 or 1");
    (packet.lrh.map(raw))
        .or(packet.opa16b.map(|own| l4(own.l4)))
        .or(packet.flow_control.map(|own| op(own.op)))
}
