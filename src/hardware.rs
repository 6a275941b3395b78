//! What the commands that simulate a core have in common.

use std::ops::RangeInclusive;
use std::process::ExitCode;
use std::time::Duration;

use ibforge_hdl::{Config, Link};
use ibforge_testbench::dut::{Dut, Side};
use ibforge_testbench::{Disagreement, Error};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::core_options::CoreOptions;
use crate::io::output;

/// Shows `message` on a terminal until it is dropped.
pub fn spinner(message: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner.with_finish(ProgressFinish::AndClear)
}

/// A bar of `steps` on a terminal, until it is dropped.
pub fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("simulating {wide_bar} {percent}% {eta}");
    ProgressBar::new(steps as u64)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}

pub const COMPILING: &str = "compiling with Verilator, once for each configuration";

/// The options of a command that always runs the RDMA engine.
pub fn engine_config(core: &CoreOptions, default_link: Link) -> anyhow::Result<Config> {
    let mut defaults = Config::default();
    (defaults.link, defaults.rdma) = (default_link, true);
    engine_config_over(core, defaults)
}

/// The same, with `defaults` wherever no flag or file says otherwise.
pub fn engine_config_over(core: &CoreOptions, defaults: Config) -> anyhow::Result<Config> {
    let mut config = core.config_over(defaults)?;
    // A file that `generate` wrote for the plain cores says that there is no engine.
    config.rdma = true;
    config.check()?;
    Ok(config)
}

pub fn compile(config: &Config, sides: &[Side]) -> Result<Vec<Dut>, Error> {
    let _spinner = spinner(COMPILING);
    Dut::several(config, sides)
}

/// Reports a disagreement, with the advice that `advise` gives, and turns it into exit status 1.
/// Other errors pass on.
pub fn judge(
    outcome: anyhow::Result<ExitCode>,
    advise: impl FnOnce(&Disagreement) -> String,
) -> anyhow::Result<ExitCode> {
    let Some(Error::Disagreement(fault)) = outcome.as_ref().err().and_then(|e| e.downcast_ref())
    else {
        return outcome;
    };
    output::flush_before_failing();
    eprintln!("ibforge: hardware and model disagree: {fault}");
    eprintln!("  {}", advise(fault));
    Ok(ExitCode::from(1))
}

/// Reads `N` or `FIRST-LAST`.
pub fn parse_range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a number, or a rising range such as 22-300".into()),
    }
}
