//! Plays a NIC shell around a generated wrapper: its MAC, its host and its register bus.

use std::fs;
use std::path::Path;

use ibforge_sim::bench::{Bench, Handle, Pace, fields};
use ibforge_sim::lite::{Answer, Master, Transfer};
use ibforge_sim::stream::{Axis, Frame, Sink, Source};
use ibforge_sim::{Design, axi, bundle};

pub const WIRE: usize = 0;
pub const HOST: usize = 1;

pub struct Shell {
    bench: Bench,
    /// From the wire and from the host, and to them.
    sources: [Handle<Source>; 2],
    sinks: [Handle<Sink>; 2],
    registers: Handle<Master>,
}

impl Shell {
    /// `files` are in `dir`. Only a shell that can refuse received beats gives `to_host` pauses.
    pub fn new(dir: &Path, files: &[&str], shell: (&str, &str), to_host: Pace) -> Self {
        let read = |name: &&str| {
            (
                name.to_string(),
                fs::read_to_string(dir.join(name)).unwrap(),
            )
        };
        let files = files
            .iter()
            .map(read)
            .chain([(shell.0.into(), shell.1.into())]);
        let mut bench = Bench::start(&Design::from_files("bench", files), 5).unwrap();
        // Longer than a transfer takes to time out.
        bench.patience = 30_000;
        let [wire_in, host_in, wire_out, host_out] = ["wire_in", "host_in", "wire_out", "host_out"]
            .map(|name| {
                let stream = Axis::find(&bench.sim, name).unwrap();
                stream.with_sideband(&bench.sim, &format!("{name}_sideband"))
            });
        // No completion comes until a test asks for some.
        bench.set("mac_cpl_valid", 0).ok();
        let slow = Pace::pausing(30, 4);
        let registers = bench.lite_master("reg_", slow).unwrap();
        // OpenNIC's register bus has a clock of its own.
        if bench.sim.signal("axil_aclk").is_ok() {
            bench.run_on(registers, "axil_aclk").unwrap();
        }
        Self {
            sources: [
                bench.stream_source(wire_in, Pace::FULL),
                bench.stream_source(host_in, slow),
            ],
            sinks: [
                bench.stream_sink(wire_out, slow),
                bench.stream_sink(host_out, to_host),
            ],
            registers,
            bench,
        }
    }

    pub fn set(&mut self, name: &str, value: u128) {
        self.bench.set(name, value).unwrap();
    }

    pub fn get(&self, name: &str) -> u128 {
        self.bench.get(name).unwrap()
    }

    pub fn reset(&mut self) {
        self.bench.reset().unwrap();
    }

    /// A reset that lasts, as Corundum's does, and the time that OpenNIC's takes after it.
    pub fn hold_reset(&mut self) {
        self.set("rst", 1);
        self.idle(8);
        self.reset();
        self.idle(70);
    }

    /// Plays Corundum's DDR, on a clock of its own.
    pub fn ddr(&mut self) -> Handle<axi::Memory> {
        let setup = axi::Setup::new(9, Pace::pausing(30, 4));
        let memory = self.bench.memory("ddr_", setup).unwrap();
        self.bench.run_on(memory, "ddr_clk").unwrap();
        self.set("ddr_status", 1);
        memory
    }

    pub fn stored(&self, memory: Handle<axi::Memory>, address: u64, length: usize) -> Vec<u8> {
        self.bench[memory].contents.store.read(address, length)
    }

    /// One cycle. Returns the frames that have gone to the wire.
    pub fn step(&mut self) -> Vec<Frame> {
        self.bench.step().unwrap();
        let received = self.bench[self.sinks[WIRE]].received.drain(..);
        received.map(|(frame, _)| frame).collect()
    }

    /// Runs the clocks alone, since the outputs mean nothing until a reset has reached them.
    pub fn idle(&mut self, bus_cycles: usize) {
        let sim = &mut self.bench.sim;
        for level in [0, 1].repeat(bus_cycles) {
            if let Ok(clock) = sim.signal("axil_aclk").or(sim.signal("ddr_clk")) {
                sim.set(clock, level);
            }
            sim.step().unwrap();
        }
    }

    /// A write if there is `data`, else a read.
    pub fn transfer(&mut self, address: u32, data: Option<u32>) -> Answer {
        let transfer = data.map_or(Transfer::Read { address }, |data| {
            Transfer::write(address, data)
        });
        self.bench.transfer(self.registers, transfer).unwrap()
    }

    /// Plays a MAC that completes frames with these tags, and the host that takes completions.
    pub fn completions(&mut self, tags: &[u128]) -> Handle<bundle::Sink> {
        let slow = Pace::pausing(30, 4);
        let mac = self.bench.source("mac_cpl_", slow).unwrap();
        for &tag in tags {
            self.bench[mac].push(fields([("tag", tag)])).unwrap();
        }
        self.bench.sink("host_cpl_", slow).unwrap()
    }

    pub fn completed(&self, host: Handle<bundle::Sink>) -> Vec<u128> {
        self.bench[host]
            .received
            .iter()
            .map(|completion| completion["tag"])
            .collect()
    }

    pub fn push(&mut self, from: usize, frame: Frame) {
        self.bench[self.sources[from]].push(frame);
    }

    /// Runs the streams, holds them to the shells' rules, and returns what went to each end.
    pub fn drain(&mut self) -> [Vec<Frame>; 2] {
        self.bench.settle().unwrap();
        let from_mac = &self.bench[self.sources[WIRE]].sent;
        assert!(
            from_mac.iter().all(|timing| !timing.stalled.any()),
            "the MAC cannot wait"
        );
        self.sinks.map(|sink| {
            let received = self.bench[sink].received.drain(..);
            let frames = received.map(|(frame, timing)| {
                let has_gap =
                    timing.idled.middle || timing.idled.last && timing.first != timing.last;
                assert!(!has_gap, "tvalid falls inside a frame");
                frame
            });
            frames.collect()
        })
    }
}
