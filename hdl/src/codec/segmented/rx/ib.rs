//! The InfiniBand link layer: the LRH, the lengths and the trailer.

use super::link::Reading;
use super::parts::{ICRC, LINK, VCRC};
use super::payload::{Extent, Place};
use super::segments::{Segments, grh_segment, segment_of};
use super::transport::Transport;
use crate::codec::segmented::crc::{Covered, Sums};
use crate::codec::segmented::framing::due;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::sizes::{SEGMENT_BYTES, SEGMENT_WORDS};
use crate::protocol::grh;
use crate::protocol::headers::{GRH, LRH};
use crate::protocol::infiniband::{self, Lnh};
use crate::protocol::limits::{IB_MIN_BYTES, VCRC_BYTES};
use crate::protocol::verdicts::Faults;
use crate::rtl::{Expr, concat, lit, zeros};

pub fn read(segments: &Segments) -> Reading {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let scope = p.m.enter(LINK);
    p.m.section("The LRH.");
    let lrh = |lane: Lane, field| segments.field(lane, 0, 0, field);
    let names = [
        "framing",
        "lacks_raw",
        "lacks_grh",
        "has_icrc",
        "bad_lver",
        "pkt_len",
    ];
    let [framing, lacks_raw, lacks_grh, has_icrc, bad_lver, pkt_len] =
        p.hold_all(names, &marks.first, 1, |lane| {
            let lnh = Lnh::read(&kinds.layouts, &lrh(lane, &LRH.lnh));
            let (bad_lver, pkt_len) = (
                infiniband::is_bad_lver(&lrh(lane, &LRH.lver)),
                lrh(lane, &LRH.pkt_len),
            );
            [
                kinds.framing(p.m, &lnh.outer),
                lnh.lacks_raw,
                lnh.lacks_grh,
                lnh.has_icrc,
                bad_lver,
                pkt_len,
            ]
        });
    let is_known = |lane: Lane| !(lane.get(&lacks_raw) | lane.get(&lacks_grh));

    p.m.section("The length, by the end mark and by PktLen.");
    let vcrc_word = p.groups("vcrc_word", segments.empty.stage, 1, |lane| {
        !lane.get(&segments.empty).above(2)
    });
    let misshapen = p.reg("misshapen", segments.nth.stage, |lane| {
        let (nth, empty) = (lane.get(&segments.nth), lane.get(&segments.empty));
        let is_short = nth.bit(0) | nth.bit(1) & !empty.below(2 * SEGMENT_BYTES - IB_MIN_BYTES + 1);
        is_short | !empty.slice(0, 2).is(4 - VCRC_BYTES)
    });
    let due = due(p, &marks.first, 1, |lane| lrh(lane, &LRH.pkt_len).above(2));
    let wrong_word = p.reg("wrong_word", pkt_len.stage, |lane| {
        let pkt_len = lane.get(&pkt_len);
        pkt_len.slice(0, 2).differs(lane.get(&vcrc_word)) | infiniband::is_too_long(&pkt_len)
    });
    let bad_pkt_len = p.sticky("bad_pkt_len", &marks.first, due.stage, |lane| {
        lane.get(&marks.last)
            .mux(!lane.get(&due) | lane.get(&wrong_word), lane.get(&due))
    });
    let bad_grh = match kinds.layouts.dialect.grh {
        false => lacks_grh.clone(),
        true => bad_grh(segments, &framing, &has_icrc, &pkt_len),
    };
    scope.timing(&format!(
        "up to {} cycles",
        bad_pkt_len.stage.max(bad_grh.stage)
    ));

    let transport = Transport::decode(segments, &framing);
    let place = Place::new(segments, &transport.kind);
    let counted = p.groups("counted", pkt_len.stage, 1, |lane| {
        concat([zeros(2), lane.get(&pkt_len)])
    });
    let extent = Extent::new(
        segments,
        &transport,
        place,
        [&marks.inside, &marks.last],
        &vcrc_word,
        (&counted, &|_| 0),
    );
    let only_if = |name: &str, fault: &Lanes, applies: &dyn Fn(Lane) -> Expr| {
        p.wire(name, fault.stage, |lane| lane.get(fault) & applies(lane))
    };
    let too_short = p.wire("too_short", extent.empty.stage, |lane| {
        let overdrawn = !lane.get(&extent.empty).below(SEGMENT_BYTES + 1);
        let place = &extent.place;
        (!lane.get(&place.reached) | lane.get(&place.begins) & overdrawn) & is_known(lane)
    });
    let (bad_vcrc, bad_icrc) = bad_crcs(segments, &framing, &vcrc_word);
    let bad_icrc = only_if("bad_icrc", &bad_icrc, &|lane| lane.get(&has_icrc));
    let faults = Faults {
        phy_error: segments.error.clone(),
        bad_keep: segments.bad_keep.clone(),
        misshapen,
        bad_ip: None,
        unframed: None,
        bad_vcrc: Some(bad_vcrc),
        bad_icrc: Some(bad_icrc),
        bad_lver: Some(bad_lver),
        miscounted: Some(bad_pkt_len),
        too_short,
        bad_grh: Some(bad_grh),
        bad_tver: only_if("wrong_tver", &transport.bad_tver, &is_known),
        bad_opcode: transport.bad_opcode,
        unknown_framing: Some(lacks_raw.clone()),
    };
    Reading {
        extent,
        faults,
        has_room: lit(1, 1),
    }
}

