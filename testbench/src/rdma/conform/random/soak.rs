//! Two engines on a faulty cable, with memories that stall and fail.
//!
//! Each step of the case is one message. The [`Oracle`] says how it ends, the ledger holds each
//! completion against that, and [`Places`] holds each access to memory against the open requests.

use std::collections::HashMap;
use std::mem::take;

use ibforge_model::Transport;
use ibforge_model::address::QpNumber;
use ibforge_model::rdma::WorkRequest;
use ibforge_sim::Noise;
use ibforge_sim::cable::{Cable, Faults};

use super::super::case::Run;
use super::super::dice::Dice;
use super::super::end::{Bus, Outcome, Subject};
use super::super::probe::Probe;
use super::super::twin::Model;
use super::ledger::{Connection, Half, Phase};
use super::oracle::Oracle;
use super::places::Places;
use super::settings::settings;

/// Over the longest ACK timeout and RNR wait that the soak uses, in microseconds.
const LONG_JUMP: u64 = 70_000;
const SHORT_JUMP: u64 = 700;
/// No request takes so many cycles, or jumps of time, without any other completing meanwhile.
const LONGEST_WAIT: u64 = 1_000_000;
const MOST_JUMPS: u32 = 40;
pub struct Soak<'a> {
    pub ends: [Probe<'a>; 2],
    pub oracle: Oracle,
    pub places: [Places; 2],
    pub connections: Vec<Connection>,
    /// Each side's QP numbers, with their connections.
    numbers: [HashMap<QpNumber, usize>; 2],
    /// From each side.
    cables: [Cable; 2],
    pub noise: Noise,
    pub has_faults: bool,
    /// The sends and the receives that each side has open, and the most of either.
    pub open: [(usize, usize); 2],
    pub room: usize,
    /// The side and the connection of the next request, if the last one chose it.
    pub run: Option<(usize, usize)>,
    pub next_id: u32,
    /// Each UC and UD request, by its tag.
    pub unreliable: HashMap<u32, WorkRequest>,
    /// In microseconds. The second stands still during a jump that finds both engines quiet.
    pub time: u64,
    pub busy_time: u64,
    /// A bus that is held up, and for how many more cycles.
    stall: Option<(usize, Bus, u64)>,
}

pub fn with_itself(run: &Run) -> Outcome {
    soak(run, run.subject)
}

pub fn with_model(run: &Run) -> Outcome {
    soak(run, &Model(run.subject.target().clone()))
}

fn soak(run: &Run, far: &dyn Subject) -> Outcome {
    let (target, case) = (run.subject.target(), run.case);
    let mut noise = Noise::new(case.seed);
    let settings = settings(target, &mut noise);
    let mut ends = [
        run.start(run.subject, &settings[0], 0)?,
        run.start(far, &settings[1], 1)?,
    ];
    let rate = noise.pick(&[2000, 5000, 10_000, 20_000]) * u32::from(case.faults);
    for probe in &mut ends {
        probe.end.memory().faults.per_million =
            noise.pick(&[200, 1000, 3000]) * u32::from(case.faults);
    }
    let connection = |index: usize| Connection {
        halves: [0, 1].map(|side| Half::new(settings[side].qps[index].clone())),
        phase: Phase::Running,
        doom: None,
    };
    let mut soak = Soak {
        ends,
        oracle: Oracle::new(target, &settings),
        places: [(); 2].map(|()| Places::new(settings[0].regions.len())),
        connections: (0..settings[0].qps.len()).map(connection).collect(),
        numbers: [0, 1].map(|side| {
            settings[side]
                .qps
                .iter()
                .map(|qp| qp.number)
                .zip(0..)
                .collect()
        }),
        cables: [(); 2].map(|()| Cable::new(Faults::each(rate), noise.fork())),
        has_faults: case.faults,
        open: [(0, 0); 2],
        room: target.config.requests.min(noise.pick(&[24, 100, 256])),
        run: None,
        next_id: 0,
        unreliable: HashMap::new(),
        time: 0,
        busy_time: 0,
        stall: None,
        noise,
    };
    let outcome = soak.run(&case.steps, case.pauses);
    let [near, far] = soak.ends.map(|probe| probe.hits);
    let mut hits = run.hits.borrow_mut();
    hits.push(near);
    // The model's hits say nothing of the hardware.
    hits.extend((case.test == "random.soak").then_some(far));
    outcome
}

