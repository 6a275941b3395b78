//! `ibforge synth`. Real place and route of a board takes minutes, so scripts stand in for it here.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::support::{Run, run};

const SMALL: &str = "--width 64 --transports ud --no-grh";
const VIVADO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/synth/tests/flows/vivado.tcl");

/// Runs `ibforge synth` in `dir`, with more variables in its environment.
fn synth(dir: &TempDir, args: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
    command.arg("synth").args(args.split(' '));
    run(
        command.current_dir(dir).envs(variables.iter().copied()),
        b"",
    )
}

fn script(dir: &TempDir, name: &str, body: &str) {
    let path = dir.path().join(name);
    // Written by another process: a file that any thread of this one holds open cannot be run.
    let mut writer = Command::new("cp");
    run(
        writer.arg("/dev/stdin").arg(&path),
        format!("#!/bin/sh\n{body}\n").as_bytes(),
    )
    .success();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Builds for the ECPIX-5 with stand-ins that route at `mhz`.
fn build_at(dir: &TempDir, mhz: f64, flags: &str) -> Run {
    let report = json!({
        "fmax": {
            "core_clk": {"achieved": mhz, "constraint": 125},
            "$glbnet$board.eth_rx_clk$TRELLIS_IO_IN": {"achieved": 200, "constraint": 25},
        },
        "utilization": {"TRELLIS_COMB": {"used": 12, "available": 34}},
        "critical_paths": [{"from": "posedge core_clk", "to": "posedge core_clk", "path": [
            {"delay": 0.5, "to": {"cell": "slow_TRELLIS_FF_Q"}},
            {"delay": 8.0, "net": "slow[3]", "to": {"cell": "sum_LUT4_Z"}},
            {"delay": 0.25, "to": {"cell": "sum_TRELLIS_FF_Q_2"}},
        ]}],
    });
    script(dir, "yosys", "echo Yosys 0.70");
    script(
        dir,
        "nextpnr",
        &format!("echo 0.11 \"$@\"; echo '{report}' >nextpnr.json"),
    );
    script(dir, "ecppack", "[ $# = 1 ] || echo bits >$3");
    let tools = [
        ("YOSYS", "./yosys"),
        ("NEXTPNR", "./nextpnr"),
        ("ECPPACK", "./ecppack"),
    ];
    synth(dir, &format!("--board ecpix5 -o out{flags}"), &tools)
}

#[test]
fn area_is_a_row_for_each_chosen_core_and_the_work_is_kept() {
    let dir = tempdir().unwrap();
    let args = format!("--target xcup --core rx --json -o kept {SMALL}");
    let rows = synth(&dir, &args, &[]).success().json_lines();
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!(
        (&row["core"], &row["module"]),
        (&json!("rx"), &json!("ib_rx"))
    );
    assert!(
        row["luts"].as_u64() > Some(100) && row["lut_levels"].as_u64() > Some(1),
        "{row}"
    );
    let shares = row["submodules"].as_array().unwrap();
    assert!(
        shares.iter().any(|share| share["name"] == "icrc_inst"),
        "{row}"
    );
    let luts = shares.iter().map(|share| share["luts"].as_u64().unwrap());
    assert!(
        row["luts"].as_u64().unwrap() - luts.sum::<u64>() < 20,
        "{row}"
    );
    for file in ["ib_rx.v", "synth.ys", "yosys.log", "netlist.json"] {
        assert!(
            dir.path().join("kept/ib_rx-xcup").join(file).exists(),
            "{file}"
        );
    }
}

#[test]
fn a_missing_or_old_tool_is_named_with_its_cure() {
    let dir = tempdir().unwrap();
    synth(&dir, SMALL, &[("YOSYS", "./absent")]).refused(&["cannot run Yosys", "make tools"]);
    script(&dir, "old", "echo 'Yosys 0.23 (git sha1 7ce5011c24b)'");
    synth(&dir, SMALL, &[("YOSYS", "./old")]).refused(&["Yosys 0.23", "too old", "make tools"]);
    let args = format!("--target ecp5 {SMALL}");
    synth(&dir, &args, &[("NEXTPNR", "./absent")]).refused(&["nextpnr", "pip install"]);
}

#[test]
fn a_bitstream_exists_only_while_timing_is_met() {
    let dir = tempdir().unwrap();
    let bitstream = dir.path().join("out/ecpix5.bit");
    let text = build_at(&dir, 130.0, "").success().text();
    assert!(text.contains("64 bits at 125.00 MHz, 8.0 Gb/s"), "{text}");
    assert!(
        text.ends_with("openFPGALoader -b ecpix5 out/ecpix5.bit\n"),
        "{text}"
    );
    assert!(bitstream.exists());
    let log = fs::read_to_string(dir.path().join("out/nextpnr.log")).unwrap();
    assert!(log.contains("--um5g-85k --speed 8 --package CABGA554 --lpf ecpix5.lpf --freq 125"));
    assert!(!log.contains("--no-tmdriv"), "{log}");

    let failed = build_at(&dir, 114.29, "");
    assert_eq!(failed.code, Some(1));
    assert!(failed.stderr.contains("timing is not met at 125.00 MHz"));
    assert!(
        failed
            .text()
            .ends_with("8.50  slow[3]\n     0.25     0.00   8.75  sum\n")
    );
    assert!(!bitstream.exists());

    let row = &build_at(&dir, 114.29, " --mhz 100 --width 128 --json")
        .success()
        .json_lines()[0];
    let figures = [
        &row["width"],
        &row["clock_mhz"],
        &row["mhz"],
        &row["timing_met"],
    ];
    assert_eq!(json!(figures), json!([128, 100.0, 114.29, true]));
}

#[test]
fn each_application_has_its_own_placement() {
    for (app, flags) in [("stream", ""), ("rping", " --placer static")] {
        let dir = tempdir().unwrap();
        build_at(&dir, 130.0, &format!(" --app {app}")).success();
        let log = fs::read_to_string(dir.path().join("out/nextpnr.log")).unwrap();
        let end = format!("routed.config{flags} --no-tmdriv --timing-allow-fail");
        assert!(log.contains(&end), "{log}");
    }
}

#[test]
fn an_application_must_meet_each_of_its_clocks() {
    let dir = tempdir().unwrap();
    let text = build_at(&dir, 130.0, " --app stream").success().text();
    assert!(
        text.contains("eth_rx_clk    200.00 MHz, of 25.00 needed"),
        "{text}"
    );
    assert!(
        text.ends_with("-b ecpix5 out/ecpix5-stream.bit\n"),
        "{text}"
    );
    // That is far above the core's 25 MHz.
    assert_eq!(build_at(&dir, 124.0, " --app stream").code, Some(1));
    assert!(!dir.path().join("out/ecpix5-stream.bit").exists());
}

#[test]
fn vivado_is_run_when_it_is_there() {
    let dir = tempdir().unwrap();
    let args = format!("--board u50 -o out {SMALL}");
    let text = synth(&dir, &args, &[("VIVADO", VIVADO)]).success().text();
    assert!(
        text.contains("322.27 MHz") && text.ends_with("Bitstream: out/u50.bit\n"),
        "{text}"
    );

    let failed = synth(&dir, &args, &[("VIVADO", VIVADO), ("SLACK", "-0.5")]);
    assert_eq!(failed.code, Some(1));
    assert!(failed.text().contains("setup slack -0.5 ns") && failed.text().contains("a report by"));
    assert!(!dir.path().join("out/u50.bit").exists());
}

#[test]
#[ignore = "slow: make test-all"]
fn without_vivado_the_result_is_called_an_estimate() {
    let dir = tempdir().unwrap();
    let variables = [("VIVADO", ""), ("PATH", "/usr/bin:/bin")];
    let built = synth(&dir, &format!("--board u280 -o out {SMALL}"), &variables);
    let text = built.success().text();
    assert!(
        text.contains("only an estimate") && text.contains("\nib_top "),
        "{text}"
    );
    assert!(dir.path().join("out/build.tcl").exists());
}

#[test]
fn the_board_file_in_the_manual_works() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/boards.md");
    let manual = fs::read_to_string(manual).unwrap();
    let example = manual.split("```toml\n").nth(1).unwrap();
    let dir = tempdir().unwrap();
    fs::write(
        dir.path().join("mine.toml"),
        example.split("```").next().unwrap(),
    )
    .unwrap();
    synth(&dir, "--board mine.toml -o out --no-build", &[]).success();
    let pins = fs::read_to_string(dir.path().join("out/colorlight-i9.lpf")).unwrap();
    assert!(
        pins.contains("LOCATE COMP \"led_pass\" SITE \"L2\";"),
        "{pins}"
    );
}

#[test]
fn a_wrong_request_is_refused_before_anything_is_written() {
    let dir = tempdir().unwrap();
    for (args, complaint) in [
        ("--board arty -o out", "expected ecpix5, versa-ecp5"),
        ("--board absent.toml -o out", "absent.toml"),
        ("--board ulx3s", "--output"),
        (
            "--board ulx3s -o out --mhz 111",
            "the nearest is 112.50 MHz",
        ),
        ("--board ulx3s -o out --link roce", "plain InfiniBand"),
    ] {
        synth(&dir, args, &[]).refused(&[complaint]);
    }
    assert!(!dir.path().join("out").exists());
}
