//! The application `stream` and the speed of the services, with the model as their host.

use std::collections::VecDeque;

use ibforge_hdl::{App, Config, Link};
use ibforge_model::Frame;
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Peer, Settings};
use ibforge_model::rdma::{
    ConnectRequest, Engine, EventKind, ReceiveRequest, Status, WcOpcode, WorkRequest, WrOpcode,
};
use ibforge_sim::{Noise, stream};
use ibforge_testbench::rdma::{AppDut, Device, EngineDut, Setup, listen_for};

const QP: QpNumber = QpNumber(5);
const BLOCK: usize = 4096;
const VA: u64 = 0x7fff_ffff_c000;
const R_KEY: u32 = 0x1234;
/// Each way, in cycles.
const DELAY: u64 = 160;
const CYCLES_PER_US: u64 = 32;

fn settings(dut: &EngineDut, host: u8, more: &str) -> Settings {
    let file = format!(
        "[port]\nmac = '02:00:00:00:00:0{host}'\ngids = ['192.0.2.{host}']\nmtu = 1024\n\
         cm_timeout = 7\narp_timeout = 7\n{more}"
    );
    Settings::from_toml(&file, dut.target.link, &dut.limits()).unwrap()
}

struct Rig<'a> {
    device: Device<'a>,
    host: Engine<Vec<u8>>,
    slots: u16,
    /// One frame in so many is lost.
    loss: Option<u64>,
    noise: Noise,
    flying: VecDeque<(u64, bool, Vec<u8>)>,
    /// The blocks that have come and are still in the ring, each with its immediate data and length.
    ring: VecDeque<(u32, usize)>,
    done: u32,
    /// The packets so far. The last is not whole yet.
    packets: Vec<Vec<u8>>,
    /// The first and the last cycle of each frame of data.
    busy: Vec<(u64, u64)>,
    /// The size of each frame that has left, and the cycles since the last one came.
    answers: Vec<(usize, u64)>,
    tclass: u8,
}

impl<'a> Rig<'a> {
    fn start(dut: &'a EngineDut, slots: u16, loss: Option<u64>, packets: &[Vec<u8>]) -> Self {
        let app = AppDut::generated(App::Stream, &dut.target.config).unwrap();
        let mut own = settings(dut, 9, "");
        listen_for(App::Stream, &mut own, &dut.limits()).unwrap();
        let mut device = Device::start_with(dut, Some(&app), &own, Setup::default(), None).unwrap();
        for packet in packets {
            device
                .app_input()
                .unwrap()
                .push(stream::Frame::new(packet.clone()));
        }
        // The region ends with the ring, so a Write past it fails.
        let bytes = usize::from(slots) * BLOCK;
        let more = format!(
            "[[qp]]\nnumber = {QP}\ntransport = 'rc'\ntimeout = 4\nmin_rnr_timer = 1\n\
             [[region]]\nr_key = {R_KEY}\nva = {VA}\nlength = {bytes}\naddress = 0\naccess = 'write'"
        );
        let options = dut.target.options.clone();
        Self {
            host: Engine::new(
                settings(dut, 1, &more),
                dut.limits(),
                options,
                vec![0; bytes],
            ),
            noise: Noise::new(1),
            flying: VecDeque::new(),
            ring: VecDeque::new(),
            done: 0,
            packets: vec![Vec::new()],
            busy: Vec::new(),
            answers: Vec::new(),
            tclass: 0,
            device,
            slots,
            loss,
        }
    }

    fn connect(&mut self) {
        let mut peer = Peer::default();
        (peer.gid, peer.hop_lmt) = (Some("192.0.2.9".parse().unwrap()), 64);
        peer.tclass = self.tclass;
        let mut request = ConnectRequest::new(QP, peer, App::Stream.port());
        let ring = [
            &VA.to_be_bytes()[..],
            &R_KEY.to_be_bytes(),
            &self.slots.to_be_bytes(),
        ]
        .concat();
        request.private_data[..ring.len()].copy_from_slice(&ring);
        // More than the ring holds, so that only the credits keep the application back.
        (0..200).for_each(|_| self.host.post_receive(ReceiveRequest::new(0, QP, 0, 0)));
        self.host.connect(request);
        self.done = 0;
        self.run_to(EventKind::Connected);
    }

    fn run_to(&mut self, kind: EventKind) {
        let event = std::iter::repeat_with(|| {
            self.step();
            self.host.event()
        });
        assert_eq!(event.flatten().next().unwrap().kind, kind);
    }

