//! `ibforge conform` on cores that are not ours: their sources, their descriptions, and what is not checked.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::conform::{SMALL, conform};
use crate::files::shell;
use crate::support::{Run, tool};

const PARSER: &str = "ibforge conform --dut ud_sniffer.v --dut-description ud_sniffer.toml";
const BUILDER: &str =
    "ibforge conform --dut uc_writer.v --dut-description uc_writer.toml -GMTU=1024";

/// A folder with a copy of the examples.
fn examples() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/foreign");
    for entry in fs::read_dir(examples).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), dir.path().join(entry.file_name())).unwrap();
    }
    dir
}

fn write(dir: &TempDir, name: &str, text: &str) {
    let path = dir.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

#[track_caller]
fn edit(dir: &TempDir, name: &str, old: &str, new: &str) {
    let text = read(dir, name);
    assert!(text.contains(old), "{old}");
    write(dir, name, &text.replacen(old, new, 1));
}

/// The name and the failure of each test that failed in a run with `--json`.
#[track_caller]
fn failures(run: &Run) -> Vec<(String, Value)> {
    assert_eq!(run.code, Some(1), "{}{}", run.text(), run.stderr);
    let failed = run
        .json_lines()
        .into_iter()
        .filter(|line| line["failure"].is_object());
    Vec::from_iter(failed.map(|line| {
        (
            line["test"].as_str().unwrap().into(),
            line["failure"].clone(),
        )
    }))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn the_parser_passes_and_the_report_says_what_that_leaves_open() {
    let dir = examples();
    let text = shell(&dir, &format!("{PARSER} --html r.html --junit r.xml"))
        .success()
        .text();
    let open = [
        "Tests that did not run: rx.keep_holes, rx.cut, rx.short_for_headers, rx.too_long, rx.phy_error",
        "Faults that were not sent: phy_error, bad_keep, bad_length, bad_tver, bad_vcrc, bad_lver",
        "does not claim: line rate, registered outputs, which fault a bad packet has",
        "Opcodes that were not sent: UD_SEND_ONLY_WITH_IMMEDIATE",
        "m_payload_len[15:13], m_lrh_vl",
    ];
    assert_has(&text, &open);
    assert_has(&read(&dir, "r.html"), &open);
    assert_has(
        &read(&dir, "r.xml"),
        &["<skipped message=\"rx.keep_holes, "],
    );
    assert!(
        text.contains("coverage bins hit; ") && !text.contains("m_bth_psn"),
        "{text}"
    );

    // Each thing that it does not do shows as soon as it is claimed.
    for (old, new, test, complaint) in [
        ("\"bad_vcrc\", ", "", "crc_state", "expected 1 for bad_vcrc"),
        ("line_rate = false", "", "acks", "line rate"),
        (
            "combinational = true",
            "",
            "flow",
            "changed between clock edges",
        ),
        (
            "dropped = [",
            "# [",
            "unknown_opcodes",
            "expected 1 for bad_",
        ),
        ("opcodes = [", "# [", "opcodes", "rx.opcodes: "),
    ] {
        let dir = examples();
        edit(&dir, "ud_sniffer.toml", old, new);
        let run = shell(&dir, &format!("{PARSER} --no-save --test {test}"));
        assert_eq!(run.code, Some(1), "{old}: {}", run.stderr);
        assert_has(&run.text(), &[complaint]);
    }
}

#[test]
fn a_planted_fault_is_all_that_fails_and_it_replays() {
    let dir = examples();
    let failed = failures(&shell(&dir, &format!("{PARSER} -DSHORT_LENGTH --json")));
    let named = failed
        .iter()
        .map(|(test, failure)| format!("{test} {}", failure["field"]));
    assert_eq!(
        Vec::from_iter(named),
        ["rx.mtu \"m_payload_len (out_len)\""]
    );
    let replay = failed[0].1["replay"].as_str().unwrap();
    assert_eq!(shell(&dir, replay).code, Some(1), "{replay}");
    shell(
        &dir,
        &format!("{PARSER} --replay ibforge-failures/rx.mtu.json"),
    )
    .success();
}

#[test]
fn the_builder_passes_with_its_fixed_and_narrow_fields() {
    let dir = examples();
    let text = shell(&dir, &format!("{BUILDER} --packets 500"))
        .success()
        .text();
    assert_has(
        &text,
        &[
            "s_bth_opcode = 0x2a",
            "s_bth_dest_qp[23:16] = 0",
            "over 1024 bytes",
            "tx.bypass",
        ],
    );
    edit(
        &dir,
        "uc_writer.toml",
        "s_bth_p_key = 0xffff",
        "s_bth_p_key = 0x7fff",
    );
    let failed = failures(&shell(
        &dir,
        &format!("{BUILDER} --test pad --no-save --json"),
    ));
    assert_eq!(failed[0].1["field"], "bth.p_key");
}

#[test]
fn the_exported_bench_obeys_the_description() {
    if tool("iverilog").is_none() {
        return;
    }
    let dir = examples();
    // It takes no Verilator, as the core may be one that Verilator cannot read.
    let export = "VERILATOR=absent ibforge conform --packets 520 --export . --dut-description";
    shell(&dir, &format!("{export} ud_sniffer.toml --test mtu,random")).success();
    let run = |side: &str, more: &str, plusargs: &str| {
        let compile =
            format!("iverilog -g2005 -o bench ib_{side}_bench.v ib_{side}_adapter.v {more}");
        shell(&dir, &format!("{compile} && vvp bench {plusargs}"))
    };
    let text = run("rx", "ud_sniffer.v", "+to=20").success().text();
    assert_has(
        &text,
        &[
            "Not checked. Faults that were not sent: phy_error",
            "PASS: 2 tests",
        ],
    );
    let planted = run("rx", "-DSHORT_LENGTH ud_sniffer.v", "+test=mtu");
    assert_has(&planted.text(), &["FAIL mtu", "m_payload_len is"]);

    shell(&dir, &format!("{BUILDER} --export . --test pad")).success();
    assert_has(
        &run("tx", "uc_writer.v", "").success().text(),
        &["PASS: 1 tests"],
    );
}

#[test]
fn a_draft_finds_the_ports_and_overwrites_nothing() {
    let dir = examples();
    let parse = |name| read(&dir, name).parse::<toml::Table>().unwrap();
    let draft = "ibforge conform --dut ud_sniffer.v --top ud_sniffer --draft";
    shell(&dir, &format!("{draft} draft.toml")).success();
    let (drafted, corrected) = (parse("draft.toml"), parse("ud_sniffer.toml"));
    for key in ["top", "role", "ports"] {
        assert_eq!(drafted[key], corrected[key]);
    }
    assert_eq!(
        drafted["core"]["transports"],
        corrected["core"]["transports"]
    );
    shell(
        &dir,
        "ibforge conform --dut ud_sniffer.v --dut-description draft.toml --list",
    )
    .success();
    shell(&dir, &format!("{draft} draft.toml")).refused(&["exists already"]);
    shell(&dir, &format!("{draft} ud_sniffer.v")).refused(&["ud_sniffer.v"]);

    shell(
        &dir,
        "ibforge conform --dut uc_writer.v --top uc_writer --draft - >writer.toml",
    )
    .success();
    let (drafted, corrected) = (parse("writer.toml"), parse("uc_writer.toml"));
    assert_eq!(
        [&drafted["role"], &drafted["core"]["link"]],
        [&corrected["role"], &corrected["core"]["link"]]
    );
    let ports = drafted["ports"].as_table().unwrap();
    assert!(
        ports
            .iter()
            .all(|(ours, theirs)| corrected["ports"].get(ours) == Some(theirs)),
        "{ports}"
    );
    assert_eq!(ports.len(), 20, "{ports}");
    assert_eq!(
        Vec::from_iter(drafted["tie"].as_table().unwrap().keys()),
        ["cfg_enable", "cmd_reth"]
    );
}

#[test]
fn a_description_that_cannot_work_is_refused_with_its_line() {
    for (old, new, complaint) in [
        (
            "\"out_psn\"",
            "\"out_seq\"",
            "line 35: m_bth_psn: the core has no port out_seq",
        ),
        (
            "\"out_psn\"",
            "\"out_psn[24:1]\"",
            "out_psn has only 24 bits",
        ),
        ("\"out_psn\"", "\"a); evil(\"", "is not a port such as"),
        ("\"out_psn\"", "5", "only a header field that goes in"),
        (
            "m_bth_psn",
            "m_bth_seq",
            "line 35: m_bth_seq: a core of this role",
        ),
        (
            "\"in_ready\"",
            "\"in_sop\"",
            "in_sop is an input, and must be an output",
        ),
        ("\"in_sop\"", "\"in_eop\"", "s_axis_tlast drives in_eop too"),
        (
            "s_axis_sop = \"in_sop\"",
            "",
            "the input in_sop is under neither",
        ),
        (
            "m_axis_bytes = \"out_bytes\"",
            "",
            "needs one of m_axis_tkeep",
        ),
        (
            "width = 64",
            "width = 128",
            "in_data has 64 bits, and needs 128",
        ),
        ("width = 64", "widht = 64", "line 13"),
        (
            "\"bad_vcrc\"",
            "\"vcrc\"",
            "line 6: `vcrc` is not one of phy_error",
        ),
        ("\"bad_grh\"", "\"bad_vcrc\"", "both unchecked and dropped"),
        (
            "ud_send_only",
            "rc_send_only",
            "line 5: \"rc_send_only\" is no opcode",
        ),
        (
            "big_endian = true",
            "max_payload = 64",
            "line 10: max_payload is under 256",
        ),
        ("big_endian = true", "skip = ['padd']", "no test `padd`"),
    ] {
        let dir = examples();
        edit(&dir, "ud_sniffer.toml", old, new);
        shell(&dir, PARSER).refused(&["ud_sniffer.toml", complaint]);
    }
    let dir = examples();
    for (command, complaint) in [
        (
            format!("{PARSER} --segmented --width 512"),
            "on a plain bus",
        ),
        (
            format!("{PARSER} --test cut"),
            "each of the chosen tests is skipped",
        ),
        (
            format!("{PARSER} --junit ud_sniffer.toml"),
            "the input ud_sniffer.toml",
        ),
        (
            "ibforge conform --dut-description ud_sniffer.toml".into(),
            "with --dut or -f",
        ),
        ("ibforge conform --dut ud_sniffer.v".into(), "give --top"),
        (
            "ibforge conform --top ud_sniffer".into(),
            "with --dut or -f",
        ),
    ] {
        shell(&dir, &command).refused(&[complaint]);
    }
}

#[test]
fn lists_folders_macros_and_parameters_reach_verilator() {
    let dir = tempfile::tempdir().unwrap();
    let top = "`include \"names.vh\"\nmodule top #(parameter W = 64) (input clk, input [W-1:0] `BUS, output `FLAG);\n\
        inner inner(clk);\nendmodule\n";
    write(&dir, "rtl/top.v", top);
    write(&dir, "my inc/names.vh", "`define BUS in_data\n");
    write(
        &dir,
        "lib/inner.sv",
        "module inner(input clk); leaf leaf(); endmodule\n",
    );
    write(&dir, "lib/leaf.v", "module leaf; endmodule\n");
    write(&dir, "lib/clk.v", "a file that only shares a signal's name");
    write(
        &dir,
        "rtl/own.f",
        "\u{feff}// Beside the sources\r\ntop.v\r\n-y ../lib\r\n",
    );
    let all = "# All of it\n-Wall --top-module top\n+incdir+nowhere+\"my inc\" +define+FLAG=a__b -GW=0x80\n-F ${RTL}/own.f\n";
    write(&dir, "all.f", all);
    let draft = |flags: &str| shell(&dir, &format!("RTL=rtl ibforge conform --draft - {flags}"));
    assert_has(
        &draft("-f all.f").success().text(),
        &["width = 128", "\"in_data\"", "recognised: a__b"],
    );
    assert_has(
        &draft("-f all.f -GW=256 -D FLAG=other").success().text(),
        &["width = 256", "recognised: other"],
    );
    let plain = "--dut rtl/top.v --top top -Ilib -I 'my inc' -DFLAG=x";
    assert_has(&draft(plain).success().text(), &["width = 64"]);
    draft(&format!("{plain} -GV=1")).refused(&["not found in the design: V"]);
    draft(&format!("{plain} '-GW=1)); evil'")).refused(&["expected a number"]);
    shell(&dir, &format!("ibforge conform {plain} --junit lib/leaf.v")).refused(&["leaf.v"]);
    for (list, complaint) in [
        ("\nrtl/absent.v", "line 2: rtl/absent.v"),
        ("--unroll-count 9", "`-unroll-count` is not taken here"),
        ("-f bad.f", "bad.f lists itself"),
        ("$IBFORGE_UNSET/top.v", "no variable IBFORGE_UNSET"),
        ("-y", "-y lacks its value"),
    ] {
        write(&dir, "bad.f", list);
        draft("-f bad.f").refused(&["bad.f", complaint]);
    }
}

#[test]
fn skipped_tests_are_left_out_and_listed() {
    let text = conform(&format!("{SMALL} --skip tx,RX.cut,random"), &[])
        .success()
        .text();
    assert_has(
        &text,
        &[
            "--skip left out: tx, rx.cut, random",
            "only in a whole run",
            "\nrx.pad ",
        ],
    );
    assert!(
        !text.contains("\nrx.cut ") && !text.contains("\ntx."),
        "{text}"
    );
    conform("--skip padd", &[]).refused(&["no test `padd`"]);
    let listed = conform("--rdma --list --test timer --skip timer.wrap", &[])
        .success()
        .text();
    assert!(
        listed.contains("timer.") && !listed.contains("timer.wrap"),
        "{listed}"
    );
}

#[test]
#[ignore = "slow: make test-all"]
fn the_other_shapes_of_ports_work_in_both_benches() {
    let dir = examples();
    write(&dir, "shapes.v", include_str!("foreign_shapes.v"));
    let text = read(&dir, "ud_sniffer.toml");
    let claims = text.split("[ports]").next().unwrap();
    let ports = "clk = 'clk'; rst = 'rst'; s_axis_tdata = 'd'; s_axis_bytes = 'd_bytes'; s_axis_tvalid = 'd_valid'
        s_axis_sop = 'd_sop'; s_axis_tlast = 'd_last'; s_axis_tready = 'd_ready'; m_header_valid = 'hdr_valid'
        m_header_ready = 'hdr_ready'; m_bth_dest_qp = 'hdr[47:24]'; m_bth_psn = 'hdr[23:0]'; m_axis_tdata = 'q'
        m_axis_empty = 'q_empty'; m_axis_tvalid = 'q_valid'; m_axis_tlast = 'q_last'; m_axis_tready = 'q_ready'
        m_error = ['odd_bad', '!even_ok']";
    let description = format!("{claims}[ports]\n{}", ports.replace(';', "\n"));
    let parser = "ibforge conform --dut shapes.v ud_sniffer.v --top shapes --dut-description shapes.toml --no-save";
    let icarus =
        "iverilog -o bench ib_rx_bench.v ib_rx_adapter.v shapes.v ud_sniffer.v && vvp bench";
    for (claim, code) in [("empty_last_beat = true\n", 0), ("", 1)] {
        write(&dir, "shapes.toml", &format!("{claim}{description}"));
        for command in [
            parser.into(),
            format!("{parser} --test pad --export . && {icarus}"),
        ] {
            let run = shell(&dir, &command);
            assert_eq!(run.code, Some(code), "{}{}", run.text(), run.stderr);
        }
    }

    // A builder that reads a field with every beat.
    edit(
        &dir,
        "uc_writer.v",
        "count = 0;",
        "count = 0; psn <= cmd_psn;",
    );
    let builder = format!("{BUILDER} --test flow --no-save --json");
    assert_eq!(failures(&shell(&dir, &builder))[0].1["field"], "bth.psn");
    edit(
        &dir,
        "uc_writer.toml",
        "line_rate",
        "held_fields = true\nline_rate",
    );
    shell(&dir, &builder).success();
}

/// Whatever a description leaves out of one of our own cores, that core passes with every bin hit.
#[test]
#[ignore = "slow: make test-all"]
fn our_cores_pass_under_descriptions_that_claim_less() {
    let links = [
        (
            "--link ib --transports ud,uc,raw",
            "m_verdict s_axis_tuser m_lrh_ s_lrh_ s_bth_p_key",
        ),
        (
            "--link roce --transports uc --no-grh --vlan-tags 1",
            "s_bypass_ m_axis_tready m_eth_ s_has_vlan0",
        ),
        (
            "--link opa --transports ud --no-grh --sideband 3",
            "s_format m_format m_axis_tuser",
        ),
    ];
    for (options, lacking) in links {
        let dir = tempfile::tempdir().unwrap();
        let options = format!("--width 64 {options}");
        shell(&dir, &format!("ibforge generate --no-sim -o . {options}")).success();
        for side in ["rx", "tx"] {
            let dut = format!("ibforge conform --dut ib_{side}.v --top ib_{side} --no-save");
            let draft = shell(&dir, &format!("{dut} {options} --draft -"))
                .success()
                .text();
            let mut whole: toml::Table = draft.parse().unwrap();
            let checks = whole["unchecked"].as_array().unwrap().clone();
            let run = |description: &toml::Table| {
                write(&dir, "core.toml", &description.to_string());
                let text = shell(
                    &dir,
                    &format!("{dut} --dut-description core.toml --packets 500"),
                )
                .success()
                .text();
                assert_has(&text, &["coverage bins hit; "]);
            };
            run(&whole);
            for (index, check) in checks.iter().enumerate() {
                let mut others = checks.clone();
                others.remove(index);
                for unchecked in [others, vec![check.clone()]] {
                    whole["unchecked"] = unchecked.into();
                    run(&whole);
                }
            }

            // Its inputs get the values that the draft of a core without them would show.
            let is_lacking = |name: &str| lacking.split(' ').any(|start| name.starts_with(start));
            let mut ties = toml::Table::new();
            whole["ports"].as_table_mut().unwrap().retain(|name, _| {
                let is_gone = is_lacking(name);
                let is_input = name.starts_with("s_") != name.ends_with("_tready");
                let value = match name {
                    "s_bth_p_key" => 0xffff,
                    "s_lrh_lnh" => 2,
                    name => name.ends_with("_tready").into(),
                };
                ties.extend((is_gone && is_input).then(|| (name.into(), value.into())));
                !is_gone
            });
            whole.insert("tie".into(), ties.into());
            whole.insert("max_payload".into(), 256.into());
            (whole["unchecked"], whole["empty_payloads"]) =
                (toml::Value::Array(Vec::new()), false.into());
            run(&whole);
        }
    }
}
