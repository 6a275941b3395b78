//! The input registers, and on Ethernet the merge with the bypass.

use crate::codec::segmented::bus::Bus;
use crate::codec::segmented::framing::{Marks, Restart};
use crate::codec::segmented::lanes::{Lanes, Pipe};
use crate::rtl::{Expr, all, any, concat, lit, ones, zeros};

/// The beats that go on to be placed.
pub struct Beat {
    pub data: Lanes,
    pub empty: Lanes,
    pub sideband: Option<Lanes>,
    pub marks: Marks,
    /// The segment is from the bypass, and there has the error mark.
    pub is_bypass: Lanes,
    pub error: Lanes,
    /// When the header ports are to be loaded into stage 0.
    pub loads: Expr,
}

/// Whether an idle cycle between packets counts as an empty beat, of which enough send off the row.
/// The first does not, since a parser's output can slip by a cycle while it waits for a verdict.
fn is_gap(p: &Pipe, is_idle: Expr) -> Expr {
    p.m.control("was_idle", &is_idle) & is_idle
}

impl Beat {
    /// Assigns `valid`, which starts a beat down the pipe. `has_room` must be a register.
    pub fn direct(p: &Pipe, bus: &Bus, has_room: &Expr, valid: &Expr) -> Self {
        let m = p.m;
        m.section("The input registers.");
        m.assign(&bus.ready, has_room);
        let taken = m.control("taken", &bus.valid & has_room);
        let idle = m.control("idle", !&bus.valid);
        let never = Lanes::new("never", 0, vec![zeros(1); p.lanes]);
        let marks = [
            ("ena", &bus.enable.gate(&bus.valid)),
            ("sop", &bus.start),
            ("eop", &bus.end),
        ];
        let beat = Self {
            data: p.take("data", &bus.data),
            empty: p.take("mty", &bus.empty),
            sideband: bus.sideband.as_ref().map(|port| p.take("sideband", port)),
            marks: Marks::read(
                p,
                marks.map(|(name, port)| p.take(name, port)),
                Restart::Spoils,
            ),
            is_bypass: never.clone(),
            error: never,
            loads: ones(1),
        };
        m.assign(valid, taken | is_gap(p, idle & !&beat.marks.is_open));
        beat
    }

    /// As [`Beat::direct`], with the two streams taking turns packet by packet.
    ///
    /// While the other stream waits, a beat goes on only as far as its first end mark, and the rest
    /// stays for its next turn. The lanes that are left out count as gaps, so the plan copes.
    pub fn merged(p: &Pipe, buses: [&Bus; 2], has_room: &Expr, valid: &Expr) -> Self {
        let m = p.m;
        m.section("The two inputs, which take turns at the ends of packets.");
        let (turn, is_open) = (
            m.state("bypass_turn", zeros(1)),
            m.state("turn_is_open", zeros(1)),
        );
        let names = ["main", "bypass"];
        let full = names.map(|name| m.state(&format!("{name}_full"), zeros(1)));
        let [main, bypass] = [0, 1].map(|side| {
            let has_turn = turn.equals(lit(1, side));
            Holder::new(
                p,
                names[side],
                buses[side],
                [&full[side], &full[1 - side]],
                has_turn & has_room,
            )
        });
        let own = |value: fn(&Holder) -> &Expr| turn.mux(value(&bypass), value(&main));
        let (is_full, other_waits) = (turn.mux(&full[1], &full[0]), turn.mux(&full[0], &full[1]));
        let (enable, end) = (
            m.wire("turn_ena", own(|side| &side.goes)),
            m.wire("turn_eop", own(|side| &side.end)),
        );
        let moves = m.wire("turn_moves", &is_full & has_room);
        let stays_open =
            |lane: usize| enable.bit(lane) & !end.bit(lane) & !enable.above(lane + 1).any();
        m.next_if(
            &is_open,
            &moves & enable.any(),
            any((0..p.lanes).map(stays_open)),
        );
        let yields = &moves & own(|side| &side.has_end) | !&is_open & !enable.any();
        m.next(&turn, &turn ^ (other_waits & yields));
        m.assign(valid, moves | is_gap(p, !is_open & !is_full));

        let lanes = |name: &str, vector: &Expr| p.register(&Lanes::split(name, 0, vector, p.lanes));
        let either = |name: &str, port: fn(&Bus) -> Option<&Expr>| {
            let held = |side: &Holder, bus| {
                Some(p.take_if(&format!("{}_{name}", side.name), &side.ready, port(bus)?))
            };
            let (main, bypass) = (held(&main, buses[0]), held(&bypass, buses[1])?);
            Some(p.reg(name, 0, |lane| {
                let main = main
                    .as_ref()
                    .map_or(zeros(bypass.width()), |main| lane.get(main));
                turn.mux(lane.get(&bypass).resize(main.width()), main)
            }))
        };
        let both = |name: &str, port| either(name, port).expect("a port of the bypass");
        let marks = [
            lanes("ena", &enable),
            both("sop", |bus| Some(&bus.start)),
            lanes("eop", &end),
        ];
        Self {
            data: both("data", |bus| Some(&bus.data)),
            empty: both("mty", |bus| Some(&bus.empty)),
            sideband: either("sideband", |bus| bus.sideband.as_ref()),
            error: both("err", |bus| bus.error.as_ref()),
            is_bypass: lanes("is_bypass", &turn.repeat(p.lanes)),
            marks: Marks::read(p, marks, Restart::Spoils),
            loads: main.ready,
        }
    }
}

/// The register that holds one stream's beat until all of it has gone on.
struct Holder {
    name: &'static str,
    ready: Expr,
    /// The lanes that go on if it has the turn.
    goes: Expr,
    end: Expr,
    has_end: Expr,
}

impl Holder {
    fn new(
        p: &Pipe,
        name: &'static str,
        bus: &Bus,
        [is_full, other_waits]: [&Expr; 2],
        may_go: Expr,
    ) -> Self {
        let m = p.m;
        let (left, has_end) = (
            m.state(&format!("{name}_left"), zeros(p.lanes)),
            m.later_reg(&format!("{name}_has_end"), 1),
        );
        let ready = m.wire(
            &format!("{name}_ready"),
            !is_full | &may_go & !(&has_end & other_waits),
        );
        m.assign(&bus.ready, &ready);
        let end = p.take_if(&format!("{name}_eop"), &ready, &bus.end).joined();
        let no_end_below =
            |lane: usize| all((0..lane).map(|below| !(left.bit(below) & end.bit(below))));
        let front = m.wire(
            &format!("{name}_front"),
            concat((0..p.lanes).map(no_end_below)),
        );
        let rest = m.wire(&format!("{name}_rest"), &left & !&front);
        let changes = &ready | may_go;
        m.next_if(
            &left,
            &changes,
            ready.mux(bus.enable.gate(&bus.valid), &rest),
        );
        m.next_if(
            &has_end,
            &changes,
            ready.mux((&bus.enable & &bus.end).any(), (&rest & &end).any()),
        );
        m.next_if(is_full, changes, ready.mux(&bus.valid, rest.any()));
        Self {
            name,
            ready,
            goes: other_waits.mux(&left & front, left),
            end,
            has_end,
        }
    }
}