fn bad_grh(segments: &Segments, framing: &Lanes, has_icrc: &Lanes, pkt_len: &Lanes) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    let scope = p.m.nest("grh", "Checks each GRH against its LRH.");
    let nth = grh_segment(LRH.bytes).max(segment_of(LRH.bytes, &[&GRH.pay_len]));

    let words = p.reg("grh_words", pkt_len.stage, |lane| {
        infiniband::pay_words(&kinds.layouts, &lane.get(pkt_len))
    });
    let wrong = p.reg("wrong_grh", words.stage, |lane| {
        let stated = segments.field(lane, nth, LRH.bytes, &GRH.pay_len);
        let miscounted = stated.differs(grh::length_field(&lane.get(&words)));
        miscounted | segments.grh_is_foreign(lane, nth, LRH.bytes)
    });
    let bad = p.sticky("bad_grh", &segments.marks.first, wrong.stage, |lane| {
        let is_global = kinds.outer(p.m, &lane.get(framing)).of(&GRH) & lane.get(has_icrc);
        lane.get(&wrong) & is_global & lane.get(&segments.nth).bit(nth)
    });
    scope.latency(bad.stage - pkt_len.stage);
    bad
}

/// Whether the VCRC and the ICRC are wrong, as of the last segment.
fn bad_crcs(segments: &Segments, framing: &Lanes, vcrc_word: &Lanes) -> (Lanes, Lanes) {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let scope = p.m.enter(VCRC);
    p.m.section("The bytes under the CRCs.");
    // Bit `w` says that word `w` is no later than the VCRC's.
    let reach = p.reg("reach", 1, |lane| {
        let (last, word) = (lane.get(&marks.last), lane.get(vcrc_word));
        concat((0..=SEGMENT_WORDS).map(|w| !&last | !word.below(w)))
    });
    let has_byte = |lane: Lane, byte: usize| lane.get(&reach).bit((byte + 4 - VCRC_BYTES) / 4);
    let data = p.at(&segments.data, framing.stage);
    let whole = p.reg("vcrc_input", data.stage, |lane| {
        let halves = lane.get(&data).chunks(16).into_iter().enumerate();
        concat(halves.map(|(i, half)| half.gate(has_byte(lane, 2 * i))))
    });
    // A packet that is too short for its headers may have its ICRC where a variant field would be.
    let is_covered = |lane: Lane, word: usize| match infiniband::may_be_icrc(word) {
        false => lit(1, 1),
        true => lane.get(&reach).bit(word % SEGMENT_WORDS + 2),
    };
    let covered = Covered {
        data: &data,
        first: &marks.first,
        nth: &segments.nth,
        framing,
        is_summed: &|lane, byte| lane.get(&reach).bit(byte / 4 + 1),
        is_covered: &is_covered,
    };
    let bad_vcrc = Sums::vcrc(p, &marks.first, &whole).differs(p, vcrc_word, VCRC_BYTES);
    scope.latency(bad_vcrc.stage - data.stage);
    let scope = p.m.enter(ICRC);
    let bad_icrc = Sums::icrc(p, kinds, &covered).differs(p, vcrc_word, 0);
    scope.latency(bad_icrc.stage - data.stage);
    (bad_vcrc, bad_icrc)
}
