//! `ibforge conform`: the cores pass it, and broken ones fail it with a useful report.

use std::fs;
use std::path::Path;

use ibforge_hdl::{Config, Core, Direction};
use serde_json::Value;

use crate::ends::unheard;
use crate::files::shell;
use crate::support::{Run, ibforge, packet_bytes};

/// A core that compiles quickly.
pub const SMALL: &str = "--width 64 --transports ud --no-grh --sideband 9";

pub fn conform(flags: &str, more: &[&str]) -> Run {
    let flags: Vec<_> = flags.split_whitespace().collect();
    ibforge(&[&["conform"], &flags[..], more].concat(), b"")
}

fn of_kind(run: &Run, kind: &str) -> Vec<Value> {
    let mut lines = run.json_lines();
    lines.retain(|line| line["kind"] == kind);
    lines
}

macro_rules! passes {
    ($($(#[$attribute:meta])* $name:ident: $flags:expr,)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            let text = conform($flags, &["--no-save", "--packets", "1000"]).success().text();
            assert!(text.trim_end().ends_with("coverage bins hit"), "{text}");
        }
    )*};
}

passes! {
    infiniband_64: "--width 64",
    infiniband_128: "--width 128",
    #[ignore = "slow: make test-all"]
    infiniband_256: "--width 256",
    infiniband_512: "--width 512",
    #[ignore = "slow: make test-all"]
    infiniband_1024: "--width 1024",
    infiniband_ud_only: SMALL,
    #[ignore = "slow: make test-all"]
    infiniband_raw_without_grh: "--width 256 --transports rc,raw --no-grh --sideband 70",
    #[ignore = "slow: make test-all"]
    infiniband_grh_without_raw: "--width 128 --transports uc,rd,cnp",
    segmented_512: "--segmented --width 512",
    #[ignore = "slow: make test-all"]
    segmented_1024: "--segmented --width 1024",
    #[ignore = "slow: make test-all"]
    segmented_2048: "--segmented --width 2048",
    #[ignore = "slow: make test-all"]
    segmented_ud_only: "--segmented --transports ud --no-grh --sideband 9",
    #[ignore = "slow: make test-all"]
    segmented_roce_1024: "--segmented --link roce --width 1024",
    segmented_roce_reduced: "--segmented --link roce --transports ud --no-grh --no-ipv6 --vlan-tags 1 --sideband 9",
    roce_64: "--link roce --width 64",
    #[ignore = "slow: make test-all"]
    roce_128: "--link roce --width 128",
    #[ignore = "slow: make test-all"]
    roce_256: "--link roce --width 256",
    roce_512: "--link roce --width 512",
    #[ignore = "slow: make test-all"]
    roce_1024: "--link roce --width 1024",
    roce_ipv4_only: "--link roce --width 128 --transports rc --no-grh --no-ipv6 --vlan-tags 0 --sideband 8",
    #[ignore = "slow: make test-all"]
    roce_without_ipv4: "--link roce --width 64 --transports ud,cnp --no-ipv4 --vlan-tags 1",
    omni_path_64: "--link opa --width 64",
    #[ignore = "slow: make test-all"]
    omni_path_128: "--link opa --width 128",
    #[ignore = "slow: make test-all"]
    omni_path_256: "--link opa --width 256",
    #[ignore = "slow: make test-all"]
    omni_path_512: "--link opa --width 512",
    #[ignore = "slow: make test-all"]
    omni_path_1024: "--link opa --width 1024",
    omni_path_icrc: "--link opa --width 128 --opa-icrc --transports rc,ud --sideband 3",
    omni_path_without_grh: "--link opa --width 64 --transports ud --no-grh",
}

#[test]
fn the_last_beat_of_a_segmented_run_may_wait_to_be_filled() {
    for seed in 1..=12 {
        let flags = format!("--segmented --width 512 --test tx.random --packets 2 --seed {seed}");
        let text = conform(&flags, &["--no-save"]).success().text();
        assert!(text.contains("tx.random"), "{text}");
    }
}

fn small_config() -> Config {
    Config::from_toml("width = 64\ntransports = ['ud']\ngrh = false\nsideband = 9").unwrap()
}

