//! The layout of Verilog-2005 modules.

use std::collections::{BTreeMap, BTreeSet};

use super::expr::{Node, concat, lit};
use super::hierarchy::{Boundary, Hierarchy, instance_name};
use super::interface::Direction;
use super::lower::{Names, comment, indent, literal};
use super::netlist::{Driver, Kind, Netlist, RamStyle, Signal, Source, TOP};
use super::statements::{Statements, instance};

/// The columns of a list.
const LIST: usize = 104;

/// The module and each submodule that has any logic.
pub fn modules(netlist: &Netlist, hierarchy: &Hierarchy) -> Vec<Source> {
    let mut members = vec![Vec::new(); netlist.sections.len()];
    for (index, signal) in netlist.signals.iter().enumerate() {
        if hierarchy.is_live[index] {
            members[signal.section].push(signal);
        }
    }
    for section in &mut members {
        section.sort_by_key(|signal| signal.kind == Kind::Port);
    }
    let printer = |scope| Printer {
        netlist,
        hierarchy,
        members: &members,
        names: Names(&hierarchy.names),
        scope,
        boundary: &hierarchy.boundaries[scope],
    };
    let mut order: Vec<usize> = (0..netlist.scopes.len()).collect();
    order.sort_by_key(|&scope| Vec::from_iter(netlist.ancestry(scope).into_iter().rev()));
    let scopes = order.into_iter().map(printer);
    let scopes = scopes.filter(|printer| !printer.boundary.present.is_empty());
    scopes.map(|printer| printer.module()).collect()
}

fn range(width: usize) -> String {
    if width == 1 {
        String::new()
    } else {
        format!("[{}:0] ", width - 1)
    }
}

/// Items with commas between, as many in a line as fit.
fn filled(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < LIST => *line += &format!(", {item}"),
            _ => lines.push(item),
        }
    }
    lines
}

struct Printer<'a> {
    netlist: &'a Netlist,
    hierarchy: &'a Hierarchy,
    /// The live signals of each section.
    members: &'a [Vec<&'a Signal>],
    names: Names<'a>,
    scope: usize,
    boundary: &'a Boundary,
}

