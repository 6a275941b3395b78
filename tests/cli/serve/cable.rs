//! The socket, with the test as the peer.

use std::net::Shutdown;
use std::os::unix::net::UnixListener;
use std::time::Duration;
use std::{fs, thread};

use ibforge_model::mad::{Draft, Mad};
use serde_json::{Value, json};

use super::running::{Place, Plug, R_KEY, Serve, VA, access, framed, port_file};
use crate::support::{built, packet_bytes, run};

const ACKNOWLEDGE: u8 = 0x11;
/// Where the BTH starts on InfiniBand.
const BTH: usize = 8;

/// A Write of one byte from host 2, whose value and offset are its PSN.
fn write(psn: u8) -> Vec<u8> {
    let record = json!({
        "lrh": {"dlid": 1, "slid": 2},
        "bth": {"opcode": 0x0a, "dest_qp": 17, "psn": psn, "ack_req": 1, "p_key": 0xffff},
        "reth": {"va": format!("{:#x}", VA + u64::from(psn)), "r_key": R_KEY, "dma_len": 1},
        "payload": hex::encode([psn]),
    });
    framed(&packet_bytes(&built(&record.to_string()))[0])
}

#[track_caller]
fn assert_acknowledged(plug: &mut Plug, psn: u8) {
    let ack = plug.frame().expect("an ACK");
    assert_eq!((ack[BTH], ack[BTH + 11]), (ACKNOWLEDGE, psn));
}

#[test]
fn peers_come_and_go_and_a_bad_one_harms_no_other() {
    let place = Place::new("ib");
    let wire = place.path("wire");
    drop(UnixListener::bind(&wire).unwrap());
    let mut serve = place.serve(1, "--listen wire");

    let mut plug = Plug::connect(&wire);
    plug.write(&[framed(b""), framed(&[0; 6])].concat());
    for piece in write(0).chunks(3) {
        plug.write(piece);
        thread::sleep(Duration::from_millis(1));
    }
    assert_acknowledged(&mut plug, 0);
    plug.write(&write(1)[..20]);
    drop(plug);

    let mut plug = Plug::connect(&wire);
    plug.write(b"GET ");
    assert_eq!(plug.frame(), None);

    let mut plug = Plug::connect(&wire);
    plug.write(&[framed(&[0xff; 65_536]), write(1)].concat());
    plug.0.shutdown(Shutdown::Write).unwrap();
    assert_acknowledged(&mut plug, 1);
    drop(plug);

    let mut plug = Plug::connect(&wire);
    plug.write(&write(2));
    assert_acknowledged(&mut plug, 2);
    assert_eq!(serve.peek(0x10_0000, 3), [0, 1, 2]);
    let (lines, stderr) = serve.finish();
    assert!(lines[0].contains("\"frames_in\":4,"), "{}", lines[0]);
    assert!(stderr.contains("in the middle of a frame"), "{stderr}");
    assert!(stderr.contains("a frame of 1195725856 bytes"), "{stderr}");
}

#[test]
fn a_port_without_a_lid_waits_for_a_manager_and_has_a_guid_of_its_own() {
    let place = Place::new("ib");
    fs::write(place.path("1.toml"), "[port]").unwrap();
    let guids = ["left", "right"].map(|wire| {
        let mut serve = place.serve(1, &format!("--listen {wire}"));
        let mut plug = Plug::connect(&place.path(wire));
        serve.expect(json!({"event": "link", "state": "initialize", "lid": 0}));
        let mad = Draft::new([Mad::DIRECTED, 1, 1], "NodeInfo", 1).with("dr_dlid", 0xffffu16);
        let record = json!({
            "lrh": {"vl": 15, "dlid": 0xffff, "slid": 0xffff},
            "bth": {"opcode": "ud_send_only"},
            "payload": hex::encode(mad.0),
        });
        plug.write(&framed(&packet_bytes(&built(&record.to_string()))[0]));
        let reply = plug.frame().unwrap();
        drop(plug);
        serve.expect(json!({"event": "link", "state": "down"}));
        Mad::new(&reply[28..]).unwrap().number("port_guid").unwrap()
    });
    assert!(guids[0] != guids[1] && guids[0] >> 56 == 2, "{guids:x?}");
}

#[test]
fn a_caller_calls_again_when_its_listener_is_back() {
    let place = Place::new("ib");
    let listener = UnixListener::bind(place.path("wire")).unwrap();
    let serve = place.serve(1, "--connect wire");
    for psn in 0..2 {
        let mut plug = Plug::new(listener.accept().unwrap().0);
        plug.write(&write(psn));
        assert_acknowledged(&mut plug, psn);
    }
    assert_eq!(serve.counters()["frames_out"], 2);
}

#[test]
fn no_command_overtakes_a_peer_that_came_before_it() {
    let place = Place::new("ib");
    let mut serve = place.serve(1, "--listen wire");
    serve.tell(json!({"set_qp": 19, "transport": "uc", "peer_qp": 5, "peer_lid": 2}));
    // These keep it from its cable meanwhile.
    let busy = "{\"counters\": true}\n".repeat(30);
    serve.tell_bytes(busy.as_bytes());
    serve.expect(json!({"event": "qp_set"}));
    let mut plug = Plug::connect(&place.path("wire"));
    serve.tell(json!({"post": "send", "qp": 19, "length": 1}));
    serve.tell_bytes(busy.as_bytes());
    let (lines, _) = serve.finish();
    let counters: Value = serde_json::from_str(lines.last().unwrap()).unwrap();
    assert_eq!(counters["link_discards"], 0);
    assert_eq!(counters["frames_out"], 1);
    assert_eq!(plug.frame().unwrap()[BTH + 11], 0);
}

