//! What an RC responder owes its peer.

use std::collections::VecDeque;

use super::Status;
use super::context::{Context, Position, psn};
use crate::header::{Aeth, AtomicAckEth, Bth, Nak, Syndrome};
use crate::{Opcode, Operation, Packet};

/// An ACK with no credit count.
pub const ACK: Syndrome = Syndrome::Ack(31);

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Bytes { address: u64, len: u32 },
    Original(u64),
}

/// The response to a Read, an atomic, an Atomic Write or a Flush.
#[derive(Clone, Copy, Debug)]
pub struct Response {
    /// The first PSN of the request that it answers, when that was new.
    pub request: Position,
    pub next: Position,
    pub content: Content,
    pub msn: u32,
    pub has_begun: bool,
    /// Every packet of it has been sent before.
    pub is_replay: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Acknowledgement {
    pub position: Position,
    pub syndrome: Syndrome,
    pub msn: u32,
}

/// Responses in the order of their PSNs, and behind them one ACK or NAK.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    responses: VecDeque<Response>,
    pub acknowledgement: Option<Acknowledgement>,
}

impl Answers {
    pub fn is_empty(&self) -> bool {
        self.responses.is_empty() && self.acknowledgement.is_none()
    }

    /// A replay takes the place of what is left of the response before it.
    pub fn add(&mut self, mut response: Response) {
        let responses = &mut self.responses;
        match responses.binary_search_by_key(&response.request, |it| it.request) {
            Ok(index) => {
                response.is_replay &= responses[index].is_replay;
                responses[index] = response;
            }
            Err(index) => responses.insert(index, response),
        }
    }

    /// Drops the response to a request, unless the peer cannot have had it yet.
    pub fn forget(&mut self, request: Position) -> bool {
        let responses = &mut self.responses;
        responses.retain(|it| it.request != request || !it.is_replay);
        responses.iter().all(|it| it.request != request)
    }

    /// The next packet. If memory fails, the NAK for that is left to go out next.
    pub fn transmit(&mut self, cx: &mut Context) -> Result<Option<Packet>, Status> {
        use Operation::*;
        let Some(response) = self.responses.front_mut() else {
            return Ok(self
                .acknowledgement
                .take()
                .and_then(|it| acknowledge(cx, it)));
        };
        let (position, msn) = (response.next, response.msn);
        let (operation, payload, original) = match &mut response.content {
            &mut Content::Original(original) => (AtomicAcknowledge, Vec::new(), Some(original)),
            Content::Bytes { .. } if cx.is_throttled => return Ok(None),
            Content::Bytes { address, len } => {
                let operation = match (response.has_begun, *len <= cx.mtu) {
                    (false, false) => ReadResponseFirst,
                    (true, false) => ReadResponseMiddle,
                    (true, true) => ReadResponseLast,
                    (false, true) => ReadResponseOnly,
                };
                let taken = cx.mtu.min(*len);
                let Ok(payload) = cx.read(*address, taken, Status::RemOpErr) else {
                    self.responses.clear();
                    self.acknowledgement = Some(Acknowledgement {
                        position,
                        syndrome: Syndrome::Nak(Nak::RemoteOperationalError),
                        msn,
                    });
                    return Err(Status::RemOpErr);
                };
                (*address, *len) = (address.wrapping_add(taken.into()), *len - taken);
                (operation, payload, None)
            }
        };
        (response.next, response.has_begun) = (position + 1, true);
        if !matches!(operation, ReadResponseFirst | ReadResponseMiddle) {
            self.responses.pop_front();
        }
        let packet = headers(cx, operation, position, ACK, msn);
        Ok(packet.and_then(|mut packet| {
            packet.payload = payload;
            packet.atomic_ack_eth = original.map(|original| AtomicAckEth { original });
            cx.port.finish(packet)
        }))
    }
}

fn acknowledge(cx: &mut Context, it: Acknowledgement) -> Option<Packet> {
    match it.syndrome {
        Syndrome::Nak(_) => cx.count("naks_sent"),
        Syndrome::RnrNak(_) => cx.count("rnr_naks_sent"),
        _ => {}
    }
    let packet = headers(cx, Operation::Acknowledge, it.position, it.syndrome, it.msn)?;
    cx.port.finish(packet)
}

/// `None` if there is no route to the peer.
fn headers(
    cx: &Context,
    operation: Operation,
    position: Position,
    syndrome: Syndrome,
    msn: u32,
) -> Option<Packet> {
    let mut packet = cx.port.envelope(cx.qp, &cx.qp.peer)?;
    packet.bth = Some(Bth {
        opcode: Opcode::new(cx.qp.transport, operation)?,
        mig_req: true,
        p_key: cx.qp.p_key.0,
        dest_qp: cx.qp.peer.qp.0,
        psn: psn(position).0,
        ..Bth::default()
    });
    packet.aeth = (operation != Operation::ReadResponseMiddle).then_some(Aeth {
        syndrome: syndrome.into(),
        msn: msn & 0xFF_FFFF,
    });
    Some(packet)
}
