//! One module for each subcommand.

pub mod build;
pub mod decode;
pub mod generate;
pub mod synth;
