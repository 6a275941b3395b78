//! The output queue. A row goes in before its CRCs are ready, and they join it on the way out.

use super::assemble::Frame;
use super::parts::QUEUE;
use super::trailer::{PAIR_WORDS, Trailers};
use crate::blocks::queue::{Address, Reader, columns, pointer};
use crate::codec::segmented::bus::Bus;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::scan::Scan;
use crate::codec::segmented::sizes::QUEUE_BITS;
use crate::rtl::{Expr, concat};

/// Rows that may still be issued after the queue has said that it has no room.
const ROOM_LAG: usize = 4;

/// Drives `output`, and says whether another row may be issued.
pub fn queue(rows: &Pipe, frame: &Frame, trailers: &Trailers, output: &Bus) -> Expr {
    let m = rows.m;
    let scope = m.enter(QUEUE);
    scope.timing("2 cycles from the CRCs to the output");
    m.section("The marks of the wire side.");
    let element = |lane: Lane| {
        (
            lane.get(&frame.start) | lane.get(&frame.end),
            !lane.get(&frame.end),
        )
    };
    let open = Scan::FLAG
        .run(rows, "row_open", frame.end.stage, element)
        .before;
    let error = rows.reg("row_err", frame.end.stage, |lane| {
        lane.get(&frame.end) & lane.get(&frame.spoiled)
    });
    let enable = rows.wire("row_ena", open.stage, |lane| {
        lane.get(&open) | lane.get(&frame.start)
    });

    m.section("The output queue. An entry is claimed when its row is issued.");
    let (claimed, _) = pointer(m, "claimed", QUEUE_BITS, &rows.valid(0));
    let write = |name: &str, stage: usize| {
        let (tail, next) = pointer(m, &format!("{name}_tail"), QUEUE_BITS, &rows.valid(stage));
        (
            tail,
            Address::new(m, &format!("{name}_write"), next.gate(!m.rst())),
        )
    };
    let (early, late) = (frame.data.stage, trailers.end.stage);
    let ((_, row_entry), (committed, crc_entry)) = (write("out", early), write("crcs", late));
    let reader = Reader::new(m, "out", &committed, &output.ready);
    let store = |name: &str, stage: usize, entry: &Address, values: &[&Lanes]| {
        let values: Vec<Expr> = values
            .iter()
            .map(|lanes| rows.at(lanes, stage).joined())
            .collect();
        columns(m, name, &rows.valid(stage), entry, &reader.address, &values)
    };
    let mut ports = vec![
        (&output.enable, &enable),
        (&output.start, &frame.start),
        (&output.end, &frame.end),
        (&output.empty, &frame.empty),
    ];
    ports.extend(output.error.as_ref().zip(Some(&error)));
    ports.extend(output.sideband.as_ref().zip(frame.sideband.as_ref()));
    let mut values = vec![&frame.data, &frame.icrc_at, &frame.end_at];
    values.extend(ports.iter().map(|(_, lanes)| lanes));
    let row = store("out", early, &row_entry, &values);
    let (row, marks) = row.split_at(row.len() - ports.len());
    for ((port, _), value) in ports.iter().zip(marks) {
        m.assign(port, value);
    }
    let crcs = store("crcs", late, &crc_entry, &[&trailers.start, &trailers.end]);
    let ([data, icrc_at, end_at], [start, end]) = (row, &crcs[..]) else {
        unreachable!("one for each value");
    };

    let (start, end) = (
        start.chunks(trailers.start.width()),
        end.chunks(trailers.end.width()),
    );
    let word = |(at, word): (usize, Expr)| {
        let (start, end) = (&start[at / PAIR_WORDS], &end[at / PAIR_WORDS]);
        let started = concat([&word.slice(0, word.width() - start.width()), start]);
        let ended = concat([end, &word.above(end.width())]);
        icrc_at
            .bit(at)
            .mux(started, end_at.bit(at).mux(ended, word))
    };
    m.assign(
        &output.data,
        concat(data.chunks(32).into_iter().enumerate().map(word)),
    );
    m.assign(&output.valid, &reader.valid);
    reader.has_room(m, "out", &claimed, ROOM_LAG)
}
