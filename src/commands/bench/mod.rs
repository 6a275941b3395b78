//! `ibforge bench`: cycles, stalls and latency for each packet size, or those of the RDMA engine.

mod incast;
mod rdma;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use ibforge_hdl::{Config, Link};
use ibforge_testbench::bench::rates::{self, LINKS, Rate};
use ibforge_testbench::bench::{self, Row, chart};
use ibforge_testbench::dut::{Side, Target};

use super::sim::ASSUMED_MHZ;
use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::hardware;
use crate::io::output;

#[derive(clap::Args)]
pub struct Args {
    /// Packet sizes in bytes, CRCs included, such as 22-300,4122 [default: every size]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = hardware::parse_range)]
    sizes: Vec<RangeInclusive<u64>>,
    /// Packets for each row, 100 or more [default: 100; 10000 in a mix; 4096 with --rdma]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(100..))]
    packets: Option<u32>,
    /// Run a random mix of opcodes and sizes instead
    #[arg(long, conflicts_with_all = ["sizes", "rates", "svg"])]
    mix: bool,
    /// Seeds the mix
    #[arg(long, value_name = "N", default_value_t = 1, requires = "mix")]
    seed: u64,
    /// Print the clock that each bus needs for SDR to XDR instead
    #[arg(long)]
    rates: bool,
    /// Also draw throughput against packet size; with --rdma, goodput against message size and loss
    #[arg(long, value_name = "FILE.svg")]
    svg: Option<PathBuf>,
    /// The clock to assume when cycles are shown as a rate
    #[arg(long, value_name = "MHZ", default_value_t = ASSUMED_MHZ, value_parser = rate)]
    clock: f64,
    /// The link rate to draw [default: 100 for each 512 bits of the bus]
    #[arg(long, value_name = "GBPS", value_parser = rate, requires = "svg")]
    link_rate: Option<f64>,
    /// With --rdma: four engines into a fifth instead, with the [congestion] of this port file
    #[arg(long, value_name = "FILE.toml", conflicts_with_all = ["sizes", "packets", "mix", "rates", "link_rate"])]
    incast: Option<PathBuf>,
    /// The length of that run
    #[arg(long, value_name = "N", default_value_t = 2_500_000, requires = "incast", value_parser = clap::value_parser!(u32).range(10_000..))]
    cycles: u32,
    /// Print one JSON object per row
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    core: CoreOptions,
}

impl Args {
    fn prints_rows(&self) -> bool {
        !self.svg.as_deref().is_some_and(output::is_stdout)
    }
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.1..=1e5).contains(number));
    number.ok_or("expected a number from 0.1 to 100000")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut config = args.core.config(Link::Ib)?;
    if config.rdma {
        config = args.core.config_over(rdma::defaults())?;
    }
    let mut guard = Guard::default();
    ensure!(
        config.rdma || args.incast.is_none(),
        "--incast needs --rdma"
    );
    guard.reads(args.core.config.iter().chain(&args.incast))?;
    guard.writes("--svg", args.svg.as_deref())?;
    if args.prints_rows() {
        guard.prints()?;
    }
    let advice = format!(
        "find a small case, with waves: ibforge conform {}",
        config.flags()
    );
    let outcome = match &args.incast {
        Some(file) => incast::measure(&args, &config, file),
        None if config.rdma => rdma::measure(&args, &config),
        None => measure(&args, &config),
    };
    hardware::judge(outcome, |_| advice)
}

fn measure(args: &Args, config: &Config) -> anyhow::Result<ExitCode> {
    let target = Target::new(config);
    let rows = if args.mix {
        let duts = hardware::compile(config, Side::BOTH)?;
        let _spinner = hardware::spinner("simulating");
        bench::mix(&duts, args.packets.unwrap_or(10_000) as usize, args.seed)?
    } else {
        let sizes = chosen_sizes(args, &target)?;
        let duts = hardware::compile(config, Side::BOTH)?;
        let bar = hardware::progress(duts.len() * sizes.len());
        bench::sweep(&duts, &sizes, args.packets.unwrap_or(100) as usize, || {
            bar.inc(1)
        })?
    };
    match (args.rates, args.json) {
        _ if !args.prints_rows() => {}
        (true, true) => rates::table(&target, &rows)
            .iter()
            .try_for_each(print_json)?,
        (true, false) => print_rates(&rates::table(&target, &rows))?,
        (false, true) => rows.iter().try_for_each(print_json)?,
        (false, false) => print_rows(&rows, config, args.clock)?,
    }
    if let Some(path) = &args.svg {
        let link_rate = args
            .link_rate
            .unwrap_or(100.0 * config.width as f64 / 512.0);
        output::file(path, &chart::render(&target, &rows, args.clock, link_rate))?;
    }
    output::flush()?;
    let slow = rows.iter().filter(|row| row.stalls() > 0).count();
    if slow > 0 {
        eprintln!("ibforge: {slow} of {} rows miss line rate", rows.len());
        return Ok(ExitCode::from(1));
    }
    Ok(ExitCode::SUCCESS)
}

