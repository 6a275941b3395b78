//! Any frames, commands and times for an engine with its services: all that it sends is well formed.
//!
//! The input is steps, each a kind, a length of two bytes and that many bytes.

#![no_main]

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Limits, Settings};
use ibforge_model::rdma::{ConnectRequest, Engine, WorkRequest, WrOpcode};
use ibforge_model::{Format, Frame, Link, Options, Verdict, parse, reseal};

/// It is its own peer, so that what it sends can come back as an answer with the right IDs.
const FILE: &str = "
port = { mac = '02:00:00:00:00:01', gids = ['192.0.2.1', '2001:db8::1'], gateways = '192.0.2.1/24' }
qp = [{ number = 16, transport = 'rc' }, { number = 17, transport = 'rc' },
      { number = 18, transport = 'ud' },
      { number = 19, transport = 'rc', peer_qp = 19, peer_gid = '192.0.2.1', peer_tclass = 3 },
      { number = 20, transport = 'uc', peer_qp = 20, peer_gid = '2001:db8::1', peer_vid = 5 }]
listen = { port = 7174, qps = [16, 17, 18] }
region = { r_key = 1, va = 0, length = 8192, address = 0, access = ['read', 'write'] }";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut limits, options) = (Limits::default(), Options::default());
    let all = &mut limits.services;
    (all.neighbours, all.cm, all.congestion) = (true, true, true);
    let settings = Settings::from_toml(FILE, Link::Roce, &limits).unwrap();
    let peers = [3, 4].map(|qp| settings.qps[qp].peer);
    let mut engine = Engine::new(settings, limits, options.clone(), vec![0u8; 8192]);
    let (mut input, mut time, mut sent) = (input, 0u32, Vec::<Vec<u8>>::new());

    while let [kind, high, low, rest @ ..] = input {
        let len = usize::from(u16::from_be_bytes([*high & 1, *low]));
        let (bytes, rest) = rest.split_at(len.min(rest.len()));
        let (choice, qp) = (
            usize::from(kind >> 3),
            QpNumber(16 + u32::from(kind >> 3 & 7)),
        );
        input = rest;
        match kind & 7 {
            0 => engine.connect(ConnectRequest::new(qp, peers[choice >> 4], 7174)),
            1 => engine.disconnect(qp),
            2 => engine.post(WorkRequest::new(0, qp, WrOpcode::Write, 0, 8192).remote(0, 1)),
            3 => {
                time = time.wrapping_add(1 << choice.min(30));
                engine.set_time(time);
            }
            step => {
                // A frame of the input's, or a recent one of its own with some bytes changed.
                let own = sent.iter().rev().nth(choice).filter(|_| step > 4);
                let mut frame = Frame::new(Format::Roce, own.map_or(bytes, |it| it));
                for change in bytes.chunks_exact(3).filter(|_| own.is_some()) {
                    let at =
                        usize::from(u16::from_be_bytes([change[0], change[1]])) % frame.bytes.len();
                    frame.bytes[at] ^= change[2];
                }
                reseal(&mut frame, &options);
                let bypasses = engine.bypasses(&frame);
                assert!(engine.receive(&frame) == Verdict::NotRdma || !bypasses);
            }
        }
        while let Some(frame) = engine.transmit() {
            let verdict = parse(&frame, &options).verdict;
            assert!(matches!(verdict, Verdict::Ok | Verdict::NotRdma) && frame.bytes.len() >= 60);
            sent.push(frame.bytes);
        }
        assert_ne!(engine.deadline(), Some(time));
    }
});
