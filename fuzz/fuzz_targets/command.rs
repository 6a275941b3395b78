//! Any text as a command of `serve`: it is refused, or it stays inside the memory and the signals.

#![no_main]

use ibforge_model::Link;
use ibforge_model::port::{Limits, Settings};
use ibforge_testbench::rdma::command::{Command, Reader};

const MEMORY: u64 = 1 << 16;
const PORTS: [(Link, &str); 2] = [
    (Link::Ib, "[port]\nlid = 4\nlmc = 2\ngids = ['fe80::4']"),
    (
        Link::Roce,
        "[port]\nmac = '02:00:00:00:00:09'\ngids = ['192.0.2.9']",
    ),
];

libfuzzer_sys::fuzz_target!(|line: &str| {
    for (link, file) in PORTS {
        let settings = Settings::from_toml(file, link, &Limits::default()).unwrap();
        match Reader::new(&settings, Limits::default(), MEMORY).read(line) {
            Ok(Some(Command::Poke { address, data })) => {
                assert!(address + data.len() as u64 <= MEMORY)
            }
            Ok(Some(Command::Peek { address, length })) => {
                assert!(address + length as u64 <= MEMORY)
            }
            Ok(Some(Command::Post(request))) => assert!(request.qp.0 | request.peer.qp.0 < 1 << 24),
            Ok(Some(Command::SetQp(qp))) => assert!(qp.groups.is_empty() && qp.number.0 > 1),
            Ok(_) => {}
            Err(refusal) => assert!((1..1000).contains(&refusal.reason.len())),
        }
    }
});
