//! A requester and a responder that keep the rules, on a path that loses packets on either side
//! of a capture point. They share no code with the monitor that judges them.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;

use crate::trace::{MTU, Step};

/// In microseconds.
const TIMEOUT: u64 = 5000;
const RNR_CODE: u64 = 0x2A;
const RNR_WAIT: u64 = 320;
const WINDOW: u64 = 24;
const OPEN_READS: usize = 4;

/// The chances, for each packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub lost_before: f64,
    pub lost_after: f64,
    pub missed: f64,
    pub unready: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Send,
    Write,
    Read,
    Atomic,
}

/// What the requester has to send at one PSN. Each PSN of a Read has the Read of the rest.
#[derive(Clone, Copy)]
struct Slot {
    step: Step,
    kind: Kind,
    starts: bool,
    /// The PSN after its message.
    end: u64,
    ack_req: bool,
}

impl Slot {
    fn wants_data(&self) -> bool {
        matches!(self.kind, Kind::Read | Kind::Atomic)
    }
}

enum Event {
    Turn,
    Passes(Step),
    Arrives(Step),
}

/// The requests and responses that went some way.
#[derive(Default, Debug)]
pub struct Truth {
    pub steps: Vec<Step>,
    pub lost: u64,
    pub missed: u64,
    pub messages: u64,
    pub bytes: u64,
}

pub struct Peers {
    rng: Rng,
    weather: Weather,
    /// The responder is like Linux's Soft-RoCE, and otherwise like its qib driver.
    is_rxe: bool,
    /// From the requester to the capture point, and from there to the responder.
    delays: [u64; 2],
    now: u64,
    events: BTreeMap<(u64, u64), Event>,
    serial: u64,
    captured_at: u64,
    truth: Truth,
    first_psn: u64,
    slots: Vec<Slot>,

    cursor: u64,
    sent: u64,
    done: u64,
    deadline: u64,
    resumes: u64,
    has_rewound: bool,

    expected: u64,
    msn: u64,
    is_silent: bool,
    saved: HashMap<u64, u64>,
}

fn place(starts: bool, ends: bool) -> &'static str {
    [["middle", "last"], ["first", "only"]][usize::from(starts)][usize::from(ends)]
}

impl Peers {
    pub fn run(seed: u64, weather: Weather) -> Truth {
        let mut rng = Rng::with_seed(seed);
        let mut peers = Self {
            weather,
            is_rxe: rng.bool(),
            delays: [(); 2].map(|()| rng.u64(0..12)),
            first_psn: [0, 0xFF_FFE0, rng.u64(0..1 << 24)][rng.usize(0..3)],
            rng,
            now: 0,
            events: BTreeMap::new(),
            serial: 0,
            captured_at: 0,
            truth: Truth::default(),
            slots: Vec::new(),
            cursor: 0,
            sent: 0,
            done: 0,
            deadline: TIMEOUT,
            resumes: 0,
            has_rewound: false,
            expected: 0,
            msn: 0,
            is_silent: false,
            saved: HashMap::new(),
        };
        if peers.rng.bool() {
            let reads = OPEN_READS as u64;
            peers.truth.steps.push(Step {
                reads,
                ..Step::new("cm", peers.first_psn)
            });
        }
        let kinds = [Kind::Send, Kind::Write, Kind::Read, Kind::Atomic];
        let kinds = [&kinds[..], &kinds[..2], &kinds[2..3]][peers.rng.usize(0..3)];
        for _ in 0..30 {
            let kind = kinds[peers.rng.usize(0..kinds.len())];
            peers.post(kind);
        }
        peers.schedule(0, Event::Turn);
        while let Some(((now, _), event)) = peers.events.pop_first() {
            peers.now = now;
            match event {
                Event::Turn => peers.turn(),
                Event::Passes(step) => peers.pass(step),
                Event::Arrives(step) if is_response(&step) => peers.complete(step),
                Event::Arrives(step) => peers.respond(step),
            }
        }
        peers.truth
    }

    fn post(&mut self, kind: Kind) {
        let longest = [8, MTU, 6 * MTU][self.rng.usize(0..3)];
        let total = if kind == Kind::Atomic {
            0
        } else {
            self.rng.u64(0..=longest)
        };
        let (start, count) = (self.slots.len() as u64, total.div_ceil(MTU).max(1));
        for n in 0..count {
            let (left, ends) = (total - n * MTU, n + 1 == count);
            let (name, len) = match kind {
                Kind::Send => (format!("send_{}", place(n == 0, ends)), left.min(MTU)),
                Kind::Write => (format!("write_{}", place(n == 0, ends)), left.min(MTU)),
                Kind::Read => ("read_request".into(), 0),
                Kind::Atomic => ("fetch_add".into(), 0),
            };
            let (va, fill) = ((start << 16) + n * MTU, start + n);
            self.slots.push(Slot {
                step: Step {
                    len,
                    dma: left,
                    va,
                    fill,
                    ..Step::new(&name, start + n)
                },
                kind,
                starts: n == 0,
                end: start + count,
                ack_req: ends || self.rng.f64() < 0.2,
            });
        }
        self.truth.messages += 1;
        self.truth.bytes += total;
    }

