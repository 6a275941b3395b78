//! The `[[header]]` and `[[opcode]]` tables of a configuration.

use serde::{Deserialize, Deserializer, Serialize};
use toml::Value;

/// A header of your own, after the BTH: a `[[header]]` of a configuration file.
///
/// ```
/// use ibforge_hdl::{Config, UserHeader, UserOpcode};
///
/// let daq = UserHeader::new("daq").field("channel", 12).reserved(4).field("flags", 16);
/// let mut config = Config::default();
/// config.headers.push(daq.after("ud_send_only"));
/// config.opcodes.push(UserOpcode::new(0xc1, "my_write", &["reth", "daq"]));
/// let core = ibforge_hdl::parser(&config)?;
/// assert!(core.ports.iter().any(|port| port.name == "m_daq_channel" && port.width == 12));
/// # Ok::<(), ibforge_hdl::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[header]] table")]
#[non_exhaustive]
pub struct UserHeader {
    /// Its key in records, and the first part of its ports' names.
    pub name: String,
    /// The opcodes whose other headers it follows, except in packets to QP 0 and QP 1.
    #[serde(default, deserialize_with = "names_or_codes")]
    pub opcodes: Vec<String>,
    /// Fields fill each byte from its low bit, and have their low byte first.
    #[serde(default)]
    pub little_endian: bool,
    /// In wire order.
    pub fields: Vec<UserField>,
}

/// A field of a [`UserHeader`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a field such as { name = \"channel\", bits = 12 }"
)]
#[non_exhaustive]
pub struct UserField {
    /// A field with none is reserved: it is sent as zeros, and ignored on receipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its width.
    pub bits: usize,
    /// One line for its ports' comments, the data sheet and Wireshark.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
}

/// An opcode of your own: an `[[opcode]]` of a configuration file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[opcode]] table")]
#[non_exhaustive]
pub struct UserOpcode {
    /// The first byte of the BTH.
    pub code: u8,
    /// What records and tables call it.
    pub name: String,
    /// The headers after the BTH, standard or your own, in wire order.
    #[serde(default)]
    pub headers: Vec<String>,
}

impl UserHeader {
    /// A big-endian header with no fields yet.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// With one more field.
    pub fn field(self, name: &str, bits: usize) -> Self {
        self.with(Some(name.into()), bits)
    }

    /// With reserved bits after its fields so far.
    pub fn reserved(self, bits: usize) -> Self {
        self.with(None, bits)
    }

    /// Following the other headers of one more opcode, such as `ud_send_only`.
    pub fn after(mut self, opcode: &str) -> Self {
        self.opcodes.push(opcode.into());
        self
    }

    fn with(mut self, name: Option<String>, bits: usize) -> Self {
        self.fields.push(UserField {
            name,
            bits,
            ..UserField::default()
        });
        self
    }
}

impl UserOpcode {
    /// An opcode with these headers after its BTH.
    pub fn new(code: u8, name: &str, headers: &[&str]) -> Self {
        Self {
            code,
            name: name.into(),
            headers: headers.iter().map(|&header| header.into()).collect(),
        }
    }
}

/// Both kinds of table.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Description {
    #[serde(rename = "header")]
    pub headers: Vec<UserHeader>,
    #[serde(rename = "opcode")]
    pub opcodes: Vec<UserOpcode>,
}

impl Description {
    /// As a person would write it, with a line for each field.
    pub fn to_toml(&self) -> String {
        let mut text = String::new();
        for header in &self.headers {
            text += &format!("\n[[header]]\nname = {}\n", Value::from(&*header.name));
            if !header.opcodes.is_empty() {
                text += &format!("opcodes = {}\n", Value::from(header.opcodes.clone()));
            }
            if header.little_endian {
                text += "little_endian = true\n";
            }
            text += "fields = [\n";
            for field in &header.fields {
                let name = field.name.as_deref().map(Value::from);
                let about = Some(&*field.description).filter(|about| !about.is_empty());
                let pairs = [
                    name.map(|name| format!("name = {name}")),
                    Some(format!("bits = {}", field.bits)),
                    about.map(|about| format!("description = {}", Value::from(about))),
                ];
                let pairs = Vec::from_iter(pairs.into_iter().flatten());
                text += &format!("    {{ {} }},\n", pairs.join(", "));
            }
            text += "]\n";
        }
        for opcode in &self.opcodes {
            text += &format!(
                "\n[[opcode]]\ncode = {:#04x}\nname = {}\nheaders = {}\n",
                opcode.code,
                Value::from(&*opcode.name),
                Value::from(opcode.headers.clone())
            );
        }
        text
    }

    /// Without free text. A Verilog comment is wrapped, and a line that starts with the wrong word
    /// is an order to a tool.
    pub fn without_prose(mut self) -> Self {
        let headers = self.headers.iter_mut();
        for field in headers.flat_map(|header| &mut header.fields) {
            field.description.clear();
        }
        self
    }
}

fn names_or_codes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected an opcode's name, or its code up to 0xff"
    )]
    enum Given {
        Name(String),
        Code(u8),
    }
    let spell = |given| match given {
        Given::Name(name) => name,
        Given::Code(code) => format!("{code:#04x}"),
    };
    Ok(Vec::deserialize(deserializer)?
        .into_iter()
        .map(spell)
        .collect())
}
