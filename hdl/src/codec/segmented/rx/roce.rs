//! RoCE on Ethernet: where the ICRC lies, and the lengths.

use super::bypass::divert;
use super::classify::classify;
use super::link::Reading;
use super::parts::{ICRC, IP_CHECKSUM, LINK};
use super::payload::{Extent, Place};
use super::segments::{Segments, grh_segment, segment_of};
use super::transport::Transport;
use crate::blocks::choice::Choice;
use crate::codec::segmented::checksum::sum;
use crate::codec::segmented::crc::{Covered, Sums};
use crate::codec::segmented::framing::reaches;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::sizes::{PAIR, SEGMENT_BYTES, SEGMENT_WORDS};
use crate::lists::push_new;
use crate::protocol::framings::Framing;
use crate::protocol::header::Field;
use crate::protocol::headers::{BTH, GRH, IPV4, UDP};
use crate::protocol::ipv4::{self, TERM_BITS};
use crate::protocol::layouts::Layout;
use crate::protocol::roce::{self, Length, Network};
use crate::protocol::verdicts::Faults;
use crate::rtl::{concat, lit, ones, zeros};

/// Bits of a length that may be within the limit.
const LENGTH_BITS: usize = 13;
/// The bytes of the ICRC in the last word that it reaches.
const TAIL_BYTES: usize = 2;

/// Where the length field puts the end of the ICRC.
struct Span {
    /// Bytes from the BTH through the ICRC, with a sign bit.
    length: Lanes,
    /// The ICRC ends in this segment and word. Far past the end, the count wraps.
    due: Lanes,
    word: Lanes,
    /// It ends in this segment or has ended.
    past: Lanes,
}

