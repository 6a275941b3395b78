//! The output queue. A row goes in before its CRCs are ready, and they join it on the way out.

use super::assemble::Frame;
use super::trailer::Trailers;
use crate::netlist::{Expr, concat, lit, one_hot};
use crate::parts::queue::{Address, Reader, columns, pointer};
use crate::segmented::bus::Bus;
use crate::segmented::lanes::{Lane, Lanes, Pipe};
use crate::segmented::scan::Scan;
use crate::segmented::{PAIR, QUEUE_BITS, SEGMENT_BYTES, SEGMENT_WORDS};

/// Rows that may still be issued after the queue has said that it has no room.
const ROOM_LAG: usize = 4;

/// Drives `output`, and says whether another row may be issued.
pub fn queue(rows: &Pipe, frame: &Frame, trailers: &Trailers, output: &Bus) -> Expr {
    let m = rows.m;
    m.section("The marks of the wire side.");
    let end = rows.wire("row_eop", frame.vcrc_at.stage, |lane| {
        lane.get(&frame.vcrc_at).any()
    });

    let element = |lane: Lane| {
        (
            lane.get(&frame.start) | lane.get(&end),
            lane.get(&frame.start),
        )
    };
    let open = Scan::FLAG.run(rows, "row_open", end.stage, element).before;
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
    let (early, late) = (frame.data.stage, trailers.vcrc.stage);
    let ((_, row_entry), (committed, crc_entry)) = (write("out", early), write("crcs", late));
    let reader = Reader::new(m, "out", &committed, &output.ready);
    let store = |name: &str, stage: usize, entry: &Address, values: &[&Lanes]| {
        let values: Vec<Expr> = values
            .iter()
            .map(|lanes| rows.at(lanes, stage).joined())
            .collect();
        columns(m, name, &rows.valid(stage), entry, &reader.address, &values)
    };
    let mut values = vec![
        &frame.data,
        &frame.icrc_at,
        &frame.vcrc_at,
        &enable,
        &frame.start,
        &frame.spoiled,
    ];
    values.extend(&frame.sideband);
    let row = store("out", early, &row_entry, &values);
    let crcs = store("crcs", late, &crc_entry, &[&trailers.icrc, &trailers.vcrc]);
    let (
        [
            data,
            icrc_at,
            vcrc_at,
            enable,
            start,
            spoiled,
            sideband @ ..,
        ],
        [icrc, vcrc],
    ) = (&row[..], &crcs[..])
    else {
        unreachable!("one for each value");
    };

    let (icrc, vcrc) = (
        icrc.chunks(trailers.icrc.width()),
        vcrc.chunks(trailers.vcrc.width()),
    );
    let word = |(at, word): (usize, Expr)| {
        let pair = at / (PAIR * SEGMENT_WORDS);
        let vcrc = concat([vcrc[pair].clone(), word.above(vcrc[pair].width())]);
        icrc_at
            .bit(at)
            .mux(&icrc[pair], vcrc_at.bit(at).mux(vcrc, word))
    };
    let ends = vcrc_at.chunks(SEGMENT_WORDS);
    let empty = |words: &Expr| {
        let (bits, vcrc_bytes) = (SEGMENT_BYTES.ilog2() as usize, trailers.vcrc.width() / 8);
        let case = |word: usize| {
            (
                words.bit(word),
                lit(bits, SEGMENT_BYTES - 4 * word - vcrc_bytes),
            )
        };
        one_hot(bits, (0..SEGMENT_WORDS).map(case))
    };
    m.assign(
        &output.data,
        concat(data.chunks(32).into_iter().enumerate().map(word)),
    );
    m.assign(&output.valid, &reader.valid);
    m.assign(&output.enable, enable);
    m.assign(&output.start, start);
    m.assign(&output.end, concat(ends.iter().map(Expr::any)));
    m.assign(&output.empty, concat(ends.iter().map(empty)));
    m.assign(
        output.error.as_ref().expect("on the wire side"),
        spoiled & &output.end,
    );
    if let (Some(port), [pairs]) = (&output.sideband, sideband) {
        let pairs = pairs.chunks(port.width() / rows.lanes);
        m.assign(port, concat(pairs.iter().map(|tag| tag.repeat(PAIR))));
    }
    reader.has_room(m, "out", &claimed, ROOM_LAG)
}
