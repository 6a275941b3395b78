//! How a script claims what the engine has done.

use std::mem::take;

use ibforge_model::Transport;
use ibforge_model::rdma::{
    Completion, EventKind, ReceiveRequest, Status, WcOpcode, WorkRequest, WrOpcode,
};

use super::burst::{self, Burst, Sketch};
use super::compare;
use super::end::Outcome;
use super::script::Script;

impl Script<'_> {
    /// The packets that the request should make, from `psn` on.
    pub fn packets(&self, work: &WorkRequest, psn: i32) -> Burst {
        let mut qps = self.wire.own.qps.iter();
        let qp = qps.position(|qp| qp.number == work.qp).unwrap_or(0);
        let len = match work.opcode {
            WrOpcode::Read | WrOpcode::Flush => 0,
            _ => work.message_len(),
        };
        let burst = burst::request(work, psn, &self.bytes(work.local_addr, len), self.mtu(qp));
        let is_reliable = self.qp(qp).transport == Transport::Rc;
        burst.on(qp).each(|it| it.any_ack_req |= !is_reliable)
    }

    /// Takes the packets that have left, but for spoiled ones.
    #[track_caller]
    pub fn sent(&mut self) -> Outcome<Vec<Sketch>> {
        let mut sketches = Vec::new();
        for packet in take(&mut self.probe.sent)
            .into_iter()
            .filter_map(|it| it.packet)
        {
            match self.wire.sketch(&packet) {
                Ok(sketch) => sketches.push(sketch),
                Err(wrong) => self.require(false, "a packet", wrong)?,
            }
        }
        Ok(sketches)
    }

    #[track_caller]
    pub fn sees(&mut self, expected: Burst) -> Outcome {
        let has_spoiled = self.probe.sent.iter().any(|it| it.packet.is_none());
        let may_spoil = self.probe.end.memory().faults != Default::default();
        self.require(may_spoil || !has_spoiled, "a packet", "it is spoiled")?;
        let found = self.sent()?;
        self.are(&found, expected)
    }

    /// The same for packets that have been taken.
    #[track_caller]
    pub fn are(&self, found: &[Sketch], expected: Burst) -> Outcome {
        self.judge("what it sent", compare::packets(found, &expected.0))
    }

    #[track_caller]
    pub fn completes(&mut self, expected: &[Completion]) -> Outcome {
        let found = take(&mut self.probe.completions);
        self.judge("what completed", compare::completions(&found, expected))
    }

    #[track_caller]
    pub fn succeeds(&mut self, work: &[WorkRequest]) -> Outcome {
        let expected: Vec<_> = work.iter().map(|it| ended(it, Status::Success)).collect();
        self.completes(&expected)
    }

    /// Claims that these QPs have entered the error state for these causes.
    #[track_caller]
    pub fn events(&mut self, expected: &[(usize, Status)]) -> Outcome {
        let text = |kind, qp, status| format!("{kind} of QP {qp}: {status}");
        let found = take(&mut self.probe.events).into_iter();
        let mut found: Vec<_> = found.map(|it| text(it.kind, it.qp, it.status)).collect();
        let mut texts = Vec::new();
        for &(qp, status) in expected {
            texts.push(text(EventKind::QpError, self.qp(qp).number, status));
        }
        found.sort();
        texts.sort();
        self.judge("the event", compare::lists(&found, &texts))?;
        for &(qp, status) in expected {
            self.is_in(qp, Some(status))?;
        }
        Ok(())
    }

    #[track_caller]
    pub fn is_in(&mut self, qp: usize, failure: Option<Status>) -> Outcome {
        let found = self.probe.end.failure(self.wire.own.qps[qp].number)?;
        self.equal("the QP's failure", found, failure)
    }

    /// Claims that QP #0 has failed, and starts it again.
    #[track_caller]
    pub fn has_failed(&mut self, cause: Status) -> Outcome {
        self.events(&[(0, cause)])?;
        self.restart(0)
    }
}

pub fn ended(work: &WorkRequest, status: Status) -> Completion {
    let mut completion = Completion::new(work.id, work.qp, work.opcode.completion(), status);
    if status == Status::Success {
        completion.length = work.message_len();
    }
    completion
}

pub fn received(receive: &ReceiveRequest, length: u32) -> Completion {
    let mut completion = unused(receive, Status::Success);
    completion.length = length;
    completion
}

pub fn unused(receive: &ReceiveRequest, status: Status) -> Completion {
    Completion::new(receive.id, receive.qp, WcOpcode::Recv, status)
}
