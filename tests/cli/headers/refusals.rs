//! Descriptions that cannot work.

use ibforge_hdl::{Config, UserHeader};
use ibforge_model::Catalog;

use super::Project;

const GOOD: &str = r#"width = 64

[[header]]
name = "daq"
opcodes = ["ud_send_only"]
fields = [
    { name = "channel", bits = 12 },
    { bits = 4 },
    { name = "flags", bits = 16 },
]

[[opcode]]
code = 0xc1
name = "my_write"
headers = ["reth", "daq"]
"#;

/// A change to the good file, the line and the words of the refusal, and whether the model, which
/// knows nothing of Verilog, must refuse it too.
#[rustfmt::skip]
const FAULTS: &[(&str, &str, usize, &str, bool)] = &[
    ("bits = 4", "bits = 12", 6, "40 bits are not a multiple of 4 bytes; { bits = 24 }", true),
    ("bits = 4", "bits = 1028", 6, "over the limit of 128 bytes", true),
    ("bits = 4", "bits = 9223372036854775807", 6, "over the limit of 128 bytes", true),
    ("bits = 4", "bits = 964", 15, "my_write would have 140 bytes", true),
    ("bits = 4", "bits = -4", 8, "invalid value", true),
    ("{ bits = 4 }", "{ bits = 4 }, { name = 'x', bits = 0 }", 8, "at least 1 bit", true),
    ("bits = 16", "bits = 144", 9, "flags has 144 bits, over the limit of 128", true),
    ("bits = 16", "width = 16", 9, "unknown field `width`", true),
    ("bits = 16", "bits = 16, description = \"a\\nb\"", 9, "one line", false),
    ("\"flags\"", "\"Channel\"", 9, "`channel` is taken by another field", true),
    ("\"flags\"", "\"2nd\"", 9, "`2nd` is not a plain Verilog identifier", true),
    ("\"flags\"", "\"a\\u001b[2J\"", 9, "`a\\u{1b}[2J` is not", true),
    ("\"flags\"", "\"a__b\"", 9, "single underscores", false),
    ("\"flags\"", "\"tdata\"", 9, "m_daq_tdata is taken", false),
    ("name = \"daq\"", "name = \"my-daq\"", 4, "not a plain Verilog identifier", true),
    ("name = \"daq\"", "name = \"event\"", 4, "`event` is a Verilog keyword", false),
    ("name = \"daq\"", "name = \"BTH\"", 4, "taken by a standard header", true),
    ("name = \"daq\"", "name = \"payload\"", 4, "taken by a key of records", true),
    ("name = \"daq\"", "name = \"reth_x\"", 7, "m_reth_x_channel is taken", false),
    ("name = \"daq\"", "name = \"axis\"", 7, "m_axis_channel is taken", false),
    ("\"ud_send_only\"", "\"ud_write_only\"", 5, "no opcode is called `ud_write_only`", true),
    ("\"ud_send_only\"", "\"ud_send_only\", 0x64", 5, "ud_send_only has daq already", true),
    ("\"ud_send_only\"", "\"my_write\"", 5, "my_write has daq already", true),
    ("0xc1", "0x0a", 13, "0x0a is taken by rc_write_only", true),
    ("0xc1", "0x81", 13, "0x81 is taken by cnp", true),
    ("0xc1", "0x1c1", 13, "invalid value", true),
    ("width = 64", "vendors = ['psm']", 13, "0xc1 is taken by psm_tiny", true),
    ("\"my_write\"", "\"RC_RDMA_WRITE_ONLY\"", 14, "taken by opcode 0x0a", false),
    ("\"reth\"", "\"grh\"", 15, "`grh` is not a header that can follow a BTH", true),
    ("\"reth\"", "\"daq\"", 15, "my_write has daq already", true),
    ("[[opcode]]", "[[header]]\nname = 'daq'\nfields = []\n[[opcode]]", 13, "taken by another header", true),
    ("[[opcode]]", "[[header]]\nname = 'b'\nfields = [{ bits = 32 }]\n[[opcode]]", 14, "a field with a name", true),
    ("[[opcode]]", "[[header]]\nname = 'b'\nfields = [{ name = 'c', bits = 32 }]\n[[opcode]]", 13, "no opcode has it", false),
];

#[test]
fn each_fault_is_refused_with_its_line_and_its_reason() {
    Project::new(GOOD).run("build - -o -", b"").success();
    for &(old, new, line, reason, model_refuses) in FAULTS {
        let text = GOOD.replacen(old, new, 1);
        let run = Project::new(&text).run("build - -o -", b"");
        run.refused(&["own.toml: ", &format!("line {line}"), reason]);
        assert!(
            !model_refuses || Catalog::from_toml(&text).is_err(),
            "{new}"
        );
    }
}

#[test]
fn a_clash_with_a_flag_has_its_line_too() {
    let run = Project::new(GOOD).run("build - -o - --vendors psm", b"");
    run.refused(&["own.toml: line 13", "psm_tiny"]);
}

#[test]
fn two_headers_cannot_share_a_port_and_their_number_has_a_limit() {
    let header = |name: &str, field| UserHeader::new(name).field(field, 32).after("cnp");
    let refusal = |headers: Vec<UserHeader>| {
        // The lines of this text are not those of the headers that replace its own.
        let mut config = Config::from_toml(GOOD).unwrap();
        config.headers = headers;
        config.check().unwrap_err().to_string()
    };
    assert_eq!(
        refusal(vec![header("a", "b_c"), header("a_b", "c")]),
        "header a_b: the port m_a_b_c is taken by header a"
    );
    let many = (0..33).map(|index| header(&format!("h{index}"), "x"));
    assert_eq!(
        refusal(many.collect()),
        "33 headers are over the limit of 32"
    );
}

#[test]
fn letter_case_line_ends_and_the_spelling_of_opcodes_do_not_matter() {
    let record = br#"{"bth":{"opcode":"UD_SEND_ONLY","dest_qp":9},"DAQ":{"Channel":7}}"#;
    let built = |text: &str| {
        Project::new(text)
            .run("build - -o -", record)
            .success()
            .stdout
    };
    let shouted = GOOD
        .replace("daq", "DAQ")
        .replace("[[header]]", "[[Header]]");
    for text in [
        format!("\u{feff}{}", GOOD.replace('\n', "\r\n")),
        shouted.replace("ud_send_only", "UD_SEND_ONLY"),
        GOOD.replace("\"ud_send_only\"", "100"),
    ] {
        assert_eq!(built(&text), built(GOOD), "{text}");
    }
}
