//! Which submodule each cell of a flattened netlist belongs to.
//!
//! Registers and memories still tell where they were declared. Logic goes with the first of them
//! that it feeds, so the shares add up to the whole.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::yosys::{Bit, Cell, Module};

/// The file and the lines of a source attribute, such as `ib_rx.v:20.5-31.8|more.v:1.1-2.2`.
fn place(source: &str) -> Option<(&str, RangeInclusive<usize>)> {
    let (file, span) = source.split('|').next()?.rsplit_once(':')?;
    let line = |end: &str| end.split('.').next()?.parse().ok();
    let (first, last) = span.split_once('-')?;
    Some((file, line(first)?..=line(last)?))
}

/// The instance in the top that a flattened name starts with.
fn outermost(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// Each cell with the instance in the top that it lies in, or `None` for the top's own.
pub fn owners(module: &Module) -> Vec<(Option<&str>, &Cell)> {
    let scopes = module.cells.iter().filter_map(|(name, cell)| {
        let lines = place(cell.attributes.module_src.as_deref()?)?;
        Some((outermost(name), lines))
    });
    let scopes = Vec::from_iter(scopes);
    let declared_in = |(name, cell): (&String, &Cell)| {
        let source = cell.attributes.src.as_deref().and_then(place);
        let holds = |(instance, (file, lines)): &&(&str, (&str, RangeInclusive<usize>))| {
            let is_within = |(own, span): &(&str, RangeInclusive<usize>)| {
                own == file && lines.contains(span.start())
            };
            *instance == outermost(name) || source.as_ref().is_some_and(is_within)
        };
        scopes.iter().find(holds).map(|(instance, _)| *instance)
    };
    let mut owners = Vec::from_iter(module.cells.iter().map(declared_in));

    let cells = Vec::from_iter(module.cells.values());
    let mut drivers: HashMap<&Bit, usize> = HashMap::new();
    for (index, cell) in cells.iter().enumerate() {
        drivers.extend(cell.pins("output").map(|bit| (bit, index)));
    }
    let mut pending = Vec::from_iter((0..cells.len()).filter(|&index| owners[index].is_some()));
    while let Some(reader) = pending.pop() {
        for &source in cells[reader]
            .pins("input")
            .filter_map(|bit| drivers.get(bit))
        {
            if owners[source].is_none() && !cells[source].kind.starts_with("FD") {
                owners[source] = owners[reader];
                pending.push(source);
            }
        }
    }
    owners.into_iter().zip(cells).collect()
}
