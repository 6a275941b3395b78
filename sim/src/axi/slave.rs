//! The memory as a driver of a bench.

use super::contents::Contents;
use super::reads::Reads;
use super::setup::Setup;
use super::writes::Writes;
use crate::bench::{Bench, Driver, Handle};
use crate::{Error, Simulator};

pub struct Memory {
    pub contents: Contents,
    /// It takes nothing more and starts no response.
    pub stalled: bool,
    setup: Setup,
    reads: Reads,
    writes: Writes,
}

impl Memory {
    /// Whether every access that the master has begun has been answered.
    pub fn is_idle(&self) -> bool {
        self.reads.is_idle() && self.writes.is_idle()
    }
}

impl Driver for Memory {
    fn drive(&mut self, sim: &mut Simulator) {
        self.reads.drive(sim, &self.setup, self.stalled);
        self.writes
            .drive(sim, &self.setup, self.stalled, &mut self.contents);
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        let reads = self.reads.sample(sim, &self.setup, &mut self.contents)?;
        let writes = self.writes.sample(sim, &self.setup)?;
        Ok((reads || writes) && !self.stalled)
    }

    /// The bytes stay.
    fn reset(&mut self, sim: &mut Simulator) {
        self.reads.reset(sim);
        self.writes.reset(sim);
    }
}

impl Bench {
    /// The slave of the ports `{prefix}awaddr` and so on.
    pub fn memory(&mut self, prefix: &str, setup: Setup) -> Result<Handle<Memory>, Error> {
        let mut noise = self.noise.fork();
        Ok(self.attach(Memory {
            contents: Contents::default(),
            stalled: false,
            reads: Reads::find(&self.sim, prefix, &setup, &mut noise)?,
            writes: Writes::find(&self.sim, prefix, &setup, &mut noise)?,
            setup,
        }))
    }
}
