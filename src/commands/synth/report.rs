//! Synthesis results as tables for people.

use std::fmt;
use std::io::{self, Write};

use ibforge_synth::{Area, Folder, Routed, progress};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::hardware::spinner;

/// Shows on a terminal how far the flow in `folder` has come, until it is dropped.
pub fn watch(folder: &Folder) -> ProgressBar {
    let folder = folder.path().to_owned();
    let stage = move |_: &ProgressState, out: &mut dyn fmt::Write| {
        let _ = out.write_str(&progress(&folder));
    };
    let style = ProgressStyle::with_template("{spinner} {stage} ({elapsed_precise})");
    spinner("").with_style(
        style
            .expect("the template is valid")
            .with_key("stage", stage),
    )
}

pub fn print_area_heading(out: &mut impl Write) -> io::Result<()> {
    let columns = "   LUTs  as memory      FFs  BRAMs  DSPs  LUT levels";
    writeln!(out, "{:<20}{columns}", "module")
}

pub fn print_area(out: &mut impl Write, module: &str, area: &Area) -> io::Result<()> {
    writeln!(
        out,
        "{module:<20}{:>7}{:>11}{:>9}{:>7}{:>6}{:>12}",
        area.luts, area.of_which_memory, area.ffs, area.brams, area.dsps, area.lut_levels
    )?;
    for share in &area.submodules {
        let name = share.name.trim_end_matches("_inst");
        writeln!(
            out,
            "  {name:<18}{:>7}{:>11}{:>9}{:>7}{:>6}",
            share.luts, share.of_which_memory, share.ffs, share.brams, share.dsps
        )?;
    }
    Ok(())
}

pub fn print_usage(out: &mut impl Write, routed: &Routed) -> io::Result<()> {
    let resources = [
        ("LUT4s", routed.lut4s),
        ("flip-flops", routed.flip_flops),
        ("block RAMs", routed.block_rams),
    ];
    for (name, usage) in resources {
        writeln!(out, "  {name:<11}{:>6} of {}", usage.used, usage.available)?;
    }
    Ok(())
}

pub fn print_critical_path(out: &mut impl Write, routed: &Routed) -> io::Result<()> {
    writeln!(out, "  critical path, in ns (~ marks logic near a signal)")?;
    writeln!(out, "    logic  routing  total  signal")?;
    let mut total = 0.0;
    for hop in &routed.critical_path {
        let (logic, routing) = (hop.logic_ns, hop.routing_ns);
        total += logic + routing;
        writeln!(
            out,
            "{logic:>9.2}{routing:>9.2}{total:>7.2}  {}",
            hop.signal
        )?;
    }
    Ok(())
}