fn chosen_sizes(args: &Args, target: &Target) -> anyhow::Result<Vec<bench::Size>> {
    let mut sizes = bench::sizes(target);
    let holds =
        |range: &RangeInclusive<u64>, size: &bench::Size| range.contains(&(size.bytes as u64));
    for range in &args.sizes {
        let nearest = sizes.iter().map(|size| size.bytes as u64);
        let nearest = nearest.min_by_key(|bytes| bytes.abs_diff(*range.start()));
        ensure!(
            sizes.iter().any(|size| holds(range, size)),
            "no {} packet is {} to {} bytes long; the nearest size is {}",
            target.link,
            range.start(),
            range.end(),
            nearest.unwrap_or_default()
        );
    }
    sizes.retain(|size| args.sizes.is_empty() || args.sizes.iter().any(|range| holds(range, size)));
    Ok(sizes)
}

fn print_json(row: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(output::line(serde_json::to_string(row)?)?)
}

/// Sizes that take the same cycles share a line.
fn print_rows(rows: &[Row], config: &Config, mhz: f64) -> std::io::Result<()> {
    let line = |cells: [&str; 6]| {
        let [side, bytes, cycles, stalls, latency, gbps] = cells;
        output::line(format_args!(
            "{side:<4} {bytes:>13} {cycles:>17} {stalls:>6} {latency:>7} {gbps:>15}"
        ))
    };
    let span = |first: String, last: String| {
        if first == last {
            first
        } else {
            first + "-" + &last
        }
    };
    line([
        "core",
        "packet bytes",
        "cycles per packet",
        "stalls",
        "latency",
        "Gb/s",
    ])?;
    let cycles = |row: &Row| (row.direction, row.wire_cycles, row.stalls());
    for group in rows.chunk_by(|a, b| cycles(a) == cycles(b)) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let [small, large] = [first, last].map(|row| match row.packet_bytes {
            Some(bytes) => bytes.to_string(),
            None => format!("mean {}", row.total_bytes / row.packets),
        });
        let latencies = group.iter().map(|row| row.latency_cycles);
        let [least, most] =
            [latencies.clone().min(), latencies.max()].map(|n| n.unwrap_or(0).to_string());
        let [slow, fast] = [first, last].map(|row| format!("{:.1}", row.gbps(mhz)));
        line([
            &first.direction.to_string(),
            &span(small, large),
            &format!("{:.2}", first.cycles_per_packet()),
            &first.stalls().to_string(),
            &span(least, most),
            &span(slow, fast),
        ])?;
    }
    let stalls: u64 = rows.iter().map(Row::stalls).sum();
    output::line(format_args!(
        "\n{}: {stalls} stalls in {} packets. Cycles are simulated; Gb/s assumes {mhz} MHz.",
        config.flags(),
        rows.iter().map(|row| row.packets).sum::<u64>()
    ))
}

fn print_rates(rates: &[Rate]) -> std::io::Result<()> {
    output::line(
        "The clock in MHz that holds each four-lane link at the bus's worst packet size\n",
    )?;
    let names = LINKS
        .iter()
        .map(|(name, gbps)| format!("{:>8}", format!("{name} {gbps:.0}")));
    let names: String = names.collect();
    output::line(format_args!(
        "{:<15} {:<9} {:>5}{names}  a hard MAC's clock",
        "bus", "cycles", "worst"
    ))?;
    for bus in rates.chunks(LINKS.len()) {
        let Rate {
            width,
            segmented,
            basis,
            worst_packet_bytes: worst,
            mac_mhz,
            ..
        } = bus[0];
        let shape = if segmented { "segmented" } else { "plain" };
        let clocks: String = bus
            .iter()
            .map(|rate| format!("{:>8.1}", rate.clock_mhz))
            .collect();
        let mac = mac_mhz.map_or(String::new(), |mhz| {
            let held = bus.iter().rfind(|rate| rate.clock_mhz <= mhz);
            format!("  {mhz:.1} holds {}", held.map_or("none", |rate| rate.link))
        });
        output::line(format_args!(
            "{width:>4} {shape:<10} {basis:<9} {worst:>5}{clocks}{mac}"
        ))?;
    }
    Ok(())
}
