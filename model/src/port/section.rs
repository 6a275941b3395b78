//! The tables of a TOML file, read key by key, with errors that give the line and the key.

use std::fmt::Display;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::Error;
use crate::address::number;

/// What is wrong with a port file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {key}: {reason}")]
#[non_exhaustive]
pub struct FileError {
    /// Counted from 1.
    pub line: usize,
    /// The key, after the name of its table: `port.lid`, `qp.p_key`.
    pub key: String,
    /// What is wrong with it.
    pub reason: String,
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}

/// A value, and where it stands.
#[derive(Clone)]
pub struct Item<'a> {
    text: &'a str,
    key: String,
    offset: usize,
    value: DeValue<'a>,
}

impl<'a> Item<'a> {
    /// The whole file.
    pub fn parse(text: &'a str) -> Result<Self, FileError> {
        let table = DeTable::parse(text).map_err(|error| {
            let line = line_at(text, error.span().map_or(0, |span| span.start));
            let source = text.lines().nth(line - 1).unwrap_or_default();
            let key = source.split('=').next().unwrap_or_default().trim();
            FileError {
                line,
                key: if key.is_empty() {
                    "syntax".into()
                } else {
                    key.chars().take(40).collect()
                },
                reason: error.message().trim().replace('\n', "; "),
            }
        })?;
        Ok(Self {
            text,
            key: String::new(),
            offset: 0,
            value: DeValue::Table(table.into_inner()),
        })
    }

    pub fn line(&self) -> usize {
        line_at(self.text, self.offset)
    }

    pub fn error(&self, reason: impl Display) -> FileError {
        FileError {
            line: self.line(),
            key: self.key.clone(),
            reason: reason.to_string(),
        }
    }

    pub fn require(&self, holds: bool, otherwise: impl Display) -> Result<(), FileError> {
        if holds {
            Ok(())
        } else {
            Err(self.error(otherwise))
        }
    }

    fn child(&self, key: String, value: &Spanned<DeValue<'a>>) -> Self {
        Self {
            text: self.text,
            key,
            offset: value.span().start,
            value: value.get_ref().clone(),
        }
    }

    fn key_of(&self, name: &str) -> String {
        format!("{}.{name}", self.key)
            .trim_start_matches('.')
            .into()
    }

    /// A string, or an integer in decimal.
    pub fn text(&self) -> Result<String, FileError> {
        match &self.value {
            DeValue::String(text) => Ok(text.trim().into()),
            DeValue::Integer(integer) => {
                let value = i128::from_str_radix(integer.as_str(), integer.radix());
                match (value, integer.radix()) {
                    (Ok(value), 16) => Ok(format!("{value:#x}")),
                    (Ok(value), _) => Ok(value.to_string()),
                    _ => Err(self.error("the number is too large")),
                }
            }
            other => Err(self.error(format!(
                "expected a number or a string, found {}",
                other.type_str()
            ))),
        }
    }

    pub fn value<T: FromStr<Err = Error>>(&self) -> Result<T, FileError> {
        self.text()?
            .parse()
            .map_err(|error: Error| self.error(error.reason))
    }

    /// A number from 0 to `max`.
    pub fn number<T: TryFrom<u128>>(&self, max: u64) -> Result<T, FileError> {
        let text = self.text()?;
        let value = number(&text).filter(|&value| value <= max.into());
        let value = value.and_then(|value| value.try_into().ok());
        value.ok_or_else(|| self.error(format!("{text} is not a number from 0 to {max}")))
    }

    pub fn string(&self) -> Option<&str> {
        self.value.as_str().map(str::trim)
    }

    pub fn flag(&self) -> Result<bool, FileError> {
        self.value
            .as_bool()
            .ok_or_else(|| self.error("expected true or false, without quotes"))
    }

    /// The items of a list. A lone value is a list of one.
    pub fn list(&self) -> Vec<Self> {
        match &self.value {
            DeValue::Array(items) => items
                .iter()
                .map(|item| self.child(self.key.clone(), item))
                .collect(),
            _ => vec![self.clone()],
        }
    }

    /// A table whose keys, in any letter case, are among `keys`.
    pub fn section(&self, keys: &[&str]) -> Result<Section<'a>, FileError> {
        let DeValue::Table(table) = &self.value else {
            return Err(self.error(format!("expected a table, as under [{}]", self.key)));
        };
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let mut items: Vec<(String, Item)> = Vec::new();
        for (key, value) in entries {
            let name = key.get_ref().to_ascii_lowercase();
            let item = Self {
                offset: key.span().start,
                ..self.child(self.key_of(&name), value)
            };
            if !keys.contains(&name.as_str()) {
                return Err(item.error(format!("unknown key; expected one of {}", keys.join(", "))));
            }
            item.require(
                items.iter().all(|(known, _)| *known != name),
                "it is given twice",
            )?;
            items.push((name, item));
        }
        Ok(Section {
            head: self.clone(),
            items,
        })
    }
}

pub struct Section<'a> {
    head: Item<'a>,
    items: Vec<(String, Item<'a>)>,
}

impl<'a> Section<'a> {
    pub fn find(&self, key: &str) -> Option<&Item<'a>> {
        self.items
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, item)| item)
    }

    pub fn get(&self, key: &str) -> Result<&Item<'a>, FileError> {
        let missing = || FileError {
            key: self.head.key_of(key),
            ..self.head.error("it is missing")
        };
        self.find(key).ok_or_else(missing)
    }

    pub fn list(&self, key: &str) -> Vec<Item<'a>> {
        self.find(key).map(Item::list).unwrap_or_default()
    }

    /// Overwrites `target` if the key is there.
    pub fn read<T>(
        &self,
        key: &str,
        target: &mut T,
        read: impl FnOnce(&Item<'a>) -> Result<T, FileError>,
    ) -> Result<(), FileError> {
        if let Some(item) = self.find(key) {
            *target = read(item)?;
        }
        Ok(())
    }

    /// Fails on the first of `keys` that is there.
    pub fn forbid(&self, keys: &[&str], reason: &str) -> Result<(), FileError> {
        let mut items = self.items.iter();
        items.try_for_each(|(name, item)| item.require(!keys.contains(&name.as_str()), reason))
    }
}
