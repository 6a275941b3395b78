//! The InfiniBand link layer: the LRH, the trailer, and the checks in their order.

use super::payload::{Extent, Place, shift};
use super::transport::Transport;
use super::{Reading, Segments, segment_of};
use crate::Transport::Raw;
use crate::crc::constant;
use crate::netlist::{Expr, concat, lit, select, zeros};
use crate::segmented::crc::{Covered, Sums};
use crate::segmented::framing::due;
use crate::segmented::lanes::{Lane, Lanes};
use crate::segmented::scan::add;
use crate::segmented::{SEGMENT_BYTES, SEGMENT_WORDS};
use crate::tables::headers::{GRH, LRH};
use crate::tables::layouts::Layout;
use crate::tables::limits::{IB_MAX_WORDS, IB_MIN_BYTES, ICRC_BYTES, NEXT_HEADER_BTH, VCRC_BYTES};
use crate::tables::verdicts::Verdict;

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
    let unframed = p.reg("unframed", segments.nth.stage, |lane| {
        let (nth, empty) = (lane.get(&segments.nth), lane.get(&segments.empty));
        let is_short = nth.bit(0) | nth.bit(1) & !empty.below(2 * SEGMENT_BYTES - IB_MIN_BYTES + 1);
        is_short | !empty.slice(0, 2).is(4 - VCRC_BYTES)
    });
    let due = due(p, &marks.first, 1, |lane| lrh(lane, "pkt_len").above(2));
    let wrong_word = p.reg("wrong_word", pkt_len.stage, |lane| {
        let pkt_len = lane.get(&pkt_len);
        pkt_len.slice(0, 2).differs(vcrc_word(segments, lane)) | !pkt_len.below(IB_MAX_WORDS + 1)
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
    let extent = extent(segments, &transport, &pkt_len);
    let only_if = |name: &str, fault: &Lanes, applies: &dyn Fn(Lane) -> Expr| {
        p.wire(name, fault.stage, |lane| lane.get(fault) & applies(lane))
    };
    let too_short = p.wire("too_short", extent.empty.stage, |lane| {
        let overdrawn = !lane.get(&extent.empty).below(SEGMENT_BYTES + 1);
        let place = &extent.place;
        (!lane.get(&place.reached) | lane.get(&place.begins) & overdrawn) & is_known(lane)
    });
    let (bad_vcrc, bad_icrc) = bad_crcs(segments, &framing);
    let bad_icrc = only_if("bad_icrc", &bad_icrc, &|lane| lane.get(&has_icrc));
    let faults = vec![
        (Verdict::PhyError, segments.error.clone()),
        (
            Verdict::BadKeep,
            p.sticky("bad_keep", &marks.first, 1, |lane| lane.get(&marks.broken)),
        ),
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
        (
            "m_icrc_ok",
            "the ICRC is right, if the packet has one",
            bad_icrc,
        ),
        ("m_vcrc_ok", "the VCRC is right", bad_vcrc),
    ];
    Reading {
        extent,
        faults,
        flags,
    }
}

/// The word of a last segment that holds the VCRC.
fn vcrc_word(segments: &Segments, lane: Lane) -> Expr {
    !lane.get(&segments.empty).above(2)
}

fn bad_grh(segments: &Segments, framing: &Lanes, has_icrc: &Lanes, pkt_len: &Lanes) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    p.m.section("The GRH.");
    let nth = segment_of(LRH.bytes, &GRH, &["ip_ver", "nxt_hdr", "pay_len"]);
    let field = |lane: Lane, name| segments.field(lane, nth, LRH.bytes, &GRH, name);
    let words = p.reg("grh_words", pkt_len.stage, |lane| {
        lane.get(pkt_len).minus((LRH.bytes + GRH.bytes) / 4)
    });
    let wrong = p.reg("wrong_grh", words.stage, |lane| {
        let stated = field(lane, "pay_len");
        let miscounted =
            stated.differs(concat([zeros(2), lane.get(&words)]).resize(stated.width()));
        miscounted | !(field(lane, "ip_ver").is(6) & field(lane, "nxt_hdr").is(NEXT_HEADER_BTH))
    });
    p.sticky("bad_grh", &segments.marks.first, wrong.stage, |lane| {
        let is_global = kinds.outer(&lane.get(framing)).of(&GRH) & lane.get(has_icrc);
        lane.get(&wrong) & is_global & lane.get(&segments.nth).bit(nth)
    })
}

/// The payload ends a trailer before the end mark.
fn extent(segments: &Segments, transport: &Transport, pkt_len: &Lanes) -> Extent {
    let Segments { p, kinds, .. } = segments;
    let (m, kind) = (p.m, &transport.kind);
    let place = Place::new(segments, kind);
    m.section("The end of the payload, and its length.");
    let icrc = |layout: &Layout| {
        if kinds.has_icrc(layout) {
            ICRC_BYTES
        } else {
            0
        }
    };
    // The VCRC's word, the ICRC, and the words by which the payload moves down.
    let lost = |layout: &Layout| (4 + icrc(layout) as isize + shift(layout.bytes())) as usize / 4;
    let lost = p.reg("lost_words", kind.stage, |lane| {
        kinds.number(m, "lost_row", &lane.get(kind), lost)
    });
    let empty = p.reg("payload_mty", lost.stage, |lane| {
        let words = add(
            &lane.get(&segments.empty).above(2).resize(3),
            &lane.get(&lost).resize(3),
        );
        concat([lane.get(&transport.pad), words])
    });
    let overhead = p.reg("overhead", kind.stage, |lane| {
        let words = |layout: &Layout| (layout.bytes() + icrc(layout)) / 4;
        concat([
            lane.get(&transport.pad),
            kinds.number(m, "overhead_row", &lane.get(kind), words),
        ])
    });
    let length = p.reg("payload_len", overhead.stage, |lane| {
        let bytes = concat([zeros(2), lane.get(pkt_len)]);
        &bytes - lane.get(&overhead).resize(bytes.width())
    });
    Extent {
        kind: kind.clone(),
        place,
        empty,
        length,
    }
}

/// Checks both CRCs by their residues, which depend only on where in the beat the packet ends.
fn bad_crcs(segments: &Segments, framing: &Lanes) -> (Lanes, Lanes) {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    p.m.section("The bytes under the CRCs.");
    // Bit `w` says that word `w` is no later than the VCRC's.
    let reach = p.reg("reach", 1, |lane| {
        let (last, word) = (lane.get(&marks.last), vcrc_word(segments, lane));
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
    let check = |sums: Sums, tail: usize| {
        let name = format!("{}_differs", sums.crc.name);
        p.reg(&name, sums.lanes.stage, |lane| {
            let residue = |word: usize| {
                let zeros = (p.lanes - lane.index) * SEGMENT_BYTES - 4 * word - tail;
                let residue = sums.accumulator.from_plain.apply(sums.crc.residue(zeros));
                constant(sums.crc.bits, residue)
            };
            let residues: Vec<Expr> = (0..SEGMENT_WORDS).map(residue).collect();
            lane.get(&sums.lanes)
                .differs(select(&vcrc_word(segments, lane), &residues))
        })
    };
    let bad_vcrc = check(Sums::vcrc(p, &marks.first, &whole), VCRC_BYTES);
    (bad_vcrc, check(Sums::icrc(p, kinds, &covered), 0))
}
