//! The spellings of values that a record may use. Errors are reasons, without the field's name.

use std::net::Ipv4Addr;
use std::time::Duration;

use super::json::Json;
use crate::address::{self, Gid, digits};
use crate::field::Spelling;
use crate::{FieldValue, Packet};

pub(super) fn number(json: &Json) -> Result<u128, String> {
    let value = match json {
        Json::Unsigned(value) => Some(u128::from(*value)),
        // Data frames write whole numbers as 4.0. Larger ones may have been rounded on the way.
        Json::Real(value) if f64::from(*value as u32) == *value => Some(*value as u128),
        Json::Text(text) => address::number(text),
        _ => None,
    };
    value.ok_or_else(|| format!("{json} is not an unsigned integer or a \"0x...\" string"))
}

/// The value that `json` gives to `field`.
pub(super) fn field(field: &FieldValue, json: &Json, packet: &Packet) -> Result<u128, String> {
    let as_number = number(json);
    let text = match json {
        Json::Bool(flag) if field.width == 1 => return Ok((*flag).into()),
        Json::Text(text) if as_number.is_err() => text,
        _ => return as_number,
    };
    let (value, expected) = match field.spelling() {
        Spelling::Mac => (address::grouped(text, 6), "a MAC address"),
        Spelling::Ipv4 => (
            text.parse().ok().map(|ip: Ipv4Addr| ip.to_bits().into()),
            "an IPv4 address",
        ),
        Spelling::Ipv6 => (
            text.parse()
                .ok()
                .map(|gid: Gid| gid.0)
                .filter(|_| text.contains(':')),
            "an address in IPv6 form",
        ),
        _ if (field.header, field.name) == ("bth", "opcode") => (
            (packet.catalog().find(text, packet.format.link())).map(|opcode| opcode.0.into()),
            "the name of an opcode",
        ),
        _ => return as_number,
    };
    value.ok_or_else(|| format!("{json} is not {expected}"))
}

pub(super) fn text(json: &Json) -> Result<&str, String> {
    match json {
        Json::Text(text) => Ok(text),
        _ => Err(format!("{json} is not a string")),
    }
}

pub(super) fn flag(json: &Json) -> Result<bool, String> {
    match json {
        Json::Bool(flag) => Ok(*flag),
        _ => Err(format!("{json} is not true, false or null")),
    }
}

/// Hex digits, with or without `0x`, and with spaces or colons between bytes.
pub(super) fn bytes(json: &Json) -> Result<Vec<u8>, String> {
    let text = text(json)?;
    let mut bytes = Vec::with_capacity(text.len() / 2);
    for group in text
        .strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .unwrap_or(text)
        .split([' ', ':'])
    {
        let start = bytes.len();
        bytes.resize(start + group.len() / 2, 0);
        hex::decode_to_slice(group, &mut bytes[start..]).map_err(|error| match error {
            hex::FromHexError::InvalidHexCharacter { c, .. } => format!("{c:?} is not a hex digit"),
            _ => "the number of hex digits is odd".into(),
        })?;
    }
    Ok(bytes)
}

/// Seconds since 1970. Only a string keeps every nanosecond.
pub(super) fn time(json: &Json) -> Result<Duration, String> {
    let from_text = |text: &str| {
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let scale = 10u128.pow(9usize.checked_sub(fraction.len())? as u32);
        let nanos = digits(fraction, 10)? * scale;
        Some(Duration::new(
            digits(seconds, 10)?.try_into().ok()?,
            nanos as u32,
        ))
    };
    let time = match json {
        Json::Unsigned(seconds) => Some(Duration::from_secs(*seconds)),
        Json::Real(seconds) => Duration::try_from_secs_f64(*seconds).ok(),
        Json::Text(text) => from_text(text),
        _ => None,
    };
    let time = time.filter(|time| time.as_secs() < u32::MAX.into());
    time.ok_or_else(|| format!("{json} is not a time in seconds, from 1970 to 2106"))
}
