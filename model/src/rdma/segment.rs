//! From a work request to its packets.

use super::context::{Context, MAX_MESSAGE_LEN, Position, lacks_mac, psn, require};
use super::{Status, WorkRequest, WrOpcode};
use crate::header::{AtomicEth, Bth, Deth, Feth, Ieth, Immdt, Reth};
use crate::{Opcode, Operation, Packet, Transport};

/// A long message asks for an ACK at every so many PSNs.
const ACK_INTERVAL: Position = 16;

/// Whether the QP can ever do this.
pub fn check(cx: &Context, request: &WorkRequest) -> Result<(), Status> {
    let (transport, opcode) = (cx.qp.transport, request.opcode);
    let exists = Opcode::new(transport, operation(opcode, true, true)).is_some();
    let may_wait = !opcode.has_response() || cx.qp.attributes.max_rd_atomic > 0;
    require(exists && may_wait, Status::LocQpOpErr)?;
    let longest = if transport == Transport::Ud {
        cx.mtu
    } else {
        MAX_MESSAGE_LEN
    };
    require(request.message_len() <= longest, Status::LocLenErr)?;
    envelope(cx, request).map(drop)
}

/// How many PSNs it takes.
pub fn span(cx: &Context, request: &WorkRequest) -> Position {
    match request.opcode {
        WrOpcode::Flush => 1,
        _ => cx.packets(request.message_len()),
    }
}

fn envelope(cx: &Context, request: &WorkRequest) -> Result<Packet, Status> {
    let mut peer = if cx.qp.is_connected() {
        cx.qp.peer
    } else {
        request.peer
    };
    // Only `check` comes here before the address is found, and any will do for that.
    peer.mac |= u64::from(lacks_mac(cx.port, cx.qp));
    let mut packet = cx.port.envelope(cx.qp, &peer).ok_or(Status::LocQpOpErr)?;
    packet.bth = Some(Bth {
        mig_req: true,
        p_key: cx.qp.p_key.0,
        dest_qp: peer.qp.0,
        ..Bth::default()
    });
    Ok(packet)
}

fn operation(opcode: WrOpcode, first: bool, last: bool) -> Operation {
    use Operation::*;
    let (opening, middle) = match opcode {
        WrOpcode::Write | WrOpcode::WriteImm => (WriteFirst, WriteMiddle),
        _ => (SendFirst, SendMiddle),
    };
    let (closing, only) = match opcode {
        WrOpcode::Write => (WriteLast, WriteOnly),
        WrOpcode::WriteImm => (WriteLastImmediate, WriteOnlyImmediate),
        WrOpcode::Send => (SendLast, SendOnly),
        WrOpcode::SendImm => (SendLastImmediate, SendOnlyImmediate),
        WrOpcode::SendInv => (SendLastInvalidate, SendOnlyInvalidate),
        WrOpcode::Read => return ReadRequest,
        WrOpcode::CompareSwap => return CompareSwap,
        WrOpcode::FetchAdd => return FetchAdd,
        WrOpcode::Flush => return Flush,
        WrOpcode::AtomicWrite => return AtomicWrite,
    };
    match (first, last) {
        (true, false) => opening,
        (false, false) => middle,
        (false, true) => closing,
        (true, true) => only,
    }
}

/// The packet at `position`, which is `index` PSNs into the request.
pub fn packet(
    cx: &mut Context,
    request: &WorkRequest,
    index: Position,
    position: Position,
) -> Result<Packet, Status> {
    let offset = index as u32 * cx.mtu;
    let rest = request.message_len() - offset;
    let last = request.opcode.has_response() || rest <= cx.mtu;
    let transport = cx.qp.transport;
    let opcode = Opcode::new(transport, operation(request.opcode, index == 0, last));
    let opcode = opcode.ok_or(Status::LocQpOpErr)?;

    let mut packet = envelope(cx, request)?;
    packet.bth = packet.bth.map(|bth| Bth {
        opcode,
        se: last && request.solicited && request.opcode.uses_receive(),
        ack_req: transport == Transport::Rc && (last || (position + 1) % ACK_INTERVAL == 0),
        psn: psn(position).0,
        ..bth
    });
    let has = |key| opcode.headers().any(|own| own == key);
    let (va, r_key, imm) = (request.remote_addr, request.r_key, request.imm);
    packet.deth = has("deth").then_some(Deth {
        q_key: request.q_key.on_send(cx.qp.q_key).0,
        src_qp: cx.qp.number.0,
    });
    packet.feth = has("feth").then_some(Feth {
        selectivity: (imm >> 4 & 3) as u8,
        placement: (imm & 15) as u8,
    });
    packet.reth = has("reth").then_some(Reth {
        va: va.wrapping_add(offset.into()),
        r_key,
        dma_len: rest,
    });
    packet.atomic_eth = has("atomic_eth").then_some(AtomicEth {
        va,
        r_key,
        swap_add: request.swap_add,
        compare: request.compare,
    });
    packet.immdt = has("immdt").then_some(Immdt { data: imm });
    packet.ieth = has("ieth").then_some(Ieth { r_key: imm });
    if !request.opcode.has_response() || request.opcode == WrOpcode::AtomicWrite {
        let address = request.local_addr.wrapping_add(offset.into());
        packet.payload = cx.read(address, rest.min(cx.mtu), Status::LocProtErr)?;
    }
    // Only a peer with a value that is too wide for its field can fail here.
    cx.port.finish(packet).ok_or(Status::LocQpOpErr)
}
