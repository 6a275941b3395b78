//! A compiled engine.

use ibforge_hdl::Config;
use ibforge_hdl::registers::RegisterMap;
use ibforge_model::port::Limits;
use ibforge_sim::{Design, Model};

use crate::Error;
use crate::dut::{Target, check_ports};
use crate::port::limits;

pub struct EngineDut {
    pub target: Target,
    pub module: String,
    pub registers: RegisterMap,
    design: Design,
    pub(super) model: Model,
}

impl EngineDut {
    /// Generates and compiles an engine. Only a `traced` one can write waves.
    pub fn generated(config: &Config, traced: bool) -> Result<Self, Error> {
        let core = ibforge_hdl::rdma(config)?;
        let design = Design::new(&core.module, &core.verilog);
        Self::compile(config, &core.module, design.traced(traced))
    }

    /// Compiles other Verilog, which must have the ports of the engine that `config` gives.
    pub fn external(config: &Config, top: &str, design: Design) -> Result<Self, Error> {
        let dut = Self::compile(config, top, design)?;
        check_ports(top, &dut.model, &ibforge_hdl::rdma(config)?, config)?;
        Ok(dut)
    }

    fn compile(config: &Config, top: &str, design: Design) -> Result<Self, Error> {
        let mut engine = config.clone();
        engine.rdma = true;
        Ok(Self {
            target: Target::new(&engine),
            module: top.into(),
            registers: ibforge_hdl::rdma_register_map(config)?,
            model: design.build()?,
            design,
        })
    }

    /// The same engine, able to write waves.
    pub fn traced(&self) -> Result<Self, Error> {
        let design = self.design.clone().traced(true);
        Self::compile(&self.target.config, &self.module, design)
    }

    /// Differs between engines whose Verilog does.
    pub fn fingerprint(&self) -> String {
        self.design.fingerprint()
    }

    pub fn limits(&self) -> Limits {
        limits(&self.target)
    }
}
