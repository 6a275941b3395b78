//! A design's Verilog files, and everything that they include.
//!
//! Includes are resolved before a build, so the text that is hashed is all that Verilator compiles.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use ibforge_host::leftovers;

use crate::toolchain::{Toolchain, write};
use crate::{Error, Switches, cache};

/// Turns on the assertions of generated cores.
pub const DEFINE: &str = "-DIBFORGE_ASSERT";
/// Starts the names that we give to files and folders. No design is likely to include one.
const OURS: &str = "ibforge-source";

#[derive(Clone, Debug)]
struct Source {
    /// Without its folder.
    name: String,
    text: String,
    /// Where it lies on disk, if it does.
    folder: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Source>,
    /// The files on disk that were included.
    pub included: BTreeSet<PathBuf>,
    is_resolved: bool,
}

/// Verilator expands `$NAME` in a file's name, and ends it at a space or a quote.
fn harmless(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && !"._-/".contains(c), "_")
}

fn last_part(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into()
}

/// The line number, the file and the level of a `` `line `` directive.
fn line_directive(line: &str) -> Option<(&str, &str, &str)> {
    let (number, rest) = line.strip_prefix("`line ")?.split_once(" \"")?;
    let (file, level) = rest.rsplit_once("\" ")?;
    Some((number, file, level))
}

impl Source {
    fn is_header(&self) -> bool {
        self.name.ends_with(".vh") || self.name.ends_with(".svh")
    }
}

impl Sources {
    pub fn add(&mut self, name: &Path, text: String, folder: Option<PathBuf>) {
        let name = last_part(name);
        self.files.push(Source { name, text, folder });
    }

    /// Adds the text of a file on disk, whose includes are looked for beside it.
    pub fn add_from(&mut self, path: &Path, text: String) -> Result<(), Error> {
        let absolute = path::absolute(path).map_err(Error::io(path))?;
        let folder = fs::canonicalize(absolute.parent().unwrap_or(&absolute));
        self.add(path, text, Some(folder.map_err(Error::io(path))?));
        Ok(())
    }

    fn has_namesake(&self, source: &Source) -> bool {
        let names = self.files.iter().map(|file| harmless(&file.name));
        names.filter(|name| *name == harmless(&source.name)).count() > 1
    }

    /// What messages call a file: its name, after its folder's if the name is not enough.
    fn label(&self, source: &Source) -> String {
        match &source.folder {
            Some(folder) if self.has_namesake(source) => {
                harmless(&format!("{}/{}", last_part(folder), source.name))
            }
            _ => harmless(&source.name),
        }
    }

    /// The same design with no `` `include `` left in it.
    pub fn resolved(&self) -> Result<Self, Error> {
        let is_plain = |file: &Source| !file.text.contains("`include") && !self.has_namesake(file);
        if self.is_resolved || self.files.iter().all(is_plain) {
            return Ok(self.clone());
        }
        self.preprocessed(&Switches::default())
    }

    /// The same under `switches`, with the modules that `top` needs from their folders.
    pub fn resolved_with(mut self, top: &str, switches: &Switches) -> Result<Self, Error> {
        if switches.folders.is_empty() && switches.defines.is_empty() {
            return self.resolved();
        }
        let mut libraries = BTreeSet::new();
        loop {
            let mut resolved = match self.files().next() {
                Some(_) => self.preprocessed(switches)?,
                None => Self::default(),
            };
            let text = resolved.files().next().map_or("", |(_, text)| text);
            let mut missing = switches.missing_modules(top, text);
            // A file's module may stand under an `ifdef` that is off.
            missing.retain(|(path, _)| libraries.insert(path.clone()));
            if missing.is_empty() {
                resolved.included.extend(libraries);
                return Ok(resolved);
            }
            for (path, text) in missing {
                self.add_from(&path, text)?;
            }
        }
    }

