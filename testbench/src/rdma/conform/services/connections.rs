//! Connections in turn on one QP, between the engine and the model, over a cable that loses frames.

use ibforge_model::address::QpNumber;
use ibforge_model::mad::Mad;
use ibforge_model::port::{Listener, Network, Peer, Region};
use ibforge_model::rdma::{
    ConnectRequest, EventKind, PrivateData, ReceiveRequest, Status, WorkRequest, WrOpcode,
};
use ibforge_model::{Link, Transport};
use ibforge_sim::Noise;

use super::super::case::Run;
use super::super::dice::Dice;
use super::super::end::Outcome;
use super::super::probe::{Probe, Sent};
use super::super::twin::Model;
use super::super::{Body, Test};
use super::calls::PORT;
use super::scene::{PATIENCE, SHORT, wires};
use super::{has_cm, has_neighbours};

pub const TEST: Test = Test {
    name: "random.connections",
    rule: "One QP has connection after connection with the model, in either role and whatever is lost",
    body: Body::Random {
        body: run,
        share: 1000,
        per_job: 1000,
    },
    transport: Transport::Rc,
    applies: has_cm,
};

const FEWEST: usize = 3;
/// Of one connection. Each timer has more retries than that.
const MOST_LOST: u32 = 3;
const MOST_TIMEOUTS: u32 = 20;
const KEY: u32 = 0x1234;
/// Where each end has what it sends, and what it gets.
const SOURCE: u64 = 0x1000;
const SINK: u64 = 0x2000;

struct Pair<'a> {
    /// The engine, and the model.
    ends: [Probe<'a>; 2],
    qps: [QpNumber; 2],
    paths: [Peer; 2],
    noise: Noise,
    time: u32,
    losses_left: u32,
    /// The engine's communication ID and PSN in the present connection, and in the one before.
    openings: [Option<[u64; 2]>; 2],
    /// The model's last request in this connection.
    request: Option<Vec<u8>>,
}

impl Pair<'_> {
    fn carry(&mut self, side: usize, sent: Sent) {
        let mad = sent.packet.as_ref().and_then(Mad::of);
        let opening =
            mad.and_then(|it| Some([it.number("local_comm_id")?, it.number("starting_psn")?]));
        if side == 0 {
            self.openings[0] = opening.or(self.openings[0]);
        } else if sent
            .packet
            .is_some_and(|it| it.deth.is_none() && it.aeth.is_none())
        {
            self.request = Some(sent.bytes.clone());
        }
        if self.losses_left > 0 && self.noise.one_in(6) {
            self.losses_left -= 1;
        } else {
            self.ends[1 - side].end.arrive(sent.bytes);
        }
    }

    /// Runs both ends, and lets time pass whenever they are quiet.
    fn run_until(&mut self, what: &str, is_done: impl Fn(&[Probe; 2]) -> bool) -> Outcome {
        let mut timeouts = 0;
        while timeouts <= MOST_TIMEOUTS {
            let mut has_moved = false;
            for side in [0, 1] {
                let end = &mut self.ends[side];
                end.run(|it| !it.sent.is_empty() || !it.served.is_empty())?;
                end.accesses.clear();
                end.bypassed.clear();
                let frames: Vec<_> = end.served.drain(..).chain(end.sent.drain(..)).collect();
                has_moved |= !frames.is_empty();
                frames.into_iter().for_each(|sent| self.carry(side, sent));
            }
            if !has_moved && is_done(&self.ends) {
                return Ok(());
            }
            if !has_moved {
                (self.time, timeouts) = (self.time.wrapping_add(PATIENCE + 50), timeouts + 1);
                self.ends
                    .iter_mut()
                    .for_each(|it| it.end.set_time(self.time));
            }
        }
        Err(self.ends[0].breach(
            what,
            format!("it is not done after {MOST_TIMEOUTS} timeouts"),
        ))
    }

    /// Claims that an end has one event, and returns its private data.
    fn event(&mut self, side: usize, kind: EventKind) -> Outcome<PrivateData> {
        let events = std::mem::take(&mut self.ends[side].events);
        match events[..] {
            [event] if (event.kind, event.qp) == (kind, self.qps[side]) => Ok(event.private_data),
            _ => Err(self.ends[0].differs(
                format!("the events of end {side}"),
                format!("{events:?}"),
                kind,
            )),
        }
    }

    /// One end sends a message to the other.
    fn transfer(&mut self, side: usize, opcode: WrOpcode) -> Outcome {
        let length = self.noise.length(256);
        let data = self.noise.bytes(length as usize);
        self.ends[side].end.memory().store.write(SOURCE, &data);
        let receive = ReceiveRequest::new(1, self.qps[1 - side], SINK, length);
        self.ends[1 - side].end.post_receive(&receive)?;
        let work = WorkRequest::new(2, self.qps[side], opcode, SOURCE, length);
        self.ends[side].end.post(&work.remote(SINK, KEY))?;
        self.run_until("a message", |ends| {
            ends.iter().all(|it| !it.completions.is_empty())
        })?;
        let found = self
            .ends
            .each_mut()
            .map(|it| std::mem::take(&mut it.completions));
        let is_done = found.iter().all(
            |all| matches!(all[..], [it] if (it.status, it.length) == (Status::Success, length)),
        );
        let stored = self.ends[1 - side]
            .end
            .memory()
            .store
            .read(SINK, data.len());
        match (is_done, stored == data) {
            (false, _) => Err(self.ends[0].breach("a message", format!("it ended in {found:?}"))),
            (_, false) => Err(self.ends[0].breach("a message", "other bytes were stored")),
            _ => Ok(()),
        }
    }

    fn connection(&mut self, may_look_up: bool) -> Outcome {
        let caller = self.noise.below(2) as usize;
        let mut request = ConnectRequest::new(self.qps[caller], self.paths[caller], PORT);
        self.noise.fill(&mut request.private_data);
        if may_look_up && self.noise.one_in(3) {
            request.peer.mac = 0;
        }
        let (old_request, old_opening) = (self.request.take(), self.openings[0].take());
        self.openings[1] = old_opening;
        self.ends[caller].end.connect(&request)?;
        self.run_until("a connect", |ends| !ends[caller].events.is_empty())?;
        self.event(caller, EventKind::Connected)?;
        if let [Some(new), Some(old)] = self.openings
            && (new[0] == old[0] || new[1] == old[1])
        {
            return Err(self.ends[0].breach("a connection", "it has the last one's ID or PSN"));
        }
        old_request
            .into_iter()
            .for_each(|it| self.ends[0].end.arrive(it));

        self.transfer(caller, WrOpcode::Send)?;
        if *self.event(1 - caller, EventKind::Connected)? != request.private_data {
            return Err(self.ends[0].breach("a connect", "other private data arrived"));
        }
        self.transfer(1 - caller, WrOpcode::WriteImm)?;

        // Both may hang up at once.
        for side in self.noise.pick(&[&[0][..], &[1], &[0, 1]]) {
            self.ends[*side].end.disconnect(self.qps[*side])?;
        }
        self.run_until("a disconnect", |ends| {
            ends.iter().all(|it| !it.events.is_empty())
        })?;
        (0..2).try_for_each(|side| self.event(side, EventKind::Disconnected).map(drop))
    }
}