    fn step(&mut self) {
        let cycle = self.device.cycle();
        assert!(cycle < 400_000, "it hangs");
        self.device.time_us = (cycle / CYCLES_PER_US) as u32;
        self.host.set_time(self.device.time_us);
        let came = self.device.rx().last_moved;
        let sent = self.device.sent().inspect(|(frame, timing)| {
            self.answers
                .push((frame.data.len(), timing.first.saturating_sub(came)));
            self.busy
                .extend((frame.data.len() > 1024).then_some((timing.first, timing.last)));
        });
        let frames = [
            sent.map(|it| it.0.data),
            self.host.transmit().map(|it| it.bytes),
        ];
        for (is_for_host, frame) in [true, false].into_iter().zip(frames) {
            let frame = frame.filter(|_| self.loss.is_none_or(|loss| self.noise.below(loss) != 0));
            self.flying
                .extend(frame.map(|frame| (cycle + DELAY, is_for_host, frame)));
        }
        while self.flying.front().is_some_and(|it| it.0 <= cycle) {
            match self.flying.pop_front().unwrap() {
                (_, true, frame) => drop(
                    self.host
                        .receive(&Frame::new(self.device.dut.target.link.into(), frame)),
                ),
                (_, false, frame) => self.device.arrive(frame),
            }
        }
        self.device.step().unwrap();
        while let Some(done) = self.host.completion() {
            assert!(
                matches!(done.status, Status::Success | Status::WrFlushErr),
                "{done:?}"
            );
            if done.opcode == WcOpcode::RecvWriteImm {
                self.ring
                    .push_back((done.imm.unwrap(), done.length as usize));
            }
        }
    }

    /// Takes the oldest block from the ring, and gives its slot back.
    fn consume(&mut self) {
        let Some((imm, length)) = self.ring.pop_front() else {
            return;
        };
        assert_eq!(imm & !(1 << 31), self.done);
        let slot = self.done as usize % usize::from(self.slots);
        self.packets
            .last_mut()
            .unwrap()
            .extend(&self.host.memory()[slot * BLOCK..][..length]);
        self.packets.extend((imm >> 31 == 1).then(Vec::new));
        self.done += 1;
        let mut credit = WorkRequest::new(0, QP, WrOpcode::SendImm, 0, 0);
        credit.imm = self.done;
        self.host.post(credit);
    }

    fn run_until_packets(&mut self, count: usize, pauses: impl Fn(u64) -> bool) {
        while self.packets.len() <= count {
            self.step();
            if !pauses(self.device.cycle()) {
                self.consume();
            }
        }
    }
}

fn engine() -> EngineDut {
    let mut config = Config::default();
    (config.link, config.qps, config.rdma) = (Link::Roce, 64, true);
    EngineDut::generated(&config, false).unwrap()
}

fn packets(lengths: &[usize]) -> Vec<Vec<u8>> {
    let mut noise = Noise::new(2);
    let packet = |&length: &usize| {
        let mut bytes = vec![0; length];
        noise.fill(&mut bytes);
        bytes
    };
    lengths.iter().map(packet).collect()
}

#[test]
fn every_byte_comes_once_and_in_order_despite_losses_and_a_host_that_pauses() {
    let (dut, sent) = (
        engine(),
        packets(&[1, BLOCK, BLOCK + 1, 63, 150_000, 64, 99_999]),
    );
    let mut rig = Rig::start(&dut, 5, Some(30), &sent);
    rig.connect();
    rig.run_until_packets(sent.len(), |cycle| cycle / 5000 % 2 == 1);
    assert!(rig.packets[..sent.len()] == sent);
    assert!(
        rig.device
            .counters()
            .unwrap()
            .iter()
            .any(|&(name, count)| name == "resends" && count > 0)
    );
}

#[test]
fn a_second_connection_goes_on_where_the_first_ended() {
    let (dut, sent) = (engine(), packets(&[30 * BLOCK + 5]));
    let mut rig = Rig::start(&dut, 3, None, &sent);
    rig.connect();
    (0..5000).for_each(|_| rig.step());
    assert_eq!(rig.ring.len(), 3);
    rig.host.disconnect(QP);
    rig.run_to(EventKind::Disconnected);
    let ring = rig.host.memory().clone();
    (rig.packets, rig.ring) = (vec![ring], VecDeque::new());
    rig.connect();
    rig.run_until_packets(1, |_| false);
    assert!(rig.packets[0] == sent[0]);
}

#[test]
fn it_holds_line_rate() {
    let (dut, sent) = (engine(), packets(&[160 * BLOCK]));
    let mut rig = Rig::start(&dut, 64, None, &sent);
    rig.connect();
    rig.run_until_packets(1, |_| false);
    assert!(rig.packets[0] == sent[0] && rig.busy.len() == 4 * 160);
    let beats: u64 = rig.busy.iter().map(|(first, last)| last - first + 1).sum();
    let share = beats as f64 / (rig.busy[rig.busy.len() - 1].1 - rig.busy[0].0 + 1) as f64;
    println!("stream fills {:.1}% of the bus's cycles", 100.0 * share);
    assert!(share >= 0.95, "{share}");
}

#[test]
fn the_sequencer_answers_within_microseconds() {
    let dut = engine();
    let mut rig = Rig::start(&dut, 1, None, &[]);
    rig.device.settle().unwrap();
    // Every packet has a congestion mark.
    rig.tclass = 3;
    rig.connect();
    (0..3000).for_each(|_| rig.step());
    rig.host
        .post(WorkRequest::new(0, QP, WrOpcode::SendImm, 0, 0));
    (0..3000).for_each(|_| rig.step());
    for (what, bytes, most) in [
        ("an ARP reply", 60, 600),
        ("a REP", 322, 8000),
        ("a CNP", 74, 1500),
    ] {
        let (_, cycles) = rig.answers.iter().find(|it| it.0 == bytes).unwrap();
        println!("{what} leaves after {cycles} cycles");
        assert!(*cycles <= most);
    }
}
