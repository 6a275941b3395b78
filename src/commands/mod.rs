//! One module for each subcommand.

pub mod bench;
pub mod build;
pub mod conform;
pub mod decode;
pub mod generate;
pub mod sim;
pub mod synth;
