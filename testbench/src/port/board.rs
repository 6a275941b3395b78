//! A port and its twin, given the same packets and messages and compared at every output.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::path::Path;

use ibforge_hdl::registers::Access;
use ibforge_model::port::{Message, Port, Reception, Refusal, Settings};
use ibforge_model::{self as model, Packet, Parsed, Verdict};
use ibforge_sim::stream::{Frame, Source, Timing};

use super::bypass::Bypass;
use super::rig::{Rig, Status, settle};
use super::signals::{fields as named, peer_of, request};
use super::{PortDut, limits, program, twin};
use crate::case::{check_ports, crc_flags};
use crate::scoreboard::Setup;
use crate::{Disagreement, Error, fields};

/// Packets queued for the wire input, beyond which `arrive` runs the clock.
const BACKLOG: usize = 4;
/// The receive buffer holds one packet for this many bytes.
const BYTES_PER_PACKET: usize = 64;

/// A packet that has been through the port and agrees with the model.
pub struct Reading {
    pub index: u64,
    pub reception: Reception,
    /// What the hardware put out. Only a delivered, well-formed packet has headers.
    pub parsed: Parsed,
    /// The receive stream's packet, if it was delivered.
    pub user: Option<Frame>,
}

/// A packet on its way through.
struct Flight {
    index: u64,
    parsed: Parsed,
    wire: Frame,
    /// Known once its status has come.
    reception: Option<Reception>,
}

pub struct Board<'a> {
    pub rig: Rig<'a>,
    pub model: Port,
    /// Received packets that have no status yet, and those that have.
    arriving: VecDeque<Flight>,
    judged: VecDeque<Flight>,
    /// What was in the buffer after the last status, at most: beats and packets.
    occupied: (usize, usize),
    /// The same now.
    held: (usize, usize),
    bypass: Bypass,
    results: VecDeque<u8>,
    /// The frames that are due on the wire, from messages and from the bypass.
    due: [VecDeque<Frame>; 2],
    tx_spoiled: u32,
    pub readings: VecDeque<Reading>,
    pub sent: VecDeque<(Frame, Timing)>,
}

impl<'a> Board<'a> {
    /// Resets a port and programs it over its register bus.
    pub fn start(
        dut: &'a PortDut,
        settings: &Settings,
        setup: Setup,
        waves: Option<&Path>,
    ) -> Result<Self, Error> {
        Self::on(Rig::start(dut, setup, waves)?, settings)
    }

    /// Programs a port that has just been reset.
    pub fn on(mut rig: Rig<'a>, settings: &Settings) -> Result<Self, Error> {
        let dut = rig.dut;
        rig.write(&program(&dut.registers, &limits(&dut.target), settings)?)?;
        Ok(Self {
            rig,
            model: twin(&dut.target, settings),
            arriving: VecDeque::new(),
            judged: VecDeque::new(),
            occupied: (0, 0),
            held: (0, 0),
            bypass: Bypass::new(&dut.target),
            results: VecDeque::new(),
            due: Default::default(),
            tx_spoiled: 0,
            readings: VecDeque::new(),
            sent: VecDeque::new(),
        })
    }

    /// Queues a frame from the wire. One that is not RDMA gets no [`Reading`].
    pub fn arrive(&mut self, index: u64, wire: Frame) -> Result<(), Error> {
        let target = &self.rig.dut.target;
        let parsed = model::parse(&fields::from_wire(target.link, &wire), &target.options);
        self.rig.rx.source.push(wire.clone());
        if parsed.verdict == Verdict::NotRdma {
            self.model.receive(&parsed);
            self.bypass.expect(index, wire);
        } else {
            self.arriving.push_back(Flight {
                index,
                parsed,
                wire,
                reception: None,
            });
        }
        while self.rig.rx.source.queued() > BACKLOG {
            self.step()?;
        }
        Ok(())
    }

