//! Files of packet records.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use ibforge_capture::MAX_RECORD_LEN;
use ibforge_capture::text::Lines;
use ibforge_hdl::Vendor;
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
    /// With each vendor's transport that a record may ask for by its keys, as `decode` prints them.
    vendors: Vec<(Vendor, Options)>,
    /// The records are for one core, which has no such choice.
    is_for_hardware: bool,
}

impl Records {
    pub fn open(path: &Path, core: &CoreOptions, is_for_hardware: bool) -> anyhow::Result<Self> {
        let input = Input::open(path, false)?;
        let name = input.name.clone();
        let with = |&vendor| Some((vendor, super::options_with(core, vendor)?));
        Ok(Self {
            name,
            lines: Lines::new(input, MAX_LINE_LEN),
            link: super::chosen_link(core)?,
            options: super::model_options(core)?,
            vendors: Vendor::ALL.iter().filter_map(with).collect(),
            is_for_hardware,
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
            let read = |options| record::read(text, self.link.unwrap_or_default(), options);
            let mut entry = read(&self.options);
            let key = entry.as_ref().err().map(|error| error.field.clone());
            let has_key = |options: &Options| {
                options
                    .catalog
                    .keys()
                    .any(|own| Some(own) == key.as_deref())
            };
            for (vendor, options) in self.vendors.iter().filter(|(_, it)| has_key(it)) {
                entry = entry.or_else(|_| read(options));
                if entry.is_ok() && self.is_for_hardware {
                    bail!("the builder needs --vendors {vendor} for this record");
                }
            }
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
