//! Submodules. Logic is written as if the module were flat, and each signal that crosses a
//! boundary becomes a port when it is printed. So constants fold across the hierarchy too.

use super::module::{Cursor, Module, Visit};
use super::netlist::{Scope, Section, TOP};

/// A submodule of the top.
#[derive(Clone, Copy)]
pub struct Part {
    pub name: &'static str,
    /// What it does, for the comment that opens it.
    pub purpose: &'static str,
}

impl Visit<'_> {
    /// States the latency of the submodule. Each must have one.
    pub fn latency(&self, cycles: usize) {
        self.timing(&match cycles {
            0 => "none".into(),
            1 => "1 cycle".into(),
            _ => format!("{cycles} cycles"),
        });
    }

    /// As [`Visit::latency`], where one number would not say it.
    pub fn timing(&self, latency: &str) {
        let scope = self.m.cursor.get().scope;
        self.m.netlist.borrow_mut().scopes[scope].latency = Some(latency.into());
    }
}

impl Module {
    /// New logic goes into `part`, which may have been entered before.
    pub fn enter(&self, part: Part) -> Visit<'_> {
        self.open(TOP, part.name, part.purpose)
    }

    /// New logic goes into this submodule of the present one, which may have been entered before.
    pub fn nest(&self, name: &str, purpose: &str) -> Visit<'_> {
        self.open(self.cursor.get().scope, name, purpose)
    }

    /// As [`Module::nest`], for an XOR network. Nobody reads those, so they go last in the file.
    pub fn nest_matrix(&self, name: &str, purpose: &str) -> Visit<'_> {
        let parent = format!(
            "{}_",
            self.netlist.borrow().scopes[self.cursor.get().scope].name
        );
        let short = name
            .strip_prefix(&parent)
            .filter(|rest| rest.starts_with(char::is_alphabetic));
        let visit = self.nest(short.unwrap_or(name), purpose);
        self.netlist.borrow_mut().scopes[self.cursor.get().scope].is_matrix = true;
        visit
    }

    fn open(&self, parent: usize, name: &str, purpose: &str) -> Visit<'_> {
        let mut netlist = self.netlist.borrow_mut();
        let is_it = |scope: &Scope| scope.parent == Some(parent) && scope.name == name;
        let scope = netlist.scopes.iter().position(is_it).unwrap_or_else(|| {
            let (scope, instance) = (netlist.scopes.len(), netlist.sections.len());
            netlist.sections.extend([
                Section {
                    scope: parent,
                    title: purpose.into(),
                    child: Some(scope),
                },
                Section {
                    scope,
                    title: String::new(),
                    child: None,
                },
            ]);
            netlist.scopes.push(Scope {
                name: name.into(),
                parent: Some(parent),
                purpose: purpose.into(),
                latency: None,
                is_matrix: false,
                section: instance + 1,
            });
            scope
        });
        let section = netlist.scopes[scope].section;
        self.visit(Cursor {
            scope,
            section,
            ..self.cursor.get()
        })
    }
}
