//! `ibforge bench --rdma`: the engine's throughput, message rate and latency.

use std::io;
use std::process::ExitCode;

use anyhow::ensure;
use ibforge_hdl::{Config, Link};
use ibforge_testbench::rdma::EngineDut;
use ibforge_testbench::rdma::bench::chart::{self, spelt_size};
use ibforge_testbench::rdma::bench::{
    Kind, MEMORY_LATENCY, MTU, Plan, Row, TARGET_CYCLES, TARGET_SHARE,
};

use super::{Args, print_json};
use crate::hardware;
use crate::io::output;

const USUAL_PACKETS: u32 = 4096;
/// All the requests of a row are held in memory.
const MOST_PACKETS: u32 = 1 << 18;

/// The engine that the targets are for.
pub fn defaults() -> Config {
    let mut config = Config::default();
    (config.link, config.qps) = (Link::Roce, 256);
    config
}

pub fn measure(args: &Args, config: &Config) -> anyhow::Result<ExitCode> {
    for (flag, is_given) in [
        ("--sizes", !args.sizes.is_empty()),
        ("--mix", args.mix),
        ("--rates", args.rates),
        ("--link-rate", args.link_rate.is_some()),
    ] {
        ensure!(
            !is_given,
            "{flag} is for the parser and the builder, not for --rdma"
        );
    }
    let packets = args.packets.unwrap_or(USUAL_PACKETS);
    ensure!(
        packets <= MOST_PACKETS,
        "with --rdma, --packets is at most {MOST_PACKETS}"
    );
    let spinner = hardware::spinner(hardware::COMPILING);
    let dut = EngineDut::generated(config, false)?;
    drop(spinner);
    let plan = Plan::new(&dut, packets as usize, args.svg.is_some(), args.clock);
    let bar = hardware::progress(plan.rows());
    let rows = plan.run(&dut, || bar.inc(1))?;
    drop(bar);
    match args.json {
        _ if !args.prints_rows() => {}
        true => rows.iter().try_for_each(print_json)?,
        false => print_rows(&rows, config, args.clock)?,
    }
    if let Some(path) = &args.svg {
        output::file(path, &chart::render(&dut.target, &rows, args.clock))?;
    }
    output::flush()?;
    let misses = rows.iter().filter(|row| row.meets_target == Some(false));
    let misses = misses.count();
    if misses > 0 {
        eprintln!(
            "ibforge: {misses} of {} rows miss their targets",
            rows.len()
        );
        return Ok(ExitCode::from(1));
    }
    Ok(ExitCode::SUCCESS)
}

fn subject(row: &Row) -> String {
    let operation = if row.operation == "read" {
        "Reads"
    } else {
        "Writes"
    };
    let messages = format!("{} {operation}", spelt_size(row.message_bytes));
    let qps = format!("{} QP{}", row.qps, if row.qps == 1 { "" } else { "s" });
    match row.test {
        Kind::Long if row.aligned => format!("{messages}, aligned"),
        Kind::Long => format!("{messages}, unaligned"),
        Kind::Small => format!("{messages}, {qps}"),
        Kind::Acks => format!("Back-to-back ACKs, {qps}"),
        Kind::RequestLatency => "Request to first beat".into(),
        Kind::AckLatency => "Write's last beat to ACK".into(),
        Kind::Size => format!("{messages}, far peer"),
        Kind::Loss => format!("{messages}, {:.1}% lost", 100.0 * row.loss),
    }
}

fn target(row: &Row) -> String {
    let target = match row.test {
        Kind::Long => format!("{:.0}%", 100.0 * TARGET_SHARE),
        Kind::Small => format!("{TARGET_CYCLES:.3} cycles"),
        _ => "100%".into(),
    };
    let verdict = |is_met| format!("{target}: {}", if is_met { "met" } else { "MISSED" });
    row.meets_target.map(verdict).unwrap_or_default()
}

fn print_rows(rows: &[Row], config: &Config, mhz: f64) -> io::Result<()> {
    let line = |[test, role, cycles, share, gbps, overflows, target]: [&str; 7]| {
        let line = format!(
            "{test:<28} {role:<9} {cycles:>11} {share:>9} {gbps:>6} {overflows:>9}  {target}"
        );
        output::line(line.trim_end())
    };
    line([
        "test",
        "as",
        "cycles each",
        "line rate",
        "Gb/s",
        "overflows",
        "target",
    ])?;
    for row in rows {
        let share = row.share().map(|share| format!("{:.1}%", 100.0 * share));
        let has_data = share.is_some() && row.test != Kind::Acks;
        let gbps = has_data.then(|| format!("{:.1}", row.gbps(mhz)));
        line([
            &subject(row),
            row.role,
            &format!("{:.2}", row.cycles_per_message()),
            &share.unwrap_or_default(),
            &gbps.unwrap_or_default(),
            &row.overflows.to_string(),
            &target(row),
        ])?;
    }
    output::line(format_args!(
        "\n{}: MTU {MTU}, memory {MEMORY_LATENCY} cycles away.\n\
         Cycles are simulated; Gb/s is payload, and assumes {mhz} MHz.",
        config.flags()
    ))
}
