//! No command loses a file of its user's, or leaves one of its own behind.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::{TempDir, tempdir};

use crate::conform::SMALL;
use crate::support::{Run, packet_bytes, run};

const RECORD: &str = "{\"bth\":{}}\n";

fn command(dir: &TempDir, line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &line.replace("ibforge ", "\"$0\" "),
        env!("CARGO_BIN_EXE_ibforge"),
    ]);
    command.current_dir(dir);
    command
}

/// Runs a line of shell in `dir`.
pub fn shell(dir: &TempDir, line: &str) -> Run {
    run(&mut command(dir, line), b"")
}

fn names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = entries
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn copies(dir: &TempDir) -> String {
    shell(dir, "find . -name '*.edited*' | sort")
        .success()
        .text()
}

fn append(dir: &TempDir, name: &str, text: &str) -> Vec<u8> {
    let path = dir.path().join(name);
    let bytes = [&fs::read(&path).unwrap(), text.as_bytes()].concat();
    fs::write(path, &bytes).unwrap();
    bytes
}

/// Has records, a capture and links to it, a configuration, a port file and some Verilog.
fn folder_of_inputs() -> TempDir {
    let dir = tempdir().unwrap();
    for (name, text) in [
        ("r.jsonl", RECORD),
        ("core.toml", "width = 64\n"),
        ("port.toml", include_str!("../../examples/port/lid4.toml")),
        ("u.v", "`include \"k.vh\"\n"),
        ("k.vh", "// k\n"),
        ("saved.json", include_str!("../data/saved-failure-0.1.json")),
        ("u50.xdc", include_str!("../../synth/boards/u50.toml")),
    ] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let links = "ln c.pcap hard.vcd && ln -s c.pcap soft.vcd && ln -s c.pcap w.tx.vcd
        ln -s new.xml dangling && ln -s . here && ln core.toml ib.f && ln port.toml ib.veo
        mkdir ib_rx-xcup && ln core.toml ib_rx-xcup/yosys.log && ln core.toml ib_tx_bench.v";
    shell(
        &dir,
        &format!("set -e; ibforge build r.jsonl -o c.pcap; {links}"),
    )
    .success();
    dir
}

#[test]
fn no_output_is_written_over_an_input_or_another_output() {
    let dir = folder_of_inputs();
    let state = || {
        shell(&dir, "find . -type f | sort | xargs cksum")
            .success()
            .text()
    };
    let before = state();
    for (line, words) in [
        (
            "sim c.pcap --waves c.pcap",
            "--waves c.pcap would write over the input c.pcap",
        ),
        ("sim c.pcap --waves hard.vcd", "over the input c.pcap"),
        ("sim c.pcap --waves soft.vcd", "over the input c.pcap"),
        (
            "sim c.pcap --waves w.vcd",
            "w.tx.vcd would write over the input c.pcap",
        ),
        ("sim - --waves here/c.pcap <c.pcap", "over standard input"),
        ("sim c.pcap >>c.pcap", "standard output would write over"),
        ("sim --waves c.pcap", "c.pcap, which is not a VCD file"),
        ("sim --port port.toml --waves port.toml", "over the input"),
        ("build r.jsonl -o r.jsonl", "-o r.jsonl would write over"),
        ("build - -o r.jsonl <r.jsonl", "over standard input"),
        (
            "build r.jsonl -o core.toml --config core.toml",
            "over the input",
        ),
        (
            "build r.jsonl --rtl -o new --waves here/new",
            "are the same file",
        ),
        (
            "build r.jsonl --rtl -o new --waves c.pcap",
            "not a VCD file",
        ),
        ("bench --config core.toml --svg core.toml", "over the input"),
        ("bench --svg missing/chart.svg", "--svg missing/chart.svg: "),
        (
            "conform --junit new.xml --html dangling",
            "are the same file",
        ),
        ("conform --junit - --html -", "are the same file"),
        ("conform --junit here", "--junit here is a folder"),
        ("conform --merge r.jsonl --html r.jsonl", "over the input"),
        (
            "conform --dut u.v --top u --junit u.v",
            "over the input u.v",
        ),
        (
            "conform --dut u.v --top u --junit k.vh",
            "--junit k.vh would write over",
        ),
        (
            "conform --replay saved.json --waves saved.json",
            "over the input",
        ),
        ("conform --junit new --failures new", "are the same file"),
        (
            "conform --failures . --html rx.pad.json",
            "are the same file",
        ),
        (
            "conform --failures c.pcap --junit new.xml",
            "c.pcap is not a folder",
        ),
        ("conform --failures c.pcap/below", "c.pcap is not a folder"),
        (
            "conform --config core.toml --export .",
            "over the input core.toml",
        ),
        (
            "generate --no-sim --config core.toml -o .",
            "over the input core.toml",
        ),
        (
            "generate --no-sim --width 64 --port port.toml -o .",
            "over the input port.toml",
        ),
        (
            "synth --board u50.xdc --width 64 --no-build -o .",
            "over the input u50.xdc",
        ),
        ("synth --config core.toml -o .", "over the input core.toml"),
    ] {
        shell(&dir, &format!("ibforge {line}")).refused(&[words]);
        assert_eq!(state(), before, "{line}");
    }
}

