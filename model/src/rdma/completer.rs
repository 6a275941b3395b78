//! What the RC requester makes of responses.

use super::context::{Context, Position, psn, require};
use super::requester::{Requester, Timer};
use super::{Status, WrOpcode};
use crate::header::{Nak, Syndrome};
use crate::{Operation, Packet};

const FOR_EVER: u8 = 7;

impl Requester {
    pub fn receive(
        &mut self,
        cx: &mut Context,
        operation: Operation,
        packet: &Packet,
    ) -> Result<(), Status> {
        let ahead = packet
            .bth
            .unwrap_or_default()
            .psn
            .wrapping_sub(psn(self.oldest).0);
        let position = self.oldest + Position::from(ahead & 0xFF_FFFF);
        let syndrome = Syndrome::from(packet.aeth.unwrap_or_default().syndrome);
        let syndrome = (operation == Operation::Acknowledge).then_some(syndrome);
        let is_reserved = matches!(
            syndrome,
            Some(Syndrome::Reserved(_) | Syndrome::Nak(Nak::InvalidRdRequest))
        );
        if position >= self.fresh || is_reserved {
            return Ok(());
        }
        match syndrome {
            Some(Syndrome::Nak(_)) => cx.count("naks_received"),
            Some(Syndrome::RnrNak(_)) => cx.count("rnr_naks_received"),
            _ => {}
        }
        let reach = position + Position::from(matches!(syndrome, Some(Syndrome::Ack(_))));
        self.acknowledge(cx, reach)?;
        // A Read that is refused part of the way fails, whichever of its responses are missing.
        let is_fatal = matches!(syndrome, Some(Syndrome::Nak(nak)) if nak != Nak::PsnSequenceError);
        let fails_oldest = is_fatal && self.queue.front().is_some_and(|work| position < work.end);
        if self.oldest < reach && !fails_oldest {
            // It has gone past a response that never came.
            return self.rewind(cx);
        }
        match syndrome {
            None => self.take_data(cx, operation, packet),
            Some(Syndrome::Nak(Nak::PsnSequenceError)) => self.rewind(cx),
            Some(Syndrome::Nak(Nak::InvalidRequest)) => Err(Status::RemInvReqErr),
            Some(Syndrome::Nak(Nak::RemoteAccessError)) => Err(Status::RemAccessErr),
            Some(Syndrome::Nak(_)) => Err(Status::RemOpErr),
            Some(other) => other.rnr_wait().map_or(Ok(()), |wait| {
                self.wait_for_receiver(cx, wait.as_micros() as u64)
            }),
        }
    }

    /// Takes the Sends and Writes before `reach` as done, as far as the first Read or atomic.
    fn acknowledge(&mut self, cx: &mut Context, reach: Position) -> Result<(), Status> {
        while let Some(work) = self.queue.front()
            && self.oldest < reach
            && !work.request.opcode.has_response()
        {
            self.advance(cx, work.end.min(reach));
        }
        self.check_oldest()
    }

    /// Makes progress within the oldest request, or to its end.
    fn advance(&mut self, cx: &mut Context, to: Position) {
        (self.oldest, self.cursor) = (to, self.cursor.max(to));
        (self.retries, self.rnr_retries, self.is_rewound) = (0, 0, false);
        self.restart_timer(cx);
        if let Some(work) = self.queue.front().filter(|work| work.end == to) {
            cx.complete_send(&work.request, Status::Success);
            self.queue.pop_front();
        }
    }

    fn rewind(&mut self, cx: &mut Context) -> Result<(), Status> {
        match std::mem::replace(&mut self.is_rewound, true) {
            true => Ok(()),
            false => self.retry(cx),
        }
    }

    fn wait_for_receiver(&mut self, cx: &mut Context, wait: u64) -> Result<(), Status> {
        if matches!(self.timer, Timer::Rnr(_)) {
            return Ok(());
        }
        let limit = cx.qp.attributes.rnr_retry;
        if limit != FOR_EVER {
            require(self.rnr_retries < limit, Status::RnrRetryExcErr)?;
            self.rnr_retries += 1;
        }
        cx.count("resends");
        // The peer is there, so losses during a long wait for it do not add up.
        (self.cursor, self.is_rewound, self.retries) = (self.oldest, true, 0);
        self.timer = Timer::Rnr(cx.now + wait);
        Ok(())
    }

    /// Takes the response for the oldest PSN.
    fn take_data(
        &mut self,
        cx: &mut Context,
        operation: Operation,
        packet: &Packet,
    ) -> Result<(), Status> {
        use Operation::*;
        let work = &self.queue[0];
        let (request, offset) = (&work.request, (self.oldest - work.start) as u32 * cx.mtu);
        let (is_right_kind, len) = match request.opcode {
            WrOpcode::Read => (
                operation != AtomicAcknowledge,
                cx.mtu.min(request.length - offset),
            ),
            WrOpcode::CompareSwap | WrOpcode::FetchAdd => (operation == AtomicAcknowledge, 0),
            WrOpcode::Flush | WrOpcode::AtomicWrite => (operation == ReadResponseOnly, 0),
            _ => (false, 0),
        };
        require(is_right_kind, Status::BadRespErr)?;
        // A replay may open with any opcode, so only the end of the message has its place.
        let closes = !matches!(operation, ReadResponseFirst | ReadResponseMiddle);
        let is_in_place = closes == (self.oldest + 1 == work.end);
        require(
            is_in_place && packet.payload.len() == len as usize,
            Status::LocLenErr,
        )?;
        let original = packet.atomic_ack_eth.map(|it| it.original.to_le_bytes());
        let data = original.as_ref().map_or(&packet.payload[..], |bytes| bytes);
        let address = request.local_addr.wrapping_add(offset.into());
        cx.write(address, data, Status::LocProtErr)?;
        self.advance(cx, self.oldest + 1);
        self.check_oldest()
    }
}
