//! The files that `ibforge generate` writes beside the Verilog, each given to the tool that it is for.

use std::fs;
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::support::{ibforge, run, tool};

fn generate(options: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let args = ["generate", "-o", dir.path().to_str().unwrap()];
    let args: Vec<_> = args.into_iter().chain(options.split(' ')).collect();
    assert_eq!(ibforge(&args, b"").success().stderr, "");
    dir
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

#[test]
fn fusesoc_lints_the_core() {
    let dir = generate("--width 64 --name nic --no-sim");
    let lint = |target: &str| {
        let mut fusesoc = tool("fusesoc")?;
        fusesoc.current_dir(&dir).env("XDG_CACHE_HOME", dir.path());
        let args = [
            "--cores-root",
            ".",
            "run",
            "--target",
            target,
            "ibforge:cores:nic",
        ];
        Some(run(fusesoc.args(args), b""))
    };
    let Some(first) = lint("lint") else { return };
    first.success();
    lint("lint_tx").unwrap().success();

    let sloppy = read(&dir, "nic_tx.v").replacen("endmodule", "wire idle;\nendmodule", 1);
    fs::write(dir.path().join("nic_tx.v"), sloppy).unwrap();
    assert_ne!(lint("lint_tx").unwrap().code, Some(0));
}

#[test]
fn the_template_connects_every_port_of_the_listed_files() {
    let dir = generate("--width 64 --sideband 3 --no-sim");
    assert_eq!(read(&dir, "ib.f"), "ib_rx.v\nib_tx.v\nib_port.v\n");
    let user = "`timescale 1ns / 1ps\nmodule user(input clk, input rst);\n`include \"ib.veo\"\nendmodule\n";
    fs::write(dir.path().join("user.v"), user).unwrap();
    // A missing pin and a wrong width are both warnings, and warnings are fatal.
    let args = [
        "--lint-only",
        "--top-module",
        "user",
        "user.v",
        "-F",
        "ib.f",
    ];
    let Some(mut verilator) = tool("verilator") else {
        return;
    };
    run(verilator.current_dir(&dir).args(args), b"").success();
    assert_eq!(read(&dir, "ib.veo").matches("_inst (").count(), 3);
}

#[test]
fn the_data_sheet_has_the_ports_and_the_latency_that_bench_measures() {
    let dir = generate("--width 64");
    let sheet = read(&dir, "ib.md");
    assert!(
        sheet.contains("| `m_axis_tdata` | output | 64 |"),
        "{sheet}"
    );
    assert!(
        sheet.contains("| `s_deth_*` | input | | `q_key` 32, `src_qp` 24 |"),
        "{sheet}"
    );

    let rows = ibforge(&["bench", "--width", "64", "--sizes", "122", "--json"], b"");
    for row in rows.success().json_lines() {
        let module = format!("ib_{}", row["direction"].as_str().unwrap());
        let section = sheet.split(&format!("## {module}")).nth(1).unwrap();
        let words = section.split("**").nth(1).unwrap().split(' ');
        let stated: Vec<u64> = words.flat_map(str::parse).collect();
        let measured = row["latency_cycles"].as_u64().unwrap();
        assert!(
            (stated[0]..=stated[stated.len() - 1]).contains(&measured),
            "{stated:?} {row}"
        );

        let diagram = read(&dir, &format!("{module}_timing.svg"));
        assert!(diagram.contains(">m_axis_tvalid<") && diagram.contains("_payload_len<"));
        assert!(section.contains(&format!("({module}_timing.svg)")));
    }

    let (cores, port) = sheet.split_once("## ib_port").unwrap();
    assert!(
        port.contains("| `m_recv_deth_*` | output | | `q_key` 32, `src_qp` 24 |"),
        "{port}"
    );
    for (way, signal) in [
        ("receiving", ">m_status_valid<"),
        ("sending", ">m_tx_axis_tlast<"),
    ] {
        let name = format!("ib_port_{way}_timing.svg");
        assert!(port.contains(&format!("({name})")) && read(&dir, &name).contains(signal));
    }
    // The sender's two stages come before the builder.
    let least = |text: &str, nth| -> u64 {
        let stated = text.split("**").nth(nth).unwrap();
        stated.split(' ').next().unwrap().parse().unwrap()
    };
    assert_eq!(least(port, 3), least(cores, 3) + 2, "{sheet}");
}

#[test]
fn the_data_sheet_speaks_only_of_what_the_core_has() {
    for (options, has, lacks) in [
        (
            "--link roce --width 64",
            "beat: 0 ok, 1 phy_error, 2 bad_keep, 4 bad_icrc, 6 bad_length, 7 bad_grh, 8 bad_tver, \
             9 bad_opcode, 18 bad_ip |",
            "vcrc lver lrh qp0 not_rdma",
        ),
        (
            "--link roce --segmented --no-grh --no-ipv4",
            "eop: 0 ok, ",
            "vcrc lver grh bad_ip",
        ),
        ("--link ib --width 64", "3 bad_vcrc", "bad_ip roce udp"),
        (
            "--link opa --width 64",
            "5 bad_lver",
            "vcrc bad_icrc bad_ip",
        ),
    ] {
        let dir = generate(&format!("{options} --transports ud --no-sim"));
        let sheet = read(&dir, "ib.md").to_lowercase();
        let (_, tables) = sheet.split_once("\n## ").unwrap();
        let tables = tables.split("\n## ib_port").next().unwrap();
        assert!(tables.contains(has), "{options}: {tables}");
        for word in lacks.split(' ') {
            assert!(!tables.contains(word), "{options}: {word}");
        }
    }
}

#[test]
fn without_verilator_all_but_the_timing_is_written() {
    let dir = tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
    command
        .args(["generate", "--width", "64", "-o"])
        .arg(dir.path());
    let outcome = run(command.env("VERILATOR", "./absent"), b"").success();
    assert!(outcome.stderr.contains("the data sheet has no timing"));
    assert!(read(&dir, "ib.md").contains("not simulated"));
    assert!(read(&dir, "ib_ooc.xdc").contains("create_clock -name clk -period 3.103"));
}
