//! Reading a description. It refuses what packets or records could not hold; what suits Verilog
//! is for the generator to say.

use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use super::layout::{Layout, MAX_LEN};
use super::table::Table;
use super::vendors;
use crate::address::number;
use crate::record::is_key;
use crate::{Error, Link, Opcode, Packet};

type Name = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    vendors: Vec<Name>,
    pass_unknown: bool,
    header: Vec<HeaderEntry>,
    opcode: Vec<OpcodeEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HeaderEntry {
    name: Name,
    #[serde(default)]
    opcodes: Vec<Spanned<toml::Value>>,
    #[serde(default)]
    little_endian: bool,
    fields: Vec<Spanned<FieldEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldEntry {
    name: Option<Name>,
    bits: u16,
    #[serde(default, rename = "description")]
    _description: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OpcodeEntry {
    code: Spanned<u8>,
    name: Name,
    #[serde(default)]
    headers: Vec<Name>,
}

/// Where in the text, and why.
type Fault = (Range<usize>, String);

fn require<T>(holds: bool, value: &Spanned<T>, otherwise: &str) -> Result<(), Fault> {
    holds.then_some(()).ok_or((value.span(), otherwise.into()))
}

pub fn table(text: &str) -> Result<Table, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let file = toml::from_str(text);
    let file = file.map_err(|error| (error.span().unwrap_or(0..0), error.message().into()));
    file.and_then(fill).map_err(|(span, reason)| {
        let breaks = text.bytes().take(span.start).filter(|&byte| byte == b'\n');
        Error::new(format!("line {}", breaks.count() + 1), reason)
    })
}

fn fill(file: File) -> Result<Table, Fault> {
    let mut table = Table {
        pass_unknown: file.pass_unknown,
        ..Table::default()
    };
    for vendor in &file.vendors {
        let name = vendor.get_ref().to_ascii_lowercase().replace('-', "_");
        let found = vendors::add(&mut table, name.trim());
        require(found.is_some(), vendor, "expected dc, psm or tid_rdma")?;
    }
    for entry in &file.header {
        table.layouts.push(layout(&table, entry)?);
    }
    for entry in &file.opcode {
        define(&mut table, entry)?;
    }
    for entry in &file.header {
        let key = lower(&entry.name)?;
        for given in &entry.opcodes {
            let mut found = Vec::from_iter(links().filter_map(|link| find(&table, given, link)));
            found.dedup();
            require(!found.is_empty(), given, "there is no such opcode")?;
            for opcode in found {
                table.appended.entry(opcode).or_default().push(key.clone());
                check_headers(&table, opcode, given)?;
            }
        }
    }
    Ok(table)
}

/// They differ in the code of a CNP.
fn links() -> impl Iterator<Item = Link> {
    [Link::Ib, Link::Roce].into_iter()
}

fn lower(name: &Name) -> Result<String, Fault> {
    let text = name.get_ref();
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    let rule = "a name is a letter followed by letters, digits and underscores";
    require(is_plain, name, rule).map(|()| text.to_ascii_lowercase())
}

fn layout(table: &Table, entry: &HeaderEntry) -> Result<Layout, Fault> {
    let key = lower(&entry.name)?;
    let is_free = !is_key(&key) && table.layout(&key).is_none();
    require(is_free, &entry.name, "the name is taken")?;
    let mut fields: Vec<(String, usize)> = Vec::new();
    for field in &entry.fields {
        let FieldEntry { name, bits, .. } = field.get_ref();
        let name = name.as_ref().map(lower).transpose()?;
        if let Some(name) = &name {
            let is_new = fields.iter().all(|(other, _)| other != name);
            require(is_new, field, "the name is taken")?;
            require((1..=128).contains(bits), field, "a field has 1 to 128 bits")?;
        }
        fields.push((name.unwrap_or_default(), (*bits).into()));
        let bits: usize = fields.iter().map(|(_, bits)| bits).sum();
        let fits = bits.max(fields.len()) <= 8 * MAX_LEN;
        require(fits, field, "a header has at most 128 bytes")?;
    }
    let bits: usize = fields.iter().map(|(_, bits)| bits).sum();
    let whole = "a header is a multiple of 4 bytes";
    require(bits.is_multiple_of(32), &entry.name, whole)?;
    let named = fields.iter().filter(|(name, _)| !name.is_empty()).count();
    let some = "a header has 1 to 128 fields with names";
    require((1..=128).contains(&named), &entry.name, some)?;
    let fields = Vec::from_iter(fields.iter().map(|(name, bits)| (name.as_str(), *bits)));
    Ok(Layout::new(&key, entry.little_endian, &fields))
}

fn is_defined(table: &Table, opcode: Opcode, link: Link) -> bool {
    table.opcodes.contains_key(&opcode)
        || table.is_standard(opcode) && opcode.transport(link).is_some()
}

fn define(table: &mut Table, entry: &OpcodeEntry) -> Result<(), Fault> {
    let (opcode, name) = (Opcode(*entry.code.get_ref()), lower(&entry.name)?);
    let is_free = !links().any(|link| is_defined(table, opcode, link));
    require(is_free, &entry.code, "the code is taken")?;
    let is_new = table.opcodes.values().all(|own| own.name != name);
    require(is_new, &entry.name, "the name is taken")?;
    let mut keys = Vec::new();
    for given in &entry.headers {
        let key = lower(given)?;
        let is_known = Packet::is_extended(&key) || table.layout(&key).is_some();
        require(is_known, given, "no such header can follow a BTH")?;
        keys.push(key);
    }
    let keys = Vec::from_iter(keys.iter().map(String::as_str));
    table.define(opcode.0, name, &keys);
    check_headers(table, opcode, &entry.name)
}

fn find(table: &Table, given: &Spanned<toml::Value>, link: Link) -> Option<Opcode> {
    let code = match given.get_ref() {
        toml::Value::String(name) => match number(name) {
            Some(code) => code.try_into().ok()?,
            None => return table.find(name, link),
        },
        other => other.as_integer()?.try_into().ok()?,
    };
    Some(Opcode(code)).filter(|&opcode| is_defined(table, opcode, link))
}

/// No header comes twice, and they are not too long together.
fn check_headers<T>(table: &Table, opcode: Opcode, cause: &Spanned<T>) -> Result<(), Fault> {
    let mut keys: Vec<&str> = match table.opcodes.get(&opcode) {
        Some(own) => own.headers.iter().map(String::as_str).collect(),
        None => opcode.headers().collect(),
    };
    let appended = table.appended.get(&opcode).into_iter().flatten();
    keys.extend(appended.map(String::as_str));
    let standard = |key| Packet::default().len_of(key);
    let len = |key| {
        table
            .layout(key)
            .map_or_else(|| standard(key), |own| own.len)
    };
    let fits = keys.iter().copied().map(len).sum::<usize>() <= MAX_LEN;
    require(fits, cause, "at most 128 bytes of headers follow a BTH")?;
    let is_repeated = |at: usize| keys[..at].contains(&keys[at]);
    let once = "an opcode has each header once";
    require(!(0..keys.len()).any(is_repeated), cause, once)
}
