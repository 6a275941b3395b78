//! Generates a small parser, as Verilog and as a rust-hdl block.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use ibforge_hdl::{Config, parser};

fn main() -> Result<(), Box<dyn Error>> {
    let core = parser(&Config::from_toml(
        "width = 64\ntransports = ['rc']\ngrh = false",
    )?)?;
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(folder.join("ib_rx.v"), &core.verilog)?;
    fs::write(folder.join("ib_rx.rs"), core.rust_hdl_block())?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
