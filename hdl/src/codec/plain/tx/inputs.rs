//! The builder's header ports.

use crate::codec::LENGTH_BITS;
use crate::protocol::headers::{Header, Source};
use crate::protocol::layouts::{Layouts, port_fields};
use crate::rtl::{Expr, Module};

/// The ports that come with a packet's first beat.
pub struct Inputs {
    pub payload_len: Expr,
    fields: Vec<(&'static str, &'static str, Expr)>,
}

impl Inputs {
    pub fn declare(m: &Module, layouts: &Layouts) -> Self {
        let payload_len = m.input(
            "s_payload_len",
            LENGTH_BITS,
            "With the first beat, as all below: payload bytes",
        );
        let mut fields = Vec::new();
        for (header, field, width) in layouts
            .by_key()
            .iter()
            .flat_map(|variants| port_fields(variants))
        {
            if field.source == Source::Port {
                let port = m.input(
                    &format!("s_{}", header.port(field)),
                    width,
                    &header.describe(field),
                );
                fields.push((header.key, field.name, port));
            }
        }
        Self {
            payload_len,
            fields,
        }
    }

    pub fn field(&self, header: &Header, name: &str) -> Expr {
        let port = self
            .fields
            .iter()
            .find(|(key, field, _)| (*key, *field) == (header.key, name));
        port.unwrap_or_else(|| panic!("no port for {}.{name}", header.key))
            .2
            .clone()
    }
}
