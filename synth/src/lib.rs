//! Yosys, nextpnr and Vivado flows and their reports.
//!
//! ```no_run
//! use ibforge_synth::{Design, Folder};
//!
//! let core = ibforge_hdl::parser(&ibforge_hdl::Config::default())?;
//! let area = ibforge_synth::area(Design::from(&core), &Folder::temporary()?)?;
//! println!("{} LUTs in {} levels", area.luts, area.lut_levels);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod area;
#[doc(hidden)]
pub mod board;
mod clock;
mod folder;
mod nextpnr;
mod progress;
mod submodules;
#[doc(hidden)]
pub mod tool;
mod yosys;

use std::path::PathBuf;

pub use area::{Area, Share, area};
pub use clock::clock;
#[doc(hidden)]
pub use clock::clocks;
pub use folder::Folder;
pub use nextpnr::{ClockRate, Hop, Routed, Usage};
#[doc(hidden)]
pub use progress::progress;
#[doc(hidden)]
pub use yosys::latches;

/// Why a flow did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tool is missing or too old. The message says how to install it.
    #[error("{0}")]
    Tool(String),
    /// A board file is wrong.
    #[error("{0}")]
    Board(String),
    /// The design could not be generated.
    #[error(transparent)]
    Generate(#[from] ibforge_hdl::Error),
    /// A tool ran and failed.
    #[error("{tool} failed:\n{log}")]
    Failed {
        /// The tool's name.
        tool: &'static str,
        /// The end of what it printed.
        log: String,
    },
    /// A tool's result could not be understood.
    #[error("{0}")]
    Report(String),
    /// A file could not be read or written.
    #[error("{path}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        source: std::io::Error,
    },
}

/// A self-contained Verilog file and its top module, whose clock is `clk`.
#[derive(Clone, Copy, Debug)]
pub struct Design<'a> {
    top: &'a str,
    verilog: &'a str,
}

impl<'a> Design<'a> {
    /// The module `top` of the source text `verilog`.
    pub fn new(top: &'a str, verilog: &'a str) -> Self {
        Self { top, verilog }
    }

    /// Writes the source into `folder` and returns the file's name.
    fn write(self, folder: &Folder) -> Result<String, Error> {
        let name = format!("{}.v", self.top);
        folder.write(&name, self.verilog)?;
        Ok(name)
    }
}

impl<'a> From<&'a ibforge_hdl::Core> for Design<'a> {
    fn from(core: &'a ibforge_hdl::Core) -> Self {
        Self::new(&core.module, &core.verilog)
    }
}
