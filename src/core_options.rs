//! The options that choose a core, shared by every command that needs one.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use ibforge_hdl::{Config, Link, Transport};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Core options")]
pub struct CoreOptions {
    /// Read the core options from a TOML file; flags override it
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Bus width: 64, 128, 256, 512 or 1024 [default: 512]
    #[arg(long, value_name = "BITS")]
    width: Option<usize>,
    /// Link layer: ib, opa or roce [default: the capture's, else ib]
    #[arg(long)]
    link: Option<Link>,
    /// Use a bus of 128-bit segments, at 512, 1024 or 2048 bits
    #[arg(long)]
    segmented: bool,
    /// Replaces `ib` in file and module names
    #[arg(long)]
    name: Option<String>,
    /// Width of a tag or timestamp that travels with each packet [default: 0]
    #[arg(long, value_name = "BITS")]
    sideband: Option<usize>,
    /// Transports to include, from rc, uc, rd, ud, xrc, cnp and raw [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    transports: Option<Vec<Transport>>,
    /// Leave out the GRH
    #[arg(long)]
    no_grh: bool,
}

impl CoreOptions {
    /// The checked configuration, on `default_link` unless a flag or the file names a link.
    pub fn config(&self, default_link: Link) -> anyhow::Result<Config> {
        let mut config = Config::default();
        config.link = default_link;
        if let Some(path) = &self.config {
            let name = || path.display().to_string();
            let text = fs::read_to_string(path).with_context(name)?;
            config = config.with_toml(&text).with_context(name)?;
        }
        config.width = self.width.unwrap_or(config.width);
        config.link = self.link.unwrap_or(config.link);
        config.segmented |= self.segmented;
        config.name = self.name.clone().unwrap_or(config.name);
        config.sideband = self.sideband.unwrap_or(config.sideband);
        config.transports = self.transports.clone().unwrap_or(config.transports);
        config.grh &= !self.no_grh;
        config.check()?;
        Ok(config)
    }
}
