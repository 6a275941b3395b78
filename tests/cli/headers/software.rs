//! The C header and the Wireshark dissector, against the model's reading of the same description.

use std::fs;

use ibforge_hdl::Config;
use ibforge_model::{Format, Packet};
use ibforge_testbench::damage::{derived, offset_of};
use ibforge_testbench::dut::Target;
use ibforge_testbench::traffic::{Traffic, wire_frame};

use super::random::description;
use super::{Project, number, tshark};
use crate::support::{run, tool};

/// What would end a string, a comment or a table's cell, or be markup.
const PROSE: &str = r#"a "quote" \ */ /* ??/ ]] -- | <b> `tick` @NAME@ µs \"#;

/// The generated files, and a packet of each shape that the description changes.
fn project(seed: u64, link: &str) -> (Project, Vec<Packet>) {
    let text = format!("link = '{link}'\nwidth = 64\ntransports = ['ud', 'uc', 'cnp']");
    let mut config: Config = description(seed).with_toml(&text).unwrap();
    config.headers[0].fields[0].description = PROSE.into();
    config.headers[0].fields[0].name.get_or_insert("x".into());
    let project = Project::new(&config.to_toml());
    project.run("generate --no-sim -o ./", b"").success();
    let mut traffic = Traffic::new(&Target::new(&config), seed);
    let mut shapes = traffic.shapes.to_vec();
    shapes.retain(|shape| shape.is_described() || shape.is_spared);
    // Wireshark cannot read 16B.
    shapes.retain(|shape| shape.outer.format != Format::Opa16b);
    let packet = |shape| derived(&traffic.packet(shape, 20));
    (project, shapes.into_iter().map(packet).collect())
}

#[test]
fn wireshark_reads_every_field_as_the_model_does() {
    for (link, seed) in [("ib", 11), ("roce", 12), ("opa", 13)] {
        let (project, packets) = project(seed, link);
        let capture = project.path("all.pcap");
        ibforge_capture::save(&capture, packets.iter().map(wire_frame)).unwrap();
        let fields = packets.iter().flat_map(Packet::fields);
        let fields = fields.filter(|field| field.is_described);
        let mut keys = Vec::from_iter(fields.map(|field| (field.header, field.name)));
        keys.sort_unstable();
        keys.dedup();
        let names = Vec::from_iter(keys.iter().map(|(key, name)| format!("{key}.{name}")));
        let Some(rows) = tshark(&capture, Some(&project.path("ib_headers.lua")), &names) else {
            return;
        };
        assert!(rows.len() == packets.len() && keys.len() > 3);
        for (row, packet) in rows.iter().zip(&packets) {
            for (shown, (key, name)) in row.iter().zip(&keys) {
                let shown = (!shown.is_empty()).then(|| number(shown));
                let expected = packet.get(key, name).map(|field| field.value);
                assert_eq!(shown, expected, "{link}: {key}.{name} in {packet:?}");
            }
        }
    }
}

/// C that reads each described header of a packet, and writes it again from its fields.
fn checks(packet: &Packet) -> String {
    let (bytes, mut text) = (wire_frame(packet).bytes, String::new());
    let fields = Vec::from_iter(packet.fields().into_iter().filter(|it| it.is_described));
    for fields in fields.chunk_by(|a, b| a.header == b.header) {
        let key = fields[0].header;
        let (wire, size) = (&bytes[offset_of(packet, key)..], key.to_uppercase());
        let wire = Vec::from_iter(wire.iter().map(u8::to_string)).join(",");
        text += &format!("{{ uint8_t wire[] = {{{wire}}}, own[IB_SIZEOF_{size}] = {{0}};\n");
        for field in fields {
            let port = format!("{key}_{}", field.name);
            let (low, high) = (field.value as u64, (field.value >> 64) as u64);
            text += &match field.width {
                ..=64 => format!(
                    "assert(ib_get_{port}(wire) == {low}u); ib_set_{port}(own, {}u); ib_set_{port}(own, {low}u);\n",
                    field.max()
                ),
                _ => format!(
                    "{{ uint64_t v[2]; ib_get_{port}(wire, v); assert(v[0] == {low}u && v[1] == {high}u); ib_set_{port}(own, v); }}\n"
                ),
            };
        }
        text += "assert(!memcmp(wire, own, sizeof own)); }\n";
    }
    text
}

#[test]
fn c_reads_and_writes_every_field_as_the_model_does() {
    for (compiler, standard, seed) in [("cc", "c99", 12), ("c++", "c++11", 13)] {
        let (project, packets) = project(seed, "ib");
        let checks: String = packets.iter().map(checks).collect();
        assert!(checks.matches("ib_get_").count() > 10);
        let source = format!(
            "#include <assert.h>\n#include <string.h>\n#include \"ib_headers.h\"\n\
             int main(void) {{\n{checks}return IB_OPCODE_REVERSED != 0xfe;\n}}\n"
        );
        fs::write(project.path("main.c"), source).unwrap();
        let Some(mut command) = tool(compiler) else {
            return;
        };
        command
            .current_dir(project.path(""))
            .arg(format!("-std={standard}"));
        let flags = "-Wall -Wextra -Wpedantic -Wconversion -Werror main.c -o main";
        run(command.args(flags.split(' ')), b"").success();
        run(&mut std::process::Command::new(project.path("main")), b"").success();
    }
}

#[test]
fn a_fields_description_stays_text_in_the_data_sheet() {
    let sheet = project(11, "ib").0.read("ib.md");
    assert!(sheet.contains("-- &#124; &#60;b&#62; &#96;tick&#96; @NAME@ µs &#92; |"));
    assert!(!sheet.contains("<b>"));
}
