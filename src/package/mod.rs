//! The files that go with generated Verilog, for taking it into a project.

mod data_sheet;
mod diagram;
mod fusesoc;
mod port_sheet;
mod port_trace;
mod probe;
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

pub use port_trace::{PortTraces, port_traces};
pub use trace::{Trace, trace};

/// What simulation has shown. There is nothing in it without a simulator.
#[derive(Default)]
pub struct Traces {
    /// The parser's and the builder's.
    pub cores: Vec<Trace>,
    pub port: Option<PortTraces>,
}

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

/// Names and texts of the files that go with the `design`'s own.
pub fn files(
    config: &Config,
    design: &[(String, String)],
    traces: &Traces,
) -> anyhow::Result<Vec<(String, String)>> {
    let name = &config.name;
    let description = design.iter().find(|(file, _)| *file == config.ports_file());
    let (_, text) = description.context("the design has no description")?;
    let mut cores = serde_json::from_str::<Description>(text)?.modules;
    list_own_verdicts(config, &mut cores[0]).context("the parser has no m_verdict")?;
    let mut modules: Vec<_> = cores.iter().map(|core| core.module.as_str()).collect();
    let setups = ["port", "rdma"].map(|core| format!("{name}_{core}_setup"));
    let is_written = |module: &&str| {
        design
            .iter()
            .any(|(file, _)| *file == format!("{module}.v"))
    };
    modules.extend(setups.iter().map(String::as_str).filter(is_written));
    let [port, engine] = ["port", "rdma"].map(|role| {
        let module = format!("{name}_{role}");
        cores.iter().find(|core| core.module == module)
    });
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
            data_sheet::markdown(config, &cores[..2], traces, port, engine),
        ),
    ];
    for (core, trace) in cores.iter().zip(&traces.cores) {
        files.push((diagram::file_name(core), diagram::svg(&core.module, trace)));
    }
    if let Some((port, traces)) = port.zip(traces.port.as_ref()) {
        files.extend(port_sheet::diagrams(port, traces));
    }
    Ok(files)
}
