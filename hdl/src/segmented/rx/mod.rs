//! The parser on a segmented bus.
//!
//! A payload stays where it arrives, give or take a few words, and the segments of its headers
//! come out disabled. So nothing crosses lanes but the header fields, on their way to the ports of
//! the first payload segment.

mod fields;
mod ib;
mod payload;
mod transport;

use self::payload::{Extent, Payload};
use super::bus::{Bus, Side, per_pair};
use super::framing::{Marks, Restart, ordinal};
use super::kinds::Kinds;
use super::lanes::{Lane, Lanes, Pipe};
use super::{QUEUE_BITS, SEGMENT_BYTES, segments};
use crate::Config;
use crate::netlist::{Expr, Module, concat, lit};
use crate::parts::queue::{Address, Reader, columns, pointer};
use crate::tables::headers::Header;
use crate::tables::verdicts::{self, Verdict, first_of};

/// The input, with its framing worked out.
struct Segments<'a> {
    p: &'a Pipe<'a>,
    config: &'a Config,
    kinds: &'a Kinds,
    data: Lanes,
    empty: Lanes,
    error: Lanes,
    marks: Marks,
    nth: Lanes,
}

impl Segments<'_> {
    /// A field of the header at `offset`, if `lane` is segment `nth` of its packet.
    fn field(&self, lane: Lane, nth: usize, offset: usize, header: &Header, name: &str) -> Expr {
        let from = offset as isize - (nth * SEGMENT_BYTES) as isize;
        let bit = |bit: usize| {
            lane.window(&self.data, from + bit as isize / 8, 1)
                .bit(bit % 8)
        };
        concat(header.bits(name).into_iter().map(bit))
    }
}

/// The segment of a packet that completes these fields of the header at `offset`.
fn segment_of(offset: usize, header: &Header, fields: &[&str]) -> usize {
    let bits = fields.iter().flat_map(|name| header.bits(name));
    (offset + bits.max().unwrap_or(0) / 8) / SEGMENT_BYTES
}

/// What a link layer tells the rest of the parser.
struct Reading {
    extent: Extent,
    /// As of the last segment, in order of priority.
    faults: Vec<(Verdict, Lanes)>,
    /// Name, description and inverted value of the other outputs that come with the end mark.
    flags: Vec<(&'static str, &'static str, Lanes)>,
}

