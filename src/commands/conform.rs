//! `ibforge conform`: the conformance suite, on generated cores or on any Verilog.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use ibforge_hdl::{Config, Link};
use ibforge_testbench::conform::export::Summary;
use ibforge_testbench::conform::report::{Failure, Report, Shard};
use ibforge_testbench::conform::saved::Saved;
use ibforge_testbench::conform::suite::TESTS;
use ibforge_testbench::conform::{Plan, html, junit};
use ibforge_testbench::dut::{Dut, Side, Target};
use ibforge_testbench::{Error, shell_word, write_whole};
use serde_json::json;

use crate::core_options::CoreOptions;
use crate::hardware;
use crate::io::output;

const RUN_FLAGS: [&str; 5] = ["seed", "packets", "test", "shard", "list"];

#[derive(clap::Args)]
pub struct Args {
    /// Seeds all random values
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Random packets through each core, besides the named tests
    #[arg(long, value_name = "N", default_value_t = 3000, value_parser = clap::value_parser!(u64).range(..=10_000_000_000))]
    packets: u64,
    /// Run only these tests: names such as pad or rx.cut, or a whole core, rx or tx
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    test: Vec<String>,
    /// Print the tests and their rules
    #[arg(long)]
    list: bool,
    /// Run part I of N, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Join the --json output of all the shards of a run
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = RUN_FLAGS, conflicts_with_all = ["dut", "CoreOptions"])]
    merge: Vec<PathBuf>,
    /// Write the tests into this folder, with a Verilog test bench for any simulator, and run nothing
    #[arg(long, value_name = "DIR", conflicts_with_all = ["list", "shard", "merge", "dut", "replay", "junit", "html", "fail_fast"])]
    export: Option<PathBuf>,
    /// Stop at the first failure
    #[arg(long, conflicts_with_all = ["merge", "replay", "shard"])]
    fail_fast: bool,
    /// Threads to use [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// Test this Verilog instead of a generated core; give all of its files
    #[arg(long, value_name = "FILE.v", num_args = 1.., requires = "top")]
    dut: Vec<PathBuf>,
    /// The top module of --dut, a parser or a builder
    #[arg(long, value_name = "NAME", requires = "dut")]
    top: Option<String>,
    /// Where to save failures
    #[arg(long, value_name = "DIR", default_value = "ibforge-failures")]
    failures: PathBuf,
    /// Report failures as they are found, without shrinking or saving them
    #[arg(long, conflicts_with = "failures")]
    no_save: bool,
    /// Run a saved failure again
    #[arg(long, value_name = "FILE.json", conflicts_with_all = RUN_FLAGS, conflicts_with_all = ["merge", "junit", "html", "CoreOptions"])]
    replay: Option<PathBuf>,
    /// Write the waves of --replay to this VCD file
    #[arg(long, value_name = "FILE", requires = "replay")]
    waves: Option<PathBuf>,
    /// Print JSON lines instead of a table
    #[arg(long)]
    json: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE.xml")]
    junit: Option<PathBuf>,
    /// Also write the results as one HTML page
    #[arg(long, value_name = "FILE.html")]
    html: Option<PathBuf>,
    #[command(flatten)]
    core: CoreOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let passed = if let Some(path) = &args.replay {
        replay(&args, path)?
    } else if args.list {
        list(&args)?;
        true
    } else if let Some(dir) = &args.export {
        export(&args, dir)?;
        true
    } else if args.merge.is_empty() {
        publish(&args, &run_suite(&args)?)?
    } else {
        publish(&args, &merge(&args.merge)?)?
    };
    output::flush()?;
    Ok(ExitCode::from(u8::from(!passed)))
}

fn compile(args: &Args, config: &Config, sides: &[Side]) -> Result<Vec<Dut>, Error> {
    let Some(top) = &args.top else {
        return hardware::compile(config, sides);
    };
    let _spinner = hardware::spinner(hardware::COMPILING);
    Ok(vec![Dut::external(config, top, &args.dut)?])
}

fn plan(args: &Args) -> Plan {
    let mut replay_flags = String::new();
    if let Some(top) = &args.top {
        let files: Vec<_> = args.dut.iter().map(|path| shell_word(path)).collect();
        replay_flags = format!(
            " --dut {} --top {}",
            files.join(" "),
            shell_word(top.as_ref())
        );
    }
    Plan {
        seed: args.seed,
        packets: args.packets,
        tests: args
            .test
            .iter()
            .map(|name| name.trim().to_ascii_lowercase())
            .collect(),
        shard: args.shard.unwrap_or_default(),
        threads: args.jobs.unwrap_or(0),
        fail_fast: args.fail_fast,
        failures: (!args.no_save).then(|| args.failures.clone()),
        replay_flags,
    }
}