#[test]
fn slow_readers_of_the_cable_and_of_the_events_lose_nothing() {
    let place = Place::new("ib");
    let mut serve = place.serve(1, "--listen wire");
    let mut plug = Plug::connect(&place.path("wire"));
    // More than its credits cover.
    let packets = 400;
    serve.tell(json!({"set_qp": 19, "transport": "uc", "peer_qp": 5, "peer_lid": 2}));
    serve.tell(json!({"post": "send", "qp": 19, "length": 1024 * packets}));
    serve.expect(json!({"event": "qp_set"}));
    while serve.tell(json!({"counters": true})).event()["port_xmit_wait"] == 0 {
        thread::sleep(Duration::from_millis(50));
    }
    for psn in 0..packets {
        let frame = plug.frame().unwrap();
        assert_eq!(frame[BTH + 10..][..2], (psn as u16).to_be_bytes());
    }
    serve.expect(json!({"status": "success"}));

    for _ in 0..8 {
        serve.tell(json!({"peek": 0, "length": 1 << 19}));
    }
    for psn in 0..2 {
        plug.write(&write(psn));
        assert_acknowledged(&mut plug, psn);
    }
    let (lines, _) = serve.finish();
    let peeks = lines.iter().filter(|line| line.len() > 1 << 20);
    assert_eq!((peeks.count(), lines.len()), (8, 9));
}

#[test]
fn timers_fire_though_it_hardly_runs_while_nothing_happens() {
    let place = Place::new("ib");
    let file = port_file("ib", 1).replace("timeout = 26", "timeout = 16\nretry_cnt = 2");
    fs::write(place.path("1.toml"), file).unwrap();
    let mut serve = place.serve(1, "");
    serve.tell(access("write", 1, 0, 1, 0));
    let events = [serve.event(), serve.event()];
    assert!(events.iter().all(|it| it["status"] == "retry_exc_err"));
    let counters = serve.counters();
    assert_eq!(counters["link_discards"], 3);
    // Without a pause it would run hundreds of thousands.
    assert!(counters["cycles"].as_u64().unwrap() < 30_000, "{counters}");
}

#[test]
fn ctrl_c_leaves_counters_and_a_whole_capture() {
    for (signal, flags) in [("INT", ""), ("TERM", "--json")] {
        let place = Place::new("ib");
        let flags = format!("--listen wire --capture wire.pcap {flags}");
        let mut serve = Serve::spawn(&mut place.command(1, &flags));
        assert!(serve.line().contains("ready"));
        let mut plug = Plug::connect(&place.path("wire"));
        plug.write(&write(0));
        assert_acknowledged(&mut plug, 0);
        // A shell starts a job in the background deaf to Ctrl-C, and the command leaves it so.
        let status = fs::read_to_string(format!("/proc/{}/status", serve.id()));
        let is_deaf =
            |line: &str| line.starts_with("SigIgn") && line.ends_with(['2', '3', '6', '7']);
        let is_deaf = status.is_ok_and(|status| status.lines().any(is_deaf));
        serve.signal(if is_deaf { "TERM" } else { signal });
        assert_eq!(plug.frame(), None);
        let text = serve.finish().0.join("\n");
        match serde_json::from_str::<Value>(&text) {
            Ok(counters) => assert_eq!(counters["delivered"], 1),
            Err(_) => assert!(
                text.contains("a peer\n\nCounters that are not zero"),
                "{text}"
            ),
        }
        let capture = fs::read(place.path("wire.pcap")).unwrap();
        assert_eq!(packet_bytes(&capture).len(), 2);
        assert!(!place.path("wire").exists());
    }
}

#[test]
fn what_cannot_be_served_is_refused() {
    let place = Place::new("ib");
    let _listener = UnixListener::bind(place.path("taken")).unwrap();
    let too_long = format!("--listen {}", "x".repeat(120));
    for (flags, words) in [
        (
            "--listen 2.toml",
            "--listen 2.toml: it exists, and is no socket",
        ),
        ("--listen taken", "another program listens there"),
        ("--listen none/wire", "--listen none/wire"),
        (&too_long, "too long for a socket"),
        ("--connect 2.toml", "it is no socket"),
        ("--connect nobody", "--connect nobody: nobody listens there"),
        ("--listen a --connect b", "cannot be used with"),
        ("--listen a --capture a", "are the same file"),
        ("--capture 1.toml", "would write over the input 1.toml"),
        ("--waves 2.toml", "not a VCD file"),
        ("--app rping --services none", "needs the service cm"),
        ("--app ping", "expected one of rping, stream"),
        ("--input 2.toml", "is for --app stream"),
        ("--loss 30", "from 0 to 1"),
        ("--memory 16", "such as"),
        ("--link roce", "1.toml: line 2: port.lid"),
        ("--link opa", "Omni-Path"),
    ] {
        run(&mut place.command(1, flags), b"").refused(&[words]);
    }
    let kept = fs::read_to_string(place.path("2.toml")).unwrap();
    assert_eq!(kept, port_file("ib", 2));
    assert!(place.path("taken").exists());
}
