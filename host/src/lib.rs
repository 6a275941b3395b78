//! How ibforge writes files and runs tools, so that nothing is lost and nothing is left behind.
//!
//! This crate is the inside of the other ibforge crates, and has no stable interface of its own.

#![doc(hidden)]

mod generated;
pub mod leftovers;
mod whole;

pub use generated::Generated;
pub use whole::{link_target, write_whole};
