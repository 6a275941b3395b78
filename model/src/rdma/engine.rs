//! A port with a transport around it.

use std::collections::{BTreeMap, VecDeque};

use super::context::{Context, lacks_mac};
use super::queue_pair::QueuePair;
use super::regions::Regions;
use super::services::{self, Desk, Order, Services};
use super::{
    Completion, ConnectRequest, Event, EventKind, Memory, ReceiveRequest, Status, WcOpcode,
    WorkRequest,
};
use crate::address::{Psn, QpNumber};
use crate::fabric::LinkState;
use crate::port::{Counters, Limits, Port, Qp, Region, Settings};
use crate::{Frame, Link, Opcode, Operation, Options, Packet, Transport, Verdict, emit, parse};

#[derive(Clone, Debug)]
struct Entry {
    qp: Qp,
    state: QueuePair,
    /// It is among those that take turns to send.
    is_awake: bool,
    /// It has failed by itself, and the services have not been told.
    is_newly_failed: bool,
}

/// An RDMA engine in software, with its memory. It takes any number of requests.
#[derive(Clone, Debug)]
pub struct Engine<M> {
    port: Port,
    memory: M,
    regions: Regions,
    qps: BTreeMap<QpNumber, Entry>,
    turns: VecDeque<QpNumber>,
    /// In microseconds. Its low bits are the time that was last set.
    now: u64,
    /// No timer ends before this.
    quiet_until: u64,
    completions: VecDeque<Completion>,
    events: VecDeque<Event>,
    services: Services,
    /// The frames of the services.
    outbox: VecDeque<Frame>,
}

impl<M: Memory> Engine<M> {
    /// An engine that has been reset and then given `settings`, at time 0.
    pub fn new(settings: Settings, mut limits: Limits, options: Options, memory: M) -> Self {
        limits.services.neighbours &= settings.link == Link::Roce;
        limits.services.congestion &= settings.link == Link::Roce;
        let qps = settings.qps.clone();
        let mut engine = Self {
            regions: Regions::new(&settings.regions),
            port: Port::new(settings, limits, options),
            memory,
            qps: BTreeMap::new(),
            turns: VecDeque::new(),
            now: 0,
            quiet_until: u64::MAX,
            completions: VecDeque::new(),
            events: VecDeque::new(),
            services: Services::default(),
            outbox: VecDeque::new(),
        };
        engine.port.expect_cnps();
        engine.port.managed.answers_all = true;
        for qp in qps {
            match qp.awaits_connection(&limits) {
                true => engine.start(qp),
                false => engine.add(qp),
            }
        }
        engine
    }

    fn add(&mut self, qp: Qp) {
        let is_supported = matches!(qp.transport, Transport::Rc | Transport::Uc | Transport::Ud);
        if is_supported && self.port.options().transports.contains(&qp.transport) {
            let entry = Entry {
                state: QueuePair::new(&qp),
                is_awake: false,
                is_newly_failed: false,
                qp,
            };
            self.qps.insert(entry.qp.number, entry);
        }
    }

    /// Its settings, with each QP as it was last started and the regions that it began with.
    pub fn settings(&self) -> &Settings {
        self.port.settings()
    }

    /// Its memory.
    pub fn memory(&self) -> &M {
        &self.memory
    }

    /// Its memory. A buffer is the engine's from its request to its completion.
    pub fn memory_mut(&mut self) -> &mut M {
        &mut self.memory
    }

    /// The port's counters, and those of the hardware's blocks `RDMA` and `SERVED`.
    pub fn counters(&self) -> &Counters {
        self.port.counters()
    }

    /// Runs `act` on a QP, if there is one, and notes what that leads to.
    fn with<T>(
        &mut self,
        number: QpNumber,
        act: impl FnOnce(&mut QueuePair, &mut Context) -> T,
    ) -> Option<T> {
        let entry = self.qps.get_mut(&number)?;
        let Entry { qp, state, .. } = entry;
        let congestion = &self.port.settings().congestion;
        let was_sound = state.failure.is_none();
        let mut cx = Context {
            qp,
            mtu: self.port.path_mtu(Some(qp)).bytes() as u32,
            now: self.now,
            is_throttled: self.services.is_throttled(congestion, self.now, number),
            port: &mut self.port,
            memory: &mut self.memory,
            regions: &mut self.regions,
            completions: &mut self.completions,
        };
        let outcome = act(state, &mut cx);
        // Only `halt` gives that cause.
        let cause = state
            .failure
            .filter(|&it| was_sound && it != Status::WrFlushErr);
        if let Some(cause) = cause {
            cx.count("qp_errors");
            let event = Event::new(EventKind::QpError, number, cause);
            self.events.push_back(event);
            entry.is_newly_failed = true;
        }
        self.quiet_until = self.quiet_until.min(state.deadline().unwrap_or(u64::MAX));
        Some(outcome)
    }

