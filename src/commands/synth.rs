//! `ibforge synth`: area, logic depth and clock rate.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use ibforge_hdl::{Config, Core, Link};
use ibforge_synth::{Area, Design, Folder, Routed};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::core_options::CoreOptions;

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
    /// The placer's seed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=i64::from(i32::MAX)))]
    seed: u32,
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
}

impl Which {
    fn generate(self, config: &Config) -> Result<Core, ibforge_hdl::Error> {
        match self {
            Self::Rx => ibforge_hdl::parser(config),
            Self::Tx => ibforge_hdl::builder(config),
        }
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
    let config = args.core.config(Link::Ib)?;
    let out = &mut io::stdout();
    for (index, &which) in args.cores.iter().enumerate() {
        let core = which.generate(&config)?;
        let row = Row {
            core: which,
            module: &core.module,
            target: args.target,
            width: config.width,
            options: config.flags(),
            figures: measure(&core, &args)?,
        };
        if args.json {
            writeln!(out, "{}", serde_json::to_string(&row)?)?;
            continue;
        }
        match &row.figures {
            Figures::Area(area) => {
                if index == 0 {
                    writeln!(out, "UltraScale+, {} ({})", row.options, area.tools)?;
                    print_area_heading(out)?;
                }
                print_area(out, row.module, area)?;
            }
            Figures::Clock(routed) => {
                if index == 0 {
                    let (tools, seed) = (&routed.tools, routed.seed);
                    writeln!(out, "ECP5-5G 85F, {} ({tools}, seed {seed})", row.options)?;
                }
                writeln!(out, "\n{}: {:.2} MHz", row.module, routed.mhz)?;
                print_usage(out, routed)?;
                print_critical_path(out, routed)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn measure(core: &Core, args: &Args) -> anyhow::Result<Figures> {
    let folder = |target| match &args.output {
        Some(dir) => Folder::kept(dir.join(format!("{}-{target}", core.module))),
        None => Folder::temporary(),
    };
    let design = Design::from(core);
    let _progress = spinner(format!("Synthesizing {}", core.module));
    Ok(match args.target {
        Target::Xcup => Figures::Area(ibforge_synth::area(design, &folder("xcup")?)?),
        Target::Ecp5 => Figures::Clock(ibforge_synth::clock(design, args.seed, &folder("ecp5")?)?),
    })
}

/// Shows on a terminal until it is dropped.
fn spinner(message: String) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    let spinner = ProgressBar::new_spinner()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
        .with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}

fn print_area_heading(out: &mut impl Write) -> io::Result<()> {
    let columns = "   LUTs  as memory      FFs  BRAMs  DSPs  LUT levels";
    writeln!(out, "{:<16}{columns}", "module")
}

fn print_area(out: &mut impl Write, module: &str, area: &Area) -> io::Result<()> {
    writeln!(
        out,
        "{module:<16}{:>7}{:>11}{:>9}{:>7}{:>6}{:>12}",
        area.luts, area.of_which_memory, area.ffs, area.brams, area.dsps, area.lut_levels
    )
}

fn print_usage(out: &mut impl Write, routed: &Routed) -> io::Result<()> {
    let resources = [
        ("LUT4s", routed.lut4s),
        ("flip-flops", routed.flip_flops),
        ("block RAMs", routed.block_rams),
    ];
    for (name, usage) in resources {
        writeln!(out, "  {name:<11}{:>6} of {}", usage.used, usage.available)?;
    }
    Ok(())
}

fn print_critical_path(out: &mut impl Write, routed: &Routed) -> io::Result<()> {
    writeln!(out, "  critical path, in ns (~ marks logic near a signal)")?;
    writeln!(out, "    logic  routing  total  signal")?;
    let mut total = 0.0;
    for hop in &routed.critical_path {
        let (logic, routing) = (hop.logic_ns, hop.routing_ns);
        total += logic + routing;
        writeln!(
            out,
            "{logic:>9.2}{routing:>9.2}{total:>7.2}  {}",
            hop.signal
        )?;
    }
    Ok(())
}
