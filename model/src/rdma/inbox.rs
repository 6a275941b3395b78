//! Sends and Writes as they arrive, on any transport, and the receives that they use.

use std::collections::VecDeque;

use super::context::{Context, MAX_MESSAGE_LEN, require};
use super::regions::Lease;
use super::{Completion, ReceiveRequest, Status, WcOpcode};
use crate::port::Peer;
use crate::{Operation, Packet, Transport};

/// A datagram's receive keeps this much room for a GRH.
const GRH_LEN: u32 = 40;

/// A packet's place in a Send or a Write.
#[derive(Clone, Copy)]
pub struct Part {
    is_send: bool,
    pub opens: bool,
    pub closes: bool,
}

impl Part {
    pub fn of(operation: Operation) -> Option<Self> {
        use Operation::*;
        let (is_send, opens, closes) = match operation {
            SendFirst => (true, true, false),
            SendMiddle => (true, false, false),
            SendLast | SendLastImmediate | SendLastInvalidate => (true, false, true),
            SendOnly | SendOnlyImmediate | SendOnlyInvalidate => (true, true, true),
            WriteFirst => (false, true, false),
            WriteMiddle => (false, false, false),
            WriteLast | WriteLastImmediate => (false, false, true),
            WriteOnly | WriteOnlyImmediate => (false, true, true),
            _ => return None,
        };
        Some(Self {
            is_send,
            opens,
            closes,
        })
    }
}

/// A message under way.
#[derive(Clone, Copy, Debug)]
struct Message {
    is_send: bool,
    address: u64,
    /// The size of the receive, or the DMA length.
    room: u32,
    done: u32,
    lease: Option<Lease>,
}

/// Why a packet is not taken.
pub enum Refusal {
    NotReady,
    Failed(Status),
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self::Failed(status)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Inbox {
    pub receives: VecDeque<ReceiveRequest>,
    message: Option<Message>,
    /// The oldest receive belongs to the message under way.
    is_in_use: bool,
}

impl Inbox {
    pub fn is_between_messages(&self) -> bool {
        self.message.is_none()
    }

    /// Forgets the message under way, and keeps its receive.
    pub fn abandon(&mut self) {
        (self.message, self.is_in_use) = (None, false);
    }

    /// Ends the message under way, and its receive with it, unless the fault was a region's memory.
    pub fn fail(&mut self, cx: &mut Context, status: Status) {
        if self.is_in_use && status != Status::RemOpErr {
            self.fail_oldest(cx, status);
        }
        self.abandon();
    }

    pub fn flush(&mut self, cx: &mut Context) {
        self.abandon();
        while !self.receives.is_empty() {
            self.fail_oldest(cx, Status::WrFlushErr);
        }
    }

    fn fail_oldest(&mut self, cx: &mut Context, status: Status) {
        if let Some(it) = self.receives.pop_front() {
            cx.complete(Completion::new(it.id, it.qp, WcOpcode::Recv, status));
        }
    }

    /// Checks a packet and stores it. `sender` goes into the completion.
    pub fn take(
        &mut self,
        cx: &mut Context,
        part: Part,
        packet: &Packet,
        sender: Peer,
    ) -> Result<(), Refusal> {
        let continued = self.message.map(|message| message.is_send);
        let is_in_sequence = continued == (!part.opens).then_some(part.is_send);
        let is_allowed = part.is_send || cx.qp.attributes.access.write;
        require(is_in_sequence && is_allowed, Status::RemInvReqErr)?;
        self.is_in_use = part.is_send || packet.immdt.is_some();
        if self.is_in_use && self.receives.is_empty() {
            self.is_in_use = false;
            return Err(Refusal::NotReady);
        }

        let mut message = self.message.unwrap_or_else(|| self.open(cx, packet));
        check_length(cx, part, &message, packet.payload.len() as u32)?;
        if let Some(reth) = packet.reth.filter(|reth| reth.dma_len > 0) {
            let key = (reth.r_key, cx.qp.attributes.pd);
            let range = Some((reth.va, reth.dma_len));
            let (address, lease) = cx.regions.reach(key, range, |access| access.write)?;
            (message.address, message.lease) = (address, Some(lease));
        }
        let is_revoked = message.lease.is_some_and(|lease| !cx.regions.holds(lease));
        require(!is_revoked, Status::RemAccessErr)?;
        if let Some(ieth) = packet.ieth {
            cx.regions.invalidate(ieth.r_key, cx.qp.attributes.pd)?;
        }

        let fault = match part.is_send {
            true => Status::LocProtErr,
            false => Status::RemOpErr,
        };
        let address = message.address.wrapping_add(message.done.into());
        cx.write(address, &packet.payload, fault)?;
        message.done += packet.payload.len() as u32;
        self.message = Some(message);
        if part.closes {
            self.close(cx, &message, packet, sender);
        }
        Ok(())
    }

    fn open(&self, cx: &Context, packet: &Packet) -> Message {
        let receive = self.receives.front().copied().unwrap_or_default();
        let is_datagram = cx.qp.transport == Transport::Ud;
        Message {
            is_send: packet.reth.is_none(),
            address: receive.local_addr,
            room: packet.reth.map_or(receive.length, |reth| reth.dma_len),
            done: if is_datagram { GRH_LEN } else { 0 },
            lease: None,
        }
    }

    fn close(&mut self, cx: &mut Context, message: &Message, packet: &Packet, peer: Peer) {
        if self.is_in_use
            && let Some(receive) = self.receives.pop_front()
        {
            let opcode = match message.is_send {
                true => WcOpcode::Recv,
                false => WcOpcode::RecvWriteImm,
            };
            cx.complete(Completion {
                length: message.done,
                imm: packet.immdt.map(|immdt| immdt.data),
                invalidated: packet.ieth.map(|ieth| ieth.r_key),
                solicited: packet.bth.is_some_and(|bth| bth.se),
                peer,
                ..Completion::new(receive.id, receive.qp, opcode, Status::Success)
            });
        }
        self.abandon();
    }
}

fn check_length(cx: &Context, part: Part, message: &Message, len: u32) -> Result<(), Status> {
    let least = match (part.opens, part.closes) {
        (_, false) => cx.mtu,
        (false, true) => 1,
        (true, true) => 0,
    };
    require((least..=cx.mtu).contains(&len), Status::RemInvReqErr)?;
    let (done, room) = (
        u64::from(message.done) + u64::from(len),
        message.room.into(),
    );
    match (message.is_send, cx.qp.transport) {
        (true, Transport::Rc) => require(done <= room, Status::RemInvReqErr),
        (true, _) => require(done <= room, Status::LocLenErr),
        (false, _) => {
            let fits = if part.closes {
                done == room
            } else {
                done < room
            };
            require(
                fits && message.room <= MAX_MESSAGE_LEN,
                Status::RemInvReqErr,
            )
        }
    }
}
