//! Synchronous logic of run-time width, lowered to rust-hdl's syntax tree.
//!
//! `#[hdl_gen]` cannot express structure that is computed at generation time, and its literals
//! are 32 bits wide. Here every expression has a checked width, constants fold, and logic that
//! reaches no output is left out. A width error is a fault in the generator, so it panics.

mod expr;
mod lower;
mod module;
mod print;
mod usage;

pub use expr::{Expr, all, any, bits_for, concat, lit, one_hot, ones, select, zeros};
pub use module::{Module, RamStyle};