    /// Queues a message, and says how many packets the model makes of it.
    pub fn send(&mut self, message: &Message, sideband: &[u8]) -> Result<usize, Refusal> {
        let sideband = sideband.to_vec();
        self.rig.send.source.push(Frame {
            sideband: sideband.clone(),
            ..request(message)
        });
        let packets = self.model.send(message);
        self.results
            .push_back(packets.as_ref().err().map_or(0, |&refusal| refusal as u8));
        let frame = |packet| Frame {
            sideband: sideband.clone(),
            ..Frame::new(model::emit(packet).bytes)
        };
        self.due[0].extend(packets.iter().flatten().map(frame));
        packets.map(|packets| packets.len())
    }

    /// Queues a frame on the bypass input.
    pub fn send_bypass(&mut self, frame: Frame) {
        self.tx_spoiled += u32::from(frame.error);
        self.due[1].push_back(frame.clone());
        self.rig
            .bypass_in
            .as_mut()
            .expect("a RoCE port")
            .source
            .push(frame);
    }

    fn fault(&self, packet: Option<u64>, field: &str, hardware: String, model: String) -> Error {
        let (module, cycle) = (self.rig.dut.module.clone(), self.rig.sim.cycle());
        Error::Disagreement(Box::new(Disagreement {
            module,
            packet,
            cycle,
            field: field.into(),
            hardware,
            model,
        }))
    }

    fn expect<T: PartialEq + Debug>(
        &self,
        packet: Option<u64>,
        field: &str,
        hardware: T,
        model: T,
    ) -> Result<(), Error> {
        if hardware == model {
            return Ok(());
        }
        let text = |value: T| format!("{value:x?}").chars().take(600).collect();
        Err(self.fault(packet, field, text(hardware), text(model)))
    }

    fn surplus(&self, port: &str) -> Error {
        self.fault(
            None,
            port,
            "something came out that was not due".into(),
            String::new(),
        )
    }

    fn lost(&self, index: u64) -> Error {
        let what = "the frame never came out, although its buffer had room";
        self.fault(Some(index), "m_bypass_axis", what.into(), String::new())
    }

    /// One cycle. Says whether anything moved or waits to.
    pub fn step(&mut self) -> Result<bool, Error> {
        let busy = self.rig.step().map_err(|error| match error {
            Error::Simulator(ibforge_sim::Error::Violation { what, .. }) => {
                let oldest = self.judged.front().or(self.arriving.front());
                self.fault(
                    oldest.map(|flight| flight.index),
                    "bus rule",
                    what,
                    String::new(),
                )
            }
            other => other,
        })?;
        self.compare()?;
        Ok(busy)
    }

    fn compare(&mut self) -> Result<(), Error> {
        while let Some(status) = self.rig.statuses.pop_front() {
            self.judge(&status)?;
        }
        self.deliver()?;
        while let Some(result) = self.rig.results.pop_front() {
            let expected = self.results.pop_front();
            self.expect(None, "m_send_result", Some(result), expected)?;
        }
        while let Some((mut frame, timing)) = self.rig.tx.frames.pop_front() {
            frame.fields.clear();
            let from_bypass = self.due[1].front() == Some(&frame) || self.due[0].is_empty();
            let expected = self.due[usize::from(from_bypass)].pop_front();
            self.expect(None, "m_tx_axis", Some(&frame), expected.as_ref())?;
            self.sent.push_back((frame, timing));
        }
        while let Some((frame, _)) = self
            .rig
            .bypass_out
            .as_mut()
            .and_then(|outlet| outlet.frames.pop_front())
        {
            let found = self.bypass.came_out(&frame).map_err(|at| self.lost(at))?;
            if !found {
                return Err(self.surplus("m_bypass_axis"));
            }
        }
        Ok(())
    }

    /// The most beats that a packet takes in the buffer.
    fn beats(&self, flight: &Flight) -> usize {
        let len = match flight.parsed.verdict {
            Verdict::Ok => flight.parsed.packet.payload.len(),
            _ => flight.wire.data.len() + 1,
        };
        len.div_ceil(self.rig.dut.target.bus_bytes()).max(1)
    }

