//! Headers and opcodes beyond the standard's: a user's, and the vendors' that are built in.

mod catalog;
mod fault;
mod names;
mod tables;
mod vendors;

pub use catalog::catalog;
pub use fault::Origin;
pub use tables::{Description, UserField, UserHeader, UserOpcode};