pub fn build(m: &Module, config: &Config) {
    let kinds = Kinds::new(config);
    let input = Bus::input(m, config, Side::Wire);
    let output = Bus::output(m, config, Side::User);

    m.section("The input registers.");
    let ready = m.state("ready", lit(1, 1));
    let p = &Pipe::new(
        m,
        "beat",
        segments(config),
        m.control("taken", &input.valid & &ready),
    );
    let data = p.take("data", &input.data);
    let empty = p.take("mty", &input.empty);
    let error = p.take("err", input.error.as_ref().expect("on the wire side"));
    let marks = Marks::read(p, &input, &p.take("ena", &input.enable), Restart::Cuts);
    let last_header = payload::anchor(kinds.layouts.longest());
    let nth = ordinal(p, &marks.first, last_header + 1);
    let segments = Segments {
        p,
        config,
        kinds: &kinds,
        data,
        empty,
        error,
        marks,
        nth,
    };

    let reading = ib::read(&segments);
    let payload = Payload::new(&segments, &reading.extent);
    let headers = fields::capture(&segments, &reading.extent, &payload);
    let status = status(p, &reading, &payload);

    m.section("The queue that takes up backpressure.");
    let stage = status
        .iter()
        .chain(&headers.stores)
        .map(|lanes| lanes.stage)
        .max()
        .unwrap_or(0);
    let mut ports = vec![
        (output.data.clone(), payload.data.clone()),
        (output.enable.clone(), payload.enable.clone()),
        (output.start.clone(), payload.start.clone()),
        (output.end.clone(), payload.end.clone()),
        (output.empty.clone(), payload.empty.clone()),
    ];
    if let (Some(input), Some(output)) = (&input.sideband, &output.sideband) {
        let given = p.take("sideband", input);
        let held = p.hold("tag", &segments.marks.first, 1, |lane| lane.get(&given));
        let behind = p.wire("tag_out", held.stage, |lane| lane.back(&held, 1));
        ports.push((output.clone(), behind));
    }
    let verdict = ("m_verdict", verdicts::DESCRIPTION);
    let flags = reading
        .flags
        .iter()
        .map(|&(name, description, _)| (name, description));
    for ((name, description), lanes) in [verdict].into_iter().chain(flags).zip(status) {
        let description = format!("Per segment, with eop: {description}");
        ports.push((
            m.later_output(name, p.lanes * lanes.width(), &description),
            lanes,
        ));
    }
    for (name, description, lanes) in &headers.summary {
        let port = m.later_output(name, lanes.joined().width(), &per_pair(description));
        ports.push((port, lanes.clone()));
    }

    let push = m.delay_control("push", &payload.any, stage - payload.enable.stage);
    let (tail, next) = pointer(m, "queue_tail", QUEUE_BITS, &push);
    let write = Address::new(m, "queue_write", next.gate(!m.rst()));
    let reader = Reader::new(m, "queue", &tail, &output.ready);
    let values = ports.iter().map(|(_, lanes)| lanes).chain(&headers.stores);
    let values: Vec<Expr> = values.map(|lanes| p.at(lanes, stage).joined()).collect();
    let mut values = columns(m, "queue", &push, &write, &reader.address, &values).into_iter();
    for ((port, _), value) in ports.iter().zip(&mut values) {
        m.assign(port, value);
    }
    // Every stage may hold a beat, the handshake takes three cycles, and the last may end late.
    m.next(&ready, reader.has_room(m, "queue", &tail, stage + 5));
    m.assign(&input.ready, ready);
    m.assign(&output.valid, &reader.valid);
    headers.outputs(p, &kinds.layouts, &values.collect::<Vec<_>>());
}

/// The verdict and the link's flags, in the lane of the end mark on the user side.
fn status(p: &Pipe, reading: &Reading, payload: &Payload) -> Vec<Lanes> {
    p.m.section("The verdict: the first fault in order of priority.");
    let stage = reading
        .faults
        .iter()
        .map(|(_, fault)| fault.stage)
        .max()
        .unwrap_or(0);
    let rank = |lane: Lane, faults: &[(Verdict, Lanes)], otherwise| {
        let faults = faults
            .iter()
            .map(|(verdict, fault)| (*verdict, lane.get(fault)));
        first_of(&faults.collect::<Vec<_>>(), otherwise)
    };
    // What ranks below the CRCs is known sooner than they are.
    let slow = reading
        .faults
        .iter()
        .rposition(|(_, fault)| fault.stage == stage);
    let (greater, lesser) = reading.faults.split_at(slow.map_or(0, |index| index + 1));
    let lesser = p.reg("lesser_verdict", stage - 1, |lane| {
        rank(lane, lesser, Verdict::Ok.code())
    });
    let verdict = p.wire("verdict", stage, |lane| {
        rank(lane, greater, lane.get(&lesser))
    });
    let at_end = |lane: Lane, lanes| {
        lane.get(&payload.is_last)
            .mux(lane.back(lanes, 1), lane.get(lanes))
    };
    let verdict = p.wire("verdict_out", stage, |lane| {
        lane.get(&payload.is_cut)
            .mux(Verdict::BadKeep.code(), at_end(lane, &verdict))
    });
    let flags = reading.flags.iter().map(|(name, _, inverse)| {
        p.wire(name.trim_start_matches("m_"), stage, |lane| {
            !at_end(lane, inverse)
        })
    });
    [verdict].into_iter().chain(flags).collect()
}
