//! From descriptions to the opcodes that a core may have, with every check on the way.

use super::fault::{Fault, Place};
use super::names::{self, quoted};
use super::tables::{Description, UserHeader, UserOpcode};
use super::vendors;
use crate::lists::push_new;
use crate::protocol::framings::bytes_of;
use crate::protocol::header::{Header, Shape, bits};
use crate::protocol::keywords::{Transport, Vendor};
use crate::protocol::opcodes::{Catalog, Opcode};

/// Of all the headers after one packet's BTH.
const MOST_BYTES: usize = 128;
const MOST_HEADERS: usize = 32;
const MOST_OPCODES: usize = 64;
/// With names, in one header.
const MOST_FIELDS: usize = 128;
const MOST_FIELD_BITS: usize = 128;
const LONGEST_DESCRIPTION: usize = 200;

/// The standard's opcodes, changed first by the vendors' descriptions and then by the user's.
pub fn catalog(vendors: &[Vendor], user: &Description) -> Result<Catalog, Fault> {
    let standard = Catalog::default();
    if vendors.is_empty() && *user == Description::default() {
        return Ok(standard);
    }
    let mut draft = Draft {
        opcodes: standard.0.to_vec(),
        headers: Vec::new(),
    };
    for header in standard.0.iter().flat_map(|opcode| &opcode.headers) {
        push_new(&mut draft.headers, header.clone());
    }
    if vendors.contains(&Vendor::Dc) {
        draft.opcodes.retain(|own| own.transport != Transport::Rd);
    }
    draft.add(&vendors::description(vendors))?;
    draft.add(user)?;
    draft.mark_orders();
    Ok(Catalog(draft.opcodes.into()))
}

struct Draft {
    opcodes: Vec<Opcode>,
    /// All that may follow a BTH.
    headers: Vec<Header>,
}

impl Draft {
    fn add(&mut self, description: &Description) -> Result<(), Fault> {
        let Description { headers, opcodes } = description;
        for (table, count, most) in [
            ("header", headers.len(), MOST_HEADERS),
            ("opcode", opcodes.len(), MOST_OPCODES),
        ] {
            if count > most {
                let reason = format!("{count} {table}s are over the limit of {most}");
                return Err(Place::new(table, most).fault(reason));
            }
        }
        let first = self.headers.len();
        for (index, header) in headers.iter().enumerate() {
            let header = self.header(header, Place::new("header", index))?;
            self.headers.push(header);
        }
        for (index, opcode) in opcodes.iter().enumerate() {
            let opcode = self.opcode(opcode, Place::new("opcode", index))?;
            self.opcodes.push(opcode);
        }
        for (index, given) in headers.iter().enumerate() {
            let (header, place) = (
                self.headers[first + index].clone(),
                Place::new("header", index),
            );
            let fault =
                |place: Place, reason| place.fault(format!("header {}: {reason}", header.key));
            for (item, name) in given.opcodes.iter().enumerate() {
                self.attach(&header, name)
                    .map_err(|reason| fault(place.item("opcodes", item), reason))?;
            }
            if !self.opcodes.iter().any(|opcode| opcode.has(&header)) {
                let reason = "no opcode has it; list some in its `opcodes`, \
                              or name it in the `headers` of an [[opcode]]";
                return Err(fault(place, reason.into()));
            }
        }
        Ok(())
    }

    fn header(&self, given: &UserHeader, place: Place) -> Result<Header, Fault> {
        let key = names::key(&given.name).map_err(|reason| place.fault(reason))?;
        if self.headers.iter().any(|other| *other.key == key) {
            return Err(place.fault(format!("the name `{key}` is taken by another header")));
        }
        let fault = |place: Place, reason: String| place.fault(format!("header {key}: {reason}"));
        let of_size = |reason| Err(fault(place.key("fields"), reason));
        let widths = given.fields.iter().map(|field| field.bits);
        let total = widths.fold(0, usize::saturating_add);
        if total > 8 * MOST_BYTES {
            return of_size(format!(
                "its {total} bits are over the limit of {MOST_BYTES} bytes"
            ));
        }
        if total % 32 != 0 {
            let missing = total.next_multiple_of(32) - total;
            return of_size(format!(
                "its {total} bits are not a multiple of 4 bytes; {{ bits = {missing} }} would fill it up"
            ));
        }
        // Signals are named after it, and the key alone might be a word of SystemVerilog.
        let name = format!("{key}_header");
        let shape = Shape::new(&name, total / 8).with_key(&key).described();
        let shape = match given.little_endian {
            true => shape.little_endian(),
            false => shape,
        };
        let (mut fields, mut start) = (Vec::new(), 0);
        for (item, own) in given.fields.iter().enumerate() {
            let fault = |reason| fault(place.item("fields", item), reason);
            let lsb = match given.little_endian {
                true => start,
                false => total - start - own.bits,
            };
            start += own.bits;
            if own.bits == 0 {
                return Err(fault("a field needs at least 1 bit".into()));
            }
            let Some(name) = &own.name else { continue };
            let name = names::word(name).map_err(fault)?;
            if own.bits > MOST_FIELD_BITS {
                return Err(fault(format!(
                    "{name} has {} bits, over the limit of {MOST_FIELD_BITS}; split it",
                    own.bits
                )));
            }
            let about = one_line(&own.description).map_err(fault)?;
            let row = bits(
                0..total / 8,
                lsb + own.bits - 1,
                lsb,
                about.unwrap_or(&name),
            );
            let field = shape.field(&name, row);
            names::port(&field.port).map_err(fault)?;
            if fields.contains(&field) {
                return Err(fault(format!(
                    "the name `{name}` is taken by another field"
                )));
            }
            if let Some(other) = self.headers.iter().find(|it| it.own(&field).is_some()) {
                let (port, other) = (&field.port, &other.key);
                return Err(fault(format!(
                    "the port m_{port} is taken by header {other}"
                )));
            }
            fields.push(field);
        }
        match fields.len() {
            0 => of_size("it needs a field with a name".into()),
            1..=MOST_FIELDS => Ok(shape.header(fields)),
            count => of_size(format!(
                "its {count} fields are over the limit of {MOST_FIELDS}"
            )),
        }
    }

