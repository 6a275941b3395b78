//! The RoCE port, wrapped to drop into a NIC shell.
//!
//! All the logic is netlist modules. The shells' own files, which need parameters, several clocks
//! or Tcl, hold wiring alone.

mod app;
mod corundum;
mod crossing;
mod nic;
mod opennic;

use crate::port::sizes;
use crate::rtl::Module;
use crate::{Config, Core, Error, Link};

/// A NIC that has a place for a user's logic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    /// A user plugin for the 322 MHz box of OpenNIC.
    OpenNic,
    /// Corundum's `mqnic_app_block`.
    Corundum,
}

impl Shell {
    /// The options that suit this shell.
    pub fn default_config(self) -> Config {
        Config {
            link: Link::Roce,
            sideband: match self {
                Self::OpenNic => 0,
                Self::Corundum => corundum::TIMESTAMP_BITS,
            },
            ..Config::default()
        }
    }

    /// Paths and texts of the files that join those of [`crate::generate`].
    pub fn files(self, config: &Config) -> Result<Vec<(String, String)>, Error> {
        self.check(config).map_err(|needs| {
            let shell = match self {
                Self::OpenNic => "OpenNIC",
                Self::Corundum => "Corundum",
            };
            Error::Config(format!("{shell} needs {needs}"))
        })?;
        let port = crate::port(config)?;
        let app = app::echo(config, &port);
        let nic = nic::wrap(config, self, &port, &app);
        let mut files = vec![
            (format!("{}.v", nic.module), nic.verilog),
            (format!("{}_echo.v", app.module), app.verilog),
        ];
        files.extend(match self {
            Self::OpenNic => opennic::files(config),
            Self::Corundum => corundum::files(config),
        });
        Ok(files)
    }

    fn check(self, config: &Config) -> Result<(), &'static str> {
        match self {
            _ if config.link != Link::Roce || config.segmented => Err("--link roce on a plain bus"),
            Self::OpenNic if config.width != 512 => Err("--width 512"),
            Self::OpenNic if config.sideband > 0 => Err("--sideband 0"),
            Self::OpenNic if sizes::tx_buffer(config) == 0 => {
                Err("a transmit buffer, as its MAC allows no gap in a frame")
            }
            Self::Corundum if config.sideband < corundum::TAG_BITS => {
                Err("a --sideband of 16 bits for its transmit tags, or 96 with PTP timestamps")
            }
            _ => Ok(()),
        }
    }
}

/// Builds the module `<name>_<suffix>`.
fn module(config: &Config, suffix: &str, role: &str, build: impl FnOnce(&Module)) -> Core {
    let name = format!("{}_{suffix}", config.name);
    let module = Module::new(&name);
    build(&module);
    module.finish(&crate::heading(config, &name, role))
}
