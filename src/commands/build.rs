//! `ibforge build`: a capture from packet records.

use std::io::{BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use ibforge_capture::{Encapsulation, MAX_RECORD_LEN, Writer};
use ibforge_model::record::{self, Entry};
use ibforge_model::{Frame, Link, Options};

use crate::core_options::CoreOptions;
use crate::io::{self, Input, output};

/// Room for the `frame` and `payload` of the largest record that a capture can hold.
const MAX_LINE_LEN: usize = 8 * MAX_RECORD_LEN;

#[derive(clap::Args)]
pub struct Args {
    /// Packet records, one JSON object per line; - is standard input
    records: PathBuf,
    /// The capture to write: pcap, or by its name .pcapng, .erf or .gz; - is standard output
    #[arg(short, long, value_name = "CAPTURE")]
    output: PathBuf,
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
    let link = io::chosen_link(&args.core)?;
    let options = io::model_options(&args.core.config(io::hdl_link(link.unwrap_or_default()))?);
    let mut records = Records::open(&args.records, link, options)?;
    let mut sink = Sink::create(&args)?;
    while let Some((line, entry)) = records.next()? {
        sink.write(line, &entry.frame, entry.time)?;
    }
    sink.finish()?;
    Ok(ExitCode::SUCCESS)
}

/// The records of a file, each with its line number.
struct Records {
    name: String,
    reader: BufReader<Input>,
    line: u64,
    link: Option<Link>,
    options: Options,
}

impl Records {
    fn open(path: &Path, link: Option<Link>, options: Options) -> anyhow::Result<Self> {
        let input = Input::open(path, false)?;
        let name = input.name.clone();
        Ok(Self {
            name,
            reader: BufReader::with_capacity(1 << 16, input),
            line: 0,
            link,
            options,
        })
    }

    fn next(&mut self) -> anyhow::Result<Option<(u64, Entry)>> {
        let entry = self
            .next_entry()
            .with_context(|| format!("{}: line {}", self.name, self.line))?;
        Ok(entry.map(|entry| (self.line, entry)))
    }

    fn next_entry(&mut self) -> anyhow::Result<Option<Entry>> {
        loop {
            self.line += 1;
            let mut bytes = Vec::new();
            match (&mut self.reader)
                .take(MAX_LINE_LEN as u64)
                .read_until(b'\n', &mut bytes)?
            {
                0 => return Ok(None),
                len => ensure!(len < MAX_LINE_LEN, "it is longer than {MAX_LINE_LEN} bytes"),
            }
            let text = str::from_utf8(&bytes)
                .ok()
                .filter(|text| !text.contains('\0'));
            let text =
                text.context("it is not UTF-8 text; records are one JSON object per line")?;
            let text = text.trim_start_matches('\u{feff}').trim_end();
            match text.trim_start() {
                "" => continue,
                "{" => bail!("each record must be on one line, as `jq -c .` prints them"),
                list if list.starts_with('[') => {
                    bail!(
                        "records are not in a list but one per line, as `jq -c '.[]'` prints them"
                    )
                }
                _ => {}
            }
            let entry = record::read(text, self.link.unwrap_or_default(), &self.options)?;
            match (entry.frame.format.link(), self.link) {
                (found, Some(link)) if found != link => {
                    bail!("the record's link is {found}, not {link}")
                }
                _ => return Ok(Some(entry)),
            }
        }
    }
}

/// The capture being written.
struct Sink {
    name: String,
    writer: Writer,
    /// The time of a packet whose record gives none.
    next_time: Duration,
}

impl Sink {
    fn create(args: &Args) -> anyhow::Result<Self> {
        let name = args.output.display().to_string();
        let writer = if args.output == Path::new("-") {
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

    fn finish(self) -> anyhow::Result<()> {
        if self.next_time.is_zero() {
            eprintln!("ibforge: there were no records, so the capture is empty");
        }
        self.writer.finish().context(self.name)
    }
}
