//! Many Writes or Reads, posted at once and timed to the last completion.

use ibforge_model::rdma::{WorkRequest, WrOpcode};
use ibforge_sim::Noise;

use super::pair::{Cable, MEMORY, Pair, R_KEY, beats_of_message, qp};
use crate::Error;
use crate::rdma::EngineDut;

/// The cycles for which a completion is awaited, beside those that its message needs.
const PATIENCE: u64 = 500_000;
/// Odd, and unlike in their beats and pages, at the requester and at the responder.
const SKEW: [u64; 2] = [61, 2051];

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Whether the Verilog posts them. Otherwise it responds.
    pub is_requester: bool,
    pub opcode: WrOpcode,
    pub message_bytes: usize,
    pub messages: usize,
    pub qps: usize,
    pub is_aligned: bool,
    pub cable: Cable,
}

#[derive(Clone, Copy, Debug)]
pub struct Timed {
    pub cycles: u64,
    /// Those of them before the first completion.
    pub first: u64,

    /// The packets that the receive buffer had no room for.
    pub overflows: u32,
}

impl Transfer {
    /// The messages lie end to end, and start again where memory ends.
    fn offset(&self, index: usize) -> u64 {
        (index % (MEMORY / 2 / self.message_bytes) * self.message_bytes) as u64
    }

    pub fn run(&self, dut: &EngineDut) -> Result<Timed, Error> {
        let mut pair = Pair::start(dut, self.qps, self.cable)?;
        let [local, remote] = if self.is_aligned { [0, 0] } else { SKEW };
        let is_write = self.opcode == WrOpcode::Write;
        let (from, to) = if is_write {
            (local, remote)
        } else {
            (remote, local)
        };
        let leaves_device = is_write == self.is_requester;
        let span = (0..self.messages).map(|index| self.offset(index)).max();
        let mut data = vec![0; span.unwrap_or(0) as usize + self.message_bytes];
        Noise::new(2).fill(&mut data);
        match leaves_device {
            true => pair.device.poke(from, &data),
            false => pair.peer.memory_mut()[from as usize..][..data.len()].copy_from_slice(&data),
        }
        for index in 0..self.messages {
            let (at, length) = (self.offset(index), self.message_bytes as u32);
            let number = qp(index % self.qps);
            let request = WorkRequest::new(index as u32, number, self.opcode, local + at, length);
            pair.post(self.is_requester, request.remote(remote + at, R_KEY))?;
        }

        let start = pair.device.cycle();
        let patience = PATIENCE + 20 * self.beats(dut);
        let (mut completed, mut first, mut latest) = (0, None, start);
        while completed < self.messages {
            pair.step()?;
            let more = pair.completed()?;
            completed += more;
            if more > 0 {
                latest = pair.device.cycle();
                first.get_or_insert(latest - start);
            } else if pair.device.cycle() - latest > patience {
                let what = format!("only {completed} of {} requests complete", self.messages);
                return Err(pair.fault(what));
            }
        }
        let cycles = pair.device.cycle() - start;
        let arrived = match leaves_device {
            true => pair.peer.memory()[to as usize..][..data.len()].to_vec(),
            false => pair.device.peek(to, data.len()),
        };
        if let Some(at) = arrived.iter().zip(&data).position(|(a, b)| a != b) {
            return Err(pair.fault(format!("byte {at} of the transfer is wrong")));
        }
        Ok(Timed {
            cycles,
            first: first.unwrap_or(0),

            overflows: pair.counter("overflows")?,
        })
    }

    /// The beats that one message's data needs on the wire, with every header.
    pub fn beats(&self, dut: &EngineDut) -> u64 {
        beats_of_message(dut, self.opcode, self.message_bytes)
    }
}
