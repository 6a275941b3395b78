//! A finished module, and its instances in others.

use super::bundle::Bundle;
use super::clock;
use super::expr::Expr;
use super::hierarchy::Hierarchy;
use super::interface::{Core, Direction, Port};
use super::lower::comment;
use super::module::Module;
use super::netlist::{Driver, Kind, Link, Source, TOP};
use super::print;

/// One port of a design.
#[derive(Clone)]
pub(super) struct Pin {
    pub port: Port,
    pub value: Expr,
    pub is_foreign: bool,
}

/// A module with all that it instantiates. `P` is its ports as their users know them.
#[derive(Clone)]
pub struct Design<P> {
    pub pins: P,
    pub(super) name: String,
    pub(super) purpose: String,
    pub(super) ports: Vec<Pin>,
    pub(super) sources: Vec<Source>,
}

impl<P> Design<P> {
    /// The design as one file, which opens with its name and `notice`.
    pub fn core(&self, notice: &str) -> Core {
        let mut sources: Vec<&Source> = self.sources.iter().collect();
        sources.sort_by_key(|source| source.is_matrix);
        let mut modules: Vec<&str> = sources.iter().map(|source| source.text.as_str()).collect();
        // The file's comment is that of its first module.
        modules[0] = modules[0]
            .trim_start_matches(&comment(&format!("{}: {}", self.name, self.purpose)))
            .trim_start();
        let heading = format!("{}: {}\n{notice}", self.name, self.purpose);
        let heading: String = heading
            .lines()
            .flat_map(|line| ["// ", line, "\n"])
            .collect();
        let file = format!(
            "{heading}\n`timescale 1ns / 1ps\n`default_nettype none\n\n{}\n\n`resetall",
            modules.join("\n\n")
        );
        Core {
            module: self.name.clone(),
            verilog: file
                .lines()
                .flat_map(|line| [line.trim_end(), "\n"])
                .collect(),
            ports: self.ports.iter().map(|pin| pin.port.clone()).collect(),
        }
    }

    /// For a design that has a file of its own: its instances bring no Verilog with them.
    pub fn elsewhere(self) -> Self {
        Self {
            sources: Vec::new(),
            ..self
        }
    }

    fn position(&self, pin: &Expr) -> usize {
        let position = self.ports.iter().position(|known| known.value == *pin);
        position.unwrap_or_else(|| panic!("{pin:?} is no port of {}", self.name))
    }
}

impl Module {
    /// Checks the module and prints it. `pins` holds its ports.
    pub fn finish<P>(&self, pins: P) -> Design<P> {
        let netlist = self.netlist.take();
        let hierarchy = Hierarchy::of(&netlist, self.serial);
        clock::check(&netlist);
        let mut sources = print::modules(&netlist, &hierarchy);
        sources.extend(netlist.sources.iter().cloned());
        for (i, Source { module, .. }) in sources.iter().enumerate() {
            assert!(
                sources[..i].iter().all(|other| other.module != *module),
                "two modules are called {module}"
            );
        }
        let pin = |(port, index): &(Port, usize)| Pin {
            port: port.clone(),
            value: netlist.signals[*index].value.clone(),
            is_foreign: netlist.signals[*index].clock.is_none(),
        };
        Design {
            pins,
            name: netlist.scopes[TOP].name.clone(),
            purpose: netlist.scopes[TOP].purpose.clone(),
            ports: netlist.ports.iter().map(pin).collect(),
            sources,
        }
    }

    /// Instantiates `design` on the present clock, and returns its pins as wires of this module.
    /// Each input must be driven, if only with a constant.
    pub fn instance<P: Bundle>(&self, name: &str, design: &Design<P>) -> P {
        let clock = self.netlist.borrow().clocks[self.cursor.get().clock].clone();
        let instance = self.declare(name, 1, Kind::Statement);
        let link = |Pin {
                        port, is_foreign, ..
                    }: &Pin| {
            let wire = |kind| self.declare(&format!("{name}_{}", port.name), port.width, kind);
            let value = match (port.direction, port.name.as_str()) {
                (Direction::Input, "clk") => clock.clk.clone(),
                (Direction::Input, "rst") => clock.rst.clone(),
                (Direction::Input, _) => wire(Kind::Feed),
                (Direction::Output, _) => {
                    let output = wire(Kind::Wire);
                    self.drive(&output, Driver::Pin);
                    output
                }
            };
            Link {
                port: port.name.clone(),
                direction: port.direction,
                value,
                is_foreign: *is_foreign,
            }
        };
        let links: Vec<Link> = design.ports.iter().map(link).collect();
        let pins = design.pins.each("", |_, pin| match pin.is_constant() {
            true => pin.clone(),
            false => links[design.position(pin)].value.clone(),
        });
        let module = design.name.clone();
        self.drive(&instance, Driver::Instance { module, links });
        let sources = &mut self.netlist.borrow_mut().sources;
        if sources.iter().all(|known| known.module != design.name) {
            sources.extend(design.sources.iter().cloned());
        }
        pins
    }

    /// Ports of this module for some `pins` of `design`, with the same names and directions.
    pub fn ports_like<P, B: Bundle>(&self, design: &Design<P>, pins: &B) -> B {
        self.copy_ports(design, pins, |port| (port.name.clone(), port.direction))
    }

    /// As [`Module::ports_like`], for the module at the other end: `s_` and `m_` change places.
    pub fn ports_facing<P, B: Bundle>(&self, design: &Design<P>, pins: &B) -> B {
        self.copy_ports(
            design,
            pins,
            |Port {
                 name, direction, ..
             }| {
                let end = if name.starts_with("m_") { 's' } else { 'm' };
                let direction = if *direction == Direction::Input {
                    Direction::Output
                } else {
                    Direction::Input
                };
                (format!("{end}{}", &name[1..]), direction)
            },
        )
    }

    /// They keep the order that they have in `design`.
    fn copy_ports<P, B: Bundle>(
        &self,
        design: &Design<P>,
        pins: &B,
        copy: impl Fn(&Port) -> (String, Direction),
    ) -> B {
        let wanted = pins.signals();
        let declare = |Pin { port, value, .. }: &Pin| {
            wanted.iter().find(|(_, pin)| pin == value)?;
            Some(match copy(port) {
                (name, Direction::Input) => self.input(&name, port.width, &port.description),
                (name, Direction::Output) => {
                    self.later_output(&name, port.width, &port.description)
                }
            })
        };
        let copies: Vec<Option<Expr>> = design.ports.iter().map(declare).collect();
        pins.each("", |_, pin| match pin.is_constant() {
            true => pin.clone(),
            false => copies[design.position(pin)].clone().expect("declared"),
        })
    }

    /// Wires two ends together. Of each pair of signals, the one that has no driver gets the other.
    pub fn join<B: Bundle>(&self, one: &B, other: &B) {
        let is_open =
            |end: &Expr| end.whole().is_some() && self.edit(end, |signal| signal.driver.is_none());
        one.each_with(other, |one, other| {
            match (is_open(one), is_open(other)) {
                (true, false) => self.assign(one, other),
                (false, true) => self.assign(other, one),
                _ => assert!(one == other, "{one:?} and {other:?} point the same way"),
            }
            one.clone()
        });
    }
}
