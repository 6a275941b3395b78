//! `ibforge sim`: a capture through the cores in Verilator, checked against the model.

mod port;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use ibforge_capture::Captured;
use ibforge_hdl::Config;
use ibforge_host::leftovers;
use ibforge_model::{Format, Frame, Parsed, Verdict};
use ibforge_sim::stream::Pace;
use ibforge_testbench::dut::{Dut, Side};
use ibforge_testbench::loopback::{Pipe, sample_frames};
use ibforge_testbench::scoreboard::Setup;
use ibforge_testbench::{Disagreement, shell_word};

use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::hardware;
use crate::io::{self, Capture, Listing, Reader, Style, Tunnels, output};
use crate::port_options::PortOptions;

/// The clock of a 100G Ethernet MAC, for turning cycles into a rate.
pub const ASSUMED_MHZ: f64 = 322.27;
/// Packets that wait for an earlier one to leave the parser, at most.
const MOST_WAITING: usize = 512;
/// The packets before a fault that the command to reproduce it runs.
const LEAD_IN: u64 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// A capture, or - for standard input [default: built-in sample traffic]
    capture: Option<PathBuf>,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    tunnels: Tunnels,
    /// Write the parser's waves to this VCD file, and the builder's beside it as NAME.tx.vcd;
    /// with --port, the port's
    #[arg(long, value_name = "FILE")]
    waves: Option<PathBuf>,
    /// Simulate only the packets with these numbers
    #[arg(long, value_name = "FIRST-LAST", value_parser = hardware::parse_range)]
    range: Option<RangeInclusive<u64>>,
    /// The chance that idle cycles follow an input beat
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = percent())]
    idle: u8,
    /// The chance that backpressure follows a ready cycle
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = percent())]
    backpressure: u8,
    /// Seeds the pauses, the registers, the undefined inputs and the sample traffic
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    port: PortOptions,
    #[command(flatten)]
    core: CoreOptions,
}

impl Args {
    fn setup(&self) -> Setup {
        let pace = |percent| Pace::pausing(percent, if percent == 0 { 0 } else { 3 });
        Setup {
            seed: self.seed,
            source: pace(self.idle),
            sink: pace(self.backpressure),
        }
    }

    fn check_files(&self) -> anyhow::Result<()> {
        let mut guard = Guard::default();
        guard.reads(
            [&self.capture, &self.port.port, &self.core.config]
                .into_iter()
                .flatten(),
        )?;
        guard.prints()?;
        guard.writes_waves(self.waves.as_deref())?;
        let builder = self.waves.as_deref().filter(|_| self.port.port.is_none());
        guard.writes_waves(builder.map(builder_waves).as_deref())
    }
}

fn percent() -> impl clap::builder::TypedValueParser<Value = u8> {
    clap::value_parser!(u8).range(0..=100)
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.check_files()?;
    let chosen = io::chosen_link(&args.core)?;
    let open = |path| Capture::open(path, chosen.map(Format::from));
    let capture = args.capture.as_deref().map(open).transpose()?;
    let link = capture.as_ref().map(Capture::link).or(chosen);
    let config = args.core.config(io::hdl_link(link.unwrap_or_default()))?;
    let outcome = match args.port.settings(&config)? {
        Some(settings) => port::simulate(&args, &config, &settings, capture),
        None => simulate(&args, &config, capture),
    };
    hardware::judge(outcome, |fault| reproduction(&args, &config, fault))
}

fn simulate(args: &Args, config: &Config, capture: Option<Capture>) -> anyhow::Result<ExitCode> {
    let duts = hardware::compile(config, Side::BOTH)?;
    let packets = match capture {
        Some(capture) => capture,
        None => capture_of(sample_frames(&duts[0], args.seed))?,
    };
    let mut bench = Loopback::start(args, &duts[0], &duts[1])?;
    let fed = for_each_in_range(args, packets, |captured| bench.push(captured))?;
    bench.drain()?;
    fed?;
    bench.finish(args)?;
    Ok(ExitCode::SUCCESS)
}

