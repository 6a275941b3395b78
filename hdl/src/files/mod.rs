//! The files of a generated design.

mod c_header;
mod dissector;
mod span;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use ibforge_host::Generated;

use crate::codec::{builder, parser};
use crate::config::Config;
use crate::error::Error;
use crate::rdma::{rdma, rdma_register_map};
use crate::tops::managed::{port, register_map};

/// Names and texts.
type Files = Vec<(String, String)>;

/// Writes the cores, a JSON description of their ports and their configuration into `dir`, which
/// is made if need be. Where there is a port, its register map joins them, and headers or opcodes
/// beyond the standard's get a C header and a Wireshark dissector. Returns the paths written.
///
/// A file that has been edited is first renamed to `NAME.edited`, with a warning: through Cargo
/// in a build script, and otherwise on standard error. Files left from other options get one too.
pub fn generate(config: &Config, dir: &Path) -> Result<Vec<PathBuf>, Error> {
    config.write_files(dir, &config.files()?, |earlier| earlier.files().ok())
}

impl Config {
    /// What [`generate`] writes.
    #[doc(hidden)]
    pub fn files(&self) -> Result<Files, Error> {
        let mut cores = vec![parser(self)?, builder(self)?];
        let mut maps = Vec::from_iter(register_map(self).ok());
        if !maps.is_empty() || self.managed {
            cores.push(port(self)?);
        }
        if self.rdma {
            cores.push(rdma(self)?);
            maps.push(rdma_register_map(self)?);
        }
        let mut files: Vec<_> = cores
            .iter()
            .map(|core| (format!("{}.v", core.module), core.verilog.clone()))
            .collect();
        let ports = serde_json::json!({ "config": self, "modules": cores });
        files.push((self.ports_file(), format!("{ports:#}\n")));
        files.push((self.config_file(), self.to_toml()));
        let layouts = self.layouts();
        if layouts.are_described() {
            let stem = format!("{}_headers", self.name);
            files.extend([
                (format!("{stem}.h"), c_header::text(self, &layouts)),
                (format!("{stem}.lua"), dissector::text(self, &layouts)),
            ]);
        }
        for map in maps {
            let forms = [
                ("h", map.c_header()),
                ("rdl", map.systemrdl()),
                ("md", map.markdown()),
            ];
            files.extend(
                forms.map(|(ending, text)| (format!("{}_regs.{ending}", map.module), text)),
            );
        }
        Ok(files)
    }

    /// The data sheet's section on headers and opcodes beyond the standard's, if there are any.
    #[doc(hidden)]
    pub fn headers_markdown(&self) -> String {
        tables::markdown(self, &self.layouts())
    }

    #[doc(hidden)]
    pub fn ports_file(&self) -> String {
        format!("{}_ports.json", self.name)
    }

    /// Writes this design's `files`. `files_of` gives those of another configuration, by which the
    /// untouched files of a folder are known even if it has no list of them.
    #[doc(hidden)]
    pub fn write_files(
        &self,
        dir: &Path,
        files: &[(String, String)],
        files_of: impl FnOnce(&Config) -> Option<Files>,
    ) -> Result<Vec<PathBuf>, Error> {
        let failed = |(path, source)| Error::Write { path, source };
        let folder = Generated::open(dir, &self.name, &self.flags()).map_err(failed)?;
        let read = |name: &str| {
            let path = Some(dir.join(name)).filter(|path| path.is_file())?;
            fs::read_to_string(path).ok()
        };
        if !folder.knows(&self.ports_file())
            && let Some(earlier) = read(&self.ports_file()).and_then(|text| described(&text))
            && earlier != *self
        {
            for (name, text) in files_of(&earlier).unwrap_or_default() {
                if !folder.knows(&name) {
                    folder.record(&name, text.as_bytes(), &earlier.flags());
                }
            }
        }
        // A configuration that says the same in its user's own words may well be this run's input.
        let is_users = |name: &str, text: &str| {
            let says_the_same = |found: &str| Self::from_toml(found).is_ok_and(|c| c == *self);
            name == self.config_file() && read(name).is_some_and(|f| f != text && says_the_same(&f))
        };
        let written = files.iter().map(|(name, text)| match is_users(name, text) {
            true => Ok(folder.leave(name)),
            false => folder.write(name, text),
        });
        let written = written.collect::<Result<_, _>>().map_err(failed)?;
        folder.finish().map_err(failed)?;
        Ok(written)
    }
}

/// The configuration in a description of ports.
fn described(text: &str) -> Option<Config> {
    let mut description: serde_json::Value = serde_json::from_str(text).ok()?;
    serde_json::from_value(description.get_mut("config")?.take()).ok()
}
