//! Frames that are not RDMA, which leave unchanged and in their own lanes on a stream of their own.
//!
//! A frame shows itself to be RoCE within five segments, so at the latest in the beat after its
//! first. A beat whose last lane is open therefore waits for the next.

use super::parts::BYPASS;
use super::queue::ROOM_LAG;
use super::segments::Segments;
use crate::blocks::axis::End;
use crate::blocks::queue::{Address, Reader, columns, pointer};
use crate::codec::segmented::bus::{Bus, Side};
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::sizes::QUEUE_BITS;
use crate::rtl::{Expr, any, zeros};

/// Declares the stream, and returns whether its queue has room. `is_rdma` holds from the segment
/// that decides to the end of the frame.
pub fn divert(segments: &Segments, is_rdma: &Lanes) -> Expr {
    let Segments {
        p, marks, config, ..
    } = segments;
    let (m, top) = (p.m, p.lanes - 1);
    let output = Bus::declare(m, config, End::Source, Side::Bypass);
    let scope = m.enter(BYPASS);
    scope.timing("until the next beat, if a frame runs on into it, then that of the queue");
    m.section("What a later segment shows holds for all of its frame.");
    let (is_settled, is_rdma) = p.next_load("will_be_rdma", is_rdma.stage, |lane| {
        let is_cut = if lane.index < top {
            lane.on(1).get(&marks.first)
        } else {
            zeros(1)
        };
        let ends = lane.get(&marks.last) | !lane.get(&marks.inside) | is_cut;
        (ends | lane.get(is_rdma), lane.get(is_rdma))
    });

    let stage = is_settled.stage;
    let held = |lane: Lane, lanes: &Lanes| lane.back(lanes, p.lanes);
    let (newest, last_held) = (p.lane(stage, 0), p.lane(stage, top));
    let is_open = held(last_held, &marks.inside) & !held(last_held, &marks.last);
    let is_full = m.state("bypass_holds", zeros(1));
    m.next(&is_full, p.valid(stage) | &is_full & &is_open);
    let leaves = m.wire("bypass_leaves", is_full & (p.valid(stage) | !is_open));
    let turns_out_rdma = newest.get(&is_rdma) & !newest.get(&marks.first);
    let enable = p.wire("bypass_is_out", stage, |lane| {
        let is_rdma = held(lane, &is_settled).mux(held(lane, &is_rdma), &turns_out_rdma);
        &leaves & held(lane, &marks.inside) & !is_rdma
    });
    let is_cut = |lane: Lane| {
        let next_starts = p.lane(stage, (lane.index + 1) % p.lanes);
        let next_starts =
            next_starts.back(&marks.first, if lane.index < top { p.lanes } else { 0 });
        next_starts & !held(lane, &marks.last)
    };
    let plain = |name: &str, lanes: &Lanes| p.reg(name, stage, |lane| held(lane, lanes));
    let error = p.reg("bypass_err", stage, |lane| {
        is_cut(lane)
            | held(lane, &marks.last)
                & (held(lane, &segments.error) | held(lane, &segments.bad_keep))
    });
    let mut ports = vec![
        (&output.data, plain("bypass_data", &segments.data)),
        (&output.enable, p.register(&enable)),
        (&output.start, plain("bypass_sop", &marks.first)),
        (
            &output.end,
            p.reg("bypass_eop", stage, |lane| {
                held(lane, &marks.last) | is_cut(lane)
            }),
        ),
        (
            &output.empty,
            p.reg("bypass_mty", stage, |lane| {
                held(lane, &segments.empty).gate(held(lane, &marks.last))
            }),
        ),
        (output.error.as_ref().expect("on the wire side"), error),
    ];
    let sideband = output.sideband.as_ref().zip(segments.sideband.as_ref());
    ports.extend(sideband.map(|(port, tag)| (port, plain("bypass_tag", tag))));

    let push = m.control("bypass_push", any(&enable.values));
    let (tail, next) = pointer(m, "bypass_tail", QUEUE_BITS, &push);
    let write = Address::new(m, "bypass_write", next.gate(!m.rst()));
    let reader = Reader::new(m, "bypass", &tail, &output.ready);
    let values: Vec<Expr> = ports.iter().map(|(_, lanes)| lanes.joined()).collect();
    for ((port, _), value) in ports.iter().zip(columns(
        m,
        "bypass",
        &push,
        &write,
        &reader.address,
        &values,
    )) {
        m.assign(port, value);
    }
    m.assign(&output.valid, &reader.valid);
    m.wire(
        "bypass_has_room",
        reader.has_room(m, "bypass", &tail, stage + 2 + ROOM_LAG),
    )
}
