//! The design under test: a generated core, or anyone's Verilog.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ibforge_hdl::{Config, Core, Direction};
use ibforge_model::{Link, Options};
use ibforge_sim::{Design, Model, Simulator};
use serde::{Deserialize, Serialize};

use crate::foreign::{Adapter, Claims, Role};
use crate::{Error, parallel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The parser.
    Rx,
    /// The builder.
    Tx,
}

impl Side {
    pub const BOTH: &[Self] = &[Self::Rx, Self::Tx];

    pub fn generate(self, config: &Config) -> Result<Core, Error> {
        Ok(match self {
            Self::Rx => ibforge_hdl::parser(config)?,
            Self::Tx => ibforge_hdl::builder(config)?,
        })
    }
}

impl From<Role> for Side {
    fn from(role: Role) -> Self {
        match role {
            Role::Parser => Self::Rx,
            Role::Builder => Self::Tx,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rx => "rx",
            Self::Tx => "tx",
        })
    }
}

/// A core's configuration, and the same in the model's terms.
#[derive(Clone, Debug)]
pub struct Target {
    pub config: Config,
    pub link: Link,
    pub options: Options,
    /// Those of a core with a description. Any other claims all that ours do.
    pub claims: Option<Arc<Claims>>,
}

impl Target {
    pub fn new(config: &Config) -> Self {
        let mut options = Options::default();
        let names = config.transports.iter().map(ToString::to_string);
        options.transports = names.filter_map(|name| name.parse().ok()).collect();
        options.grh = config.grh;
        options.opa_icrc = config.opa_icrc;
        (options.ipv4, options.ipv6) = (config.ipv4, config.ipv6);
        options.vlan_tags = config.vlan_tags;
        options.catalog = crate::described::catalog(config);
        let link = match config.link {
            ibforge_hdl::Link::Opa => Link::Opa,
            ibforge_hdl::Link::Roce => Link::Roce,
            _ => Link::Ib,
        };
        Self {
            config: config.clone(),
            link,
            options,
            claims: None,
        }
    }

    pub fn bus_bytes(&self) -> usize {
        self.config.width / 8
    }

    /// Whether frames that are not RDMA have a stream of their own.
    pub fn has_bypass(&self) -> bool {
        self.link == Link::Roce
    }

    pub fn has_bypass_ports(&self) -> bool {
        self.has_bypass() && self.claims(|it| it.bypass)
    }

    /// Whether it claims something that our cores do.
    pub fn claims(&self, claim: impl FnOnce(&Claims) -> bool) -> bool {
        self.claims.as_deref().is_none_or(claim)
    }
}

/// All that a test must know of a core to choose its packets.
pub struct Interface<'a> {
    pub target: &'a Target,
    pub side: Side,
    pub ports: Vec<&'a str>,
}

/// A compiled parser or builder.
pub struct Dut {
    pub target: Target,
    pub side: Side,
    pub module: String,
    design: Design,
    model: Model,
}

impl Dut {
    /// Generates and compiles one core.
    pub fn generated(config: &Config, side: Side) -> Result<Self, Error> {
        let core = side.generate(config)?;
        let design = Design::new(&core.module, &core.verilog);
        Ok(Self {
            target: Target::new(config),
            side,
            module: core.module,
            model: design.build()?,
            design,
        })
    }

    /// Several cores of one configuration, compiled side by side.
    pub fn several(config: &Config, sides: &[Side]) -> Result<Vec<Self>, Error> {
        let duts = parallel::map(sides, 0, |&side| Self::generated(config, side));
        duts.into_iter().collect()
    }

    /// Compiles other Verilog inside its adapter. `target` has its claims.
    pub fn described(target: &Target, adapter: &Adapter, design: Design) -> Result<Self, Error> {
        let design = design.inside(&adapter.core.module, &adapter.core.verilog);
        Ok(Self {
            target: target.clone(),
            side: adapter.role.into(),
            module: adapter.top.clone(),
            model: design.build()?,
            design,
        })
    }

    /// Compiles other Verilog, which must have the ports of the core that `config` gives.
    pub fn external(config: &Config, top: &str, design: Design) -> Result<Self, Error> {
        let model = design.build()?;
        let header_ports = |prefix: &str| {
            let ports = model.ports().iter();
            ports.filter(|port| port.name.starts_with(prefix)).count()
        };
        let side = match header_ports("s_") > header_ports("m_") {
            true => Side::Tx,
            false => Side::Rx,
        };
        let advice =
            "Ports that are not as ours go in a description, which --draft FILE.toml starts";
        check_ports(top, &model, &side.generate(config)?, config).map_err(|error| match config
            .segmented
        {
            true => error,
            false => Error::Input(format!("{error}\n{advice}")),
        })?;
        Ok(Self {
            target: Target::new(config),
            side,
            module: top.into(),
            design,
            model,
        })
    }

    /// Differs between cores whose Verilog does.
    pub fn fingerprint(&self) -> String {
        self.design.fingerprint()
    }

    pub fn interface(&self) -> Interface<'_> {
        let ports = self.model.ports().iter();
        Interface {
            target: &self.target,
            side: self.side,
            ports: ports.map(|port| port.name.as_str()).collect(),
        }
    }

    /// A new instance. Waves take a second build, with tracing.
    pub fn start(&self, seed: u64, waves: Option<&Path>) -> Result<Simulator, Error> {
        let model = match waves {
            Some(_) => &self.design.clone().traced(true).build()?,
            None => &self.model,
        };
        Ok(model.start(seed, waves)?)
    }
}

pub(crate) fn check_ports(
    top: &str,
    model: &Model,
    core: &Core,
    config: &Config,
) -> Result<(), Error> {
    let describe = |is_input, width| {
        let direction = if is_input { "input" } else { "output" };
        format!("a {width}-bit {direction}")
    };
    let mut faults = String::new();
    for port in &core.ports {
        let wanted = describe(port.direction == Direction::Input, port.width);
        let found = model.ports().iter().find(|found| found.name == port.name);
        let found = found.map_or("missing".into(), |p| describe(p.is_input, p.width));
        if found != wanted {
            faults += &format!("\n  {} is {found}; it must be {wanted}", port.name);
        }
    }
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::Input(format!(
        "{top} does not have the ports of {} with {}:{faults}",
        core.module,
        config.flags()
    )))
}
