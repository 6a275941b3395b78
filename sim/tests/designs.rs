//! Other people's Verilog: its files, and the ways in which it can end a simulation.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ibforge_sim::{Design, Error};

fn stopping() -> Design {
    Design::new("stopping", include_str!("stopping.sv")).traced(true)
}

#[test]
fn a_design_that_stops_or_spins_is_a_violation_with_its_own_message() {
    let model = stopping().build().unwrap();
    let start = |fault| {
        let mut sim = model.start(1, None).unwrap();
        sim.step().unwrap();
        sim.set(sim.signal("fault").unwrap(), fault);
        sim.set(sim.signal("x").unwrap(), 7);
        sim
    };
    for (fault, place, words) in [
        (1, "stopping.v:4", "x is 7"),
        (2, "stopping.v:5", "'assert' failed."),
        (3, "stopping.v:6", "an error"),
        (4, "stopping.v:7", "a fatal end"),
        (5, "stopping.v:8", "the design called $stop"),
        (6, "stopping.v:9", "the design called $finish"),
        (7, "hang", "no time passes"),
        (8, "stopping.v:12", "switched on"),
        (9, "stopping.v:19", "a property"),
    ] {
        let mut sim = start(fault);
        let Err(Error::Violation { cycle: 1, what }) = sim.step() else {
            panic!("fault {fault} is no violation in cycle 1");
        };
        assert!(what.contains(place) && what.ends_with(words), "{what}");
        sim.set(sim.signal("fault").unwrap(), 0);
        assert!(sim.step().is_err(), "fault {fault} was forgotten");
    }
    for harmless in 10..=13 {
        start(harmless).step().unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_no_fault_of_the_design() {
    let dir = tempfile::tempdir().unwrap();
    let waves = dir.path().join("full.vcd");
    symlink("/dev/full", &waves).unwrap();
    let sim = stopping().build().unwrap().start(1, Some(&waves));
    let Err(Error::Io { path, cause }) = sim.and_then(|mut sim| sim.step()) else {
        panic!("one cycle of waves was lost in silence");
    };
    assert_eq!(
        (path, cause.kind()),
        (waves, std::io::ErrorKind::StorageFull)
    );
}

fn write(dir: &Path, name: &str, text: &str) -> PathBuf {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

fn from_paths(paths: &[&PathBuf]) -> Result<Design, Error> {
    let files = paths
        .iter()
        .map(|path| (path.as_path(), fs::read_to_string(path).unwrap()));
    Design::from_paths("top", files.collect(), &ibforge_sim::Switches::default())
}

fn output(design: &Design) -> u128 {
    let mut sim = design.build().unwrap().start(1, None).unwrap();
    sim.step().unwrap();
    sim.get(sim.signal("y").unwrap())
}

#[test]
fn a_change_to_an_included_file_makes_a_new_model() {
    let dir = tempfile::tempdir().unwrap();
    let verilog = format!(
        "module top(input clk, output [7:0] y); assign y =\n`include \"{}/k.vh\"\n; endmodule",
        dir.path().display()
    );
    for value in [3, 4] {
        write(dir.path(), "k.vh", &value.to_string());
        assert_eq!(output(&Design::new("top", &verilog)), value);
    }
}

#[test]
fn each_source_includes_from_its_own_folder() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("my $HOME's rtl");
    let part = |name: &str| {
        format!("module {name}(output [3:0] y); assign y =\n`include \"inc/k.vh\"\n; endmodule")
    };
    let (a, b) = (
        write(&dir, "a/u.v", &part("a")),
        write(&dir, "b/u.v", &part("b")),
    );
    write(&dir, "a/inc/k.vh", "\u{feff}1");
    write(&dir, "b/inc/k.vh", "`include \"../../two.vh\"");
    let two = write(&dir, "two.vh", "2");
    let given = write(&dir, "elsewhere/given.vh", "`define BITS 8");
    let waiver = write(&dir, "lint.vlt", "`verilator_config\nlint_off -rule WIDTH");
    let top = "`include \"given.vh\"
        module top(input clk, output [`BITS-1:0] y); a a(y[7:4]); b b(y[3:0]); endmodule";
    let top = write(&dir, "$HOME.v", top);
    let files = [&waiver, &top, &a, &b, &given];

    let design = from_paths(&files).unwrap();
    assert_eq!(output(&design), 0x12);
    assert!(
        design
            .included()
            .any(|path| *path == two.canonicalize().unwrap())
    );

    write(&dir, "b/u.v", &format!("{}\nassign = ;", part("b")));
    let changed = from_paths(&files).unwrap();
    assert_ne!(changed.fingerprint(), design.fingerprint());
    let error = changed.build().err().unwrap().to_string();
    assert!(error.contains(" b/u.v:4"), "{error}");

    fs::remove_dir_all(dir.join("a/inc")).unwrap();
    let error = from_paths(&files).unwrap_err().to_string();
    assert!(
        error.contains(" a/u.v:2") && error.contains("inc/k.vh"),
        "{error}"
    );
}
