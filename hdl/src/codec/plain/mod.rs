//! The parser and the builder on a plain bus, where a beat holds one packet at most.

pub mod rx;
mod shifts;
pub mod tx;
