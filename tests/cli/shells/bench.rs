//! Plays a NIC shell around a generated wrapper: its MAC, its host and its register bus.

use std::fs;
use std::path::Path;

use ibforge_sim::axis::{AxisSink, AxisSource, Ports};
use ibforge_sim::stream::{Frame, Pace, Sink, Source};
use ibforge_sim::{Design, Noise, Simulator};

pub const WIRE: usize = 0;
pub const HOST: usize = 1;

pub struct Bench {
    pub sim: Simulator,
    /// From the wire and from the host.
    pub sources: [AxisSource; 2],
    sinks: [AxisSink; 2],
    /// What went to the wire and to the host.
    pub seen: [Vec<Frame>; 2],
    noise: Noise,
}

impl Bench {
    /// `files` are in `dir`. Only a shell that can refuse received beats gives `to_host` pauses.
    pub fn new(dir: &Path, files: &[&str], bench: (&str, &str), to_host: Pace) -> Self {
        let read = |name: &&str| {
            (
                name.to_string(),
                fs::read_to_string(dir.join(name)).unwrap(),
            )
        };
        let files = files
            .iter()
            .map(read)
            .chain([(bench.0.into(), bench.1.into())]);
        let sim = Design::from_files("bench", files)
            .build()
            .unwrap()
            .start(5, None)
            .unwrap();
        let ports = |name: &str| {
            let ports = Ports::find(&sim, name).unwrap();
            ports.with_sideband(&sim, &format!("{name}_sideband"))
        };
        let slow = Pace::pausing(30, 4);
        let mut bench = Self {
            sources: [
                AxisSource::new(ports("wire_in"), Pace::FULL, Noise::new(1)),
                AxisSource::new(ports("host_in"), slow, Noise::new(2)),
            ],
            sinks: [
                AxisSink::new(ports("wire_out"), slow, Noise::new(3)),
                AxisSink::new(ports("host_out"), to_host, Noise::new(4)),
            ],
            seen: Default::default(),
            noise: Noise::new(5),
            sim,
        };
        for name in [
            "awvalid",
            "wvalid",
            "arvalid",
            "accept",
            "wire_in_tvalid",
            "host_in_tvalid",
        ] {
            bench.set(name, 0);
        }
        bench
    }

    pub fn set(&mut self, name: &str, value: u128) {
        self.sim.set(self.sim.signal(name).unwrap(), value);
    }

    pub fn get(&self, name: &str) -> u128 {
        self.sim.get(self.sim.signal(name).unwrap())
    }

    /// One cycle of the register bus, which in OpenNIC has a slower clock with no fixed phase.
    /// Returns the values of `names` at its rising edge.
    pub fn bus_cycle<const N: usize>(&mut self, names: [&str; N]) -> [u128; N] {
        self.sim.settle().unwrap();
        let values = names.map(|name| self.get(name));
        if self.sim.signal("axil_aclk").is_err() {
            self.sim.tick().unwrap();
            return values;
        }
        for level in [1, 0] {
            self.set("axil_aclk", level);
            for _ in 0..=self.noise.below(2) {
                self.sim.step().unwrap();
            }
        }
        values
    }

    pub fn idle(&mut self, bus_cycles: usize) {
        (0..bus_cycles).for_each(|_| _ = self.bus_cycle([]));
    }

    /// A write if there is `data`, else a read. Returns the response and the word read.
    pub fn transfer(&mut self, address: u32, data: Option<u32>) -> (u128, u32) {
        self.set("address", address.into());
        self.set("wdata", data.unwrap_or(0).into());
        let (offers, answer): (&[_], _) = match data {
            Some(_) => (&["awvalid", "wvalid"], ["bvalid", "bresp"]),
            None => (&["arvalid"], ["rvalid", "rresp"]),
        };
        offers.iter().for_each(|offer| self.set(offer, 1));
        for _ in 0..10_000 {
            let accepts = self.noise.below(2);
            self.set("accept", accepts.into());
            let was_offering = offers.iter().any(|offer| self.get(offer) == 1);
            let [aw, w, ar, valid, response, word] = self.bus_cycle([
                "awready", "wready", "arready", answer[0], answer[1], "rdata",
            ]);
            for (offer, taken) in [("awvalid", aw), ("wvalid", w), ("arvalid", ar)] {
                self.set(offer, self.get(offer) & !taken);
            }
            assert!(
                !(valid == 1 && was_offering),
                "a response before its request"
            );
            if valid == 1 && accepts == 1 {
                return (response, word as u32);
            }
        }
        panic!("the transfer at {address:#x} never ends");
    }

    /// Runs the streams, and holds them to the shells' rules.
    pub fn run(&mut self, cycles: usize) {
        for _ in 0..cycles {
            self.sources
                .iter_mut()
                .for_each(|source| source.drive(&mut self.sim));
            self.sinks
                .iter_mut()
                .for_each(|sink| sink.drive(&mut self.sim));
            self.sim.settle().unwrap();
            assert_eq!(self.get("wire_in_tready"), 1, "the MAC cannot wait");
            for (sink, valid) in self
                .sinks
                .iter()
                .zip(["wire_out_tvalid", "host_out_tvalid"])
            {
                assert!(
                    !sink.is_mid_packet() || self.get(valid) == 1,
                    "{valid} falls inside a frame"
                );
            }
            self.sources
                .iter_mut()
                .for_each(|source| _ = source.sample(&self.sim));
            for (sink, seen) in self.sinks.iter_mut().zip(&mut self.seen) {
                sink.sample(&self.sim).unwrap();
                seen.extend(sink.pop().map(|(frame, _)| frame));
            }
            self.sim.tick().unwrap();
        }
    }
}
