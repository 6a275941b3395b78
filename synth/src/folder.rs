//! The folder that a flow works in.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ibforge_host::{leftovers, write_whole};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::Error;

/// Where a flow puts its sources, scripts, logs and results.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    _removed_on_drop: Option<TempDir>,
}

impl Folder {
    /// What the flows write anew on every run, besides the design.
    #[doc(hidden)]
    pub const WORK_FILES: [&str; 11] = [
        "harness.v",
        "synth.ys",
        "yosys.log",
        "netlist.json",
        "nextpnr.log",
        "nextpnr.json",
        "routed.config",
        "ecppack.log",
        "vivado.log",
        "slack.txt",
        "critical_path.rpt",
    ];

    /// A folder that is removed when this is dropped.
    pub fn temporary() -> Result<Self, Error> {
        let temp = env::temp_dir();
        let dir = leftovers::folder(&temp, "ibforge-synth-").map_err(at(temp))?;
        Ok(Self {
            path: dir.path().into(),
            _removed_on_drop: Some(dir),
        })
    }

    /// A folder that stays. It is made if it does not exist.
    pub fn kept(path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        fs::create_dir_all(&path).map_err(at(&path))?;
        Ok(Self {
            path,
            _removed_on_drop: None,
        })
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file whole or not at all, and returns its path.
    #[doc(hidden)]
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let path = self.path.join(name);
        write_whole(&path, text).map_err(at(&path))?;
        Ok(path)
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<PathBuf, Error> {
        let path = self.path.join(to);
        fs::rename(self.path.join(from), &path).map_err(at(&path))?;
        Ok(path)
    }

    pub(crate) fn create(&self, name: &str) -> Result<fs::File, Error> {
        let path = self.path.join(name);
        fs::File::create(&path).map_err(at(path))
    }

    pub(crate) fn read(&self, name: &str) -> Result<String, Error> {
        let path = self.path.join(name);
        let bytes = fs::read(&path).map_err(at(path))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(crate) fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        serde_json::from_str(&self.read(name)?)
            .map_err(|error| Error::Report(format!("cannot read {name}: {error}")))
    }

    /// Removes an earlier run's result, so that it cannot pass for this run's.
    pub(crate) fn remove(&self, name: &str) -> Result<(), Error> {
        let path = self.path.join(name);
        match fs::remove_file(&path) {
            Err(source) if source.kind() != io::ErrorKind::NotFound => {
                Err(Error::Io { path, source })
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Error {
    let path = path.into();
    |source| Error::Io { path, source }
}
