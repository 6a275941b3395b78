//! UC and UD, where nothing is acknowledged or sent again.

use std::collections::VecDeque;

use super::context::{Context, Position};
use super::inbox::{Inbox, Part, Refusal};
use super::{Status, WorkRequest, segment};
use crate::Packet;
use crate::address::Psn;
use crate::port::{Peer, Qp};

#[derive(Clone, Debug)]
pub struct Unreliable {
    pub queue: VecDeque<WorkRequest>,
    /// The packets of the oldest request that have left.
    sent: Position,
    next: Position,
    pub expected: Option<Psn>,
}

impl Unreliable {
    pub fn new(qp: &Qp) -> Self {
        Self {
            queue: VecDeque::new(),
            sent: 0,
            next: qp.send_psn.0.into(),
            expected: qp.recv_psn,
        }
    }

    /// A request that fails leaves the QP as it was.
    pub fn transmit(&mut self, cx: &mut Context) -> Option<Packet> {
        loop {
            let request = *self.queue.front().filter(|_| !cx.is_throttled)?;
            let packet = segment::check(cx, &request)
                .and_then(|()| segment::packet(cx, &request, self.sent, self.next));
            self.sent += 1;
            if packet.is_err() || self.sent == segment::span(cx, &request) {
                cx.complete_send(&request, packet.as_ref().err().copied().unwrap_or_default());
                self.queue.pop_front();
                self.sent = 0;
            }
            if let Ok(packet) = packet {
                self.next += 1;
                return Some(packet);
            }
        }
    }

    /// An error is the QP's.
    pub fn receive(
        &mut self,
        cx: &mut Context,
        inbox: &mut Inbox,
        packet: &Packet,
        mut sender: Peer,
    ) -> Result<(), Status> {
        let bth = packet.bth.unwrap_or_default();
        let Some(part) = bth.opcode.operation().and_then(Part::of) else {
            return Ok(());
        };
        let expected = self.expected.replace(Psn(bth.psn) + 1);
        let is_gap = cx.qp.is_connected() && expected.is_some_and(|psn| psn.0 != bth.psn);
        if is_gap {
            cx.count("psn_gaps");
        }
        if is_gap || part.opens {
            inbox.abandon();
        }
        if cx.qp.is_connected() {
            sender = Peer::default();
        }
        match inbox.take(cx, part, packet, sender) {
            Ok(()) => {}
            Err(Refusal::Failed(Status::LocLenErr)) => inbox.fail(cx, Status::LocLenErr),
            Err(Refusal::Failed(status @ (Status::LocProtErr | Status::RemOpErr))) => {
                inbox.fail(cx, status);
                return Err(status);
            }
            Err(_) => inbox.abandon(),
        }
        Ok(())
    }
}
