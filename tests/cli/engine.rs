//! `generate --rdma`, the cocotb example that runs what it writes, and `bench --rdma`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Run, ibforge, run, tool};

fn example(name: &str) -> String {
    format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn generate(folder: &Path, port_file: &str) -> Run {
    let flags = "generate --rdma --no-sim --width 64 --port /dev/stdin -o".split(' ');
    let args: Vec<_> = flags.chain(folder.to_str()).collect();
    ibforge(&args, port_file.as_bytes()).success()
}

#[test]
fn a_port_file_gives_the_link_and_the_register_writes() {
    let folder = tempfile::tempdir().unwrap();
    let file = fs::read_to_string(example("rdma/engine.toml")).unwrap();
    let listen = "[[qp]]\nnumber = 19\ntransport = 'rc'\n[[listen]]\nport = 7174\nqps = [19]";
    let lacking = "\n[[qp]]\nnumber = 20\ntransport = 'rc'\npeer_gid = '192.0.2.2'";
    let warnings = generate(folder.path(), &(file + listen + lacking)).stderr;
    assert!(
        warnings.contains("RC QP 0x000014 has no peer_qp, so"),
        "{warnings}"
    );
    assert_eq!(warnings.lines().count(), 1);

    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("ib_config.toml").contains("link = \"roce\""));
    let writes = read("ib_rdma_init.hex");
    assert!(
        writes
            .lines()
            .all(|line| hex::decode(line).is_ok_and(|it| it.len() == 8))
    );
    // The region's key and the QP's timer, and last of all the port is made active.
    assert!(writes.contains("0004000400000100\n") && writes.contains("000800c80c070712\n"));
    assert!(writes.ends_with("0000002000000001\n"));
    // The listener, and its QP, which neither sends nor receives yet.
    assert!(writes.contains("0000200080001c06\n") && writes.contains("000801dc00000001\n0008"));
    assert!(writes.contains("0008018000000013\n"));
    for name in ["ib.f", "ib.core"] {
        assert!(read(name).contains("ib_rdma.v") && read(name).contains("ib_rdma_setup.v"));
    }
    assert!(read("ib.md").contains("| `s_wr_local_addr` | input | 64 |"));
}

#[test]
fn the_engine_sets_itself_up_and_runs_on_the_ram_of_cocotbext_axi() {
    let Some(mut python) = tool("python") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let file = fs::read_to_string(example("cocotb/loopback.toml")).unwrap();
    python
        .arg(example("cocotb/test_rdma.py"))
        .arg(folder.path());
    assert_eq!(generate(folder.path(), &file).stderr, "");
    assert!(run(&mut python, b"").success().text().contains("PASS=1"));

    generate(
        folder.path(),
        &file.replace("r_key = 0x100", "r_key = 0x101"),
    );
    let broken = run(&mut python, b"");
    assert_eq!(broken.code, Some(1));
    assert!(broken.text().contains("assert (3843, 1, 10, 0) == "));
}

#[test]
fn the_benchmark_counts_the_engines_cycles_and_draws_them() {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("goodput.svg");
    // The engine of the tests of `serve`, which is built already.
    let flags = "bench --rdma --width 64 --qps 16 --packets 100 --json --svg".split(' ');
    let args: Vec<_> = flags.chain(chart.to_str()).collect();
    let rows = ibforge(&args, b"").success().json_lines();
    let of = |test: &str| Vec::from_iter(rows.iter().filter(|row| row["test"] == test));
    let number = |row: &Value, key: &str| row[key].as_f64().unwrap();
    let share = |row: &&Value| number(row, "least_cycles") / number(row, "cycles");

    // A Write First has 1,098 bytes, and the other 99 packets have 1,082.
    assert_eq!(of("long")[0]["least_cycles"], 138 + 99 * 136);
    for (test, count) in [("long", 8), ("small", 4), ("acks", 2)] {
        let shares: Vec<_> = of(test).iter().map(share).collect();
        assert_eq!(shares.len(), count);
        // The first completion can be a few cycles later after its packet than the last is.
        let is_fair = |share: &f64| (0.9..1.01).contains(share);
        assert!(shares.iter().all(is_fair), "{test}: {shares:?}");
    }
    for test in ["request_latency", "ack_latency"] {
        assert!((101.0..200.0).contains(&number(of(test)[0], "cycles")));
    }
    let losses = of("loss");
    assert!(share(&losses[4]) < 0.8 * share(&losses[0]));
    let chart = fs::read_to_string(chart).unwrap();
    assert_eq!(chart.matches("<polyline").count(), 6);
    assert!(chart.contains(">10.0%<") && chart.contains(">4 KiB<"));

    ibforge(&["bench", "--rdma", "--mix"], b"").refused(&["--mix", "--rdma"]);
}

#[test]
fn four_senders_are_marked_and_paused_and_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("incast.svg");
    let incast = |more: &str| {
        let flags = format!("bench --rdma --width 64 --clock 100 {more} --incast");
        let file = example("rdma/incast.toml");
        let files = [&file, "--svg", chart.to_str().unwrap()];
        ibforge(&Vec::from_iter(flags.split(' ').chain(files)), b"")
    };
    for lack in ["--qps 2", "--no-ipv4", "--services cm", "--link ib"] {
        incast(lack).refused(&["an incast needs RoCE over IPv4"]);
    }
    assert!(!chart.exists());

    // Too short for the rates to settle, so it is the pauses that save the switch.
    let run = incast("--qps 16 --cycles 60000 --json");
    let found = &run.json_lines()[0];
    assert_eq!(run.code == Some(0), found["meets_target"]);
    for counter in ["marked", "rate_cuts", "pauses"] {
        assert!(found[counter].as_u64().unwrap() > 0, "{counter} in {found}");
    }
    assert_eq!([&found["dropped"], &found["resends"]], [0, 0]);
    // The switch pauses at 256 KiB, and each sender may finish what it has begun.
    let queue = found["longest_queue"].as_u64().unwrap();
    assert!((256 << 10..300 << 10).contains(&queue), "{found}");
    let is_served = |share: &Value| (0.15..0.35).contains(&share.as_f64().unwrap());
    assert!(
        found["shares"].as_array().unwrap().iter().all(is_served),
        "{found}"
    );
    let chart = fs::read_to_string(chart).unwrap();
    assert_eq!(chart.matches("<polyline").count(), 5);
}

#[test]
fn options_that_leave_no_link_layer_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, words) in [
        ("--rdma --vls 3", "vls 3 is not a power of two"),
        ("--rdma --vls 8", "needs an rx_buffer of 65536 or more"),
        ("--managed --rx-buffer 8192", "needs an rx_buffer of 16384"),
        ("--managed --link roce", "needs InfiniBand"),
        ("--managed --transports uc", "needs ud"),
        ("--managed --segmented", "no port for a segmented bus"),
        ("--rdma --services agents", "needs the service link"),
    ] {
        let flags = format!("generate --no-sim {flags} -o");
        let args: Vec<_> = flags.split(' ').chain(folder.path().to_str()).collect();
        ibforge(&args, b"").refused(&[words]);
    }
}