/// Writes the module `broken`: `core`, with `fault` driving some outputs from `good_<port>`.
fn write_broken(path: &Path, core: &Core, fault: &str) {
    let (mut ports, mut wires, mut connections) = (Vec::new(), String::new(), Vec::new());
    for port in &core.ports {
        let (name, range) = (&port.name, format!("[{}:0]", port.width - 1));
        let direction = if port.direction == Direction::Input {
            "input"
        } else {
            "output"
        };
        ports.push(format!("{direction} {range} {name}"));
        if fault.contains(&format!("assign {name} ")) {
            wires += &format!("wire {range} good_{name};\n");
            connections.push(format!(".{name}(good_{name})"));
        } else {
            connections.push(format!(".{name}({name})"));
        }
    }
    let verilog = format!(
        "{}\nmodule broken({});\n{wires}{} core({});\n{fault}\nendmodule\n",
        core.verilog,
        ports.join(", "),
        core.module,
        connections.join(", ")
    );
    fs::write(path, verilog).unwrap();
}

#[test]
fn a_broken_parser_is_shrunk_saved_and_replayed() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name).display().to_string();
    let (verilog, failures) = (path("it's <b>broken.v"), path("<i>failures"));
    let parser = ibforge_hdl::parser(&small_config()).unwrap();
    // A PHY error leaks into the next packet's PSN.
    let leak = "reg leak;
        always @(posedge clk)
            if (rst) leak <= 0;
            else if (m_axis_tvalid && m_axis_tready && m_axis_tlast) leak <= m_verdict == 1;
        assign m_bth_psn = good_m_bth_psn ^ {leak, 3'd0};";
    write_broken(verilog.as_ref(), &parser, leak);
    let (html, junit) = (path("report.html"), path("report.xml"));
    let dut = ["--dut", &verilog, "--top", "broken"];
    let outputs = ["--failures", &failures, "--html", &html, "--junit", &junit];
    let flags = format!("{SMALL} --json --test pad,phy_error,random");
    let run = conform(&flags, &[&dut[..], &outputs].concat());
    assert_eq!(run.code, Some(1), "{}", run.stderr);

    let tests = of_kind(&run, "test");
    let passed: Vec<_> = tests.iter().map(|test| test["passed"] == true).collect();
    assert_eq!(passed, [true, false, false]);
    for test in &tests[1..] {
        let failure = &test["failure"];
        assert_eq!(failure["field"], "m_bth_psn");
        assert_eq!(failure["packet"], 2);
        let value = |key: &str| u32::from_str_radix(&failure[key].as_str().unwrap()[2..], 16);
        assert_eq!(value("hardware").unwrap() ^ value("model").unwrap(), 8);
        assert!(
            failure["stimulus"][0]
                .as_str()
                .unwrap()
                .contains("phy_error")
        );
        assert_eq!(
            failure["stimulus"][2],
            "2 in all, with no idle cycles and no backpressure"
        );
    }
    let cut_short = conform(&format!("{flags} --fail-fast --jobs 1 --no-save"), &dut);
    assert_eq!(cut_short.code, Some(1));
    assert_eq!(
        of_kind(&cut_short, "test").last().unwrap()["test"],
        "rx.phy_error"
    );

    // Jobs are made as they are needed, so this fits in 1 GB.
    let huge =
        format!("conform {SMALL} --test random --packets 10000000000 --fail-fast --no-save -j 1");
    let huge = shell(
        &dir,
        &format!("ulimit -v 1000000; ibforge {huge} --dut *.v --top broken"),
    );
    assert_eq!(huge.code, Some(1), "{}", huge.stderr);

    let saved = |kind| format!("{failures}/rx.random.{kind}");
    assert_eq!(packet_bytes(&fs::read(saved("pcap")).unwrap()).len(), 2);
    assert!(fs::read_to_string(saved("vcd")).unwrap().contains("leak"));
    for (page, complaint) in [(html, "class=\"fail\""), (junit, "failures=\"2\"")] {
        let page = fs::read_to_string(page).unwrap();
        assert!(page.contains(complaint) && page.contains("&lt;b&gt;broken.v"));
        assert!(!page.contains("<b>") && !page.contains("<i>"));
    }

    let json = saved("json");
    assert_eq!(
        unheard(&[&["conform", "--replay", &json], &dut[..]].concat(), &[]),
        Some(1)
    );
    // A failure that cannot be saved is still reported.
    fs::create_dir(format!("{failures}/rx.verdicts.json")).unwrap();
    let more = [&dut[..], &["--failures", &failures]].concat();
    let unsaved = conform(&format!("{SMALL} --test verdicts"), &more);
    assert_eq!(unsaved.code, Some(1), "{}", unsaved.stderr);
    assert!(unsaved.text().contains("not saved: "));

    // The printed command works as it stands, and a sound core passes the same file.
    let replay = tests[2]["failure"]["replay"].as_str().unwrap();
    let script = replay.replacen("ibforge", "\"$0\"", 1) + " --json";
    let mut shell = std::process::Command::new("sh");
    let again = crate::support::run(
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_ibforge")]),
        b"",
    );
    assert_eq!(again.code, Some(1), "{}", again.stderr);
    for key in ["packet", "cycle", "field", "hardware", "model"] {
        assert_eq!(
            again.json_lines()[0]["failure"][key],
            tests[2]["failure"][key]
        );
    }
    assert!(
        conform("--replay", &[&saved("json")])
            .success()
            .text()
            .starts_with("PASS")
    );
}

