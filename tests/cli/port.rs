//! The port: its files, `--port`, and the examples in its manual.

use std::fs;
use std::path::{Path, PathBuf};

use ibforge_model::Link;
use ibforge_sim::Design;
use ibforge_sim::bench::{Bench, Pace};
use ibforge_sim::stream::Axis;
use ibforge_testbench::fields::from_wire;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{capture_of, ibforge, run, shared_capture, tool};

fn in_checkout(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(path)
        .display()
        .to_string()
}

struct Generated(TempDir);

impl Generated {
    fn new(options: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let args = ["generate", "--no-sim", "-o", dir.path().to_str().unwrap()];
        ibforge(&[&args, options].concat(), b"").success();
        Self(dir)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a program in the folder, if it is installed, and returns what it printed.
    fn run(&self, program: &str, args: &[&str]) -> Option<String> {
        Some(
            run(tool(program)?.current_dir(self.0.path()).args(args), b"")
                .success()
                .text(),
        )
    }
}

/// The records and the counters, on which `sim` and `decode` must agree.
fn checked(capture: &str, port: &str) -> (Vec<Value>, Value) {
    let read = |command| {
        ibforge(
            &[command, capture, "--port", port, "--json", "--counters"],
            b"",
        )
        .success()
    };
    let (mut records, decoded) = (read("sim").json_lines(), read("decode").json_lines());
    assert_eq!(records, decoded);
    let counters = records.pop().unwrap()["counters"].take();
    (records, counters)
}

#[test]
fn the_real_capture_at_lid_4() {
    let Some(capture) = shared_capture("infiniband.pcap") else {
        return;
    };
    let (records, counters) = checked(&capture, &in_checkout("examples/port/lid4.toml"));
    // The rest went to LID 1.
    let ours = [1, 2, 3, 4, 5, 6, 8, 11, 12, 13, 15, 17, 19, 21, 23, 24, 25];
    for (index, record) in (1..).zip(&records) {
        let verdict = if ours.contains(&index) {
            "ok"
        } else {
            "bad_dlid"
        };
        assert_eq!(record["verdict"], verdict, "packet {index}");
    }
    assert_eq!(
        records[2]["port"],
        json!({"qp_index": 5, "group_index": 0, "psn_gap": false, "delivered": true})
    );
    assert_eq!(
        [
            &counters["ok"],
            &counters["bad_dlid"],
            &counters["port_rcv_pkts"]
        ],
        [17, 8, 25]
    );

    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let rebuilt = ibforge(&["build", "-", "-o", "-"], lines.as_bytes())
        .success()
        .stdout;
    let plain = ibforge(&["decode", "-", "--json"], &rebuilt)
        .success()
        .json_lines();
    assert_eq!(plain[6]["payload"], records[6]["payload"]);
}

#[test]
fn a_roce_port_filters_by_mac_and_ip() {
    let record = |mac: &str, ip: &str| {
        let (eth, ipv4) = (
            json!({"dst": mac}),
            json!({"src": "192.168.10.1", "dst": ip}),
        );
        format!(
            "{}\n",
            json!({"eth": eth, "ipv4": ipv4, "bth": {"opcode": "UC_SEND_ONLY", "dest_qp": 0x12}})
        )
    };
    let (mac, ip) = ("02:00:00:00:00:02", "192.168.10.2");
    let lines = [
        record(mac, ip),
        record("02:00:00:00:00:03", ip),
        record(mac, "192.168.10.3"),
    ]
    .concat();
    let dir = tempfile::tempdir().unwrap();
    let capture = dir.path().join("roce.pcap").display().to_string();
    ibforge(&["build", "-", "-o", &capture], lines.as_bytes()).success();
    let (records, _) = checked(&capture, &in_checkout("examples/port/roce.toml"));
    let verdicts: Vec<_> = records.iter().map(|record| &record["verdict"]).collect();
    assert_eq!(verdicts, ["ok", "bad_dlid", "bad_dgid"]);
}

#[test]
fn sample_traffic_ends_with_the_counters() {
    let port = in_checkout("examples/port/lid4.toml");
    let text = ibforge(&["sim", "--port", &port, "--backpressure", "50"], b"")
        .success()
        .text();
    for words in [
        "40 packets",
        "port_rcv_pkts",
        "Hardware agrees with the model: ib_port",
    ] {
        assert!(text.contains(words), "{words} in {text}");
    }
}

#[test]
fn what_cannot_be_a_port_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let wrong = dir.path().join("wrong.toml").display().to_string();
    fs::write(&wrong, "[port]\nlid = 4\nmtu = 1500\n").unwrap();
    ibforge(&["sim", "--port", &wrong], b"").refused(&["wrong.toml", "line 3", "port.mtu"]);
    let port = in_checkout("examples/port/lid4.toml");
    ibforge(&["sim", "--port", &port, "--link", "opa"], b"").refused(&["no port for Omni-Path"]);
    ibforge(&["synth", "--core", "port", "--segmented"], b"")
        .refused(&["no port for a segmented bus"]);
    ibforge(&["sim", "--port", &port, "--qps", "24"], b"").refused(&["qps 24", "power of two"]);
    ibforge(&["sim", "--port", &port, "--send-only"], b"").refused(&["--send-only takes none"]);
    let folder = dir.path().to_str().unwrap();
    ibforge(
        &[
            "generate",
            "-o",
            folder,
            "--shell",
            "opennic",
            "--receive-only",
        ],
        b"",
    )
    .refused(&["OpenNIC needs a port that both sends and receives"]);
    assert!(
        !Generated::new(&["--link", "opa", "--width", "64"])
            .path("ib_port.v")
            .exists()
    );
}

