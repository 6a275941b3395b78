//! A memory with one write port and one registered read port.

use crate::rtl::{Bundle, Expr, Module, RamStyle};

/// A port of a memory.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub enable: &'a Expr,
    pub address: &'a Expr,
}

impl<'a> At<'a> {
    pub fn new(enable: &'a Expr, address: &'a Expr) -> Self {
        Self { enable, address }
    }
}

/// Deeper memories go into block RAM.
const LUT_RAM_ADDRESS_BITS: usize = 6;

/// What was last read. A read gives what the word held before a write in the same cycle.
/// Signals of `data` that are constant take no room.
pub fn ram<B: Bundle>(m: &Module, name: &str, write: At, data: &B, read: At) -> B {
    let word = word(m, name, write, data, read.address);
    data.unpacked(&m.reg_if(name, read.enable, word))
}

/// As [`ram`], with a register for each signal that is read, so that it keeps its name.
pub fn ram_of_fields<B: Bundle>(m: &Module, name: &str, write: At, data: &B, read: At) -> B {
    let word = word(m, name, write, data, read.address);
    data.unpacked(&word).registered(m, name, read.enable)
}

fn word(m: &Module, name: &str, write: At, data: &impl Bundle, address: &Expr) -> Expr {
    let style = match write.address.width() {
        ..=LUT_RAM_ADDRESS_BITS => RamStyle::Distributed,
        _ => RamStyle::Block,
    };
    let memory = m.memory(
        &format!("{name}_ram"),
        style,
        write.enable,
        write.address,
        &data.packed(),
    );
    m.read(&format!("{name}_word"), &memory, address)
}
