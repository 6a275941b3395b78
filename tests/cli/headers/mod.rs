//! Headers and opcodes from a file, and the vendors' that are built in.

mod random;
mod refusals;
mod software;
mod vendors;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Run, ibforge, run, tool};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/headers/daq.toml");
const RECORDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/headers/daq.jsonl");
/// One small parser and one small builder serve all the tests of the example.
const CORE: &str = "--width 64 --link roce --transports ud --no-grh --no-ipv6 --vlan-tags 0";

/// A description in a folder of its own.
struct Project(TempDir);

impl Project {
    fn new(description: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::write(project.path("own.toml"), description).unwrap();
        project
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a command line, in which `./` is the folder.
    fn bare(&self, line: &str, stdin: &[u8]) -> Run {
        let word = |word: &str| {
            word.strip_prefix("./")
                .map_or(word.into(), |it| self.path(it))
        };
        let words: Vec<String> = line.split_whitespace().map(word).collect();
        ibforge(&Vec::from_iter(words.iter().map(String::as_str)), stdin)
    }

    /// The same, with the description.
    fn run(&self, line: &str, stdin: &[u8]) -> Run {
        self.bare(&format!("{line} --config ./own.toml"), stdin)
    }
}

/// For each packet, the values of some fields as tshark prints them.
fn tshark(capture: &str, script: Option<&str>, fields: &[String]) -> Option<Vec<Vec<String>>> {
    let mut command = tool("tshark")?;
    command.args(["-T", "fields", "-r", capture]);
    command.args(script.map(|script| format!("-Xlua_script:{script}")));
    command.args(fields.iter().flat_map(|field| ["-e", field]));
    let output = run(&mut command, b"").success();
    assert!(!output.stderr.contains("Lua"), "{}", output.stderr);
    let row = |line: &str| line.split('\t').map(String::from).collect();
    Some(output.text().lines().map(row).collect())
}

/// A number as a record or tshark spells it.
fn number(text: &str) -> u128 {
    match text.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16).unwrap(),
        None => text.parse().unwrap_or_else(|_| panic!("`{text}`")),
    }
}

fn value(json: &Value) -> u128 {
    number(json.to_string().trim_matches('"'))
}

fn example() -> Project {
    Project::new(&fs::read_to_string(EXAMPLE).unwrap())
}

#[test]
fn the_example_goes_from_its_file_through_the_cores_to_wireshark() {
    let project = example();
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/adding-a-header.md");
    let page = fs::read_to_string(page).unwrap();
    let records = fs::read_to_string(RECORDS).unwrap();
    assert!(page.contains(&project.read("own.toml")) && page.contains(&records));

    let generate = format!("generate --no-sim -o ./out {CORE}");
    project.run(&generate, b"").success();
    let ports: Value = serde_json::from_str(&project.read("out/ib_ports.json")).unwrap();
    for (module, name, width) in [
        (0, "m_has_daq", 1),
        (0, "m_daq_channel", 11),
        (1, "s_daq_time", 48),
        (2, "m_recv_daq_samples", 13),
        (2, "s_send_daq_gain", 2),
    ] {
        let mut ports = ports["modules"][module]["ports"].as_array().unwrap().iter();
        assert_eq!(ports.find(|it| it["name"] == name).unwrap()["width"], width);
    }
    let sheet = project.read("out/ib.md");
    assert!(sheet.contains("| `channel` | 11 | 0.7 | 1.5 | front-end channel |"));

    let conform = format!("conform --packets 600 --failures ./failures {CORE}");
    let report = project.run(&conform, b"").success().text();
    assert!(report.contains("management_qps") && report.contains("rx.field"));

    let build = format!("build - --rtl -o ./daq.pcap {CORE}");
    project.run(&build, records.as_bytes()).success();
    let as_payload = project.bare("decode --json ./daq.pcap", b"").json_lines();
    let wire = "9a500003".to_owned() + "0123456789ab0000" + "000100020003";
    assert_eq!(as_payload[0]["payload"], wire);
    let decoded = project.run("decode --json ./daq.pcap", b"").json_lines();
    let fields = json!({"channel": 1234, "gain": 2, "samples": 3, "time": "0x0123456789ab"});
    assert_eq!(decoded[0]["daq"], fields);
    assert_eq!(decoded[0]["payload"], "000100020003");
    let simulated = project.run(&format!("sim --json ./daq.pcap {CORE}"), b"");
    assert_eq!(simulated.success().json_lines(), decoded);

    let names = ["channel", "gain", "samples", "time"].map(|name| format!("daq.{name}"));
    let script = project.path("out/ib_headers.lua");
    if let Some(rows) = tshark(&project.path("daq.pcap"), Some(&script), &names) {
        assert_eq!(rows, [["1234", "2", "3", "1250999896491"]]);
    }
}

/// After IPv4, a BTH has its opcode in one segment and the end of its QP number in the next.
#[test]
fn a_segmented_parser_waits_for_the_qp_number() {
    let core = "--segmented --link roce --transports ud,uc --no-grh --vlan-tags 0";
    let conform = format!("conform --test rx.opcodes,rx.management_qps --no-save {core}");
    example().run(&conform, b"").success();
}

