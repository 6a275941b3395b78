//! Frames through the parser, and the good ones back through the builder.

use std::path::Path;
use std::sync::Arc;

use ibforge_model::{self as model, Opcode, Operation, Packet, Parsed, Verdict};

use crate::case::{Case, Expected, Stimulus};
use crate::cores::{CoreBench, Passed};
use crate::dut::{Dut, Side};
use crate::scoreboard::Setup;
use crate::traffic::{Shape, Traffic, wire_frame};
use crate::{Error, bus, fields};

/// What crossed the wire side of one core.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub packets: u64,
    pub bytes: u64,
    /// From the first beat to the last, both counted.
    pub cycles: u64,
    /// The bus's lanes that the packets fill, with each rounded up to a beat or segment.
    lanes: u64,
    first_cycle: u64,
}

/// One core that takes packets one by one and gives them back in order, each checked.
pub struct Pipe<'a> {
    dut: &'a Dut,
    board: CoreBench<'a>,
    traffic: Traffic,
    totals: Totals,
}

impl<'a> Pipe<'a> {
    pub fn start(dut: &'a Dut, setup: Setup, waves: Option<&Path>) -> Result<Self, Error> {
        Ok(Self {
            dut,
            board: CoreBench::start(dut, setup, waves)?,
            traffic: Traffic::new(&dut.target, setup.seed),
            totals: Totals::default(),
        })
    }

    /// Queues a frame: for the parser, or for a RoCE builder's bypass.
    pub fn push_frame(&mut self, index: u64, frame: model::Frame) -> Result<(), Error> {
        let stimulus = Stimulus {
            bypass: self.dut.side == Side::Tx,
            ..self.traffic.arriving(frame)
        };
        self.push(index, stimulus)
    }

    /// Queues a packet for the builder.
    pub fn push_packet(&mut self, index: u64, packet: &Packet) -> Result<(), Error> {
        let stimulus = self.traffic.offer(Side::Tx, packet);
        self.push(index, stimulus)
    }

    fn push(&mut self, index: u64, stimulus: Stimulus) -> Result<(), Error> {
        let mut case = Case::new(&self.dut.target, self.dut.side, stimulus);
        // `pop_parsed` hands them out.
        case.has_crc_flags = true;
        self.board.push(index, Arc::new(case))
    }

    /// Runs until every queued packet is out.
    pub fn drain(&mut self) -> Result<(), Error> {
        self.board.drain()
    }

    /// The parser's next reading. That of a failed packet has no headers, which are undefined.
    pub fn pop_parsed(&mut self) -> Option<(u64, Parsed)> {
        let Passed {
            index,
            case,
            output,
            ..
        } = self.pop()?;
        let link = self.dut.target.link;
        let format = fields::from_wire(link, &case.stimulus.frame).format;
        let Expected::Parsed(expected) = &case.expected else {
            return Some((index, Parsed::new(Verdict::NotRdma, Packet::new(format))));
        };
        let port = |name: &str| output.fields.get(name).copied();
        let verdict = port("verdict").and_then(|code| Verdict::from_code(code as u8));
        let verdict = verdict.expect("the scoreboard has checked it");
        let packet = match verdict {
            Verdict::Ok => fields::to_packet(&self.dut.target, &output),
            _ => Packet::new(format),
        };
        let mut parsed = Parsed::new(verdict, packet);
        // A flag means nothing where the packet has no such CRC.
        parsed.icrc_ok = expected.icrc_ok.and(port("icrc_ok")).map(|flag| flag == 1);
        parsed.vcrc_ok = expected.vcrc_ok.and(port("vcrc_ok")).map(|flag| flag == 1);
        Some((index, parsed))
    }

    /// The builder's next frame.
    pub fn pop_built(&mut self) -> Option<(u64, model::Frame)> {
        let passed = self.pop()?;
        Some((
            passed.index,
            fields::from_wire(self.dut.target.link, &passed.output),
        ))
    }

    fn pop(&mut self) -> Option<Passed> {
        let passed = self.board.pop()?;
        let (wire, len) = match self.dut.side {
            Side::Rx => (passed.sent, passed.case.stimulus.frame.data.len()),
            Side::Tx => (passed.received, passed.output.data.len()),
        };
        let (totals, config) = (&mut self.totals, &self.dut.target.config);
        if totals.packets == 0 {
            totals.first_cycle = wire.first;
        }
        totals.packets += 1;
        totals.bytes += len as u64;
        totals.lanes += len
            .max(1)
            .next_multiple_of(bus::unit_bytes(config.width, config.segmented))
            as u64;
        totals.cycles = totals
            .cycles
            .max((wire.last + 1).saturating_sub(totals.first_cycle));
        Some(passed)
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// The cycles that the packets so far took beyond the fewest that the bus allows.
    pub fn idle_cycles(&self) -> u64 {
        let least = self
            .totals
            .lanes
            .div_ceil(self.dut.target.bus_bytes() as u64);
        self.totals.cycles.saturating_sub(least)
    }
}

/// Built-in traffic: each outer header with each transport, then a few damaged packets.
pub fn sample_frames(dut: &Dut, seed: u64) -> Vec<model::Frame> {
    let target = &dut.target;
    let mut traffic = Traffic::new(target, seed);
    let catalog = target.options.catalog;
    let transport = |shape: Shape| {
        let kind = |own| (catalog.transport(own, target.link), shape.is_described());
        let kind = shape.opcode.map(kind);
        kind.unwrap_or_default()
    };
    let mut shapes = traffic.one_for_each(|shape| shape.outer);
    shapes.extend(traffic.one_for_each(transport));
    shapes.extend((shapes.len()..20).map(|_| traffic.shape()));
    let sizes = [0, 256, 5, 1024, 64, 4096, 32, 2048].into_iter().cycle();
    let mut frames = Vec::new();
    for (shape, len) in shapes.into_iter().zip(sizes) {
        let len = if carries_data(shape) { len } else { 0 };
        let len = if shape.is_described() {
            len.min(shape.capacity())
        } else {
            len
        };
        frames.push(wire_frame(&traffic.packet(shape, len)));
    }
    let mut seen = vec![Verdict::Ok, Verdict::BadKeep];
    for _ in 0..200 {
        let frame = fields::from_wire(target.link, &traffic.damaged().frame);
        let verdict = model::parse(&frame, &target.options).verdict;
        if !seen.contains(&verdict) && !frame.bad_keep && seen.len() < 6 {
            seen.push(verdict);
            frames.push(frame);
        }
    }
    frames
}

/// Whether real senders put a payload in packets of this shape.
fn carries_data(shape: Shape) -> bool {
    use Operation::*;
    let bare = [
        ReadRequest,
        Acknowledge,
        AtomicAcknowledge,
        CompareSwap,
        FetchAdd,
        Resync,
        Flush,
    ];
    match shape.opcode.map(Opcode::operation) {
        None => true,
        Some(None) if shape.is_described() => true,
        Some(operation) => operation.is_some_and(|operation| !bare.contains(&operation)),
    }
}
