//! `ibforge decode`: the golden model's reading of a capture.

use std::path::PathBuf;
use std::process::ExitCode;

use ibforge_model::Format;

use crate::core_options::CoreOptions;
use crate::io::{self, Capture, Listing, Style};

#[derive(clap::Args)]
pub struct Args {
    /// A pcap, pcapng or ERF file or a hex dump, gzipped or not; - is standard input
    capture: PathBuf,
    #[command(flatten)]
    style: Style,
    /// Read a hex dump or link type 247 as Omni-Path packets of this format
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    opa_format: Option<OpaFormat>,
    #[command(flatten)]
    core: CoreOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OpaFormat {
    #[value(name = "9b")]
    Short,
    #[value(name = "16b")]
    Long,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let chosen = match args.opa_format {
        Some(OpaFormat::Short) => Some(Format::Opa9b),
        Some(OpaFormat::Long) => Some(Format::Opa16b),
        None => io::chosen_link(&args.core)?.map(Format::from),
    };
    let capture = Capture::open(&args.capture, chosen)?;
    let options = io::model_options(&args.core)?;
    let mut listing = Listing::new(args.style);
    for captured in capture {
        let captured = captured?;
        listing.print(&captured, &ibforge_model::parse(&captured.frame, &options))?;
    }
    listing.finish()?;
    Ok(ExitCode::SUCCESS)
}
