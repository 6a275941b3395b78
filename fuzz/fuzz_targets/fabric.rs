//! Any management datagrams and link packets for an InfiniBand engine: all that it sends is well formed.
//!
//! The input is steps, each a kind, a length and that many bytes.

#![no_main]

use ibforge_model::fabric::LinkLayer;
use ibforge_model::mad::{Draft, Mad};
use ibforge_model::port::{Limits, Settings};
use ibforge_model::rdma::Engine;
use ibforge_model::{Format, Link, Opcode, Options, Packet, Verdict, build, parse};

const REQUESTS: [(u8, &str); 8] = [
    (Mad::DIRECTED, "PortInfo"),
    (Mad::SUBNET, "GUIDInfo"),
    (Mad::SUBNET, "P_KeyTable"),
    (Mad::SUBNET, "SLtoVLMappingTable"),
    (Mad::SUBNET, "VLArbitrationTable"),
    (Mad::PERFORMANCE, "PortCounters"),
    (Mad::PERFORMANCE, "PortCountersExtended"),
    (Mad::ADMIN, "PathRecord"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut limits, options) = (Limits::default(), Options::default());
    let all = &mut limits.services;
    (all.link, all.agents, all.cm) = (true, true, true);
    let settings = Settings::from_toml("port.lid = 4", Link::Ib, &limits).unwrap();
    let mut engine = Engine::new(settings, limits, options.clone(), Vec::<u8>::new());
    let (mut input, mut link) = (input, LinkLayer::new(2, 100));

    while let [kind, len, rest @ ..] = input {
        let bytes;
        (bytes, input) = rest.split_at(usize::from(*len).min(rest.len()));
        link.receive(bytes);
        // A Set of the input's choice, with some of its bytes changed.
        let (class, name) = REQUESTS[usize::from(kind & 7)];
        let mut packet = Packet::with_opcode(Format::Ib, Opcode::UD_SEND_ONLY);
        packet.payload = Draft::new([class, 1, 2], name, 1).0;
        packet.payload[34..36].fill(0xff);
        for change in bytes.chunks_exact(2) {
            packet.payload[usize::from(change[0])] ^= change[1];
        }
        let qp = u32::from(class & 0x7f != Mad::SUBNET);
        let (lrh, bth) = (packet.lrh.as_mut().unwrap(), packet.bth.as_mut().unwrap());
        (lrh.vl, lrh.sl) = (15 * (1 - qp as u8), kind >> 4);
        (lrh.slid, lrh.dlid) = (1, engine.settings().lid.0);
        (bth.dest_qp, bth.p_key) = (qp, 0xffff);
        packet.deth.as_mut().unwrap().q_key = 0x8001_0000;
        engine.receive(&build(&packet, &options).unwrap());
        while let Some(frame) = engine.transmit() {
            assert_eq!(parse(&frame, &options).verdict, Verdict::Ok);
            link.send(frame.bytes);
        }
        link.arbitrate(engine.settings().fabric.arbitration);
        while link.transmit().is_some() {}
    }
});