#[test]
fn each_kind_of_fault_is_caught_by_its_test() {
    let config = small_config();
    let (parser, builder) = (
        ibforge_hdl::parser(&config).unwrap(),
        ibforge_hdl::builder(&config).unwrap(),
    );
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("broken.v");
    let faults = [
        (
            &parser,
            "assign m_verdict = good_m_verdict == 4 ? 0 : good_m_verdict;
             assign m_sideband = m_verdict == 2 ? 0 : good_m_sideband;",
            [
                ("icrc_mask", "m_verdict is ok, expected bad_icrc"),
                ("keep_holes", "m_sideband is 0x0000"),
            ],
        ),
        (
            &builder,
            "assign m_axis_tuser = 0;
             assign m_axis_tdata = good_m_axis_tdata ^ (m_axis_tkeep == 3);",
            [
                (
                    "unknown_opcodes",
                    "m_axis_tuser of a packet with bad headers",
                ),
                ("pad", "(VCRC) is"),
            ],
        ),
        (
            &builder,
            "assign m_axis_tvalid = good_m_axis_tvalid && m_axis_tready;",
            [
                ("flow", "m_axis_tvalid changed between clock edges"),
                ("reset", "protocol"),
            ],
        ),
    ];
    for (core, fault, expected) in faults {
        write_broken(&path, core, fault);
        for (test, complaint) in expected {
            let dut = ["--dut", path.to_str().unwrap(), "--top", "broken"];
            let run = conform(&format!("{SMALL} --no-save --test {test}"), &dut);
            assert_eq!(run.code, Some(1), "{}", run.stderr);
            assert!(
                run.text().contains(complaint),
                "{complaint} in {}",
                run.text()
            );
        }
    }
}

