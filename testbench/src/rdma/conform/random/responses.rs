//! A responder that is mostly right, and otherwise late, lossy or wrong in any way.

use std::collections::VecDeque;

use ibforge_model::Operation;
use ibforge_model::rdma::WrOpcode;
use ibforge_sim::Noise;

use super::super::burst::{self, Burst, GAP, RNR, Sketch, ack, atomic_ack, nak};
use super::super::case::Run;
use super::super::dice::Dice;
use super::super::end::Outcome;
use super::super::script::MTU;
use super::lockstep::{self, Lockstep};

const MOST_OPEN: usize = 12;

/// The right response to each packet that has left QP #0 since it last went back.
#[derive(Default)]
pub struct Peer {
    owed: VecDeque<Sketch>,
    posted: usize,
}

pub fn run(run: &Run) -> Outcome {
    lockstep::run(run, step)
}

fn answer(noise: &mut Noise, request: &Sketch) -> Burst {
    let psn = request.psn();
    match request.bth.opcode.operation() {
        Some(Operation::ReadRequest) => {
            let len = request.rest.reth.unwrap_or_default().dma_len;
            burst::response(psn, &noise.bytes(len as usize), 0, MTU)
        }
        Some(Operation::CompareSwap | Operation::FetchAdd) => atomic_ack(psn, noise.word(), 0),
        Some(Operation::Flush | Operation::AtomicWrite) => burst::response(psn, &[], 0, MTU),
        _ => ack(psn, 0),
    }
}

/// Something else in the place of a right response.
fn wrong(noise: &mut Noise, right: Sketch) -> Burst {
    let (psn, len) = (right.psn(), right.rest.payload.len());
    match noise.below(16) {
        0..5 => nak(psn, GAP, 0),
        5..9 => nak(psn, RNR + 1 + noise.below(12) as u8, 0),
        9 => nak(psn, 0x40 + noise.below(0x40) as u8, 0),
        10 => nak(psn, 0x61 + noise.below(3) as u8, 0),
        11 => atomic_ack(psn, 0, 0),
        12 if len > 0 => Burst(vec![right]).carrying(&noise.bytes(len - 1)),
        _ => ack(psn + noise.below(9) as i32 - 4, 0),
    }
}

fn step(both: &mut Lockstep, peer: &mut Peer) -> Outcome {
    if both.has_failed(0) || both.is_ahead || peer.posted == 0 {
        *peer = Peer::default();
        both.restart(0, |qp, noise| {
            let own = &mut qp.attributes;
            (own.retry_cnt, own.rnr_retry) = (noise.pick(&[1, 3, 7, 7]), noise.pick(&[1, 7, 7]));
            (own.max_rd_atomic, own.window) = (noise.pick(&[1, 2, 16]), 32);
        })?;
    }
    let has_room = both.sends < MOST_OPEN.min(both.s.probe.target.config.requests);
    let noise = &mut both.s.noise;
    let sent = if has_room && (both.sends == 0 || noise.one_in(3)) {
        let opcode = noise.pick(WrOpcode::ALL);
        let length = noise.length(MTU) * noise.pick(&[1, 1, 1, 9]);
        let fence = noise.one_in(8);
        let mut work = both.s.work(0, opcode, length);
        work.fence = fence;
        peer.posted += 1;
        both.post(work)?
    } else if peer.owed.is_empty() || noise.one_in(16) {
        // Longer than any RNR wait here, or than the ACK timeout too.
        let microseconds = noise.pick(&[1000, 70_000]);
        both.wait(microseconds)?
    } else {
        let lost = if noise.one_in(4) {
            noise.below(6) as usize
        } else {
            0
        };
        peer.owed.drain(..lost.min(peer.owed.len() - 1));
        let burst = match noise.below(4) {
            0 => wrong(noise, peer.owed[0].clone()),
            _ => Burst(peer.owed.drain(..1).collect()),
        };
        both.give(burst, false)?
    };
    for request in &sent.0 {
        peer.owed.retain(|it| it.psn() < request.psn());
        peer.owed.extend(answer(&mut both.s.noise, request).0);
    }
    Ok(())
}
