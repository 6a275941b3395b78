//! The rows without their trailers: headers, payloads, and zeros after them.
//!
//! A header set goes to the pair in which its packet starts, and a payload segment to its lane.
//! What spills from there is picked up by the lanes that follow, in this row or the next.

use super::Segments;
use super::banks::Banks;
use super::headers::Request;
use super::plan::{LEAST_OFFSET, Notes, Plan};
use crate::netlist::{Expr, any, concat, ones, zeros};
use crate::segmented::choice::Choice;
use crate::segmented::lanes::{Lane, Lanes, Pipe};
use crate::segmented::{PAIR, SEGMENT_BYTES, SEGMENT_WORDS};
use crate::tables::layouts::Layout;

/// A packet with more words of headers than this fills two pairs, so those words need only half as
/// many ways through the network.
const SHORT_WORDS: usize = 3 * SEGMENT_WORDS - 1;
/// The lanes that a segment and its trailer can reach.
const REACH: usize = 3;

pub struct Frame {
    pub data: Lanes,
    pub start: Lanes,
    /// For each word of a lane, whether that CRC belongs there.
    pub icrc_at: Lanes,
    pub vcrc_at: Lanes,
    /// These hold from the last payload segment to the end.
    pub has_icrc: Lanes,
    pub spoiled: Lanes,
    /// For each pair, of the packet that starts in it.
    pub framing: Lanes,
    pub sideband: Option<Lanes>,
    /// The input queues can take more.
    pub has_room: Expr,
}

/// The header sets in their output pairs.
struct Headers {
    starts: Lanes,
    /// For each word of the image, whether a packet starts in this lane and has it.
    covers: Lanes,
    framing: Lanes,
    sideband: Option<Lanes>,
    /// The image's words below [`SHORT_WORDS`], then the rest.
    image: Vec<Lanes>,
    has_room: Expr,
}

pub(super) fn frame(
    segments: &Segments,
    rows: &Pipe,
    row: &Expr,
    plan: &Plan,
    request: &Request,
    image: &Lanes,
) -> Frame {
    let Segments { p, marks, .. } = segments;
    let m = p.m;
    m.section(
        "The payload queues. Bytes past a payload's end go in as zeros, which makes the pad.",
    );
    let in_use = p.reg("in_use", 1, |lane| {
        let (last, empty) = (lane.get(&marks.last), lane.get(&segments.empty));
        concat((0..SEGMENT_BYTES).map(|byte| !&last | empty.below(SEGMENT_BYTES - byte)))
    });
    let payload = p.reg("payload", in_use.stage, |lane| {
        let (data, in_use) = (lane.get(&segments.data), lane.get(&in_use));
        concat((0..SEGMENT_BYTES).map(|byte| data.byte(byte).gate(in_use.bit(byte))))
    });
    let notes = p.groups("segment_notes", plan.notes.spoiled.stage, 1, |lane| {
        plan.notes.pack(lane)
    });
    let banks = Banks::new(
        "lane",
        (p, rows),
        payload.stage,
        &marks.inside,
        [&plan.segment_place, &notes],
        row,
    );
    let heads = banks.carry("payload", &payload, 2);
    let heads = rows.groups("head", heads.stage, 1, |lane| {
        concat([lane.get(&banks.notes), lane.get(&heads)])
    });
    m.section("The network that takes payload segments to their lanes.");
    let (hit, routed) = banks.spread("spread", &heads);
    let [notes, payload] = routed.parts([("notes", notes.width()), ("routed", payload.width())]);
    let notes = Notes::unpack(&notes);
    let moved = move_words(rows, &hit, &notes, &payload);
    let headers = headers(segments, (rows, row), plan, request, image, moved.stage);

    m.section("The row: each word is a header's, or else the payload's.");
    let data = rows.reg("frame", moved.stage, |lane| {
        concat((0..SEGMENT_WORDS).map(|word| merge(lane, word, rows, &headers, &moved)))
    });

    m.section("The places of the CRCs.");
    let closes = rows.wire("closes", routed.stage, |lane| {
        lane.get(&hit) & lane.get(&notes.last)
    });
    let place = |name: &str, is_at: &dyn Fn(Lane, usize) -> Expr| {
        let ahead = rows.reg(&format!("{name}_ahead"), routed.stage, |lane| {
            concat((0..REACH * SEGMENT_WORDS).map(|word| lane.get(&closes) & is_at(lane, word)))
        });
        let ahead = ahead.control();
        rows.reg(name, ahead.stage, |lane| {
            let from = |back: usize| {
                lane.back(&ahead, back)
                    .slice(back * SEGMENT_WORDS, SEGMENT_WORDS)
            };
            (0..REACH)
                .map(from)
                .fold(zeros(SEGMENT_WORDS), |sum, words| sum | words)
        })
    };
    let trailer_is =
        |lane: Lane, word: usize, before: usize| match word.checked_sub(LEAST_OFFSET + before) {
            Some(trailer) => lane.get(&notes.trailer).is(trailer),
            None => zeros(1),
        };
    let icrc_at = place("icrc_at", &|lane, word| {
        lane.get(&notes.has_icrc) & trailer_is(lane, word, 0)
    });
    let vcrc_at = place("vcrc_at", &|lane, word| {
        lane.get(&notes.has_icrc)
            .mux(trailer_is(lane, word, 1), trailer_is(lane, word, 0))
    });
    let [has_icrc, spoiled] = rows.hold_all(
        ["row_has_icrc", "row_spoiled"],
        &closes,
        routed.stage,
        |lane| [lane.get(&notes.has_icrc), lane.get(&notes.spoiled)],
    );
    let start = rows.reg("row_sop", routed.stage, |lane| {
        lane.get(&headers.starts) | lane.get(&hit) & lane.get(&notes.is_orphan)
    });
    let Headers {
        framing,
        sideband,
        has_room,
        ..
    } = headers;
    let has_room = has_room & &banks.has_room;
    Frame {
        data,
        start,
        icrc_at,
        vcrc_at,
        has_icrc,
        spoiled,
        framing,
        sideband,
        has_room,
    }
}

