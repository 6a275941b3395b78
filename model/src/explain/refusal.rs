//! The reasons for a port's verdicts.

use std::fmt::Display;
use std::net::Ipv4Addr;

use super::wrong;
use crate::address::{Gid, Lid, PKey, QKey, QpNumber};
use crate::header::Bth;
use crate::port::{Qp, Settings};
use crate::{FieldValue, Link, Opcode, Operation, Packet, Transport, Verdict};

/// Why a port with these settings gave a sound packet this verdict.
pub fn refusal(verdict: Verdict, packet: &Packet, port: &Settings) -> Option<String> {
    let Some(bth) = packet.bth else {
        return Some("a port takes no packet without a BTH".into());
    };
    let qp = port.qps.iter().find(|qp| qp.number.0 == bth.dest_qp);
    let mtu = qp
        .and_then(|qp| qp.mtu)
        .map_or(port.mtu, |own| own.min(port.mtu));
    let groups = || {
        let all = port.groups().into_iter();
        all.filter(|group| gids(packet).is_some_and(|(_, dgid)| dgid == group.gid))
    };
    let len = packet.payload.len();
    Some(match verdict {
        Verdict::BadDlid => address(packet, port)?,
        Verdict::BadVl => lane(packet, bth, port)?,
        Verdict::BadDgid => {
            let joined = port.groups().into_iter().map(|group| group.gid);
            let own = any_of(port.gids.iter().copied().chain(joined));
            wrong("the destination GID", gids(packet)?.1, own)
        }
        Verdict::BadQp => queue(packet, bth, qp, port.link),
        Verdict::BadPkey => {
            let own = match qp {
                Some(qp) => qp.p_key.to_string(),
                None if bth.dest_qp == 1 => any_of(&port.p_keys),
                None => any_of(groups().map(|group| group.p_key)),
            };
            wrong("bth.p_key", PKey(bth.p_key), format!("a match for {own}"))
        }
        Verdict::BadQkey => {
            let own = match qp {
                Some(qp) => qp.q_key.to_string(),
                None if bth.dest_qp == 1 => QKey::GENERAL_SERVICES.to_string(),
                None => any_of(groups().map(|group| group.q_key)),
            };
            wrong("deth.q_key", QKey(packet.deth?.q_key), own)
        }
        Verdict::OverMtu => wrong("the payload's length", len, format!("at most {mtu}")),
        Verdict::BadLength => length(packet, bth.opcode.operation()?, mtu.bytes()),
        _ => return None,
    })
}

fn length(packet: &Packet, operation: Operation, mtu: usize) -> String {
    let (len, (least, most)) = (packet.payload.len(), operation.payload_lens(mtu));
    let expected = match packet.reth.filter(|_| (least..=most).contains(&len)) {
        // The payload suits the opcode, so it is the RETH that disagrees.
        Some(reth) if operation == Operation::WriteFirst => {
            return wrong(
                "reth.dma_len",
                reth.dma_len,
                format!("more than the MTU of {mtu}"),
            );
        }
        Some(reth) => format!("{}, as reth.dma_len states", reth.dma_len),
        None if least == most => least.to_string(),
        None => format!("{least} to {most}"),
    };
    wrong("the payload's length", len, expected)
}

fn any_of(values: impl IntoIterator<Item = impl Display>) -> String {
    let words: Vec<_> = values.into_iter().map(|own| own.to_string()).collect();
    match words.is_empty() {
        true => "none".into(),
        false => words.join(" or "),
    }
}

/// The source and the destination.
fn gids(packet: &Packet) -> Option<(Gid, Gid)> {
    let mapped = |address| Ipv4Addr::from_bits(address).to_ipv6_mapped().to_bits();
    let pair = (packet.grh.map(|grh| (grh.sgid, grh.dgid)))
        .or(packet.ipv6.map(|ip| (ip.src, ip.dst)))
        .or(packet.ipv4.map(|ip| (mapped(ip.src), mapped(ip.dst))));
    pair.map(|(source, destination)| (Gid(source), Gid(destination)))
}

fn address(packet: &Packet, port: &Settings) -> Option<String> {
    Some(match packet.lrh {
        Some(lrh) if port.lmc == 0 => wrong("lrh.dlid", lrh.dlid, port.lid.0),
        Some(lrh) => {
            let own = format!("{} with LMC {}", port.lid.0, port.lmc);
            wrong("lrh.dlid", lrh.dlid, own)
        }
        None if !port.active => "the port is not active".into(),
        None => {
            let (found, value) = (packet.get("eth", "dst")?, port.mac.into());
            wrong("eth.dst", found, FieldValue { value, ..found })
        }
    })
}

fn lane(packet: &Packet, bth: Bth, port: &Settings) -> Option<String> {
    Some(match (packet.lrh?.vl, bth.dest_qp) {
        (15, 0) => "VL 15 carries no GRH and no multicast".into(),
        (15, _) => wrong("lrh.vl", 15, "a data VL, as only QP 0 uses 15"),
        (vl, 0) => wrong("lrh.vl", vl, "15 for QP 0"),
        _ if !port.active => "the port is not active".into(),
        (vl, _) => wrong("lrh.vl", vl, format!("less than {}", port.vls)),
    })
}

fn queue(packet: &Packet, bth: Bth, qp: Option<&Qp>, link: Link) -> String {
    let (number, len) = (QpNumber(bth.dest_qp), packet.payload.len());
    let opcode = packet.catalog().name(bth.opcode, link);
    // A described opcode whose top bits name no transport suits any QP.
    let suited = qp.filter(|_| packet.catalog().describes(bth.opcode));
    let transport =
        (bth.opcode.service().or(bth.opcode.transport(link))).or(suited.map(|qp| qp.transport));
    let is_management = bth.dest_qp == 1 || (bth.dest_qp == 0 && link != Link::Roce);
    let slid = packet.lrh.map(|lrh| Lid(lrh.slid));
    let sgid = gids(packet).map(|(source, _)| source);
    let reason = match qp {
        _ if is_management && bth.opcode != Opcode::UD_SEND_ONLY => {
            Some(wrong("bth.opcode", opcode, "UD_SEND_ONLY for this QP"))
        }
        _ if is_management && len != 256 => Some(wrong("the payload's length", len, 256)),
        _ if is_management || number == QpNumber::MULTICAST => None,
        None => Some(format!(
            "bth.dest_qp is {number}, and the port has no such QP"
        )),
        Some(qp) if !qp.receive => Some(format!("QP {number} does not receive")),
        Some(_) if transport == Some(Transport::Cnp) => Some("the QP takes no such CNP".into()),
        Some(qp) if transport != Some(qp.transport) => Some(wrong(
            "bth.opcode",
            opcode,
            format!("one of {}", qp.transport),
        )),
        Some(qp) if !qp.is_connected() => None,
        Some(Qp { peer, .. }) => match (slid, peer.gid) {
            (Some(slid), _) if peer.lid != Lid(0) && peer.lid != slid => {
                Some(wrong("lrh.slid", slid.0, peer.lid.0))
            }
            (_, Some(own)) if sgid != Some(own) => Some(wrong("the source GID", any_of(sgid), own)),
            _ => None,
        },
    };
    reason.unwrap_or_else(|| {
        format!("bth.dest_qp is {number}, which does not suit a multicast or permissive address")
    })
}
