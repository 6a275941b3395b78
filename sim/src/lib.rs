//! Builds, caches and drives Verilator models.
//!
//! A [`Design`] is Verilog text. Building it gives a [`Model`], compiled once and cached by
//! content; each [`Simulator`] is one instance of a model, with its ports reached by name.
//!
//! ```no_run
//! use ibforge_sim::Design;
//!
//! let verilog = "module count(input clk, input rst, output reg [7:0] n);
//!     always @(posedge clk) n <= rst ? 8'd0 : n + 8'd1;
//! endmodule";
//! let mut sim = Design::new("count", verilog).build()?.start(1, None)?;
//! sim.reset(1)?;
//! sim.step()?;
//! assert_eq!(sim.get(sim.signal("n")?), 1);
//! # Ok::<(), ibforge_sim::Error>(())
//! ```
//!
//! The items that these pages hide are no part of the API. They are the drivers of ibforge's own
//! benches; `src/bench.rs` starts with a whole bench in seven lines.
//!
//! The environment variable `VERILATOR` names the Verilator to run, `CXX` the C++ compiler, and
//! `IBFORGE_CACHE` the cache folder.

#[doc(hidden)]
pub mod axi;
#[doc(hidden)]
pub mod bench;
#[allow(unsafe_code)]
mod binding;
#[doc(hidden)]
pub mod bundle;
#[doc(hidden)]
pub mod cable;
mod cache;
#[doc(hidden)]
pub mod companion;
mod design;
mod handshake;
#[doc(hidden)]
pub mod lite;
mod noise;
mod pace;
mod simulator;
mod sources;
#[doc(hidden)]
pub mod stream;
mod switches;
mod toolchain;

use std::io;
use std::path::PathBuf;

pub use design::{Design, Model, Port};
#[doc(hidden)]
pub use noise::Noise;
pub use simulator::{Signal, Simulator};
#[doc(hidden)]
pub use switches::Switches;
#[doc(hidden)]
pub use toolchain::describe_toolchain;

/// Why a model could not be built or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A program that the build needs is not installed.
    #[error("{tool} was not found: {advice}")]
    MissingTool {
        /// The program.
        tool: String,
        /// How to install it.
        advice: &'static str,
    },
    /// Verilator or the compiler refused the design, or the result could not be loaded.
    #[error("{0}")]
    Build(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// A port is missing or is not as needed.
    #[error("{0}")]
    Port(String),
    /// The design misbehaved: it hung, stopped itself or broke a rule of its bus.
    #[error("cycle {cycle}: {what}")]
    Violation {
        /// When.
        cycle: u64,
        /// What it did.
        what: String,
    },
}

impl Error {
    fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io {
            path: path.into(),
            cause,
        }
    }
}