/// The inner error ends the run only when the packets before it have been finished and printed.
fn for_each_in_range(
    args: &Args,
    packets: Capture,
    mut push: impl FnMut(Captured) -> anyhow::Result<()>,
) -> anyhow::Result<anyhow::Result<()>> {
    let range = args.range.clone().unwrap_or(0..=u64::MAX);
    let (mut last, mut any) = (None, false);
    // It only tells how the hardware reads opcodes that have two meanings.
    let mut reader = Reader::new(&io::model_options(&args.core)?, None);
    for captured in packets {
        let captured = match captured {
            Ok(captured) => captured,
            Err(error) => return Ok(Err(error)),
        };
        let index = *last.insert(captured.index);
        if index > *range.end() {
            break;
        }
        // A live capture has no end, so the run stops here, and cannot say that all is well.
        if output::is_closed() {
            return Ok(Err(anyhow!(
                "standard output was closed, so the packets from {index} on were not simulated"
            )));
        }
        if range.contains(&index) {
            any = true;
            let captured = args.tunnels.open(captured);
            if args.capture.is_some() {
                reader.parse(&captured);
            }
            push(captured)?;
        }
    }
    Ok(match last {
        _ if any => Ok(()),
        None => Err(anyhow!("nothing ran: the capture has no packets")),
        Some(last) if last < *range.start() => Err(anyhow!(
            "nothing ran: --range starts after the last packet, which is number {last}"
        )),
        Some(_) => Err(anyhow!("nothing ran: no packet has a number in --range")),
    })
}

fn ensure_some_ran(simulated: u64) -> anyhow::Result<()> {
    ensure!(
        simulated > 0,
        "nothing ran in hardware: each packet is snapped, flow control or of another link"
    );
    Ok(())
}

fn capture_of(frames: Vec<Frame>) -> anyhow::Result<Capture> {
    // The open file outlives its folder.
    let folder = leftovers::folder(&std::env::temp_dir(), "ibforge-")?;
    let path = folder.path().join("sample.pcap");
    ibforge_capture::save(&path, frames)?;
    Capture::open(&path, None)
}

struct Loopback<'a> {
    duts: [&'a Dut; 2],
    parser: Pipe<'a>,
    builder: Pipe<'a>,
    listing: Listing,
    /// The packets not yet printed. Those that hardware cannot take have the model's reading.
    waiting: VecDeque<(Captured, Option<Parsed>)>,
    simulated: u64,
    software_only: u64,
}

impl<'a> Loopback<'a> {
    fn start(args: &Args, parser: &'a Dut, builder: &'a Dut) -> anyhow::Result<Self> {
        let setup = args.setup();
        let _spinner = hardware::spinner(hardware::COMPILING);
        let waves = args.waves.as_deref();
        Ok(Self {
            duts: [parser, builder],
            parser: Pipe::start(parser, setup, waves)?,
            builder: Pipe::start(builder, setup, waves.map(builder_waves).as_deref())?,
            listing: Listing::new(args.style, &parser.target.options, None),
            waiting: VecDeque::new(),
            simulated: 0,
            software_only: 0,
        })
    }

    fn push(&mut self, captured: Captured) -> anyhow::Result<()> {
        let (target, frame) = (&self.duts[0].target, &captured.frame);
        let is_foreign = frame.format == Format::FlowControl || frame.format.link() != target.link;
        if is_foreign || frame.snapped_from.is_some() {
            let parsed = ibforge_model::parse(frame, &target.options);
            self.waiting.push_back((captured, Some(parsed)));
            self.software_only += 1;
        } else {
            let (index, mut frame) = (captured.index, frame.clone());
            frame.restore_vcrc();
            self.simulated += 1;
            self.waiting.push_back((captured, None));
            let pushed = self.parser.push_frame(index, frame);
            self.print_ready()?;
            pushed?;
        }
        if self.waiting.len() > MOST_WAITING {
            self.drain_parser()?;
        }
        Ok(())
    }

