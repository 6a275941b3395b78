//! One engine, with a test as its user, its peer and its clock.
//!
//! Each stimulus runs the engine until it is quiet. All that it did then must be claimed before the
//! next one: each packet, completion, event and changed byte. So a test states the whole behaviour.

use std::fmt::{Debug, Display};
use std::panic::Location;

use ibforge_model::Transport;
use ibforge_model::address::Psn;
use ibforge_model::port::{Qp, Region};
use ibforge_model::rdma::{ReceiveRequest, WorkRequest, WrOpcode};
use ibforge_sim::Noise;
use ibforge_sim::axi::{Fault, Store};

use super::burst::{Burst, nothing};
use super::case::Run;
use super::compare::{self, Difference};
use super::dice::Dice;
use super::end::{Bus, Outcome};
use super::network::joined;
use super::probe::Probe;
use super::wire::Wire;

pub const MTU: u32 = 256;
/// Region #0. Early in it, a carry goes far up in both of its addresses.
pub const KEY: u32 = 0xA5C3_961E;
pub const VA: u64 = 0x7E5A_3FFF_FFFF_FE00;
pub const ADDRESS: u64 = 0xB6D2_FFFF_FFFF_FD00;
pub const LENGTH: u64 = 0x8000;
/// The buffers of requests follow each other from here.
const BUFFERS: u64 = 0x492D_7FFF_FFFF_FC00;

/// In cycles. No bus pauses for as long.
const LONGEST_PAUSE: u32 = 128;

/// The QPs, after #0. The last two are RC too in an engine that lacks their transport.
pub const OTHER: usize = 1;
pub const UC: usize = 2;
pub const UD: usize = 3;

pub struct Script<'a> {
    pub probe: Probe<'a>,
    pub wire: Wire,
    pub noise: Noise,
    /// What memory should hold.
    pub mirror: Store,
    pub time: u32,
    next_buffer: u64,
}

impl<'a> Script<'a> {
    pub fn start(run: &Run<'a>) -> Outcome<Self> {
        let (target, mut noise) = (run.subject.target(), Noise::new(run.case.seed));
        let has = |transport| target.options.transports.contains(&transport);
        let transports = [Transport::Rc, Transport::Rc, Transport::Uc, Transport::Ud];
        let transports = transports.map(|it| if has(it) { it } else { Transport::Rc });
        let count = transports.len().min(target.config.qps);
        let [mut own, peer] = joined(target, &mut noise, &transports[..count]);
        own.qps.iter_mut().for_each(|qp| renumber(qp, &mut noise));
        own.regions = vec![Self::first_region()];
        let probe = run.start(run.subject, &own, 0)?;
        Ok(Self::new(probe, Wire { own, peer }, noise))
    }

    pub fn first_region() -> Region {
        Region::new(KEY, VA, LENGTH, ADDRESS)
    }

    pub fn new(probe: Probe<'a>, wire: Wire, noise: Noise) -> Self {
        let mut script = Self {
            probe,
            wire,
            mirror: Store::default(),
            time: 0,
            next_buffer: BUFFERS,
            noise,
        };
        script.fill(ADDRESS - 256, LENGTH as u32 + 512);
        script
    }

    #[track_caller]
    pub fn judge(&self, what: &str, difference: Option<Difference>) -> Outcome {
        let Some((found, expected)) = difference else {
            return Ok(());
        };
        let caller = Location::caller();
        let file = caller.file().rsplit("conform/").next().unwrap_or_default();
        let what = format!("at {file}:{}, {what}", caller.line());
        Err(self.probe.differs(what, found, expected))
    }

    #[track_caller]
    pub fn equal<T: PartialEq + Debug>(&self, what: &str, found: T, expected: T) -> Outcome {
        let difference = (format!("{found:?}"), format!("{expected:?}"));
        self.judge(what, (found != expected).then_some(difference))
    }

    #[track_caller]
    pub fn require(&self, holds: bool, rule: &str, otherwise: impl Display) -> Outcome {
        self.judge(
            rule,
            (!holds).then(|| (otherwise.to_string(), String::new())),
        )
    }

    pub fn qp(&self, qp: usize) -> &Qp {
        &self.wire.own.qps[qp]
    }

    pub fn mtu(&self, qp: usize) -> u32 {
        self.qp(qp).mtu.unwrap_or(self.wire.own.mtu).bytes() as u32
    }

    // Memory.

    pub fn poke(&mut self, address: u64, bytes: &[u8]) {
        self.probe.end.memory().store.write(address, bytes);
        self.mirror.write(address, bytes);
    }

    pub fn fill(&mut self, address: u64, len: u32) -> Vec<u8> {
        let bytes = self.noise.bytes(len as usize);
        self.poke(address, &bytes);
        bytes
    }

    /// A fresh buffer at any alignment, with random bytes in and around it.
    pub fn buffer(&mut self, len: u32) -> u64 {
        let (start, filled) = (self.next_buffer, len.min(1 << 18) + 512);
        self.fill(start, filled);
        self.next_buffer += u64::from(filled);
        start + 128 + self.noise.below(128)
    }

    pub fn bytes(&self, address: u64, len: u32) -> Vec<u8> {
        self.mirror.read(address, len as usize)
    }

    /// Claims that the engine has stored these.
    pub fn stored(&mut self, address: u64, bytes: &[u8]) {
        self.mirror.write(address, bytes);
    }

    /// Lets these bytes be anything.
    pub fn undefined(&mut self, address: u64, len: u32) {
        let found = self.probe.end.memory().store.read(address, len as usize);
        self.stored(address, &found);
    }

