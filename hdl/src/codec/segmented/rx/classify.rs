//! Which Ethernet frames are RoCE, and in which framing.

use super::{Segments, segment_of};
use crate::codec::plain::rx::roce::network;
use crate::codec::segmented::SEGMENT_BYTES;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::protocol::headers::{ETHER_TYPE, Header, Source, UDP, VLANS};
use crate::protocol::layouts::Framing;
use crate::protocol::limits::{ROCE_UDP_PORT, VLAN_TPIDS};
use crate::rtl::{Expr, all, any, bits_for, concat, lit, one_hot, zeros};

/// A test of one field, made in every lane as if that were the segment which holds it.
struct Probe {
    passes: Lanes,
    nth: usize,
}

impl Probe {
    fn new(
        segments: &Segments,
        offset: usize,
        header: &Header,
        field: &str,
        test: impl Fn(Expr) -> Expr,
    ) -> Self {
        let nth = segment_of(offset, header, &[field]);
        let passes = |lane: Lane| test(segments.field(lane, nth, offset, header, field));
        let name = format!("{}_{field}_fits", header.key);
        Self {
            passes: segments.p.reg(&name, segments.data.stage, passes),
            nth,
        }
    }
}

/// Whether all the tests have passed, if `lane` is segment `nth` of its frame.
fn have_passed(probes: &[Probe], lane: Lane, nth: usize) -> Expr {
    all(probes.iter().map(|probe| match nth.checked_sub(probe.nth) {
        Some(distance) => lane.back(&probe.passes, distance),
        None => zeros(1),
    }))
}

/// The tests of the tags, then that of the EtherType.
fn type_probes(segments: &Segments, framing: &Framing) -> Vec<Probe> {
    let tag = |tag: &&'static Header| {
        let is_tag = |tpid: Expr| any(VLAN_TPIDS.map(|code| tpid.is(code)));
        Some(Probe::new(
            segments,
            framing.offset(tag)?,
            tag,
            "tpid",
            is_tag,
        ))
    };
    let (offset, code) = (framing.covered_from - ETHER_TYPE.bytes, network(framing).1);
    let ether_type = Probe::new(segments, offset, &ETHER_TYPE, "ether_type", |value| {
        value.is(code)
    });
    VLANS.iter().filter_map(tag).chain([ether_type]).collect()
}

/// Every test that a frame must pass, and the last byte that they read.
fn probes(segments: &Segments, framing: &Framing) -> (Vec<Probe>, usize) {
    let mut probes = type_probes(segments, framing);
    let (header, offset) = (network(framing).0, framing.covered_from);
    let Some(udp) = framing.offset(&UDP) else {
        return (probes, offset - 1);
    };
    for field in header.fields() {
        let probe =
            |test: &dyn Fn(Expr) -> Expr| Probe::new(segments, offset, header, field.name, test);
        match field.source {
            Source::Fixed(value) => probes.push(probe(&|found| found.is(value))),
            // The lowest flag says that more fragments follow.
            _ if field.name == "flags" => probes.push(probe(&|flags| !flags.bit(0))),
            _ => {}
        }
    }
    probes.push(Probe::new(segments, udp, &UDP, "dst_port", |port| {
        port.is(ROCE_UDP_PORT)
    }));
    let last_bit = UDP.bits("dst_port").into_iter().max().unwrap_or(0);
    (probes, udp + last_bit / 8)
}

/// The framing as far as it is known yet, and whether the frame has proved to be RoCE.
pub(super) fn classify(segments: &Segments) -> (Lanes, Lanes) {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let framings = &kinds.layouts.framings;
    p.m.section("Which frames are RoCE. The tags and the EtherType lie in the first two segments.");
    let bits = bits_for(framings.len() - 1);
    let types: Vec<_> = framings
        .iter()
        .map(|framing| type_probes(segments, framing))
        .collect();
    let number = |lane: Lane, nth: usize| {
        // Behind a tag the first segment has no EtherType, and any tagged framing will do for it.
        let stand_in = types
            .iter()
            .position(|probes| probes.len() > 1)
            .filter(|_| nth == 0);
        let case = |(number, probes): (usize, &Vec<Probe>)| {
            let probes = if Some(number) == stand_in {
                &probes[..1]
            } else {
                probes
            };
            (have_passed(probes, lane, nth), lit(bits, number))
        };
        one_hot(bits, types.iter().enumerate().map(case))
    };
    let stage = marks.first.stage;
    let is_early = p.wire("is_early", stage, |lane| {
        lane.get(&marks.first) | lane.back(&marks.first, 1)
    });
    let read = p.reg("framing_read", stage, |lane| {
        lane.get(&marks.first).mux(number(lane, 0), number(lane, 1))
    });
    let framing = p.hold("framing", &is_early, read.stage, |lane| lane.get(&read));

    let tests: Vec<_> = framings
        .iter()
        .map(|framing| probes(segments, framing))
        .collect();
    let fits = p.reg("fits_framing", stage, |lane| {
        concat(tests.iter().map(|(probes, byte)| {
            have_passed(probes, lane, byte / SEGMENT_BYTES) & segments.has_byte(lane, *byte)
        }))
    });
    let proves = p.reg("proves_rdma", fits.stage, |lane| {
        let (fits, nth) = (lane.get(&fits), lane.get(&segments.nth));
        any(tests
            .iter()
            .enumerate()
            .map(|(number, (_, byte))| fits.bit(number) & nth.bit(byte / SEGMENT_BYTES)))
    });
    (
        framing,
        p.sticky("is_rdma", &marks.first, proves.stage, |lane| {
            lane.get(&proves)
        }),
    )
}
