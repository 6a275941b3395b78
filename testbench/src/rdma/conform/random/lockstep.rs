//! An engine and the model, which get the same stimuli and must do the same.

use ibforge_model::port::{Qp, Region};
use ibforge_model::rdma::{Engine, WorkRequest};
use ibforge_model::{Frame, Operation, parse};
use ibforge_sim::Noise;

use super::super::burst::{Burst, Sketch};
use super::super::case::Run;
use super::super::end::Outcome;
use super::super::probe::Sent;
use super::super::script::{MTU, Script, renumber};
use super::super::twin::{self, Ram};
use crate::Error;

pub struct Lockstep<'a> {
    pub s: Script<'a>,
    pub model: Engine<Ram>,
    /// The last stimulus, for the report.
    pub story: String,
    /// How many sends are open, and how many receives on each QP.
    pub sends: usize,
    pub receives: [usize; 4],
    /// The first PSN that the model's QP #0 has never sent.
    fresh: i32,
    /// The engine has sent packets that the model has not, so only a restart brings them together.
    pub is_ahead: bool,
}

/// Runs `step` once for each step of the case, with the script's noise seeded for it.
pub fn run<T: Default>(run: &Run, step: fn(&mut Lockstep, &mut T) -> Outcome) -> Outcome {
    let s = Script::start(run)?;
    let mut model = twin::engine(run.subject.target(), &s.wire.own, 0);
    model.memory_mut().contents.store = s.mirror.clone();
    let mut both = Lockstep {
        s,
        model,
        story: String::new(),
        sends: 0,
        receives: [0; 4],
        fresh: 0,
        is_ahead: false,
    };
    let mut state = T::default();
    let outcome = run
        .case
        .steps
        .iter()
        .zip(1..)
        .try_for_each(|(&seed, number)| {
            both.s.noise = Noise::new(seed.into());
            let mut outcome = step(&mut both, &mut state);
            if let Err(Error::Disagreement(fault)) = &mut outcome {
                let what = fault.field.rsplit(", ").next().unwrap_or_default();
                fault.field = format!("in step {number}, after {}, {what}", both.story);
            }
            outcome
        });
    run.hits.borrow_mut().push(both.s.probe.hits);
    outcome
}

impl Lockstep<'_> {
    /// The model's next packets. A duplicate's answer may have any MSN.
    fn model_sends(&mut self, is_duplicate: bool) -> Vec<Sketch> {
        let mut sketches = Vec::new();
        while let Some(frame) = self.model.transmit() {
            let packet = parse(&frame, &self.s.probe.target.options).packet;
            let mut sketch = self
                .s
                .wire
                .sketch(&packet)
                .expect("the model keeps to its settings");
            (sketch.any_ack_req, sketch.any_msn) = (!sketch.is_response(), is_duplicate);
            sketches.push(sketch);
        }
        sketches
    }

    /// Compares all that the two have done, and returns their packets.
    fn compare(&mut self, mut sent: Vec<Sketch>) -> Outcome<Burst> {
        sent.extend(self.model_sends(false));
        let requests = sent.iter().filter(|it| !it.is_response());
        let asked = |it: &Sketch| {
            it.rest
                .reth
                .filter(|_| it.bth.opcode.operation() == Some(Operation::ReadRequest))
        };
        let span = |it: &Sketch| asked(it).map_or(1, |reth| reth.dma_len.div_ceil(MTU).max(1));
        let ends = requests.map(|it| it.psn() + span(it) as i32);
        self.fresh = ends.fold(self.fresh, i32::max);
        self.s.sees(Burst(sent.clone()))?;
        let completions: Vec<_> = std::iter::from_fn(|| self.model.completion()).collect();
        self.s.completes(&completions)?;
        let qps = &self.s.wire.own.qps;
        let index = |number| qps.iter().position(|qp| qp.number == number).unwrap_or(0);
        for completion in &completions {
            match completion.opcode.is_receive() {
                true => self.receives[index(completion.qp)] -= 1,
                false => self.sends -= 1,
            }
        }
        let events = std::iter::from_fn(|| self.model.event());
        let events: Vec<_> = events.map(|it| (index(it.qp), it.status)).collect();
        self.s.events(&events)?;
        self.s.mirror = self.model.memory().contents.store.clone();
        self.s.check().map(|()| Burst(sent))
    }

    /// The script has given out buffers since.
    fn share_memory(&mut self) {
        self.model.memory_mut().contents.store = self.s.mirror.clone();
    }

    pub fn give(&mut self, burst: Burst, is_duplicate: bool) -> Outcome<Burst> {
        let words: Vec<_> = burst.0.iter().map(Sketch::to_string).collect();
        self.story = format!("[{}]", words.join("; "));
        self.share_memory();
        let setbacks = self.setbacks();
        for sketch in &burst.0 {
            let frame = Frame::new(self.s.probe.target.link.into(), self.s.wire.frame(sketch).1);
            self.model.receive(&frame);
        }
        self.s.give(burst)?;
        if self.setbacks() > setbacks {
            self.forgive_new_packets();
        }
        let sent = self.model_sends(is_duplicate);
        self.compare(sent)
    }

    /// How often the model has gone back or failed.
    fn setbacks(&self) -> u32 {
        self.model.counters().get("resends") + self.model.counters().get("qp_errors")
    }

    /// A response that ends in a setback may first complete requests, which lets new packets out.
    fn forgive_new_packets(&mut self) {
        let is_new = |sent: &&Sent| {
            let sketch = sent
                .packet
                .as_ref()
                .and_then(|it| self.s.wire.sketch(it).ok());
            sketch.is_some_and(|it| !it.is_response() && it.psn() >= self.fresh)
        };
        let count = self.s.probe.sent.iter().take_while(is_new).count();
        self.s.probe.sent.drain(..count);
        self.is_ahead |= count > 0;
    }

    pub fn post(&mut self, work: WorkRequest) -> Outcome<Burst> {
        self.story = format!("a {} of {} bytes", work.opcode, work.length);
        self.share_memory();
        self.model.post(work);
        self.sends += 1;
        self.s.post(&[work])?;
        self.compare(Vec::new())
    }

    pub fn receive(&mut self, qp: usize, length: u32) -> Outcome {
        self.story = "a receive".into();
        let receive = self.s.receive(qp, length)?;
        self.share_memory();
        self.model.post_receive(receive);
        self.receives[qp] += 1;
        self.compare(Vec::new()).map(drop)
    }

    pub fn wait(&mut self, microseconds: u32) -> Outcome<Burst> {
        self.story = format!("{microseconds} µs");
        self.s.wait(microseconds)?;
        self.model.set_time(self.s.time);
        self.compare(Vec::new())
    }

    pub fn restart(&mut self, qp: usize, change: impl FnOnce(&mut Qp, &mut Noise)) -> Outcome {
        self.story = format!("a restart of QP #{qp}");
        let mut noise = self.s.noise.fork();
        self.s.restart_with(qp, |own| {
            renumber(own, &mut noise);
            change(own, &mut noise);
        })?;
        self.model.start(self.s.qp(qp).clone());
        if qp == 0 {
            (self.fresh, self.is_ahead) = (0, false);
        }
        self.compare(Vec::new()).map(drop)
    }

    pub fn set_region(&mut self, index: usize, region: Region) -> Outcome {
        self.story = format!("a change to region {index}");
        self.model.set_region(index, Some(region));
        self.s.set_region(index, Some(region))
    }

    pub fn has_failed(&self, qp: usize) -> bool {
        self.model.failure(self.s.qp(qp).number).is_some()
    }
}