#[test]
fn a_failure_earlier_in_a_pipe_leaves_the_old_capture() {
    let dir = folder_of_inputs();
    let packets = || packet_bytes(&fs::read(dir.path().join("c.pcap")).unwrap()).len();
    for rtl in ["", "--rtl"] {
        let pipe = format!("ibforge decode --json absent.pcap | ibforge build - -o c.pcap {rtl}");
        shell(&dir, &pipe).refused(&["no records", "c.pcap is left as it was"]);
        assert_eq!(packets(), 1);
    }
    shell(&dir, "cat r.jsonl r.jsonl | ibforge build - -o c.pcap").success();
    assert_eq!(packets(), 2);
}

#[test]
fn reports_go_through_links_and_waves_replace_waves() {
    let dir = tempdir().unwrap();
    symlink("real.xml", dir.path().join("link.xml")).unwrap();
    let pad = format!("ibforge conform {SMALL} --test rx.pad --junit link.xml --html /dev/null");
    let sim = "ibforge sim --width 64 --transports cnp --no-grh --waves w.vcd";
    shell(&dir, &format!("{pad} && {sim} && {sim}")).success();
    assert_eq!(
        names(dir.path()),
        ["link.xml", "real.xml", "w.tx.vcd", "w.vcd"]
    );
}

#[test]
fn an_edited_file_is_kept_by_every_command_that_generates() {
    for (line, file) in [
        ("generate --no-sim --width 64 -o out", "out/ib_rx.v"),
        ("generate --no-sim --width 64 -o out", "out/ib_ooc.xdc"),
        (
            "conform --width 64 --test rx.pad --export out",
            "out/ib_rx_bench.v",
        ),
        (
            "conform --width 64 --test rx.pad --export out",
            "out/rx/pad.in.hex",
        ),
        ("synth --board ecpix5 --no-build -o out", "out/ecpix5.lpf"),
    ] {
        let dir = tempdir().unwrap();
        let again = || {
            shell(&dir, &format!("ibforge {line} --transports ud"))
                .success()
                .stderr
        };
        let read = |name: &str| fs::read(dir.path().join(name)).unwrap();
        assert_eq!(again(), "");
        let fresh = read(file);
        let edits = ["edited", "edited2"].map(|ending| {
            let (copy, edit) = (format!("{file}.{ending}"), append(&dir, file, ending));
            assert!(again().contains(&format!("kept as {copy}\n")), "{line}");
            (copy, edit)
        });
        assert_eq!((again(), read(file)), (String::new(), fresh));
        assert!(edits.iter().all(|(copy, edit)| read(copy) == *edit));
        assert_eq!(copies(&dir).lines().count(), 2);
    }
}

