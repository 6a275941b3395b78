//! What each connection of a soak has open, and whether a completion is the right one.

use std::collections::{HashMap, VecDeque};

use ibforge_model::Transport;
use ibforge_model::port::Qp;
use ibforge_model::rc::{Monitor, Terms};
use ibforge_model::rdma::{Completion, ReceiveRequest, Status, WorkRequest, WrOpcode};

use super::super::claims::{ended, unused};
use super::super::compare::{self, describe};
use super::super::end::Outcome;
use super::soak::Soak;

pub struct Send {
    pub work: WorkRequest,
    /// How it ends if nothing goes wrong on the way.
    pub foretold: Completion,
    /// The far end's places that it uses.
    pub target: Option<u64>,
    pub receive: Option<u64>,
    /// The busy time when it was posted.
    pub since: u64,
}

pub struct Receive {
    pub request: ReceiveRequest,
    /// `None` on UC and UD, where any message may come.
    pub foretold: Option<Completion>,
    /// The time at which it is to be posted, until it is.
    pub due: Option<u64>,
}

/// One end of a connection, since it was last started.
pub struct Half {
    pub qp: Qp,
    pub sends: VecDeque<Send>,
    pub receives: VecDeque<Receive>,
    /// Its last target, and whether a request that may come again has read that.
    pub last_target: Option<(u64, bool)>,
    pub event: Option<Status>,
    /// The first error among its completions.
    pub error: Option<Status>,
    /// Nothing succeeds after a failure in its own queue. The other queue may be behind.
    pub has_failed_send: bool,
    pub has_failed_receive: bool,
    pub memory_has_failed: bool,
    /// How often it has sent each PSN, and how many RNR NAKs have been sent to it.
    pub copies: HashMap<u32, u64>,
    pub rnr_naks: u64,
    /// On its requests and their responses.
    pub monitor: Monitor,
}

