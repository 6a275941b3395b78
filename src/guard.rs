//! The check, before a command writes anything, that no output is an input or another output.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use ibforge_host::link_target;

/// The same for all the names of one file.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Inode(u64, u64),
    /// A file that does not exist yet.
    Place(PathBuf),
    /// Standard output, when it is no file.
    Stdout,
}

impl Identity {
    /// A device or a pipe has none, as nothing in it can be lost.
    fn existing(found: Metadata) -> Option<Self> {
        found
            .is_file()
            .then(|| Self::Inode(found.dev(), found.ino()))
    }

    fn of_stream(stream: impl AsFd) -> Option<Self> {
        let file = File::from(stream.as_fd().try_clone_to_owned().ok()?);
        Self::existing(file.metadata().ok()?)
    }

    fn of(path: &Path) -> Option<Self> {
        if let Ok(found) = fs::metadata(path) {
            return Self::existing(found);
        }
        let path = path::absolute(link_target(path)).ok()?;
        let real = |above: &Path| {
            Some(
                fs::canonicalize(above)
                    .ok()?
                    .join(path.strip_prefix(above).ok()?),
            )
        };
        path.ancestors().find_map(real).map(Self::Place)
    }
}

struct Use {
    label: String,
    is_output: bool,
}

/// The files of one command.
#[derive(Default)]
pub struct Guard(HashMap<Identity, Use>);

impl Guard {
    pub fn is_same(one: &Path, other: &Path) -> bool {
        Identity::of(one) == Identity::of(other)
    }

    fn claim(
        &mut self,
        file: Option<Identity>,
        label: String,
        is_output: bool,
    ) -> anyhow::Result<()> {
        let Some(file) = file else { return Ok(()) };
        let other = self.0.insert(
            file,
            Use {
                label: label.clone(),
                is_output,
            },
        );
        match other {
            Some(other) if other.is_output && is_output => {
                bail!("{} and {label} are the same file", other.label)
            }
            Some(other) if is_output => bail!("{label} would write over {}", other.label),
            Some(other) if other.is_output => bail!("{} would write over {label}", other.label),
            _ => Ok(()),
        }
    }

    /// Files that are read. `-` is standard input.
    pub fn reads(
        &mut self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> anyhow::Result<()> {
        paths.into_iter().try_for_each(|path| match path.as_ref() {
            path if path == Path::new("-") => self.claim(
                Identity::of_stream(io::stdin()),
                "standard input".into(),
                false,
            ),
            path => self.claim(
                Identity::of(path),
                format!("the input {}", path.display()),
                false,
            ),
        })
    }

    /// The command prints its results.
    pub fn prints(&mut self) -> anyhow::Result<()> {
        self.claim(
            Identity::of_stream(io::stdout()),
            "standard output".into(),
            true,
        )
    }

    /// The file that `flag` names, if it does. `-` is standard output.
    pub fn writes(&mut self, flag: &str, path: Option<&Path>) -> anyhow::Result<()> {
        match path {
            None => Ok(()),
            Some(path) if path == Path::new("-") => {
                let file = Identity::of_stream(io::stdout()).or(Some(Identity::Stdout));
                self.claim(file, format!("{flag} -"), true)
            }
            Some(path) => self.writes_file(flag, path),
        }
    }

    fn writes_file(&mut self, flag: &str, path: &Path) -> anyhow::Result<()> {
        let label = format!("{flag} {}", path.display());
        self.claim(Identity::of(path), label.clone(), true)?;
        ensure!(!path.is_dir(), "{label} is a folder");
        // A long run should not end in finding that its result has nowhere to go.
        if !path.exists() {
            let path = path::absolute(link_target(path)).context(label.clone())?;
            tempfile::tempfile_in(path.parent().unwrap_or(&path))
                .map_err(|error| io::Error::from(error.kind()))
                .context(label)?;
        }
        Ok(())
    }

    /// A wave file. In `sim --waves c.pcap` the capture is no input, so only waves may be replaced.
    pub fn writes_waves(&mut self, path: Option<&Path>) -> anyhow::Result<()> {
        let Some(path) = path else { return Ok(()) };
        self.writes_file("--waves", path)?;
        if path.is_file() {
            let mut start = Vec::new();
            File::open(path)
                .and_then(|file| file.take(8).read_to_end(&mut start))
                .with_context(|| path.display().to_string())?;
            ensure!(
                start.is_empty() || start == b"$version",
                "--waves would write over {}, which is not a VCD file",
                path.display()
            );
        }
        Ok(())
    }

    /// A folder, made if need be, and the files that may be written in it.
    pub fn fills(
        &mut self,
        flag: &str,
        dir: &Path,
        names: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> anyhow::Result<()> {
        if let Some(found) = dir
            .ancestors()
            .find(|above| above.symlink_metadata().is_ok())
        {
            let (dir, above) = (dir.display(), found.display());
            ensure!(found.is_dir(), "{flag} {dir}: {above} is not a folder");
        }
        self.claim(Identity::of(dir), format!("{flag} {}", dir.display()), true)?;
        names.into_iter().try_for_each(|name| {
            let path = dir.join(name);
            self.claim(
                Identity::of(&path),
                format!("{} of {flag}", path.display()),
                true,
            )
        })
    }
}
