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
    let word = m.read(&format!("{name}_word"), &memory, read.address);
    data.unpacked(&m.reg_if(name, read.enable, word))
}
