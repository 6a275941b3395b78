//! A register map as data. The logic, the C header, the SystemRDL and the manual follow from it.

mod c_header;
mod decode;
pub mod describe;
mod file;
mod map;
mod markdown;
mod reads;
mod systemrdl;
mod table;
mod values;

pub use file::{RegisterFile, Written};
pub use map::{ADDRESS_BITS, Access, Block, ENTRY_BYTES, Field, Register, RegisterMap};
pub use table::{Store, Table};
pub use values::{fill, squeeze, word_of};
