//! Small applications that run on the engine with no CPU. Each is also the engine's memory.

mod engine;
mod memory;
mod rping;
mod stream;

use crate::config::Config;
use crate::error::Error;
use crate::protocol::keywords::{App, Service};
use crate::rdma::rdma_register_map;
use crate::rtl::{Core, Module};

impl App {
    /// The rdma_cm port whose connections it takes.
    pub fn port(self) -> u16 {
        match self {
            Self::Rping => 7174,
            Self::Stream => 7180,
        }
    }

    /// The size of its memory, where there is room for it.
    pub const MEMORY_BYTES: usize = 1 << 16;

    /// Its module, for the engine of `config`.
    pub fn core(self, config: &Config) -> Result<Core, Error> {
        self.sized(config, Self::MEMORY_BYTES)
    }

    pub(super) fn sized(self, config: &Config, memory_bytes: usize) -> Result<Core, Error> {
        rdma_register_map(config)?;
        if !config.serves(Service::Cm) {
            return Err(Error::Config(format!(
                "the application {self} needs the service cm, and so ud among the transports"
            )));
        }
        let (purpose, build): (_, fn(&Module, &Config, u16, usize)) = match self {
            Self::Rping => ("The server side of Linux's rping.", rping::rping),
            Self::Stream => (
                "Writes a stream into a ring in a host's memory.",
                stream::stream,
            ),
        };
        let m = &Module::new(&format!("{}_{self}", config.name), purpose);
        build(m, config, self.port(), memory_bytes.ilog2() as usize);
        Ok(m.finish(()).core(&config.notice()))
    }
}
