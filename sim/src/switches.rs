//! What Verilator's `-I`, `-D` and `-G` say about a design.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

/// The endings with which Verilator looks for a module's file, unless it is told of others too.
const ENDINGS: [&str; 2] = [".v", ".sv"];

#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Switches {
    /// Where includes and missing modules are looked for, in this order.
    pub folders: Vec<PathBuf>,
    /// Further endings of the files of such modules.
    pub endings: Vec<String>,
    pub defines: BTreeMap<String, String>,
    /// Those of the top module, each as a Verilog literal.
    pub parameters: BTreeMap<String, String>,
}

fn words(verilog: &str) -> impl Iterator<Item = &str> + Clone {
    let code = verilog.lines().filter(|line| !line.starts_with("`line "));
    let is_gap = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    code.flat_map(move |line| line.split(is_gap))
        .filter(|word| !word.is_empty())
}

/// The names of the modules and interfaces that a text declares.
fn declared(verilog: &str) -> impl Iterator<Item = &str> {
    let pairs = words(verilog).zip(words(verilog).skip(1));
    pairs.filter_map(|(kind, name)| ["module", "interface"].contains(&kind).then_some(name))
}

impl Switches {
    pub(crate) fn define_flags(&self) -> impl Iterator<Item = String> {
        let defines = self.defines.iter();
        defines.map(|(name, value)| format!("-D{name}={value}"))
    }

    pub(crate) fn parameter_flags(&self) -> impl Iterator<Item = String> {
        let parameters = self.parameters.iter();
        parameters.map(|(name, value)| format!("-G{name}={value}"))
    }

    /// The path and text of each file in the folders that is named after a module which it holds,
    /// and which is `top` or is named in the preprocessed `verilog`, but is not declared there.
    pub(crate) fn missing_modules(&self, top: &str, verilog: &str) -> Vec<(PathBuf, String)> {
        if self.folders.is_empty() {
            return Vec::new();
        }
        let mut names: BTreeSet<_> = words(verilog).chain([top]).collect();
        for name in declared(verilog) {
            names.remove(name);
        }
        let endings = ENDINGS
            .into_iter()
            .chain(self.endings.iter().map(String::as_str));
        let find = |name: &str| {
            let paths = self.folders.iter().flat_map(|folder| {
                endings
                    .clone()
                    .map(move |ending| folder.join(format!("{name}{ending}")))
            });
            let path = paths.into_iter().find(|path| path.is_file())?;
            let text = String::from_utf8_lossy(&fs::read(&path).ok()?).into_owned();
            let text = text.trim_start_matches('\u{feff}').to_owned();
            let holds_it = declared(&text).any(|found| found == name);
            holds_it.then_some((path, text))
        };
        names.into_iter().filter_map(find).collect()
    }
}
