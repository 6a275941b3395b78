//! Which Ethernet frames are RoCE, and in which framing.

use super::parts::CLASSIFY;
use super::segments::Segments;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::sizes::SEGMENT_BYTES;
use crate::protocol::framings::Framing;
use crate::protocol::roce::{Sign, Signs};
use crate::rtl::{Expr, all, any, bits_for, concat, lit, one_hot, zeros};

/// The test of one sign, made in every lane as if that were the segment which holds it.
struct Probe {
    passes: Lanes,
    nth: usize,
}

impl Probe {
    fn new(segments: &Segments, sign: &Sign) -> Self {
        let nth = sign.last_byte() / SEGMENT_BYTES;
        let passes = |lane: Lane| sign.shows(&segments.bits(lane, nth, &sign.bits));
        Self {
            passes: segments.p.reg(&sign.name, segments.data.stage, passes),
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
    let Signs {
        tags, ether_type, ..
    } = Signs::of(framing);
    let signs = tags.iter().chain([&ether_type]);
    signs.map(|sign| Probe::new(segments, sign)).collect()
}

/// Every test that a frame must pass, and the last byte that they read.
fn probes(segments: &Segments, framing: &Framing) -> (Vec<Probe>, usize) {
    let (mut probes, signs) = (type_probes(segments, framing), Signs::of(framing));
    let rest = signs.ip.iter().chain(&signs.udp_port);
    probes.extend(rest.map(|sign| Probe::new(segments, sign)));
    (probes, signs.deciding_byte())
}

/// The framing as far as it is known yet, and whether the frame has proved to be RoCE.
pub fn classify(segments: &Segments) -> (Lanes, Lanes) {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let framings = &kinds.layouts.framings;
    let scope = p.m.enter(CLASSIFY);
    p.m.section("The tags and the EtherType lie in the first two segments.");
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
    let is_rdma = p.sticky("is_rdma", &marks.first, proves.stage, |lane| {
        lane.get(&proves)
    });
    scope.latency(is_rdma.stage - segments.data.stage);
    (framing, is_rdma)
}
