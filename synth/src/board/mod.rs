//! Board builds: from a board file to sources, constraints, scripts and a bitstream.

pub mod constraints;
mod description;
mod flows;
mod part;
mod pll;
mod top;

use ibforge_hdl::Config;

pub use description::Board;
pub use flows::Outcome;
pub use pll::Pll;

use crate::Error;

/// A UART needs this many samples of a bit to hit its middle.
const FEWEST_CYCLES_PER_BIT: f64 = 16.0;

/// Everything that the tools need to build the self-test for one board.
pub struct Project {
    pub board: Board,
    pub pll: Pll,
    pub top: String,
    config: Config,
    /// Names and texts, the Verilog first.
    pub files: Vec<(String, String)>,
}

impl Project {
    pub fn new(board: Board, config: &Config) -> Result<Self, Error> {
        let pll = Pll::for_board(&board)?;
        let cycles_per_bit = (pll.mhz * 1e6 / f64::from(board.baud)).round();
        if !cycles_per_bit.is_finite() || cycles_per_bit < FEWEST_CYCLES_PER_BIT {
            return Err(Error::Board(format!(
                "baud {} is not between 1 and a sixteenth of the core clock",
                board.baud
            )));
        }
        let selftest = ibforge_hdl::selftest(config, cycles_per_bit as usize)?;
        let (name, top) = (&config.name, format!("{}_top", config.name));
        let mut files = vec![
            (
                format!("{top}.v"),
                top::verilog(&board, &pll, &top, &selftest.module),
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
            pll,
            top,
            config: config.clone(),
            files,
        })
    }

    /// The Verilog files, as names and texts.
    pub fn sources(&self) -> &[(String, String)] {
        &self.files[..2]
    }
}

/// Puts each value in the place of its `@KEY@`.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    values.iter().fold(template.into(), |text, (key, value)| {
        text.replace(&format!("@{key}@"), value)
    })
}
