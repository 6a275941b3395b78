//! The model in the place of each end of Linux's captured connections.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use ibforge_capture::Reader;
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Limits, Region, Settings};
use ibforge_model::rdma::{
    Engine, Memory, MemoryError, ReceiveRequest, Status, WorkRequest, WrOpcode,
};
use ibforge_model::{Frame, Link, Operation, Options, Packet, Verdict, parse};

#[derive(Default)]
struct Sparse(HashMap<u64, u8>);

impl Memory for Sparse {
    fn read(&mut self, address: u64, data: &mut [u8]) -> Result<(), MemoryError> {
        for (byte, at) in data.iter_mut().zip(address..) {
            *byte = self.0.get(&at).copied().unwrap_or(0);
        }
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), MemoryError> {
        self.0.extend((address..).zip(data.iter().copied()));
        Ok(())
    }
}

struct Passed {
    frame: Frame,
    packet: Packet,
    is_request: bool,
    is_lost: bool,
}

/// The RC packets of a capture in which only one end makes requests.
fn trace(name: &str, lost: &[u64]) -> Vec<Passed> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/soft-roce");
    let reader = Reader::open(format!("{folder}/{name}.pcap.gz")).unwrap();
    let passed = reader.map(Result::unwrap).filter_map(|captured| {
        let packet = parse(&captured.frame, &Options::default()).packet;
        let opcode = packet.bth?.opcode;
        Some(Passed {
            is_request: !opcode
                .operation()
                .filter(|_| opcode.0 < 0x20)?
                .is_response(),
            is_lost: lost.contains(&captured.index),
            frame: captured.frame,
            packet,
        })
    });
    passed.collect()
}

/// The settings of the end that sends requests, or of the other.
fn settings(trace: &[Passed], requests: bool) -> Settings {
    let first = |of: bool| &trace.iter().find(|it| it.is_request == of).unwrap().packet;
    let (out, back) = (first(requests), first(!requests));
    let (eth, ip) = (out.eth.unwrap(), out.ipv4.unwrap());
    let mac = |mac: u64| mac.to_be_bytes().map(|byte| format!("{byte:02x}"))[2..].join(":");
    let longest = trace.iter().map(|it| it.packet.payload.len()).max();
    let mtu = longest.unwrap().next_power_of_two().max(256);
    let file = format!(
        "port = {{ mac = '{}', gids = '{}', mtu = {mtu} }}
         [[qp]]\ntransport = 'rc'\npeer_mac = '{}'\npeer_gid = '{}'\nnumber = {}\npeer_qp = {}
         send_psn = {psn}\nrecv_psn = {psn}\nwindow = 4096\nmax_rd_atomic = 255",
        mac(eth.src),
        Ipv4Addr::from(ip.src),
        mac(eth.dst),
        Ipv4Addr::from(ip.dst),
        back.bth.unwrap().dest_qp,
        out.bth.unwrap().dest_qp,
        psn = first(true).bth.unwrap().psn,
    );
    Settings::from_toml(&file, Link::Roce, &Limits::default()).unwrap()
}

fn engine(settings: Settings) -> (Engine<Sparse>, QpNumber) {
    let (number, mut limits) = (settings.qps[0].number, Limits::default());
    limits.reads = 128;
    let engine = Engine::new(settings, limits, Options::default(), Sparse::default());
    (engine, number)
}

fn sent(engine: &mut Engine<Sparse>) -> Vec<Packet> {
    let frames = std::iter::from_fn(|| engine.transmit());
    frames
        .map(|it| parse(&it, &Options::default()).packet)
        .collect()
}

/// What follows the UDP header, but for the bits that a sender may choose.
fn transport(packet: &Packet) -> Packet {
    let mut packet = packet.clone();
    (packet.eth, packet.ipv4, packet.udp) = (None, None, None);
    let bth = packet.bth.as_mut().unwrap();
    (bth.mig_req, bth.ack_req) = (false, false);
    packet
}

/// The model's responses to the requests that arrived. Its region has the first request's key plus `key_off_by`.
fn responses(trace: &[Passed], key_off_by: u32) -> Vec<Packet> {
    let mut settings = settings(trace, false);
    let first = &trace[0].packet;
    let key = first
        .reth
        .map(|it| it.r_key)
        .or(first.atomic_eth.map(|it| it.r_key));
    settings.regions = vec![Region::new(key.unwrap_or(0) + key_off_by, 0, u64::MAX, 0)];
    let (mut engine, qp) = engine(settings);
    // The first atomic on each word tells what memory held there.
    for Passed { packet, .. } in trace.iter().rev() {
        let psn = |packet: &Packet| packet.bth.unwrap().psn;
        let mut answers = trace.iter().filter(|it| psn(&it.packet) == psn(packet));
        let answer = answers.find_map(|it| it.packet.atomic_ack_eth);
        if let Some((eth, answer)) = packet.atomic_eth.zip(answer) {
            let bytes = answer.original.to_le_bytes();
            engine.memory_mut().write(eth.va, &bytes).unwrap();
        }
    }
    let mut responses = Vec::new();
    for passed in trace.iter().filter(|it| it.is_request && !it.is_lost) {
        engine.post_receive(ReceiveRequest::new(0, qp, 0, 1 << 20));
        assert_eq!(engine.receive(&passed.frame), Verdict::Ok);
        responses.extend(sent(&mut engine).iter().map(transport));
    }
    responses
}

