//! A register map as data. The logic, the C header, the SystemRDL and the manual follow from it.

mod c_header;
mod decode;
mod file;
mod map;
mod markdown;
mod reads;
mod systemrdl;
mod values;

pub use file::{RegisterFile, Store};
pub use map::{ADDRESS_BITS, Access, Block, ENTRY_BYTES, Field, Register, RegisterMap};
pub use values::fill;
