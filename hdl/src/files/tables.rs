//! Described headers and opcodes for the data sheet.

use super::span::{changed_opcodes, described_headers, places, spans};
use crate::config::Config;
use crate::protocol::layouts::Layouts;

pub fn markdown(config: &Config, layouts: &Layouts) -> String {
    let mut text = String::new();
    if config.pass_unknown {
        text += "\nAn opcode that the cores do not know passes, with all that follows its BTH as payload.\n";
    }
    if !layouts.are_described() {
        return text;
    }
    text += &format!(
        "\n## Headers and opcodes beyond the standard's\n\n\
         `{0}_headers.h` has them for C, and `{0}_headers.lua` for Wireshark. Packets to QP 0 and QP 1 lack a\n\
         header in brackets.\n\n\
         | Code | Opcode | Headers after the BTH |\n|---|---|---|\n",
        config.name
    );
    for opcode in changed_opcodes(layouts) {
        let headers = places(opcode).map(|(header, _, is_spared)| match is_spared {
            true => format!("(`{}`)", header.key),
            false => format!("`{}`", header.key),
        });
        let (code, name, headers) = (opcode.code, &opcode.name, Vec::from_iter(headers));
        text += &format!("| {code:#04x} | `{name}` | {} |\n", headers.join(", "));
    }
    for header in described_headers(layouts) {
        text += &format!(
            "\n### `{}`, {} bytes\n\n\
             Bits that no field has are sent as zeros, and ignored on receipt.\n\n\
             | Field | Bits | Highest, as byte.bit | Lowest | Meaning |\n|---|---:|---|---|---|\n",
            header.key, header.bytes
        );
        for span in spans(header) {
            let [msb, lsb] = [span.msb, span.lsb].map(|bit| format!("{}.{}", bit / 8, bit % 8));
            let (name, width, meaning) = (span.name, span.width, escaped(span.description));
            text += &format!("| `{name}` | {width} | {msb} | {lsb} | {meaning} |\n");
        }
    }
    text
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match "\\`*_[]<>|&~$!".contains(c) {
        true => format!("&#{};", u32::from(c)),
        false => c.into(),
    };
    text.chars().map(escape).collect()
}
