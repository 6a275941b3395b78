//! `ibforge conform`: the conformance suite, on generated cores or on any Verilog.

mod engine;
mod own;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use ibforge_capture::text;
use ibforge_testbench::Error;
use ibforge_testbench::conform::export::Summary;
use ibforge_testbench::conform::report::{Failure, Report, Shard};
use ibforge_testbench::conform::saved::Saved;
use ibforge_testbench::conform::suite::TESTS;
use ibforge_testbench::conform::{MAX_RESULTS_LEN, Plan, html, junit};
use ibforge_testbench::dut::{Dut, Side};
use serde_json::json;

use self::own::{Own, OwnOptions, Subject};
use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::hardware;
use crate::io::output;

const RUN_FLAGS: [&str; 6] = ["seed", "packets", "test", "skip", "shard", "list"];

#[derive(clap::Args)]
pub struct Args {
    /// Seeds all random values
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Random packets through each core, or with --rdma the messages of the soak
    #[arg(long, visible_alias = "messages", value_name = "N", default_value_t = 3000, value_parser = clap::value_parser!(u64).range(..=10_000_000_000))]
    packets: u64,
    /// Run only these tests: names such as pad or rx.cut, or a whole core or group, such as rx
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    test: Vec<String>,
    /// Leave these tests out, named in the same way; the report lists them
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    skip: Vec<String>,
    /// Print the tests and their rules
    #[arg(long)]
    list: bool,
    /// Run part I of N, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Join the --json output of all the shards of a run
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = RUN_FLAGS, conflicts_with_all = ["OwnOptions", "CoreOptions"])]
    merge: Vec<PathBuf>,
    /// Write the tests into this folder, with a Verilog test bench for any simulator, and run nothing
    #[arg(long, value_name = "DIR", conflicts_with_all = ["list", "shard", "merge", "replay", "junit", "html", "fail_fast"])]
    export: Option<PathBuf>,
    /// Stop at the first failure
    #[arg(long, conflicts_with_all = ["merge", "replay", "shard"])]
    fail_fast: bool,
    /// Threads to use [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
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
    own: Box<OwnOptions>,
    #[command(flatten)]
    core: CoreOptions,
}

impl Args {
    /// A report to standard output takes the place of the table.
    fn prints_results(&self) -> bool {
        !self
            .junit
            .iter()
            .chain(&self.html)
            .chain(&self.own.draft)
            .any(|path| output::is_stdout(path))
    }

