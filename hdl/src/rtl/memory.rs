//! Memories with one write port, or none.

use super::expr::Expr;
use super::module::{Cursor, Module};
use super::netlist::{Driver, Kind, RamStyle};

impl Module {
    /// A memory, for [`Module::read`].
    pub fn memory(
        &self,
        name: &str,
        style: RamStyle,
        enable: impl Into<Expr>,
        address: &Expr,
        data: &Expr,
    ) -> Expr {
        let depth = 1 << address.width();
        let memory = self.declare(name, data.width(), Kind::Memory { depth, style });
        let write = Driver::Write {
            enable: enable.into(),
            address: address.clone(),
            data: data.clone(),
        };
        self.drive(&memory, write);
        memory
    }

    /// Constants in block memory, each after its address. Gives the word that was last read.
    pub fn rom(&self, name: &str, enable: &Expr, address: &Expr, rows: Vec<(Expr, Expr)>) -> Expr {
        let word = self.later_reg(&format!("{name}_word"), rows[0].1.width());
        let table = Driver::Table {
            index: address.clone(),
            is_large: true,
            rows,
        };
        self.drive(&word, table);
        self.reg_if(name, enable, word)
    }

    /// The word at `address`. A memory cannot pass through a port, so the read joins it.
    pub fn read(&self, name: &str, memory: &Expr, address: &Expr) -> Expr {
        let (kind, section) = self.edit(memory, |signal| (signal.kind, signal.section));
        let fits = matches!(kind, Kind::Memory { depth, .. } if depth == 1 << address.width());
        assert!(fits, "width of the address of {name}");
        let scope = self.netlist.borrow().sections[section].scope;
        let _there = self.visit(Cursor {
            scope,
            section,
            ..self.cursor.get()
        });
        let word = self.later_wire(name, memory.width());
        let read = Driver::Read {
            memory: memory.clone(),
            address: address.clone(),
        };
        self.drive(&word, read);
        word
    }
}
