//! `ibforge doctor`: which outside tools are there, and how to get the rest.

use std::io::Write;
use std::process::ExitCode;

use ibforge_synth::tool::{self, Tool};
use serde::Serialize;

use crate::io::output;

const LOADER: Tool = Tool {
    name: "openFPGALoader",
    variable: "OPENFPGALOADER",
    programs: &["openFPGALoader"],
    version_flag: "-V",
    oldest: (0, 0),
    install: "run `sudo apt install openfpgaloader`",
};

/// Each tool, what it is for, and whether its absence fails the check.
const TOOLS: [(Tool, &str, bool); 5] = [
    (tool::YOSYS, "synth", true),
    (tool::NEXTPNR, "synth on an ECP5", true),
    (tool::ECPPACK, "ECP5 bitstreams", true),
    (LOADER, "loading a bitstream", false),
    (tool::VIVADO, "Alveo bitstreams", false),
];

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object per tool
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Finding {
    tool: &'static str,
    needed_for: &'static str,
    required: bool,
    ok: bool,
    /// The version found, or the problem and its cure.
    detail: String,
}

impl Finding {
    fn new(
        (tool, needed_for, required): (&'static str, &'static str, bool),
        found: Result<String, impl ToString>,
    ) -> Self {
        Self {
            tool,
            needed_for,
            required,
            ok: found.is_ok(),
            detail: found.unwrap_or_else(|error| error.to_string()),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let simulator = ("Verilator", "sim, bench and conform", true);
    let mut findings = vec![Finding::new(simulator, ibforge_sim::describe_toolchain())];
    findings.extend(TOOLS.map(|(tool, needed_for, required)| {
        let found = tool.find();
        let found =
            found.map(|program| format!("{} at {}", program.version, program.path.display()));
        Finding::new((tool.name, needed_for, required), found)
    }));

    let out = &mut output::Stream;
    for finding in &findings {
        if args.json {
            writeln!(out, "{}", serde_json::to_string(finding)?)?;
            continue;
        }
        let status = match (finding.ok, finding.required) {
            (true, _) => "ok",
            (false, true) => "MISSING",
            (false, false) => "optional",
        };
        writeln!(
            out,
            "{status:<9}{}, for {}",
            finding.tool, finding.needed_for
        )?;
        writeln!(out, "{:9}{}", "", finding.detail)?;
    }
    out.flush()?;
    let is_lacking = findings
        .iter()
        .any(|finding| finding.required && !finding.ok);
    Ok(ExitCode::from(u8::from(is_lacking)))
}
