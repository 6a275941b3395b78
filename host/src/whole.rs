//! Files that appear whole or not at all.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter, path};

use tempfile::NamedTempFile;

use crate::leftovers;

/// Linux follows no more in one path.
const MOST_LINKS: usize = 40;

/// Where a chain of symbolic links ends, whether or not there is a file.
pub fn link_target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = iter::successors(Some(path.to_owned()), follow);
    chain.take(MOST_LINKS).last().unwrap_or_default()
}

/// A hidden file beside `path` that holds `bytes`, ready to take its place.
pub(crate) fn draft(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let path = path::absolute(path)?;
    let mut file = tempfile::Builder::new()
        .prefix(".ibforge-")
        .make_in(path.parent().unwrap_or(&path), leftovers::file)?;
    file.as_file_mut().write_all(bytes)?;
    Ok(file)
}

/// Makes or replaces a file. A link keeps pointing at it, and a pipe or a device is written to.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let path = link_target(path);
    let draft = draft(&path, bytes.as_ref())?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.persist(path)?;
    Ok(())
}