    fn preprocessed(&self, switches: &Switches) -> Result<Self, Error> {
        let temp = env::temp_dir();
        let work = leftovers::folder(&temp, "ibforge-").map_err(Error::io(temp))?;
        // Each file's name as Verilator sees it, and its label.
        let mut labels = Vec::new();
        let mut args = vec!["-E".to_owned(), "--relative-includes".into(), DEFINE.into()];
        args.extend(switches.define_flags());
        let mut folders = Vec::from_iter(self.files.iter().flat_map(|file| file.folder.clone()));
        // As in Verilator, a folder that does not exist is no error.
        let searched = switches.folders.iter().flat_map(fs::canonicalize);
        for (index, folder) in searched.enumerate() {
            let link = format!("{OURS}-folder{index}");
            let place = work.path().join(&link);
            std::os::unix::fs::symlink(&folder, &place).map_err(Error::io(place))?;
            args.push(format!("-I{link}"));
            labels.push((format!("{link}/"), format!("{}/", folder.display())));
            folders.push(folder);
        }
        for (index, file) in self.files.iter().enumerate() {
            // The directive makes a copy stand in its folder, whatever the folder is called.
            let link = format!("{OURS}{index}");
            if let Some(folder) = &file.folder {
                let link = work.path().join(&link);
                std::os::unix::fs::symlink(folder, &link).map_err(Error::io(link))?;
            }
            let seen = format!("{link}/{}", harmless(&file.name));
            // A configuration file must not leave Verilator in its own language.
            let text = format!("`line 1 \"{seen}\" 0\n{}\n", file.text)
                + if file.name.ends_with(".vlt") {
                    "`verilog\n"
                } else {
                    ""
                };
            if !self.has_namesake(file) {
                write(&work.path().join(&file.name), &text)?;
            }
            if !file.is_header() {
                args.push(format!("{link}.v"));
                write(&work.path().join(format!("{link}.v")), &text)?;
            }
            labels.push((seen, self.label(file)));
        }
        let relabel = |text: String| {
            let replace =
                |text: String, (seen, label): &(String, String)| text.replace(seen, label);
            labels.iter().fold(text, replace)
        };
        match Toolchain::get()?.verilate(work.path(), &args) {
            Ok(text) => Ok(Self::joined(&relabel(text), &folders)),
            Err(Error::Build(complaint)) => Err(Error::Build(relabel(complaint))),
            Err(error) => Err(error),
        }
    }

    /// Takes the preprocessor's output. Its paths are cut short, so a design that moves stays cached.
    fn joined(preprocessed: &str, folders: &[PathBuf]) -> Self {
        let mut joined = Self {
            is_resolved: true,
            ..Self::default()
        };
        let mut text = String::with_capacity(preprocessed.len());
        for line in preprocessed.lines() {
            match line_directive(line) {
                Some((number, file, level)) if Path::new(file).is_absolute() => {
                    let mut folders = folders.iter();
                    let below =
                        folders.find_map(|folder| Path::new(file).strip_prefix(folder).ok());
                    let label = below.map_or(last_part(file.as_ref()), |p| p.display().to_string());
                    text += &format!("`line {number} \"{}\" {level}", harmless(&label));
                    joined.included.insert(file.into());
                }
                _ => text += line,
            }
            text.push('\n');
        }
        joined.add("design.v".as_ref(), text, None);
        joined
    }

    /// The names and texts to compile, once they are [`resolved`](Self::resolved).
    pub fn files(&self) -> impl Iterator<Item = (String, &str)> {
        let files = self.files.iter().filter(|file| !file.is_header());
        files.map(|file| (harmless(&file.name), file.text.as_str()))
    }

    /// A hash of the code, which the files' names, line ends and blank lines do not change.
    pub fn fingerprint(&self, flags: &[String]) -> String {
        let lines = self.files().flat_map(|(_, text)| text.lines());
        let lines = lines.chain(flags.iter().map(String::as_str));
        cache::key(lines.filter(|line| !line.trim().is_empty() && line_directive(line).is_none()))
    }
}
