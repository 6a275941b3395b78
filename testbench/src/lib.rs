//! Stimulus, scoreboard and conformance tests for the ibforge cores.
//!
//! This crate is the inside of `ibforge sim`, `bench` and `conform`, and has no stable interface
//! of its own. To drive a core from Rust, use `ibforge-sim` and `ibforge-model`.

#![allow(missing_docs)]
#![doc(hidden)]

pub mod bench;
pub mod board;
pub mod bus;
pub mod case;
pub mod conform;
pub mod cores;
pub mod damage;
pub mod described;
pub mod dut;
pub mod fields;
pub mod foreign;
pub mod loopback;
pub mod mismatch;
mod parallel;
pub mod port;
pub mod rdma;
pub mod scenario;
pub mod scoreboard;
mod text;
pub mod traffic;

use std::path::PathBuf;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
pub use text::{escape_markup, json_line, mac_address, shell_word, write_whole};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The hardware is wrong. Every other error means that it could not be judged.
    #[error("{0}")]
    Disagreement(Box<Disagreement>),
    #[error(transparent)]
    Generator(#[from] ibforge_hdl::Error),
    #[error(transparent)]
    Simulator(#[from] ibforge_sim::Error),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Input(String),
}

impl Error {
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io {
            path: path.into(),
            cause,
        }
    }
}

/// Where hardware left the model or broke a rule of its bus.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disagreement {
    /// The top module.
    pub module: String,
    /// The packet concerned, or else the oldest one inside the core, counted from 1.
    pub packet: Option<u64>,
    pub cycle: u64,
    /// The port, field or rule.
    pub field: String,
    pub hardware: String,
    /// Empty for a broken rule, which `hardware` describes.
    pub model: String,
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, ", self.module)?;
        if let Some(packet) = self.packet {
            write!(f, "packet {packet}, ")?;
        }
        write!(f, "cycle {}: {}", self.cycle, self.field)?;
        if self.model.is_empty() {
            write!(f, ": {}", self.hardware)
        } else {
            write!(f, " is {}, expected {}", self.hardware, self.model)
        }
    }
}
