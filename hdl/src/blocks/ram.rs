//! A memory with one write port and one registered read port.

use std::collections::HashMap;

use crate::rtl::{Bundle, Expr, Module, RamStyle, concat};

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
    let word = word(m, name, RamStyle::Block, write, data, read.address);
    data.unpacked(&m.reg_if(name, read.enable, word))
}

/// As [`ram`], with a register for each signal that is read, so that it keeps its name.
pub fn ram_of_fields<B: Bundle>(m: &Module, name: &str, write: At, data: &B, read: At) -> B {
    let word = word(m, name, RamStyle::Block, write, data, read.address);
    data.unpacked(&word).registered(m, name, read.enable)
}

/// As [`ram`], for a queue, which never reads the word that it writes.
pub fn ring<B: Bundle>(m: &Module, name: &str, write: At, data: &B, read: At) -> B {
    let word = word(m, name, RamStyle::Ring, write, data, read.address);
    data.unpacked(&m.reg_if(name, read.enable, word))
}

/// As [`ram_of_fields`], likewise.
pub fn ring_of_fields<B: Bundle>(m: &Module, name: &str, write: At, data: &B, read: At) -> B {
    let word = word(m, name, RamStyle::Ring, write, data, read.address);
    data.unpacked(&word).registered(m, name, read.enable)
}

/// `deep` is the style if it is too deep for LUT memory.
fn word(
    m: &Module,
    name: &str,
    deep: RamStyle,
    write: At,
    data: &impl Bundle,
    address: &Expr,
) -> Expr {
    let style = match write.address.width() {
        ..=LUT_RAM_ADDRESS_BITS => RamStyle::Distributed,
        _ => deep,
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

/// `value` through `store`, which is given each bit that is not a constant once.
pub fn stored_once(value: &Expr, store: impl FnOnce(Expr) -> Expr) -> Expr {
    let (bits, mut places, mut distinct) = (value.chunks(1), HashMap::new(), Vec::new());
    for bit in bits.iter().filter(|bit| !bit.is_constant()) {
        places.entry(bit).or_insert_with(|| {
            distinct.push(bit);
            distinct.len() - 1
        });
    }
    let stored = store(concat(distinct));
    let restored = |bit: &Expr| places.get(bit).map_or(bit.clone(), |&at| stored.bit(at));
    concat(bits.iter().map(restored))
}