    fn judge(&mut self, status: &Status) -> Result<(), Error> {
        let mut flight = self
            .arriving
            .pop_front()
            .ok_or_else(|| self.surplus("m_status_valid"))?;
        let (target, beats) = (&self.rig.dut.target, self.beats(&flight));
        let buffer = target.config.rx_buffer;
        let must_fit = self.occupied.0 + beats <= buffer / target.bus_bytes()
            && self.occupied.1 < buffer / BYTES_PER_PACKET;
        let room = must_fit || status.fields["overflow"] == 0;
        let reception = self.model.receive_with_room(&flight.parsed, room);

        let at = Some(flight.index);
        let verdict = Verdict::from_code(status.fields["verdict"] as u8);
        self.expect(at, "m_status_verdict", verdict, Some(reception.verdict))?;
        self.expect(
            at,
            "m_status_sideband",
            &status.sideband,
            &flight.wire.sideband,
        )?;
        let mut expected = named([
            ("delivered", reception.delivered.into()),
            ("overflow", reception.overflow.into()),
            ("psn_gap", reception.psn_gap.into()),
        ]);
        if reception.verdict == Verdict::Ok {
            expected.extend(named([("qp_index", reception.qp_index as u128)]));
        }
        for (name, value) in expected {
            self.expect(at, &format!("m_status_{name}"), status.fields[&name], value)?;
        }
        if reception.delivered {
            self.held = (self.held.0 + beats, self.held.1 + 1);
        }
        self.occupied = self.held;
        flight.reception = Some(reception);
        self.judged.push_back(flight);
        Ok(())
    }

    fn deliver(&mut self) -> Result<(), Error> {
        while let Some(reception) = self.judged.front().and_then(|flight| flight.reception) {
            let user = reception
                .delivered
                .then(|| self.rig.recv.frames.pop_front());
            if user == Some(None) {
                return Ok(());
            }
            let (flight, user) = (
                self.judged.pop_front().expect("just read"),
                user.flatten().map(|(frame, _)| frame),
            );
            let mut parsed =
                Parsed::new(reception.verdict, Packet::new(flight.parsed.packet.format));
            if let Some(user) = &user {
                self.held = (self.held.0 - self.beats(&flight), self.held.1 - 1);
                self.check_delivery(&flight, &reception, user, &mut parsed)?;
            }
            self.readings.push_back(Reading {
                index: flight.index,
                reception,
                parsed,
                user,
            });
        }
        match self.rig.recv.frames.is_empty() {
            true => Ok(()),
            false => Err(self.surplus("m_recv_axis")),
        }
    }

    fn check_delivery(
        &self,
        flight: &Flight,
        reception: &Reception,
        user: &Frame,
        parsed: &mut Parsed,
    ) -> Result<(), Error> {
        let (at, link, model) = (Some(flight.index), self.rig.dut.target.link, &flight.parsed);
        let flag = |name: &str| user.fields.get(name).map(|&flag| flag == 1);
        parsed.icrc_ok = model.icrc_ok.and(flag("icrc_ok"));
        parsed.vcrc_ok = model.vcrc_ok.and(flag("vcrc_ok"));
        self.expect(at, "m_recv_sideband", &user.sideband, &flight.wire.sideband)?;
        let mut expected = named([
            ("verdict", reception.verdict.code().into()),
            ("psn_gap", reception.psn_gap.into()),
        ]);
        expected.extend(crc_flags(model, &flight.wire));
        if model.verdict == Verdict::Ok {
            expected.extend(fields::of_packet(&model.packet));
            self.expect(at, "m_recv_axis_tkeep is packed", user.is_packed(), true)?;
            self.expect(at, "m_recv_axis_tdata", &user.data, &model.packet.payload)?;
            parsed.packet = fields::to_packet(link, user);
        }
        if reception.verdict == Verdict::Ok {
            self.expect(
                at,
                "m_recv_peer_*",
                peer_of(link, user),
                Some(reception.sender),
            )?;
            let indices = [
                ("qp_index", Some(reception.qp_index)),
                ("multicast", Some(reception.group_index.is_some().into())),
                ("group_index", reception.group_index),
                ("p_key_index", reception.p_key_index),
            ];
            expected.extend(
                indices
                    .into_iter()
                    .filter_map(|(name, value)| Some((name.into(), value? as u128))),
            );
        }
        check_ports(link, "m_recv_", &user.fields, &expected)
            .map_err(|wrong| self.fault(at, &wrong.field, wrong.hardware, wrong.model))
    }