impl<'a> Printer<'a> {
    fn sections(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len())
            .filter(|&section| self.netlist.sections[section].scope == self.scope)
    }

    fn own_signals(&self) -> impl Iterator<Item = &'a Signal> {
        self.sections()
            .flat_map(|section| self.members[section].iter().copied())
    }

    fn children(&self) -> impl Iterator<Item = &'a Boundary> {
        let children = self
            .sections()
            .filter_map(|section| self.netlist.sections[section].child);
        children.map(|child| &self.hierarchy.boundaries[child])
    }

    fn module(&self) -> Source {
        let (scope, module) = (
            &self.netlist.scopes[self.scope],
            self.netlist.module_name(self.scope),
        );
        let mut heading = format!("{module}: {}", scope.purpose);
        if self.scope != TOP {
            let latency = scope.latency.as_ref();
            let latency = latency.unwrap_or_else(|| panic!("{module} states no latency"));
            heading += &format!("\nLatency: {latency}.");
        }
        let ports = self.ports();
        let mut declared = ports.iter().map(|(index, ..)| *index).collect();
        let sections = self
            .sections()
            .filter_map(|section| self.section(section, &mut declared));
        let parts: Vec<_> = self
            .parameters()
            .into_iter()
            .chain(sections)
            .chain(self.unused())
            .collect();
        let line = |(i, (index, direction, description)): (usize, &(usize, Direction, String))| {
            let signal = &self.netlist.signals[*index];
            let (name, width) = (self.hierarchy.name_of(signal), signal.value.width());
            let (attribute, kind) = self.kind(signal);
            let direction = if *direction == Direction::Input {
                "input "
            } else {
                "output"
            };
            // Users index `tuser` even when it has one bit.
            let range = if name.ends_with("_tuser") {
                format!("[{}:0]", width - 1)
            } else {
                range(width)
            };
            let name = format!("{name}{}", if i + 1 < ports.len() { "," } else { "" });
            let remark = if description.is_empty() { "" } else { " // " };
            format!("{attribute}{direction} {kind} {range:<9}{name:<27}{remark}{description}")
        };
        let ports: Vec<_> = ports.iter().enumerate().map(line).collect();
        Source {
            text: format!(
                "{}\nmodule {module} (\n{}\n);\n\n{}\n\nendmodule",
                comment(&heading),
                indent(&ports.join("\n")),
                indent(&parts.join("\n\n")),
            ),
            module,
            is_matrix: scope.is_matrix,
        }
    }

    /// Signal, direction and description. A submodule's says which others are at the far end.
    fn ports(&self) -> Vec<(usize, Direction, String)> {
        let Self {
            netlist, hierarchy, ..
        } = self;
        if self.scope == TOP {
            let ports = netlist.ports.iter();
            return ports
                .map(|(port, index)| (*index, port.direction, port.description.clone()))
                .collect();
        }
        let own_path = netlist.ancestry(self.scope);
        let far_end = |scope: usize| {
            let path = netlist.ancestry(scope);
            let foreign = path.iter().rfind(|scope| !own_path.contains(scope));
            foreign.map(|&scope| netlist.scopes[scope].name.as_str())
        };
        let port = |index: usize, direction, way: &str, ends: BTreeSet<&str>| {
            let description = match netlist.ports.iter().find(|(_, port)| *port == index) {
                Some((port, _)) => port.description.clone(),
                None if ends.is_empty() => String::new(),
                None => format!("{way} {}", Vec::from_iter(ends).join(", ")),
            };
            (index, direction, description)
        };
        let input = |&index: &usize| {
            let source = far_end(netlist.scope_of(index));
            port(
                index,
                Direction::Input,
                "From",
                source.into_iter().collect(),
            )
        };
        let output = |&index: &usize| {
            let readers = hierarchy.readers[index].iter();
            let outside =
                readers.filter(|&&reader| !netlist.ancestry(reader).contains(&self.scope));
            port(
                index,
                Direction::Output,
                "To",
                outside.filter_map(|&reader| far_end(reader)).collect(),
            )
        };
        let Boundary {
            inputs, outputs, ..
        } = self.boundary;
        inputs
            .iter()
            .map(input)
            .chain(outputs.iter().map(output))
            .collect()
    }

    /// The attribute and the keyword that declare a signal in this scope.
    fn kind(&self, signal: &Signal) -> (&'static str, &'static str) {
        match signal.kind {
            _ if self.netlist.scope_of(signal.net().index) != self.scope => ("", "wire"),
            Kind::Port | Kind::Wire | Kind::Feed | Kind::Statement => ("", "wire"),
            Kind::Reg | Kind::InitialisedReg => ("", "reg "),
            Kind::KeptReg | Kind::KeptInitialisedReg => ("(* keep = \"true\" *) ", "reg "),
            Kind::Memory {
                style: RamStyle::Block,
                ..
            } => ("(* ram_style = \"block\" *) ", "reg "),
            Kind::Memory {
                style: RamStyle::Ring,
                ..
            } => ("(* ram_style = \"block\", no_rw_check *) ", "reg "),
            Kind::Memory { .. } => ("(* ram_style = \"distributed\" *) ", "reg "),
        }
    }

    fn parameters(&self) -> Option<String> {
        let mut values = BTreeMap::new();
        for value in self
            .own_signals()
            .flat_map(|signal| self.netlist.reads(signal))
        {
            value.leaves(&mut |leaf| {
                let Node::Literal(bits, Some(name)) = &*leaf.node else {
                    return;
                };
                let known = values.insert(name.clone(), bits.clone());
                assert!(
                    known.is_none_or(|known| known == *bits),
                    "{name} has two values"
                );
            });
        }
        let mut values = Vec::from_iter(values);
        // Those of one kind start with the same word.
        values.sort_by_key(|(name, bits)| {
            (
                bits.len(),
                name.split('_').next().map(String::from),
                Vec::from_iter(bits.iter().rev().copied()),
            )
        });
        let line = |(name, bits): &(String, Vec<bool>)| {
            format!(
                "localparam [{}:0] {name} = {};",
                bits.len() - 1,
                literal(bits)
            )
        };
        (!values.is_empty()).then(|| Vec::from_iter(values.iter().map(line)).join("\n"))
    }

    /// A signal is declared in the first section that mentions it.
    fn section(&self, index: usize, declared: &mut BTreeSet<usize>) -> Option<String> {
        let (section, members) = (&self.netlist.sections[index], &self.members[index]);
        let mut mentioned: BTreeSet<usize> =
            members.iter().map(|signal| signal.net().index).collect();
        for value in members.iter().flat_map(|signal| self.netlist.reads(signal)) {
            value.nets(&mut |net, _| _ = mentioned.insert(net.index));
        }
        let mut statements = Statements::new(self.netlist, self.hierarchy).of(members);
        if let Some(child) = section.child {
            let Boundary {
                inputs,
                outputs,
                present,
            } = &self.hierarchy.boundaries[child];
            mentioned.extend(inputs.iter().chain(outputs));
            let link = |&index: &usize| format!(".{0}({0})", self.hierarchy.names[index]);
            let links = [inputs, outputs]
                .map(|side| filled(side.iter().map(link)))
                .concat();
            let (module, name) = (
                self.netlist.module_name(child),
                instance_name(self.netlist, child),
            );
            statements.extend((!present.is_empty()).then(|| instance(&module, &name, &links)));
        }
        let is_new =
            |index: &usize| self.boundary.present.contains(index) && declared.insert(*index);
        let declaration = |index: usize| {
            let signal = &self.netlist.signals[index];
            let depth = match signal.kind {
                Kind::Statement => return None,
                Kind::Memory { depth, .. } => format!(" [0:{}]", depth - 1),
                _ => String::new(),
            };
            let ((attribute, kind), range) = (self.kind(signal), range(signal.value.width()));
            Some((
                format!("{attribute}{kind} {range}"),
                format!("{}{depth}", self.hierarchy.name_of(signal)),
            ))
        };
        let declarations: Vec<_> = mentioned
            .into_iter()
            .filter(is_new)
            .filter_map(declaration)
            .collect();
        // Tools differ on whether an attribute reaches past the first name.
        let alike = declarations.chunk_by(|a, b| a.0 == b.0 && !a.0.starts_with('('));
        let lines = alike.flat_map(|run| {
            let names = filled(run.iter().map(|(_, name)| name.clone()));
            names
                .into_iter()
                .map(|names| format!("{}{names};", run[0].0))
        });
        let lines: Vec<_> = lines.chain(statements).collect();
        let text = format!("{}\n{}", comment(&section.title), lines.join("\n"));
        (!lines.is_empty()).then(|| text.trim_start().into())
    }

    /// Gathers what no logic of this scope reads into one wire, which lint tools know by its name.
    fn unused(&self) -> Option<String> {
        let signals = &self.netlist.signals;
        let mut is_read: BTreeMap<usize, Vec<bool>> = BTreeMap::new();
        for &index in self
            .boundary
            .present
            .iter()
            .filter(|&&index| signals[index].kind != Kind::Statement)
        {
            let is_passed_on = self.boundary.outputs.contains(&index)
                || self.children().any(|child| child.inputs.contains(&index))
                || self.scope == TOP
                    && signals[index].kind == Kind::Port
                    && !matches!(signals[index].driver, Some(Driver::Outside));
            is_read.insert(index, vec![is_passed_on; signals[index].value.width()]);
        }
        let logic = self
            .own_signals()
            .filter(|signal| !matches!(signal.driver, Some(Driver::Assertion { .. })));
        for value in logic.flat_map(|signal| self.netlist.reads(signal)) {
            value.nets(&mut |net, bits| {
                _ = is_read
                    .get_mut(&net.index)
                    .map(|read| read[bits].fill(true))
            });
        }
        let unread = |(index, is_read): (usize, Vec<bool>)| {
            let value = &signals[index].value;
            // Scattered bits would make a long list, so then the whole signal stands for them.
            if is_read
                .chunk_by(|a, b| a == b)
                .filter(|run| !run[0])
                .count()
                > 2
            {
                return value.clone();
            }
            concat(
                (0..value.width())
                    .filter(|&bit| !is_read[bit])
                    .map(|bit| value.bit(bit)),
            )
        };
        let unread = concat(is_read.into_iter().map(unread));
        let sink = self.names.text(&concat([unread.clone(), lit(1, 0)]).all());
        (unread.width() > 0).then(|| format!("// Signals with bits that no logic here reads; synthesis trims those.\nwire unused = {sink};"))
    }
}
