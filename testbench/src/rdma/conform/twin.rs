//! The model as an end: a peer for the hardware, its reference, and a subject to try the suite on.

use std::collections::VecDeque;
use std::path::Path;

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Qp, Region, Settings};
use ibforge_model::rdma::{
    ConnectRequest, Engine, Memory, MemoryError, ReceiveRequest, Status, WorkRequest,
};
use ibforge_model::{Format, Frame};
use ibforge_sim::Noise;
use ibforge_sim::axi::{Access, Contents, Response};

use super::end::{Bus, End, Outcome, Output, Subject};
use crate::dut::Target;
use crate::port::limits;

/// A simulated memory's bytes, faults and log, without its bus.
pub struct Ram {
    pub contents: Contents,
    noise: Noise,
}

impl Ram {
    fn access(&mut self, is_write: bool, address: u64, length: usize) -> Result<(), MemoryError> {
        let (faults, last) = (
            &self.contents.faults,
            address.wrapping_add(length as u64 - 1),
        );
        let mut ranges = faults.ranges.iter();
        let fails = ranges.any(|fault| {
            let applies = [fault.on_read, fault.on_write][usize::from(is_write)];
            applies && address < fault.addresses.end && fault.addresses.start <= last
        }) || faults.size.is_some_and(|size| last >= size)
            || self.noise.below(1_000_000) < u64::from(faults.per_million);
        self.contents.log.iter_mut().for_each(|log| {
            log.push(Access {
                cycle: 0,
                is_write,
                address,
                length,
                response: [Response::Okay, Response::SlaveError][usize::from(fails)],
            });
        });
        if fails { Err(MemoryError) } else { Ok(()) }
    }
}

impl Memory for Ram {
    fn read(&mut self, address: u64, data: &mut [u8]) -> Result<(), MemoryError> {
        self.access(false, address, data.len())?;
        data.copy_from_slice(&self.contents.store.read(address, data.len()));
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), MemoryError> {
        self.access(true, address, data.len())?;
        self.contents.store.write(address, data);
        Ok(())
    }
}

/// The model's engine for a configuration.
pub fn engine(target: &Target, settings: &Settings, seed: u64) -> Engine<Ram> {
    let ram = Ram {
        contents: Contents::default(),
        noise: Noise::new(seed),
    };
    Engine::new(
        settings.clone(),
        limits(target),
        target.options.clone(),
        ram,
    )
}

/// In each cycle it takes one frame and sends one.
struct Twin {
    engine: Engine<Ram>,
    format: Format,
    arriving: VecDeque<Vec<u8>>,
    leaving: VecDeque<Output>,
    has_bypass: bool,
    stalled: [bool; Bus::ALL.len()],
    cycle: u64,
    is_quiet: bool,
}

impl Twin {
    fn woken(&mut self) -> &mut Engine<Ram> {
        self.is_quiet = false;
        &mut self.engine
    }

    fn flows(&self, bus: Bus) -> bool {
        !self.stalled[bus as usize]
    }
}

impl End for Twin {
    fn post(&mut self, request: &WorkRequest) -> Outcome {
        self.woken().post(*request);
        Ok(())
    }

    fn post_undefined(&mut self, _: &WorkRequest, _: u8) -> Outcome<bool> {
        Ok(false)
    }

    fn post_receive(&mut self, request: &ReceiveRequest) -> Outcome {
        self.woken().post_receive(*request);
        Ok(())
    }

    fn connect(&mut self, request: &ConnectRequest) -> Outcome {
        self.woken().connect(*request);
        Ok(())
    }

    fn disconnect(&mut self, qp: QpNumber) -> Outcome {
        self.woken().disconnect(qp);
        Ok(())
    }

    fn offer(&mut self, _: Vec<u8>) -> bool {
        false
    }

    fn arrive(&mut self, frame: Vec<u8>) {
        self.is_quiet = false;
        self.arriving.push_back(frame);
    }

    fn output(&mut self) -> Option<Output> {
        if let Some(output) = self.leaving.pop_front() {
            return Some(output);
        }
        if self.flows(Bus::Completions)
            && let Some(completion) = self.engine.completion()
        {
            return Some(Output::Completion(completion));
        }
        let flows = self.flows(Bus::Events);
        flows.then(|| self.engine.event().map(|it| Output::Event(it.into())))?
    }

    fn memory(&mut self) -> &mut Contents {
        &mut self.engine.memory_mut().contents
    }

    fn set_time(&mut self, time_us: u32) {
        self.woken().set_time(time_us);
    }

    fn stall(&mut self, bus: Bus, is_stalled: bool) {
        (self.stalled[bus as usize], self.is_quiet) = (is_stalled, false);
    }

    fn step(&mut self) -> Outcome {
        (self.cycle, self.is_quiet) = (self.cycle + 1, true);
        if !self.flows(Bus::Memory) {
            return Ok(());
        }
        if let Some(bytes) = self.arriving.pop_front() {
            let frame = Frame::new(self.format, bytes);
            self.woken().receive(&frame);
            if self.has_bypass && self.engine.bypasses(&frame) {
                self.leaving.push_back(Output::Bypassed(frame.bytes));
            }
        }
        if self.flows(Bus::Wire)
            && let Some(frame) = self.engine.transmit()
        {
            let (bytes, is_spoiled) = (frame.bytes, false);
            self.leaving.push_back(Output::Frame { bytes, is_spoiled });
            self.is_quiet = false;
        }
        Ok(())
    }

    fn cycle(&self) -> u64 {
        self.cycle
    }

    fn has_timing(&self) -> bool {
        false
    }

    fn is_quiet(&self) -> bool {
        self.is_quiet
    }

    fn start_qp(&mut self, qp: &Qp) -> Outcome {
        self.woken().start(qp.clone());
        Ok(())
    }

    fn start_qp_without(&mut self, _: &Qp, _: &str) -> Outcome<bool> {
        Ok(false)
    }

    fn halt_qp(&mut self, qp: &Qp) -> Outcome {
        self.woken().halt(qp.number);
        Ok(())
    }

    fn set_region(&mut self, index: usize, region: Option<&Region>) -> Outcome {
        self.woken().set_region(index, region.copied());
        Ok(())
    }

    fn failure(&mut self, qp: QpNumber) -> Outcome<Option<Status>> {
        Ok(self.engine.failure(qp))
    }

    fn rate(&mut self, qp: QpNumber) -> Outcome<Option<f64>> {
        let bus = f64::from(self.engine.settings().congestion.bus_mbps);
        Ok(self.engine.rate(qp).map(|mbps| mbps / bus))
    }

    fn counters(&mut self) -> Outcome<Vec<(&'static str, u32)>> {
        Ok(self.engine.counters().iter().collect())
    }
}

/// The model of an engine of this configuration.
pub struct Model(pub Target);

impl Subject for Model {
    fn target(&self) -> &Target {
        &self.0
    }

    fn module(&self) -> &str {
        "model"
    }

    fn fingerprint(&self) -> String {
        String::new()
    }

    fn start(
        &self,
        settings: &Settings,
        seed: u64,
        _: bool,
        _: Option<&Path>,
    ) -> Outcome<Box<dyn End + '_>> {
        Ok(Box::new(Twin {
            engine: engine(&self.0, settings, seed),
            format: self.0.link.into(),
            arriving: VecDeque::new(),
            leaving: VecDeque::new(),
            has_bypass: self.0.has_bypass(),
            stalled: Default::default(),
            cycle: 0,
            is_quiet: false,
        }))
    }
}