#[test]
fn a_build_script_keeps_edits_too() {
    let (dir, mut config) = (tempdir().unwrap(), ibforge_hdl::Config::default());
    config.width = 64;
    ibforge_hdl::generate(&config, dir.path()).unwrap();
    let edit = append(&dir, "ib_tx.v", "// mine\n");
    config.sideband = 4;
    ibforge_hdl::generate(&config, dir.path()).unwrap();
    assert_eq!(copies(&dir), "./ib_tx.v.edited\n");
    assert_eq!(fs::read(dir.path().join("ib_tx.v.edited")).unwrap(), edit);

    append(&dir, "ib_rx.v", "// mine\n");
    let as_cargo_does = "OUT_DIR=. NUM_JOBS=1 ibforge generate --no-sim --width 64 -o .";
    let said = shell(&dir, as_cargo_does).success().text();
    assert!(
        said.starts_with("cargo:warning=./ib_rx.v may hold your edits"),
        "{said}"
    );
}

#[test]
fn untouched_files_are_replaced_and_stale_ones_are_named() {
    let dir = tempdir().unwrap();
    let generate = |flags| {
        shell(
            &dir,
            &format!("ibforge generate --no-sim --width 64 -o . {flags}"),
        )
    };
    for change in ["", "rm .ibforge-files.json", "sed -i 's/$/\\r/' ib_rx.v"] {
        assert_eq!(generate("--transports ud").success().stderr, "");
        shell(&dir, change).success();
        let warning = generate("--transports ud --link opa").success().stderr;
        let stale = "ib_port.v, ib_port_regs.h, ib_port_regs.md, ib_port_regs.rdl\n";
        assert!(
            warning.ends_with(&format!("other options: {stale}")),
            "{warning}"
        );
        assert_eq!(copies(&dir), "", "{change}");
    }
    assert_eq!(
        generate("--transports ud --name other").success().stderr,
        ""
    );
}

#[test]
fn a_file_of_the_first_release_is_known_without_a_list() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("ib.f"), "ib_rx.v\nib_tx.v\nib_port.v\n").unwrap();
    fs::write(dir.path().join("ib.md"), "My own notes\n").unwrap();
    shell(&dir, "ibforge generate --no-sim --width 64 --link opa -o .").success();
    assert_eq!(copies(&dir), "./ib.md.edited\n");
}

#[test]
fn the_written_configuration_can_be_edited_and_read_back() {
    let dir = tempdir().unwrap();
    shell(
        &dir,
        "ibforge generate --no-sim --width 128 --transports ud -o .",
    )
    .success();
    shell(
        &dir,
        "sed -i 's/width = 128/width = 64 # mine/' ib_config.toml",
    )
    .success();
    let again = shell(
        &dir,
        "ibforge generate --no-sim --config ib_config.toml -o .",
    );
    assert_eq!(again.success().stderr, "");
    shell(
        &dir,
        "grep mine ib_config.toml && grep -e '--width 64' ib_rx.v",
    )
    .success();
}

#[test]
fn a_signal_takes_the_temporary_files_and_the_compiler_along() {
    // Its child tells standard error, as descriptor 3, that it runs and whether it outlived us.
    let compiler = "#!/bin/sh
        [ \"$1\" = --version ] && exit
        sh -c 'echo compiling; sleep 60; echo survived' >&3\n";
    for (signal, number) in [("INT", 2), ("TERM", 15)] {
        let dir = tempdir().unwrap();
        let path = dir.path().join("cxx");
        fs::write(&path, compiler).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        // A hangup stays ignored, as under `nohup`.
        let line = "trap '' HUP
            exec env --default-signal=INT ibforge build - --rtl -o c.pcap --width 64 3>&2";
        let mut build = command(&dir, line);
        build.env("CXX", path).env("IBFORGE_CACHE", "cache");
        let mut build = build
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        build
            .stdin
            .as_mut()
            .unwrap()
            .write_all(RECORD.as_bytes())
            .unwrap();
        let mut said = BufReader::new(build.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap);
        assert_eq!(said.next().unwrap(), "compiling");
        assert_eq!(names(dir.path()).len(), 3);

        shell(
            &dir,
            &format!("kill -HUP {0}; kill -{signal} {0}", build.id()),
        )
        .success();
        assert_eq!(build.wait().unwrap().signal(), Some(number));
        assert!(said.all(|line| line != "survived"));
        assert_eq!(names(dir.path()), ["cache", "cxx"]);
        let cached = names(&dir.path().join("cache"));
        assert!(
            !cached.iter().any(|name| name.contains("draft")),
            "{cached:?}"
        );
    }
}
