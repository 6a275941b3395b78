//! The `ibforge` command.

mod commands;
mod core_options;
mod io;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Generates, simulates and measures Verilog parsers and builders for InfiniBand.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write the Verilog and a description of its ports
    Generate(commands::generate::Args),
    /// Read a capture with the golden model
    Decode(commands::decode::Args),
    /// Make a capture from packet records
    Build(commands::build::Args),
    /// Measure area, LUT levels and clock rate, or build for a board
    Synth(commands::synth::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Generate(args) => commands::generate::run(args),
        Command::Decode(args) => commands::decode::run(args),
        Command::Build(args) => commands::build::run(args),
        Command::Synth(args) => commands::synth::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("ibforge: {error:#}");
        ExitCode::from(2)
    })
}