    fn opcode(&self, given: &UserOpcode, place: Place) -> Result<Opcode, Fault> {
        let name = names::identifier(&given.name).map_err(|reason| place.fault(reason))?;
        if let Some(&other) = self.find(&name).first() {
            let code = self.opcodes[other].code;
            return Err(place.fault(format!("the name `{name}` is taken by opcode {code:#04x}")));
        }
        let fault = |place: Place, reason: String| place.fault(format!("opcode {name}: {reason}"));
        if let Some(other) = self.opcodes.iter().find(|other| other.code == given.code) {
            let reason = format!("the code {:#04x} is taken by {}", other.code, other.name);
            return Err(fault(place.key("code"), reason));
        }
        let mut opcode = Opcode::described(given.code, &name);
        for (item, key) in given.headers.iter().enumerate() {
            let place = place.item("headers", item);
            let mut headers = self.headers.iter();
            let Some(header) = headers.find(|header| header.key.eq_ignore_ascii_case(key)) else {
                let keys = Vec::from_iter(self.headers.iter().map(|header| &*header.key));
                let (key, keys) = (quoted(key), keys.join(", "));
                let reason =
                    format!("{key} is not a header that can follow a BTH; those are {keys}");
                return Err(fault(place, reason));
            };
            extend(&mut opcode, header).map_err(|reason| place.fault(reason))?;
        }
        Ok(opcode)
    }

    /// The opcodes with a name or a code. Each link has a `cnp` of its own.
    fn find(&self, name: &str) -> Vec<usize> {
        let (lower, short) = (name.to_ascii_lowercase(), names::short(name));
        let is_it = |index: &usize| {
            let opcode = &self.opcodes[*index];
            lower == format!("{:#04x}", opcode.code)
                || opcode.name
                    == *if opcode.is_described() {
                        &lower
                    } else {
                        &short
                    }
        };
        (0..self.opcodes.len()).filter(is_it).collect()
    }

    fn attach(&mut self, header: &Header, name: &str) -> Result<(), String> {
        let found = self.find(name);
        if found.is_empty() {
            return Err(format!(
                "no opcode is called {}; names look like ud_send_only and uc_write_only_imm",
                quoted(name)
            ));
        }
        for index in found {
            let opcode = &mut self.opcodes[index];
            let own = || opcode.headers.clone();
            opcode.management_headers.get_or_insert_with(own);
            extend(opcode, header)?;
        }
        Ok(())
    }

    /// The plain datapath tells packets apart by which headers they have. So a further order of the
    /// same headers gets one more, of no bytes.
    fn mark_orders(&mut self) {
        let mut orders: Vec<Vec<Header>> = Vec::new();
        for opcode in &mut self.opcodes {
            let tails = opcode.management_headers.iter_mut();
            for tail in tails.chain([&mut opcode.headers]) {
                let index = push_new(&mut orders, tail.clone());
                let has_same = |other: &&Vec<Header>| {
                    other.len() == tail.len() && other.iter().all(|header| tail.contains(header))
                };
                let earlier = orders[..index].iter().filter(has_same).count();
                if earlier > 0 {
                    let name = format!("order{earlier}");
                    tail.push(Shape::new(&name, 0).with_key("").header(Vec::new()));
                }
            }
        }
    }
}

fn extend(opcode: &mut Opcode, header: &Header) -> Result<(), String> {
    let name = &opcode.name;
    if opcode.has(header) {
        return Err(format!("{name} has {} already", header.key));
    }
    match bytes_of(&opcode.headers) + header.bytes {
        ..=MOST_BYTES => opcode.headers.push(header.clone()),
        bytes => {
            return Err(format!(
                "{name} would have {bytes} bytes of headers after its BTH, over the limit of {MOST_BYTES}"
            ));
        }
    }
    Ok(())
}

/// A field's description, if it has one.
fn one_line(text: &str) -> Result<Option<&str>, String> {
    // These turn the text that follows them around, or end its line.
    let is_hidden = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_plain = !text.chars().any(|c| c.is_control() || is_hidden(c));
    match is_plain && text.chars().count() <= LONGEST_DESCRIPTION {
        true => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
        false => Err(format!(
            "a description is one line of up to {LONGEST_DESCRIPTION} printable characters"
        )),
    }
}