fn run(run: &Run) -> Outcome {
    let (target, mut noise) = (run.subject.target(), Noise::new(run.case.seed));
    let mut wires = wires(target, &mut noise);
    let wire = wires.swap_remove(noise.below(wires.len() as u64) as usize);
    let mut ports = [wire.own, wire.peer];
    let paths = ports.each_ref().map(|port| port.qps[0].peer);
    for port in &mut ports {
        port.qps.truncate(1);
        (port.qps[0].peer, port.qps[0].attributes.timeout) = (Peer::default(), SHORT);
        port.listeners = vec![Listener::new(PORT, vec![port.qps[0].number])];
        port.regions = vec![Region::new(KEY, SINK, 0x1000, SINK)];
        (port.cm.retries, port.arp.retries) = (7, 7);
    }
    let model = Model(target.clone());
    let mut pair = Pair {
        ends: [
            run.start(run.subject, &ports[0], 0)?.serving(),
            run.start(&model, &ports[1], 1)?.serving(),
        ],
        qps: ports.each_ref().map(|port| port.qps[0].number),
        paths,
        noise,
        time: u32::MAX - 3 * PATIENCE,
        losses_left: 0,
        openings: [None; 2],
        request: None,
    };
    // Time may jump by less than half of its range.
    for time in [pair.time / 3, pair.time / 3 * 2, pair.time] {
        pair.ends.iter_mut().for_each(|it| it.end.set_time(time));
        pair.run_until("the start", |_| true)?;
    }
    let may_look_up =
        has_neighbours(target) && target.link == Link::Roce && paths[0].network != Network::V1;
    let steps = &run.case.steps;
    let mut seeds = steps
        .iter()
        .copied()
        .chain(0..)
        .take(steps.len().max(FEWEST));
    let outcome = seeds.try_for_each(|seed| {
        pair.noise = Noise::new(run.case.seed ^ u64::from(seed));
        pair.losses_left = if run.case.faults { MOST_LOST } else { 0 };
        pair.connection(may_look_up)
    });
    let [engine, _] = pair.ends;
    run.hits.borrow_mut().push(engine.hits);
    outcome
}
