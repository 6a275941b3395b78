//! `ibforge build`: a capture from packet records.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use ibforge_capture::{Encapsulation, Writer};
use ibforge_model::{Format, Frame};
use ibforge_testbench::dut::Side;
use ibforge_testbench::loopback::Pipe;
use ibforge_testbench::scoreboard::Setup;

use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::hardware;
use crate::io::{self, Records, output};

#[derive(clap::Args)]
pub struct Args {
    /// Packet records, one JSON object per line; - is standard input
    records: PathBuf,
    /// The capture to write: pcap, or by its name .pcapng, .erf or .gz; - is standard output
    #[arg(short, long, value_name = "CAPTURE")]
    output: PathBuf,
    /// Build with the generated builder in Verilator, checked against the model
    #[arg(long)]
    rtl: bool,
    /// Write the builder's waves to this VCD file
    #[arg(long, value_name = "FILE", requires = "rtl")]
    waves: Option<PathBuf>,
    /// How packets are wrapped in the capture
    #[arg(long, default_value = "auto", ignore_case = true)]
    encap: Encap,
    #[command(flatten)]
    core: CoreOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Encap {
    /// Ethernet for RoCE, else ERF
    Auto,
    /// ERF for every link
    Erf,
    /// ERF type 29, for Omni-Path 9B
    Erf29,
    /// Link type 247, for InfiniBand
    Bare,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let advice = "its number is its record's line; for waves, run again with --waves build.vcd";
    let mut guard = Guard::default();
    guard.reads(args.core.config.iter().chain([&args.records]))?;
    guard.writes("-o", Some(&args.output))?;
    guard.writes_waves(args.waves.as_deref())?;
    hardware::judge(build(&args), |_| advice.into())
}

fn build(args: &Args) -> anyhow::Result<ExitCode> {
    let mut records = Records::open(&args.records, &args.core, args.rtl)?;
    let mut sink = Sink::create(args)?;
    if args.rtl {
        build_in_hardware(args, &mut records, &mut sink)?;
    } else {
        while let Some((line, entry)) = records.read()? {
            sink.write(line, &entry.frame, entry.time)?;
        }
    }
    sink.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn build_in_hardware(args: &Args, records: &mut Records, sink: &mut Sink) -> anyhow::Result<()> {
    let mut next = records.read()?;
    let Some((_, first)) = &next else {
        return Ok(());
    };
    let link = first.frame.format.link();
    records.require_link(link);
    let duts = hardware::compile(&args.core.config(io::hdl_link(link))?, &[Side::Tx])?;
    let mut builder = Pipe::start(&duts[0], Setup::default(), args.waves.as_deref())?;

    let mut times = VecDeque::new();
    let mut copied = 0;
    while let Some((line, entry)) = next {
        match entry
            .packet
            .filter(|packet| packet.format != Format::FlowControl)
        {
            Some(packet) => {
                times.push_back(entry.time);
                builder.push_packet(line, &packet)?;
                sink.take_built(&mut builder, &mut times)?;
            }
            None => {
                builder.drain()?;
                sink.take_built(&mut builder, &mut times)?;
                sink.write(line, &entry.frame, entry.time)?;
                copied += 1;
            }
        }
        next = records.read()?;
    }
    builder.drain()?;
    sink.take_built(&mut builder, &mut times)?;
    if copied > 0 {
        eprintln!("ibforge: packets that the builder cannot make, written by the model: {copied}");
    }
    Ok(())
}

/// The capture being written.
struct Sink {
    name: String,
    writer: Writer,
    replaces_a_file: bool,
    /// The time of a packet whose record gives none.
    next_time: Duration,
}

impl Sink {
    fn create(args: &Args) -> anyhow::Result<Self> {
        let name = args.output.display().to_string();
        let writer = if output::is_stdout(&args.output) {
            ensure!(
                !std::io::stdout().is_terminal(),
                "a capture is binary: send it to a file or a pipe"
            );
            Writer::new(output::Stream)
        } else {
            Writer::create(&args.output).with_context(|| name.clone())?
        };
        let writer = writer.encapsulation(match args.encap {
            Encap::Auto => Encapsulation::Auto,
            Encap::Erf => Encapsulation::Erf,
            Encap::Erf29 => Encapsulation::Erf9b,
            Encap::Bare => Encapsulation::Bare,
        });
        Ok(Self {
            name,
            writer,
            replaces_a_file: !output::is_stdout(&args.output)
                && args
                    .output
                    .metadata()
                    .is_ok_and(|old| old.is_file() && old.len() > 0),
            next_time: Duration::ZERO,
        })
    }

    fn write(&mut self, line: u64, frame: &Frame, time: Option<Duration>) -> anyhow::Result<()> {
        let time = time.unwrap_or(self.next_time);
        self.next_time = time + Duration::from_micros(1);
        self.writer
            .write(frame, time)
            .with_context(|| format!("{}: the packet of line {line}", self.name))
    }

    /// Writes the frames that have left the builder. `times` are those of the packets put into it.
    fn take_built(
        &mut self,
        builder: &mut Pipe,
        times: &mut VecDeque<Option<Duration>>,
    ) -> anyhow::Result<()> {
        while let Some((line, frame)) = builder.pop_built() {
            self.write(line, &frame, times.pop_front().flatten())?;
        }
        Ok(())
    }

    fn finish(self) -> anyhow::Result<()> {
        if self.next_time.is_zero() {
            // That is all that a failure earlier in a pipe looks like from here.
            ensure!(
                !self.replaces_a_file,
                "there were no records, so {} is left as it was",
                self.name
            );
            eprintln!("ibforge: there were no records, so the capture is empty");
        }
        self.writer.finish().context(self.name)
    }
}