#[test]
fn the_register_map_suits_its_tools_and_the_manual_is_current() {
    for (link, port, page) in [
        ("ib", "lid4", "docs/registers.md"),
        ("roce", "roce", "docs/registers-roce.md"),
    ] {
        let port = in_checkout(&format!("examples/port/{port}.toml"));
        let files = Generated::new(&["--link", link, "--port", &port]);
        let writes = fs::read_to_string(files.path("ib_port_init.h")).unwrap();
        assert!(
            writes.contains("    {0x00020u, 0x00000001u},\n};"),
            "{writes}"
        );
        let [fresh, kept] = [files.path("ib_port_regs.md"), in_checkout(page).into()]
            .map(|path| fs::read_to_string(path).unwrap());
        assert!(
            fresh == kept,
            "{page} must be the ib_port_regs.md of `generate --link {link}`"
        );

        let foreign: &[&str] = match link {
            "ib" => &["IPv4", "MAC", "TTL", "DSCP", "checksum"],
            _ => &[
                "QP0", "LID", "VL ", "VL15", "LRH", "LVer", "VCRC", "bad_vcrc",
            ],
        };
        let ports = fs::read_to_string(files.path("ib_ports.json")).unwrap();
        // A verdict has one name on every link, and this one also means another MAC address.
        let prose = fresh.replace("`BAD_DLID`", "");
        for word in foreign {
            assert!(
                !prose.contains(word) && !ports.contains(word),
                "{link} has no {word}"
            );
        }

        if let Some(dump) = files.run("peakrdl", &["dump", "--unroll", "ib_port_regs.rdl"]) {
            assert!(
                dump.contains("0x80120-0x80123: ib_port.QP[2].SEND_PSN"),
                "{dump}"
            );
        }
        let program = "#include \"ib_port_regs.h\"\n#include \"ib_port_init.h\"\n\
            _Static_assert(IB_PORT_QP_SEND_PSN(2) == 0x80120 && IB_PORT_QP_CONTROL_TRANSPORT_MASK == 0x7000000, \"\");\n";
        fs::write(files.path("use.c"), program).unwrap();
        files.run(
            "cc",
            &["-std=c11", "-Wall", "-Werror", "-fsyntax-only", "use.c"],
        );
    }
}

