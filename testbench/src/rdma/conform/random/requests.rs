//! A peer whose requests are mostly right, and otherwise wrong in any way.

use ibforge_model::Transport;
use ibforge_model::port::Region;
use ibforge_model::rdma::{WorkRequest, WrOpcode};
use ibforge_sim::Noise;

use super::super::burst::{self, Burst, Sketch, bare};
use super::super::case::Run;
use super::super::dice::Dice;
use super::super::end::Outcome;
use super::super::script::{ADDRESS, KEY, LENGTH, MTU, VA};
use super::lockstep::{self, Lockstep};

const MOST_RECEIVES: usize = 2;
/// How far back a duplicate may come from.
const MEMORY: usize = 40;

/// What the peer has sent on each QP, and what it has yet to.
#[derive(Default)]
pub struct Peer([Vec<Sketch>; 4]);

pub fn run(run: &Run) -> Outcome {
    lockstep::run(run, step)
}

/// A key that may be invalidated, and of which little is asked.
const SPARE: u32 = 0x77;

fn step(both: &mut Lockstep, peer: &mut Peer) -> Outcome {
    let config = &both.s.probe.target.config;
    let qp = both.s.noise.pick(&[0, 0, 0, 0, 1, 2, 2, 3]) % both.s.wire.own.qps.len();
    if both.has_failed(qp) {
        peer.0[qp].clear();
        both.restart(qp, |qp, noise| {
            let access = &mut qp.attributes.access;
            [access.read, access.write, access.atomic] = [(); 3].map(|()| !noise.one_in(20));
            qp.attributes.min_rnr_timer = noise.below(32) as u8;
        })?;
    }
    if config.regions > 1 && both.s.noise.one_in(12) {
        let noise = &mut both.s.noise;
        let mut region = Region::new(SPARE, VA + noise.below(64), noise.below(3000), ADDRESS + 5);
        let access = &mut region.access;
        [access.read, access.write, access.atomic, access.persist] =
            [(); 4].map(|()| !noise.one_in(4));
        (region.pd, region.pinned) = (noise.one_in(6).into(), noise.one_in(6));
        both.set_region(config.regions - 1, region)?;
    }

    let own = both.s.qp(qp).clone();
    let expected = both.model.recv_psn(own.number).unwrap_or_default();
    let expected = expected.since(own.recv_psn.unwrap_or_default());
    let (known, noise) = (&mut peer.0[qp], &mut both.s.noise);
    known.drain(..known.len().saturating_sub(MEMORY));
    let taken = known.partition_point(|it| it.psn() < expected);
    if own.transport == Transport::Rc && taken > 0 && noise.one_in(6) {
        let duplicate = duplicate(noise, &known[..taken]);
        return both.give(duplicate, true).map(drop);
    }
    let mut rest = Burst(known[taken..].to_vec());
    if rest.0.is_empty() || own.transport != Transport::Rc || noise.one_in(25) {
        let work = work(noise, own.transport);
        let data = noise.bytes(work.message_len() as usize);
        rest = burst::request(&work, expected, &data, MTU).on(qp);
        known.truncate(taken);
        known.extend(rest.0.clone());
    }
    let count = if noise.one_in(3) {
        1 + noise.below(3) as usize
    } else {
        usize::MAX
    };
    rest.0.truncate(count);
    // An ACK that has not left yet may cover later packets, so only the last one asks.
    let (mut burst, flips) = (rest, noise.one_in(6));
    burst
        .0
        .last_mut()
        .into_iter()
        .for_each(|it| it.bth.ack_req ^= flips);
    if noise.one_in(4) {
        let index = noise.below(burst.0.len() as u64) as usize;
        let is_duplicate_possible = own.transport != Transport::Rc;
        spoil(noise, &mut burst.0[index], is_duplicate_possible);
        // What follows a packet that was taken after all could be a duplicate of it.
        burst.0.truncate(if is_duplicate_possible {
            usize::MAX
        } else {
            index + 1
        });
    }
    if own.transport == Transport::Ud {
        burst.0.retain(|it| matches!(it.bth.opcode.0, 4 | 5));
    }
    let length = noise.pick(&[2000, 2000, 2000, 300, 45]);
    let posts = !noise.one_in(4);
    let room = MOST_RECEIVES.min(config.requests / both.s.wire.own.qps.len());
    if posts && both.receives[qp] < room {
        both.receive(qp, length)?;
    }
    both.give(burst, false).map(drop)
}

