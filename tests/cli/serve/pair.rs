//! Two engines on one socket.

use std::fs;

use serde_json::{Value, json};

use super::running::{Place, R_KEY, Serve, access, pattern, port_file, with};
use crate::support::ibforge;

/// Where the region lies in its engine's memory.
const REGION: u64 = 0x10_0000;

fn pair(place: &Place, flags: &str) -> (Serve, Serve) {
    let far = place.serve(2, "--listen wire");
    (place.serve(1, &format!("--connect wire {flags}")), far)
}

fn done(id: u32, opcode: &str, length: usize) -> Value {
    json!({"event": "completion", "id": id, "qp": 17, "opcode": opcode, "status": "success", "length": length})
}

fn receive(serve: &mut Serve, qp: u32, id: u32, length: usize) {
    let place = json!({"local_addr": 0x3001, "length": length});
    serve.tell(with(json!({"post": "recv", "id": id, "qp": qp}), place));
    serve.peek(0, 0);
}

#[test]
fn every_operation_crosses_the_cable_on_both_links() {
    for link in ["roce", "ib"] {
        let (place, data) = (Place::new(link), pattern(3000));
        let (mut near, mut far) = pair(&place, "--capture wire.pcap");
        near.tell(json!({"poke": 5, "data": hex::encode(&data)}));
        near.tell(access("write", 1, 5, 3000, 8));
        assert_eq!(near.event(), done(1, "write", 3000));
        assert_eq!(far.peek(REGION + 8, 3000), data);

        near.tell(access("read", 2, 0x9003, 3000, 8));
        near.tell(json!({"wait": 2}));
        near.tell(json!({"peek": 0x9003, "length": 3000}));
        assert_eq!(near.event(), done(2, "read", 3000));
        near.expect(json!({"data": hex::encode(&data)}));

        let swap = json!({"compare": 41, "swap_add": "0x1122", "fence": true});
        let add = json!({"swap_add": 41, "signaled": false});
        near.tell(with(access("fetch_add", 3, 0x2000, 8, 0), add));
        near.tell(with(access("compare_swap", 4, 0x2008, 8, 0), swap));
        near.tell(access("atomic_write", 5, 0x2008, 8, 0x1000));
        near.tell(access("flush", 6, 0, 8, 0x1000));
        assert_eq!(near.event(), done(4, "compare_swap", 8));
        assert_eq!(near.event(), done(5, "atomic_write", 8));
        assert_eq!(near.event(), done(6, "flush", 8));
        assert_eq!(near.peek(0x2008, 2), [41, 0]);
        assert_eq!(far.peek(REGION, 2), [0x22, 0x11]);

        let send = json!({"post": "send", "id": 7, "qp": 17, "local_addr": 5, "length": 1500});
        for more in [
            json!({"imm": 9, "solicited": true}),
            json!({"invalidate": R_KEY}),
        ] {
            receive(&mut far, 17, 8, 2000);
            near.tell(with(send.clone(), more.clone()));
            assert_eq!(near.event(), done(7, "send", 1500));
            let reported = more.to_string().replace("invalidate", "invalidated");
            let reported = serde_json::from_str(&reported).unwrap();
            assert_eq!(far.event(), with(done(8, "recv", 1500), reported));
        }
        assert_eq!(far.peek(0x3001, 1500), data[..1500]);

        near.tell(access("write", 9, 0, 1, 0));
        let failed = json!({"event": "qp_error", "qp": 17, "status": "rem_access_err"});
        assert_eq!(far.event(), failed);
        let mut events = [near.event(), near.event()];
        events.sort_by_key(|event| event["event"].to_string());
        assert_eq!(events[0]["status"], "rem_access_err");
        assert_eq!(events[1], failed);

        let (near, far) = (near.counters(), far.counters());
        assert_eq!(near["frames_out"], far["frames_in"]);
        assert!(!place.path("wire").exists());
        let capture = place.path("wire.pcap");
        let records = ibforge(&["decode", "--json", capture.to_str().unwrap()], b"");
        let records = records.success().json_lines();
        assert!(records.iter().all(|record| record["verdict"] == "ok"));
        let count = |name: &str| near[name].as_u64().unwrap() as usize;
        assert_eq!(records.len(), count("frames_in") + count("frames_out"));
    }
}