#[test]
fn what_a_core_includes_and_asserts_is_part_of_it() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("inc")).unwrap();
    let parser = ibforge_hdl::parser(&small_config()).unwrap();
    write_broken(
        &dir.path().join("$HOME.v"),
        &parser,
        "`include \"inc/k.vh\"",
    );
    let run_with = |included: &str, flags: &str| {
        fs::write(dir.path().join("inc/k.vh"), included).unwrap();
        let dut = "--dut '$HOME.v' --top broken --no-save";
        shell(&dir, &format!("ibforge conform {SMALL} {dut} {flags}"))
    };
    let faults = "reg [7:0] spin;
        always @(posedge clk) if (!rst && m_axis_tvalid && m_axis_tlast) begin
            assert (m_verdict != 1) else $error(\"verdict %0d <\\033>\", m_verdict);
            if (m_verdict == 2) for (spin = 1; spin != 0; spin = spin + m_verdict[1:0]) ;
        end";
    run_with("", "--test pad,phy_error,keep_holes").success();
    let run = run_with(faults, "--test pad,phy_error,keep_holes --junit r.xml");
    let text = run.text();
    assert_eq!(run.code, Some(1), "{}", run.stderr);
    let says = |test, words| {
        text.lines()
            .any(|line| line.starts_with(test) && line.contains(words))
    };
    assert!(says("rx.pad ", "pass"), "{text}");
    assert!(says("rx.phy_error: ", "k.vh:3: Assertion failed"), "{text}");
    assert!(
        says("rx.phy_error: ", "verdict 1 <") && !text.contains('\x1b'),
        "{text}"
    );
    assert!(says("rx.keep_holes: ", "hang: a loop"), "{text}");

    let read_back = "import sys, xml.etree.ElementTree as tree
root = tree.parse(sys.argv[1]).getroot()
for node in root, root[0]: print(node.tag, *map(node.get, ['tests', 'failures', 'errors']))
print(root[0].get('name').split(',')[0])
for case in root[0]:
    print(case.get('classname'), case.get('name'), [(n.tag, n.text.startswith(n.get('message'))) for n in case])";
    if let Some(mut python) = crate::support::tool("python") {
        let junit = crate::support::run(
            python.current_dir(&dir).args(["-c", read_back, "r.xml"]),
            b"",
        );
        let expected = "testsuites 3 2 0\ntestsuite 3 2 0
broken with --width 64 --link ib --sideband 9 --transports ud --no-grh
conform rx.pad []
conform rx.keep_holes [('failure', True)]
conform rx.phy_error [('failure', True)]\n";
        assert_eq!(junit.success().text(), expected);
    }

    run_with("", "--test pad --json --shard 1/2 >1").success();
    run_with("", "--test pad --json --shard 2/2 >2").success();
    shell(&dir, "ibforge conform --merge 1 2").success();
    run_with(faults, "--test pad --json --shard 2/2 >2").success();
    shell(&dir, "ibforge conform --merge 1 2").refused(&["different Verilog"]);
}

#[test]
fn shards_of_the_first_release_still_merge() {
    let shards = include_bytes!("../data/shards-0.1.jsonl");
    let merged = ibforge(&["conform", "--merge", "-"], shards).success();
    assert!(merged.text().contains("PASS: 1 of 1 tests passed"));
    assert!(merged.stderr.contains("too old to say"));
}

#[test]
fn text_from_a_shard_or_a_saved_failure_cannot_steer_the_terminal() {
    let shards = include_str!("../data/shards-0.1.jsonl");
    let saved = include_str!("../data/saved-failure-0.1.json");
    for (flag, text, key) in [
        ("--merge", shards, "\"rule\":\""),
        ("--replay", saved, "\"test\": \""),
    ] {
        let text = text.replace(key, &format!("{key}\\u001b[2J"));
        let run = ibforge(&["conform", flag, "/dev/stdin"], text.as_bytes());
        let shown = run.success().text();
        assert!(shown.contains("\\u{1b}[2J"), "{shown}");
    }
}

