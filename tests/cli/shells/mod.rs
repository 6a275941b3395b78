//! `ibforge generate --shell`: each wrapper in a bench that plays its shell.

mod bench;
mod engine;

use std::fs;

use ibforge_hdl::Config;
use ibforge_model::port::Settings;
use ibforge_model::{self as model, Format, Options, Packet, Verdict};
use ibforge_sim::Noise;
use ibforge_sim::stream::{Frame, Pace};
use ibforge_testbench::dut::Target;
use ibforge_testbench::port::{limits, program};
use tempfile::{TempDir, tempdir};

use self::bench::{HOST, Shell, WIRE};
use crate::support::{ibforge, packet_bytes, run, tool};

/// Small, so that it compiles quickly.
const OPTIONS: &str =
    "--transports ud --no-grh --vlan-tags 0 --qps 2 --gids 1 --groups 1 --p-keys 1";
const PORT: &str = r#"
[port]
mac = "02:00:00:00:00:02"
gids = ["10.0.0.2"]

[[qp]]
number = 0x12
transport = "ud"
q_key = 0x1234
"#;
const ID: u32 = u32::from_be_bytes(*b"IBPT");
const MTU_REGISTER: u32 = 0x28;

fn generate(shell: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let args = [
        "generate",
        "--no-sim",
        "--shell",
        shell,
        "-o",
        dir.path().to_str().unwrap(),
    ];
    let args: Vec<_> = args.into_iter().chain(OPTIONS.split(' ')).collect();
    ibforge(&args, b"").success();
    dir
}

fn set_up(bench: &mut Shell, dir: &TempDir) {
    assert_eq!(bench.transfer(0, None), (0, ID));
    let config = fs::read_to_string(dir.path().join("ib_config.toml")).unwrap();
    let config = Config::from_toml(&config).unwrap();
    let map = ibforge_hdl::register_map(&config).unwrap();
    let limits = limits(&Target::new(&config));
    let settings = Settings::from_toml(PORT, model::Link::Roce, &limits).unwrap();
    for (address, word) in program(&map, &limits, &settings).unwrap() {
        assert_eq!(bench.transfer(address, Some(word)).0, 0);
    }
}

fn datagram(payload: &[u8]) -> Vec<u8> {
    let record = serde_json::json!({
        "eth": {"dst": "02:00:00:00:00:02", "src": "02:00:00:00:00:01"},
        "ipv4": {"src": "10.0.0.1", "dst": "10.0.0.2"},
        "bth": {"opcode": "ud_send_only", "dest_qp": 0x12},
        "deth": {"q_key": 0x1234, "src_qp": 0x77},
        "payload": hex::encode(payload),
    });
    let capture = ibforge(&["build", "-", "-o", "-"], record.to_string().as_bytes());
    packet_bytes(&capture.success().stdout).remove(0)
}

fn as_roce(frame: &Frame) -> Option<Packet> {
    let frame = model::Frame::new(Format::from(model::Link::Roce), frame.data.clone());
    let parsed = model::parse(&frame, &Options::default());
    (parsed.verdict == Verdict::Ok).then_some(parsed.packet)
}

/// Mixes datagrams with other frames in both directions. Sidebands have these many bytes, in and out.
fn exchange(bench: &mut Shell, sideband_bytes: [usize; 2], least_bytes: usize) {
    let mut noise = Noise::new(9);
    let mut bytes = |count| {
        let mut bytes = vec![0; count];
        noise.fill(&mut bytes);
        bytes
    };
    let (mut others, mut payloads) = ([Vec::new(), Vec::new()], Vec::new());
    for (payload, other) in [
        (0, 64),
        (5, 60),
        (1024, 1514),
        (63, 65),
        (200, 9000),
        (2, 128),
    ] {
        payloads.push(bytes(payload));
        bench.push(WIRE, Frame::new(datagram(&payloads[payloads.len() - 1])));
        for end in [WIRE, HOST] {
            let mut frame = Frame::new(bytes(other));
            frame.data[12..14].copy_from_slice(&[0x08, 0x06]);
            frame.error = other == 65;
            frame.sideband = bytes(sideband_bytes[end]);
            bench.push(end, frame.clone());
            others[end].push(frame);
        }
    }
    let seen = bench.drain();

    assert_eq!(seen[HOST], others[WIRE]);
    let (echoes, passed): (Vec<_>, Vec<_>) = seen[WIRE]
        .iter()
        .cloned()
        .partition(|frame| as_roce(frame).is_some());
    for frame in &mut others[HOST] {
        frame.data.resize(frame.data.len().max(least_bytes), 0);
    }
    assert_eq!(passed, others[HOST]);
    assert_eq!(echoes.len(), payloads.len());
    for (frame, payload) in echoes.iter().zip(payloads) {
        let packet = as_roce(frame).unwrap();
        assert_eq!(packet.payload, payload);
        let fields = [
            ("eth", "dst"),
            ("ipv4", "dst"),
            ("bth", "dest_qp"),
            ("deth", "src_qp"),
        ];
        let fields = fields.map(|(header, name)| packet.get(header, name).unwrap().value);
        assert_eq!(fields, [0x0200_0000_0001, 0x0a00_0001, 0x77, 0x12]);
        // Corundum ignores the completion of a frame whose tag is zero.
        assert!(!frame.error && frame.sideband.iter().all(|&byte| byte == 0));
    }

    bench.set("other_in", 0x5a);
    bench.idle(1);
    assert_eq!(
        (bench.get("other_tx"), bench.get("other_rx")),
        (0x5a, !0x5a)
    );
}

