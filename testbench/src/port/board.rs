//! A port and its twin, given the same packets and messages and compared at every output.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use ibforge_hdl::registers::Access;
use ibforge_model::port::{Message, Port, Refusal, Settings};
use ibforge_model::{self as model, Verdict};
use ibforge_sim::stream::{Frame, Timing};

use super::bypass::Bypass;
use super::dut::{PortDut, limits, twin};
use super::program::program;
use super::receiver::{Reading, Receiver};
use super::rig::Rig;
use super::signals::request;
use crate::bus::Stream;
use crate::mismatch::{Fault, Mismatch, blame, check_frame, compare, is_same_frame};
use crate::scoreboard::{Scoreboard, Setup};
use crate::{Error, fields};

/// Packets queued for the wire input, beyond which `arrive` runs the clock.
const BACKLOG: usize = 4;

pub struct Board<'a> {
    pub rig: Rig<'a>,
    pub model: Port,
    receiver: Receiver<'a>,
    bypass: Bypass,
    results: Scoreboard<u8>,
    /// From messages and from the bypass.
    wire: Scoreboard<Frame>,
    /// The spoiled frames on the bypass input, which the model does not have.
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
        let writes = program(&dut.registers, &limits(&dut.target), settings)?;
        rig.write(&writes)
            .map_err(|error| blame(&dut.module, None, error))?;
        Ok(Self {
            rig,
            model: twin(&dut.target, settings),
            receiver: Receiver::new(&dut.target),
            bypass: Bypass::new(&dut.target),
            results: Scoreboard::new("m_send_result", 1),
            wire: Scoreboard::new("m_tx_axis", 2),
            tx_spoiled: 0,
            readings: VecDeque::new(),
            sent: VecDeque::new(),
        })
    }

    /// Queues a frame from the wire. One that is not RDMA gets no [`Reading`].
    pub fn arrive(&mut self, index: u64, wire: Frame) -> Result<(), Error> {
        let target = &self.rig.dut.target;
        let parsed = model::parse(&fields::from_wire(target.link, &wire), &target.options);
        self.rig.rx().push(wire.clone());
        if parsed.verdict == Verdict::NotRdma {
            self.model.receive(&parsed);
            self.bypass.expect(index, wire);
        } else {
            self.receiver.expect(index, parsed, wire);
        }
        while self.rig.rx().queued() > BACKLOG {
            self.step()?;
        }
        Ok(())
    }

    /// Queues a message, and says how many packets the model makes of it.
    pub fn send(&mut self, message: &Message, sideband: &[u8]) -> Result<usize, Refusal> {
        let tagged = |frame| Frame {
            sideband: sideband.to_vec(),
            ..frame
        };
        self.rig.send().push(tagged(request(message)));
        let packets = self.model.send(message);
        let result = packets.as_ref().err().map_or(0, |&refusal| refusal as u8);
        self.results.expect(0, None, result);
        for packet in packets.iter().flatten() {
            let frame = tagged(Frame::new(model::emit(packet).bytes));
            self.wire.expect(Stream::Main as usize, None, frame);
        }
        packets.map(|packets| packets.len())
    }

    /// Queues a frame on the bypass input.
    pub fn send_bypass(&mut self, frame: Frame) {
        self.tx_spoiled += u32::from(frame.error);
        self.wire
            .expect(Stream::Bypass as usize, None, frame.clone());
        self.rig.bypass_in().expect("a RoCE port").push(frame);
    }

    fn report(&self, fault: impl Into<Fault>) -> Error {
        fault
            .into()
            .report(&self.rig.dut.module, self.rig.bench.sim.cycle())
    }

    fn blame(&self, error: ibforge_sim::Error) -> Error {
        blame(&self.rig.dut.module, self.receiver.oldest(), error)
    }

    /// One cycle. Says whether anything moved or waits to.
    pub fn step(&mut self) -> Result<bool, Error> {
        let busy = self.rig.bench.step().map_err(|error| self.blame(error))?;
        self.compare().map_err(|fault| self.report(fault))?;
        Ok(busy)
    }

    fn compare(&mut self) -> Result<(), Fault> {
        let rig = &mut self.rig;
        while let Some(status) = rig.events().statuses.pop_front() {
            self.receiver.judge(&mut self.model, &status)?;
        }
        while rig.dut.receives()
            && let Some((user, _)) = rig.recv().received.pop_front()
        {
            self.receiver.deliver(user)?;
        }
        self.readings
            .extend(std::iter::from_fn(|| self.receiver.pop()));
        while let Some(result) = rig.events().results.pop_front() {
            compare(
                "m_send_result",
                None,
                result,
                self.results.claim_next()?.item,
            )?;
        }
        while rig.dut.sends()
            && let Some((frame, timing)) = rig.tx().received.pop_front()
        {
            let due = self.wire.claim(|due| is_same_frame(&frame, due))?;
            check_frame("m_tx", &frame, &due.item)?;
            self.sent.push_back((frame, timing));
        }
        while let Some((frame, _)) = rig.bypass_out().and_then(|sink| sink.received.pop_front()) {
            self.bypass.came_out(&frame)?;
        }
        Ok(())
    }

    /// Runs until nothing moves. All that is due on an output that is not stalled must then be out.
    pub fn drain(&mut self) -> Result<(), Error> {
        let mut quiet = 0;
        while quiet < self.rig.bench.quiet {
            quiet = if self.step()? { 0 } else { quiet + 1 };
        }
        self.close().map_err(|fault| self.report(fault))
    }

    fn close(&mut self) -> Result<(), Fault> {
        if self.rig.dut.receives() && !self.rig.recv().stalled {
            self.receiver.deliveries.close()?;
        }
        if self.rig.bypass_out().is_some_and(|sink| !sink.stalled) {
            self.bypass.due.close()?;
        }
        self.receiver.statuses.close()?;
        self.results.close()?;
        self.wire.close()
    }

    /// Lets everything out, then reads the counters and PSNs and compares them with the model's.
    pub fn finish(&mut self) -> Result<Vec<(&'static str, u32)>, Error> {
        if self.rig.dut.receives() {
            self.rig.recv().stalled = false;
        }
        if let Some(sink) = self.rig.bypass_out() {
            sink.stalled = false;
        }
        self.drain()?;
        let counts = self.check_counters()?;
        let (pulses, frames) = (
            self.rig.events().not_rdma as u32,
            self.model.counters().get("not_rdma"),
        );
        compare("pulses on m_status_not_rdma", None, pulses, frames)
            .map_err(|wrong| self.report(wrong))?;
        self.check_psns()?;
        Ok(counts)
    }

    fn check_register(&mut self, name: &str, address: u32, expected: u32) -> Result<(), Error> {
        let word = self.rig.read(address).map_err(|error| self.blame(error))?;
        compare(name, None, word, expected).map_err(|wrong| self.report(wrong))
    }

    fn check_counters(&mut self) -> Result<Vec<(&'static str, u32)>, Error> {
        // The model cannot know these, since they depend on timing or on the bypass.
        let own = [
            ("bypass_overflows", self.bypass.due.lost),
            ("tx_spoiled", self.tx_spoiled),
            ("port_xmit_wait", self.rig.events().tx_waits as u32),
        ];
        let mut expected: BTreeMap<_, _> = self.model.counters().iter().chain(own).collect();
        let mut counts = Vec::new();
        for block in &self.rig.dut.registers.blocks {
            let registers = block.registers.iter();
            for register in registers.filter(|known| matches!(known.access, Access::Counter { .. }))
            {
                let (name, address) = (register.name, block.address(0, register));
                let count = expected.remove(name).unwrap_or(0);
                self.check_register(&format!("counter {name}"), address, count)?;
                counts.push((name, count));
            }
        }
        match expected.into_iter().find(|&(_, count)| count > 0) {
            Some((name, count)) => {
                Err(self.report(Mismatch::missing(format!("counter {name}"), count)))
            }
            None => Ok(counts),
        }
    }

    fn check_psns(&mut self) -> Result<(), Error> {
        let (dut, qps) = (self.rig.dut, &self.model.settings().qps);
        for number in Vec::from_iter(qps.iter().map(|qp| qp.number)) {
            let send = self.model.send_psn(number).0;
            let recv = self.model.recv_psn(number).map_or(0, |psn| 1 << 24 | psn.0);
            let psns = [
                (dut.sends(), "send_psn", send),
                (dut.receives(), "recv_psn", recv),
            ];
            for (_, name, expected) in psns.into_iter().filter(|psn| psn.0) {
                let address = dut.address("qp", limits(&dut.target).qp_index(number), name);
                let address = address.expect("each way has its PSN");
                self.check_register(&format!("{name} of QP {number}"), address, expected)?;
            }
        }
        Ok(())
    }
}
