//! A compiled port, and its twin in the model.

use ibforge_hdl::Service;
use ibforge_hdl::registers::RegisterMap;
use ibforge_hdl::{Config, Core};
use ibforge_model::Link;
use ibforge_model::port::{Limits, Port, Settings};
use ibforge_sim::{Design, Model};

use crate::Error;
use crate::dut::Target;

/// The table sizes of a configuration, in the model's terms.
pub fn limits(target: &Target) -> Limits {
    let (config, mut limits) = (&target.config, Limits::default());
    let has_gids = config.grh || target.link == Link::Roce;
    limits.qps = config.qps;
    limits.gids = if has_gids { config.gids } else { 0 };
    limits.groups = if has_gids { config.groups } else { 0 };
    limits.p_keys = config.p_keys;
    (limits.regions, limits.reads) = (config.regions, config.reads);
    limits.services.neighbours = config.serves(Service::Neighbours);
    limits.services.cm = config.serves(Service::Cm);
    limits.services.congestion = config.serves(Service::Congestion);
    let has = |service| config.managed || config.rdma && config.serves(service);
    (limits.services.link, limits.services.agents) = (has(Service::Link), has(Service::Agents));
    limits.vls = config.vls;
    limits
}

/// The model of a port with these settings.
pub fn twin(target: &Target, settings: &Settings) -> Port {
    let (mut limits, managed) = (limits(target), target.config.managed);
    (limits.services.link, limits.services.agents) = (managed, managed);
    limits.services.cm = false;
    Port::new(settings.clone(), limits, target.options.clone())
}

/// A compiled port.
pub struct PortDut {
    pub target: Target,
    pub module: String,
    pub registers: RegisterMap,
    pub(super) model: Model,
}

impl PortDut {
    /// Generates and compiles a port. Only a `traced` one can write waves.
    pub fn generated(config: &Config, traced: bool) -> Result<Self, Error> {
        Self::compile(config, ibforge_hdl::port(config)?, traced)
    }

    /// Compiles Verilog that claims to be the port of `config`.
    pub fn compile(config: &Config, core: Core, traced: bool) -> Result<Self, Error> {
        Ok(Self {
            target: Target::new(config),
            registers: ibforge_hdl::register_map(config)?,
            model: Design::new(&core.module, &core.verilog)
                .traced(traced)
                .build()?,
            module: core.module,
        })
    }

    pub fn receives(&self) -> bool {
        !self.target.config.send_only
    }

    pub fn sends(&self) -> bool {
        !self.target.config.receive_only
    }

    /// The address of a register of a table's entry, or with entry 0 of any other block.
    pub fn address(&self, block: &str, entry: usize, register: &str) -> Option<u32> {
        let block = self.registers.block(block)?;
        let found = block
            .registers
            .iter()
            .find(|known| known.name == register)?;
        Some(block.address(entry, found))
    }
}
