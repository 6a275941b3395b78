//! The parser on a segmented bus.
//!
//! A payload stays where it arrives, give or take a few words, and the segments of its headers
//! come out disabled. So nothing crosses lanes but the header fields, on their way to the ports of
//! the first payload segment.

mod bypass;
mod classify;
mod fields;
mod gather;
mod ib;
mod payload;
mod queue;
mod roce;
mod transport;

use self::payload::{Extent, Payload};
use super::bus::{Bus, Side, per_pair};
use super::framing::{Marks, Restart, ordinal};
use super::kinds::Kinds;
use super::lanes::{Lane, Lanes, Pipe};
use super::{SEGMENT_BYTES, segments};
use crate::protocol::headers::{GRH, Header};
use crate::protocol::layouts::Framing;
use crate::protocol::limits::NEXT_HEADER_BTH;
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Expr, Module, any, concat, lit};
use crate::{Config, Link};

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
    /// These hold to the end of the packet.
    bad_keep: Lanes,
    sideband: Option<Lanes>,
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

    /// Whether the packet has this byte, if `lane` is the segment that would hold it.
    fn has_byte(&self, lane: Lane, byte: usize) -> Expr {
        !lane.get(&self.marks.last)
            | lane
                .get(&self.empty)
                .below(SEGMENT_BYTES - byte % SEGMENT_BYTES)
    }

    /// Whether `lane` is the segment that `nth` gives for its packet's framing, if it gives one.
    fn is_at(&self, lane: Lane, framing: &Lanes, nth: impl Fn(&Framing) -> Option<usize>) -> Expr {
        any(self
            .kinds
            .layouts
            .framings
            .iter()
            .enumerate()
            .filter_map(|(number, own)| {
                Some(lane.get(&self.nth).bit(nth(own)?) & lane.get(framing).is(number))
            }))
    }

    /// A value that depends on the framing, and is free where that gives `None`.
    fn choose(
        &self,
        lane: Lane,
        framing: &Lanes,
        value: impl Fn(&Framing) -> Option<Expr>,
    ) -> Expr {
        let has = self.kinds.outer(self.p.m, &lane.get(framing));
        self.kinds
            .layouts
            .choose(&has, value)
            .expect("a framing with a value")
    }

    /// Whether the GRH at `offset` has the wrong version or next header.
    fn grh_is_foreign(&self, lane: Lane, nth: usize, offset: usize) -> Expr {
        let field = |name| self.field(lane, nth, offset, &GRH, name);
        !(field("ip_ver").is(6) & field("nxt_hdr").is(NEXT_HEADER_BTH))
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
    flags: Vec<Flag>,
    /// Whether the link's own queues can take more.
    has_room: Expr,
}

/// The name, description and inverse of an output beside the verdict.
type Flag = (&'static str, &'static str, Lanes);

fn icrc_ok(bad_icrc: Lanes) -> Flag {
    (
        "m_icrc_ok",
        "the ICRC is right, if the packet has one",
        bad_icrc,
    )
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
    )
    .showing_history();
    let data = p.take("data", &input.data);
    let empty = p.take("mty", &input.empty);
    let error = p.take("err", input.error.as_ref().expect("on the wire side"));
    let marks = [
        ("ena", &input.enable),
        ("sop", &input.start),
        ("eop", &input.end),
    ];
    let marks = Marks::read(
        p,
        marks.map(|(name, port)| p.take(name, port)),
        Restart::Cuts,
    );
    let (first, stage) = (&marks.first, marks.first.stage);
    let segments = Segments {
        p,
        config,
        kinds: &kinds,
        data,
        empty,
        error,
        nth: ordinal(p, first, payload::anchor(kinds.layouts.longest()) + 1),
        bad_keep: p.sticky("bad_keep", first, stage, |lane| lane.get(&marks.broken)),
        sideband: input.sideband.as_ref().map(|port| {
            let given = p.take("sideband", port);
            p.hold("tag", first, stage, |lane| lane.get(&given))
        }),
        marks,
    };

    let reading = match config.link {
        Link::Roce => roce::read(&segments),
        _ => ib::read(&segments),
    };
    let payload = Payload::new(&segments, &reading.extent);
    let headers = fields::capture(&segments, &reading.extent, &payload);

    let mut ports = vec![
        (output.data.clone(), payload.data.clone()),
        (output.enable.clone(), payload.enable.clone()),
        (output.start.clone(), payload.start.clone()),
        (output.end.clone(), payload.end.clone()),
        (output.empty.clone(), payload.empty.clone()),
    ];
    if let (Some(tag), Some(port)) = (&segments.sideband, &output.sideband) {
        ports.push((
            port.clone(),
            p.wire("tag_out", tag.stage, |lane| lane.back(tag, 1)),
        ));
    }
    for (name, description, lanes) in &headers.summary {
        let port = m.later_output(name, lanes.joined().width(), &per_pair(description));
        ports.push((port, lanes.clone()));
    }
    let values: Vec<&Lanes> = ports
        .iter()
        .map(|(_, lanes)| lanes)
        .chain(&headers.stores)
        .collect();
    let (values, has_room) = queue::queue(p, &reading, &payload, &values, &output);
    for ((port, _), value) in ports.iter().zip(&values) {
        m.assign(port, value);
    }
    m.next(&ready, has_room & &reading.has_room);
    m.assign(&input.ready, ready);
    headers.outputs(p, &kinds.layouts, &values[ports.len()..]);
}
