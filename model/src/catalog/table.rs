//! All that a description says.

use std::collections::BTreeMap;

use super::layout::Layout;
use crate::{Link, Opcode};

#[derive(PartialEq, Eq, Hash)]
pub struct Own {
    pub name: String,
    pub headers: Vec<String>,
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Table {
    pub layouts: Vec<Layout>,
    pub opcodes: BTreeMap<Opcode, Own>,
    /// The headers that follow an opcode's others, except in packets to QP 0 and QP 1.
    pub appended: BTreeMap<Opcode, Vec<String>>,
    /// DC has taken the whole range of RD.
    pub lacks_rd: bool,
    pub pass_unknown: bool,
}

impl Table {
    /// Whether the code is left to the standard, which may not define it.
    pub fn is_standard(&self, opcode: Opcode) -> bool {
        let is_withdrawn = self.lacks_rd && (0x40..0x60).contains(&opcode.0);
        !is_withdrawn && !self.opcodes.contains_key(&opcode)
    }

    pub fn layout(&self, key: &str) -> Option<&Layout> {
        self.layouts.iter().find(|layout| layout.key == key)
    }

    pub fn find(&self, name: &str, link: Link) -> Option<Opcode> {
        let mut own = self.opcodes.iter();
        let own = own.find(|(_, own)| own.name.eq_ignore_ascii_case(name));
        let standard = || Opcode::from_name(name, link).filter(|&found| self.is_standard(found));
        own.map(|(&opcode, _)| opcode).or_else(standard)
    }

    pub fn define(&mut self, code: u8, name: String, headers: &[&str]) {
        let headers = headers.iter().map(|&key| key.into()).collect();
        self.opcodes.insert(Opcode(code), Own { name, headers });
    }
}
