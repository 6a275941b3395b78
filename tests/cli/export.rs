//! `ibforge conform --export`: its files, its bench in Icarus and in Verilator, and the cocotb example.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::conform::{SMALL, conform};
use crate::support::{Run, ibforge, packet_bytes, run, tool};

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

fn export_to(dir: &Path, flags: &str) -> Run {
    conform(flags, &["--export", dir.to_str().unwrap()])
}

struct Export(TempDir);

impl Export {
    fn new(flags: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        export_to(dir.path(), flags).success();
        Self(dir)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn run(&self, command: &mut Command) -> Run {
        run(command.current_dir(self.0.path()), b"")
    }

    fn compile(&self, core: &str) -> Option<()> {
        let sources = format!("-g2005 -Wall -o bench ib_{core}_bench.v ib_{core}.v");
        let compiled = self.run(tool("iverilog")?.args(words(&sources))).success();
        assert_eq!(compiled.stderr, "");
        Some(())
    }

    fn simulate(&self, plusargs: &str) -> Run {
        self.run(Command::new("vvp").arg("bench").args(words(plusargs)))
    }

    #[track_caller]
    fn passes(&self, plusargs: &str, packets: usize) {
        let text = self.simulate(plusargs).success().text();
        let summary = format!("PASS: 1 tests, {packets} packets");
        assert!(text.contains(&summary), "{plusargs}: {text}");
    }

    #[track_caller]
    fn fails(&self, plusargs: &str, complaint: &str) {
        let run = self.simulate(plusargs);
        let text = run.text();
        assert!(text.contains(complaint), "{complaint} in {text}");
        assert!(run.code == Some(1) && !text.contains("PASS"), "{text}");
    }

    /// Replaces the first `old` in a file.
    fn edit(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{old} in {name}");
        fs::write(self.path(name), text.replacen(old, new, 1)).unwrap();
    }
}

macro_rules! passes_in_icarus {
    ($($(#[$attribute:meta])* $name:ident: $flags:expr,)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            let export = Export::new(&format!("{} --test random --packets 520", $flags));
            for core in ["rx", "tx"] {
                let Some(()) = export.compile(core) else { return };
                // The first 500 packets are at full rate, and the next ones have pauses.
                export.passes("+from=485 +to=514", 30);
                export.passes("+from=498 +to=507 +x_inputs", 10);
                // What is still X depends on the first packets.
                for first in [5, 13, 25] {
                    export.passes(&format!("+from={first} +to={}", first + 1), 2);
                }
            }
        }
    )*};
}

passes_in_icarus! {
    #[ignore = "slow: make test-all"]
    infiniband_512: "--width 512",
    infiniband_64: "--width 64",
    roce_64: "--width 64 --link roce --sideband 5",
    omni_path_128: "--width 128 --link opa",
    segmented_512: "--segmented --sideband 3",
}

#[test]
fn the_bench_names_each_kind_of_fault() {
    let parser_faults = [
        (
            "assign m_bth_psn = ",
            "24'h8 ^ ",
            "packet 1 (record 1): m_bth_psn is",
        ),
        (
            "assign m_verdict = ",
            "5'h3 | ",
            "m_verdict is 03, expected 00",
        ),
        ("assign m_axis_tdata = ", "64'h100 ^ ", "byte 1 is"),
        ("assign m_axis_tkeep = ", "8'hfd & ", "tkeep has a hole"),
        (
            "assign m_axis_tlast = ",
            "~m_axis_tready ^ ",
            "changed or withdrawn",
        ),
        ("assign m_axis_tvalid = ", "1'b0 & ", "nothing has moved"),
        (
            "assign s_axis_tready = ",
            "~out_used[0] & ",
            "s_axis_tready fell",
        ),
        ("out_valid <= ", "1'bx | ", "tvalid is X after reset"),
    ];
    let builder_faults = [
        (
            "assign m_axis_tuser = ",
            "~",
            "m_axis_tuser is 1, expected 0",
        ),
        ("assign m_sideband = ", "9'h100 ^ ", "m_sideband is"),
        ("assign has_room = ", "~out_used[2] & ", "the output paused"),
    ];
    let export = Export::new(&format!("{SMALL} --test pad,flow"));
    for (core, faults) in [("rx", &parser_faults[..]), ("tx", &builder_faults)] {
        let file = format!("ib_{core}.v");
        for (place, fault, complaint) in faults {
            let faulty = format!("{place}{fault}");
            export.edit(&file, place, &faulty);
            let Some(()) = export.compile(core) else {
                return;
            };
            export.fails("+test=pad", complaint);
            export.edit(&file, &faulty, place);
        }
    }
}

#[test]
fn an_x_in_a_masked_lane_fails_unless_it_is_allowed() {
    let export = Export::new(&format!("{SMALL} --test rx.pad"));
    let unknown = "assign m_axis_tdata = {m_axis_tkeep[7] ? 8'h0 : 8'hx, 56'h0} ^ ";
    export.edit("ib_rx.v", "assign m_axis_tdata = ", unknown);
    let Some(()) = export.compile("rx") else {
        return;
    };
    export.fails("", "m_axis_tdata has an X in a valid beat");
    export.passes("+x_allowed +to=5", 20);
}

#[test]
fn the_bench_does_not_pass_without_its_packets() {
    let export = Export::new(&format!("{SMALL} --test tx.pad"));
    let Some(()) = export.compile("tx") else {
        return;
    };
    export.fails("+test=padd", "no packet was checked");
    export.fails("+folder=elsewhere", "missing or cut short");
    let path = export.path("tx/pad.out.hex");
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, &text[..=text[..text.len() / 2].rfind('\n').unwrap()]).unwrap();
    export.fails("", "missing or cut short");
}

