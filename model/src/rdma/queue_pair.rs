//! A QP's two sides, and its error state.

use super::answers::Answers;
use super::context::{Context, psn};
use super::inbox::Inbox;
use super::requester::Requester;
use super::responder::Responder;
use super::unreliable::Unreliable;
use super::{ReceiveRequest, Status, WorkRequest};
use crate::address::Psn;
use crate::port::{Peer, Qp};
use crate::{Packet, Transport};

#[derive(Clone, Debug)]
enum Sides {
    Reliable(Requester, Responder),
    Unreliable(Unreliable),
}

#[derive(Clone, Debug)]
pub struct QueuePair {
    sides: Sides,
    inbox: Inbox,
    pub failure: Option<Status>,
    /// Whose turn it is, if both sides have something to send.
    responds_next: bool,
}

impl QueuePair {
    pub fn new(qp: &Qp) -> Self {
        Self {
            sides: match qp.transport {
                Transport::Rc => Sides::Reliable(Requester::new(qp), Responder::new(qp)),
                _ => Sides::Unreliable(Unreliable::new(qp)),
            },
            inbox: Inbox::default(),
            failure: None,
            responds_next: true,
        }
    }

    /// Starts again as `qp`. Open sends are flushed, and if there are any, the receives too.
    pub fn restart(&mut self, cx: &mut Context, qp: &Qp) {
        if self.flush_sends(cx, Status::WrFlushErr) {
            self.inbox.flush(cx);
        }
        let receives = std::mem::take(&mut self.inbox.receives);
        *self = Self::new(qp);
        self.inbox.receives = receives;
    }

    /// The oldest gets `status`. Returns whether there were any.
    fn flush_sends(&mut self, cx: &mut Context, status: Status) -> bool {
        let open = match &mut self.sides {
            Sides::Reliable(requester, _) => requester.drain(),
            Sides::Unreliable(sides) => sides.queue.drain(..).collect(),
        };
        for (index, request) in open.iter().enumerate() {
            let own = if index == 0 {
                status
            } else {
                Status::WrFlushErr
            };
            cx.complete_send(request, own);
        }
        !open.is_empty()
    }

    /// Enters the error state, with the oldest send to blame. Nothing more leaves.
    pub fn stop(&mut self, cx: &mut Context, status: Status) {
        if let Sides::Reliable(_, responder) = &mut self.sides {
            responder.answers = Answers::default();
        }
        self.flush_sends(cx, status);
        self.fail(cx, status);
    }

    /// Enters the error state. What the responder owes still leaves.
    fn fail(&mut self, cx: &mut Context, cause: Status) {
        self.failure.get_or_insert(cause);
        self.flush_sends(cx, Status::WrFlushErr);
        self.inbox.flush(cx);
    }

    pub fn post(&mut self, cx: &mut Context, request: WorkRequest) {
        match &mut self.sides {
            _ if self.failure.is_some() => cx.complete_send(&request, Status::WrFlushErr),
            Sides::Unreliable(sides) => sides.queue.push_back(request),
            Sides::Reliable(requester, _) => {
                if let Err(status) = requester.post(cx, request) {
                    self.stop(cx, status);
                }
            }
        }
    }

    pub fn post_receive(&mut self, cx: &mut Context, request: ReceiveRequest) {
        self.inbox.receives.push_back(request);
        if self.failure.is_some() {
            self.inbox.flush(cx);
        }
    }

    pub fn receive(&mut self, cx: &mut Context, packet: &Packet, sender: Peer) {
        let operation = packet.bth.and_then(|bth| bth.opcode.operation());
        let outcome = match (&mut self.sides, operation.filter(|it| it.is_response())) {
            _ if self.failure.is_some() => Ok(()),
            (Sides::Unreliable(sides), _) => sides.receive(cx, &mut self.inbox, packet, sender),
            (Sides::Reliable(_, responder), None) => responder.receive(cx, &mut self.inbox, packet),
            (Sides::Reliable(requester, _), Some(operation)) => {
                let outcome = requester.receive(cx, operation, packet);
                return outcome.unwrap_or_else(|status| self.stop(cx, status));
            }
        };
        outcome.unwrap_or_else(|status| self.fail(cx, status));
    }

    /// Whether it has work open, or owes an answer.
    pub fn is_busy(&self) -> bool {
        match &self.sides {
            Sides::Reliable(requester, responder) => {
                !requester.queue.is_empty() || !responder.answers.is_empty()
            }
            Sides::Unreliable(sides) => !sides.queue.is_empty(),
        }
    }

    pub fn transmit(&mut self, cx: &mut Context) -> Option<Packet> {
        self.transmit_in_turn(cx)
            .or_else(|| self.transmit_in_turn(cx))
    }

    fn transmit_in_turn(&mut self, cx: &mut Context) -> Option<Packet> {
        let responds = self.responds_next;
        self.responds_next = !responds;
        match &mut self.sides {
            Sides::Unreliable(sides) => sides.transmit(cx),
            Sides::Reliable(_, responder) if responds => {
                responder.answers.transmit(cx).unwrap_or_else(|status| {
                    self.fail(cx, status);
                    self.responds_next = true;
                    self.transmit_in_turn(cx)
                })
            }
            Sides::Reliable(requester, _) => requester.transmit(cx).unwrap_or_else(|status| {
                self.stop(cx, status);
                None
            }),
        }
    }

    pub fn recv_psn(&self) -> Option<Psn> {
        match &self.sides {
            Sides::Reliable(_, responder) => responder.expected.map(psn),
            Sides::Unreliable(sides) => sides.expected,
        }
    }

    pub fn deadline(&self) -> Option<u64> {
        match &self.sides {
            Sides::Reliable(requester, _) => requester.deadline(),
            Sides::Unreliable(_) => None,
        }
    }

    pub fn tick(&mut self, cx: &mut Context) {
        if let Sides::Reliable(requester, _) = &mut self.sides
            && let Err(status) = requester.tick(cx)
        {
            self.stop(cx, status);
        }
    }
}
