//! The words of the scripts. Offsets are into region #0.

pub use ibforge_model::rdma::Status::*;
pub use ibforge_model::rdma::WrOpcode::{self, *};
pub use ibforge_model::rdma::{Status, WcOpcode, WorkRequest};

pub use super::super::Test;
use super::super::burst;
pub use super::super::burst::{
    BROKEN, Burst, DENIED, GAP, INVALID, RNR, ack, atomic_ack, bare, nak, nothing,
};
pub use super::super::claims::{ended, received, unused};
pub use super::super::dice::Dice;
pub use super::super::end::{Bus, Outcome};
pub use super::super::script::{ADDRESS, KEY, LENGTH, MTU, OTHER, Script, UC, UD, VA};

/// The RNR NAK of a QP with the default `min_rnr_timer`, and its wait in microseconds.
pub const NOT_READY: u8 = RNR + 12;
pub const RNR_WAIT: u32 = 640;
/// Just over the default ACK timeout.
pub const TIMEOUT: u32 = 67_112;
/// Lengths around each edge of a packet.
pub const LENGTHS: [u32; 10] = [0, 1, 2, 3, 255, 256, 257, 512, 513, 1022];

/// The peer's work request.
pub fn theirs(opcode: WrOpcode, offset: u64, length: u32) -> WorkRequest {
    let work = WorkRequest::new(0, Default::default(), opcode, 0, length);
    work.remote(VA.wrapping_add(offset), KEY)
}

pub fn message(opcode: WrOpcode, psn: i32, offset: u64, data: &[u8], imm: u32) -> Burst {
    let mut work = theirs(opcode, offset, data.len() as u32);
    work.imm = imm;
    burst::request(&work, psn, data, MTU)
}

pub fn write(psn: i32, offset: u64, data: &[u8]) -> Burst {
    message(Write, psn, offset, data, 0)
}

pub fn send(psn: i32, data: &[u8]) -> Burst {
    message(Send, psn, 0, data, 0)
}

pub fn read(psn: i32, offset: u64, length: u32) -> Burst {
    burst::request(&theirs(Read, offset, length), psn, &[], MTU)
}

pub fn compare_swap(psn: i32, offset: u64, compare: u64, swap: u64) -> Burst {
    let mut work = theirs(CompareSwap, offset, 8);
    (work.compare, work.swap_add) = (compare, swap);
    burst::request(&work, psn, &[], MTU)
}

pub fn fetch_add(psn: i32, offset: u64, addend: u64) -> Burst {
    compare_swap(psn, offset, !addend, addend).each(|it| it.bth.opcode.0 = 0x14)
}

pub fn atomic_write(psn: i32, offset: u64, value: u64) -> Burst {
    message(AtomicWrite, psn, offset, &value.to_le_bytes(), 0)
}

/// `feth` has the placement types in bits 3:0 and the selectivity above them.
pub fn flush(psn: i32, offset: u64, length: u32, feth: u32) -> Burst {
    message(Flush, psn, offset, &[], feth).stating(length)
}

pub fn response(psn: i32, data: &[u8], msn: u32) -> Burst {
    burst::response(psn, data, msn, MTU)
}

/// How many PSNs so many bytes take.
pub fn span(length: u32) -> i32 {
    length.div_ceil(MTU).max(1) as i32
}

impl Script<'_> {
    pub fn data(&mut self, length: u32) -> Vec<u8> {
        self.noise.bytes(length as usize)
    }

    pub fn region(&self, offset: u64, length: u32) -> Vec<u8> {
        self.bytes(ADDRESS + offset, length)
    }

    pub fn word(&self, offset: u64) -> u64 {
        u64::from_le_bytes(self.region(offset, 8).try_into().unwrap_or_default())
    }

    /// The peer writes a few bytes, which shows that `psn` is expected and that `msn` comes next.
    #[track_caller]
    pub fn takes_write(&mut self, qp: usize, psn: i32, msn: u32) -> Outcome {
        let (data, offset) = (self.data(5), 0x7000 + self.noise.below(256));
        self.ask(write(psn, offset, &data).on(qp), ack(psn, msn).on(qp))?;
        self.stored(ADDRESS + offset, &data);
        Ok(())
    }

    /// Posts requests on QP #0, and returns them with their packets. Nothing is claimed.
    #[track_caller]
    pub fn posts<const N: usize>(
        &mut self,
        mut psn: i32,
        kinds: [(WrOpcode, u32); N],
    ) -> Outcome<([WorkRequest; N], Burst)> {
        let work = kinds.map(|(opcode, length)| self.work(0, opcode, length));
        let mut packets = nothing();
        for it in &work {
            packets = packets + self.packets(it, psn);
            psn += if it.opcode == Flush {
                1
            } else {
                span(it.message_len())
            };
        }
        self.post(&work).map(|()| (work, packets))
    }

    /// The same, with the claim that all of those packets leave.
    #[track_caller]
    pub fn sends<const N: usize>(
        &mut self,
        psn: i32,
        kinds: [(WrOpcode, u32); N],
    ) -> Outcome<([WorkRequest; N], Burst)> {
        let (work, packets) = self.posts(psn, kinds)?;
        self.sees(packets.clone()).map(|()| (work, packets))
    }

    /// A Write goes through, which shows that the QP's next PSN is `psn`.
    #[track_caller]
    pub fn makes_write(&mut self, qp: usize, psn: i32) -> Outcome {
        let work = self.work(qp, Write, 5);
        self.post(&[work])?;
        self.sees(self.packets(&work, psn))?;
        self.give(ack(psn, 0).on(qp))?;
        self.succeeds(&[work])
    }

    /// Answers all of a Read, and claims its bytes.
    #[track_caller]
    pub fn answer(&mut self, work: &WorkRequest, psn: i32) -> Outcome {
        let data = self.data(work.length);
        self.give(response(psn, &data, 0))?;
        self.stored(work.local_addr, &data);
        Ok(())
    }

    /// QP #0 refuses its first request with this NAK, touches no memory, and is started again.
    #[track_caller]
    pub fn refuses(&mut self, burst: Burst, syndrome: u8) -> Outcome {
        self.ask(burst, nak(0, syndrome, 0))?;
        self.untouched()?;
        self.has_failed(status_of(syndrome))
    }

    /// The first of `work` fails so, the rest are flushed, and QP #0 is started again.
    #[track_caller]
    pub fn fails(&mut self, done: &[WorkRequest], work: &[WorkRequest], status: Status) -> Outcome {
        let done = done.iter().map(|it| ended(it, Success));
        let flushed = work[1..].iter().map(|it| ended(it, WrFlushErr));
        let all: Vec<_> = done
            .chain([ended(&work[0], status)])
            .chain(flushed)
            .collect();
        self.completes(&all)?;
        self.has_failed(status)
    }
}

pub fn status_of(syndrome: u8) -> Status {
    match syndrome {
        INVALID => RemInvReqErr,
        DENIED => RemAccessErr,
        _ => RemOpErr,
    }
}

/// The request for the rest of a Read, from its packet `index` on, whose first PSN was `psn`.
pub fn rest_of(work: &WorkRequest, psn: i32, index: u32) -> Burst {
    let mut rest = *work;
    rest.remote_addr = rest.remote_addr.wrapping_add((index * MTU).into());
    rest.length -= index * MTU;
    burst::request(&rest, psn + index as i32, &[], MTU)
}
