//! The `ibforge` command.

/// Takes the place of the standard macro in every module, as that one panics if standard error is closed.
macro_rules! eprintln {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($message)*);
    }};
}

mod boards;
mod commands;
mod core_options;
mod guard;
mod hardware;
mod io;
mod package;
mod port_options;
mod signals;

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
    /// Follow the connections in a capture, and say what went wrong
    Flows(commands::flows::Args),
    /// Make a capture from packet records
    Build(commands::build::Args),
    /// Run a capture through the cores in Verilator, checked against the model
    Sim(commands::sim::Args),
    /// Run the conformance suite
    Conform(commands::conform::Args),
    /// Run the RDMA engine in Verilator as a device that real software talks to
    Serve(commands::serve::Args),
    /// Count cycles, stalls and latency for each packet size
    Bench(commands::bench::Args),
    /// Measure area, LUT levels and clock rate, or build for a board
    Synth(commands::synth::Args),
    /// Check the outside tools and say how to install the missing ones
    Doctor(commands::doctor::Args),
    /// Print a completion script for a shell
    Completions(commands::completions::Args),
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    signals::tidy_up_when_stopped()?;
    if matches!(command, Command::Decode(_) | Command::Build(_)) {
        io::output::end_when_closed();
    }
    match command {
        Command::Generate(args) => commands::generate::run(args),
        Command::Decode(args) => commands::decode::run(args),
        Command::Flows(args) => commands::flows::run(args),
        Command::Build(args) => commands::build::run(args),
        Command::Sim(args) => commands::sim::run(args),
        Command::Conform(args) => commands::conform::run(args),
        Command::Serve(args) => commands::serve::run(args),
        Command::Bench(args) => commands::bench::run(args),
        Command::Synth(args) => commands::synth::run(args),
        Command::Doctor(args) => commands::doctor::run(args),
        Command::Completions(args) => commands::completions::run(args),
    }
}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        io::output::flush_before_failing();
        let message = ibforge_capture::text::printable(&format!("{error:#}"));
        eprintln!("ibforge: {message}");
        ExitCode::from(2)
    })
}
