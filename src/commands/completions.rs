//! `ibforge completions`: a shell's completion script.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use crate::io::output;

#[derive(clap::Args)]
#[command(after_help = "For bash, put this in ~/.bashrc:\n  source <(ibforge completions bash)")]
pub struct Args {
    /// The shell to write for
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics on a write error, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "ibforge",
        &mut script,
    );
    output::Stream.write_all(&script)?;
    output::flush()?;
    Ok(ExitCode::SUCCESS)
}
