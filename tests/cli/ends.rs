//! A command's exit status is true, whatever becomes of its input and its output.

use std::process::{Command, Stdio};
use std::{fs, io};

use tempfile::tempdir;

use crate::conform::SMALL;
use crate::files::shell;
use crate::support::ibforge;

/// The writing end of a pipe whose reader has left.
fn closed() -> Stdio {
    io::pipe().unwrap().1.into()
}

/// The exit status when nobody reads standard output or standard error.
pub fn unheard(args: &[&str], environment: &[(&str, &str)]) -> Option<i32> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
    command.args(args).envs(environment.iter().copied());
    command
        .stdout(closed())
        .stderr(closed())
        .status()
        .unwrap()
        .code()
}

#[test]
fn closed_streams_change_no_exit_status() {
    assert_eq!(unheard(&["doctor"], &[("VERILATOR", "./absent")]), Some(1));
    assert_eq!(unheard(&["decode", "absent.pcap"], &[]), Some(2));
    assert_eq!(
        unheard(&["build", "/dev/null", "-o", "/dev/null"], &[]),
        Some(0)
    );
    assert_eq!(unheard(&["completions", "bash"], &[]), Some(0));
    assert_eq!(unheard(&["sim", "--width", "64"], &[]), Some(0));
}

#[test]
fn a_simulation_that_its_reader_cuts_short_is_no_pass() {
    let dir = tempdir().unwrap();
    let endless = "yes '{\"bth\":{}}' | ibforge build - -o -";
    let line = format!("{endless} | (ibforge sim - --width 64; echo $? >&2) | head -n 1");
    let said = shell(&dir, &line).success().stderr;
    assert!(said.ends_with("were not simulated\n2\n"), "{said}");
}

#[test]
fn a_run_of_nothing_is_no_pass() {
    let dir = tempdir().unwrap();
    fs::write(
        dir.path().join("port.toml"),
        include_str!("../../examples/port/lid4.toml"),
    )
    .unwrap();
    let captures = r#"echo '{"bth":{}}' | ibforge build - -o one.pcap
        echo '{"frame":"00020004000700011140ffff","wire_len":30}' | ibforge build - -o snapped.pcap
        ibforge build /dev/null -o empty.pcap"#;
    shell(&dir, captures).success();
    for port in ["", "--port port.toml"] {
        for (capture, why) in [
            (
                "one.pcap --range 2-9",
                "after the last packet, which is number 1",
            ),
            ("one.pcap --range 0", "no packet has a number in --range"),
            ("empty.pcap --json", "has no packets"),
            ("snapped.pcap", "each packet is snapped"),
        ] {
            let run = shell(&dir, &format!("ibforge sim {capture} --width 64 {port}"));
            assert!(!run.refused(&["nothing ran", why]).text().contains("agrees"));
        }
    }
    for flags in ["", "--export out", "--shard 1/2"] {
        let line = format!("ibforge conform --test random --packets 0 {flags}");
        shell(&dir, &line).refused(&["nothing ran"]);
    }
    let mut saved: serde_json::Value =
        serde_json::from_str(include_str!("../data/saved-failure-0.1.json")).unwrap();
    saved["packets"] = serde_json::json!([]);
    fs::write(dir.path().join("saved.json"), saved.to_string()).unwrap();
    shell(&dir, "ibforge conform --replay saved.json").refused(&["no packets"]);

    // A spare shard does not spoil its run, but does not say PASS.
    let spare = shell(
        &dir,
        &format!("ibforge conform {SMALL} --test rx.pad --shard 9/9"),
    );
    assert!(
        spare
            .success()
            .text()
            .lines()
            .last()
            .unwrap()
            .starts_with("Nothing ran")
    );
}

#[test]
fn a_full_disk_under_the_waves_is_named() {
    let dir = tempdir().unwrap();
    std::os::unix::fs::symlink("/dev/full", dir.path().join("w.tx.vcd")).unwrap();
    let sim = "ibforge sim --width 64 --transports cnp --no-grh --waves";
    let run = shell(&dir, &format!("{sim} w.vcd")).refused(&["w.tx.vcd: No space left"]);
    assert!(!run.stderr.contains("disagree"));

    shell(&dir, &format!("trap '' XFSZ; ulimit -f 8; {sim} cut.vcd"))
        .refused(&["cut.vcd: File too large"]);
    assert!(!dir.path().join("cut.vcd").exists());
}

#[test]
fn endless_and_overlong_input_is_refused_in_a_few_words() {
    for flags in ["--merge", "--replay", "--top u --dut"] {
        let args = format!("conform {flags} /dev/zero");
        ibforge(&args.split(' ').collect::<Vec<_>>(), b"").refused(&["/dev/zero", "limit of"]);
    }
    let (dir, long) = (tempdir().unwrap(), "x".repeat(400_000));
    for (flags, text) in [
        ("--merge", format!("{{\"kind\":\"{long}\"}}")),
        ("--replay", format!("{{\"side\":\"{long}\"}}")),
        (
            "--top u --dut",
            format!("module u; assign = /* {long} */; endmodule"),
        ),
    ] {
        fs::write(dir.path().join("long"), text).unwrap();
        let run = shell(&dir, &format!("ibforge conform {flags} long")).refused(&["long"]);
        assert!(run.stderr.len() < 3000, "{flags}: {}", run.stderr.len());
    }
}