impl Half {
    pub fn new(qp: Qp) -> Self {
        Self {
            monitor: Monitor::new(Terms {
                is_unreliable: qp.transport != Transport::Rc,
                first_psn: Some(qp.send_psn.0),
                mtu: qp.mtu,
                ..Terms::default()
            }),
            qp,
            sends: VecDeque::new(),
            receives: VecDeque::new(),
            last_target: None,
            event: None,
            error: None,
            has_failed_send: false,
            has_failed_receive: false,
            memory_has_failed: false,
            copies: HashMap::new(),
            rnr_naks: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Running,
    /// An end has failed, or will. Nothing more is posted, and the sends end by themselves.
    Failing,
    /// The ends are halted, and flush what is left.
    Halted,
}

pub struct Connection {
    pub halves: [Half; 2],
    pub phase: Phase,
    /// The side that made a wrong request on purpose, and its status.
    pub doom: Option<(usize, Status)>,
}

pub fn writes_far(opcode: WrOpcode) -> bool {
    !matches!(opcode, WrOpcode::Read | WrOpcode::Flush)
}

pub fn writes_near(opcode: WrOpcode) -> bool {
    matches!(
        opcode,
        WrOpcode::Read | WrOpcode::CompareSwap | WrOpcode::FetchAdd
    )
}

impl Soak<'_> {
    /// A place holds the model's bytes, unless a request that is open or has failed may change it.
    pub fn check_place(&mut self, side: usize, address: u64, what: &str) -> Outcome {
        let place = *self.places[side].at(address);
        if place.writers > 0 || place.is_undefined {
            return Ok(());
        }
        let len = place.len as usize;
        let found = self.ends[side].end.memory().store.read(address, len);
        let expected = self.oracle.0[side]
            .memory()
            .contents
            .store
            .read(address, len);
        match compare::bytes(address, &found, &expected) {
            Some((found, expected)) => Err(self.ends[side].differs(what, found, expected)),
            None => Ok(()),
        }
    }

    pub fn complete(&mut self, side: usize, index: usize, found: Completion) -> Outcome {
        let found = compare::plain(found);
        let connection = &mut self.connections[index];
        let half = &mut connection.halves[side];
        let stops = half.qp.transport == Transport::Rc
            || found.opcode.is_receive()
            || found.status == Status::WrFlushErr;
        if found.status != Status::Success && stops {
            half.error.get_or_insert(found.status);
            if connection.phase == Phase::Running {
                connection.phase = Phase::Failing;
            }
        }
        match found.opcode.is_receive() {
            true => self.complete_receive(side, index, found),
            false => self.complete_send(side, index, found),
        }
    }

    fn complete_send(&mut self, side: usize, index: usize, found: Completion) -> Outcome {
        loop {
            let half = &mut self.connections[index].halves[side];
            let Some(send) = half.sends.pop_front() else {
                return Err(self.ends[side].differs("a completion", describe(&found), "none"));
            };
            let (is_own, is_after_error) = (send.work.id == found.id, half.has_failed_send);
            half.has_failed_send |=
                is_own && found.status != Status::Success && half.error.is_some();
            // One that is not signaled has succeeded if a later one completes.
            let is_silent = !is_own && !send.work.signaled;
            let status = if is_silent {
                Status::Success
            } else {
                found.status
            };
            let is_right = match status {
                Status::Success => {
                    let is_seen = is_silent || send.work.signaled && found == send.foretold;
                    is_seen && !is_after_error && send.foretold.status == status
                }
                _ => {
                    let has_cause = !is_after_error && self.has_cause(side, index, &send, status);
                    found == ended(&send.work, status)
                        && (has_cause || status == Status::WrFlushErr)
                }
            };
            if !is_right {
                return Err(self.wrong(side, &found, &send.foretold, is_after_error));
            }
            self.release(side, &send, status == Status::Success)?;
            if is_own {
                return Ok(());
            }
        }
    }

    fn wrong(
        &self,
        side: usize,
        found: &Completion,
        foretold: &Completion,
        is_after_error: bool,
    ) -> crate::Error {
        let expected = match is_after_error {
            true => "that it is flushed, after an error".into(),
            false => describe(foretold) + ", or an error that has a cause",
        };
        self.ends[side].differs("a completion", describe(found), expected)
    }

    fn has_cause(&mut self, side: usize, index: usize, send: &Send, status: Status) -> bool {
        let half = &self.connections[index].halves[side];
        let own = half.qp.attributes;
        match status {
            Status::LocProtErr => self.places[side].at(send.work.local_addr).has_failed,
            Status::RemOpErr => {
                let mut far = send.target.iter().chain(&send.receive);
                far.any(|&address| self.places[1 - side].at(address).has_failed)
            }
            Status::RetryExcErr => {
                // A timer that runs out while the QP waits for its turn costs a retry, with no resend.
                let timeout = own
                    .ack_timeout()
                    .map_or(u64::MAX, |it| it.as_micros() as u64);
                // A Read that resumes has a PSN that its first request did not.
                let resumes = u64::from(send.work.opcode == WrOpcode::Read);
                let copies = half.copies.values().max().unwrap_or(&0) + resumes;
                copies + (self.busy_time - send.since) / timeout > u64::from(own.retry_cnt)
            }
            // The cable may repeat them.
            Status::RnrRetryExcErr => {
                own.rnr_retry < 7 && 2 * half.rnr_naks > u64::from(own.rnr_retry)
            }
            _ => status == send.foretold.status,
        }
    }

    /// Gives its buffer back to the user, and checks the bytes that it has moved.
    fn release(&mut self, side: usize, send: &Send, is_done: bool) -> Outcome {
        let (opcode, local) = (send.work.opcode, send.work.local_addr);
        self.open[side].0 -= 1;
        let place = self.places[side].at(local);
        (place.readers, place.writers) = (0, 0);
        place.is_undefined = !is_done && writes_near(opcode);
        self.check_place(side, local, "the buffer of a request that has completed")?;
        let Some(target) = send.target else {
            return Ok(());
        };
        let place = self.places[1 - side].at(target);
        // The packets of one that failed may still be on their way.
        place.writers -= u32::from(is_done && writes_far(opcode));
        self.check_place(
            1 - side,
            target,
            "the target of a request that has completed",
        )
    }

    fn complete_receive(&mut self, side: usize, index: usize, found: Completion) -> Outcome {
        let connection = &mut self.connections[index];
        let half = &mut connection.halves[side];
        let receive = half.receives.pop_front().filter(|it| it.due.is_none());
        let Some(Receive {
            request, foretold, ..
        }) = receive
        else {
            return Err(self.ends[side].differs("a completion", describe(&found), "none"));
        };
        self.open[side].1 -= 1;
        let place = self.places[side].at(request.local_addr);
        (place.writers, place.is_undefined) =
            (0, found.status != Status::Success || foretold.is_none());
        let is_after_error = half.has_failed_receive;
        let is_right = match found.status {
            Status::Success => !is_after_error && foretold.is_none_or(|it| it == found),
            Status::WrFlushErr => true,
            Status::LocProtErr => place.has_failed,
            status => foretold.is_some_and(|it| it.status == status),
        };
        half.has_failed_receive |= found.status != Status::Success;
        let is_own = (found.id, found.qp) == (request.id, request.qp);
        let is_empty = found.status == Status::Success || found == unused(&request, found.status);
        if !(is_right && is_own && is_empty) {
            let foretold = foretold.unwrap_or(unused(&request, Status::Success));
            return Err(self.wrong(side, &found, &foretold, is_after_error));
        }
        match foretold {
            None if found.status == Status::Success => {
                self.check_unreliable(side, index, &request, &found)
            }
            _ => self.check_place(
                side,
                request.local_addr,
                "the buffer of a receive that has completed",
            ),
        }
    }

    /// The immediate data of a UC or UD message names the request that it came from.
    fn check_unreliable(
        &mut self,
        side: usize,
        index: usize,
        receive: &ReceiveRequest,
        found: &Completion,
    ) -> Outcome {
        let is_datagram = self.connections[index].halves[side].qp.transport == Transport::Ud;
        let skipped = if is_datagram { 40 } else { 0 };
        let work = found.imm.and_then(|imm| self.unreliable.get(&imm));
        let work = work.filter(|it| it.qp == self.connections[index].halves[1 - side].qp.number);
        let Some(work) = work.filter(|it| it.length + skipped == found.length) else {
            return Err(self.ends[side].differs(
                "a completion",
                describe(found),
                "a message that was sent",
            ));
        };
        let (address, len) = (
            receive.local_addr + u64::from(skipped),
            work.length as usize,
        );
        let sent = self.oracle.0[1 - side]
            .memory()
            .contents
            .store
            .read(work.local_addr, len);
        let stored = self.ends[side].end.memory().store.read(address, len);
        match compare::bytes(address, &stored, &sent) {
            Some((stored, sent)) => {
                Err(self.ends[side].differs("a receive's buffer", stored, sent))
            }
            None => Ok(()),
        }
    }

    /// Checks, before a connection is used again, that each end's failure had its event and its cause.
    pub fn check_failure(&self, index: usize, side: usize) -> Outcome {
        let connection = &self.connections[index];
        let half = &connection.halves[side];
        let is_right = match (half.event, half.error) {
            (None, None) => true,
            (None, Some(error)) => error == Status::WrFlushErr,
            (Some(event), error) => {
                let is_memory = matches!(event, Status::LocProtErr | Status::RemOpErr);
                // The NAK of a wrong request may come before memory has failed an earlier one.
                let is_overtaken = connection.doom == Some((side, event))
                    && error == Some(Status::LocProtErr)
                    && half.memory_has_failed;
                error == Some(event)
                    || is_overtaken
                    || is_memory && half.memory_has_failed
                    || connection.doom == Some((1 - side, event))
            }
        };
        match is_right {
            true => Ok(()),
            false => Err(self.ends[side].breach(
                format!("QP {}", half.qp.number),
                format!(
                    "its event is {:?}, and its first error {:?}",
                    half.event, half.error
                ),
            )),
        }
    }
}
