//! Described headers and opcodes for Wireshark, as tables in a Lua script.

use super::span::{Span, changed_opcodes, places, spans};
use crate::config::Config;
use crate::lists::push_new;
use crate::protocol::header::{Field, Header};
use crate::protocol::layouts::Layouts;

pub fn text(config: &Config, layouts: &Layouts) -> String {
    let (mut shown, mut opcodes) = (Vec::new(), String::new());
    for opcode in changed_opcodes(layouts) {
        opcodes += &format!("    [{:#04x}] = {{\n", opcode.code);
        if opcode.is_described() {
            opcodes += &format!("        name = \"{}\",\n", opcode.name.to_ascii_uppercase());
        }
        opcodes += "        headers = {\n";
        for (header, offset, spared) in places(opcode) {
            // Wireshark reads the standard headers of the opcodes that it knows.
            if header.is_described || opcode.is_described() {
                push_new(&mut shown, header);
                opcodes += &format!(
                    "            {{ key = \"{}\", offset = {offset}, spared = {spared} }},\n",
                    header.key
                );
            }
        }
        opcodes += "        },\n    },\n";
    }
    let stem = format!("{}_headers", config.name);
    // The user's text goes in last, so that nothing in it is taken for a mark.
    include_str!("templates/headers.lua")
        .replace("@ORIGIN@", &config.origin_line())
        .replace("@FILE@", &format!("{stem}.lua"))
        .replace("@PROTO@", &stem.to_ascii_lowercase())
        .replace("@NAME@", &config.name)
        .replace("@OPCODES@", &opcodes)
        .replace(
            "@HEADERS@",
            &String::from_iter(shown.into_iter().map(table)),
        )
}

fn table(header: &Header) -> String {
    let row = |(span, field): (Span, &Field)| {
        format!(
            "        {{ name = \"{}\", bits = {}, lsb = {}, step = {}, first = {}, bytes = {}, about = {} }},\n",
            span.name,
            span.width,
            span.lsb,
            span.step(),
            field.bytes().start,
            field.bytes().len(),
            quoted(span.description)
        )
    };
    let rows: String = spans(header).zip(&*header.fields).map(row).collect();
    format!(
        "    [\"{}\"] = {{ bytes = {}, fields = {{\n{rows}    }} }},\n",
        header.key, header.bytes
    )
}

/// A description has no control characters.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
