//! A subnet manager's end of the cable, and an engine that must do just as its twin does.

use ibforge_model::fabric::LinkState;
use ibforge_model::mad::{Draft, Mad};
use ibforge_model::rdma::Engine;
use ibforge_model::{Format, Frame, Opcode, Options, Packet, Verdict, build, parse};
use ibforge_testbench::rdma::{Device, Setup};

use crate::{ENGINE, settings};

pub const GET: u8 = 1;
pub const SET: u8 = 2;
pub const SM_LID: u16 = 1;
pub const PERMISSIVE: u16 = 0xffff;

/// An SMP on a directed route of one hop.
pub fn smp(method: u8, name: &str) -> Draft {
    Draft::new([Mad::DIRECTED, 1, method], name, 0x1234_5678_9abc)
        .with("hop_pointer", 1u8)
        .with("hop_count", 1u8)
        .with("dr_slid", PERMISSIVE)
        .with("dr_dlid", PERMISSIVE)
        .with_bytes("initial_path", &[0, 1])
}

pub fn pma(method: u8, name: &str) -> Draft {
    Draft::new([Mad::PERFORMANCE, 1, method], name, 77)
}

/// A Set of PortInfo that gives a port this LID and state, and two VLs.
pub fn port_info(lid: u16, state: u8) -> Draft {
    smp(SET, "PortInfo")
        .with("gid_prefix", 0xfe80u64 << 48)
        .with("lid", lid)
        .with("master_sm_lid", SM_LID)
        .with("port_state", state)
        .with("neighbor_mtu", 3u8)
        .with("operational_vls", 2u8)
}

pub fn get(mad: &Draft, field: &str) -> u64 {
    mad.view().number(field).unwrap()
}

pub fn read(frame: &[u8]) -> Packet {
    let parsed = parse(&Frame::new(Format::Ib, frame), &Options::default());
    assert_eq!(parsed.verdict, Verdict::Ok);
    parsed.packet
}

/// From the manager to the port with this LID, on the QP and the VL that its class has.
pub fn packet_of(mad: &Draft, lid: u16) -> Packet {
    let mut packet = Packet::with_opcode(Format::Ib, Opcode::UD_SEND_ONLY);
    let (vl, lids, qp) = match mad.0[1] {
        Mad::DIRECTED => (15, [PERMISSIVE; 2], 0),
        Mad::SUBNET => (15, [SM_LID, lid], 0),
        _ => (0, [SM_LID, lid], 1),
    };
    let (lrh, bth) = (packet.lrh.as_mut().unwrap(), packet.bth.as_mut().unwrap());
    (lrh.vl, lrh.slid, lrh.dlid, bth.dest_qp, bth.p_key) = (vl, lids[0], lids[1], qp, 0xffff);
    let deth = packet.deth.as_mut().unwrap();
    (deth.src_qp, deth.q_key) = (qp, 0x8001_0000 * qp);
    packet.payload.clone_from(&mad.0);
    packet
}

pub fn frame_of(packet: &Packet) -> Vec<u8> {
    build(packet, &Options::default()).unwrap().bytes
}

pub struct Twins {
    pub device: Device<'static>,
    pub model: Engine<Vec<u8>>,
}

impl Twins {
    pub fn new(file: &str, seed: u64) -> Self {
        let (settings, options) = (settings(file), ENGINE.target.options.clone());
        let setup = Setup {
            seed,
            ..Setup::default()
        };
        Self {
            device: Device::start(&ENGINE, &settings, setup, None).unwrap(),
            model: Engine::new(settings, ENGINE.limits(), options, vec![0; 1 << 16]),
        }
    }

    /// What the Verilog and the model have sent since the last call.
    pub fn outputs(&mut self) -> [Vec<Packet>; 2] {
        self.device.settle().unwrap();
        let own = std::iter::from_fn(|| Some(read(&self.device.sent()?.0.data)));
        let twins = std::iter::from_fn(|| Some(read(&self.model.transmit()?.bytes)));
        [own.collect(), twins.collect()]
    }

    pub fn arrive(&mut self, packet: &Packet) {
        let frame = frame_of(packet);
        self.model.receive(&Frame::new(Format::Ib, frame.clone()));
        self.device.arrive(frame);
    }

    /// The answer to a packet, which must be the same from both.
    pub fn exchange(&mut self, packet: &Packet) -> Option<Packet> {
        self.arrive(packet);
        let [mut found, expected] = self.outputs();
        for packet in &mut found {
            // The model has no cycles to count.
            let mad = Mad::of(packet).filter(|mad| mad.failure().is_none());
            if mad.is_some_and(|mad| mad.name() == Some("PortCounters")) {
                packet.payload = Draft(packet.payload.clone()).with("port_xmit_wait", 0u8).0;
            }
        }
        let [found_frames, expected_frames] = [&found, &expected]
            .map(|all| Vec::from_iter(all.iter().map(frame_of).map(hex::encode)));
        assert_eq!(
            found_frames,
            expected_frames,
            "to {}",
            hex::encode(frame_of(packet))
        );
        assert_eq!(self.device.link_state(), self.model.link_state());
        found.pop()
    }

    pub fn ask(&mut self, mad: &Draft) -> Option<Draft> {
        let lid = self.model.settings().lid.0;
        self.exchange(&packet_of(mad, lid))
            .map(|it| Draft(it.payload))
    }

    /// The reply, which must have this status.
    pub fn expect(&mut self, status: u64, mad: &Draft) -> Draft {
        let reply = self.ask(mad).expect("a reply");
        assert_eq!(get(&reply, "status"), status, "{}", mad.view());
        reply
    }

    pub fn bring_up(&mut self, lid: u16) {
        for state in [0, 3, 4] {
            self.expect(0, &port_info(lid, state));
        }
        assert_eq!(self.device.link_state(), LinkState::Active);
    }

    pub fn pass(&mut self, microseconds: u32) {
        self.device.time_us = self.device.time_us.wrapping_add(microseconds);
        self.model.set_time(self.device.time_us);
        self.device.settle().unwrap();
    }

    pub fn count(&mut self, name: &str) -> u32 {
        let count = counter(&mut self.device, name);
        assert_eq!(count, self.model.counters().get(name), "{name}");
        count
    }
}

pub fn counter(device: &mut Device, name: &str) -> u32 {
    let mut counters = device.counters().unwrap().into_iter();
    counters.find(|it| it.0 == name).unwrap().1
}
