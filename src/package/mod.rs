//! The files that go with generated Verilog, for taking it into a project.

mod data_sheet;
mod diagram;
mod fusesoc;
mod template;
mod trace;

use anyhow::Context;
use ibforge_hdl::Config;
use ibforge_synth::board::constraints;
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
    let cores = serde_json::from_str::<Description>(text)?.modules;
    let modules: Vec<_> = cores.iter().map(|core| core.module.as_str()).collect();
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
            data_sheet::markdown(config, &cores[..2], traces),
        ),
    ];
    for (core, trace) in cores.iter().zip(traces) {
        files.push((diagram::file_name(core), diagram::svg(&core.module, trace)));
    }
    Ok(files)
}