impl Soak<'_> {
    fn run(&mut self, steps: &[u32], pauses: bool) -> Outcome {
        // The time wraps early in the run.
        for _ in 0..3 {
            self.pass((u64::from(u32::MAX) - 2 * LONG_JUMP) / 3)?;
            self.ends
                .iter_mut()
                .try_for_each(|probe| probe.run(|_| false))?;
        }
        let (mut posted, mut waited, mut jumps) = (0, 0, 0);
        loop {
            if posted < steps.len() && self.post(steps[posted], posted + 1 == steps.len())? {
                posted += 1;
            }
            if pauses {
                self.stall_at_random();
            }
            let has_completed = self.step(0)? | self.step(1)?;
            (waited, jumps) = if has_completed {
                (0, 0)
            } else {
                (waited + 1, jumps)
            };
            if self.stall.is_none() && self.ends.iter().all(|probe| probe.end.is_quiet()) {
                self.cables.iter_mut().for_each(Cable::flush);
                if self.deliver(0) | self.deliver(1) | self.recover(true)? {
                    continue;
                }
                if posted == steps.len() && self.open.iter().all(|open| open.0 == 0) {
                    return self.finish();
                }
                jumps += 1;
                self.pass(if jumps % 2 == 1 {
                    SHORT_JUMP
                } else {
                    LONG_JUMP
                })?;
            } else if self.ends[0].end.cycle().is_multiple_of(256) {
                self.recover(false)?;
            }
            if waited > LONGEST_WAIT || jumps > MOST_JUMPS {
                return Err(self.hang());
            }
        }
    }

    fn hang(&self) -> crate::Error {
        let halves = self
            .connections
            .iter()
            .flat_map(|it| it.halves.iter().zip(0..));
        let mut open = halves
            .filter_map(|(half, side): (&Half, usize)| Some((side, half.sends.front()?.work)));
        match open.next() {
            Some((side, work)) => {
                let what = format!(
                    "{} {:#x} of QP {} never completes",
                    work.opcode, work.id, work.qp
                );
                self.ends[side].breach("hang", what)
            }
            None => self.ends[0].breach("hang", "a QP in error does not flush its receives"),
        }
    }

    fn pass(&mut self, microseconds: u64) -> Outcome {
        self.time += microseconds;
        for side in [0, 1] {
            self.ends[side].end.set_time(self.time as u32);
            (0..self.connections.len()).try_for_each(|index| self.post_receives(side, index))?;
        }
        Ok(())
    }

    fn stall_at_random(&mut self) {
        match &mut self.stall {
            Some((side, bus, 0)) => {
                self.ends[*side].end.stall(*bus, false);
                self.stall = None;
            }
            Some((.., left)) => *left -= 1,
            None if self.noise.one_in(4000) => {
                let (side, bus) = (self.noise.below(2) as usize, self.noise.pick(&Bus::ALL));
                self.ends[side].end.stall(bus, true);
                self.stall = Some((side, bus, self.noise.below(1500)));
            }
            None => {}
        }
    }

    pub fn connection(&self, side: usize, number: QpNumber) -> Outcome<usize> {
        let index = self.numbers[side].get(&number).copied();
        index
            .ok_or_else(|| self.ends[side].breach("a QP number", format!("{number} is not in use")))
    }

    /// One cycle of one side. Says whether anything completed.
    fn step(&mut self, side: usize) -> Outcome<bool> {
        self.ends[side].step()?;
        let bus_bytes = self.ends[side].target.bus_bytes() as u64;
        for access in take(&mut self.ends[side].accesses) {
            let noted = self.places[side].note(&access, bus_bytes);
            if let Some(index) = noted.map_err(|what| self.ends[side].breach("memory", what))? {
                self.connections[index].halves[side].memory_has_failed = true;
            }
        }
        for event in take(&mut self.ends[side].events) {
            let index = self.connection(side, event.qp)?;
            let connection = &mut self.connections[index];
            if connection.halves[side]
                .event
                .replace(event.status)
                .is_some()
            {
                return Err(
                    self.ends[side].breach("an event", format!("QP {} fails twice", event.qp))
                );
            }
            if connection.phase == Phase::Running {
                connection.phase = Phase::Failing;
            }
        }
        let completions = take(&mut self.ends[side].completions);
        for &completion in &completions {
            self.complete(side, self.connection(side, completion.qp)?, completion)?;
        }
        while let Some(sent) = self.ends[side].sent.pop_front() {
            sent.packet
                .iter()
                .try_for_each(|packet| self.watch(side, packet))?;
            self.cables[side].push(sent.bytes);
            self.deliver(side);
            if self.noise.one_in(8) {
                let is_jump = self.has_faults && self.noise.one_in(1000);
                let microseconds = if is_jump { 5000 } else { 8 };
                self.busy_time += microseconds;
                self.pass(microseconds)?;
            }
        }
        Ok(!completions.is_empty())
    }

    fn deliver(&mut self, from: usize) -> bool {
        let frames = std::iter::from_fn(|| self.cables[from].pop());
        frames
            .map(|frame| self.ends[1 - from].end.arrive(frame))
            .count()
            > 0
    }

    fn finish(&mut self) -> Outcome {
        for side in [0, 1] {
            let reliable = self
                .connections
                .iter()
                .filter(|it| it.halves[0].qp.transport == Transport::Rc);
            if let Some(receive) = reliable.flat_map(|it| &it.halves[side].receives).next() {
                let what = format!(
                    "receive {:#x} of QP {} never completes",
                    receive.request.id, receive.request.qp
                );
                return Err(self.ends[side].breach("hang", what));
            }
            for address in self.places[side].all.keys().copied().collect::<Vec<_>>() {
                self.check_place(side, address, "memory at the end")?;
            }
            let Faults {
                drop,
                repeat,
                reorder,
                corrupt,
            } = self.cables[side].struck;
            for (bin, count) in [
                ("dropped", drop),
                ("repeated", repeat),
                ("reordered", reorder),
                ("corrupted", corrupt),
            ] {
                self.ends[0].hits.add("soak", bin, count.into());
            }
        }
        Ok(())
    }
}