#[test]
fn the_sender_of_a_datagram_can_be_answered_with_its_completions_keys() {
    let roce = json!({"peer_qp": 18, "peer_gid": "192.0.2.2", "peer_mac": "02:00:00:00:00:02"});
    for (link, peer) in [
        ("roce", roce),
        ("ib", json!({"peer_qp": 18, "peer_lid": 2})),
    ] {
        let place = Place::new(link);
        let (mut near, mut far) = pair(&place, "");
        let send = json!({"post": "send", "qp": 18, "length": 2, "signaled": true});
        for (serve, data) in [(&mut near, "6869"), (&mut far, "686f")] {
            serve.tell(json!({"poke": 0, "data": data}));
            receive(serve, 18, 1, 42);
        }
        near.tell(with(send.clone(), peer));
        near.expect(json!({"opcode": "send", "status": "success"}));
        let mut sender = far.expect(json!({"opcode": "recv", "length": 42}));
        let keys = sender.as_object_mut().unwrap();
        keys.retain(|key, _| key.starts_with("peer_"));
        assert_eq!(far.peek(0x3001 + 40, 2), b"hi");
        far.tell(with(send, sender));
        near.expect(json!({"opcode": "recv", "length": 42}));
        assert_eq!(near.peek(0x3001 + 40, 2), b"ho");
    }
}

#[test]
fn a_qp_and_a_region_are_set_up_halted_and_used_again_while_it_runs() {
    let place = Place::new("ib");
    let (mut near, mut far) = pair(&place, "");
    let region = json!({"set_region": 5, "va": 0, "length": 9, "address": 64, "access": "write"});
    far.tell(region).expect(json!({"event": "region_set"}));
    near.tell(json!({"poke": 0, "data": "01 02"}));
    // 19 and 35 have the same entry.
    for (qp, psn) in [(19, 5), (19, 0xff_ffff), (35, 0)] {
        for (serve, lid) in [(&mut near, 2), (&mut far, 1)] {
            let psns = json!({"send_psn": psn, "recv_psn": psn, "timeout": 26});
            serve.tell(with(
                json!({"set_qp": qp, "peer_qp": qp, "peer_lid": lid}),
                psns,
            ));
            assert_eq!(serve.event(), json!({"event": "qp_set", "qp": qp}));
        }
        let target = json!({"qp": qp, "remote_addr": psn % 7, "r_key": 5});
        near.tell(with(access("write", 1, 0, 2, 0), target));
        near.expect(json!({"qp": qp, "status": "success"}));
        assert_eq!(far.peek(64 + psn % 7, 2), [1, 2]);
        far.tell(json!({"set_qp": 51}));
        far.expect(json!({"event": "error", "key": "set_qp"}));
        for serve in [&mut near, &mut far] {
            receive(serve, qp, 2, 0);
            serve.tell(json!({"halt_qp": qp}));
            serve.expect(json!({"id": 2, "status": "wr_flush_err"}));
        }
    }
    far.tell(json!({"drop_region": R_KEY})).peek(0, 0);
    near.tell(access("write", 3, 0, 1, 0));
    far.expect(json!({"event": "qp_error", "status": "rem_access_err"}));
}

#[test]
fn lost_frames_are_sent_again_and_the_end_of_the_input_waits_for_that() {
    let place = Place::new("roce");
    let quick = port_file("roce", 1).replace("timeout = 26", "timeout = 16");
    fs::write(place.path("1.toml"), quick).unwrap();
    let (mut near, mut far) = pair(&place, "--loss 0.1 --seed 3 --linger 600");
    let data = pattern(20_000);
    near.tell(json!({"poke": 0, "data": hex::encode(&data)}));
    near.tell(access("write", 1, 0, data.len(), 1));
    let (lines, _) = near.finish();
    assert_eq!(lines[0], done(1, "write", data.len()).to_string());
    let counters: Value = serde_json::from_str(&lines[1]).unwrap();
    assert!(counters["frames_lost"] != 0 && counters["resends"] != 0);
    assert_eq!(far.peek(REGION + 1, data.len()), data);
}