fn work(noise: &mut Noise, transport: Transport) -> WorkRequest {
    use WrOpcode::*;
    let opcode = match transport {
        Transport::Rc => noise.pick(WrOpcode::ALL),
        Transport::Uc => noise.pick(&[Write, WriteImm, Send, SendImm]),
        _ => noise.pick(&[Send, SendImm]),
    };
    let length = match transport {
        Transport::Ud => noise.length(MTU).min(MTU),
        _ => noise.length(MTU),
    };
    let mut work = WorkRequest::new(0, Default::default(), opcode, 0, length);
    let at_end = LENGTH - u64::from(work.message_len());
    let anywhere = noise.below(2000);
    let offset = noise.pick(&[anywhere, anywhere, anywhere, 0, at_end]);
    let is_word = matches!(opcode, CompareSwap | FetchAdd | AtomicWrite);
    let key = if noise.one_in(8) { SPARE } else { KEY };
    work = work.remote(VA + if is_word { offset & !7 } else { offset }, key);
    (work.compare, work.swap_add, work.solicited) =
        (noise.below(2), noise.below(2), noise.one_in(2));
    work.imm = match opcode {
        SendInv => SPARE,
        Flush => noise.pick(&[1, 2, 3, 0x11, 0x12]),
        _ => noise.word() as u32,
    };
    work
}

/// A packet that has been taken. For a Read, it may ask for the rest from any response on.
fn duplicate(noise: &mut Noise, taken: &[Sketch]) -> Burst {
    let back = noise
        .below(taken.len() as u64)
        .min(noise.below(taken.len() as u64));
    let mut sketch = taken[taken.len() - 1 - back as usize].clone();
    if let (0x0C, Some(reth)) = (sketch.bth.opcode.0, &mut sketch.rest.reth) {
        let skipped = noise.below(reth.dma_len.div_ceil(MTU).into()) as u32;
        (reth.va, reth.dma_len) = (
            reth.va + u64::from(skipped * MTU),
            reth.dma_len - skipped * MTU,
        );
        sketch.bth.psn += skipped;
    }
    Burst(vec![sketch])
}

fn spoil(noise: &mut Noise, sketch: &mut Sketch, may_go_back: bool) {
    let bit = |noise: &mut Noise, bits| 1u64 << noise.below(bits);
    let (psn, rest) = (sketch.psn(), &mut sketch.rest);
    match noise.below(8) {
        0 | 1 => {
            let step = bit(noise, if may_go_back { 24 } else { 22 });
            sketch.bth.psn = (sketch.bth.psn + step as u32) & 0xFF_FFFF;
        }
        2 => {
            // Any opcode of a request, defined or not.
            let code = noise.below(26) as u8;
            let code = if code < 0x0D { code } else { code + 6 };
            let mut other = bare(code, psn).on(sketch.qp).0.remove(0);
            other.rest.reth = other.rest.reth.map(|blank| rest.reth.unwrap_or(blank));
            other.rest.payload = std::mem::take(&mut rest.payload);
            if !may_go_back || code < 0x0C {
                *sketch = other;
            }
        }
        3 => {
            let len = rest.payload.len() + noise.pick(&[0, 3, 5, 8, 260]);
            rest.payload = noise.bytes(len.saturating_sub(4));
        }
        4 => rest
            .reth
            .iter_mut()
            .for_each(|it| it.dma_len ^= bit(noise, 32) as u32),
        5 => {
            rest.reth
                .iter_mut()
                .for_each(|it| it.r_key ^= bit(noise, 32) as u32);
            rest.atomic_eth
                .iter_mut()
                .for_each(|it| it.r_key ^= bit(noise, 32) as u32);
            rest.ieth
                .iter_mut()
                .for_each(|it| it.r_key ^= bit(noise, 32) as u32);
        }
        _ => {
            let bits = noise.pick(&[4, 16, 64]);
            let step = bit(noise, bits);
            let step = noise.pick(&[step, step.wrapping_neg()]);
            rest.reth
                .iter_mut()
                .for_each(|it| it.va = it.va.wrapping_add(step));
            rest.atomic_eth
                .iter_mut()
                .for_each(|it| it.va = it.va.wrapping_add(step));
        }
    }
}
