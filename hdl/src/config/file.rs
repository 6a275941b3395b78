//! A configuration as a TOML file.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::Config;
use crate::error::Error;
use crate::protocol::described::Origin;

impl Config {
    /// Reads a configuration file. Missing keys take their defaults.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Self::default().with_toml(text)
    }

    /// This configuration with the keys of a configuration file applied.
    pub fn with_toml(&self, text: &str) -> Result<Self, Error> {
        let text = lower_case_keys(text.trim_start_matches('\u{feff}'));
        // Reading straight into `Self` first gives errors their line numbers.
        parse::<Self>(&text)?;
        let mut merged: toml::Table = parse(&self.to_toml())?;
        merged.extend(parse::<toml::Table>(&text)?);
        Ok(Self {
            origin: Origin::new(&text),
            ..parse(&merged.to_string())?
        })
    }

    /// The configuration as a file that [`Config::from_toml`] reads back.
    pub fn to_toml(&self) -> String {
        let options = Self {
            headers: Vec::new(),
            opcodes: Vec::new(),
            ..self.clone()
        };
        toml::to_string(&options).unwrap_or_default() + &self.description().to_toml()
    }
}

/// A list, or one name alone.
pub(super) fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name or a list of names")]
    enum Names {
        One(String),
        Several(Vec<String>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Several(names) => names,
    })
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|error| Error::Config(error.to_string().trim_end().into()))
}

fn lower_case_keys(text: &str) -> String {
    let lower = |line: &str| match line.split_once('=') {
        Some((key, value)) => format!("{}={value}\n", key.to_ascii_lowercase()),
        None if line.trim_start().starts_with("[[") => format!("{}\n", line.to_ascii_lowercase()),
        None => format!("{line}\n"),
    };
    text.lines().map(lower).collect()
}
