//! Generates Verilog parsers and builders for InfiniBand.

mod config;
mod crc;
mod netlist;
mod port;
mod tables;

use std::path::{Path, PathBuf};

pub use config::{Config, Link, Transport};
use serde::Serialize;

/// Why a core could not be generated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option is wrong.
    #[error("{0}")]
    Config(String),
}

/// Which way a port points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Into the module.
    Input,
    /// Out of the module.
    Output,
}

/// One port of a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Port {
    /// Its Verilog name.
    pub name: String,
    /// Which way it points.
    pub direction: Direction,
    /// Its width in bits.
    pub width: usize,
    /// What it carries, and when.
    pub description: String,
}

/// A generated module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Core {
    /// The name of the top module.
    pub module: String,
    /// The whole Verilog file.
    #[serde(skip)]
    pub verilog: String,
    /// The ports of the top module.
    pub ports: Vec<Port>,
}

/// The parser, `ib_rx`.
pub fn parser(config: &Config) -> Result<Core, Error> {
    Err(Error::Config(format!("no parser for {}", config.flags())))
}

/// The builder, `ib_tx`.
pub fn builder(config: &Config) -> Result<Core, Error> {
    Err(Error::Config(format!("no builder for {}", config.flags())))
}

/// Writes the cores into `dir` and returns the paths written.
pub fn generate(config: &Config, _dir: &Path) -> Result<Vec<PathBuf>, Error> {
    parser(config).map(|_| Vec::new())
}
