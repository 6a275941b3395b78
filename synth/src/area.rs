//! Area and logic depth on UltraScale+, as Yosys maps a design.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::submodules::owners;
use crate::tool::YOSYS;
use crate::yosys::{self, Bit, Cell, Module};
use crate::{Design, Error, Folder};

/// What a design takes of an UltraScale+ part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Area {
    /// LUTs, with those used as memory or shift registers.
    pub luts: usize,
    /// The LUTs used as memory or shift registers.
    pub of_which_memory: usize,
    /// Flip-flops.
    pub ffs: usize,
    /// Block RAMs and UltraRAMs.
    pub brams: usize,
    /// DSP slices.
    pub dsps: usize,
    /// LUTs on the longest path between registers or ports.
    pub lut_levels: usize,
    /// The tool and version that gave these figures.
    pub tools: String,
    /// The share of each instance in the top module, largest first. Logic counts with a register or
    /// a memory that it feeds. The rest is the top's own, or drives its outputs.
    pub submodules: Vec<Share>,
}

/// What one submodule takes, with all below it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// Its instance.
    pub name: String,
    /// LUTs, with those used as memory or shift registers.
    pub luts: usize,
    /// The LUTs used as memory or shift registers.
    pub of_which_memory: usize,
    /// Flip-flops.
    pub ffs: usize,
    /// Block RAMs and UltraRAMs.
    pub brams: usize,
    /// DSP slices.
    pub dsps: usize,
}

impl Share {
    fn add(&mut self, cell: &Cell) {
        let is = |prefix| usize::from(cell.kind.starts_with(prefix));
        self.luts += is("LUT") + memory_luts(&cell.kind);
        self.of_which_memory += memory_luts(&cell.kind);
        self.ffs += is("FD");
        self.brams += is("RAMB") + is("URAM");
        self.dsps += is("DSP");
    }
}

/// Maps a design to UltraScale+ cells and counts them.
pub fn area(design: Design, folder: &Folder) -> Result<Area, Error> {
    area_of_files(design.top, &[&design.write(folder)?], folder)
}

pub fn area_of_files(top: &str, files: &[&str], folder: &Folder) -> Result<Area, Error> {
    let yosys = YOSYS.find()?;
    let command = format!("synth_xilinx -family xcup -flatten -noiopad -noclkbuf -top {top}");
    yosys::synthesize(&yosys, files, &command, folder)?;
    let module = yosys::read_netlist(top, folder)?;
    let (mut whole, mut shares) = (Share::default(), BTreeMap::<_, Share>::new());
    for (owner, cell) in owners(&module) {
        whole.add(cell);
        if let Some(name) = owner {
            shares.entry(name).or_default().add(cell);
        }
    }
    let named = |(name, share): (&str, Share)| Share {
        name: name.into(),
        ..share
    };
    let mut submodules = Vec::from_iter(shares.into_iter().map(named));
    submodules.sort_by_key(|share| Reverse(share.luts));
    Ok(Area {
        luts: whole.luts,
        of_which_memory: whole.of_which_memory,
        ffs: whole.ffs,
        brams: whole.brams,
        dsps: whole.dsps,
        lut_levels: lut_levels(&module)?,
        tools: yosys.label(),
        submodules,
    })
}

/// The LUTs inside a distributed RAM or shift register cell.
fn memory_luts(kind: &str) -> usize {
    match kind {
        "RAM32M16" | "RAM64M8" | "RAM32X16DR8" | "RAM64X8SW" | "RAM256X1D" | "RAM512X1S" => 8,
        "RAM32M" | "RAM64M" | "RAM128X1D" | "RAM256X1S" => 4,
        "RAM64X1D" | "RAM32X1D" | "RAM128X1S" => 2,
        "RAM64X1S" | "RAM32X1S" | "SRL16E" | "SRLC32E" => 1,
        _ => 0,
    }
}

/// A cell that a signal passes within one cycle.
struct Gate<'a> {
    levels: usize,
    inputs: Vec<&'a Bit>,
    outputs: Vec<&'a Bit>,
}