fn run_suite(args: &Args) -> anyhow::Result<Report> {
    let (target, plan) = (Target::new(&args.core.config(Link::Ib)?), plan(args));
    let duts = compile(args, &target.config, &plan.sides(&target)?)?;
    let sides: Vec<_> = duts.iter().map(|dut| dut.side).collect();
    let bar = hardware::progress(plan.jobs(&target, &sides)?.len());
    Ok(plan.run(&duts, || bar.inc(1))?)
}

fn export(args: &Args, dir: &Path) -> anyhow::Result<()> {
    let target = Target::new(&args.core.config(Link::Ib)?);
    let spinner = hardware::spinner("writing the tests");
    let cores = plan(args).export(&target, dir)?;
    drop(spinner);
    for Summary {
        bench,
        core,
        tests,
        packets,
    } in cores
    {
        let (bench, core) = (bench.display().to_string(), core.display().to_string());
        output::line(match args.json {
            true => json!({"bench": bench, "core": core, "tests": tests, "packets": packets})
                .to_string(),
            false => format!("{bench}: {tests} tests of {core}, with {packets} packets"),
        })?;
    }
    Ok(())
}

fn merge(paths: &[PathBuf]) -> anyhow::Result<Report> {
    let mut reports = Vec::new();
    for path in paths {
        let name = || path.display().to_string();
        let text = match path == Path::new("-") {
            true => std::io::read_to_string(std::io::stdin()),
            false => fs::read_to_string(path),
        };
        reports.extend(Report::from_json_lines(&text.with_context(name)?).with_context(name)?);
    }
    Ok(Report::merge(reports)?)
}

/// Prints and writes a report, and says whether the run passed.
fn publish(args: &Args, report: &Report) -> anyhow::Result<bool> {
    let files = [
        (&args.junit, junit::render as fn(&_) -> _),
        (&args.html, html::render),
    ];
    let files = files
        .iter()
        .filter_map(|(path, render)| Some((path.as_ref()?, render)));
    let mut written = Ok(());
    let mut stdout_is_free = true;
    for (path, render) in files {
        stdout_is_free &= path != Path::new("-");
        written = written.and(write_whole(path, &render(report)));
    }
    if stdout_is_free {
        let text = if args.json {
            report.to_json_lines()
        } else {
            report.to_string()
        };
        // A reader that stops early must not turn a failed run into exit status 0.
        match write_whole(Path::new("-"), &text) {
            Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::BrokenPipe => {}
            printed => printed?,
        }
    }
    written?;
    Ok(report.passed())
}

fn list(args: &Args) -> anyhow::Result<()> {
    let target = Target::new(&args.core.config(Link::Ib)?);
    for test in TESTS.iter().filter(|test| (test.applies)(&target)) {
        if args.json {
            output::line(json!({"test": test.name, "cores": test.sides, "rule": test.rule}))?;
        } else {
            let sides: Vec<_> = test.sides.iter().map(Side::to_string).collect();
            output::line(format_args!(
                "{:<18} {:<6} {}",
                test.name,
                sides.join(" "),
                test.rule
            ))?;
        }
    }
    Ok(())
}

fn replay(args: &Args, path: &Path) -> anyhow::Result<bool> {
    let (saved, scenario) = Saved::load(path)?;
    let dut = &compile(args, &saved.core, &[saved.side])?[0];
    ensure!(
        dut.side == saved.side,
        "{} is a failure of an {} core, and {} is not one",
        path.display(),
        saved.side,
        dut.module
    );
    let failure = match scenario.run(dut, args.waves.as_deref(), drop) {
        Ok(_) => None,
        Err(Error::Disagreement(fault)) => Some(Failure::new(dut, &scenario, *fault)),
        Err(error) => return Err(error.into()),
    };
    output::line(match &failure {
        _ if args.json => {
            json!({"test": saved.test, "passed": failure.is_none(), "failure": failure}).to_string()
        }
        Some(failure) => format!("FAIL {}: {}", saved.test, failure.to_string().trim_end()),
        None => format!(
            "PASS {}: {} no longer shows `{}`",
            saved.test, dut.module, saved.fault
        ),
    })?;
    Ok(failure.is_none())
}