#[test]
fn the_list_holds_the_chosen_tests() {
    let listed = conform("--list --json --test tx.pad,cut", &[])
        .success()
        .json_lines();
    let listed: Vec<_> = listed
        .iter()
        .map(|row| format!("{} {}", row["test"], row["cores"]))
        .collect();
    assert_eq!(listed, [r#""pad" ["tx"]"#, r#""cut" ["rx"]"#]);
    conform("--list --test padd", &[]).refused(&["no test `padd`"]);
}

#[test]
fn missing_and_narrow_ports_are_named() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("half.v");
    let verilog =
        "module half(input clk, input [31:0] s_axis_tdata, output [4:0] m_verdict); endmodule";
    fs::write(&path, verilog).unwrap();
    let dut = |top| conform(SMALL, &["--dut", path.to_str().unwrap(), "--top", top]);
    let run = dut("half").refused(&[
        "m_bth_psn is missing; it must be a 24-bit output",
        "s_axis_tdata is a 32-bit input; it must be a 64-bit input",
    ]);
    assert!(!run.stderr.contains("m_verdict"));
    dut("whole").refused(&["whole", "not found"]);
}

#[test]
fn shards_merge_into_the_results_of_one_run() {
    let dir = tempfile::tempdir().unwrap();
    let flags = format!("{SMALL} --json --seed 7");
    let whole = conform(&flags, &["--jobs", "1"]).success();
    let files = ["1/3", "2/3", "3/3"].map(|shard| {
        let path = dir.path().join(&shard[..1]);
        fs::write(&path, conform(&flags, &["--shard", shard]).success().stdout).unwrap();
        path.display().to_string()
    });
    let [first, second, third] = files.each_ref().map(String::as_str);
    let merged = conform("--json --merge", &[third, first, second]).success();
    for kind in ["test", "coverage", "summary"] {
        assert_eq!(of_kind(&merged, kind), of_kind(&whole, kind));
    }
    conform("--merge", &[first, third]).refused(&["shard 2/3 is missing"]);
    conform("--merge", &[first, second, first]).refused(&["shard 1 is given twice"]);

    let text = fs::read_to_string(second).unwrap();
    fs::write(second, text.replace("\"seed\":7", "\"seed\":8")).unwrap();
    conform("--merge", &[first, second, third]).refused(&["not shards of one run"]);
    fs::write(second, &text[..text.rfind("{\"kind\":\"summary").unwrap()]).unwrap();
    conform("--merge", &[first, second, third]).refused(&[second, "summary"]);

    let mut lines = whole.json_lines();
    let verdicts = lines.iter_mut().find(|line| line["group"] == "rx.verdict");
    verdicts.unwrap()["bins"]["bad_tver"] = 0.into();
    let lines: Vec<_> = lines.iter().map(Value::to_string).collect();
    let gap = ibforge(&["conform", "--merge", "-"], lines.join("\r\n").as_bytes());
    assert_eq!(gap.code, Some(1));
    assert!(gap.text().contains("rx.verdict never reached: bad_tver"));
}

#[test]
fn a_failure_saved_by_the_first_release_still_opens() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/data/saved-failure-0.1.json"
    );
    assert!(
        conform("--replay", &[path])
            .success()
            .text()
            .starts_with("PASS")
    );

    let dir = tempfile::tempdir().unwrap();
    let (text, copy) = (
        fs::read_to_string(path).unwrap(),
        dir.path().join("edited.json"),
    );
    let replay = |text: String| {
        fs::write(&copy, text).unwrap();
        conform("--replay", &[copy.to_str().unwrap()])
    };
    replay(format!("\u{feff}{}", text.replace('\n', "\r\n"))).success();
    replay(text.replacen("\"data\": \"", "\"data\": \"zz", 1)).refused(&["packet 1: data"]);
    replay(text[..text.len() / 2].into()).refused(&["not a saved failure"]);
}

#[test]
fn the_manual_lists_every_test_with_its_rule() {
    let manual = include_str!("../../docs/conformance.md");
    for link in ["ib", "roce", "opa"] {
        for test in conform("--list --json --link", &[link])
            .success()
            .json_lines()
        {
            let [name, rule] = ["test", "rule"].map(|key| test[key].as_str().unwrap());
            let row = manual
                .lines()
                .find(|row| row.starts_with(&format!("| `{name}` |")));
            assert!(row.is_some_and(|row| row.contains(rule)), "{name}: {rule}");
        }
    }
}

#[test]
fn wrong_flags_are_refused_before_anything_is_compiled() {
    conform("--test padd", &[]).refused(&["no test `padd`", "--list"]);
    conform("--test bypass", &[]).refused(&["no test `bypass`"]);
    conform("--shard 0/4", &[]).refused(&["I from 1 to N"]);
    conform("--dut nowhere.v --top x", &[]).refused(&["nowhere.v"]);
}

#[test]
fn the_engine_has_tests_of_its_own() {
    let listed = conform("--rdma --list --test timer,random.soak --json", &[]).success();
    let names: Vec<_> = listed
        .json_lines()
        .iter()
        .map(|it| it["test"].clone())
        .collect();
    assert!(names.contains(&"timer.wrap".into()) && names.contains(&"random.soak".into()));
    assert!(!names.contains(&"qp.halt".into()));
    conform("--rdma --transports rc --test ud", &[]).refused(&["no test `ud`", "--rdma --list"]);
    conform("--rdma --test random --messages 0", &[]).refused(&["nothing ran"]);
    conform("--rdma --link opa --list", &[]).refused(&["Omni-Path"]);
    conform("--rdma --export unwritten", &[]).refused(&["--export", "RDMA engine"]);
}