impl<'a> Gate<'a> {
    /// Carry chains, wide multiplexers and inverters are free. A memory is a LUT from address to data.
    fn of(cell: &'a Cell) -> Option<Self> {
        let is = |prefix| cell.kind.starts_with(prefix);
        let is_memory = memory_luts(&cell.kind) > 0;
        let is_free = is("MUXF") || is("CARRY") || is("INV");
        if !(is("LUT") || is_memory || is_free) {
            return None;
        }
        let mut gate = Self {
            levels: usize::from(!is_free),
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        for (pin, bits) in &cell.connections {
            if cell.port_directions.get(pin)? == "output" {
                gate.outputs.extend(bits);
            } else if !is_memory || is_address(pin) {
                gate.inputs.extend(bits);
            }
        }
        Some(gate)
    }
}

fn is_address(pin: &str) -> bool {
    let stem = pin.trim_end_matches(|c: char| c.is_ascii_digit());
    stem == "A" || stem.starts_with("ADDR") || stem.starts_with("DPRA")
}

/// Yosys's own `ltp` walks through Xilinx flip-flops, so the longest path is found here.
fn lut_levels(module: &Module) -> Result<usize, Error> {
    let gates: Vec<_> = module.cells.values().filter_map(Gate::of).collect();
    let mut driver = HashMap::new();
    for (index, gate) in gates.iter().enumerate() {
        driver.extend(gate.outputs.iter().map(|&bit| (bit, index)));
    }
    let mut readers = vec![Vec::new(); gates.len()];
    let mut waits_for = vec![0; gates.len()];
    for (index, gate) in gates.iter().enumerate() {
        for &source in gate.inputs.iter().filter_map(|bit| driver.get(bit)) {
            readers[source].push(index);
            waits_for[index] += 1;
        }
    }

    let mut depth: Vec<_> = gates.iter().map(|gate| gate.levels).collect();
    let mut ready: Vec<_> = (0..gates.len()).filter(|&i| waits_for[i] == 0).collect();
    while let Some(index) = ready.pop() {
        for &reader in &readers[index] {
            depth[reader] = depth[reader].max(depth[index] + gates[reader].levels);
            waits_for[reader] -= 1;
            if waits_for[reader] == 0 {
                ready.push(reader);
            }
        }
    }
    if waits_for.iter().any(|&sources| sources > 0) {
        return Err(Error::Report("the design has a combinational loop".into()));
    }
    Ok(depth.into_iter().max().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cell(kind: &str, inputs: &[(&str, u64)], output: u64) -> Value {
        let mut cell = json!({"type": kind, "port_directions": {"O": "output"}, "connections": {"O": [output]}});
        for &(pin, net) in inputs {
            cell["port_directions"][pin] = json!("input");
            cell["connections"][pin] = json!([net]);
        }
        cell
    }

    fn levels(cells: &[Value]) -> Result<usize, Error> {
        let named = cells.iter().enumerate();
        let cells: Value = named
            .map(|(i, cell)| (i.to_string(), cell.clone()))
            .collect();
        lut_levels(&serde_json::from_value(json!({"ports": {}, "cells": cells})).unwrap())
    }

    /// The levels of two LUTs with a cell between them that is entered at `pin`.
    fn levels_through(kind: &str, pin: &str) -> usize {
        let (first, last) = (cell("LUT1", &[("I0", 1)], 2), cell("LUT1", &[("I0", 3)], 4));
        levels(&[first, cell(kind, &[(pin, 2)], 3), last]).unwrap()
    }

    #[test]
    fn each_kind_of_cell_counts_as_it_should() {
        assert_eq!(levels_through("LUT6", "I5"), 3);
        assert_eq!(levels_through("MUXF7", "S"), 2);
        assert_eq!(levels_through("CARRY4", "CI"), 2);
        assert_eq!(levels_through("FDRE", "D"), 1);
        assert_eq!(levels_through("SRL16E", "A3"), 3);
        assert_eq!(levels_through("RAM32M16", "ADDRA"), 3);
        assert_eq!(levels_through("SRL16E", "D"), 2);
    }

    #[test]
    fn a_loop_is_an_error() {
        let ring = [cell("LUT1", &[("I0", 1)], 2), cell("LUT1", &[("I0", 2)], 1)];
        assert!(levels(&ring).unwrap_err().to_string().contains("loop"));
    }
}
