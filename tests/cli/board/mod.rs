//! `synth --board --app`: the Verilog of a bitstream, simulated from its pins.

mod engine;
mod mac;

use std::fs;
use std::path::Path;
use std::process::Command;

use ibforge_sim::Model;
use ibforge_synth::board::Board as BoardFile;
use ibforge_testbench::board::{Board, Status, compile};
use tempfile::{TempDir, tempdir};

use crate::support::{Run, run, tool};

/// A fast UART and a short reset keep the runs short.
const BAUD: u32 = 1_302_000;
const RESET_US: u64 = 40;

fn synth(dir: &Path, flags: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
    let command = command
        .current_dir(dir)
        .args(["synth", "--no-build", "-o", "out"]);
    run(command.args(flags.split(' ')), b"")
}

/// The files for the ECPIX-5, with `more` keys in its table `[ethernet]`.
fn generate(app: &str, more: &str) -> TempDir {
    let (dir, file) = (
        tempdir().unwrap(),
        BoardFile::built_in_file("ecpix5").unwrap(),
    );
    let file = format!("baud = {BAUD}\n{file}phy_reset_us = {RESET_US}\n{more}");
    fs::write(dir.path().join("board.toml"), file).unwrap();
    synth(dir.path(), &format!("--board board.toml --app {app}")).success();
    dir
}

fn compiled(dir: &TempDir) -> Model {
    let files = fs::read_dir(dir.path().join("out")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let names = names.filter(|name| name.ends_with('v'));
    let read = |name: String| {
        let text = fs::read_to_string(dir.path().join("out").join(&name)).unwrap();
        (name, text)
    };
    compile("ib", names.map(read).collect()).unwrap()
}

/// A line whose counters were taken from now on.
fn status(board: &mut Board) -> Status {
    board.status();
    let lines = (0..400_000).filter_map(|_| {
        board.step().unwrap();
        board.status()
    });
    { lines }.nth(1).expect("a line on the UART")
}

#[test]
fn the_engine_is_as_small_as_its_port_file_allows() {
    let dir = tempdir().unwrap();
    let options = |port: &str| {
        fs::write(
            dir.path().join("port.toml"),
            format!("[port]\nmac = '02:00:00:00:00:07'\n{port}"),
        )
        .unwrap();
        let run = synth(
            dir.path(),
            "--board versa-ecp5 --app rping --port port.toml --json",
        );
        run.success().json_lines()[0]["options"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let plain = options("gids = ['10.0.0.7']");
    assert!(
        plain.contains("--no-ipv6") && plain.contains("--qps 2 --gids 1 "),
        "{plain}"
    );
    let setup = fs::read_to_string(dir.path().join("out/ib_rdma_setup.v")).unwrap();
    assert!(setup.contains("0a000007"), "{setup}");
    let qps = "[[qp]]\nnumber = 16\ntransport = 'ud'\n[[qp]]\nnumber = 20\ntransport = 'ud'";
    let larger = options(&format!("gids = ['10.0.0.7', 'fd00::7']\n{qps}"));
    assert!(
        !larger.contains("--no-ip") && larger.contains("--qps 8 --gids 2 "),
        "{larger}"
    );
}

#[test]
fn what_cannot_be_built_is_refused() {
    let dir = tempdir().unwrap();
    let small = BoardFile::built_in_file("colorlight-i9")
        .unwrap()
        .replace("45F", "25F");
    fs::write(dir.path().join("i5.toml"), small).unwrap();
    fs::write(dir.path().join("ib.toml"), "[port]\nlid = 4").unwrap();
    for (flags, complaint) in [
        ("--board ulx3s --app rping", "ulx3s has no eth_ pins"),
        ("--board i5.toml --app rping", "does not fit a LFE5U-25F"),
        ("--board ecpix5 --app rping --mhz 30", "its clock is one of"),
        (
            "--board ecpix5 --app rping --port ib.toml",
            "ib.toml: line 2",
        ),
        ("--board ecpix5 --app rping --sideband 4", "--sideband 0"),
        (
            "--board ecpix5 --app stream --services none",
            "needs the service cm",
        ),
        ("--board ecpix5 --port ib.toml", "--app"),
        ("--app rping", "--board"),
    ] {
        synth(dir.path(), flags).refused(&[complaint]);
    }
    assert!(!dir.path().join("out").exists());
}

#[test]
fn somebody_elses_phy_passes_frames_both_ways() {
    let dir = generate("rping", "");
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/cocotb/test_mac.py");
    let Some(mut python) = tool("python") else {
        return;
    };
    let log = run(python.arg(example).arg(dir.path().join("out")), b"")
        .success()
        .text();
    assert!(log.contains("TESTS=1 PASS=1"), "{log}");
}
