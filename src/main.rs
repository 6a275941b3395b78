//! The `ibforge` command.

mod commands;
mod core_options;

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
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Generate(args) => commands::generate::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("ibforge: {error:#}");
        ExitCode::from(2)
    })
}
