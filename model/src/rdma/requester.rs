//! The RC requester: what goes out next, and when it goes out again.
//!
//! Each function that returns `Err(status)` has failed the oldest request, and the QP with it.

use std::collections::VecDeque;

use super::context::{Context, Position};
use super::{Status, WorkRequest, segment};
use crate::Packet;
use crate::port::Qp;

/// A responder takes anything further ahead for a duplicate.
const MAX_OPEN_PSNS: Position = 1 << 23;

/// A request with its PSNs, `start..end`.
#[derive(Clone, Debug)]
pub struct Work {
    pub request: WorkRequest,
    pub start: Position,
    pub end: Position,
    /// It cannot be sent, and fails so once all before it have completed.
    pub fault: Option<Status>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    Off,
    Ack(u64),
    Rnr(u64),
}

#[derive(Clone, Debug)]
pub struct Requester {
    pub(super) queue: VecDeque<Work>,
    /// The first PSN that is not acknowledged.
    pub(super) oldest: Position,
    /// The next to be sent, which is behind `fresh` during a resend.
    pub(super) cursor: Position,
    /// The first that has never been sent.
    pub(super) fresh: Position,
    pub(super) timer: Timer,
    pub(super) retries: u8,
    pub(super) rnr_retries: u8,
    /// A NAK has made it go back, with no progress or timeout since.
    pub(super) is_rewound: bool,
}

impl Requester {
    pub fn new(qp: &Qp) -> Self {
        let first = qp.send_psn.0.into();
        Self {
            queue: VecDeque::new(),
            oldest: first,
            cursor: first,
            fresh: first,
            timer: Timer::Off,
            retries: 0,
            rnr_retries: 0,
            is_rewound: false,
        }
    }

    pub fn post(&mut self, cx: &mut Context, request: WorkRequest) -> Result<(), Status> {
        let start = self.queue.back().map_or(self.oldest, |work| work.end);
        self.queue.push_back(Work {
            request,
            start,
            end: start + segment::span(cx, &request),
            fault: segment::check(cx, &request).err(),
        });
        self.check_oldest()
    }

    pub(super) fn check_oldest(&self) -> Result<(), Status> {
        let fault = self.queue.front().and_then(|work| work.fault);
        fault.map_or(Ok(()), Err)
    }

    /// Gives up the open requests, oldest first.
    pub fn drain(&mut self) -> Vec<WorkRequest> {
        (self.timer, self.cursor, self.fresh) = (Timer::Off, self.oldest, self.oldest);
        self.queue.drain(..).map(|work| work.request).collect()
    }

    fn may_send(&self, qp: &Qp, index: usize) -> bool {
        let Some(work) = self.queue.get(index) else {
            return false;
        };
        let earlier = self.queue.iter().take(index);
        let open = || {
            earlier
                .filter(|it| it.request.opcode.has_response())
                .count()
        };
        let has_room = match (work.request.fence, work.request.opcode.has_response()) {
            (true, _) => open() == 0,
            (_, true) => open() < qp.attributes.max_rd_atomic.into(),
            _ => true,
        };
        let is_read_in_reach =
            !work.request.opcode.has_response() || work.end - self.oldest <= MAX_OPEN_PSNS;
        has_room
            && is_read_in_reach
            && work.fault.is_none()
            && self.cursor - self.oldest < qp.attributes.window.into()
            && !matches!(self.timer, Timer::Rnr(_))
    }

    pub fn transmit(&mut self, cx: &mut Context) -> Result<Option<Packet>, Status> {
        let index = self.queue.partition_point(|work| work.end <= self.cursor);
        if cx.is_throttled || !self.may_send(cx.qp, index) {
            return Ok(None);
        }
        let work = &mut self.queue[index];
        let packet = segment::packet(cx, &work.request, self.cursor - work.start, self.cursor);
        work.fault = packet.as_ref().err().copied();
        let Ok(packet) = packet else {
            return self.check_oldest().map(|()| None);
        };
        self.cursor = match work.request.opcode.has_response() {
            true => work.end,
            false => self.cursor + 1,
        };
        self.fresh = self.fresh.max(self.cursor);
        if self.timer == Timer::Off {
            self.restart_timer(cx);
        }
        Ok(Some(packet))
    }

    pub(super) fn restart_timer(&mut self, cx: &Context) {
        let wait = cx.qp.attributes.ack_timeout();
        self.timer = match wait.filter(|_| self.oldest < self.fresh) {
            Some(wait) => Timer::Ack(cx.now + wait.as_nanos().div_ceil(1000) as u64),
            None => Timer::Off,
        };
    }

    /// Goes back to the oldest PSN, for the price of a retry.
    pub(super) fn retry(&mut self, cx: &mut Context) -> Result<(), Status> {
        if self.retries >= cx.qp.attributes.retry_cnt {
            return Err(Status::RetryExcErr);
        }
        cx.count("resends");
        self.retries += 1;
        (self.cursor, self.timer) = (self.oldest, Timer::Off);
        Ok(())
    }

    pub fn deadline(&self) -> Option<u64> {
        match self.timer {
            Timer::Off => None,
            Timer::Ack(time) | Timer::Rnr(time) => Some(time),
        }
    }

    pub fn tick(&mut self, cx: &mut Context) -> Result<(), Status> {
        match self.timer {
            Timer::Rnr(time) if time <= cx.now => self.timer = Timer::Off,
            Timer::Ack(time) if time <= cx.now => {
                cx.count("timeouts");
                self.is_rewound = false;
                self.retry(cx)?;
            }
            _ => {}
        }
        Ok(())
    }
}
