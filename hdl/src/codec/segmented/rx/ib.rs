//! The InfiniBand link layer: the LRH, the trailer, and the checks in their order.

use super::payload::{Extent, Place};
use super::transport::Transport;
use super::{Reading, Segments, icrc_ok, segment_of};
use crate::Transport::Raw;

use crate::codec::segmented::crc::{Covered, Sums};
use crate::codec::segmented::framing::due;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::rtl::{Expr, concat, lit, zeros};

use crate::codec::segmented::{SEGMENT_BYTES, SEGMENT_WORDS};
use crate::protocol::headers::{GRH, LRH};

use crate::protocol::limits::{IB_MAX_WORDS, IB_MIN_BYTES, ICRC_BYTES, VCRC_BYTES};
use crate::protocol::verdicts::Verdict;

pub(super) fn read(segments: &Segments) -> Reading {
    let Segments {
        p,
        config,
        kinds,
        marks,
        ..
    } = segments;
    p.m.section("The LRH.");
    let lrh = |lane: Lane, name| segments.field(lane, 0, 0, &LRH, name);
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
            let lnh = lrh(lane, "lnh");
            let lacks_raw = !lnh.bit(1) & lit(1, usize::from(!config.has(Raw)));
            let lacks_grh = lnh.bit(0) & lit(1, usize::from(!config.grh)) & !&lacks_raw;
            let has_icrc = lnh.bit(1) & !&lacks_grh;
            let framing = kinds.framing(&kinds.layouts.by_lnh(&lnh));
            [
                framing,
                lacks_raw,
                lacks_grh,
                has_icrc,
                lrh(lane, "lver").any(),
                lrh(lane, "pkt_len"),
            ]
        });
    let is_known = |lane: Lane| !(lane.get(&lacks_raw) | lane.get(&lacks_grh));

    p.m.section("The length, by the end mark and by PktLen.");
    let vcrc_word = p.groups("vcrc_word", segments.empty.stage, 1, |lane| {
        !lane.get(&segments.empty).above(2)
    });
    let unframed = p.reg("unframed", segments.nth.stage, |lane| {
        let (nth, empty) = (lane.get(&segments.nth), lane.get(&segments.empty));
        let is_short = nth.bit(0) | nth.bit(1) & !empty.below(2 * SEGMENT_BYTES - IB_MIN_BYTES + 1);
        is_short | !empty.slice(0, 2).is(4 - VCRC_BYTES)
    });
    let due = due(p, &marks.first, 1, |lane| lrh(lane, "pkt_len").above(2));
    let wrong_word = p.reg("wrong_word", pkt_len.stage, |lane| {
        let pkt_len = lane.get(&pkt_len);
        pkt_len.slice(0, 2).differs(lane.get(&vcrc_word)) | !pkt_len.below(IB_MAX_WORDS + 1)
    });
    let bad_pkt_len = p.sticky("bad_pkt_len", &marks.first, due.stage, |lane| {
        lane.get(&marks.last)
            .mux(!lane.get(&due) | lane.get(&wrong_word), lane.get(&due))
    });
    let bad_grh = match kinds.layouts.framing("global") {
        None => lacks_grh.clone(),
        Some(_) => bad_grh(segments, &framing, &has_icrc, &pkt_len),
    };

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
    let faults = vec![
        (Verdict::PhyError, segments.error.clone()),
        (Verdict::BadKeep, segments.bad_keep.clone()),
        (Verdict::BadLength, unframed),
        (Verdict::BadVcrc, bad_vcrc.clone()),
        (Verdict::BadIcrc, bad_icrc.clone()),
        (Verdict::BadLver, bad_lver),
        (Verdict::BadLength, bad_pkt_len),
        (Verdict::BadLength, too_short),
        (Verdict::BadGrh, bad_grh),
        (
            Verdict::BadTver,
            only_if("wrong_tver", &transport.bad_tver, &is_known),
        ),
        (Verdict::BadOpcode, transport.bad_opcode),
        (Verdict::BadOpcode, lacks_raw.clone()),
    ];
    let flags = vec![
        icrc_ok(bad_icrc),
        ("m_vcrc_ok", "the VCRC is right", bad_vcrc),
    ];
    Reading {
        extent,
        faults,
        flags,
        has_room: lit(1, 1),
    }
}

fn bad_grh(segments: &Segments, framing: &Lanes, has_icrc: &Lanes, pkt_len: &Lanes) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    p.m.section("The GRH.");
    let nth = segment_of(LRH.bytes, &GRH, &["ip_ver", "nxt_hdr", "pay_len"]);

    let words = p.reg("grh_words", pkt_len.stage, |lane| {
        lane.get(pkt_len).minus((LRH.bytes + GRH.bytes) / 4)
    });
    let wrong = p.reg("wrong_grh", words.stage, |lane| {
        let stated = segments.field(lane, nth, LRH.bytes, &GRH, "pay_len");
        let miscounted =
            stated.differs(concat([zeros(2), lane.get(&words)]).resize(stated.width()));
        miscounted | segments.grh_is_foreign(lane, nth, LRH.bytes)
    });
    p.sticky("bad_grh", &segments.marks.first, wrong.stage, |lane| {
        let is_global = kinds.outer(p.m, &lane.get(framing)).of(&GRH) & lane.get(has_icrc);
        lane.get(&wrong) & is_global & lane.get(&segments.nth).bit(nth)
    })
}

/// Whether the VCRC and the ICRC are wrong, as of the last segment.
fn bad_crcs(segments: &Segments, framing: &Lanes, vcrc_word: &Lanes) -> (Lanes, Lanes) {
    let Segments {
        p, kinds, marks, ..
    } = segments;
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
    let is_covered =
        |lane: Lane, word: usize| match 4 * word + ICRC_BYTES + VCRC_BYTES < IB_MIN_BYTES {
            true => lit(1, 1),
            false => lane.get(&reach).bit(word % SEGMENT_WORDS + 2),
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
    (
        bad_vcrc,
        Sums::icrc(p, kinds, &covered).differs(p, vcrc_word, 0),
    )
}
