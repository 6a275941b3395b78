//! The Verilog as an end.

use std::path::Path;

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Qp, Region, Settings};
use ibforge_model::rdma::{ConnectRequest, ReceiveRequest, Status, WorkRequest};
use ibforge_sim::Noise;
use ibforge_sim::axi::{self, Contents, Order};
use ibforge_sim::bench::Pace;
use ibforge_sim::stream::Frame;

use super::dice::Dice;
use super::end::{Bus, End, Outcome, Output, Subject};
use crate::dut::Target;
use crate::port::program_qp;
use crate::rdma::{Device, EngineDut, Setup, signals};

/// Each bus has a pace of its own, so that now one and now another is the slowest.
fn pausing(seed: u64) -> Setup {
    let mut noise = Noise::new(seed).fork();
    let mut pace = |is_sink: bool| {
        let mut pace = noise.pick(&[
            Pace::FULL,
            Pace::FULL,
            Pace::pausing(10, 3),
            Pace::pausing(40, 2),
            Pace::pausing(2, 40),
        ]);
        pace.waits_for_valid = is_sink && noise.one_in(6);
        pace
    };
    let mut memory = axi::Setup::default();
    (memory.aw, memory.w, memory.ar) = (pace(true), pace(true), pace(true));
    (memory.b, memory.r) = (pace(false), pace(false));
    let mut setup = Setup {
        seed,
        requests: pace(false),
        rx: pace(false),
        tx: pace(true),
        completions: pace(true),
        events: pace(true),
        memory,
        is_bare: false,
    };
    setup.memory.latency = noise.pick(&[1, 2, 7, 30, 100]);
    setup.memory.depth = noise.pick(&[2, 8, 1024, 1024]);
    setup.memory.order = noise.pick(&[Order::Any, Order::DataFirst, Order::AddressFirst]);
    setup
}

impl Subject for EngineDut {
    fn target(&self) -> &Target {
        &self.target
    }

    fn module(&self) -> &str {
        &self.module
    }

    fn fingerprint(&self) -> String {
        EngineDut::fingerprint(self)
    }

    fn start(
        &self,
        settings: &Settings,
        seed: u64,
        pauses: bool,
        waves: Option<&Path>,
    ) -> Outcome<Box<dyn End + '_>> {
        let calm = Setup {
            seed,
            ..Setup::default()
        };
        let setup = if pauses { pausing(seed) } else { calm };
        Ok(Box::new(Device::start(self, settings, setup, waves)?))
    }
}

impl End for Device<'_> {
    fn post(&mut self, request: &WorkRequest) -> Outcome {
        Device::post(self, request)
    }

    fn post_undefined(&mut self, request: &WorkRequest, opcode: u8) -> Outcome<bool> {
        let mut values = signals::of_work(request);
        values.insert("opcode".into(), opcode.into());
        self.post_fields(values).map(|()| true)
    }

    fn post_receive(&mut self, request: &ReceiveRequest) -> Outcome {
        Device::post_receive(self, request)
    }

    fn connect(&mut self, request: &ConnectRequest) -> Outcome {
        Device::connect(self, request)
    }

    fn disconnect(&mut self, qp: QpNumber) -> Outcome {
        Device::disconnect(self, qp)
    }

    fn offer(&mut self, frame: Vec<u8>) -> bool {
        let source = self.bypass_in();
        source.map(|it| it.push(Frame::new(frame))).is_some()
    }

    fn arrive(&mut self, frame: Vec<u8>) {
        self.rx().sent.clear();
        Device::arrive(self, frame);
    }

    fn output(&mut self) -> Option<Output> {
        let frame = self.sent().map(|(frame, _)| Output::Frame {
            bytes: frame.data,
            is_spoiled: frame.error,
        });
        frame
            .or_else(|| self.completions.pop_front().map(Output::Completion))
            .or_else(|| self.events.pop_front().map(|it| Output::Event(it.into())))
            .or_else(|| {
                Some(Output::Bypassed(
                    self.bypass_out()?.received.pop_front()?.0.data,
                ))
            })
    }

    fn memory(&mut self) -> &mut Contents {
        &mut Device::memory(self).contents
    }

    fn set_time(&mut self, time_us: u32) {
        self.time_us = time_us;
    }

    fn stall(&mut self, bus: Bus, is_stalled: bool) {
        match bus {
            Bus::Memory => Device::memory(self).stalled = is_stalled,
            Bus::Wire => self.tx().stalled = is_stalled,
            Bus::Completions => self.stall_completions(is_stalled),
            Bus::Events => self.stall_events(is_stalled),
        }
    }

    fn step(&mut self) -> Outcome {
        Device::step(self)
    }

    fn cycle(&self) -> u64 {
        Device::cycle(self)
    }

    fn has_timing(&self) -> bool {
        true
    }

    fn is_quiet(&self) -> bool {
        Device::is_quiet(self)
    }

    fn start_qp(&mut self, qp: &Qp) -> Outcome {
        self.set_qp(qp)
    }

    fn start_qp_without(&mut self, qp: &Qp, register: &str) -> Outcome<bool> {
        let (map, limits) = (&self.dut.registers, self.dut.limits());
        let block = map.block("qp").expect("every engine has it");
        let left_out = block.registers.iter().find(|it| it.name == register);
        let left_out = left_out.map(|it| block.address(limits.qp_index(qp.number), it));
        let mut writes = program_qp(map, &limits, qp)?;
        writes.retain(|&(address, _)| Some(address) != left_out);
        self.write(&writes).map(|()| true)
    }

    fn halt_qp(&mut self, qp: &Qp) -> Outcome {
        Device::halt_qp(self, qp)
    }

    fn set_region(&mut self, index: usize, region: Option<&Region>) -> Outcome {
        Device::set_region(self, index, region)
    }

    fn is_region_valid(&mut self, index: usize) -> Outcome<Option<bool>> {
        let block = self.dut.registers.block("region");
        let block = block.expect("every engine has it");
        let register = block.registers.iter().find(|it| it.name == "validity");
        let value = register.map(|it| self.read(block.address(index, it)));
        Ok(value.transpose()?.map(|it| it & 1 == 1))
    }

    fn failure(&mut self, qp: QpNumber) -> Outcome<Option<Status>> {
        let state = self.read_qp(qp, "state")?;
        // A cause that means nothing is reported as one that no test expects.
        let cause = Status::from_code(state as u8).unwrap_or(Status::Success);
        Ok((state >> 31 == 1).then_some(cause))
    }

    fn rate(&mut self, qp: QpNumber) -> Outcome<Option<f64>> {
        let parts = self.read_qp(qp, "rate")?;
        Ok((parts != 0).then(|| f64::from(parts) / 65_536.0))
    }

    fn counters(&mut self) -> Outcome<Vec<(&'static str, u32)>> {
        Device::counters(self)
    }
}
