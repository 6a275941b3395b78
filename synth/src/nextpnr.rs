//! Runs nextpnr and reads its report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::tool::Program;
use crate::{Error, Folder, yosys};

const REPORT: &str = "nextpnr.json";

/// The result of placing and routing a design.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Routed {
    /// The highest clock rate that the routed design allows. Of several, the one with the least margin.
    pub mhz: f64,
    /// Every clock.
    pub clocks: Vec<ClockRate>,
    /// The placer's seed.
    pub seed: u32,
    /// LUT4 sites, with those of carry chains and distributed RAM.
    pub lut4s: Usage,
    /// Flip-flops.
    pub flip_flops: Usage,
    /// Block RAMs.
    pub block_rams: Usage,
    /// The slowest path, from its first register to its last.
    pub critical_path: Vec<Hop>,
    /// The tools and versions that gave these figures.
    pub tools: String,
}

/// One clock of a routed design.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClockRate {
    /// Its net.
    pub name: String,
    /// The highest rate that its paths allow.
    pub mhz: f64,
    /// The rate that was asked for.
    pub needed_mhz: f64,
}

/// How much of one resource a design takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Sites used.
    pub used: usize,
    /// Sites on the part.
    pub available: usize,
}

/// One net of a path. The last hop is the register that ends the path.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Hop {
    /// The net's name. A net that synthesis made has that of a signal near it, with `~` added.
    pub signal: String,
    /// The delay of the cell that drives the net; on the last hop, the setup time.
    pub logic_ns: f64,
    /// The delay of the net's wires.
    pub routing_ns: f64,
}

#[derive(Deserialize)]
struct Report {
    fmax: BTreeMap<String, Clock>,
    utilization: BTreeMap<String, Usage>,
    critical_paths: Vec<Path>,
}

#[derive(Deserialize)]
struct Clock {
    achieved: f64,
    constraint: f64,
}

#[derive(Deserialize)]
struct Path {
    from: String,
    to: String,
    path: Vec<Segment>,
}

#[derive(Deserialize)]
struct Segment {
    delay: f64,
    /// Only wires have one.
    net: Option<String>,
    to: Pin,
}

#[derive(Deserialize)]
struct Pin {
    cell: String,
}

/// Places and routes the netlist in `folder`. Missing the clock constraint is no error here.
pub fn route(
    yosys: &Program,
    nextpnr: &Program,
    args: &[&str],
    seed: u32,
    folder: &Folder,
) -> Result<Routed, Error> {
    let seed_text = seed.to_string();
    let files = ["--json", yosys::NETLIST, "--report", REPORT];
    let args = [args, &["--timing-allow-fail", "--seed", &seed_text], &files].concat();
    folder.remove(REPORT)?;
    nextpnr.run(&args, folder, "nextpnr.log")?;
    let report: Report = folder.read_json(REPORT)?;

    let margin = |clock: &Clock| clock.achieved / clock.constraint;
    let (name, clock) = (report.fmax.iter())
        .min_by(|a, b| margin(a.1).total_cmp(&margin(b.1)))
        .ok_or_else(|| Error::Report("nextpnr found no path between two registers".into()))?;
    let path = (report.critical_paths.iter())
        .find(|path| path.from.ends_with(name) && path.to.ends_with(name));
    let usage = |kind| report.utilization.get(kind).copied().unwrap_or_default();
    let rate = |(net, clock): (&String, &Clock)| ClockRate {
        name: clock_name(net).into(),
        mhz: rounded(clock.achieved),
        needed_mhz: rounded(clock.constraint),
    };
    Ok(Routed {
        mhz: rounded(clock.achieved),
        clocks: report.fmax.iter().map(rate).collect(),
        seed,
        lut4s: usage("TRELLIS_COMB"),
        flip_flops: usage("TRELLIS_FF"),
        block_rams: usage("DP16KD"),
        critical_path: path.map_or_else(Vec::new, |path| hops(&path.path)),
        tools: format!("{}, {}", yosys.label(), nextpnr.label()),
    })
}

/// nextpnr adds words after dollar signs to the net of a pin or a global buffer, and Yosys the path of a module.
fn clock_name(net: &str) -> &str {
    let net = net.trim_start_matches("$glbnet$");
    let net = net.split_once('$').map_or(net, |(net, _)| net);
    net.rsplit_once('.').map_or(net, |(_, name)| name)
}

fn hops(segments: &[Segment]) -> Vec<Hop> {
    let hop = |signal, logic_ns, routing_ns| Hop {
        signal,
        logic_ns: rounded(logic_ns),
        routing_ns: rounded(routing_ns),
    };
    let (mut hops, mut logic_ns) = (Vec::new(), 0.0);
    for segment in segments {
        if let Some(net) = &segment.net {
            let (stem, made) = stem(net);
            let signal = format!("{stem}{}", if made { "~" } else { "" });
            hops.push(hop(signal, logic_ns, segment.delay));
            logic_ns = 0.0;
        } else {
            logic_ns += segment.delay;
        }
    }
    let end = segments.last().map(|segment| stem(&segment.to.cell).0);
    hops.extend(end.map(|register| hop(register.into(), logic_ns, 0.0)));
    hops
}

/// Yosys names what it makes after a signal and the chain of cells from there. This drops the chain.
fn stem(name: &str) -> (&str, bool) {
    let cells = ["_TRELLIS_", "_LUT4_", "_PFUMX_", "_L6MUX21_", "_CCU2C_"];
    let chain = cells.iter().filter_map(|cell| name.find(cell)).min();
    (&name[..chain.unwrap_or(name.len())], chain.is_some())
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
