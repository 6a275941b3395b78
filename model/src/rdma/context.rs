//! What the parts of a QP work with.

use std::collections::VecDeque;

use super::regions::Regions;
use super::{Completion, Memory, Status, WorkRequest};
use crate::address::Psn;
use crate::port::{Port, Qp};

pub const MAX_MESSAGE_LEN: u32 = 1 << 31;

/// A PSN that does not wrap.
pub type Position = i64;

pub fn psn(position: Position) -> Psn {
    Psn(0) + position as u32
}

/// One QP's view of its engine.
pub struct Context<'a> {
    pub qp: &'a Qp,
    pub mtu: u32,
    /// In microseconds, and it does not wrap.
    pub now: u64,
    /// Its rate lets only ACKs leave for now.
    pub is_throttled: bool,
    pub port: &'a mut Port,
    pub memory: &'a mut dyn Memory,
    pub regions: &'a mut Regions,
    pub completions: &'a mut VecDeque<Completion>,
}

/// Whether its packets wait until the services have found its peer.
pub fn lacks_mac(port: &Port, qp: &Qp) -> bool {
    port.limits().services.neighbours && qp.is_connected() && qp.peer.mac == 0
}

impl Context<'_> {
    pub fn count(&mut self, name: &'static str) {
        self.port.count_one(name);
    }

    /// How many packets carry so many bytes.
    pub fn packets(&self, len: u32) -> Position {
        len.div_ceil(self.mtu).max(1).into()
    }

    /// Nothing is asked of memory for no bytes. A failure is `Err(status)`.
    pub fn read(&mut self, address: u64, len: u32, status: Status) -> Result<Vec<u8>, Status> {
        let mut data = vec![0; len as usize];
        if len > 0 && self.memory.read(address, &mut data).is_err() {
            self.count("memory_errors");
            return Err(status);
        }
        Ok(data)
    }

    pub fn write(&mut self, address: u64, data: &[u8], status: Status) -> Result<(), Status> {
        if !data.is_empty() && self.memory.write(address, data).is_err() {
            self.count("memory_errors");
            return Err(status);
        }
        Ok(())
    }

    pub fn complete(&mut self, completion: Completion) {
        self.count("completions");
        self.completions.push_back(completion);
    }

    pub fn complete_send(&mut self, request: &WorkRequest, status: Status) {
        let opcode = request.opcode.completion();
        let mut completion = Completion::new(request.id, request.qp, opcode, status);
        if status == Status::Success {
            completion.length = request.message_len();
        }
        if request.signaled || status != Status::Success {
            self.complete(completion);
        }
    }
}

pub fn require(holds: bool, otherwise: Status) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(otherwise) }
}
