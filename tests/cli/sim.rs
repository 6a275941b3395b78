//! `ibforge sim`, on the outside captures above all.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::support::{ibforge, packet_bytes, run, shared_capture};

const WIDTHS: [&str; 3] = ["64", "128", "512"];
const ACK: &str = "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035550 3081";

/// Requires `count` good packets, the model's records, and the same bytes from the builder.
fn round_trip(name: &str, count: usize, core: &[&str]) {
    let Some(capture) = shared_capture(name) else {
        return;
    };
    let simulated = ibforge(&[&["sim", &capture, "--json"], core].concat(), b"").success();
    let records = simulated.json_lines();
    assert_eq!(records.len(), count, "{name} {core:?}");
    assert!(records.iter().all(|record| record["verdict"] == "ok"));
    let decoded = ibforge(&["decode", &capture, "--json"], b"").success();
    assert_eq!(records, decoded.json_lines(), "{name} {core:?}");

    let by_model = ibforge(&["build", "-", "-o", "-"], &decoded.stdout).success();
    let build = [&["build", "-", "-o", "-", "--rtl"], core].concat();
    let built = packet_bytes(&ibforge(&build, &simulated.stdout).success().stdout);
    assert_eq!(built, packet_bytes(&by_model.stdout), "{name} {core:?}");
    assert_eq!(
        built,
        packet_bytes(&fs::read(capture).unwrap()),
        "{name} {core:?}"
    );
}

#[test]
fn the_real_infiniband_capture_round_trips() {
    for width in WIDTHS {
        round_trip("infiniband.pcap", 25, &["--width", width]);
    }
    round_trip("infiniband.pcap", 25, &["--segmented", "--width", "512"]);
}

#[test]
#[ignore = "slow: make test-all"]
fn the_real_infiniband_capture_round_trips_at_the_other_widths() {
    for width in ["256", "1024"] {
        round_trip("infiniband.pcap", 25, &["--width", width]);
    }
    round_trip("infiniband.pcap", 25, &["--segmented", "--width", "1024"]);
}

fn round_trip_roce(core: &[&str]) {
    for (name, count) in [
        ("roce_scapy_vectors.pcap", 5),
        ("rocev2_vlan_mellanox.pcap", 4),
        ("rocev2_connectx_rxe.pcap", 4),
        ("rocev2_soft_rping_small.pcap", 17),
        ("rocev2_soft_write_pad.pcap", 10),
    ] {
        round_trip(name, count, core);
    }
}

#[test]
fn the_real_roce_captures_round_trip_at_64_and_512_bits() {
    for width in ["64", "512"] {
        round_trip_roce(&["--width", width]);
    }
}

#[test]
#[ignore = "slow: make test-all"]
fn the_real_roce_captures_round_trip_at_the_other_widths() {
    for width in ["128", "256", "1024"] {
        round_trip_roce(&["--width", width]);
    }
}

#[test]
#[ignore = "slow: make test-all"]
fn the_real_captures_round_trip_on_the_widest_segmented_buses() {
    round_trip("infiniband.pcap", 25, &["--segmented", "--width", "2048"]);
    round_trip_roce(&["--segmented", "--width", "1024"]);
}

#[test]
fn the_specifications_examples_have_both_crcs_right_in_hardware() {
    let Some(capture) = shared_capture("ib_spec_examples.pcap") else {
        return;
    };
    for width in WIDTHS {
        let records = ibforge(&["sim", &capture, "--json", "--width", width], b"").success();
        let flags = |record: &serde_json::Value| {
            json!([record["verdict"], record["icrc_ok"], record["vcrc_ok"]])
        };
        let flags: Vec<_> = records.json_lines().iter().map(flags).collect();
        // The global example has NxtHdr 0.
        assert_eq!(
            flags,
            [json!(["ok", true, true]), json!(["bad_grh", true, true])]
        );
    }
}

#[test]
fn sample_traffic_runs_at_line_rate_on_every_link() {
    for link in ["ib", "roce", "opa"] {
        let text = ibforge(&["sim", "--width", "64", "--link", link], b"")
            .success()
            .text();
        assert!(text.contains("24 packets: 20 ok"), "{text}");
        assert!(text.contains("Hardware agrees with the model"), "{text}");
        assert_eq!(text.matches(", 0 of them idle").count(), 2, "{text}");
    }
}

#[test]
fn pauses_cost_cycles_and_change_no_record() {
    let paused = ["--idle", "30", "--backpressure", "30"];
    let sim = |flags: &[&[&str]]| {
        ibforge(
            &[&["sim", "--width", "64"], &flags.concat()[..]].concat(),
            b"",
        )
        .success()
        .text()
    };
    assert_eq!(sim(&[&["--json"]]), sim(&[&["--json"], &paused]));
    assert!(!sim(&[&paused]).contains(", 0 of them idle"));
}