fn linux(trace: &[Passed], requests: bool) -> Vec<Packet> {
    let own = trace.iter().filter(|it| it.is_request == requests);
    own.map(|it| transport(&it.packet)).collect()
}

#[test]
fn the_responder_answers_as_linux_does() {
    for name in [
        "rc_operations",
        "atomic_write",
        "long_write",
        "invalid_nak",
        "access_nak",
    ] {
        let trace = trace(name, &[]);
        let ours = responses(&trace, (name == "access_nak").into());
        assert_eq!(ours, linux(&trace, false), "{name}");
    }
}

const LOST: [u64; 9] = [46, 60, 148, 165, 187, 211, 300, 415, 418];

#[test]
fn the_responder_meets_loss_as_linux_does() {
    for (name, lost) in [("write_loss", &LOST[..6]), ("atomic_loss", &LOST)] {
        let trace = trace(name, lost);
        assert!(responses(&trace, 0) == linux(&trace, false), "{name}");
    }
}

/// Posts what Linux's first copy of each request shows, and returns those packets.
fn post_all(engine: &mut Engine<Sparse>, qp: QpNumber, trace: &[Passed]) -> (usize, Vec<Packet>) {
    use Operation::*;
    let (mut packets, mut count) = (Vec::<Packet>::new(), 0);
    let (mut request, mut address) = (WorkRequest::default(), 0);
    let mtu = engine.settings().mtu.bytes() as u32;
    let mut next = trace[0].packet.bth.unwrap().psn;
    for Passed { packet, .. } in trace.iter().filter(|it| it.is_request) {
        let bth = packet.bth.unwrap();
        if bth.psn != next {
            continue;
        }
        packets.push(transport(packet));
        if let Some(reth) = packet.reth {
            request = WorkRequest::new(0, qp, WrOpcode::Write, address, reth.dma_len)
                .remote(reth.va, reth.r_key);
        }
        if let Some(eth) = packet.atomic_eth {
            request =
                WorkRequest::new(0, qp, WrOpcode::Write, address, 8).remote(eth.va, eth.r_key);
            (request.compare, request.swap_add) = (eth.compare, eth.swap_add);
        }
        engine.memory_mut().write(address, &packet.payload).unwrap();
        address += packet.payload.len() as u64;
        next = (next + 1) & 0xFF_FFFF;
        request.imm = packet.immdt.unwrap_or_default().data;
        request.opcode = match bth.opcode.operation().unwrap() {
            WriteFirst | WriteMiddle => continue,
            WriteOnlyImmediate => WrOpcode::WriteImm,
            ReadRequest => WrOpcode::Read,
            CompareSwap => WrOpcode::CompareSwap,
            FetchAdd => WrOpcode::FetchAdd,
            AtomicWrite => WrOpcode::AtomicWrite,
            _ => WrOpcode::Write,
        };
        if request.opcode == WrOpcode::Read {
            next = (bth.psn + request.length.div_ceil(mtu).max(1)) & 0xFF_FFFF;
        }
        engine.post(request);
        (count, address) = (count + 1, address + (1 << 24));
    }
    (count, packets)
}

#[test]
fn the_requester_asks_as_linux_does_and_takes_its_answers() {
    for (name, lost, status) in [
        ("rc_operations", &[][..], Status::Success),
        ("atomic_write", &[], Status::Success),
        ("long_write", &[], Status::Success),
        ("read_bw", &[], Status::Success),
        ("write_loss", &LOST[..6], Status::Success),
        (
            "read_loss",
            &[45, 59, 148, 165, 187, 211, 300],
            Status::Success,
        ),
        ("invalid_nak", &[], Status::RemInvReqErr),
        ("access_nak", &[], Status::RemAccessErr),
    ] {
        let trace = trace(name, lost);
        let (mut engine, qp) = engine(settings(&trace, true));
        let (count, theirs) = post_all(&mut engine, qp, &trace);
        let ours: Vec<_> = sent(&mut engine).iter().map(transport).collect();
        assert!(ours == theirs, "{name}");
        for passed in trace.iter().filter(|it| !it.is_request && !it.is_lost) {
            engine.receive(&passed.frame);
        }
        let statuses: Vec<_> = std::iter::from_fn(|| Some(engine.completion()?.status)).collect();
        assert_eq!(statuses, vec![status; count], "{name}");
    }
}
