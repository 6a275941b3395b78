//! One field of a datagram, as people and as records spell it.

use std::fmt::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr};

use bitvec::prelude::*;

use super::layout::{Field, Kind, Part, name_in};
use crate::address::{Mtu, ServiceId, Timeout};

/// A field that the datagram holds whole. It displays for people, with no control characters.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    prefix: &'static str,
    field: &'static Field,
    /// From the start of the field's part.
    bytes: &'a [u8],
}

impl<'a> Value<'a> {
    pub(super) fn read(datagram: &'a [u8], part: Part, field: &'static Field) -> Option<Self> {
        let end = (field.start + field.width).div_ceil(8);
        Some(Self {
            prefix: part.prefix,
            field,
            bytes: datagram.get(part.at..part.at + end)?,
        })
    }

    pub fn name(&self) -> String {
        [self.prefix, self.field.name].concat()
    }

    fn load(&self, offset: usize, width: usize) -> u128 {
        self.bytes.view_bits::<Msb0>()[self.field.start + offset..][..width].load_be()
    }

    /// Of a longer field, the first 128 bits.
    pub fn number(&self) -> u128 {
        self.load(0, self.field.width.min(128))
    }

    pub fn whole_bytes(&self) -> &'a [u8] {
        &self.bytes[self.field.start / 8..]
    }

    fn text(&self) -> String {
        let text = self.whole_bytes().split(|&byte| byte == 0).next();
        String::from_utf8_lossy(text.unwrap_or_default()).into()
    }

    fn entries(&self, width: usize) -> Vec<u128> {
        let offsets = (0..self.field.width).step_by(width);
        offsets.map(|offset| self.load(offset, width)).collect()
    }

    /// What the value stands for, if it is a code.
    pub fn meaning(&self) -> Option<String> {
        let value = self.number();
        match self.field.kind {
            Kind::Named(names) => name_in(names, value).map(Into::into),
            Kind::Timeout if value > 0 => Some(format!("{:.1?}", Timeout(value as u8).duration())),
            Kind::Mtu => Mtu::from_code(value as u8).map(|mtu| format!("{mtu} bytes")),
            Kind::Service => Some(ServiceId(value as u64).describe()),
            _ => None,
        }
    }

    pub(super) fn write_json(&self, out: &mut String) -> fmt::Result {
        let number = |out: &mut String, value: u128, width: usize| match width {
            ..=32 => write!(out, "{value}"),
            _ => write!(out, "\"{value:#018x}\""),
        };
        match self.field.kind {
            Kind::Gid | Kind::Ipv4 => write!(out, "\"{self}\""),
            Kind::Bytes => write!(out, "\"{}\"", hex::encode(self.whole_bytes())),
            // Records are read on terminals too, so more is escaped than JSON asks for.
            Kind::Text => {
                out.push('"');
                for unit in self.text().encode_utf16() {
                    match u8::try_from(unit) {
                        Ok(byte @ (b'"' | b'\\')) => out.extend(['\\', byte.into()]),
                        Ok(byte @ b' '..=b'~') => out.push(byte.into()),
                        _ => write!(out, "\\u{unit:04x}")?,
                    }
                }
                out.write_char('"')
            }
            Kind::List(width) => {
                for (position, entry) in self.entries(width).into_iter().enumerate() {
                    out.push(if position == 0 { '[' } else { ',' });
                    number(out, entry, width)?;
                }
                out.write_char(']')
            }
            _ => number(out, self.number(), self.field.width),
        }
    }
}

/// `items` without the zeros at their end, and a note of how many those are.
fn trimmed<T: Default + PartialEq>(items: &[T]) -> (&[T], String) {
    let last = items.iter().rposition(|item| *item != T::default());
    let (kept, zeros) = items.split_at(last.map_or(0, |last| last + 1));
    match (kept.len(), zeros.len()) {
        (_, 0 | 1) => (items, String::new()),
        (0, count) => (kept, format!("{count} zeros")),
        (_, count) => (kept, format!(", then {count} zeros")),
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_hex = |value, bits: usize| format!("{value:#0len$x}", len = 2 + bits.div_ceil(4));
        match self.field.kind {
            Kind::Hex | Kind::Service => f.write_str(&in_hex(self.number(), self.field.width)),
            Kind::Gid => Ipv6Addr::from(self.number()).fmt(f),
            Kind::Ipv4 => Ipv4Addr::from(self.number() as u32).fmt(f),
            Kind::Text => write!(f, "{:?}", self.text()),
            Kind::Bytes => {
                let (kept, rest) = trimmed(self.whole_bytes());
                write!(f, "{}{rest}", hex::encode(kept))
            }
            Kind::List(width) => {
                let entries = self.entries(width);
                let (kept, rest) = trimmed(&entries);
                let spell = |&entry: &u128| match width {
                    ..=8 => entry.to_string(),
                    _ => in_hex(entry, width),
                };
                let words: Vec<_> = kept.iter().map(spell).collect();
                write!(f, "{}{rest}", words.join(" "))
            }
            _ => self.number().fmt(f),
        }
    }
}
