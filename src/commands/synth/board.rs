//! `ibforge synth --board`: the self-test or an application, as far towards a bitstream as the installed tools go.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use ibforge_hdl::Config;
use ibforge_synth::board::{Outcome, Project};
use ibforge_synth::{ClockRate, Folder};
use ibforge_testbench::shell_word;
use serde_json::{Value, json};

use super::Args;
use super::report::{print_area, print_area_heading, print_critical_path, print_usage, watch};
use crate::boards;
use crate::guard::Guard;
use crate::io::output;

pub fn run(name: &str, dir: &Path, args: &Args) -> anyhow::Result<ExitCode> {
    let mut board = boards::load(name)?;
    let project = match args.app {
        Some(app) => {
            board.ethernet.core_mhz = args.mhz.unwrap_or(board.ethernet.core_mhz);
            boards::application(board, app, args.port.as_deref(), &args.core)?
        }
        None => {
            board.core_mhz = args.mhz.unwrap_or(board.core_mhz);
            let mut base = Config::default();
            base.width = board.width;
            Project::new(board, &args.core.config_over(base)?)?
        }
    };
    let mut guard = Guard::default();
    guard.reads(&args.core.config)?;
    guard.reads(boards::file(name))?;
    guard.reads(&args.port)?;
    let names = project.files.iter().map(|(name, _)| name.clone());
    guard.fills(
        "-o",
        dir,
        names
            .chain(Folder::WORK_FILES.map(String::from))
            .chain([project.bitstream()]),
    )?;
    let folder = Folder::kept(dir)?;
    let out = &mut output::Stream;

    if args.no_build {
        let files = project.write(&folder)?;
        if args.json {
            let row = json_row(&project, json!({ "files": files }));
            writeln!(out, "{row}")?;
        } else {
            for path in files {
                writeln!(out, "{}", path.display())?;
            }
        }
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }

    let progress = watch(&folder);
    let outcome = project.build(args.seed, &folder)?;
    drop(progress);
    if args.json {
        let row = json_row(&project, figures(&project, &outcome)?);
        writeln!(out, "{row}")?;
    } else {
        print_outcome(out, &project, &outcome, dir)?;
    }
    out.flush()?;
    if outcome.timing_met() == Some(false) {
        match project.app {
            Some(_) => eprintln!(
                "ibforge: timing is not met, so there is no bitstream; another --seed may meet it"
            ),
            None => eprintln!(
                "ibforge: timing is not met at {:.2} MHz, so there is no bitstream",
                project.mhz
            ),
        }
        return Ok(ExitCode::from(1));
    }
    Ok(ExitCode::SUCCESS)
}

fn json_row(project: &Project, more: Value) -> Value {
    let row = json!({
        "board": project.board.name,
        "part": project.board.part.name,
        "app": project.app.map(|app| app.to_string()),
        "width": project.config.width,
        "options": project.config.flags(),
        "clock_mhz": project.mhz,
    });
    joined(row, more)
}

fn joined(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

fn figures(project: &Project, outcome: &Outcome) -> serde_json::Result<Value> {
    let summary = json!({
        "estimate_only": outcome.timing_met().is_none(),
        "timing_met": outcome.timing_met(),
        "bitstream": outcome.bitstream(),
        "load_command": load_command(project, outcome),
    });
    let details = match outcome {
        Outcome::Routed { routed, .. } => serde_json::to_value(routed)?,
        Outcome::Estimate(area) => serde_json::to_value(area)?,
        Outcome::Vivado {
            setup_slack_ns,
            hold_slack_ns,
            ..
        } => {
            json!({ "setup_slack_ns": setup_slack_ns, "hold_slack_ns": hold_slack_ns })
        }
    };
    Ok(joined(summary, details))
}

fn load_command(project: &Project, outcome: &Outcome) -> Option<String> {
    let (loader, bitstream) = (project.board.loader.as_ref()?, outcome.bitstream()?);
    Some(format!("openFPGALoader {loader} {}", shell_word(bitstream)))
}

fn print_outcome(
    out: &mut impl Write,
    project: &Project,
    outcome: &Outcome,
    dir: &Path,
) -> io::Result<()> {
    let (board, mhz, width) = (&project.board, project.mhz, project.config.width);
    let rate = mhz * width as f64 / 1000.0;
    writeln!(out, "{} ({})", board.title, board.part.name)?;
    match project.app {
        Some(app) => writeln!(out, "{app} on the gigabit port: {}", project.config.flags())?,
        None => writeln!(
            out,
            "Self-test of {width} bits at {mhz:.2} MHz, {rate:.1} Gb/s"
        )?,
    }
    let has_failed = outcome.timing_met() == Some(false);
    match outcome {
        Outcome::Routed { routed, .. } => {
            let (tools, seed) = (&routed.tools, routed.seed);
            if project.app.is_none() {
                writeln!(
                    out,
                    "Routed at {:.2} MHz ({tools}, seed {seed})",
                    routed.mhz
                )?;
            } else {
                writeln!(out, "Routed ({tools}, seed {seed})")?;
                for ClockRate {
                    name,
                    mhz,
                    needed_mhz,
                    ..
                } in &routed.clocks
                {
                    writeln!(out, "  {name:12}{mhz:8.2} MHz, of {needed_mhz:.2} needed")?;
                }
            }
            print_usage(out, routed)?;
            if has_failed {
                print_critical_path(out, routed)?;
            }
        }
        Outcome::Vivado {
            setup_slack_ns,
            hold_slack_ns,
            critical_path,
            ..
        } => {
            writeln!(
                out,
                "Routed by Vivado: setup slack {setup_slack_ns} ns, hold slack {hold_slack_ns} ns"
            )?;
            if has_failed {
                writeln!(out, "{critical_path}")?;
            }
        }
        Outcome::Estimate(area) => {
            print_area_heading(out)?;
            print_area(out, &project.top, area)?;
            writeln!(
                out,
                "Vivado is not on PATH, so this is only an estimate by {}: nothing is placed or timed,\n\
                 and there is no bitstream. To build one: vivado -mode batch -source {}",
                area.tools,
                shell_word(&dir.join("build.tcl"))
            )?;
        }
    }
    if let Some(bitstream) = outcome.bitstream() {
        writeln!(out, "Bitstream: {}", bitstream.display())?;
    }
    if let Some(command) = load_command(project, outcome) {
        writeln!(out, "Load it with: {command}")?;
    }
    Ok(())
}
