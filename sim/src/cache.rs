//! Build products on disk, named by a hash of all that went into them.

use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use ibforge_host::leftovers;
use sha2::{Digest, Sha256};

use crate::Error;

/// The file of an entry that holds the hash of the others.
const SEAL: &str = "seal";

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

fn seal(dir: &Path, products: &[&str]) -> io::Result<String> {
    let mut hash = Sha256::new();
    for product in products {
        io::copy(&mut File::open(dir.join(product))?, &mut hash)?;
    }
    Ok(hex::encode(hash.finalize()))
}

/// A crash or a full disk can leave a file cut short, and loading such a library kills the process.
fn is_intact(dir: &Path, products: &[&str]) -> bool {
    let kept = fs::read_to_string(dir.join(SEAL));
    kept.is_ok_and(|kept| seal(dir, products).is_ok_and(|seal| seal == kept))
}

/// The cache's folder for this `kind` of thing and `key`, filled by `make` unless it holds `products`.
///
/// A lock makes a second run wait for the first, and the folder appears by a rename, so a run
/// that is killed leaves nothing that looks finished.
pub fn entry(
    kind: &str,
    key: &str,
    products: &[&str],
    make: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let (root, name) = (root()?, format!("{kind}.{key}"));
    let dir = root.join(&name);
    if is_intact(&dir, products) {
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
    if is_intact(&dir, products) {
        return Ok(dir);
    }
    // A damaged entry, and the drafts of runs that were killed outright.
    for found in fs::read_dir(&root).map_err(unusable)?.flatten() {
        if found.file_name().to_string_lossy().starts_with(&name) && found.path().is_dir() {
            fs::remove_dir_all(found.path()).map_err(unusable)?;
        }
    }
    let draft = leftovers::folder(&root, &format!("{name}.draft")).map_err(unusable)?;
    make(draft.path())?;
    seal(draft.path(), products)
        .and_then(|seal| fs::write(draft.path().join(SEAL), seal))
        .and_then(|()| fs::rename(&draft, &dir))
        .map_err(unusable)?;
    Ok(dir)
}
