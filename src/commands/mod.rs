//! One module for each subcommand.

pub mod bench;
pub mod build;
pub mod completions;
pub mod conform;
pub mod decode;
pub mod doctor;
pub mod flows;
pub mod generate;
pub mod serve;
pub mod sim;
pub mod synth;
