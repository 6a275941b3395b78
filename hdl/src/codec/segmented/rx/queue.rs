//! The verdicts, and the queue that takes up backpressure.
//!
//! A verdict comes with a packet's end mark on the wire, which is later than the end of its payload:
//! by one lane at most on InfiniBand, and by any number of beats on Ethernet. Within a beat the
//! verdict moves down to the payload's end. Failing that, the entry is held until it comes.

use super::link::Reading;
use super::parts::{QUEUE, VERDICT};
use super::payload::Payload;
use crate::blocks::queue::{Address, Reader, column, columns, increment, pointer};
use crate::codec::ports::{Judgement, when};
use crate::codec::segmented::bus::Bus;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::QUEUE_BITS;
use crate::protocol::verdicts::{self, Verdict};
use crate::rtl::{Bundle, Expr, any, concat, zeros};

/// Beats that may come after those in the pipeline once a queue is found to be nearly full: the
/// handshake's, and one for a packet that ends in the last lane.
pub const ROOM_LAG: usize = 5;

/// The verdict and the link's flags, by wire segment.
fn status(p: &Pipe, reading: &Reading) -> Lanes {
    let faults = reading.faults.ranked();
    let stage = faults
        .iter()
        .map(|(_, fault)| fault.stage)
        .max()
        .unwrap_or(0);
    let rank = |lane: Lane, faults: &[(Verdict, &Lanes)], otherwise| {
        verdicts::first(
            faults
                .iter()
                .map(|(verdict, fault)| (*verdict, lane.get(fault))),
            otherwise,
        )
    };
    // What ranks below the CRCs is known sooner than they are.
    let slow = faults.iter().rposition(|(_, fault)| fault.stage == stage);
    let (greater, lesser) = faults.split_at(slow.map_or(0, |index| index + 1));
    let lesser = p.reg("lesser_verdict", stage - 1, |lane| {
        rank(lane, lesser, Verdict::Ok.code())
    });
    p.reg("status", stage, |lane| {
        let is_right = |bad: &Option<Lanes>| bad.as_ref().map(|bad| !lane.get(bad));
        let judgement = Judgement {
            verdict: rank(lane, greater, lane.get(&lesser)),
            icrc: None,
            icrc_ok: is_right(&reading.faults.bad_icrc),
            vcrc_ok: is_right(&reading.faults.bad_vcrc),
        };
        judgement.packed()
    })
}

/// Queues `values` with each beat of the user side, and drives the ports that come with an end
/// mark. Returns the values as they leave, and whether there is room.
pub fn queue(
    p: &Pipe,
    reading: &Reading,
    payload: &Payload,
    values: &[&Lanes],
    output: &Bus,
) -> (Vec<Expr>, Expr) {
    let m = p.m;
    let scope = m.enter(VERDICT);
    let status = status(p, reading);
    m.section("Each verdict moves down to the end of its payload.");
    let stage = status.stage.max(payload.is_judged.stage);
    let (found, status) = p.next_load("own_status", stage, |lane| {
        let status = lane.back(&status, 1);
        let cut = concat([Verdict::BadKeep.code(), status.above(verdicts::BITS)]);
        (
            lane.get(&payload.is_judged),
            lane.get(&payload.is_cut).mux(cut, status),
        )
    });

    scope.timing("2 cycles from the last check");

    let scope = m.enter(QUEUE);
    scope.timing("2 cycles from a verdict to the output");
    let early = values.iter().map(|lanes| lanes.stage).max().unwrap_or(0);
    let late = found.stage.max(early);
    let writer = |name: &str, stage: usize| {
        let push = m.delay_control("push", &payload.any, stage - payload.enable.stage);
        let (tail, next) = pointer(m, &format!("{name}_tail"), QUEUE_BITS, &push);
        (
            push,
            tail,
            Address::new(m, &format!("{name}_write"), next.gate(!m.rst())),
        )
    };
    let (found, status, end) = (
        p.at(&found, late),
        p.at(&status, late),
        p.at(&payload.end, late),
    );
    let (is_judged, judged_tail, judged_write) = writer("judged", late);
    let waits = any(end
        .values
        .iter()
        .zip(&found.values)
        .map(|(end, found)| end & !found));
    let committed = m.state("committed", zeros(QUEUE_BITS));
    let is_whole = &is_judged & !waits;
    let next = is_whole.mux(increment(&judged_tail), &judged_tail);
    let next = m.wire(
        "committed_next",
        (&is_judged | &found.values[0]).mux(next, &committed),
    );
    m.next(&committed, &next);
    let reader = Reader::new(m, "queue", &committed, &output.ready);
    m.assign(&output.valid, &reader.valid);

    let own = [found.joined(), status.joined()];
    let own = columns(
        m,
        "judged",
        &is_judged,
        &judged_write,
        &reader.address,
        &own,
    );
    let oldest = Address::new(m, "awaited_write", next.gate(!m.rst()));
    let awaited = column(
        m,
        "awaited",
        &found.values[0],
        &oldest,
        &reader.address,
        &status.values[0],
    );
    let lane = |(lane, status): (usize, &Expr)| {
        m.wire("status_out", own[0].bit(lane).mux(status, &awaited))
    };
    let status: Vec<Expr> = own[1]
        .chunks(awaited.width())
        .iter()
        .enumerate()
        .map(lane)
        .collect();
    let flag = |bad: &Option<Lanes>| bad.as_ref().map(|_| zeros(1));
    let (icrc_ok, vcrc_ok) = (
        flag(&reading.faults.bad_icrc),
        flag(&reading.faults.bad_vcrc),
    );
    let (legend, mut end) = (reading.faults.legend(), 0);
    Judgement {
        verdict: zeros(verdicts::BITS),
        icrc: None,
        icrc_ok,
        vcrc_ok,
    }
    .each("m", |label, shape| {
        let value = concat(status.iter().map(|status| status.slice(end, shape.width())));
        end += shape.width();
        let description = if label.description.is_empty() {
            &legend
        } else {
            &label.description
        };
        m.output(
            &label.name,
            value,
            &when("Per segment, with eop", description),
        )
    });

    let scope = m.nest("entries", "The memories of the payload and of the headers.");
    scope.latency(1);
    let (push, tail, write) = writer("queue", early);
    let values: Vec<Expr> = values
        .iter()
        .map(|lanes| p.at(lanes, early).joined())
        .collect();
    let values = columns(m, "queue", &push, &write, &reader.address, &values);
    (values, reader.has_room(m, "queue", &tail, early + ROOM_LAG))
}