    fn check_files(&self) -> anyhow::Result<Guard> {
        let mut guard = Guard::default();
        guard.reads(self.core.config.iter().chain(&self.replay))?;
        guard.reads(&self.merge)?;
        if self.prints_results() {
            guard.prints()?;
        }
        guard.writes("--draft", self.own.draft.as_deref())?;
        guard.writes("--junit", self.junit.as_deref())?;
        guard.writes("--html", self.html.as_deref())?;
        guard.writes_waves(self.waves.as_deref())?;
        Ok(guard)
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let guard = &mut args.check_files()?;
    let own = args.own.read(guard)?;
    let own = own.as_ref();
    let subject = || own::subject(own, &own::config(own, &args.core)?);
    let passed = if let Some((own, path)) = own.zip(args.own.draft.as_ref()) {
        own.draft(path, &args.core)?;
        true
    } else if let Some(path) = &args.replay {
        replay(&args, own, path)?
    } else if args.list {
        list(&args, &subject()?)?;
        true
    } else if let Some(dir) = &args.export {
        let subject = subject()?;
        ensure!(
            own.is_none() || subject.1.is_some(),
            "--export takes a core of your own only with --dut-description; the bench for one with our ports takes its name as DUT"
        );
        export(&args, guard, &subject, dir)?;
        true
    } else if args.merge.is_empty() {
        publish(&args, &run_suite(&args, guard, own, &subject()?)?)?
    } else {
        publish(&args, &merge(&args.merge)?)?
    };
    output::flush()?;
    Ok(ExitCode::from(u8::from(!passed)))
}

fn compile(own: Option<&Own>, subject: &Subject, sides: &[Side]) -> anyhow::Result<Vec<Dut>> {
    let Some(own) = own else {
        return Ok(hardware::compile(&subject.0.config, sides)?);
    };
    let _spinner = hardware::spinner(hardware::COMPILING);
    Ok(vec![own.compile(subject)?])
}

fn plan(args: &Args) -> Plan {
    let names =
        |list: &[String]| Vec::from_iter(list.iter().map(|name| name.trim().to_ascii_lowercase()));
    Plan {
        seed: args.seed,
        packets: args.packets,
        tests: names(&args.test),
        skip: names(&args.skip),
        shard: args.shard.unwrap_or_default(),
        threads: args.jobs.unwrap_or(0),
        fail_fast: args.fail_fast,
        failures: (!args.no_save).then(|| args.failures.clone()),
        replay_flags: args.own.flags(),
    }
}

fn run_suite(
    args: &Args,
    guard: &mut Guard,
    own: Option<&Own>,
    subject: &Subject,
) -> anyhow::Result<Report> {
    let (target, plan) = (&subject.0, plan(args));
    if target.config.rdma {
        return engine::run_suite(args, guard, own, &target.config);
    }
    if let Some(dir) = &plan.failures {
        guard.fills("--failures", dir, plan.failure_files(target)?)?;
    }
    let duts = compile(own, subject, &plan.sides(target)?)?;
    let sides: Vec<_> = duts.iter().map(|dut| dut.side).collect();
    let bar = hardware::progress(plan.count_jobs(target, &sides)?);
    Ok(plan.run(&duts, || bar.inc(1))?)
}

fn export(
    args: &Args,
    guard: &mut Guard,
    (target, adapter): &Subject,
    dir: &Path,
) -> anyhow::Result<()> {
    ensure!(
        !target.config.rdma,
        "--export has no tests of the RDMA engine, which answer what it does as they run"
    );
    let plan = plan(args);
    guard.fills("--export", dir, plan.exported_files(target)?)?;
    let spinner = hardware::spinner("writing the tests");
    let cores = plan.export(target, adapter.as_ref(), dir)?;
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
            true => text::read(std::io::stdin(), MAX_RESULTS_LEN),
            false => text::read_file(path, MAX_RESULTS_LEN),
        };
        reports.extend(Report::from_json_lines(&text.with_context(name)?).with_context(name)?);
    }
    let whole = Report::merge(reports)?;
    if whole.run.verilog.is_empty() && whole.run.shard_count > 1 {
        eprintln!("ibforge: these shards are too old to say whether they tested the same Verilog");
    }
    Ok(whole)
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
    for (path, render) in files {
        written = written.and(output::file(path, &render(report)));
    }
    if args.prints_results() {
        let text = if args.json {
            report.to_json_lines()
        } else {
            text::spelt_out(&report.to_string())
        };
        output::Stream.write_all(text.as_bytes())?;
    }
    written?;
    Ok(report.passed())
}

fn list(args: &Args, (target, _): &Subject) -> anyhow::Result<()> {
    if target.config.rdma {
        return engine::list(args, &target.config);
    }
    let chosen = plan(args).select(target, Side::BOTH)?;
    for test in TESTS {
        let cores = chosen.iter().filter(|(_, found)| found.name == test.name);
        let sides: Vec<_> = cores.map(|(side, _)| side.to_string()).collect();
        if sides.is_empty() {
            continue;
        }
        if args.json {
            output::line(json!({"test": test.name, "cores": sides, "rule": test.rule}))?;
        } else {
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

fn replay(args: &Args, own: Option<&Own>, path: &Path) -> anyhow::Result<bool> {
    let file = text::read_file(path, MAX_RESULTS_LEN).map_err(Error::io(path))?;
    if let Some(passed) = engine::replay(args, own, path, &file)? {
        return Ok(passed);
    }
    let (saved, scenario) = Saved::from_json(path, &file)?;
    let dut = &compile(own, &own::subject(own, &saved.core)?, &[saved.side])?[0];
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
    print_replay(args, &saved.test, &dut.module, &saved.fault, failure)
}

/// Says whether it passed.
fn print_replay(
    args: &Args,
    test: &str,
    module: &str,
    saved: &str,
    failure: Option<Failure>,
) -> anyhow::Result<bool> {
    output::line(match &failure {
        _ if args.json => {
            json!({"test": test, "passed": failure.is_none(), "failure": failure}).to_string()
        }
        Some(failure) => text::spelt_out(format!("FAIL {test}: {failure}").trim_end()),
        None => text::spelt_out(&format!("PASS {test}: {module} no longer shows `{saved}`")),
    })?;
    Ok(failure.is_none())
}
