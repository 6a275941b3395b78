//! Management datagrams (MADs): their names and fields, read from a packet's payload.
//!
//! Each class has a file of tables. A datagram that a capture cut short has the fields that are there.

#![allow(missing_docs)]

mod admin;
mod cm;
mod common;
mod draft;
mod layout;
mod performance;
mod subnet;
mod value;

use std::fmt::{self, Write};

pub use draft::Draft;
use layout::{Attribute, Field, Part, name_in, part};
pub use value::Value;

use crate::{Opcode, Packet};

const HEADER_LEN: usize = 24;
const INFINIBAND_VERSION: u8 = 1;
/// Omni-Path's own datagrams share the header, and lay out the rest differently.
const OMNI_PATH_VERSION: u8 = 0x80;

fn attributes(class: u8) -> &'static [Attribute] {
    match class {
        Mad::SUBNET | Mad::DIRECTED => subnet::ATTRIBUTES,
        Mad::ADMIN => admin::ATTRIBUTES,
        Mad::PERFORMANCE => performance::ATTRIBUTES,
        Mad::CM => cm::ATTRIBUTES,
        _ => &[],
    }
}

/// A view of a datagram. It displays as a summary, such as `CM REJ, invalid service ID (8)`.
#[derive(Clone, Copy, Debug)]
pub struct Mad<'a>(&'a [u8]);

impl<'a> Mad<'a> {
    pub const SUBNET: u8 = 0x01;
    pub const ADMIN: u8 = 0x03;
    pub const PERFORMANCE: u8 = 0x04;
    pub const CM: u8 = 0x07;
    pub const DIRECTED: u8 = 0x81;

    /// The datagram in a packet to QP 0 or 1, or from QP 1.
    pub fn of(packet: &'a Packet) -> Option<Self> {
        let by_bth = packet.bth.zip(packet.deth).is_some_and(|(bth, deth)| {
            bth.opcode == Opcode::UD_SEND_ONLY && (bth.dest_qp <= 1 || deth.src_qp == 1)
        });
        Self::new(&packet.payload).filter(|_| by_bth || packet.opa_fm.is_some())
    }

