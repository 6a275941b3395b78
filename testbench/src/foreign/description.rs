//! The file that describes a core.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use ibforge_hdl::Config;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::claims::Role;
use super::verilog::is_identifier;
use crate::Error;

/// The smallest MTU. Shorter payloads do not reach every lane of the widest bus.
const LEAST_MAX_PAYLOAD: usize = 256;
/// The widest port that a part may be taken from.
const MOST_BITS: usize = 1 << 16;

pub type Names = Vec<Spanned<String>>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    pub top: Option<Spanned<String>>,
    pub role: Role,
    #[serde(default = "yes")]
    pub line_rate: bool,
    #[serde(default)]
    pub combinational: bool,
    #[serde(default)]
    pub big_endian: bool,
    #[serde(default)]
    pub held_fields: bool,
    #[serde(default = "yes")]
    pub empty_payloads: bool,
    #[serde(default)]
    pub empty_last_beat: bool,
    pub max_payload: Option<Spanned<usize>>,
    pub opcodes: Option<Spanned<Vec<Spanned<Value>>>>,
    #[serde(default)]
    pub unchecked: Names,
    #[serde(default)]
    pub dropped: Names,
    #[serde(default)]
    pub skip: Names,
    /// Read as a whole for the lines of its faults. Only the keys that it has count.
    core: Option<Config>,
    #[serde(default)]
    pub ports: BTreeMap<Spanned<String>, Value>,
    #[serde(default)]
    pub tie: BTreeMap<Spanned<String>, Value>,
}

fn yes() -> bool {
    true
}

#[derive(Debug)]
pub struct Description {
    pub(super) keys: Keys,
    core: Table,
    text: String,
}

/// Some bits of one of the core's ports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub port: String,
    /// All of them if `None`.
    pub bits: Option<Range<usize>>,
    pub inverted: bool,
}

impl Part {
    /// `name`, `name[3]` or `name[15:8]`, each with `!` or `~` in front if it is inverted.
    pub fn parse(text: &str) -> Result<Self, String> {
        let read = || {
            let plain = text.trim().strip_prefix(['!', '~']);
            let rest = plain.unwrap_or(text).trim();
            let (port, bits) = match rest.split_once('[') {
                None => (rest, None),
                Some((port, bits)) => {
                    let bits = bits.strip_suffix(']')?;
                    let (high, low) = bits.split_once(':').unwrap_or((bits, bits));
                    let [high, low] = [high, low].map(|bit| bit.trim().parse::<usize>().ok());
                    let (high, low) = high
                        .zip(low)
                        .filter(|&(high, low)| low <= high && high < MOST_BITS)?;
                    (port.trim_end(), Some(low..high + 1))
                }
            };
            is_identifier(port).then(|| Self {
                port: port.into(),
                bits,
                inverted: plain.is_some(),
            })
        };
        read().ok_or_else(|| format!("`{text}` is not a port such as psn, !rst_n or header[47:24]"))
    }
}

/// The value, if it is meant as a number. TOML's own have only 63 bits, so a string may be one too.
pub fn number(value: &Value) -> Option<Result<u128, String>> {
    let read = match value {
        &Value::Integer(number) => number.try_into().ok(),
        Value::String(text) if text.starts_with(|c: char| c.is_ascii_digit()) => {
            let text = text.replace('_', "").to_ascii_lowercase();
            match text.strip_prefix("0x") {
                Some(digits) => u128::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            }
        }
        _ => return None,
    };
    Some(read.ok_or_else(|| {
        format!("{value} is not a number of up to 128 bits, such as 5 or \"0xfe80\"")
    }))
}

impl Description {
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        let refused = |error: toml::de::Error| Error::Input(error.to_string().trim_end().into());
        let keys: Keys = toml::from_str(text).map_err(refused)?;
        let core = toml::from_str::<Table>(text)
            .map_err(refused)?
            .remove("core");
        let description = Self {
            core: core
                .and_then(|core| core.as_table().cloned())
                .unwrap_or_default(),
            keys,
            text: text.into(),
        };
        let Keys {
            top,
            max_payload,
            core,
            ..
        } = &description.keys;
        if let Some(top) = top.as_ref().filter(|top| !is_identifier(top.get_ref())) {
            return Err(description.refuse(top, "top is not the name of a module"));
        }
        if let Some(most) = max_payload
            .as_ref()
            .filter(|most| *most.get_ref() < LEAST_MAX_PAYLOAD)
        {
            let reason = format!("max_payload is under {LEAST_MAX_PAYLOAD}, the smallest MTU");
            return Err(description.refuse(most, reason));
        }
        if core.as_ref().is_some_and(Config::has_description) {
            return Err(Error::Input(
                "headers and opcodes of your own go in the file of --config, not under [core]"
                    .into(),
            ));
        }
        Ok(description)
    }

    pub fn top(&self) -> Option<&str> {
        self.keys.top.as_ref().map(|top| top.get_ref().as_str())
    }

    /// The core options that it gives, with the defaults for the others.
    pub fn config(&self) -> Result<Config, Error> {
        Ok(Config::from_toml(&self.core.to_string())?)
    }

    /// The fault of something in the file, with its line.
    pub(super) fn refuse<T>(&self, place: &Spanned<T>, reason: impl Display) -> Error {
        let before = self.text.bytes().take(place.span().start);
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        Error::Input(format!("line {line}: {reason}"))
    }
}
