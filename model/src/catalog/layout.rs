//! A header whose fields are known only at run time.

use crate::Format;
use crate::field::{Header, Place};

/// The most bytes of headers after one BTH.
pub const MAX_LEN: usize = 128;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub key: String,
    pub len: usize,
    fields: Vec<(String, Place)>,
}

impl Layout {
    /// From names and widths in wire order. An empty name is reserved.
    pub fn new(key: &str, is_little_endian: bool, fields: &[(&str, usize)]) -> Self {
        let (mut named, mut end) = (Vec::new(), 0);
        for &(name, width) in fields {
            let bits = end..end + width;
            end = bits.end;
            match (name, is_little_endian) {
                ("", _) => {}
                (_, true) => named.push((name.into(), Place::Little(bits))),
                (_, false) => named.push((name.into(), Place::Big(bits))),
            }
        }
        Self {
            key: key.into(),
            len: end / 8,
            fields: named,
        }
    }
}

/// One packet's values for a layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub layout: &'static Layout,
    values: Vec<u128>,
}

impl Described {
    pub fn new(layout: &'static Layout) -> Self {
        let values = vec![0; layout.fields.len()];
        Self { layout, values }
    }

    pub fn key(&self) -> &'static str {
        &self.layout.key
    }
}

impl Header for Described {
    fn is_described(&self) -> bool {
        true
    }

    fn blank(&self) -> &'static [u8] {
        &[0; MAX_LEN][..self.layout.len]
    }

    fn each(&self, _: Format, visit: &mut dyn FnMut(&'static str, Place, u128)) {
        for ((name, place), &value) in self.layout.fields.iter().zip(&self.values) {
            visit(name, place.clone(), value);
        }
    }

    fn update(&mut self, _: Format, visit: &mut dyn FnMut(&'static str, Place, u128) -> u128) {
        for ((name, place), value) in self.layout.fields.iter().zip(&mut self.values) {
            *value = visit(name, place.clone(), *value);
        }
    }
}
