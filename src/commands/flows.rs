//! `ibforge flows`: what happened on each connection of a capture.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use ibforge_capture::text::printable;
use ibforge_flows::{Analysis, Breach, Settings};
use ibforge_hdl::Vendor;
use ibforge_testbench::described::full_options;

use crate::core_options::{CoreOptions, VendorName, vendor};
use crate::guard::Guard;
use crate::io::{self, Capture, Causes, Ends, Input, Reader, Tunnels, output};

/// The flows that a terminal gets without `--all`.
const MOST_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// A pcap, pcapng or ERF file or a hex dump, gzipped or not; - is standard input
    capture: PathBuf,
    /// Print one JSON object per flow
    #[arg(long)]
    json: bool,
    /// Show every flow, and not only the 40 worst or largest
    #[arg(long)]
    all: bool,
    /// Name each packet that breaks a transport rule, and exit with status 1 if any does
    #[arg(long)]
    check: bool,
    /// Check more strictly, as the capture has every packet that either end sent
    #[arg(long, requires = "check")]
    complete: bool,
    /// Also write one page with the findings and plots of PSN against time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Read headers and opcodes of your own from this configuration file
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Vendors' transports to know, from dc (in place of rd), psm and tid_rdma [default: none]
    #[arg(long, alias = "vendor", value_name = "LIST", value_delimiter = ',', value_parser = vendor)]
    vendors: Option<Vec<VendorName>>,
    /// Count a packet with an unknown opcode as sound, with all that follows its BTH as payload
    #[arg(long)]
    pass_unknown: bool,
    #[command(flatten)]
    tunnels: Tunnels,
    #[command(flatten)]
    ends: Ends,
}

impl Args {
    /// Whether standard output has the report for people.
    fn prints_text(&self) -> bool {
        !self.json && !self.html.as_deref().is_some_and(output::is_stdout)
    }

    /// Breaches are not kept, so each is named as it is found.
    fn name(&self, breaches: Vec<Breach>) -> std::io::Result<()> {
        for breach in breaches.iter().filter(|own| self.ends.admit_qps(own.qps)) {
            match self.prints_text() {
                true => output::line(breach)?,
                false => eprintln!("ibforge: {breach}"),
            }
        }
        Ok(())
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut guard = Guard::default();
    guard.reads(args.config.iter().chain([&args.capture]))?;
    if args.json {
        guard.writes("--json", Some("-".as_ref()))?;
    } else if args.prints_text() {
        guard.prints()?;
    }
    guard.writes("--html", args.html.as_deref())?;

    let core =
        CoreOptions::describing(args.config.clone(), args.vendors.clone(), args.pass_unknown);
    let options = full_options(io::model_options(&core)?.catalog);
    let mut reader = Reader::new(&options, io::options_with(&core, Vendor::Dc));

    // Only breaches are printed while it reads. A pipe may lead to a pager.
    let prints = args.check || !std::io::stdout().is_terminal();
    let mut capture = Capture::read(Input::open(&args.capture, prints)?, None)?;
    let mut causes = Causes::default();
    let mut analysis = Analysis::new(Settings {
        checks: args.check,
        is_complete: args.complete,
        plots: args.html.is_some(),
    });
    // A file that is cut short or corrupt gets the report of its whole packets, and then its error.
    let read = capture.try_for_each(|captured| -> anyhow::Result<()> {
        let captured = args.tunnels.open(captured?);
        let parsed = reader.parse(&captured);
        causes.examine(&captured, parsed.verdict);
        match args.ends.admit_hosts(&captured, &parsed.packet) {
            true => args.name(analysis.push(&captured, &parsed))?,
            false => analysis.skip(&captured),
        }
        Ok(())
    });
    drop(capture);
    let (mut report, breaches) = analysis.finish();
    args.name(breaches)?;
    report.retain(|qps| args.ends.admit_qps(qps));

    if args.json {
        report.write_json(&mut output::Stream)?;
        output::flush()?;
        report
            .remarks()
            .for_each(|remark| eprintln!("ibforge: {remark}"));
    } else if args.prints_text() {
        if args.check && report.breaches() > 0 {
            output::line("")?;
        }
        report.write_text(
            &mut output::Stream,
            if args.all { usize::MAX } else { MOST_SHOWN },
        )?;
    }
    if let Some(path) = &args.html {
        let name = match args.capture.file_name() {
            Some(name) if name != "-" => printable(&name.to_string_lossy()),
            _ => "Standard input".into(),
        };
        output::file(path, &report.page(&name))?;
    }
    output::flush()?;
    read?;
    ensure!(
        !args.check || report.has_sound_packets(),
        "nothing was checked: no flow has a sound packet"
    );
    Ok(ExitCode::from(u8::from(
        args.check && report.breaches() > 0,
    )))
}
