//! `ibforge decode`: the golden model's reading of a capture.

use std::path::PathBuf;
use std::process::ExitCode;

use ibforge_hdl::Vendor;
use ibforge_model::Format;
use ibforge_testbench::dut::Target;
use ibforge_testbench::port::twin;

use crate::core_options::CoreOptions;
use crate::io::{self, Capture, Filter, Listing, Reader, Style, Tunnels};
use crate::port_options::{PortOptions, reaches_port};

#[derive(clap::Args)]
pub struct Args {
    /// A pcap, pcapng or ERF file or a hex dump, gzipped or not; - is standard input
    capture: PathBuf,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    tunnels: Tunnels,
    /// Read a hex dump or link type 247 as Omni-Path packets of this format
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    opa_format: Option<OpaFormat>,
    #[command(flatten)]
    port: PortOptions,
    #[command(flatten)]
    core: CoreOptions,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OpaFormat {
    #[value(name = "9b")]
    Short,
    #[value(name = "16b")]
    Long,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let chosen = match args.opa_format {
        Some(OpaFormat::Short) => Some(Format::Opa9b),
        Some(OpaFormat::Long) => Some(Format::Opa16b),
        None => io::chosen_link(&args.core)?.map(Format::from),
    };
    let options = io::model_options(&args.core)?;
    // A port is one design, so its reading cannot change on the way.
    let dc = io::options_with(&args.core, Vendor::Dc).filter(|_| args.port.port.is_none());
    let catalogs = [&options].into_iter().chain(&dc).map(|it| it.catalog);
    args.filter.resolve(&Vec::from_iter(catalogs))?;
    let capture = Capture::open(&args.capture, chosen)?;
    let mut reader = Reader::new(&options, dc);
    let config = args.core.config(io::hdl_link(capture.link()))?;
    let settings = args.port.settings(&config)?;
    let mut listing = Listing::new(args.style, &options, settings.as_ref());
    let mut port = settings.map(|settings| twin(&Target::new(&config), &settings));
    for captured in capture {
        let captured = args.tunnels.open(captured?);
        let mut parsed = reader.parse(&captured);
        listing.read_with(reader.options.catalog);
        let port = port
            .as_mut()
            .filter(|port| reaches_port(port.settings(), &captured.frame));
        let reception = port.map(|port| port.receive(&parsed));
        parsed.verdict = reception.map_or(parsed.verdict, |reception| reception.verdict);
        match args.filter.admits(&captured, &parsed) {
            true => listing.print_received(&captured, &parsed, reception.as_ref())?,
            false => listing.skip(&captured, parsed.verdict),
        }
        if args.filter.is_done_at(captured.index) {
            listing.skip_the_rest();
            break;
        }
    }
    listing.finish()?;
    if let Some(port) = port {
        args.port
            .print_counters(&config, args.style, |name| port.counters().get(name))?;
    }
    Ok(ExitCode::SUCCESS)
}