#[test]
fn the_two_ports_of_the_manual_talk_in_icarus() {
    let (files, bench) = (
        Generated::new(&[]),
        in_checkout("examples/port/two_ports.v"),
    );
    // Icarus is slow. The whole mebibyte crosses in Verilator, in the testbench's own tests.
    let args = [
        "-g2005",
        "-Ptwo_ports.WRITE_BYTES=10000",
        "-o",
        "bench",
        &bench,
        "ib_port.v",
        "ib_rx.v",
        "ib_tx.v",
    ];
    if let Some(text) = files
        .run("iverilog", &args)
        .and_then(|_| files.run("vvp", &["bench"]))
    {
        assert!(
            text.contains("5 packets, 1 multicast, 10300 bytes, last PSN 000000, 0 errors"),
            "{text}"
        );
    }
}

#[test]
fn the_streaming_example_sets_itself_up_and_fills_a_ring() {
    let [config, port, top] = ["roce_stream.toml", "roce.toml", "roce_stream.v"]
        .map(|name| in_checkout(&format!("examples/port/{name}")));
    let files = Generated::new(&["--config", &config, "--port", &port]);
    let listed = fs::read_to_string(files.path("ib.f")).unwrap();
    assert!(listed.ends_with("ib_port.v\nib_port_setup.v\n"), "{listed}");
    let lint =
        "--lint-only -Wall -Wno-DECLFILENAME --top-module roce_stream ib_port.v ib_port_setup.v";
    files.run("verilator", &Vec::from_iter(lint.split(' ').chain([&*top])));

    let paths = [
        files.path("ib_port.v"),
        files.path("ib_port_setup.v"),
        top.into(),
    ];
    let texts = paths.map(|path| {
        (
            path.display().to_string(),
            fs::read_to_string(path).unwrap(),
        )
    });
    let mut bench = Bench::start(&Design::from_files("roce_stream", texts), 1).unwrap();
    let wire = bench.stream_sink(
        Axis::find(&bench.sim, "m_axis").unwrap(),
        Pace::pausing(20, 3),
    );
    for (port, value) in [
        ("ring_va", 0x7f00_0000_1000),
        ("ring_r_key", 0x55),
        ("s_axis_tvalid", 1),
    ] {
        bench.set(port, value).unwrap();
    }
    bench.reset().unwrap();
    // 258 blocks of four packets go round the ring once.
    let mut sample = 0;
    while bench[wire].received.len() < 258 * 4 {
        bench.set("s_axis_tdata", sample).unwrap();
        sample += bench.get("s_axis_tready").unwrap();
        bench.step_awaiting(Some("no packet leaves")).unwrap();
    }
    assert_eq!(bench.get("refused").unwrap(), 0);

    let frames = bench[wire].received.iter();
    let capture = capture_of(frames.map(|(frame, _)| from_wire(Link::Roce, frame)));
    let records = ibforge(&["decode", "-", "--json"], &capture)
        .success()
        .json_lines();
    for (index, record) in records.iter().enumerate() {
        let (block, samples) = (index / 4, 128 * index as u64..128 * (index as u64 + 1));
        let payload = samples.map(|sample| format!("{:016x}", sample.swap_bytes()));
        assert_eq!(record["verdict"], "ok");
        assert_eq!(record["payload"], String::from_iter(payload));
        assert_eq!(record["ipv4"]["dst"], "192.168.10.1");
        assert_eq!(record["bth"]["psn"], 0x100 + index);
        let va = format!("{:#018x}", 0x7f00_0000_1000 + block % 256 * 4096);
        match index % 4 {
            0 => assert_eq!(record["reth"]["va"], va, "{record}"),
            3 => assert_eq!(record["immdt"]["data"], block, "{record}"),
            _ => {}
        }
    }
}

#[test]
#[ignore = "minutes of synthesis"]
fn the_port_stays_within_its_area() {
    let rows = ibforge(&["synth", "--core", "rx,tx,port", "--json"], b"")
        .success()
        .json_lines();
    let [rx, tx, port] = [0, 1, 2].map(|row| rows[row]["luts"].as_u64().unwrap());
    assert!(port <= rx + tx + 5000, "{port} LUTs, against {rx} and {tx}");
    assert!(rows[2]["lut_levels"].as_u64().unwrap() <= 6, "{}", rows[2]);
}