    /// Runs `act` on the services, and does what they ask for.
    fn serve(&mut self, act: impl FnOnce(&mut Services, &mut Desk)) {
        let mut desk = Desk {
            port: &mut self.port,
            now: self.now,
            orders: Vec::new(),
            outbox: &mut self.outbox,
        };
        act(&mut self.services, &mut desk);
        for order in desk.orders {
            match order {
                Order::Start(qp) => self.restart(qp),
                Order::Halt(qp) => self.flush(qp),
                Order::Wake(qp) => self.wake(qp),
                Order::Tell(event) => self.events.push_back(*event),
                Order::Address(number, mac) => {
                    if let Some(entry) = self.qps.get_mut(&number) {
                        entry.qp.peer.mac = mac;
                        self.port.set_qp(entry.qp.clone());
                    }
                    self.wake(number);
                }
            }
        }
    }

    fn wake(&mut self, number: QpNumber) {
        if let Some(entry) = self.qps.get_mut(&number)
            && !std::mem::replace(&mut entry.is_awake, true)
        {
            self.turns.push_back(number);
        }
    }

    fn refuse(&mut self, id: u32, qp: QpNumber, opcode: WcOpcode) {
        self.port.count_one("completions");
        let completion = Completion::new(id, qp, opcode, Status::LocQpOpErr);
        self.completions.push_back(completion);
    }

    /// Takes a work request. One that is wrong completes with an error.
    pub fn post(&mut self, request: WorkRequest) {
        if self.qps.get(&request.qp).is_some_and(|entry| entry.qp.send) {
            self.port.count_one("send_accepted");
            self.with(request.qp, |state, cx| state.post(cx, request));
            self.wake(request.qp);
        } else {
            self.port.count_one("send_refused");
            self.refuse(request.id, request.qp, request.opcode.completion());
        }
    }

    /// Takes a receive request.
    pub fn post_receive(&mut self, request: ReceiveRequest) {
        let posted = self.with(request.qp, |state, cx| state.post_receive(cx, request));
        if posted.is_none() {
            self.refuse(request.id, request.qp, WcOpcode::Recv);
        }
    }

    /// Takes a frame from the wire, and gives the port's verdict on it. That is `BadVl` if the link's
    /// state keeps it out.
    pub fn receive(&mut self, frame: &Frame) -> Verdict {
        let parsed = parse(frame, self.port.options());
        if !self.port.lets_in(&parsed) {
            return Verdict::BadVl;
        }
        let (verdict, delivery) = self.port.admit(&parsed);
        let (packet, cnp) = (&parsed.packet, Opcode::cnp(self.settings().link));
        match delivery {
            None if verdict == Verdict::NotRdma => {
                self.serve(|it, desk| it.take_frame(desk, &frame.bytes));
            }
            None => {}
            Some((_, sender)) if self.port.is_for_agents(packet) => {
                let reply = self.port.answer(packet, sender);
                self.serve(|_, desk| _ = reply.map(|reply| desk.queue(emit(&reply))));
            }
            Some((QpNumber::GENERAL_SERVICES, sender)) => {
                self.serve(|it, desk| it.take_management(desk, packet, sender));
            }
            Some((number, _)) if packet.bth.is_some_and(|bth| bth.opcode == cnp) => {
                self.serve(|it, desk| it.take_cnp(desk, number));
            }
            Some((number, sender)) => {
                self.serve(|it, desk| it.watch(desk, number, packet));
                self.with(number, |state, cx| state.receive(cx, packet, sender));
                self.wake(number);
            }
        }
        verdict
    }

    /// Whether a frame from the wire is for the bypass: it is not RoCE, and no service keeps it.
    pub fn bypasses(&self, frame: &Frame) -> bool {
        parse(frame, self.port.options()).verdict == Verdict::NotRdma
            && !services::keep(&self.port, &frame.bytes)
    }

    /// The next frame for the wire. The services go first, then QPs take turns, and memory is read
    /// only now. There is none while a pause frame holds.
    pub fn transmit(&mut self) -> Option<Frame> {
        if self.services.is_paused(self.now) {
            return None;
        }
        while self.outbox.is_empty() {
            let number = self.turns.pop_front()?;
            if let Some(packet) = self.take_turn(number) {
                self.turns.push_back(number);
                if self.port.lets_out(&packet) {
                    return Some(emit(&packet));
                }
                continue;
            }
            if let Some(entry) = self.qps.get_mut(&number) {
                entry.is_awake = false;
                // Only now, so that a NAK leaves before the DREQ.
                if std::mem::take(&mut entry.is_newly_failed) {
                    self.serve(|it, desk| it.mourn(desk, number));
                }
            }
        }
        self.outbox.pop_front()
    }

