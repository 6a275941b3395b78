//! What a foreign port can stand for: one of our ports, or a common signal that ours lack.

use std::ops::RangeInclusive;

use ibforge_hdl::{Core, Direction};

use super::claims::Role;

/// A port of the core under test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignPort {
    pub name: String,
    pub width: usize,
    pub is_input: bool,
}

impl From<ibforge_sim::Port> for ForeignPort {
    fn from(port: ibforge_sim::Port) -> Self {
        Self {
            name: port.name,
            width: port.width,
            is_input: port.is_input,
        }
    }
}

/// A key of a description's `[ports]`.
#[derive(Clone, Debug)]
pub struct Terminal {
    pub name: String,
    pub width: usize,
    pub is_input: bool,
    /// Our core has it.
    pub is_ours: bool,
}

impl Terminal {
    /// The key of its value in a frame, if it is a port beside the stream that holds one.
    pub fn field(&self) -> Option<&str> {
        let (_, key) = self.name.split_once('_').filter(|_| self.is_ours)?;
        let is_other = key.starts_with("axis_") || key.starts_with("bypass_");
        (!is_other && !["sideband", "verdict"].contains(&key)).then_some(key)
    }

    /// Whether it counts the bytes of a beat, in place of `tkeep`.
    pub fn is_count(&self) -> bool {
        !self.is_ours && (self.name.ends_with("_empty") || self.name.ends_with("_bytes"))
    }

    /// The widths that a foreign port may have. A count may lack the bit for a whole beat.
    pub fn widths(&self) -> RangeInclusive<usize> {
        match self {
            _ if self.field().is_some() || self.name == "m_verdict" => 1..=usize::MAX,
            _ if self.is_count() => self.width - 1..=usize::MAX,
            _ => self.width..=self.width,
        }
    }
}

/// Those of a core that stands for `ours`, whose beats have `bytes`.
pub fn terminals(ours: &Core, role: Role, bytes: usize) -> Vec<Terminal> {
    let count = bytes.ilog2() as usize + 1;
    let streams = [
        ("s_axis_sop", 1, true),
        ("s_axis_empty", count, true),
        ("s_axis_bytes", count, true),
        ("m_axis_empty", count, false),
        ("m_axis_bytes", count, false),
    ];
    let own: &[_] = match role {
        Role::Parser => &[
            ("m_error", 1, false),
            ("m_header_valid", 1, false),
            ("m_header_ready", 1, true),
        ],
        Role::Builder => &[("s_header_valid", 1, true), ("s_header_ready", 1, false)],
    };
    let ports = ours.ports.iter().map(|port| Terminal {
        name: port.name.clone(),
        width: port.width,
        is_input: port.direction == Direction::Input,
        is_ours: true,
    });
    let others = streams
        .iter()
        .chain(own)
        .map(|&(name, width, is_input)| Terminal {
            name: name.into(),
            width,
            is_input,
            is_ours: false,
        });
    ports.chain(others).collect()
}
