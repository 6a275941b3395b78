//! The trailer joins the frame, and the output queue takes up backpressure.

use super::builder::Builder;
use super::bypass::Passing;
use super::frame::Frame;
use super::front::{SEQUENCER, has_spare_registers};
use super::trailer::Ending;
use crate::blocks::axis::Beat;
use crate::blocks::queue::{Address, Reader, address_bits, columns, delay_line, pointer};
use crate::blocks::timed::Timed;
use crate::rtl::{Expr, concat, ones};

/// Beats that the sequencer may still issue after the queue has said that it has no room, and the
/// entry that is being filled.
const ROOM_LAG: usize = 4;

/// The queue's head.
pub struct Outgoing {
    pub valid: Expr,
    pub beat: Beat,
    pub spoiled: Expr,
    /// What was given as `beside`.
    pub beside: Vec<Expr>,
}

/// `beside` are values that travel with each beat.
pub fn queue(
    builder: &Builder,
    frame: &Frame,
    ending: &Ending,
    passing: Option<&Passing>,
    beside: &[&Timed],
    ready: &Expr,
) -> Outgoing {
    let Builder {
        m,
        sequencer,
        bytes,
        ..
    } = builder;
    let (stage, words) = (ending.end.stage, bytes / 4);
    m.section("The frame waits for its trailer, which is ORed into the lanes that were left zero.");
    let data = match has_spare_registers(*bytes) {
        true => frame.data.at(m, stage),
        false => delay_line(m, "waiting", &frame.data.value, stage - frame.data.stage),
    };
    let lanes = |name: &str, when: &Timed, lane: &Timed| {
        let (when, lane) = (when.at(m, stage - 1), lane.at(m, stage - 1));
        Timed::reg(
            m,
            name,
            stage,
            concat((0..words).map(|word| &when & lane.is(word))),
        )
        .value
    };
    let starts_in = lanes(
        "trailer_starts_in",
        &sequencer.has_trailer,
        &sequencer.trailer_lane,
    );
    let ends_in = lanes("trailer_ends_in", &sequencer.ends, &sequencer.end_lane);
    let (start, end) = (ending.start.at(m, stage), &ending.end.value);
    let word = |(i, word): (usize, &Expr)| {
        word | masked(&start, &starts_in.bit(i)) | masked(end, &ends_in.bit(i))
    };
    let data = concat(data.chunks(32).iter().enumerate().map(word));
    let data = m.wire(
        "packet",
        ending.late.iter().fold(data, |data, late| data | late),
    );
    let (ends, end_lane) = (
        sequencer.ends.at(m, stage - 1),
        sequencer.end_lane.at(m, stage - 1),
    );
    let keep = |(word, kept): (usize, Expr)| {
        !&ends | !kept.mux(end_lane.below(word), end_lane.below(word + 1))
    };
    let places = (0..words).flat_map(|word| {
        ending
            .end_keep
            .chunks(1)
            .into_iter()
            .map(move |kept| (word, kept))
    });
    let mut marks = concat([
        concat(places.map(keep)),
        builder.spoiled.at(m, stage - 1) & &ends,
        ends,
    ]);
    let mut valid = sequencer.valid.clone();
    if let Some(passing) = passing {
        let theirs = delay_line(m, "bypass_marks", &passing.marks, stage - 1 - SEQUENCER);
        marks = passing.valid.at(m, stage - 1).mux(theirs, marks);
        valid = Timed::control("any_valid", SEQUENCER, &valid.value | &passing.valid.value);
    }
    let marks = concat(
        marks
            .chunks(1)
            .iter()
            .map(|mark| Timed::reg(m, "out_mark", stage, mark).value),
    );

    m.section("The output queue. An entry is claimed when the sequencer issues its beat.");
    let bits = address_bits(stage + 1 - SEQUENCER, ROOM_LAG);
    let (claimed, _) = pointer(m, "claimed", bits, &valid.value);
    let (committed, _) = pointer(m, "committed", bits, &valid.at(m, stage - 1));
    let reader = Reader::new(m, "out", &committed, ready);
    m.assign(
        &sequencer.has_room,
        reader.has_room(m, "out", &claimed, ROOM_LAG),
    );
    let values = [data, marks.slice(0, *bytes), marks.msb(), marks.bit(*bytes)]
        .into_iter()
        .chain(beside.iter().map(|value| value.at(m, stage)));
    let write = Address::new(m, "out_write", committed);
    let mut stored = columns(
        m,
        "out",
        &ones(1),
        &write,
        &reader.address,
        &values.collect::<Vec<_>>(),
    )
    .into_iter();
    let mut next = || stored.next().expect("one for each");
    Outgoing {
        valid: reader.valid,
        beat: Beat {
            data: next(),
            keep: next(),
            last: next(),
        },
        spoiled: next(),
        beside: stored.collect(),
    }
}

/// `word` or zero, by halves, so that a half which is always zero leaves no logic.
fn masked(word: &Expr, when: &Expr) -> Expr {
    concat(word.chunks(16).iter().map(|half| half.gate(when)))
}
