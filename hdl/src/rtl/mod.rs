//! Synchronous logic of run-time width, lowered to rust-hdl's syntax tree.
//!
//! `#[hdl_gen]` cannot express structure that is computed at generation time, and its literals
//! are 32 bits wide. Here every expression has a checked width, constants fold, and logic that
//! reaches no output is left out. A wrong width, a missing connection or an unguarded clock
//! crossing is a fault in the generator, so it panics.

mod bundle;
mod clock;
mod design;
mod expr;
mod hierarchy;
mod interface;
mod leaf;
mod lower;
mod machine;
mod memory;
mod module;
mod netlist;
mod operators;
mod outline;
mod print;
mod scope;
mod statements;
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use bundle::bundle;
pub use bundle::{Bundle, Label, either, select_each};
pub use design::Design;
pub use expr::{
    Expr, all, any, bits_for, concat, first_of, flag, lit, named, one_hot, ones, select,
    select_or_zero, zeros,
};
pub use interface::{Core, Direction, Port};
pub use machine::States;
pub(crate) use machine::states;
pub use module::Module;
pub use netlist::{Domain, RamStyle};
pub use outline::Pins;
pub use scope::Part;
pub use stream::Stream;
