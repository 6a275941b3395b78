//! Headers and opcodes beyond the standard's: a user's, and the vendors' that are built in.

mod layout;
mod read;
mod table;
mod vendors;

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{fmt, ptr};

pub(crate) use self::layout::{Described, Layout};
use self::table::Table;
use crate::{Error, Link, Opcode, Transport};

/// Which headers each opcode has. The default is the standard's, and a description adds to that.
///
/// A described header has no struct: [`Packet::get`](crate::Packet::get) and
/// [`Packet::set`](crate::Packet::set) reach its fields by name.
///
/// ```
/// use ibforge_model::{Catalog, Format, Opcode, Options, Packet, build, parse};
///
/// let mut options = Options::default();
/// options.catalog = Catalog::from_toml(
///     r#"[[header]]
///     name = "daq"
///     opcodes = ["ud_send_only"]
///     fields = [{ name = "channel", bits = 12 }, { bits = 20 }]"#,
/// )?;
/// let mut packet = Packet::with_opcode(Format::Ib, Opcode::UD_SEND_ONLY).with_catalog(options.catalog);
/// packet.set("bth", "dest_qp", 17)?;
/// packet.set("daq", "channel", 0xabc)?;
///
/// let frame = build(&packet, &options)?;
/// assert_eq!(frame.bytes[28..32], [0xab, 0xc0, 0, 0]);
/// assert_eq!(parse(&frame, &options).packet.get("daq", "channel").unwrap().value, 0xabc);
/// # Ok::<(), ibforge_model::Error>(())
/// ```
#[derive(Clone, Copy, Default, Eq)]
pub struct Catalog(Option<&'static Table>);

impl PartialEq for Catalog {
    fn eq(&self, other: &Self) -> bool {
        self.0.map(ptr::from_ref) == other.0.map(ptr::from_ref)
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.keys()).finish()
    }
}

impl Catalog {
    /// Reads `[[header]]`, `[[opcode]]`, `vendors` and `pass_unknown` from a core's configuration
    /// file, and ignores its other keys.
    ///
    /// Each different description stays in memory for good, since the names of fields are static.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        static KNOWN: LazyLock<Mutex<HashSet<&Table>>> = LazyLock::new(Mutex::default);
        let table = read::table(text)?;
        if table == Table::default() {
            return Ok(Self::default());
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known.get(&table).copied();
        let table = found.unwrap_or_else(|| Box::leak(Box::new(table)));
        known.insert(table);
        Ok(Self(Some(table)))
    }

    /// The record keys of the described headers.
    pub fn keys(self) -> impl Iterator<Item = &'static str> {
        let layouts = self.0.into_iter().flat_map(|table| &table.layouts);
        layouts.map(|layout| layout.key.as_str())
    }

    /// The record keys of the headers after the BTH, in wire order, in a packet to `dest_qp`.
    pub fn headers(
        self,
        opcode: Opcode,
        dest_qp: u32,
    ) -> impl Iterator<Item = &'static str> + Clone {
        let is_standard = self.0.is_none_or(|table| table.is_standard(opcode));
        let standard = opcode.headers().filter(move |_| is_standard);
        let own = self.0.and_then(|table| table.opcodes.get(&opcode));
        let appended = self.0.and_then(|table| table.appended.get(&opcode));
        let own = own.map(|own| &own.headers).into_iter();
        let described = own.chain(appended.filter(|_| dest_qp > 1)).flatten();
        standard.chain(described.map(String::as_str))
    }

    /// As [`Opcode::name`], with the described opcodes.
    pub fn name(self, opcode: Opcode, link: Link) -> String {
        match self.0.and_then(|table| table.opcodes.get(&opcode)) {
            Some(own) => own.name.to_ascii_uppercase(),
            None if self.transport(opcode, link).is_some() => opcode.name(link),
            None => format!("{:#04x}", opcode.0),
        }
    }

    /// As [`Opcode::from_name`], with the described opcodes.
    pub fn find(self, name: &str, link: Link) -> Option<Opcode> {
        match self.0 {
            Some(table) => table.find(name, link),
            None => Opcode::from_name(name, link),
        }
    }

    /// Whether the opcode is a user's or a vendor's.
    pub fn describes(self, opcode: Opcode) -> bool {
        self.0
            .is_some_and(|table| table.opcodes.contains_key(&opcode))
    }

    /// The transport of an opcode that means what the standard says.
    #[doc(hidden)]
    pub fn transport(self, opcode: Opcode, link: Link) -> Option<Transport> {
        let is_standard = self.0.is_none_or(|table| table.is_standard(opcode));
        opcode.transport(link).filter(|_| is_standard)
    }

    /// Whether the opcode is described, or the standard's.
    #[doc(hidden)]
    pub fn defines(self, opcode: Opcode, link: Link) -> bool {
        self.describes(opcode) || self.transport(opcode, link).is_some()
    }

    /// Whether the opcode has fewer headers in packets to QP 0 and QP 1.
    #[doc(hidden)]
    pub fn spares_management(self, opcode: Opcode) -> bool {
        self.0
            .is_some_and(|table| table.appended.contains_key(&opcode))
    }

    /// Whether an unknown opcode passes, with all that follows its BTH as payload.
    #[doc(hidden)]
    pub fn passes_unknown(self) -> bool {
        self.0.is_some_and(|table| table.pass_unknown)
    }

    pub(crate) fn is_standard(self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn layout(self, key: &str) -> Option<&'static Layout> {
        self.0?.layout(key)
    }
}
