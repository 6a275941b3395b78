//! One running instance of a model.

use std::fs;
use std::path::{Path, PathBuf};

use crate::binding::Instance;
use crate::{Error, Model, Noise, Port};

/// Nanoseconds per cycle in wave files: cycle `n` starts at time `10 n`.
const PERIOD: u64 = 10;

/// A port of one model, looked up once by [`Simulator::signal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    index: usize,
    width: usize,
}

impl Signal {
    /// Its width in bits.
    pub fn width(self) -> usize {
        self.width
    }
}

/// An instance of a model with the clock `clk`.
///
/// In each cycle, set the inputs, [`settle`](Self::settle), read the outputs, and
/// [`tick`](Self::tick). Values are little-endian: bit 0 of byte 0 is bit 0 of the port.
pub struct Simulator {
    instance: Instance,
    model: Model,
    clock: Signal,
    cycle: u64,
    waves: PathBuf,
    /// The outputs that may change only on a clock edge, and their bytes after the last one.
    registered: Vec<Signal>,
    snapshot: Vec<u8>,
}

impl Simulator {
    pub(crate) fn new(model: Model, seed: u64, waves: Option<&Path>) -> Result<Self, Error> {
        let mut sim = Self {
            instance: Instance::new(model.library, seed),
            clock: lookup(&model, "clk")?,
            model,
            cycle: 0,
            waves: waves.map(Path::to_owned).unwrap_or_default(),
            registered: Vec::new(),
            snapshot: Vec::new(),
        };
        for index in 0..sim.ports().len() {
            if sim.ports()[index].is_input {
                sim.instance.port_mut(index).fill(0);
            }
        }
        if let Some(path) = waves {
            sim.instance.trace(path).map_err(Error::io(path))?;
        }
        Ok(sim)
    }

    /// The ports of the top module.
    pub fn ports(&self) -> &[Port] {
        self.model.ports()
    }

    /// The port called `name`.
    pub fn signal(&self, name: &str) -> Result<Signal, Error> {
        lookup(&self.model, name)
    }

    /// The Verilog name of a port.
    pub fn name(&self, signal: Signal) -> &str {
        &self.ports()[signal.index].name
    }

    /// The number of rising clock edges so far.
    pub fn cycle(&self) -> u64 {
        self.cycle
    }

    /// The bytes of a port.
    #[inline]
    pub fn bytes(&self, signal: Signal) -> &[u8] {
        self.instance.port(signal.index)
    }

    /// The low 128 bits of a port.
    #[inline]
    pub fn get(&self, signal: Signal) -> u128 {
        let bytes = self.bytes(signal).iter().take(16).rev();
        bytes.fold(0, |value, &byte| value << 8 | u128::from(byte))
    }

    /// Whether bit 0 of a port is set.
    #[inline]
    pub fn is_high(&self, signal: Signal) -> bool {
        self.bytes(signal)[0] & 1 == 1
    }

    /// Changes the bytes of an input. Bits above its width are dropped.
    #[inline]
    pub fn update(&mut self, signal: Signal, change: impl FnOnce(&mut [u8])) {
        let bytes = self.instance.port_mut(signal.index);
        change(bytes);
        // Verilator's code relies on the spare bits being zero.
        bytes[bytes.len() - 1] &= 0xff >> (bytes.len() * 8 - signal.width);
    }

    /// Sets an input to a value, cut or zero-extended to its width.
    #[inline]
    pub fn set(&mut self, signal: Signal, value: u128) {
        self.set_bytes(signal, &value.to_le_bytes());
    }

    /// Sets an input from bytes, cut or zero-extended to its width.
    #[inline]
    pub fn set_bytes(&mut self, signal: Signal, value: &[u8]) {
        self.update(signal, |bytes| {
            let (low, high) = bytes.split_at_mut(value.len().min(bytes.len()));
            low.copy_from_slice(&value[..low.len()]);
            high.fill(0);
        });
    }

    #[doc(hidden)]
    pub fn scramble(&mut self, signal: Signal, noise: &mut Noise) {
        self.update(signal, |bytes| noise.fill(bytes));
    }

    /// Makes [`settle`](Self::settle) fail when an output follows an input within a cycle.
    pub fn forbid_combinational_paths(&mut self) {
        let ports = self.ports().iter().enumerate();
        let outputs = ports.filter(|(_, port)| !port.is_input);
        self.registered = outputs
            .map(|(index, &Port { width, .. })| Signal { index, width })
            .collect();
        self.snapshot.clear();
    }

    /// Lowers the clock and lets the outputs follow the inputs.
    pub fn settle(&mut self) -> Result<(), Error> {
        self.eval(0, self.cycle * PERIOD)?;
        let mut before = self.snapshot.as_slice();
        for &signal in &self.registered {
            let now = self.bytes(signal);
            let Some(was) = before.split_off(..now.len()) else {
                break;
            };
            if was != now {
                return Err(self.violation(format!(
                    "{} changed between clock edges: a combinational path leads to it from an input",
                    self.name(signal)
                )));
            }
        }
        Ok(())
    }

    /// Raises the clock.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.eval(1, self.cycle * PERIOD + PERIOD / 2)?;
        self.cycle += 1;
        self.snapshot.clear();
        for signal in &self.registered {
            self.snapshot
                .extend_from_slice(self.instance.port(signal.index));
        }
        Ok(())
    }

    /// Moves any clock, for a design that has several. It counts no cycle, and writes no waves.
    #[doc(hidden)]
    pub fn edge(&mut self, clock: Signal, level: bool) -> Result<(), Error> {
        self.instance.port_mut(clock.index)[0] = level.into();
        self.instance.eval().map_err(|what| self.violation(what))
    }

    /// One whole cycle with the inputs as they are.
    pub fn step(&mut self) -> Result<(), Error> {
        self.settle()?;
        self.tick()
    }

    /// Holds `rst` high for some cycles.
    pub fn reset(&mut self, cycles: usize) -> Result<(), Error> {
        let reset = self.signal("rst")?;
        self.set(reset, 1);
        for _ in 0..cycles {
            // A design may hold its handshakes low with `rst` itself.
            self.snapshot.clear();
            self.step()?;
        }
        self.snapshot.clear();
        self.set(reset, 0);
        Ok(())
    }

    #[doc(hidden)]
    pub fn violation(&self, what: impl Into<String>) -> Error {
        Error::Violation {
            cycle: self.cycle,
            what: what.into(),
        }
    }

    fn eval(&mut self, clock: u8, time: u64) -> Result<(), Error> {
        self.instance.port_mut(self.clock.index)[0] = clock;
        let outcome = self.instance.eval();
        if let Err(cause) = self.instance.dump(time) {
            // Half a file would only keep the disk full.
            if fs::symlink_metadata(&self.waves).is_ok_and(|found| found.is_file()) {
                let _ = fs::remove_file(&self.waves);
            }
            return Err(Error::io(&self.waves)(cause));
        }
        outcome.map_err(|what| self.violation(what))
    }
}

fn lookup(model: &Model, name: &str) -> Result<Signal, Error> {
    let mut ports = model.ports().iter().enumerate();
    match ports.find(|(_, port)| port.name == name) {
        Some((index, &Port { width, .. })) => Ok(Signal { index, width }),
        None => Err(Error::Port(format!("{} has no port `{name}`", model.top))),
    }
}