#[test]
fn packets_to_the_management_qps_lack_the_header() {
    let project = example();
    let record = |qp: u32, more: &str| {
        format!(r#"{{"bth":{{"opcode":"ud_send_only","dest_qp":{qp}}}{more}}}"#)
    };
    let records = [0, 1, 2].map(|qp| record(qp, "")).join("\n");
    let capture = project.run("build - -o -", records.as_bytes()).success();
    let decoded = project.run("decode - --json", &capture.stdout).json_lines();
    let has = Vec::from_iter(decoded.iter().map(|it| it["daq"].is_object()));
    assert_eq!(has, [false, false, true]);
    project
        .run("build - -o -", record(1, r#","daq":{}"#).as_bytes())
        .refused(&["line 1", "daq", "to QP 1", "bth.dest_qp"]);
}

#[test]
fn an_opcode_of_ones_own_has_its_name_everywhere_and_its_headers_in_their_order() {
    let opcode = "[[opcode]]\ncode = 0xc1\nname = 'my_write'\nheaders = ['immdt', 'daq', 'aeth']";
    let project = Project::new(&(example().read("own.toml") + opcode));
    let record =
        r#"{"bth":{"opcode":"MY_WRITE"},"aeth":{"msn":7},"immdt":{"data":5},"daq":{"samples":6}}"#;
    let capture = project.run("build - -o -", record.as_bytes()).success();
    let capture = &capture.stdout;
    let passed = project.bare("decode - --json --pass-unknown", capture);
    let wire = ["00000005", "000000060000000000000000", "00000007"].concat();
    assert_eq!(passed.json_lines()[0]["payload"], wire);
    assert_eq!(passed.json_lines()[0]["verdict"], "ok");
    let table = project.run("decode - --opcode my_write", capture).text();
    assert!(table.contains("MY_WRITE\n1 packet: 1 ok"), "{table}");
    let report = project.run("flows - --check", capture).success().text();
    assert!(
        report.contains("QP 0x000000: described opcodes"),
        "{report}"
    );
    project
        .bare("flows - --check", capture)
        .refused(&["no flow has a sound packet"]);
}

#[test]
fn the_description_is_in_every_file_that_holds_a_configuration() {
    let project = example();
    let generate = |config: &str, folder: &str| {
        let line = format!("generate --no-sim {CORE} --config ./{config} -o ./{folder}");
        project.bare(&line, b"").success();
        project.read(&format!("{folder}/ib_rx.v"))
    };
    let verilog = generate("own.toml", "first");
    assert_eq!(generate("first/ib_config.toml", "second"), verilog);

    let ports: Value = serde_json::from_str(&project.read("first/ib_ports.json")).unwrap();
    let config = serde_json::from_value(ports["config"].clone()).unwrap();
    assert_eq!(ibforge_hdl::parser(&config).unwrap().verilog, verilog);

    let comment = verilog.lines().skip_while(|line| *line != "// [[header]]");
    let comment = Vec::from_iter(comment.map_while(|line| line.strip_prefix("// ")));
    let config = ibforge_hdl::Config::from_toml(&comment.join("\n")).unwrap();
    let widths = config.headers[0].fields.iter().map(|field| field.bits);
    assert_eq!(Vec::from_iter(widths), [11, 2, 6, 13, 48, 16]);
}

#[test]
#[ignore = "two more Verilator builds, and Icarus"]
fn a_fault_in_a_described_field_is_found_saved_and_replayed_and_the_exported_bench_sees_it() {
    let project = example();
    let export = format!("conform --export ./bench --test rx.management_qps {CORE}");
    project.run(&export, b"").success();
    let verilog = project.read("bench/ib_rx.v");
    let wrong = verilog.replacen("assign m_daq_gain = ", "assign m_daq_gain = ~", 1);
    assert_ne!(wrong, verilog);
    fs::write(project.path("wrong.v"), &wrong).unwrap();

    let dut = "--dut ./wrong.v --top ib_rx";
    let conform = format!("conform {dut} --test management_qps --failures ./failures {CORE}");
    let failed = project.run(&conform, b"");
    assert_eq!(failed.code, Some(1));
    assert!(failed.text().contains("m_daq_gain"), "{}", failed.text());
    let replay = "conform --replay ./failures/rx.management_qps.json";
    let again = project.bare(&format!("{replay} {dut}"), b"");
    assert!(again.code == Some(1) && again.text().contains("m_daq_gain"));
    project.bare(replay, b"").success();

    for (core, passes) in [("ib_rx.v", true), ("../wrong.v", false)] {
        let (Some(mut compile), Some(mut simulate)) = (tool("iverilog"), tool("vvp")) else {
            return;
        };
        let compile = compile.current_dir(project.path("bench"));
        run(compile.args(["-o", "tb", "ib_rx_bench.v", core]), b"").success();
        let output = run(simulate.current_dir(project.path("bench")).arg("tb"), b"").text();
        assert_eq!(output.contains("m_daq_gain"), !passes, "{output}");
        assert_eq!(output.contains("FAIL"), !passes, "{output}");
    }
}

#[test]
fn shards_join_only_if_they_have_one_description() {
    let project = example();
    let shard = |index: usize| {
        let line = format!("conform --json --test rx.pad --no-save --shard {index}/2 {CORE}");
        project.run(&line, b"").success().stdout
    };
    let (first, second) = (shard(1), String::from_utf8(shard(2)).unwrap());
    let merge =
        |second: &str| project.bare("conform --merge -", &[&first, second.as_bytes()].concat());
    merge(&second).success();
    merge(&second.replace("bits = 11", "bits = 12")).refused(&["different headers or opcodes"]);
}

#[test]
fn the_engine_refuses_descriptions_and_says_why() {
    let project = example();
    let words = ["RDMA engine", "the port"];
    project.run("generate -o ./out --rdma", b"").refused(&words);
    for option in ["--vendors psm", "--pass-unknown"] {
        let line = format!("generate -o ./out --link roce --app rping {option}");
        project.bare(&line, b"").refused(&words);
    }
}