#[test]
#[ignore = "slow: make test-all"]
fn every_test_of_a_builder_passes_on_the_bench_in_verilator() {
    let roce = "--link roce --no-ipv6 --vlan-tags 0";
    let export = Export::new(&format!("{SMALL} {roce} --test tx --name mine"));
    let Some(mut verilator) = tool("verilator") else {
        return;
    };
    let flags = "--binary -MAKEFLAGS OPT_FAST=-O0 -o bench mine_tx_bench.v mine_tx.v";
    export.run(verilator.args(words(flags))).success();
    let mut bench = Command::new(export.path("obj_dir/bench"));
    let text = export.run(&mut bench).success().text();
    for line in [
        "pass reset",
        "pass bypass",
        "pass keep_holes",
        "PASS: 16 tests",
    ] {
        assert!(text.contains(line), "{line} in {text}");
    }
}

#[test]
fn captures_and_records_hold_the_same_packets() {
    for link in ["ib", "roce", "opa"] {
        let tests = "cut,too_long,phy_error,verdicts,field_bits,size_limits";
        let export = Export::new(&format!("--link {link} --test {tests}"));
        let files = ["rx", "tx"].map(|core| fs::read_dir(export.path(core)).unwrap());
        let files = files.into_iter().flatten().map(|file| file.unwrap().path());
        let captures: Vec<_> = files
            .filter(|path| path.extension().unwrap() == "pcap")
            .collect();
        assert_eq!(captures.len(), 7);
        for capture in captures {
            let records = fs::read_to_string(capture.with_extension("jsonl")).unwrap();
            let decoded = ibforge(&["decode", "--json", capture.to_str().unwrap()], b"")
                .success()
                .text();
            assert_eq!(
                packet_bytes(&fs::read(&capture).unwrap()).len(),
                records.lines().count()
            );
            for (decoded, record) in decoded.lines().zip(records.lines()) {
                assert_eq!(decoded, record, "{}", capture.display());
            }
        }
    }
}

#[test]
fn the_cocotb_example_passes_and_can_fail() {
    let export = Export::new("--width 128 --test random --packets 25");
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/cocotb/test_cores.py");
    let cocotb = || Some(export.run(tool("python")?.arg(&example).arg(".")));
    let Some(sound) = cocotb() else { return };
    assert_eq!(sound.success().text().matches("TESTS=2 PASS=2").count(), 2);

    export.edit("ib_rx.v", "assign m_bth_psn = ", "assign m_bth_psn = ~");
    export.edit(
        "ib_tx.v",
        "assign m_axis_tdata = ",
        "assign m_axis_tdata = ~",
    );
    let broken = cocotb().unwrap();
    assert_eq!(broken.code, Some(1));
    assert_eq!(broken.text().matches("TESTS=2 PASS=0").count(), 2);
}

#[test]
fn what_cannot_be_exported_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("file");
    fs::write(&file, "").unwrap();
    export_to(&file, "--test pad").refused(&[file.to_str().unwrap()]);
    export_to(dir.path(), "--test padd").refused(&["no test `padd`"]);
    export_to(dir.path(), "--packets 100001").refused(&["at most 100000"]);
    export_to(dir.path(), "--test random --packets 0").refused(&["no packet"]);
    export_to(dir.path(), "--shard 1/2").refused(&["--shard"]);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}
