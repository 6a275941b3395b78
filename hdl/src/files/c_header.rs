//! Described headers and opcodes for C and C++.

use super::span::{Span, described_headers, spans};
use crate::config::Config;
use crate::protocol::layouts::Layouts;

/// Fields have functions and no struct, since a compiler lays bit-fields out as it likes.
pub fn text(config: &Config, layouts: &Layouts) -> String {
    let (name, upper) = (&config.name, config.name.to_ascii_uppercase());
    let mut text = include_str!("templates/headers.h")
        .replace("@ORIGIN@", &config.origin_line())
        .replace("@NAME@", &upper)
        .replace("@name@", name);
    let mut opcodes = layouts
        .opcodes
        .iter()
        .filter(|it| it.is_described())
        .peekable();
    if opcodes.peek().is_some() {
        text += "\n";
    }
    for opcode in opcodes {
        let own = opcode.name.to_ascii_uppercase();
        text += &format!("#define {upper}_OPCODE_{own} {:#04x}u\n", opcode.code);
    }
    for header in described_headers(layouts) {
        let key = header.key.to_ascii_uppercase();
        text += &format!("\n#define {upper}_SIZEOF_{key} {}u\n", header.bytes);
        for span in spans(header) {
            text += &accessors(name, &format!("{}_{}", header.key, span.name), &span);
        }
    }
    text + "\n#endif\n"
}

fn accessors(name: &str, field: &str, span: &Span) -> String {
    // Nothing in it may end the comment, start another, or be a trigraph.
    let about = span.description.replace('*', "* ").replace('/', "/ ");
    let about = about.replace('?', "? ");
    let (get, set) = (format!("{name}_get_{field}"), format!("{name}_set_{field}"));
    let (width, step) = (span.width, span.step());
    let place = |from: usize, bits: usize| {
        let lsb = span.lsb.wrapping_add_signed(step * from as isize);
        format!("header, {lsb}, {bits}, {step}")
    };
    if width > 64 {
        let (low, high) = (place(0, 64), place(64, width - 64));
        return format!(
            "\n/* {width} bits, the low 64 in value[0]: {about} */\n\
             static inline void {get}(const void *header, uint64_t value[2]) {{\n    \
                 value[0] = {name}_load_bits({low});\n    \
                 value[1] = {name}_load_bits({high});\n}}\n\
             static inline void {set}(void *header, const uint64_t value[2]) {{\n    \
                 {name}_store_bits({low}, value[0]);\n    \
                 {name}_store_bits({high}, value[1]);\n}}\n"
        );
    }
    let (kind, place) = (
        format!("uint{}_t", width.next_power_of_two().max(8)),
        place(0, width),
    );
    let plural = if width == 1 { "" } else { "s" };
    format!(
        "\n/* {width} bit{plural}: {about} */\n\
         static inline {kind} {get}(const void *header) {{\n    \
             return ({kind}){name}_load_bits({place});\n}}\n\
         static inline void {set}(void *header, {kind} value) {{\n    \
             {name}_store_bits({place}, value);\n}}\n"
    )
}
