//! `ibforge synth`: area, logic depth and clock rate, and board builds.

mod board;
mod report;

use std::io::{self, Write};
use std::mem;
use std::path::PathBuf;
use std::process::ExitCode;

use ibforge_hdl::{App, Config, Core, Link};
use ibforge_synth::{Area, Design, Folder, Routed};
use serde::Serialize;

use self::report::{print_area, print_area_heading, print_critical_path, print_usage, watch};
use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::io::output;

const MOST_SEEDS: i64 = 100;

#[derive(clap::Args)]
pub struct Args {
    /// What to measure on
    #[arg(long, value_enum, default_value_t = Target::Xcup)]
    target: Target,
    /// Which cores to measure
    #[arg(
        long = "core",
        value_name = "LIST",
        value_enum,
        value_delimiter = ',',
        default_value = "rx,tx"
    )]
    cores: Vec<Which>,
    /// Build the self-test or an application for ecpix5, versa-ecp5, colorlight-i9, ulx3s, u250, u280, u55c, u50 or a board file
    #[arg(long, value_name = "NAME|FILE.toml", requires = "output", conflicts_with_all = ["target", "cores"])]
    board: Option<String>,
    /// Build the engine with this application, on the board's gigabit port: rping or stream
    #[arg(long, value_name = "NAME", requires = "board")]
    app: Option<App>,
    /// The application's addresses [default: 192.0.2.9 and 02:00:00:00:00:09]
    #[arg(long, value_name = "FILE.toml", requires = "app")]
    port: Option<PathBuf>,
    /// The clock of a board build [default: the board's]
    #[arg(long, requires = "board")]
    mhz: Option<f64>,
    /// Write a board's sources, constraints and scripts, and run no tool
    #[arg(long, requires = "board")]
    no_build: bool,
    /// The placer's seed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=i64::from(i32::MAX)))]
    seed: u32,
    /// On ecp5, route with this many seeds, counting up from --seed
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "board", value_parser = clap::value_parser!(u32).range(1..=MOST_SEEDS))]
    seeds: u32,
    /// Keep sources, scripts, netlists and logs in this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    core: CoreOptions,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    /// UltraScale+: LUTs, flip-flops and LUT levels, from Yosys
    Xcup,
    /// ECP5-5G 85F: the routed clock rate and its critical path, from nextpnr
    Ecp5,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Which {
    /// The parser
    Rx,
    /// The builder
    Tx,
    /// The port, with its parser and builder
    Port,
    /// The RDMA engine, with all that is in it
    Rdma,
}

impl Which {
    fn generate(self, config: &Config) -> Result<Core, ibforge_hdl::Error> {
        match self {
            Self::Rx => ibforge_hdl::parser(config),
            Self::Tx => ibforge_hdl::builder(config),
            Self::Port => ibforge_hdl::port(config),
            Self::Rdma => ibforge_hdl::rdma(config),
        }
    }

    /// The flags that generate it. An engine's own are listed only beside `--rdma`.
    fn options(self, config: &Config) -> String {
        let mut config = config.clone();
        config.rdma |= matches!(self, Self::Rdma);
        config.flags()
    }
}

#[derive(Serialize)]
struct Row<'a> {
    core: Which,
    module: &'a str,
    target: Target,
    width: usize,
    options: String,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Figures {
    Area(Area),
    Clock(Routed),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let (Some(name), Some(dir)) = (&args.board, &args.output) {
        return board::run(name, dir, &args);
    }
    let config = args.core.config(Link::Ib)?;
    let out = &mut output::Stream;
    let mut is_first = true;
    for &which in &args.cores {
        let core = which.generate(&config)?;
        measure(&core, &args, |figures| {
            let row = Row {
                core: which,
                module: &core.module,
                target: args.target,
                width: config.width,
                options: which.options(&config),
                figures,
            };
            if args.json {
                writeln!(out, "{}", serde_json::to_string(&row)?)?;
            } else {
                print_row(out, &row, mem::take(&mut is_first))?;
            }
            Ok(out.flush()?)
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print_row(out: &mut impl Write, row: &Row, is_first: bool) -> io::Result<()> {
    match &row.figures {
        Figures::Area(area) => {
            if is_first {
                writeln!(out, "UltraScale+, {} ({})", row.options, area.tools)?;
                print_area_heading(out)?;
            }
            print_area(out, row.module, area)?;
        }
        Figures::Clock(routed) => {
            if is_first {
                writeln!(out, "ECP5-5G 85F, {} ({})", row.options, routed.tools)?;
            }
            let (mhz, seed) = (routed.mhz, routed.seed);
            writeln!(out, "\n{}: {mhz:.2} MHz with seed {seed}", row.module)?;
            print_usage(out, routed)?;
            print_critical_path(out, routed)?;
        }
    }
    Ok(())
}

/// Reports each result as soon as it is known.
fn measure(
    core: &Core,
    args: &Args,
    mut report: impl FnMut(Figures) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let folder = |target| -> anyhow::Result<Folder> {
        let Some(dir) = &args.output else {
            return Ok(Folder::temporary()?);
        };
        let (dir, source) = (
            dir.join(format!("{}-{target}", core.module)),
            format!("{}.v", core.module),
        );
        let mut guard = Guard::default();
        guard.reads(&args.core.config)?;
        guard.fills("-o", &dir, Folder::WORK_FILES.into_iter().chain([&*source]))?;
        Ok(Folder::kept(dir)?)
    };
    let design = Design::from(core);
    let folder = folder(match args.target {
        Target::Xcup => "xcup",
        Target::Ecp5 => "ecp5",
    })?;
    let progress = watch(&folder);
    let mut report = |figures| progress.suspend(|| report(figures));
    if matches!(args.target, Target::Xcup) {
        return report(Figures::Area(ibforge_synth::area(design, &folder)?));
    }
    let route = ibforge_synth::clocks(design, &folder)?;
    (args.seed..args.seed + args.seeds).try_for_each(|seed| report(Figures::Clock(route(seed)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_of_an_engine_name_its_services() {
        let config = Config::from_toml("link = 'roce'\nservices = []").unwrap();
        assert!(Which::Rdma.options(&config).contains("--services none"));
        assert!(!Which::Rx.options(&config).contains("--rdma"));
    }
}