    /// Claims that the last stimulus led to no access at all.
    #[track_caller]
    pub fn untouched(&self) -> Outcome {
        let access = self.probe.accesses.first();
        self.require(access.is_none(), "memory", format!("there was {access:x?}"))
    }

    /// From now on these bytes alone fail.
    pub fn break_memory(&mut self, address: u64, len: u64, on_read: bool, on_write: bool) {
        let addresses = address..address + len;
        self.probe.end.memory().faults.ranges = vec![Fault {
            addresses,
            on_read,
            on_write,
        }];
    }

    // Stimuli.

    /// Fails if anything is unclaimed.
    #[track_caller]
    pub fn check(&mut self) -> Outcome {
        self.sees(nothing())?;
        let served = self.probe.served.front();
        self.judge(
            "what the services sent",
            served.map(|it| (it.to_string(), "nothing".into())),
        )?;
        let bypassed = self.probe.bypassed.first();
        self.judge(
            "the bypass",
            bypassed.map(|it| (hex::encode(it), "nothing".into())),
        )?;
        self.completes(&[])?;
        self.events(&[])?;
        let store = &self.probe.end.memory().store;
        let difference = compare::memories(store, &self.mirror);
        self.probe.accesses.clear();
        self.judge("memory", difference)
    }

    pub fn settle(&mut self) -> Outcome {
        self.probe.run(|_| false)
    }

    /// Queues packets, and runs nothing.
    pub fn queue(&mut self, burst: &Burst) {
        for sketch in &burst.0 {
            let (packet, frame) = self.wire.frame(sketch);
            self.probe.hits.packet(&packet, false);
            self.probe.end.arrive(frame);
        }
    }

    /// The peer sends these, back to back.
    #[track_caller]
    pub fn give(&mut self, burst: Burst) -> Outcome {
        self.check()?;
        self.queue(&burst);
        self.settle()
    }

    #[track_caller]
    pub fn ask(&mut self, burst: Burst, answer: Burst) -> Outcome {
        self.give(burst)?;
        self.sees(answer)
    }

    /// A signaled request with a buffer of its own, and random bits in all that it does not need.
    pub fn work(&mut self, qp: usize, opcode: WrOpcode, length: u32) -> WorkRequest {
        let (address, noise) = (self.buffer(length.max(8)), &mut self.noise);
        let own = &self.wire.own.qps[qp];
        let mut work = WorkRequest::new(noise.word() as u32, own.number, opcode, address, length)
            .remote(noise.word(), noise.word() as u32);
        (work.imm, work.solicited) = (noise.word() as u32, noise.one_in(2));
        (work.compare, work.swap_add) = (noise.word(), noise.word());
        if opcode == WrOpcode::FetchAdd {
            work.compare = 0;
        }
        if own.transport == Transport::Ud {
            (work.peer, work.q_key) = (own.peer, own.q_key);
        }
        work
    }

    #[track_caller]
    pub fn post(&mut self, work: &[WorkRequest]) -> Outcome {
        self.check()?;
        work.iter().try_for_each(|it| self.probe.end.post(it))?;
        self.settle()
    }

    /// Posts a receive with a buffer of its own.
    #[track_caller]
    pub fn receive(&mut self, qp: usize, length: u32) -> Outcome<ReceiveRequest> {
        let (id, address) = (self.noise.word() as u32, self.buffer(length));
        let receive = ReceiveRequest::new(id, self.qp(qp).number, address, length);
        self.post_receive(&receive).map(|()| receive)
    }

    #[track_caller]
    pub fn post_receive(&mut self, receive: &ReceiveRequest) -> Outcome {
        self.check()?;
        self.probe.end.post_receive(receive)?;
        self.settle()
    }

    #[track_caller]
    pub fn wait(&mut self, microseconds: u32) -> Outcome {
        self.check()?;
        self.time = self.time.wrapping_add(microseconds);
        self.probe.end.set_time(self.time);
        self.settle()
    }

    #[track_caller]
    pub fn stall(&mut self, bus: Bus, is_stalled: bool) -> Outcome {
        self.check()?;
        self.probe.end.stall(bus, is_stalled);
        // The engine looks as quiet as it was until the bus has ended any pause of its own.
        (0..LONGEST_PAUSE).try_for_each(|_| self.probe.step())?;
        self.settle()
    }

    /// Starts a QP again with new PSNs, after a change to its settings.
    #[track_caller]
    pub fn restart_with(&mut self, qp: usize, change: impl FnOnce(&mut Qp)) -> Outcome {
        self.check()?;
        let own = &mut self.wire.own.qps[qp];
        renumber(own, &mut self.noise);
        change(own);
        self.probe.end.start_qp(own)?;
        self.settle()
    }

    #[track_caller]
    pub fn restart(&mut self, qp: usize) -> Outcome {
        self.restart_with(qp, |_| {})
    }

    #[track_caller]
    pub fn halt(&mut self, qp: usize) -> Outcome {
        self.check()?;
        self.probe.end.halt_qp(&self.wire.own.qps[qp])?;
        self.settle()
    }

    #[track_caller]
    pub fn set_region(&mut self, index: usize, region: Option<Region>) -> Outcome {
        self.check()?;
        self.probe.end.set_region(index, region.as_ref())?;
        self.settle()
    }
}

/// New first PSNs, which are often just before the wrap.
pub fn renumber(qp: &mut Qp, noise: &mut Noise) {
    let mut psn = || match noise.one_in(2) {
        true => Psn(0xFF_FFFF - noise.below(5) as u32),
        false => Psn(noise.below(1 << 24) as u32),
    };
    (qp.send_psn, qp.recv_psn) = (psn(), Some(psn()));
}