    fn schedule(&mut self, after: u64, event: Event) {
        self.serial += 1;
        self.events.insert((self.now + after, self.serial), event);
    }

    fn send(&mut self, step: Step) {
        match self.rng.f64() < self.weather.lost_before {
            true => self.truth.lost += 1,
            false => self.schedule(
                self.delays[usize::from(is_response(&step))],
                Event::Passes(step),
            ),
        }
    }

    fn pass(&mut self, step: Step) {
        if self.rng.f64() < self.weather.missed {
            self.truth.missed += 1;
        } else {
            let after = self.now - std::mem::replace(&mut self.captured_at, self.now);
            self.truth.steps.push(Step {
                psn: step.psn + self.first_psn,
                after,
                ..step
            });
        }
        match self.rng.f64() < self.weather.lost_after {
            true => self.truth.lost += 1,
            false => self.schedule(
                self.delays[usize::from(!is_response(&step))],
                Event::Arrives(step),
            ),
        }
    }

    /// The requester sends a packet if it may.
    fn turn(&mut self) {
        if self.done == self.slots.len() as u64 {
            return;
        }
        self.schedule(4, Event::Turn);
        if self.now >= self.deadline {
            self.go_back();
        }
        self.cursor = self.cursor.max(self.done);
        let Some(&slot) = self.slots.get(self.cursor as usize) else {
            return;
        };
        let open = &self.slots[self.done as usize..self.cursor as usize];
        let reads = open
            .iter()
            .filter(|own| own.wants_data() && own.step.psn + 1 == own.end);
        let is_held = slot.wants_data() && reads.count() >= OPEN_READS;
        if self.now >= self.resumes && self.cursor < self.done + WINDOW && !is_held {
            self.cursor = if slot.wants_data() {
                slot.end
            } else {
                self.cursor + 1
            };
            self.sent = self.sent.max(self.cursor);
            self.send(slot.step);
        }
    }

    fn go_back(&mut self) {
        (self.cursor, self.deadline, self.has_rewound) = (self.done, self.now + TIMEOUT, true);
    }

    /// The requester takes a response.
    fn complete(&mut self, step: Step) {
        if !(self.done..self.sent).contains(&step.psn) {
            return;
        }
        let (before, is_ack) = (self.done, step.syndrome < 0x20);
        while self.done < step.psn && !self.slots[self.done as usize].wants_data() {
            self.done += 1;
        }
        let has_data = step.opcode != Step::new("ack", 0).opcode;
        let fits = self.done == step.psn && has_data == self.slots[self.done as usize].wants_data();
        self.done += u64::from(is_ack && fits);
        if self.done > before {
            (self.deadline, self.has_rewound) = (self.now + TIMEOUT, false);
        }
        if step.syndrome == RNR_CODE {
            self.go_back();
            self.resumes = self.now + RNR_WAIT;
        } else if !is_ack || (!fits && !self.has_rewound) {
            self.go_back();
        }
    }

    fn acknowledge(&mut self, psn: u64, syndrome: u64) {
        self.send(Step {
            syndrome,
            msn: self.msn,
            ..Step::new("ack", psn)
        });
    }

    fn respond(&mut self, step: Step) {
        let (psn, slot) = (step.psn, self.slots[step.psn as usize]);
        if psn > self.expected {
            if !std::mem::replace(&mut self.is_silent, true) {
                self.acknowledge(self.expected, 0x60);
            }
            return;
        }
        let is_new = psn == self.expected;
        if is_new && slot.kind == Kind::Send && slot.starts && self.rng.f64() < self.weather.unready
        {
            self.is_silent = !self.is_rxe;
            return self.acknowledge(psn, RNR_CODE);
        }
        if is_new {
            self.expected = if slot.wants_data() { slot.end } else { psn + 1 };
            self.msn += u64::from(self.expected == slot.end);
            self.is_silent = false;
        }
        let msn = self.msn;
        match slot.kind {
            Kind::Read => {
                for own in psn..slot.end {
                    let starts = own == psn && (slot.starts || !self.is_rxe);
                    let name = format!("read_response_{}", place(starts, own + 1 == slot.end));
                    let len = self.slots[own as usize].step.dma.min(MTU);
                    self.send(Step {
                        len,
                        msn,
                        ..Step::new(&name, own)
                    });
                }
            }
            Kind::Atomic => {
                let value = *self.saved.entry(psn).or_insert(self.now);
                self.send(Step {
                    value,
                    msn,
                    ..Step::new("atomic_ack", psn)
                });
            }
            _ if is_new && slot.ack_req => self.acknowledge(psn, 0x1F),
            _ if !is_new && (slot.ack_req || self.is_rxe) => {
                let accepted = &self.slots[..self.expected as usize];
                let latest = accepted.iter().rposition(|own| own.kind != Kind::Read);
                self.acknowledge(latest.unwrap() as u64, 0x1F);
            }
            _ => {}
        }
    }
}

fn is_response(step: &Step) -> bool {
    step.opcode.operation().is_some_and(|own| own.is_response())
}
