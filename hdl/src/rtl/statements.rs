//! The Verilog statements that drive signals.

use rust_hdl::core::ast::VerilogBlock;

use super::expr::{Expr, Node, zeros};
use super::hierarchy::Hierarchy;
use super::lower::{Names, comment, indent};
use super::netlist::{Arm, Driver, Kind, Link, Netlist, RamStyle, Signal};

/// The labels in one line of a table.
const LABELS: usize = 4;

pub fn instance(module: &str, name: &str, links: &[String]) -> String {
    format!("{module} {name} (\n{}\n);", indent(&links.join(",\n")))
}

/// The registers of a section that share one `always` block.
struct Process<'a> {
    first: &'a Signal,
    enable: &'a Expr,
    resets: VerilogBlock,
    loads: VerilogBlock,
}

pub struct Statements<'a> {
    netlist: &'a Netlist,
    hierarchy: &'a Hierarchy,
    names: Names<'a>,
}

impl<'a> Statements<'a> {
    pub fn new(netlist: &'a Netlist, hierarchy: &'a Hierarchy) -> Self {
        Self {
            netlist,
            hierarchy,
            names: Names(&hierarchy.names),
        }
    }

    /// Those of the signals of one section.
    pub fn of(&self, members: &[&'a Signal]) -> Vec<String> {
        let names = self.names;
        let (mut lines, mut assertions) = (Vec::new(), Vec::new());
        let mut processes: Vec<Process> = Vec::new();
        for &signal in members
            .iter()
            .filter(|signal| !self.hierarchy.is_inlined[signal.net().index])
        {
            let name = self.hierarchy.name_of(signal);
            lines.extend(self.initial(signal));
            let (enable, reset, load) = match signal.driver.as_ref().expect("checked") {
                Driver::Clocked(update) => (
                    &update.enable,
                    update.reset.as_ref(),
                    names.load(name, &update.next),
                ),
                Driver::Write {
                    enable,
                    address,
                    data,
                } => (
                    enable,
                    None,
                    names.load(&format!("{name}[{}]", names.text(address)), data),
                ),
                Driver::Assertion { holds, meaning } => {
                    let clock = self.netlist.clock_of(signal);
                    let [clk, rst, holds] =
                        [&clock.clk, &clock.rst, holds].map(|value| names.text(value));
                    let check =
                        format!("always @(posedge {clk}) if (!{rst}) {name}: assert ({holds});");
                    assertions.extend([comment(meaning), check]);
                    continue;
                }
                other => {
                    lines.extend(self.alone(signal, other));
                    continue;
                }
            };
            let traits = |signal: &Signal| (signal.clock, signal.kind.is_kept());
            let fits = |process: &Process| {
                (
                    traits(process.first),
                    process.enable,
                    process.resets.is_empty(),
                ) == (traits(signal), enable, reset.is_none())
            };
            let index = processes.iter().position(fits).unwrap_or_else(|| {
                processes.push(Process {
                    first: signal,
                    enable,
                    resets: Vec::new(),
                    loads: Vec::new(),
                });
                processes.len() - 1
            });
            processes[index]
                .resets
                .extend(reset.map(|value| names.load(name, value)));
            processes[index].loads.push(load);
        }
        for Process {
            first,
            enable,
            resets,
            loads,
        } in processes
        {
            let (clock, mut block) = (
                self.netlist.clock_of(first),
                names.branch(enable, loads, Vec::new()),
            );
            if !resets.is_empty() {
                block = names.branch(&clock.rst, resets, block);
            }
            let attribute = if first.kind.is_kept() {
                "(* keep *) "
            } else {
                ""
            };
            lines.push(format!("{attribute}{}", names.clocked(&clock.clk, &block)));
        }
        if !assertions.is_empty() {
            lines.push(format!(
                "`ifdef IBFORGE_ASSERT\n{}\n`endif",
                assertions.join("\n")
            ));
        }
        lines
    }

    /// LUT memory starts as zeros, so that lanes which were never written are not X in simulation.
    fn initial(&self, signal: &Signal) -> Option<String> {
        let (name, width) = (self.hierarchy.name_of(signal), signal.value.width());
        let i = format!("{name}_i");
        match signal.kind {
            Kind::InitialisedReg | Kind::KeptInitialisedReg => {
                Some(format!("initial {name} = {width}'h0;"))
            }
            Kind::Memory {
                depth,
                style: RamStyle::Distributed,
            } => Some(format!(
                "integer {i};\ninitial for ({i} = 0; {i} < {depth}; {i} = {i} + 1) {name}[{i}] = {width}'h0;"
            )),
            _ => None,
        }
    }

    /// The statement of a driver that shares it with no other.
    fn alone(&self, signal: &Signal, driver: &Driver) -> Option<String> {
        let (name, text) = (self.hierarchy.name_of(signal), |value| {
            self.names.text(value)
        });
        Some(match driver {
            Driver::Assign(value) => format!("assign {name} = {};", text(value)),
            Driver::Read { memory, address } => {
                format!("assign {name} = {}[{}];", text(memory), text(address))
            }
            Driver::Table {
                index,
                rows,
                is_large,
            } => self.table(signal, index, rows, *is_large),
            Driver::Machine(arms) => self.machine(signal, arms),
            Driver::Instance { module, links } => {
                let inlined = |value: &Expr| {
                    let index = value
                        .whole()
                        .map(|net| net.index)
                        .filter(|&index| self.hierarchy.is_inlined[index]);
                    self.netlist.reads(&self.netlist.signals[index?]).pop()
                };
                let link = |link: &Link| {
                    format!(
                        ".{}({})",
                        link.port,
                        self.names.text(inlined(&link.value).unwrap_or(&link.value))
                    )
                };
                instance(module, name, &Vec::from_iter(links.iter().map(link)))
            }
            _ => return None,
        })
    }

    fn table(
        &self,
        signal: &Signal,
        index: &Expr,
        rows: &[(Expr, Expr)],
        is_large: bool,
    ) -> String {
        let (name, names, default) = (
            self.hierarchy.name_of(signal),
            self.names,
            zeros(signal.value.width()),
        );
        let mut cases: Vec<(Vec<String>, &Expr)> = Vec::new();
        for (label, value) in rows {
            let most = if matches!(*label.node, Node::Literal(_, None)) {
                3 * LABELS
            } else {
                LABELS
            };
            match cases
                .iter_mut()
                .find(|(labels, known)| *known == value && labels.len() < most)
            {
                Some((labels, _)) => labels.push(names.text(label)),
                None => cases.push((vec![names.text(label)], value)),
            }
        }
        cases.push((vec!["default".into()], &default));
        let case = |(labels, value): &(Vec<String>, &Expr)| {
            format!(
                "    {}: {name} = {};\n",
                labels.join(", "),
                names.text(value)
            )
        };
        let cases: String = cases.iter().map(case).collect();
        let style = if is_large { "block" } else { "logic" };
        format!(
            "always @(*) (* rom_style = \"{style}\" *) case ({})\n{cases}endcase",
            names.text(index)
        )
    }

    fn machine(&self, signal: &Signal, arms: &[Arm]) -> String {
        let (names, clock) = (self.names, self.netlist.clock_of(signal));
        let go = |state| vec![names.load(self.hierarchy.name_of(signal), state)];
        let exits = |exits: &'_ [(Expr, Expr)]| {
            let exits = exits.iter().rev();
            exits.fold(Vec::new(), |later, (when, to)| {
                names.branch(
                    when,
                    vec![names.load(self.hierarchy.name_of(signal), to)],
                    later,
                )
            })
        };
        let spare = (arms.len() < 1 << signal.value.width()).then(|| (None, go(&arms[0].0)));
        let cases = arms
            .iter()
            .map(|(code, moves)| (Some(code), exits(moves)))
            .chain(spare);
        names.clocked(
            &clock.clk,
            &names.branch(&clock.rst, go(&arms[0].0), names.case(&signal.value, cases)),
        )
    }
}