    /// Runs until nothing moves. With no output stalled, everything that is due must then be out.
    pub fn drain(&mut self) -> Result<(), Error> {
        self.compare()?;
        settle(|| self.step())?;
        let undelivered = self.judged.front().filter(|_| !self.rig.recv.stalled);
        if let Some(flight) = undelivered.or(self.arriving.front()) {
            return Err(self.fault(
                Some(flight.index),
                "m_recv_axis",
                "the packet never came out".into(),
                String::new(),
            ));
        }
        if self
            .rig
            .bypass_out
            .as_ref()
            .is_some_and(|outlet| !outlet.stalled)
        {
            self.bypass.close().map_err(|at| self.lost(at))?;
        }
        let missing = [self.results.len(), self.due[0].len(), self.due[1].len()];
        self.expect(
            None,
            "results, packets and bypass frames still due",
            missing,
            [0; 3],
        )
    }

    /// Lets everything out, then reads the counters and PSNs and compares them with the model's.
    pub fn finish(&mut self) -> Result<Vec<(&'static str, u32)>, Error> {
        self.rig.recv.stalled = false;
        if let Some(outlet) = &mut self.rig.bypass_out {
            outlet.stalled = false;
        }
        self.drain()?;
        let dut = self.rig.dut;
        let mut counts = Vec::new();
        for block in &dut.registers.blocks {
            for register in block
                .registers
                .iter()
                .filter(|r| matches!(r.access, Access::Counter { .. }))
            {
                let expected = match register.name {
                    "port_xmit_wait" => self.rig.tx_waits as u32,
                    "bypass_overflows" => self.bypass.overflows,
                    "tx_spoiled" => self.tx_spoiled,
                    name => self.model.counters().get(name),
                };
                let count = self.rig.read(block.address(0, register))?;
                self.expect(None, &format!("counter {}", register.name), count, expected)?;
                counts.push((register.name, count));
            }
        }
        let own = [
            ("bypass_overflows", self.bypass.overflows),
            ("tx_spoiled", self.tx_spoiled),
            ("port_xmit_wait", self.rig.tx_waits as u32),
        ];
        for (name, count) in self.model.counters().iter().chain(own) {
            if count > 0 && counts.iter().all(|&(known, _)| known != name) {
                let field = format!("counter {name}");
                return Err(self.fault(None, &field, "missing".into(), count.to_string()));
            }
        }
        let not_rdma = self.model.counters().get("not_rdma");
        self.expect(
            None,
            "pulses on m_status_not_rdma",
            self.rig.not_rdma as u32,
            not_rdma,
        )?;
        for number in self.model.settings().qps.iter().map(|qp| qp.number) {
            let known = self.model.recv_psn(number).map_or(0, |psn| 1 << 24 | psn.0);
            for (name, expected) in [
                ("send_psn", self.model.send_psn(number).0),
                ("recv_psn", known),
            ] {
                let address = dut.address("qp", limits(&dut.target).qp_index(number), name);
                let word = self.rig.read(address.expect("every port has it"))?;
                self.expect(None, &format!("{name} of QP {number}"), word, expected)?;
            }
        }
        Ok(counts)
    }
}
