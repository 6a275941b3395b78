//! Cores that have files of their own, instantiated and wired by the names of their ports.

use super::bundle::{Bundle, Label};
use super::design::{Design, Pin};
use super::expr::{Expr, zeros};
use super::interface::{Core, Port};
use super::module::Module;

/// Ports, or the wires that stand for them, by name.
#[derive(Clone)]
pub struct Pins(Vec<(String, Expr)>);

impl Bundle for Pins {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        let pin =
            |(name, value): &(String, Expr)| (name.clone(), step(&label.member(name, ""), value));
        Self(self.0.iter().map(pin).collect())
    }
}

impl Pins {
    pub fn find(&self, name: &str) -> Option<&Expr> {
        let found = self.0.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value)
    }

    pub fn get(&self, name: &str) -> Expr {
        let found = self.find(name).cloned();
        found.unwrap_or_else(|| panic!("there is no port {name}"))
    }

    /// Those whose names start with one of `prefixes`.
    pub fn starting(&self, prefixes: &[&str]) -> Self {
        let is_wanted = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let wanted = self.0.iter().filter(|(name, _)| is_wanted(name));
        Self(wanted.cloned().collect())
    }
}

impl Design<Pins> {
    /// The ports of `core`, with no Verilog.
    pub fn outline(core: &Core) -> Self {
        let m = Module::new(&core.module, "");
        let pin = |port: &Port| Pin {
            port: port.clone(),
            value: m.later_wire(&port.name, port.width),
            is_foreign: false,
        };
        let ports = Vec::from_iter(core.ports.iter().map(pin));
        let named = ports
            .iter()
            .map(|it| (it.port.name.clone(), it.value.clone()));
        let named = named.filter(|(name, _)| !["clk", "rst"].contains(&name.as_str()));
        Self {
            pins: Pins(named.collect()),
            name: core.module.clone(),
            purpose: String::new(),
            ports,
            sources: Vec::new(),
        }
    }
}

impl Module {
    /// Joins each `m_x` of either to the `s_x` of the other, if it has one.
    pub fn face(&self, one: &Pins, other: &Pins) {
        for (name, value) in &one.0 {
            let end = if name.starts_with("m_") { 's' } else { 'm' };
            if let Some(twin) = other.find(&format!("{end}{}", &name[1..])) {
                self.join(value, twin);
            }
        }
    }

    /// Gives zeros to each input of an instance that has no driver yet.
    pub fn tie_off(&self, pins: &Pins) {
        for (_, value) in &pins.0 {
            if self.edit(value, |signal| signal.driver.is_none()) {
                self.assign(value, zeros(value.width()));
            }
        }
    }
}