    /// Prints the packets that have left the parser, and hands the good ones to the builder.
    fn print_ready(&mut self) -> anyhow::Result<()> {
        while let Some((captured, reading)) = self.waiting.front_mut() {
            if let Some(parsed) = reading {
                self.listing.print(captured, parsed)?;
            } else if let Some((index, mut parsed)) = self.parser.pop_parsed() {
                if captured.frame.no_vcrc {
                    // The VCRC that the parser checked is ours, not the sender's.
                    parsed.vcrc_ok = None;
                }
                self.listing.print(captured, &parsed)?;
                match parsed.verdict {
                    Verdict::Ok => self.builder.push_packet(index, &parsed.packet)?,
                    Verdict::NotRdma => self.builder.push_frame(index, captured.frame.clone())?,
                    _ => {}
                }
                while self.builder.pop_built().is_some() {}
            } else {
                break;
            }
            self.waiting.pop_front();
        }
        Ok(())
    }

    fn drain_parser(&mut self) -> anyhow::Result<()> {
        let drained = self.parser.drain();
        self.print_ready()?;
        Ok(drained?)
    }

    fn drain(&mut self) -> anyhow::Result<()> {
        self.drain_parser()?;
        self.builder.drain()?;
        while self.builder.pop_built().is_some() {}
        Ok(())
    }

    fn finish(self, args: &Args) -> anyhow::Result<()> {
        self.listing.finish()?;
        ensure_some_ran(self.simulated)?;
        if args.style.json {
            return Ok(());
        }
        output::line(format_args!(
            "\nHardware agrees with the model: {}, in {}",
            args.core.flags(&self.duts[0].target.config),
            ibforge_sim::describe_toolchain()?
        ))?;
        for (dut, pipe) in self.duts.iter().zip([&self.parser, &self.builder]) {
            let totals = pipe.totals();
            let gbps = 8.0 * totals.bytes as f64 * ASSUMED_MHZ / totals.cycles.max(1) as f64 / 1e3;
            output::line(format_args!(
                "  {}: {} packets, {} bytes in {} cycles, {} of them idle; \
                 {gbps:.1} Gb/s at an assumed {ASSUMED_MHZ} MHz",
                dut.module,
                totals.packets,
                totals.bytes,
                totals.cycles,
                pipe.idle_cycles(),
            ))?;
        }
        if self.software_only > 0 {
            output::line(format_args!(
                "  read by the model alone (snapped, flow control or another link): {}",
                self.software_only
            ))?;
        }
        if let Some(waves) = &args.waves {
            let builder = builder_waves(waves);
            output::line(format_args!(
                "  waves: {}, {}",
                waves.display(),
                builder.display()
            ))?;
        }
        Ok(output::flush()?)
    }
}

fn builder_waves(parser_waves: &Path) -> PathBuf {
    parser_waves.with_extension("tx.vcd")
}

fn reproduction(args: &Args, config: &Config, fault: &Disagreement) -> String {
    let mut words = vec!["reproduce with waves: ibforge sim".to_owned()];
    words.extend(args.capture.as_deref().map(shell_word));
    words.push(args.core.flags(config));
    words.extend(args.tunnels.unwrap.then(|| "--unwrap".into()));
    words.extend(
        args.port
            .port
            .as_deref()
            .map(|path| format!("--port {}", shell_word(path))),
    );
    let (first, last) = args
        .range
        .clone()
        .map_or((1, u64::MAX), |range| range.into_inner());
    // The waves of a long capture would fill the disk.
    let packet = fault.packet.unwrap_or(first);
    if args.range.is_some() || packet > LEAD_IN {
        let first = first.max(packet.saturating_sub(LEAD_IN));
        words.push(format!("--range {first}-{}", last.min(packet + LEAD_IN)));
    }
    let pauses = [("idle", args.idle), ("backpressure", args.backpressure)];
    let pauses = pauses.iter().filter(|(_, percent)| *percent > 0);
    words.extend(pauses.map(|(flag, percent)| format!("--{flag} {percent}")));
    words.push(format!("--seed {} --waves fault.vcd", args.seed));
    words.join(" ")
}
