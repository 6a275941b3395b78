//! Files of packet records.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use ibforge_capture::MAX_RECORD_LEN;
use ibforge_capture::text::Lines;
use ibforge_model::record::{self, Entry};
use ibforge_model::{Link, Options};

use super::Input;
use super::input::lookalike;
use crate::core_options::CoreOptions;

/// Room for the `frame` and `payload` of the largest record that a capture can hold.
const MAX_LINE_LEN: usize = 8 * MAX_RECORD_LEN;

/// The records of a file, each with its line number.
pub struct Records {
    name: String,
    lines: Lines<Input>,
    link: Option<Link>,
    options: Options,
}

impl Records {
    pub fn open(path: &Path, core: &CoreOptions) -> anyhow::Result<Self> {
        let input = Input::open(path, false)?;
        let name = input.name.clone();
        Ok(Self {
            name,
            lines: Lines::new(input, MAX_LINE_LEN),
            link: super::chosen_link(core)?,
            options: super::model_options(core)?,
        })
    }

    /// Makes a record of any other link an error from now on.
    pub fn require_link(&mut self, link: Link) {
        self.link = Some(link);
    }

    pub fn read(&mut self) -> anyhow::Result<Option<(u64, Entry)>> {
        let entry = self
            .next_entry()
            .with_context(|| format!("{}: line {}", self.name, self.lines.number()))?;
        Ok(entry.map(|entry| (self.lines.number(), entry)))
    }

    fn next_entry(&mut self) -> anyhow::Result<Option<Entry>> {
        for line in &mut self.lines {
            let line = line?;
            let text = line.trim_start_matches('\u{feff}').trim_end();
            match text.trim_start() {
                "" => continue,
                comment if comment.starts_with('#') || comment.starts_with("//") => continue,
                "{" => bail!("each record must be on one line, as `jq -c .` prints them"),
                list if list.starts_with('[') => {
                    bail!(
                        "records are not in a list but one per line, as `jq -c '.[]'` prints them"
                    )
                }
                _ => {}
            }
            let entry = record::read(text, self.link.unwrap_or_default(), &self.options);
            let entry = entry.map_err(|error| match lookalike(text) {
                Some(what) => anyhow!("{error}\nthe line has {what}"),
                None => error.into(),
            })?;
            match (entry.frame.format.link(), self.link) {
                (found, Some(link)) if found != link => {
                    bail!("the record's link is {found}, not {link}")
                }
                _ => return Ok(Some(entry)),
            }
        }
        Ok(None)
    }
}
