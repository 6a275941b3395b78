//! From a flat netlist to submodules: what is needed, what crosses each boundary, and the names.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::interface::Direction;
use super::netlist::{Driver, Kind, Netlist, Signal, TOP};

/// The signals of one scope, by index.
#[derive(Clone, Default)]
pub struct Boundary {
    pub inputs: BTreeSet<usize>,
    pub outputs: BTreeSet<usize>,
    /// These and all others that it mentions.
    pub present: BTreeSet<usize>,
}

pub struct Hierarchy {
    /// For each signal: whether it reaches an output, an instance or an assertion.
    pub is_live: Vec<bool>,
    /// For each signal: the scopes that read it.
    pub readers: Vec<BTreeSet<usize>>,
    /// For each signal: it feeds an instance and nothing else, so its value is written there.
    pub is_inlined: Vec<bool>,
    pub names: Vec<String>,
    /// For each scope.
    pub boundaries: Vec<Boundary>,
}

/// The Verilog name of a scope's instance.
pub fn instance_name(netlist: &Netlist, scope: usize) -> String {
    format!("{}_inst", netlist.scopes[scope].name)
}

impl Hierarchy {
    /// `serial` is that of the netlist's module. Panics if a signal that is needed has no driver.
    pub fn of(netlist: &Netlist, serial: usize) -> Self {
        let count = netlist.signals.len();
        let (mut is_live, mut uses) = (vec![false; count], vec![0; count]);
        let mut readers = vec![BTreeSet::new(); count];
        let is_root = |&i: &usize| {
            let signal = &netlist.signals[i];
            matches!(signal.kind, Kind::Port | Kind::Statement)
                || matches!(signal.driver, Some(Driver::Pin))
        };
        let mut pending: Vec<usize> = (0..count).filter(is_root).collect();
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut is_live[index], true) {
                continue;
            }
            let (signal, scope) = (&netlist.signals[index], netlist.scope_of(index));
            let (module, name) = (netlist.module_name(scope), &signal.net().name);
            assert!(signal.driver.is_some(), "{module}: nothing drives {name}");
            for value in netlist.reads(signal) {
                value.nets(&mut |net, _| {
                    assert!(
                        net.module == serial,
                        "{module}: {} is a signal of another module",
                        net.name
                    );
                    readers[net.index].insert(scope);
                    uses[net.index] += 1;
                    pending.push(net.index);
                });
            }
        }
        for (port, index) in &netlist.ports {
            if port.direction == Direction::Output {
                readers[*index].insert(TOP);
            }
        }
        let is_inlined = |i: usize| {
            netlist.signals[i].kind == Kind::Feed
                && uses[i] == 1
                && readers[i].contains(&netlist.scope_of(i))
        };
        let mut hierarchy = Self {
            is_inlined: (0..count).map(is_inlined).collect(),
            is_live,
            readers,
            names: vec![String::new(); count],
            boundaries: vec![Boundary::default(); netlist.scopes.len()],
        };
        let reach = hierarchy.route(netlist);
        hierarchy.name(netlist, &reach);
        hierarchy
    }

    pub fn name_of(&self, signal: &Signal) -> &str {
        &self.names[signal.net().index]
    }

    /// Takes each signal up and down to its readers. Returns the scopes that each passes.
    fn route(&mut self, netlist: &Netlist) -> Vec<BTreeSet<usize>> {
        let paths: Vec<_> = (0..netlist.scopes.len())
            .map(|scope| netlist.ancestry(scope))
            .collect();
        let route = |index: usize| {
            let mut reach = BTreeSet::new();
            if !self.is_live[index] || self.is_inlined[index] {
                return reach;
            }
            let up = &paths[netlist.scope_of(index)];
            reach.insert(up[0]);
            for down in self.readers[index].iter().map(|&reader| &paths[reader]) {
                let shared = up.iter().filter(|scope| down.contains(scope)).count();
                for &scope in &up[..up.len() - shared] {
                    self.boundaries[scope].outputs.insert(index);
                }
                for &scope in &down[..down.len() - shared] {
                    self.boundaries[scope].inputs.insert(index);
                }
                reach.extend(&up[..=up.len() - shared]);
                reach.extend(&down[..down.len() - shared]);
            }
            for &scope in &reach {
                self.boundaries[scope].present.insert(index);
            }
            reach
        };
        (0..netlist.signals.len()).map(route).collect()
    }

    /// A signal has one name wherever it goes. One that leaves its submodule under a name that
    /// another submodule uses too takes its own submodule's name in front.
    fn name(&mut self, netlist: &Netlist, reach: &[BTreeSet<usize>]) {
        let mut order: Vec<usize> = (0..reach.len()).filter(|&i| !reach[i].is_empty()).collect();
        order.sort_by_key(|&i| (netlist.signals[i].kind != Kind::Port, reach[i].len() == 1));
        let wish = |i: usize| netlist.signals[i].net().name.as_str();
        let mut rivals: HashMap<&str, Vec<usize>> = HashMap::new();
        for &i in &order {
            rivals.entry(wish(i)).or_default().push(i);
        }
        let mut taken = vec![HashSet::new(); netlist.scopes.len()];
        for (index, scope) in netlist.scopes.iter().enumerate() {
            if let Some(parent) = scope.parent {
                taken[parent].insert(instance_name(netlist, index));
            }
        }
        for i in order {
            let home = netlist.scope_of(i);
            let meets = |&other: &usize| {
                netlist.scope_of(other) != home && !reach[other].is_disjoint(&reach[i])
            };
            let is_exported =
                home != TOP && reach[i].len() > 1 && netlist.signals[i].kind != Kind::Port;
            let stem = match is_exported && rivals[wish(i)].iter().any(meets) {
                true => format!("{}_{}", netlist.scopes[home].name, wish(i)),
                false => wish(i).into(),
            };
            let suffixed = (2..).map(|suffix| format!("{stem}_{suffix}"));
            let is_free =
                |name: &String| reach[i].iter().all(|&scope| !taken[scope].contains(name));
            let name = [stem.clone()]
                .into_iter()
                .chain(suffixed)
                .find(is_free)
                .expect("endless");
            for &scope in &reach[i] {
                taken[scope].insert(name.clone());
            }
            self.names[i] = name;
        }
    }
}
