//! What is timed with the cable held: a burst of ACKs, and single packets.

use ibforge_model::rdma::{WorkRequest, WrOpcode};

use super::pair::{Cable, Pair, R_KEY, qp};
use crate::Error;
use crate::rdma::EngineDut;

/// A QP's window, unless its port file says otherwise.
const WINDOW: usize = 256;
/// Many times what an answer takes.
const PATIENCE: u64 = 10_000;

pub struct Acks {
    /// All but the first, and their beats.
    pub count: usize,
    pub least_cycles: u64,
    /// From the first completion to the last.
    pub cycles: u64,
    pub overflows: u32,
}

fn small_write(index: usize, qps: usize) -> WorkRequest {
    WorkRequest::new(index as u32, qp(index % qps), WrOpcode::Write, 0, 64).remote(0, R_KEY)
}

/// As many Writes as can be open get an ACK each, and those come back to back.
pub fn acks(dut: &EngineDut, qps: usize, cable: Cable) -> Result<Acks, Error> {
    let mut pair = Pair::start(dut, qps, cable)?;
    let count = dut.target.config.requests.min(WINDOW);
    (0..count).try_for_each(|index| pair.device.post(&small_write(index, qps)))?;
    pair.device.settle()?;
    let mut acks = Vec::new();
    while let Some((frame, _)) = pair.device.sent() {
        pair.give_peer(frame.data);
        acks.extend(pair.peer.transmit().map(|ack| ack.bytes));
    }
    if acks.len() != count {
        return Err(pair.fault(format!("{count} Writes led to {} ACKs", acks.len())));
    }
    let least_cycles = acks[1..].iter().map(|ack| pair.beats_of(ack)).sum();
    acks.into_iter().for_each(|ack| pair.device.arrive(ack));
    let mut ends = Vec::new();
    while ends.len() < count && pair.device.still_for() < PATIENCE {
        pair.device.step()?;
        ends.extend(std::iter::repeat_n(pair.device.cycle(), pair.completed()?));
    }
    if ends.len() != count {
        return Err(pair.fault(format!("{count} ACKs completed {} Writes", ends.len())));
    }
    Ok(Acks {
        count: count - 1,
        least_cycles,
        cycles: ends[count - 1] - ends[0],
        overflows: pair.counter("overflows")?,
    })
}

/// The cycle in which the device offers the first beat of its next frame.
fn next_offer(pair: &mut Pair) -> Result<u64, Error> {
    pair.device.settle()?;
    let sent = pair.device.sent().map(|(_, timing)| timing.offered);
    sent.ok_or_else(|| pair.fault("the engine sent nothing"))
}

/// From the cycle in which an idle engine takes a 64-byte Write to the first beat of its packet.
pub fn request_latency(dut: &EngineDut, cable: Cable) -> Result<u64, Error> {
    let mut pair = Pair::start(dut, 1, cable)?;
    pair.device.post(&small_write(0, 1))?;
    pair.device.run_until(|device| device.queued() == (0, 0))?;
    let taken = pair.device.cycle() - 1;
    Ok(next_offer(&mut pair)? - taken)
}

/// From the last beat of a 64-byte Write to the first of its ACK.
pub fn ack_latency(dut: &EngineDut, cable: Cable) -> Result<u64, Error> {
    let mut pair = Pair::start(dut, 1, cable)?;
    pair.peer.post(small_write(0, 1));
    let write = pair.peer.transmit().expect("it has been posted");
    pair.device.arrive(write.bytes);
    Ok(next_offer(&mut pair)? - pair.device.rx().last_moved)
}
