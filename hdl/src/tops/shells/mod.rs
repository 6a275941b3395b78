//! The RoCE port or the engine, wrapped to drop into a NIC shell.
//!
//! All the logic is netlist modules. The shells' own files, which need parameters, several clocks
//! or Tcl, hold wiring alone.

mod app;
mod completions;
mod corundum;
mod crossing;
mod engine;
mod memory;
mod nic;
mod opennic;

use self::engine::Place;
use super::node::{Needs, Parts};
use crate::config::Config;
use crate::error::Error;
use crate::port;
use crate::protocol::keywords::{App, Link};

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

    /// The engine's address of the shell's own memory, if it has any.
    pub fn memory_address(self) -> Option<u64> {
        (self == Self::Corundum).then_some(1 << memory::WINDOW_BITS)
    }

    /// Paths and texts of the files that join those of [`crate::generate`].
    pub fn files(self, config: &Config) -> Result<Vec<(String, String)>, Error> {
        self.files_for(config, None, None)
    }

    /// The same. With `app` they wrap the engine in place of the port, and any `writes` set it up.
    pub fn files_for(
        self,
        config: &Config,
        app: Option<App>,
        writes: Option<&[(u32, u32)]>,
    ) -> Result<Vec<(String, String)>, Error> {
        self.check(config).map_err(|needs| {
            let shell = match self {
                Self::OpenNic => "OpenNIC",
                Self::Corundum => "Corundum",
            };
            Error::Config(format!("{shell} needs {needs}"))
        })?;
        let (pads, mut files) = (self == Self::OpenNic, Vec::new());
        let (nic, inner) = match app {
            Some(app) => {
                let needs = Needs {
                    app,
                    memory_bytes: App::MEMORY_BYTES,
                    writes,
                    has_host: true,
                };
                let parts = Parts::new(config, &needs)?;
                let place = Place {
                    khz: self.khz(),
                    pads,
                    has_memory: self.memory_address().is_some(),
                };
                let nic = engine::wrap(config, &parts, &place);
                let inner = [parts.engine, parts.app].into_iter().chain(parts.setup);
                (nic, Some(Vec::from_iter(inner.map(|core| core.module))))
            }
            None => {
                let port = port::design(config)?;
                let app = app::echo(config, &port);
                let echo = app.core(&config.notice());
                files.push((format!("{}_echo.v", echo.module), echo.verilog));
                (nic::wrap(config, port, app, pads), None)
            }
        };
        files.insert(0, nic.core(&config.notice()).file());
        files.extend(match self {
            Self::OpenNic => opennic::files(config, inner.as_deref()),
            Self::Corundum => corundum::files(config, inner.is_some()),
        });
        Ok(files)
    }

    /// The clock of the place for user logic, as the shell is usually built.
    fn khz(self) -> usize {
        match self {
            Self::OpenNic => 322_266,
            Self::Corundum => 250_000,
        }
    }

    /// The most bytes in a frame that the shell passes, as it is usually built.
    fn largest_frame(self) -> usize {
        match self {
            Self::OpenNic => 9600,
            Self::Corundum => 9214,
        }
    }

    fn check(self, config: &Config) -> Result<(), String> {
        let (largest, tx_buffer) = (self.largest_frame(), config.tx_buffer_bytes());
        let too_small = |flag: &str| {
            let least = largest.next_power_of_two();
            format!("{flag} of {least} bytes or more, to hold its largest frame of {largest}")
        };
        Err(match self {
            _ if config.link != Link::Roce || config.segmented => {
                "--link roce on a plain bus".into()
            }
            _ if config.send_only || config.receive_only => {
                "a port that both sends and receives, as the host's traffic passes through it"
                    .into()
            }
            Self::OpenNic if config.width != 512 => "--width 512".into(),
            Self::OpenNic if config.sideband > 0 => "--sideband 0".into(),
            Self::OpenNic if tx_buffer == 0 => {
                "a transmit buffer, as its MAC allows no gap in a frame".into()
            }
            Self::Corundum if config.sideband < corundum::TAG_BITS => {
                "a --sideband of 16 bits for its transmit tags, or 96 with PTP timestamps".into()
            }
            _ if config.rx_buffer < largest => too_small("an --rx-buffer"),
            _ if (1..largest).contains(&tx_buffer) => too_small("a --tx-buffer"),
            _ => return Ok(()),
        })
    }
}
