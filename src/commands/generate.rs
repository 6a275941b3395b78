//! `ibforge generate`: the Verilog and what goes with it.

use std::path::PathBuf;
use std::process::ExitCode;

use ibforge_hdl::Link;

use crate::core_options::CoreOptions;

#[derive(clap::Args)]
pub struct Args {
    /// Folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    core: CoreOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.core.config(Link::Ib)?;
    for path in ibforge_hdl::generate(&config, &args.output)? {
        println!("{}", path.display());
    }
    Ok(ExitCode::SUCCESS)
}