#[test]
fn the_corundum_block_echoes_datagrams_and_passes_the_rest() {
    let dir = generate("corundum");
    let files = [
        "mqnic_app_block.v",
        "ib_nic.v",
        "ib_app_echo.v",
        "ib_port.v",
    ];
    let shell = ("bench.v", include_str!("corundum.v"));
    let mut bench = Shell::new(dir.path(), &files, shell, Pace::pausing(10, 2));
    bench.reset();
    set_up(&mut bench, &dir);
    exchange(&mut bench, [12, 2], 0);

    // Only the frames that are too large for the transmit buffer miss the MAC, which completes the others.
    let completions = bench.completions(&[0x8001, 0x8002]);
    for (len, tag) in [(16384, 3), (16385, 4), (60, 5), (40_000, 6)] {
        let mut frame = Frame::new(vec![0xee; len]);
        frame.sideband = vec![tag, 0x80];
        bench.push(HOST, frame);
    }
    let lengths = Vec::from_iter(bench.drain()[WIRE].iter().map(|frame| frame.data.len()));
    assert_eq!(lengths, [16384, 60]);
    assert_eq!(
        bench.completed(completions),
        [0x8001, 0x8002, 0x8004, 0x8006]
    );
}

#[test]
fn the_opennic_plugin_does_so_too_and_outlasts_a_stopped_mac_clock() {
    let dir = generate("opennic");
    let files = [
        "box_322mhz/user_plugin_322mhz_inst.vh",
        "box_322mhz/box_322mhz_address_map_inst.vh",
        "ib_axil_host.v",
        "ib_axil_core.v",
        "ib_nic.v",
        "ib_app_echo.v",
        "ib_port.v",
    ];
    let shell = ("bench.sv", include_str!("opennic.sv"));
    let mut bench = Shell::new(dir.path(), &files, shell, Pace::FULL);
    // The shell's reset lasts one cycle.
    let reset = |bench: &mut Shell| {
        bench.reset();
        assert_eq!(bench.get("mod_rst_done"), 0xfe);
        bench.idle(70);
        assert_eq!(bench.get("mod_rst_done"), 0xff);
    };
    bench.set("mac_clock_runs", 1);
    reset(&mut bench);
    set_up(&mut bench, &dir);
    exchange(&mut bench, [0, 0], 64);

    assert_eq!(bench.transfer(MTU_REGISTER, Some(2)).0, 0);
    bench.set("mac_clock_runs", 0);
    assert_eq!(bench.transfer(0, None), (2, u32::MAX));
    assert_eq!(bench.transfer(MTU_REGISTER, Some(3)).0, 2);
    bench.set("mac_clock_runs", 1);
    assert_eq!(bench.transfer(MTU_REGISTER, None), (0, 2));

    bench.set("mac_clock_runs", 0);
    reset(&mut bench);
    bench.set("mac_clock_runs", 1);
    assert_eq!(bench.transfer(MTU_REGISTER, None), (0, 5));
}

#[test]
fn the_opennic_script_reads_files_and_constrains_registers_that_exist() {
    let dir = generate("opennic");
    let stand_ins = r#"
        proc slurp {name} { read [open $name] }
        proc read_verilog {files} { foreach name $files { puts "read $name"; slurp $name } }
        proc read_xdc {name} { source $name }
        proc set_max_delay {args} {}
        proc set_property {args} {}
        foreach {- module instance} [regexp -all -inline {(ib_axil_\w+) (\w+) \(} [slurp ib_axil_host.v]] {
            foreach {- names} [regexp -all -inline {reg +(?:\[\S+ )?([\w, ]+);} [slurp $module.v]] {
                foreach name [string map {, {}} $names] { lappend cells box/crossing/$instance/${name}_reg }
            }
        }
        proc get_cells {args} { puts "[llength [lsearch -all -glob $::cells [lindex $args end end]]] registers" }
        source build_box_322mhz.tcl
    "#;
    fs::write(dir.path().join("check.tcl"), stand_ins).unwrap();
    let Some(mut tclsh) = tool("tclsh") else {
        return;
    };
    let log = run(tclsh.current_dir(&dir).arg("check.tcl"), b"")
        .success()
        .text();
    // Out of the host half and into the core half, the same back, and the synchronisers.
    let counts = [5, 7, 4, 6, 8].map(|count| format!("{count} registers\n"));
    assert!(
        log.ends_with(&format!("read ib_app_echo.v\n{}", counts.concat())),
        "{log}"
    );
}

#[test]
fn options_that_a_shell_cannot_take_are_refused() {
    for (options, complaint) in [
        ("opennic --width 256", "OpenNIC needs --width 512"),
        ("opennic --tx-buffer 0", "no gap"),
        ("corundum --link ib", "Corundum needs --link roce"),
        ("corundum --sideband 8", "transmit tags"),
        (
            "corundum --tx-buffer 8192",
            "--tx-buffer of 16384 bytes or more, to hold its largest frame of 9214",
        ),
        (
            "opennic --rx-buffer 8192",
            "--rx-buffer of 16384 bytes or more, to hold its largest frame of 9600",
        ),
    ] {
        let dir = tempdir().unwrap();
        let args = ["generate", "-o", dir.path().to_str().unwrap(), "--shell"];
        let args: Vec<_> = args.into_iter().chain(options.split(' ')).collect();
        ibforge(&args, b"").refused(&[complaint]);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    }
}
