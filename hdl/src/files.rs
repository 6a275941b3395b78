//! The files of a generated design.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Config, Error, builder, parser, port, register_map};

/// Writes the cores, a JSON description of their ports and their configuration into `dir`, which
/// is made if need be. Where there is a port, its register map joins them. Returns the paths written.
pub fn generate(config: &Config, dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut cores = vec![parser(config)?, builder(config)?];
    let registers = register_map(config).ok();
    if registers.is_some() {
        cores.push(port(config)?);
    }
    let mut files: Vec<_> = cores
        .iter()
        .map(|core| (format!("{}.v", core.module), core.verilog.clone()))
        .collect();
    let ports = serde_json::json!({ "config": config, "modules": cores });
    files.push((
        format!("{}_ports.json", config.name),
        format!("{ports:#}\n"),
    ));
    files.push((format!("{}_config.toml", config.name), config.to_toml()));
    if let Some(map) = registers {
        let forms = [
            ("h", map.c_header()),
            ("rdl", map.systemrdl()),
            ("md", map.markdown()),
        ];
        files.extend(
            forms.map(|(ending, text)| (format!("{}_port_regs.{ending}", config.name), text)),
        );
    }

    fs::create_dir_all(dir).map_err(|source| Error::Write {
        path: dir.into(),
        source,
    })?;
    let write = |(name, text): (String, String)| {
        let path = dir.join(name);
        match replace(dir, &path, &text) {
            Ok(()) => Ok(path),
            Err(source) => Err(Error::Write { path, source }),
        }
    };
    files.into_iter().map(write).collect()
}

/// Writes beside the file and renames, so that nobody sees half of it.
fn replace(dir: &Path, path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::Builder::new().make_in(dir, |path| fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