#[test]
fn a_capture_cut_short_yields_its_whole_packets_first() {
    let record = ibforge(&["decode", "-", "--json"], ACK.as_bytes())
        .success()
        .stdout;
    let capture = ibforge(&["build", "-", "-o", "-"], &record.repeat(600))
        .success()
        .stdout;
    let sim = ["sim", "-", "--json", "--width", "64"];
    let cut = ibforge(&sim, &capture[..capture.len() - 5]).refused(&[]);
    assert_eq!(cut.json_lines().len(), 599);

    let some = ibforge(&[&sim[..], &["--range", "7-9"]].concat(), &capture).success();
    let indices: Vec<_> = some
        .json_lines()
        .iter()
        .map(|r| r["index"].clone())
        .collect();
    assert_eq!(indices, [7, 8, 9]);
}

#[test]
fn a_snapped_packet_keeps_its_place_among_the_simulated_ones() {
    let whole = ibforge(&["decode", "-", "--json"], ACK.as_bytes())
        .success()
        .text();
    let snapped = json!({"frame": "00020004000700011140ffff", "wire_len": 30});
    let records = format!("{whole}{snapped}\n{whole}");
    let capture = ibforge(&["build", "-", "-o", "-"], records.as_bytes()).success();
    let records = ibforge(&["sim", "-", "--json", "--width", "64"], &capture.stdout).success();
    let verdicts: Vec<_> = records
        .json_lines()
        .iter()
        .map(|r| r["verdict"].clone())
        .collect();
    assert_eq!(verdicts, ["ok", "snapped", "ok"]);
}

#[test]
fn waves_are_written_for_both_cores() {
    let dir = tempfile::tempdir().unwrap();
    let waves = dir.path().join("ack.vcd");
    let small = ["--width", "64", "--transports", "cnp", "--no-grh"];
    let sim = [
        &["sim", "-", "--waves", waves.to_str().unwrap()],
        &small[..],
    ]
    .concat();
    let text = ibforge(&sim, ACK.as_bytes()).success().text();
    assert!(text.contains("1 bad_opcode"), "{text}");
    assert!(fs::read_to_string(&waves).unwrap().contains("m_verdict"));
    let builder = fs::read_to_string(dir.path().join("ack.tx.vcd")).unwrap();
    assert!(builder.contains("s_payload_len"));
}

#[test]
fn a_missing_tool_is_named_with_its_package() {
    for (variable, package) in [
        ("VERILATOR", "apt install verilator"),
        ("CXX", "apt install g++"),
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
        command
            .args(["sim", "--width", "64"])
            .env(variable, "no-such-tool");
        run(&mut command, b"").refused(&["no-such-tool was not found", package]);
    }
}

#[test]
fn a_disagreement_names_its_place_and_how_to_see_it() {
    // A Verilator that breaks the parser first, with a cache of its own.
    let dir = tempfile::tempdir().unwrap();
    let saboteur = dir.path().join("saboteur");
    let script = "#!/bin/sh
        [ \"$1\" = --cc ] && perl -pi -e 's/(assign m_bth_psn = )/$1 8 ^ /' ./*.v
        exec \"$REAL_VERILATOR\" \"$@\"\n";
    fs::write(&saboteur, script).unwrap();
    fs::set_permissions(&saboteur, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(dir.path().join("an ack.txt"), ACK).unwrap();
    let real = std::env::var_os("VERILATOR").unwrap_or("verilator".into());
    let shell = |line: &str| {
        let line = line.replacen("ibforge", "\"$0\"", 1);
        let mut command = Command::new("sh");
        command.args(["-c", &line, env!("CARGO_BIN_EXE_ibforge")]);
        command
            .env("VERILATOR", &saboteur)
            .env("REAL_VERILATOR", &real);
        run(command.env("IBFORGE_CACHE", "cache").current_dir(&dir), b"")
    };

    let first = shell("ibforge sim 'an ack.txt' --width 64 --transports rc --no-grh --idle 50");
    assert_eq!(first.code, Some(1), "{}", first.stderr);
    for words in [
        "ib_rx, packet 1, cycle ",
        "m_bth_psn is 0xd40a5d, expected 0xd40a55",
    ] {
        assert!(first.stderr.contains(words), "{}", first.stderr);
    }
    let (_, command) = first.stderr.split_once("reproduce with waves: ").unwrap();
    // Models that were cut short in the cache are built again.
    shell("for model in cache/model*/model.so; do truncate -c -s 20000 $model; done").success();
    assert_eq!(shell(command).stderr, first.stderr);
    let waves = fs::read_to_string(dir.path().join("fault.vcd")).unwrap();
    assert!(waves.contains("b110101000000101001011101 "));
}