/// The payload words in their final places, and zeros elsewhere.
fn move_words(rows: &Pipe, hit: &Lanes, notes: &Notes, payload: &Lanes) -> Lanes {
    rows.m
        .section("Payload words move up to the end of their headers.");
    let (stage, hit) = (payload.stage, hit.clone().control());
    rows.reg("moved", stage + 1, |lane| {
        let early = rows.lane(stage, lane.index);
        concat((0..SEGMENT_WORDS).map(|word| {
            let from = |offset: usize| word as isize - (LEAST_OFFSET + offset) as isize;
            let comes = |offset: usize| {
                let back = from(offset)
                    .div_euclid(SEGMENT_WORDS as isize)
                    .unsigned_abs();
                early.back(&hit, back) & early.back(&notes.offset, back).is(offset)
            };
            let offsets = || 0..SEGMENT_WORDS;
            let choice = Choice::new(rows.m, "moved_from", offsets().map(comes));
            let is_empty = rows.m.reg("moved_none", !any(offsets().map(comes)));
            choice
                .pick(offsets().map(|offset| lane.window(payload, 4 * from(offset), 4)))
                .gate(!is_empty)
        }))
    })
}

/// Queues the header sets, and has their images in the output pairs in `stage`.
fn headers(
    segments: &Segments,
    (rows, row): (&Pipe, &Expr),
    plan: &Plan,
    request: &Request,
    image: &Lanes,
    stage: usize,
) -> Headers {
    let Segments {
        p, kinds, marks, ..
    } = segments;
    let m = p.m;
    m.section("The header queues.");
    let occupied = p.groups("pair_starts", 1, PAIR, |lane| {
        lane.get(&marks.first) | lane.on(1).get(&marks.first)
    });
    let words = p.reg_per("header_words", 0, PAIR, |lane| {
        kinds.number(
            m,
            "header_words_row",
            &lane.get(&request.kind),
            |layout: &Layout| layout.bytes() / 4,
        )
    });
    let notes = p.groups("pair_notes", words.stage, PAIR, |lane| {
        concat([lane.get(&words), lane.get(&request.framing)])
    });
    let banks = Banks::new(
        "pair",
        (p, rows),
        image.stage,
        &occupied,
        [&plan.header_place, &notes],
        row,
    );
    let [words, framing] = banks.notes.parts([
        ("head_words", words.width()),
        ("head_framing", request.framing.width()),
    ]);

    m.section("The network that takes header sets to the pairs in which their packets start.");
    let every = |_: Lane| ones(1);
    let route = |name: &str, value: &Lanes, stage: usize| {
        banks.cross(
            &format!("row_{name}"),
            &banks.carry(name, value, stage - 1),
            PAIR,
            every,
        )
    };
    let starts = rows.reg("header_starts", banks.hit.stage, |lane| {
        let heads = banks.hit.values.iter().zip(&banks.lane.values);
        any(heads.map(|(hit, to)| hit & to.is(lane.index)))
    });
    let sideband = segments.sideband.as_ref().map(|given| {
        let of_pair = |lane: Lane| {
            lane.get(&marks.first)
                .mux(lane.get(given), lane.on(1).get(given))
        };
        route(
            "sideband",
            &p.reg_per("pair_sideband", 1, PAIR, of_pair),
            stage,
        )
    });
    let short_bits = image.width().min(32 * SHORT_WORDS);
    let [short, long] = image.parts([("short", short_bits), ("long", image.width() - short_bits)]);
    let mut image = vec![route("short", &short, stage)];
    if long.width() > 0 {
        let is_long = |lane: Lane| !lane.get(&words).below(SHORT_WORDS + 1);
        image.push(banks.cross(
            "row_long",
            &banks.carry("long", &long, stage - 1),
            2 * PAIR,
            is_long,
        ));
    }
    let [words, framing] = [("row_words", &words), ("row_framing", &framing)]
        .map(|(name, note)| banks.cross(name, &rows.at(note, starts.stage), PAIR, every));
    let covers = rows.reg("header_covers", words.stage, |lane| {
        let covers = |word: usize| lane.get(&starts) & !lane.get(&words).below(word + 1);
        concat((0..kinds.layouts.longest() / 4).map(covers))
    });
    Headers {
        starts,
        covers: covers.control(),
        framing,
        sideband,
        image,
        has_room: banks.has_room,
    }
}

/// One word of a lane.
fn merge(lane: Lane, word: usize, rows: &Pipe, headers: &Headers, moved: &Lanes) -> Expr {
    let early = rows.lane(lane.stage - 1, lane.index);
    let payload = (zeros(1), lane.get(moved).slice(32 * word, 32));
    let header = |at: usize| {
        let back = at / SEGMENT_WORDS;
        let comes = early.back(&headers.covers, back).bit(at);
        let (part, at) = at.checked_sub(SHORT_WORDS).map_or((0, at), |at| (1, at));
        (
            comes,
            lane.back(&headers.image[part], back).slice(32 * at, 32),
        )
    };
    let sources = (word..headers.covers.width())
        .step_by(SEGMENT_WORDS)
        .map(header);
    let (conditions, options): (Vec<_>, Vec<_>) = [payload].into_iter().chain(sources).unzip();
    Choice::new(rows.m, "frame_from", conditions).pick(options)
}
