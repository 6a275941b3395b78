//! Board builds: from a board file to sources, constraints, scripts and a bitstream.

pub mod constraints;
mod description;
mod ethernet;
mod flows;
mod part;
mod pll;
mod role;
mod top;

use ibforge_hdl::{App, BoardDesign, Config, Core, Mac};

pub use description::Board;
pub use flows::Outcome;
pub use pll::Pll;

use self::ethernet::RGMII_MHZ;
use crate::Error;

/// Verilog that stands for the vendors' primitives in a simulator.
pub const STAND_INS: &str = include_str!("templates/stand_ins.v");

/// A UART needs this many samples of a bit to hit its middle.
const FEWEST_CYCLES_PER_BIT: f64 = 16.0;
/// Holds the engine's largest frame, and most of the next.
const MAC_BUFFER_BYTES: usize = 8192;

/// Everything that the tools need to build the self-test or an application for one board.
pub struct Project {
    pub board: Board,
    /// The core's clock.
    pub mhz: f64,
    pub app: Option<App>,
    pub top: String,
    pub config: Config,
    /// Names and texts: the Verilog first, and then the pins.
    pub files: Vec<(String, String)>,
}

impl Project {
    pub fn new(board: Board, config: &Config) -> Result<Self, Error> {
        let pll = Pll::for_board(&board)?;
        let selftest = ibforge_hdl::selftest(config, cycles_per_bit(&board, pll.mhz)?)?;
        let (name, top) = (&config.name, format!("{}_top", config.name));
        let mut files = vec![
            (
                format!("{top}.v"),
                top::selftest(&board, &pll, &top, &selftest.module),
            ),
            (format!("{}.v", selftest.module), selftest.verilog),
            constraints::pins(&board),
        ];
        if board.part.ecp5.is_none() {
            let values = [
                ("TITLE", board.title.clone()),
                ("NAME", board.name.clone()),
                ("PART", board.part.name.clone()),
                ("CORE_MHZ", format!("{:.2}", pll.mhz)),
                ("TOP", top.clone()),
                ("SOURCES", format!("{} {}", files[0].0, files[1].0)),
                ("SELFTEST", selftest.module),
                ("CORES", format!("{name}_rx {name}_tx")),
            ];
            files.extend([
                (
                    "build.tcl".into(),
                    fill(include_str!("templates/build.tcl"), &values),
                ),
                (
                    "cores_ooc.tcl".into(),
                    fill(include_str!("templates/cores_ooc.tcl"), &values),
                ),
                ("cores_ooc.xdc".into(), constraints::out_of_context(pll.mhz)),
            ]);
        }
        Ok(Self {
            board,
            mhz: pll.mhz,
            app: None,
            top,
            config: config.clone(),
            files,
        })
    }

    /// `app` on the board's gigabit port. `writes` set the engine up.
    pub fn with_app(
        board: Board,
        config: &Config,
        app: App,
        writes: &[(u32, u32)],
    ) -> Result<Self, Error> {
        if !board.has_ethernet() {
            let reason = format!(
                "an application needs a gigabit port, and {} has no eth_ pins",
                board.name
            );
            return Err(Error::Board(reason));
        }
        let Some(memory_bytes) = board.part.app_memory_bytes() else {
            let reason = format!(
                "the engine needs an ECP5 of 45F or 85F, and does not fit a {}",
                board.part.name
            );
            return Err(Error::Board(reason));
        };
        let pll = Pll::for_clock(&board, RGMII_MHZ)?;
        if (pll.mhz / RGMII_MHZ - 1.0).abs() > 1e-6 {
            let reason = format!("the PLL makes {} MHz, and RGMII needs {RGMII_MHZ}", pll.mhz);
            return Err(Error::Board(reason));
        }
        let divide = board.ethernet.divide().map_err(Error::Board)?;
        let mhz = RGMII_MHZ / f64::from(divide);
        let design = BoardDesign {
            app,
            memory_bytes,
            writes,
            mac: Mac {
                buffer_bytes: MAC_BUFFER_BYTES,
                phy: board.ethernet.phy(),
                ..Mac::new(mhz)
            },
            cycles_per_bit: cycles_per_bit(&board, mhz)?,
        };
        let top = format!("{}_top", config.name);
        let pins = top::application(&board, (&pll, divide), &config.name, app);
        let mut files = vec![(format!("{top}.v"), pins)];
        let cores = design.cores(config)?.into_iter();
        files.extend(cores.map(Core::file));
        files.push(constraints::app_pins(&board));
        files.push((
            format!("{}_bench.sv", config.name),
            top::bench(&board, &config.name),
        ));
        Ok(Self {
            board,
            mhz,
            app: Some(app),
            top,
            config: config.clone(),
            files,
        })
    }

    /// The Verilog, and for an application what a simulator needs beside it.
    pub fn simulated(&self) -> Vec<(String, String)> {
        let bench = self.files.iter().filter(|(name, _)| name.ends_with(".sv"));
        self.sources().iter().chain(bench).cloned().collect()
    }

    /// The Verilog files, as names and texts.
    pub fn sources(&self) -> &[(String, String)] {
        let count = self
            .files
            .iter()
            .take_while(|(name, _)| name.ends_with(".v"));
        &self.files[..count.count()]
    }
}

fn cycles_per_bit(board: &Board, mhz: f64) -> Result<usize, Error> {
    let cycles = (mhz * 1e6 / f64::from(board.baud)).round();
    if !cycles.is_finite() || cycles < FEWEST_CYCLES_PER_BIT {
        return Err(Error::Board(format!(
            "baud {} is not between 1 and a sixteenth of the core clock",
            board.baud
        )));
    }
    Ok(cycles as usize)
}

/// Puts each value in the place of its `@KEY@`.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    values.iter().fold(template.into(), |text, (key, value)| {
        text.replace(&format!("@{key}@"), value)
    })
}
