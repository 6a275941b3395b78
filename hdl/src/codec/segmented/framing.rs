//! Where packets start and end, and how far into its packet a segment is.

use super::lanes::{Lane, Lanes, Pipe};
use super::scan::Scan;
use crate::rtl::{Expr, all, concat, lit};

/// What a start mark inside a packet means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Restart {
    /// The end mark was lost, and this is the next packet.
    Cuts,
    /// It is a fault of the packet.
    Spoils,
}

/// The framing of the input, a stage after its marks. All are low in a bubble.
pub struct Marks {
    /// The segment belongs to a packet, even if it is disabled.
    pub inside: Lanes,
    pub first: Lanes,
    pub last: Lanes,
    /// The segment breaks a rule.
    pub broken: Lanes,
    /// A packet runs on into the beat whose marks are being read.
    pub is_open: Expr,
}

impl Marks {
    /// From the enables, the start marks and the end marks.
    pub fn read(p: &Pipe, [enable, start, end]: [Lanes; 3], restart: Restart) -> Self {
        p.m.section("Framing. A packet is open from its first enabled segment to an end mark.");
        let (enable, stage) = (&enable, enable.stage + 1);
        let open = Scan::FLAG.run(p, "open", enable.stage, |lane| {
            (lane.get(enable), !lane.get(&end))
        });
        let mark = |name: &str, value: &dyn Fn(Expr, Expr, Expr) -> Expr| {
            p.wire(name, stage, |lane| {
                let (enabled, was_open) = (lane.get(enable), lane.get(&open.before));
                lane.valid() & value(enabled, was_open, lane.get(&start))
            })
        };
        let cuts = lit(1, usize::from(restart == Restart::Cuts));
        Self {
            inside: mark("in_packet", &|enabled, was_open, _| enabled | was_open),
            first: mark("first", &|enabled, was_open, start| {
                enabled & (!was_open | start & &cuts)
            }),
            last: p.wire("last", stage, |lane| {
                lane.valid() & lane.get(enable) & lane.get(&end)
            }),
            broken: mark("broken", &|enabled, was_open, start| {
                was_open.mux(!&enabled | &start & !&cuts, enabled & !start)
            }),
            is_open: open.carry,
        }
    }
}

/// Bit `k` says, a cycle after `first`, that `k` segments lie between the latest start and here.
pub fn ordinal(p: &Pipe, first: &Lanes, count: usize) -> Lanes {
    p.reg("nth", first.stage, |lane| {
        let none_since = |k: usize| all((0..k).map(|later| !lane.back(first, later)));
        concat((0..count).map(|k| lane.back(first, k) & none_since(k)))
    })
}

/// Whether a packet ends in this lane by its own account, some cycles after `stage`. `segments` is
/// asked in its first lane for the number that follow. The count wraps.
pub fn due(p: &Pipe, first: &Lanes, stage: usize, segments: impl Fn(Lane) -> Expr) -> Lanes {
    let stated = p.reg("stated_end", stage, |lane| segments(lane).plus(lane.index));
    reaches(p, first, &stated)
}

/// Whether this is the lane that the latest lane with `load` has `stated`, counting on from the
/// start of its own beat.
pub fn reaches(p: &Pipe, load: &Lanes, stated: &Lanes) -> Lanes {
    let scan = Scan {
        wrap: &|end| end.minus(p.lanes),
        ..Scan::HOLD
    };
    let element = |lane: Lane| (lane.get(load), lane.get(stated));
    let end = scan.run(p, "end_lane", stated.stage, element).after;
    p.reg("due", end.stage, |lane| lane.get(&end).is(lane.index))
}
