//! Build products on disk, named by a hash of all that went into them.

use std::env;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::Error;

pub fn key<'a>(inputs: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for input in inputs {
        hash.update((input.len() as u64).to_le_bytes());
        hash.update(input);
    }
    hex::encode(&hash.finalize()[..12])
}

fn root() -> Result<PathBuf, Error> {
    let set = |name| {
        let value = env::var_os(name).filter(|value| !value.is_empty());
        value.map(PathBuf::from)
    };
    let root = set("IBFORGE_CACHE")
        .or_else(|| set("XDG_CACHE_HOME").map(|dir| dir.join("ibforge")))
        .or_else(|| set("HOME").map(|dir| dir.join(".cache/ibforge")))
        .unwrap_or_else(|| ".ibforge-cache".into());
    path::absolute(&root).map_err(Error::io(root))
}

/// The folder `name` of the cache, filled by `make` if it does not hold `product`.
///
/// A lock makes a second run wait for the first, and the folder appears by a rename, so a run
/// that is killed leaves nothing that looks finished.
pub fn entry(
    name: &str,
    product: &str,
    make: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let root = root()?;
    let dir = root.join(name);
    if dir.join(product).is_file() {
        return Ok(dir);
    }
    let unusable = |cause| {
        Error::Build(format!(
            "cannot write to the model cache {}: {cause}; set IBFORGE_CACHE to another folder",
            root.display()
        ))
    };
    fs::create_dir_all(&root).map_err(unusable)?;
    let lock = File::create(root.join(format!("{name}.lock"))).map_err(unusable)?;
    lock.lock().map_err(unusable)?;
    if dir.join(product).is_file() {
        return Ok(dir);
    }
    let draft = root.join(format!("{name}.draft"));
    for stale in [&dir, &draft] {
        if stale.exists() {
            fs::remove_dir_all(stale).map_err(unusable)?;
        }
    }
    fs::create_dir(&draft).map_err(unusable)?;
    if let Err(error) = make(&draft) {
        // The build's own error says more than a failure to tidy up would.
        let _ = fs::remove_dir_all(&draft);
        return Err(error);
    }
    fs::rename(&draft, &dir).map_err(unusable)?;
    Ok(dir)
}
