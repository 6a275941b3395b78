//! The clock rate of a core, placed and routed on an ECP5.

use crate::tool::{NEXTPNR, YOSYS};
use crate::{Design, Error, Folder, Routed, nextpnr, yosys};

/// The largest ECP5-5G at its only speed grade, with no pins, so that a core of any width fits.
const PART: &str = "--um5g-85k --speed 8 --package CABGA756 --out-of-context";

/// A goal that the placer has to work for.
const GOAL_MHZ: &str = "250";

/// Places and routes a design on an ECP5-5G 85F, with a register on every port.
pub fn clock(design: Design, seed: u32, folder: &Folder) -> Result<Routed, Error> {
    clocks(design, folder)?(seed)
}

/// As [`clock`]: maps a design once, and returns what places and routes it with any seed.
pub fn clocks<'a>(
    design: Design,
    folder: &'a Folder,
) -> Result<impl Fn(u32) -> Result<Routed, Error> + use<'a>, Error> {
    let (yosys, nextpnr) = (YOSYS.find()?, NEXTPNR.find()?);
    let file = design.write(folder)?;
    yosys::synthesize(&yosys, &[], &format!("read_verilog -lib {file}"), folder)?;
    let outline = yosys::read_netlist(design.top, folder)?;
    folder.write("harness.v", &harness(design.top, &outline)?)?;
    let command = "synth_ecp5 -top harness";
    yosys::synthesize(&yosys, &[&file, "harness.v"], command, folder)?;
    let args: Vec<_> = PART.split(' ').chain(["--freq", GOAL_MHZ]).collect();
    Ok(move |seed| nextpnr::route(&yosys, &nextpnr, &args, seed, folder))
}

/// A measuring jig, no part of any design: it registers each port, so that paths to ports are timed.
/// Its names and their order reach the placer, so a change here moves every figure as a seed does.
fn harness(top: &str, module: &yosys::Module) -> Result<String, Error> {
    if !module.ports.contains_key("clk") {
        return Err(Error::Report(format!("{top} has no port named clk")));
    }
    let (mut ports, mut body, mut pins) = (String::new(), String::new(), String::new());
    for (name, port) in module.ports.iter().filter(|(name, _)| *name != "clk") {
        let range = format!("[{}:0]", port["bits"].as_array().map_or(1, Vec::len) - 1);
        let inner = format!("{name}_i");
        let (outer_kind, inner_kind, to, from) = if port["direction"] == "input" {
            ("input", "reg", &inner, name)
        } else {
            ("output reg", "wire", name, &inner)
        };
        ports += &format!(", {outer_kind} {range} {name}");
        body += &format!("{inner_kind} {range} {inner}; always @(posedge clk) {to} <= {from};\n");
        pins += &format!(", .{name}({inner})");
    }
    Ok(format!(
        "module harness(input clk{ports});\n{body}{top} u(.clk(clk){pins});\nendmodule\n"
    ))
}
