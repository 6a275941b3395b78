//! Follows the flows of a capture, and says what happened in them.
//!
//! An [`Analysis`] takes one packet at a time and keeps a bounded amount for each flow. The model's
//! [`Monitor`](ibforge_model::rc::Monitor) reads the PSNs; this crate pairs the directions, explains
//! the losses and words the [`Report`].
//!
//! This crate is the inside of `ibforge flows`, and has no stable interface of its own.

#![doc(hidden)]

mod analysis;
mod connections;
mod finding;
mod flow;
mod key;
mod lane;
mod losses;
mod management;
mod pairing;
mod report;
mod sighting;
mod timeline;
mod topic;
mod words;

pub use analysis::{Analysis, Breach, Settings};
pub use report::Report;
