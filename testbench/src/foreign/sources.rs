//! A design's files and switches, from the arguments that Verilator would be given.

use std::env;
use std::path::{Path, PathBuf};

use ibforge_capture::text;
use ibforge_sim::{Design, Switches};

use super::file_list::words;
use super::verilog::{is_identifier, literal};
use crate::Error;

/// The longest Verilog file, in bytes: many times a netlist of the widest core.
const MAX_SOURCE_LEN: usize = 128 << 20;
const MOST_LISTS: usize = 1000;
const DEEPEST_LIST: usize = 32;
/// They say how to build or what to warn of, and not what the design is.
const IGNORED: &[&str] = &[
    "-sv",
    "-cc",
    "-exe",
    "-build",
    "-binary",
    "-lint-only",
    "-assert",
    "-trace",
    "-trace-fst",
    "-trace-structs",
    "-timing",
    "-no-timing",
    "-relative-includes",
    "+librescan",
    "+notimingchecks",
];

#[derive(Debug, Default)]
pub struct Sources {
    pub files: Vec<PathBuf>,
    pub switches: Switches,
    /// The top module, if a list names it.
    pub top: Option<String>,
    /// The lists that were read.
    pub lists: Vec<PathBuf>,
}

/// A path with `$NAME`, `${NAME}` and `$(NAME)` replaced from the environment.
fn expanded(path: &str) -> Result<String, String> {
    let (mut whole, mut rest) = (String::new(), path);
    while let Some((before, after)) = rest.split_once('$') {
        let is_gap = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let bare = after.split_at(after.find(is_gap).unwrap_or(after.len()));
        let enclosed = after
            .strip_prefix(['{', '('])
            .and_then(|it| it.split_once(['}', ')']));
        let name;
        (name, rest) = enclosed.unwrap_or(bare);
        whole += before;
        whole += &match name {
            "" => "$".into(),
            _ => env::var(name).map_err(|_| format!("the environment has no variable {name}"))?,
        };
    }
    Ok(whole + rest)
}

impl Sources {
    /// `NAME` or `NAME=VALUE`, as after `-D`.
    pub fn define(&mut self, text: &str) -> Result<(), String> {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        if !is_identifier(name) || value.contains(char::is_control) {
            return Err(format!(
                "-D{text}: expected NAME or NAME=VALUE, on one line"
            ));
        }
        self.switches.defines.insert(name.into(), value.into());
        Ok(())
    }

    /// `NAME=VALUE`, as after `-G`.
    pub fn set_parameter(&mut self, text: &str) -> Result<(), String> {
        let parts = text.split_once('=').filter(|(name, _)| is_identifier(name));
        let (name, value) = parts.ok_or_else(|| format!("-G{text}: expected NAME=VALUE"))?;
        let value = literal(value).map_err(|reason| format!("-G{text}: {reason}"))?;
        self.switches.parameters.insert(name.into(), value);
        Ok(())
    }

    pub fn add_file(&mut self, path: PathBuf) {
        if !self.files.contains(&path) {
            self.files.push(path);
        }
    }

    /// A file of arguments. Its paths start from its own folder if it `is_relative`, as with `-F`.
    pub fn read_list(&mut self, path: &Path, is_relative: bool) -> Result<(), String> {
        self.read_nested(path, is_relative, &[])
    }

    fn read_nested(
        &mut self,
        path: &Path,
        is_relative: bool,
        outer: &[&Path],
    ) -> Result<(), String> {
        let name = path.display();
        if outer.contains(&path) {
            return Err(format!("{name} lists itself"));
        }
        if outer.len() == DEEPEST_LIST || self.lists.len() == MOST_LISTS {
            return Err(format!(
                "there are over {MOST_LISTS} lists, or they nest over {DEEPEST_LIST} deep"
            ));
        }
        self.lists.push(path.into());
        let text = text::read_file(path, text::MAX_SETTINGS_LEN);
        let text = text.map_err(|error| format!("{name}: {error}"))?;
        let words =
            words(&text).map_err(|(line, reason)| format!("{name}: line {line}: {reason}"))?;
        let base = path.parent().filter(|_| is_relative).unwrap_or("".as_ref());
        let (mut words, outer) = (words.into_iter(), [outer, &[path]].concat());
        while let Some((line, word)) = words.next() {
            let value = || Ok(words.next().ok_or(format!("{word} lacks its value"))?.1);
            self.take(&word, value, base, &outer)
                .map_err(|reason| format!("{name}: line {line}: {reason}"))?;
        }
        Ok(())
    }

    /// One argument. `value` gives the next.
    fn take(
        &mut self,
        word: &str,
        value: impl FnOnce() -> Result<String, String>,
        base: &Path,
        lists: &[&Path],
    ) -> Result<(), String> {
        let path = |text: &str| expanded(text).map(|path| base.join(path));
        // Verilator takes one dash or two.
        let option = word
            .strip_prefix('-')
            .filter(|rest| rest.starts_with('-'))
            .unwrap_or(word);
        match option {
            "-f" | "-F" => self.read_nested(&path(&value()?)?, option == "-F", lists)?,
            "-y" | "-I" => self.switches.folders.push(path(&value()?)?),
            "-v" => self.add_file(path(&value()?)?),
            "-top" | "-top-module" => self.top = Some(value()?),
            _ if IGNORED.contains(&option) || option.starts_with("-W") => {}
            _ if option.starts_with(['-', '+']) => self.take_joined(option, base)?,
            _ if [".c", ".cc", ".cpp", ".cxx"]
                .iter()
                .any(|it| word.ends_with(it)) =>
            {
                return Err(format!(
                    "{word} is not Verilog, and the suite brings its own harness"
                ));
            }
            _ => {
                let file = path(word)?;
                file.metadata()
                    .map_err(|error| format!("{}: {error}", file.display()))?;
                self.add_file(file);
            }
        }
        Ok(())
    }

    /// An option whose value follows in the same word.
    fn take_joined(&mut self, word: &str, base: &Path) -> Result<(), String> {
        let options = [
            "-I", "-D", "-G", "-pvalue+", "+incdir+", "+define+", "+libext+",
        ];
        let found = options
            .into_iter()
            .find_map(|it| Some((it, word.strip_prefix(it)?)));
        let (option, rest) = found.ok_or_else(|| {
            format!("`{word}` is not taken here; a list may have files, -I, -D, -G, -y, -v, -f, -F and --top-module")
        })?;
        let values = rest.split(|c| c == '+' && option.starts_with('+'));
        for value in values.filter(|value| !value.is_empty() || option.starts_with('-')) {
            match option {
                "-I" | "+incdir+" => self.switches.folders.push(base.join(expanded(value)?)),
                "-D" | "+define+" => self.define(value)?,
                "+libext+" => self.switches.endings.push(value.into()),
                _ => self.set_parameter(value)?,
            }
        }
        Ok(())
    }

    /// Reads the Verilog, with all that it includes.
    pub fn design(&self, top: &str) -> Result<Design, Error> {
        let mut files = Vec::new();
        for path in &self.files {
            let text = text::read_file(path, MAX_SOURCE_LEN).map_err(Error::io(path))?;
            files.push((path.as_path(), text));
        }
        Ok(Design::from_paths(top, files, &self.switches)?)
    }
}
