//! A folder of generated files, which its user may have edited since the last run.
//!
//! A hidden list holds the hash of each file as it was written. A file that is not known to be
//! untouched moves aside before it is replaced.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::whole::{draft, write_whole};

const LIST: &str = ".ibforge-files.json";
/// Release 0.1 kept no list. These are the hashes of what it wrote with the commonest options.
const RELEASED: &str = include_str!("release-0.1.txt");
const MOST_NAMED: usize = 8;

/// A file that could not be written, and why.
pub type Failure = (PathBuf, io::Error);

/// Later releases must read it, so new keys need defaults.
#[derive(Serialize, Deserialize)]
struct Entry {
    hash: String,
    design: String,
    options: String,
}

type List = BTreeMap<String, Entry>;

/// One run's writing into a folder.
pub struct Generated {
    dir: PathBuf,
    design: String,
    options: String,
    list: Mutex<List>,
    _lock: Option<File>,
}

/// Git may change line ends, which is no edit.
fn hash(bytes: &[u8]) -> String {
    let mut hash = Sha256::new();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r\n") {
            Some(text) => hash.update([text, b"\n"].concat()),
            None => hash.update(line),
        }
    }
    hex::encode(&hash.finalize()[..8])
}

fn read_if_file(path: &Path) -> io::Result<Vec<u8>> {
    match path.is_file() {
        true => fs::read(path),
        false => Ok(Vec::new()),
    }
}

/// Cargo hides all that a build script prints, except in this form.
fn warn(text: &str) {
    let is_build_script = ["OUT_DIR", "NUM_JOBS"].map(std::env::var_os);
    let text = text.replace(char::is_control, "?");
    let _ = match is_build_script {
        [Some(_), Some(_)] => writeln!(io::stdout(), "cargo:warning={text}"),
        _ => writeln!(io::stderr(), "ibforge: {text}"),
    };
}

impl Generated {
    /// Makes `dir` if need be. Several designs may share it, each with a name of its own.
    pub fn open(dir: &Path, design: &str, options: &str) -> Result<Self, Failure> {
        fs::create_dir_all(dir).map_err(|cause| (dir.into(), cause))?;
        // Runs that share the folder take turns. Without a lock or a list, the worst is a needless copy.
        let lock = File::open(dir).ok().filter(|dir| dir.lock().is_ok());
        let list = read_if_file(&dir.join(LIST)).unwrap_or_default();
        Ok(Self {
            dir: dir.into(),
            design: design.into(),
            options: options.into(),
            list: Mutex::new(serde_json::from_slice(&list).unwrap_or_default()),
            _lock: lock,
        })
    }

    fn list(&self) -> MutexGuard<'_, List> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a run is on record as having written this file.
    pub fn knows(&self, name: &str) -> bool {
        self.list().contains_key(name)
    }

    /// Notes that a run with these options wrote this file.
    pub fn record(&self, name: &str, bytes: &[u8], options: &str) {
        let entry = Entry {
            hash: hash(bytes),
            design: self.design.clone(),
            options: options.into(),
        };
        self.list().insert(name.into(), entry);
    }

    /// Leaves a file to its user, and returns its path.
    pub fn leave(&self, name: &str) -> PathBuf {
        self.list().remove(name);
        self.dir.join(name)
    }

    /// Writes a file whole or not at all, and returns its path.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf, Failure> {
        let path = self.dir.join(name);
        match self.replace(name, &path, bytes.as_ref()) {
            Ok(()) => Ok(path),
            Err(cause) => Err((path, cause)),
        }
    }

    fn replace(&self, name: &str, path: &Path, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let (new, old) = (draft(path, bytes)?, read_if_file(path)?);
        if !old.is_empty() && old != bytes {
            let found = hash(&old);
            let is_listed = self.list().get(name).is_some_and(|was| was.hash == found);
            if !is_listed && found != hash(bytes) && !RELEASED.lines().any(|was| was == found) {
                let copy = set_aside(path, &old)?;
                let (path, copy) = (path.display(), copy.display());
                warn(&format!(
                    "{path} may hold your edits, so it is kept as {copy}"
                ));
            }
        }
        new.persist(path)?;
        self.record(name, bytes, &self.options);
        Ok(())
    }

    /// Saves the list, and names the design's files that are left from other options.
    pub fn finish(self) -> Result<(), Failure> {
        let mut list = self.list();
        list.retain(|name, _| self.dir.join(name).exists());
        let is_stale = |was: &Entry| was.design == self.design && was.options != self.options;
        let stale = list.iter().filter(|(_, was)| is_stale(was));
        let mut stale: Vec<_> = stale.map(|(name, _)| name.clone()).collect();
        if stale.len() > MOST_NAMED {
            let more = stale.drain(MOST_NAMED..).count();
            stale.push(format!("and {more} more, which {LIST} lists"));
        }
        if !stale.is_empty() {
            let (dir, names) = (self.dir.display(), stale.join(", "));
            warn(&format!(
                "{dir} still holds files made with other options: {names}"
            ));
        }
        let path = self.dir.join(LIST);
        let text = serde_json::to_string_pretty(&*list).expect("all keys are strings");
        write_whole(&path, text + "\n").map_err(|cause| (path, cause))
    }
}

/// Renames a file that holds `bytes`, to a name that no tool takes for a source and no other edit has.
fn set_aside(path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let name = |number| {
        let mut name = path.as_os_str().to_owned();
        name.push(match number {
            1 => ".edited".into(),
            _ => format!(".edited{number}"),
        });
        PathBuf::from(name)
    };
    let is_free = |copy: &PathBuf| {
        fs::symlink_metadata(copy).is_err() || read_if_file(copy).is_ok_and(|kept| kept == bytes)
    };
    let copy = (1u64..).map(name).find(is_free).unwrap_or_default();
    fs::rename(path, &copy)?;
    Ok(copy)
}
