//! Why a description cannot work, and on which line of its file.

use std::fmt;
use std::sync::Arc;

use toml::de::DeTable;

use super::tables::Description;
use crate::error::Error;

/// A value in one of the tables.
#[derive(Clone, Copy)]
pub struct Place {
    table: &'static str,
    index: usize,
    key: &'static str,
    item: Option<usize>,
}

impl Place {
    /// The name of a `[[header]]` or an `[[opcode]]`, counted from 0.
    pub fn new(table: &'static str, index: usize) -> Self {
        Self {
            table,
            index,
            key: "name",
            item: None,
        }
    }

    pub fn key(self, key: &'static str) -> Self {
        Self { key, ..self }
    }

    pub fn item(self, key: &'static str, item: usize) -> Self {
        let item = Some(item);
        Self { key, item, ..self }
    }

    pub fn fault(self, reason: String) -> Fault {
        Fault(self, reason)
    }

    fn line(self, text: &str) -> Option<usize> {
        let file = DeTable::parse(text).ok()?;
        let table = file.get_ref().get(self.table)?.get_ref().get(self.index)?;
        let value = table.get_ref().get(self.key)?;
        let item = self.item.and_then(|item| value.get_ref().get(item));
        let before = text.get(..item.unwrap_or(value).span().start)?;
        Some(before.split('\n').count())
    }
}

pub struct Fault(Place, String);

/// The text that a description was read from. It is no part of what a configuration means.
#[derive(Clone, Default, Eq)]
pub struct Origin(Option<Arc<str>>);

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Origin {
    pub fn new(text: &str) -> Self {
        Self(Some(text.into()))
    }

    /// With the fault's line, unless `description` has changed since it was read.
    pub fn explain(&self, description: &Description, Fault(place, reason): Fault) -> Error {
        let is_current = |text: &&str| toml::from_str(text).ok().as_ref() == Some(description);
        let text = self.0.as_deref().filter(is_current);
        Error::Config(match text.and_then(|text| place.line(text)) {
            Some(line) => format!("line {line}: {reason}"),
            None => reason,
        })
    }
}
