//! `ibforge conform --rdma`: the suite of the RDMA engine.

use std::path::Path;

use ibforge_capture::text;
use ibforge_hdl::Config;
use ibforge_testbench::Error;
use ibforge_testbench::conform::report::Report;
use ibforge_testbench::dut::Target;
use ibforge_testbench::rdma::EngineDut;
use ibforge_testbench::rdma::conform::Suite;
use ibforge_testbench::rdma::conform::case::Saved;
use serde_json::json;

use super::own::{self, Own};
use super::{Args, plan, print_replay};
use crate::guard::Guard;
use crate::hardware;
use crate::io::output;

fn compile(args: &Args, own: Option<&Own>, config: &Config) -> anyhow::Result<EngineDut> {
    let _spinner = hardware::spinner(hardware::COMPILING);
    let traced = args.waves.is_some();
    let Some(own) = own else {
        return Ok(EngineDut::generated(config, traced)?);
    };
    Ok(EngineDut::external(
        config,
        &own.top,
        own.design()?.traced(traced),
    )?)
}

pub fn run_suite(
    args: &Args,
    guard: &mut Guard,
    own: Option<&Own>,
    config: &Config,
) -> anyhow::Result<Report> {
    let plan = plan(args);
    let suite = Suite::new(&plan, &Target::new(config))?;
    let jobs = suite.count_jobs()?;
    if let Some(dir) = &plan.failures {
        guard.fills("--failures", dir, suite.failure_files())?;
    }
    let dut = compile(args, own, config)?;
    let bar = hardware::progress(jobs);
    Ok(suite.run(&dut, || bar.inc(1))?)
}

pub fn list(args: &Args, config: &Config) -> anyhow::Result<()> {
    // It says why, if these options give no engine.
    ibforge_hdl::rdma_register_map(config)?;
    for test in Suite::new(&plan(args), &Target::new(config))?.tests {
        output::line(match args.json {
            true => json!({"test": test.name, "cores": ["rdma"], "rule": test.rule}).to_string(),
            false => format!("{:<24} {}", test.name, test.rule),
        })?;
    }
    Ok(())
}

/// `None` if the file is not an engine's failure.
pub fn replay(
    args: &Args,
    own: Option<&Own>,
    path: &Path,
    file: &str,
) -> anyhow::Result<Option<bool>> {
    let named = |error| Error::Input(text::spelt_out(&format!("{}: {error}", path.display())));
    let Some(Saved { core, fault, case }) = Saved::from_json(file).map_err(named)? else {
        return Ok(None);
    };
    // It refuses a description.
    own::subject(own, &core)?;
    let dut = compile(args, own, &core)?;
    let failure = match case.run(&dut, args.waves.as_deref()).0 {
        Ok(()) => None,
        Err(Error::Disagreement(fault)) => Some(case.failure(*fault)),
        Err(error) => return Err(error.into()),
    };
    print_replay(args, &case.test, &dut.module, &fault.to_string(), failure).map(Some)
}