    /// `None` without a whole header of a known version.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let version = bytes.get(..HEADER_LEN)?[0];
        matches!(version, INFINIBAND_VERSION | OMNI_PATH_VERSION).then_some(Self(bytes))
    }

    pub fn class(self) -> u8 {
        self.0[1]
    }

    pub fn method(self) -> u8 {
        self.0[3]
    }

    pub fn is_response(self) -> bool {
        self.method() & 0x80 != 0
    }

    pub fn attribute(self) -> u16 {
        u16::from_be_bytes([self.0[16], self.0[17]])
    }

    fn known(self) -> Option<&'static Attribute> {
        let is_it = |(id, ..): &&Attribute| *id == self.attribute();
        let known = attributes(self.class()).iter().find(is_it);
        known.filter(|_| self.0[0] == INFINIBAND_VERSION)
    }

    /// The attribute's name, such as `REQ` or `PortInfo`, if it is known.
    pub fn name(self) -> Option<&'static str> {
        self.known().map(|(_, name, _)| *name)
    }

    fn parts(self) -> impl Iterator<Item = Part> {
        let of_class: &[_] = match self.class() {
            _ if self.0[0] != INFINIBAND_VERSION => &[],
            Self::SUBNET => subnet::ROUTED_BY_LID,
            Self::ADMIN => admin::HEADER,
            0x30..=0x4F => common::VENDOR,
            _ => &[],
        };
        let status = match self.class() {
            Self::DIRECTED if self.0[0] == INFINIBAND_VERSION => subnet::DIRECTED,
            Self::DIRECTED => &subnet::DIRECTED[..4],
            _ => common::STATUS,
        };
        let own = match self.known() {
            Some(_) if self.class() == Self::ADMIN && !admin::starts_a_record(self.0) => &[],
            known => known.map_or(&[][..], |(.., parts)| parts),
        };
        let ip = match self.class() {
            Self::CM => cm::ip_parts(self.attribute(), self.0),
            _ => [None; 2],
        };
        let headers = [common::HEADER, status, of_class].map(|fields| part(0, fields));
        let headers = headers.into_iter();
        headers
            .chain(own.iter().copied())
            .chain(ip.into_iter().flatten())
    }

    /// The fields of the headers, then those of the attribute.
    pub fn fields(self) -> impl Iterator<Item = Value<'a>> {
        self.parts().flat_map(move |part| {
            let fields = part.fields.iter();
            fields.filter_map(move |field| Value::read(self.0, part, field))
        })
    }

    fn places(self, name: &str) -> impl Iterator<Item = (Part, &'static Field)> {
        self.parts().filter_map(move |part| {
            let name = name.strip_prefix(part.prefix)?;
            Some((part, part.fields.iter().find(|field| field.name == name)?))
        })
    }

    pub fn get(self, name: &str) -> Option<Value<'a>> {
        let mut places = self.places(name);
        places.find_map(|(part, field)| Value::read(self.0, part, field))
    }

    /// A field of up to 64 bits.
    pub fn number(self, name: &str) -> Option<u64> {
        self.get(name).map(|value| value.number() as u64)
    }

    /// What is wrong, by a status that is not zero.
    pub fn failure(self) -> Option<String> {
        let status = self.number("status").filter(|&status| status != 0)?;
        let of_class = name_in(admin::STATUSES, (status >> 8).into());
        let words = of_class
            .filter(|_| self.class() == Self::ADMIN)
            .or(name_in(common::STATUSES, (status & 0x1F).into()));
        Some(match words {
            Some(words) => format!("{words} (status {status:#06x})"),
            None => format!("status {status:#06x}"),
        })
    }

    /// The class, the method and the attribute, such as `SM Get PortInfo` or `CM REQ`.
    pub fn title(self) -> String {
        let spell = |names, what, value: u8| match name_in(names, value.into()) {
            Some(name) => name.to_owned(),
            None => format!("{what} {value:#04x}"),
        };
        let class = match self.class() {
            class @ (0x09..=0x0F | 0x30..=0x4F) => format!("vendor class {class:#04x}"),
            class => spell(common::CLASSES, "class", class),
        };
        let method = spell(common::METHODS, "method", self.method());
        match self.name() {
            Some(name) if self.class() == Self::CM && method == "Send" => format!("CM {name}"),
            Some(name) => format!("{class} {method} {name}"),
            None => format!("{class} {method} attribute {:#06x}", self.attribute()),
        }
    }

    /// The `mad` object of a record.
    pub(crate) fn write_json(self, out: &mut String) -> fmt::Result {
        match self.name() {
            Some(name) => write!(out, r#"{{"name":"{name}""#)?,
            None => write!(out, r#"{{"name":"{:#06x}""#, self.attribute())?,
        }
        for value in self.fields() {
            write!(out, r#","{}":"#, value.name())?;
            value.write_json(out)?;
        }
        out.write_char('}')
    }
}

/// The fields that a summary shows, each after its label.
const HEADLINES: &[(&str, &str)] = &[
    ("service_id", ""),
    ("sidr_status", ""),
    ("local_qpn", "from QP "),
    ("remote_qpn", "for QP "),
    ("starting_psn", "expects PSN "),
    ("service_timeout", "wait "),
    ("description", ""),
    ("node_type", ""),
    ("node_guid", "GUID "),
    ("lid", "LID "),
    ("port_state", "state "),
    ("sm_state", ""),
    ("trap_number", "trap "),
    ("dgid", "to "),
    ("mgid", "group "),
];

impl fmt::Display for Mad<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title())?;
        if let Some(failure) = self.failure() {
            return write!(f, ", {failure}");
        }
        if let Some(reason) = self.get("reason") {
            let words = reason.meaning().unwrap_or("unknown".into());
            return write!(f, ", {words} (reason {reason})");
        }
        // The attribute of a Get is blank, except where it is an SA's query.
        if self.method() == 1 && self.class() != Self::ADMIN {
            return Ok(());
        }
        for (name, label) in HEADLINES {
            let is_said = |value: &Value| *name != "service_id" || value.number() != 0;
            if let Some(value) = self.get(name).filter(is_said) {
                let words = value.meaning().unwrap_or_else(|| value.to_string());
                write!(f, ", {label}{words}")?;
            }
        }
        Ok(())
    }
}