    fn take_turn(&mut self, number: QpNumber) -> Option<Packet> {
        let Entry { qp, state, .. } = self.qps.get(&number)?;
        if lacks_mac(&self.port, qp) {
            let peer = state.is_busy().then_some(qp.peer)?;
            self.serve(|it, desk| it.seek(desk, number, &peer));
            return None;
        }
        let packet = self.with(number, QueuePair::transmit)??;
        let operation = packet.bth?.opcode.operation();
        if !matches!(
            operation?,
            Operation::Acknowledge | Operation::AtomicAcknowledge
        ) {
            let (congestion, len) = (&self.port.settings().congestion, packet.payload.len());
            self.services.spend(congestion, self.now, number, len);
        }
        Some(packet)
    }

    /// Moves the clock forward to `time_us`, which wraps, and lets the timers run out.
    pub fn set_time(&mut self, time_us: u32) {
        self.now += u64::from(time_us.wrapping_sub(self.now as u32));
        self.port.managed.set_time(self.now);
        self.serve(Services::tick);
        if self.now < self.quiet_until {
            return;
        }
        self.quiet_until = u64::MAX;
        let timed = self.qps.values().filter(|it| it.state.deadline().is_some());
        for number in timed.map(|entry| entry.qp.number).collect::<Vec<_>>() {
            self.with(number, QueuePair::tick);
            self.wake(number);
        }
    }

    /// The state of an InfiniBand link.
    pub fn link_state(&self) -> LinkState {
        self.port.link_state()
    }

    /// Tells the link layer whether the PHY is up, as it is at first.
    pub fn set_phy(&mut self, is_up: bool) {
        self.port.set_phy(is_up);
    }

    /// The time at which the next timer runs out, if one is running.
    pub fn deadline(&self) -> Option<u32> {
        let deadlines = self.qps.values().filter_map(|it| it.state.deadline());
        let congestion = &self.settings().congestion;
        let deadlines = deadlines.chain(self.services.deadline(congestion, self.now));
        deadlines.min().map(|time| time as u32)
    }

    /// The oldest completion that has not been taken.
    pub fn completion(&mut self) -> Option<Completion> {
        self.completions.pop_front()
    }

    /// The oldest event that has not been taken.
    pub fn event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Why a QP is in error, if it is. After [`halt`](Self::halt) that is `WrFlushErr`.
    pub fn failure(&self, qp: QpNumber) -> Option<Status> {
        self.qps.get(&qp)?.state.failure
    }

    /// The PSN that a connected QP expects, once it expects one.
    pub fn recv_psn(&self, qp: QpNumber) -> Option<Psn> {
        self.qps.get(&qp)?.state.recv_psn()
    }

    /// The rate of a QP that DCQCN has limited, in Mb/s.
    pub fn rate(&self, qp: QpNumber) -> Option<f64> {
        self.services.mbps(&self.settings().congestion, qp)
    }

    /// Calls a peer's port. An event tells what comes of it.
    pub fn connect(&mut self, request: ConnectRequest) {
        self.serve(|it, desk| it.connect(desk, &request));
    }

    /// Ends a QP's connection, or its call. An event tells when it is free.
    pub fn disconnect(&mut self, qp: QpNumber) {
        self.serve(|it, desk| it.disconnect(desk, qp));
    }

    /// Puts a QP in error, which flushes its work and ends its connection.
    pub fn halt(&mut self, qp: QpNumber) {
        self.flush(qp);
        self.serve(|it, desk| it.mourn(desk, qp));
    }

    fn flush(&mut self, qp: QpNumber) {
        self.with(qp, |state, cx| state.stop(cx, Status::WrFlushErr));
    }

    /// Adds a QP, or starts the one of this number again from its first PSNs.
    ///
    /// Posted receives stay. Sends that are still open are flushed, and then the receives too.
    /// A connection that it had is forgotten.
    pub fn start(&mut self, mut qp: Qp) {
        if qp.awaits_connection(self.port.limits()) {
            (qp.send, qp.receive) = (false, false);
        }
        self.services.forget(qp.number);
        self.restart(qp);
    }

    fn restart(&mut self, qp: Qp) {
        self.port.set_qp(qp.clone());
        self.with(qp.number, |state, cx| state.restart(cx, &qp));
        let earlier = self.qps.remove(&qp.number);
        let number = qp.number;
        self.add(qp);
        if let (Some(earlier), Some(entry)) = (earlier, self.qps.get_mut(&number)) {
            (entry.state, entry.is_awake) = (earlier.state, earlier.is_awake);
        }
    }

    /// Rewrites or empties an entry of the region table. Returns whether the table has that entry.
    pub fn set_region(&mut self, index: usize, region: Option<Region>) -> bool {
        let exists = index < self.port.limits().regions;
        if exists {
            self.regions.set(index, region);
        }
        exists
    }
}
