//! All of it, with the model as the host of `stream`.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use ibforge_hdl::{App, Config, Link};
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Peer, Settings};
use ibforge_model::rdma::{
    ConnectRequest, Engine, EventKind, ReceiveRequest, Status, WcOpcode, WorkRequest, WrOpcode,
};
use ibforge_model::{Format, Frame};
use ibforge_testbench::board::{Board, CYCLES_PER_US, Cable};
use ibforge_testbench::dut::Target;
use ibforge_testbench::port::limits;
use serde_json::json;

use super::{BAUD, compiled, generate, status};
use crate::serve::running::{PATIENCE, Serve, framed};

const QP: QpNumber = QpNumber(5);
const BLOCK: usize = 4096;
const SLOTS: u16 = 32;
const R_KEY: u32 = 0x1234;
/// Preamble, FCS and gap.
const OVERHEAD: usize = 24;
/// The headers and the ICRC of a block's four packets, with one RETH and one immediate.
const HEADERS: usize = 4 * 58 + 16 + 4;

struct Rig {
    board: Board,
    host: Engine<Vec<u8>>,
    /// The cycle in which each block has come.
    blocks: Vec<u64>,
}

impl Rig {
    fn connect(board: Board) -> Self {
        let mut config = Config::default();
        (config.link, config.rdma) = (Link::Roce, true);
        let (target, bytes) = (Target::new(&config), usize::from(SLOTS) * BLOCK);
        let file = format!(
            "[port]\nmac = '02:00:00:00:00:01'\ngids = ['192.0.2.1']\nmtu = 1024\n\
             [[qp]]\nnumber = {QP}\ntransport = 'rc'\ntimeout = 7\n\
             [[region]]\nr_key = {R_KEY}\nva = 0\nlength = {bytes}\naddress = 0\naccess = 'write'"
        );
        let limits = limits(&target);
        let settings = Settings::from_toml(&file, target.link, &limits).unwrap();
        let mut host = Engine::new(settings, limits, target.options, vec![0; bytes]);
        let mut peer = Peer::default();
        (peer.gid, peer.hop_lmt) = (Some("192.0.2.9".parse().unwrap()), 64);
        let mut request = ConnectRequest::new(QP, peer, App::Stream.port());
        request.private_data[8..12].copy_from_slice(&R_KEY.to_be_bytes());
        request.private_data[12..14].copy_from_slice(&SLOTS.to_be_bytes());
        (0..250).for_each(|_| host.post_receive(ReceiveRequest::new(0, QP, 0, 0)));
        host.connect(request);
        let blocks = Vec::new();
        let mut rig = Self {
            board,
            host,
            blocks,
        };
        rig.run_to_block(1);
        assert_eq!(rig.host.event().unwrap().kind, EventKind::Connected);
        rig
    }

    fn step(&mut self) {
        let Self {
            board,
            host,
            blocks,
        } = self;
        board.run(16).unwrap();
        assert!(board.cycle() < 3_000_000, "it hangs");
        host.set_time((board.cycle() / CYCLES_PER_US) as u32);
        while let Some(departure) = board.phy.departures.pop_front() {
            host.receive(&Frame::new(
                Format::from(ibforge_model::Link::Roce),
                departure.frame,
            ));
        }
        while let Some(frame) = host.transmit() {
            board.phy.send(&frame.bytes);
        }
        while let Some(done) = host.completion() {
            assert_eq!(done.status, Status::Success);
            if done.opcode != WcOpcode::RecvWriteImm {
                continue;
            }
            let slot = &host.memory()[blocks.len() % usize::from(SLOTS) * BLOCK..][..BLOCK];
            let words = (blocks.len() * BLOCK / 4..).map(|word| word as u32);
            assert!(
                words
                    .flat_map(u32::to_le_bytes)
                    .take(BLOCK)
                    .eq(slot.iter().copied())
            );
            blocks.push(board.cycle());
            let mut credit = WorkRequest::new(0, QP, WrOpcode::SendImm, 0, 0);
            credit.imm = blocks.len() as u32;
            if credit.imm.is_multiple_of(8) {
                host.post(credit);
            }
        }
    }

    fn run_to_block(&mut self, count: usize) {
        while self.blocks.len() < count {
            self.step();
        }
    }
}

#[test]
fn stream_fills_the_gigabit_and_outlasts_a_cable_that_is_pulled_in_mid_frame() {
    let mut board = Board::power_up(&compiled(&generate("stream", "")), 9, BAUD, 200).unwrap();
    board.run(400 * CYCLES_PER_US).unwrap();
    // The engine takes the shortest frames back to back, though these are not for it.
    (0..500).for_each(|_| board.phy.send(&[0x44; 60]));
    board.run(500 * 84).unwrap();

    let mut rig = Rig::connect(board);
    rig.run_to_block(65);
    let cycles = (rig.blocks[64] - rig.blocks[0]) as f64;
    let share = (64 * (BLOCK + HEADERS + 4 * OVERHEAD)) as f64 / cycles;
    let rate = (64 * BLOCK) as f64 / cycles * 1000.0;
    println!(
        "stream has {rate:.1} Mb/s, {:.1}% of the gigabit's goodput",
        100.0 * share
    );
    assert!(share >= 0.95, "{share}");

    // Both ways have a frame on the wire.
    rig.board.run(300).unwrap();
    rig.board.phy.send(&[0x44; 200]);
    rig.board.run(150).unwrap();
    rig.board.phy.cable = Cable::Out;
    (0..2000).for_each(|_| rig.step());
    rig.board.phy.cable = Cable::Gigabit;
    rig.run_to_block(90);
    assert!(!rig.board.is_high("led_pass").unwrap());
    let status = status(&mut rig.board);
    assert_eq!(
        (&*status.state, status["conn"], status["err"]),
        ("CONN", 1, 0)
    );
    assert_eq!((status["runt"] + status["fcs"], status["phy"]), (1, 0));
    assert!(status["rx"] > 500 && status["drop"] > 0, "{status:?}");
}

#[test]
fn the_same_design_is_served_on_a_cable() {
    let dir = generate("stream", "");
    let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
    command.args("serve --board board.toml --app stream --listen wire --json".split(' '));
    let mut serve = Serve::ready(command.current_dir(&dir));
    let mut wire = UnixStream::connect(dir.path().join("wire")).unwrap();
    wire.set_read_timeout(Some(PATIENCE)).unwrap();
    let who_has = "ffffffffffff 020000000001 0806 0001 0800 06 04 0001 020000000001 c0000201 000000000000 c0000209";
    wire.write_all(&framed(&hex::decode(who_has.replace(' ', "")).unwrap()))
        .unwrap();
    let mut reply = [0; 4 + 60];
    wire.read_exact(&mut reply).unwrap();
    assert_eq!(hex::encode(&reply[24..36]), "0002020000000009c0000209");

    let status = std::iter::repeat_with(|| serve.event()).find(|it| it["tx"] == 1);
    assert_eq!(status.unwrap()["state"], "link");
    serve.tell(json!({"peek": 0, "length": 1}));
    serve.expect(json!({"event": "error", "line": 1, "message": "a board takes no commands"}));
    serve.tell_bytes(b"\0\xff\n\nhello\n");
    serve.expect(json!({"event": "error", "line": 2}));
    serve.expect(json!({"event": "error", "line": 4, "message": "a board takes no commands"}));
    assert_eq!(serve.counters()["frames_out"], 1);
}
