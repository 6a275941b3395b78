//! Which signals reach an output, and which of their bits.

use std::collections::HashMap;

use super::expr::{Expr, Node};
use super::module::{Body, Driver, Kind};
use crate::Direction;

/// For each signal that is needed, the bits that are read.
pub type Usage = HashMap<String, Vec<bool>>;

pub fn trace(body: &Body) -> Usage {
    let mut drivers = HashMap::new();
    for (name, driver) in body.sections.iter().flat_map(|section| &section.drivers) {
        assert!(
            drivers.insert(name.as_str(), driver).is_none(),
            "{name} has two drivers"
        );
    }
    let signals = || body.sections.iter().flat_map(|section| &section.signals);
    let whole = |name: &str| {
        let signal = signals()
            .find(|signal| signal.name == name)
            .expect("declared");
        Expr::net(name, signal.width)
    };
    let mut usage = Usage::new();
    let mut pending: Vec<Expr> = Vec::new();
    for port in &body.ports {
        match port.direction {
            Direction::Input => drop(usage.insert(port.name.clone(), vec![false; port.width])),
            Direction::Output => pending.push(whole(&port.name)),
        }
    }
    for signal in signals() {
        match signal.kind {
            Kind::Instance => pending.push(whole(&signal.name)),
            Kind::InstanceOutput => {
                drop(usage.insert(signal.name.clone(), vec![false; signal.width]))
            }
            _ => {}
        }
    }
    while let Some(value) = pending.pop() {
        match &*value.node {
            Node::Net {
                name,
                whole: width,
                lsb,
            } => {
                let bits = usage.entry(name.to_string()).or_insert_with(|| {
                    let driver = drivers
                        .get(&**name)
                        .unwrap_or_else(|| panic!("{name} has no driver"));
                    pending.extend(reads(driver, whole));
                    vec![false; *width]
                });
                bits[*lsb..lsb + value.width()].fill(true);
            }
            Node::Literal(_) => {}
            Node::Concat(parts) => pending.extend(parts.iter().cloned()),
            Node::Unary(_, a) => pending.push(a.clone()),
            Node::Binary(_, a, b) => pending.extend([a.clone(), b.clone()]),
            Node::Mux(when, a, b) => pending.extend([when.clone(), a.clone(), b.clone()]),
        }
    }
    usage
}

fn reads(driver: &Driver, whole: impl Fn(&str) -> Expr) -> Vec<Expr> {
    let clk = Expr::net("clk", 1);
    match driver {
        Driver::Assign(value) => vec![value.clone()],
        Driver::Clocked(update) => {
            let rst = update.reset.as_ref().map(|_| Expr::net("rst", 1));
            [clk, update.enable.clone(), update.next.clone()]
                .into_iter()
                .chain(rst)
                .collect()
        }
        Driver::Table { index, .. } => vec![index.clone()],
        Driver::Write {
            enable,
            address,
            data,
        } => vec![clk, enable.clone(), address.clone(), data.clone()],
        Driver::Read { memory, address } => vec![whole(memory), address.clone()],
        Driver::Instance { links, .. } => {
            let inputs = links
                .iter()
                .filter(|(_, direction, _)| *direction == Direction::Input);
            inputs.map(|(_, _, value)| value.clone()).collect()
        }
    }
}
