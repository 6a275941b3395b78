//! Files of packet records.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use ibforge_capture::MAX_RECORD_LEN;
use ibforge_model::record::{self, Entry};
use ibforge_model::{Link, Options};

use super::Input;
use crate::core_options::CoreOptions;

/// Room for the `frame` and `payload` of the largest record that a capture can hold.
const MAX_LINE_LEN: usize = 8 * MAX_RECORD_LEN;

/// The records of a file, each with its line number.
pub struct Records {
    name: String,
    reader: BufReader<Input>,
    line: u64,
    link: Option<Link>,
    options: Options,
}

impl Records {
    pub fn open(path: &Path, core: &CoreOptions) -> anyhow::Result<Self> {
        let input = Input::open(path, false)?;
        let name = input.name.clone();
        Ok(Self {
            name,
            reader: BufReader::with_capacity(1 << 16, input),
            line: 0,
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
            .with_context(|| format!("{}: line {}", self.name, self.line))?;
        Ok(entry.map(|entry| (self.line, entry)))
    }

    fn next_entry(&mut self) -> anyhow::Result<Option<Entry>> {
        loop {
            self.line += 1;
            let mut bytes = Vec::new();
            match (&mut self.reader)
                .take(MAX_LINE_LEN as u64)
                .read_until(b'\n', &mut bytes)?
            {
                0 => return Ok(None),
                len => ensure!(len < MAX_LINE_LEN, "it is longer than {MAX_LINE_LEN} bytes"),
            }
            let text = str::from_utf8(&bytes)
                .ok()
                .filter(|text| !text.contains('\0'));
            let text =
                text.context("it is not UTF-8 text; records are one JSON object per line")?;
            let text = text.trim_start_matches('\u{feff}').trim_end();
            match text.trim_start() {
                "" => continue,
                "{" => bail!("each record must be on one line, as `jq -c .` prints them"),
                list if list.starts_with('[') => {
                    bail!(
                        "records are not in a list but one per line, as `jq -c '.[]'` prints them"
                    )
                }
                _ => {}
            }
            let entry = record::read(text, self.link.unwrap_or_default(), &self.options)?;
            match (entry.frame.format.link(), self.link) {
                (found, Some(link)) if found != link => {
                    bail!("the record's link is {found}, not {link}")
                }
                _ => return Ok(Some(entry)),
            }
        }
    }
}
