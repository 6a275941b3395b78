//! A table whose entries are kept in the memories of its readers.

use super::map::{Access, Register};
use super::values::fill;
use crate::blocks::ram::{At, ram};
use crate::rtl::{Bundle, Expr, Module};

/// A write of one register of a table that is kept in memories elsewhere.
#[derive(Clone)]
pub struct Store {
    pub enable: Expr,
    /// The entry, from the cycle before `enable`. Its top bit, for entries that only the hardware has,
    /// is set only after reset.
    pub index: Expr,
    /// The register's fields, without the gaps between them.
    pub data: Expr,
}

/// Each register, with software's writes of it.
pub struct Table<'a>(pub(super) Vec<(&'a Register, Store)>);

impl Table<'_> {
    pub fn store(&self, name: &str) -> Store {
        let found = self.0.iter().find(|(register, _)| register.name == name);
        let (_, store) = found.unwrap_or_else(|| panic!("the table has no register {name}"));
        store.clone()
    }

    /// The settings that `shape` names, from the cycle after `read` until the next one. It must name
    /// all the fields of a register or none.
    pub fn look_up<B: Bundle>(&self, m: &Module, reader: &str, shape: &B, read: At) -> B {
        let wanted = shape.signals();
        let is_wanted = |register: &Register| {
            let has = |name: &str| register.fields.iter().any(|field| field.name == name);
            register.access == Access::ReadWrite && wanted.iter().any(|(label, _)| has(&label.name))
        };
        let settings = self.0.iter().filter(|(register, _)| is_wanted(register));
        let words = settings.map(|(register, store)| {
            let index = store.index.resize(read.address.width());
            let name = format!("{reader}_{}", register.name);
            let write = At::new(&store.enable, &index);
            (*register, ram(m, &name, write, &store.data, read))
        });
        fill(shape, words)
    }
}
