//! The files that go with generated Verilog, for taking it into a project.

mod data_sheet;
mod diagram;
mod fusesoc;
mod template;
mod trace;

use anyhow::Context;
use ibforge_hdl::Config;
use ibforge_model::Verdict;
use ibforge_synth::board::constraints;
use ibforge_testbench::conform::coverage::reachable_verdicts;
use ibforge_testbench::dut::Target;
use ibforge_testbench::traffic::Traffic;
use serde::Deserialize;

pub use trace::{Trace, trace};

/// The generator's description of what it wrote. Reading it spares generating each module again.
#[derive(Deserialize)]
struct Description {
    /// The parser, the builder, then any others.
    modules: Vec<Core>,
}

#[derive(Deserialize)]
struct Core {
    module: String,
    ports: Vec<Port>,
}

#[derive(Deserialize)]
struct Port {
    name: String,
    /// `input` or `output`.
    direction: String,
    width: usize,
    description: String,
}

/// Makes the description of `m_verdict` list only the codes that this parser gives.
fn list_own_verdicts(config: &Config, parser: &mut Core) -> Option<()> {
    let mut verdicts = reachable_verdicts(&Traffic::new(&Target::new(config), 0));
    // Those frames leave by the bypass, which has no verdict.
    verdicts.retain(|&verdict| verdict != Verdict::NotRdma);
    verdicts.sort_by_key(|verdict| verdict.code());
    let entry = |verdict: &Verdict| format!("{} {verdict}", verdict.code());
    let legend: Vec<_> = verdicts.iter().map(entry).collect();
    let port = parser.ports.iter_mut().find(|p| p.name == "m_verdict")?;
    let when = port.description.split(": ").next()?;
    port.description = format!("{when}: {}", legend.join(", "));
    Some(())
}

/// Names and texts of the files that go with the `design`'s own. `traces` is the parser's and the
/// builder's, or empty.
pub fn files(
    config: &Config,
    design: &[(String, String)],
    traces: &[Trace],
) -> anyhow::Result<Vec<(String, String)>> {
    let name = &config.name;
    let description = design.iter().find(|(file, _)| *file == config.ports_file());
    let (_, text) = description.context("the design has no description")?;
    let mut cores = serde_json::from_str::<Description>(text)?.modules;
    list_own_verdicts(config, &mut cores[0]).context("the parser has no m_verdict")?;
    let mut modules: Vec<_> = cores.iter().map(|core| core.module.as_str()).collect();
    let (engine, setup) = (format!("{name}_rdma"), format!("{name}_rdma_setup"));
    if design
        .iter()
        .any(|(file, _)| file.strip_suffix(".v") == Some(&setup))
    {
        modules.push(&setup);
    }
    let engine = cores.iter().find(|core| core.module == engine);
    let file_list = modules.iter().map(|module| format!("{module}.v\n"));
    let mut files = vec![
        (format!("{name}.f"), file_list.collect()),
        (format!("{name}.core"), fusesoc::core_file(config, &modules)),
        (format!("{name}.veo"), template::instances(config, &cores)),
        (
            format!("{name}_ooc.xdc"),
            constraints::out_of_context(constraints::CMAC_MHZ),
        ),
        (
            format!("{name}.md"),
            data_sheet::markdown(config, &cores[..2], traces, engine),
        ),
    ];
    for (core, trace) in cores.iter().zip(traces) {
        files.push((diagram::file_name(core), diagram::svg(&core.module, trace)));
    }
    Ok(files)
}