/// The segment of the field that `place` gives for some framings, and the field, a cycle later.
fn field(
    segments: &Segments,
    name: &str,
    framing: &Lanes,
    place: impl Fn(&Framing) -> Option<(usize, &'static Field)>,
) -> Option<(Lanes, Lanes)> {
    let Segments { p, kinds, .. } = segments;
    kinds.layouts.framings.iter().find_map(&place)?;
    let nth =
        |framing: &Framing| place(framing).map(|(offset, field)| segment_of(offset, &[field]));
    let value = p.reg(name, framing.stage, |lane| {
        segments.choose(lane, framing, |framing| {
            let (offset, field) = place(framing)?;
            Some(segments.field(lane, nth(framing)?, offset, field))
        })
    });
    let arrives = |lane: Lane| segments.is_at(lane, framing, nth);
    Some((
        p.reg(&format!("{name}_arrives"), framing.stage, arrives),
        value,
    ))
}

fn span(segments: &Segments, framing: &Lanes) -> Span {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let scope = p.m.nest(
        "span",
        "Finds each ICRC by the length field, since Ethernet pad or an FCS may follow it.",
    );
    let length = |framing: &Framing| Network::of(framing).length();
    let place = |framing: &Framing| (framing.covered_from, length(framing).field);
    let nth = |framing: &Framing| segment_of(framing.covered_from, &[length(framing).field]);
    let (arrives, stated) = field(segments, "stated_length", framing, |framing| {
        Some(place(framing))
    })
    .expect("a network");
    let constant = |name: &str, bits: usize, value: &dyn Fn(Lane, &Framing) -> usize| {
        p.reg(name, framing.stage, |lane| {
            let has = kinds.outer(p.m, &lane.get(framing));
            kinds
                .layouts
                .constant(&has, bits, |framing| value(lane, framing))
        })
    };
    // In words from the start of the beat, modulo what a length can state.
    let origin = constant("length_origin", LENGTH_BITS - 2, &|lane, framing| {
        let words = roce::length_origin(framing) / 4 + lane.index * SEGMENT_WORDS;
        words.wrapping_sub(nth(framing) * SEGMENT_WORDS)
    });
    let end = p.reg("stated_end", stated.stage, |lane| {
        lane.get(&stated).slice(2, origin.width()) + lane.get(&origin)
    });
    let [word, end] = end.parts([("stated_word", 2), ("stated_lane", end.width() - 2)]);
    let counted = constant("counted_before_bth", stated.width() + 1, &|_, framing| {
        length(framing).before_bth
    });
    let length = p.reg("transport_bytes", stated.stage, |lane| {
        lane.get(&stated).resize(counted.width()) - lane.get(&counted)
    });
    let [length, word] = p.hold_all(["length", "icrc_word"], &arrives, length.stage, |lane| {
        [lane.get(&length), lane.get(&word)]
    });

    let reaches = reaches(p, &arrives, &end);
    let unread = kinds.layouts.framings.iter().map(nth).max().unwrap_or(0);
    let due = p.wire("icrc_due", reaches.stage, |lane| {
        lane.get(&reaches) & !lane.get(&segments.nth).slice(0, unread).any()
    });
    let past = p.sticky("past_icrc", &marks.first, due.stage, |lane| lane.get(&due));
    scope.latency(past.stage - framing.stage);
    Span {
        length,
        due,
        word,
        past,
    }
}

pub fn read(segments: &Segments) -> Reading {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let (framing, is_rdma) = classify(segments);
    let has_room = divert(segments, &is_rdma);
    let scope = p.m.enter(LINK);
    let span = span(segments, &framing);
    let before = |lane: Lane, lanes: &Lanes| lane.back(lanes, 1) & !lane.get(&marks.first);

    p.m.section("The length against the frame's end, and against its limits.");
    let runt = p.reg("runt", framing.stage, |lane| {
        segments.choose(lane, &framing, |framing| {
            let (nth, byte) = (lane.get(&segments.nth), framing.overhead() - 1);
            let at = byte / SEGMENT_BYTES;
            Some(nth.slice(0, at).any() | nth.bit(at) & !segments.has_byte(lane, byte))
        })
    });
    let out_of_range = p.reg("out_of_range", span.length.stage, |lane| {
        roce::is_impossible(&lane.get(&span.length), 0)
    });
    let unframed = p.reg("unframed", span.past.stage, |lane| {
        let most_empty = concat([lit(2, 4 - TAIL_BYTES), !lane.get(&span.word)]);
        let ends_here = lane.get(&span.due) & lane.get(&segments.empty).at_most(most_empty);
        !(before(lane, &span.past) | ends_here) | lane.get(&out_of_range)
    });
    let udp = field(segments, "udp_length", &framing, |framing| {
        Some((framing.offset(&UDP)?, Length::udp().field))
    });
    let bad_udp = udp.map(|(arrives, stated)| {
        let counted = p.reg("udp_payload", stated.stage, |lane| {
            lane.get(&stated).minus(Length::udp().before_bth)
        });
        let wrong = p.reg("wrong_udp_length", span.length.stage, |lane| {
            lane.get(&arrives)
                & lane
                    .get(&counted)
                    .differs(lane.get(&span.length).resize(counted.width()))
        });
        p.sticky("bad_udp_length", &marks.first, wrong.stage, |lane| {
            lane.get(&wrong)
        })
    });

    scope.timing(&format!("up to {} cycles", unframed.stage));

    let transport = Transport::decode(segments, &framing);
    let place = Place::new(segments, &transport.kind);
    p.m.section("A frame is on the user side from its deciding segment to the ICRC, or to its headers' end if later.");
    let stage = span.past.stage.max(place.reached.stage);
    let is_done = p.wire("is_done", stage, |lane| {
        lane.get(&span.past) & lane.get(&place.reached)
    });
    let inside = p.reg("in_rdma", stage, |lane| {
        lane.get(&marks.inside) & lane.get(&is_rdma) & !before(lane, &is_done)
    });
    let last = p.wire("rdma_last", inside.stage, |lane| {
        lane.get(&inside) & (lane.get(&is_done) | lane.get(&marks.last))
    });
    let counted = p.groups("counted", span.length.stage, 1, |lane| {
        concat([lane.get(&span.length).resize(LENGTH_BITS), zeros(1)])
    });
    let skipped = |layout: &Layout| kinds.layouts.framing_of(layout).bytes() - BTH.bytes;
    let extent = Extent::new(
        segments,
        &transport,
        place,
        [&inside, &last],
        &span.word,
        (&counted, &skipped),
    );
    let too_short = p.wire("too_short", extent.length.stage, |lane| {
        lane.get(&extent.length).msb()
    });

    let bad_grh = bad_grh(segments, &framing);

    let scope = p.m.enter(ICRC);
    let differs = icrc_differs(segments, &framing, &span);
    let bad_icrc = p.sticky("bad_icrc", &marks.first, differs.stage, |lane| {
        lane.get(&differs) & lane.get(&span.due) & !before(lane, &span.past)
    });
    scope.latency(bad_icrc.stage - span.due.stage);
    let faults = Faults {
        phy_error: segments.error.clone(),
        bad_keep: segments.bad_keep.clone(),
        misshapen: runt,
        bad_ip: bad_ip(segments, &framing),
        unframed: Some(unframed),
        bad_vcrc: None,
        bad_icrc: Some(bad_icrc),
        bad_lver: None,
        miscounted: bad_udp,
        too_short,
        bad_grh,
        bad_tver: transport.bad_tver,
        bad_opcode: transport.bad_opcode,
        unknown_framing: None,
    };
    Reading {
        extent,
        faults,
        has_room,
    }
}

/// In the segment where the ICRC ends: whether it is wrong.
fn icrc_differs(segments: &Segments, framing: &Lanes, span: &Span) -> Lanes {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let reach = p.reg("reach", span.due.stage, |lane| {
        concat(
            (0..=SEGMENT_WORDS)
                .map(|word| !lane.get(&span.due) | !lane.get(&span.word).below(word)),
        )
    });
    let covered = Covered {
        data: &p.at(&segments.data, reach.stage),
        first: &marks.first,
        nth: &segments.nth,
        framing,
        is_summed: &|lane, byte| lane.get(&reach).bit((byte + 4 - TAIL_BYTES) / 4),
        is_covered: &|_, _| ones(1),
    };
    Sums::icrc(p, kinds, &covered).differs(p, &span.word, TAIL_BYTES)
}

fn bad_grh(segments: &Segments, framing: &Lanes) -> Option<Lanes> {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    kinds
        .layouts
        .framings
        .iter()
        .find_map(|framing| framing.offset(&GRH))?;
    p.m.section("The GRH.");
    let nth = |framing: &Framing| Some(grh_segment(framing.offset(&GRH)?));
    let wrong = p.reg("wrong_grh", framing.stage, |lane| {
        let is_foreign = |framing: &Framing| {
            Some(segments.grh_is_foreign(lane, nth(framing)?, framing.offset(&GRH)?))
        };
        segments.is_at(lane, framing, nth) & segments.choose(lane, framing, is_foreign)
    });
    Some(p.sticky("bad_grh", &marks.first, wrong.stage, |lane| {
        lane.get(&wrong)
    }))
}

fn bad_ip(segments: &Segments, framing: &Lanes) -> Option<Lanes> {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let framings = &kinds.layouts.framings;
    framings.iter().find_map(|framing| framing.offset(&IPV4))?;
    let scope = p.m.enter(IP_CHECKSUM);
    let nth = |framing: &Framing| Some((framing.offset(&IPV4)? + IPV4.bytes - 1) / SEGMENT_BYTES);
    // A term takes the bytes at one offset modulo the header's length, so that a tag moves few of them.
    let term = |residue: usize| {
        p.reg_per("ip_term", framing.stage + 1, PAIR, |first| {
            let (mut options, mut conditions) = (Vec::new(), Vec::new());
            for (lane, own) in [first, first.on(1)]
                .into_iter()
                .flat_map(|lane| framings.iter().map(move |own| (lane, own)))
            {
                let (Some(offset), Some(at)) = (own.offset(&IPV4), nth(own)) else {
                    continue;
                };
                let byte = (offset..)
                    .find(|byte| byte % IPV4.bytes == residue)
                    .expect("in the header");
                let option = push_new(
                    &mut options,
                    lane.window(
                        &segments.data,
                        byte as isize - (at * SEGMENT_BYTES) as isize,
                        TERM_BITS / 8,
                    ),
                );
                let early = p.lane(framing.stage, lane.index);
                conditions.resize(options.len(), zeros(1));
                conditions[option] = &conditions[option]
                    | segments.is_at(early, framing, |other| (other == own).then_some(at));
            }
            Choice::new(p.m, "ip_term_from", conditions).pick(options)
        })
    };
    let sum = sum(
        p,
        (0..IPV4.bytes).step_by(TERM_BITS / 8).map(term).collect(),
    );
    let wrong = p.reg_per("wrong_ip_sum", sum.stage, PAIR, |lane| {
        ipv4::is_wrong(&lane.get(&sum))
    });
    let ends = p.reg("ipv4_ends", framing.stage, |lane| {
        segments.is_at(lane, framing, nth)
    });
    let bad = p.sticky("bad_ip", &marks.first, wrong.stage, |lane| {
        lane.get(&ends) & lane.get(&wrong)
    });
    scope.latency(bad.stage - framing.stage);
    Some(bad)
}
