//! From RGMII to beats. Each carrier gives one last piece, which says what became of it.

use super::fcs;
use crate::blocks::axis::{Beat, FrameBeat, Frames};
use crate::blocks::crossing::crossing;
use crate::blocks::extent::lanes_below;
use crate::rtl::{
    Bundle, Domain, Expr, Module, Part, Stream, all, any, bundle, concat, lit, ones, zeros,
};

pub const PART: Part = Part {
    name: "receiver",
    purpose: "On the PHY's clock: finds frames, checks their FCS, and gathers their bytes.",
};
const SFD: usize = 0xd5;
/// A shorter carrier holds no byte of data, and is ignored. That bounds the rate of pieces.
const LEAST_CARRIER: usize = 2 + fcs::BYTES;
/// The cycles from the end of a carrier to its verdict.
const JUDGING: usize = 2;

pub struct Pins {
    pub data: Expr,
    pub control: Expr,
}

bundle! {
    pub struct Piece {
        data: Expr,
        top_lane: Expr,
        is_first: Expr,
        is_last: Expr,
        /// The carrier ended with no data at all.
        is_empty: Expr,
        has_phy_error: Expr,
        is_runt: Expr,
        has_bad_fcs: Expr,
    }
}

bundle! {
    pub struct Arrivals {
        /// High for a cycle: a good frame has come.
        good: Expr,
        /// The same for a frame in which the PHY has signalled an error.
        phy_error: Expr,
        /// For any other of under 64 bytes, or with no start delimiter.
        runt: Expr,
        /// For any other with a wrong FCS.
        bad_fcs: Expr,
    }
}

pub struct Received {
    pub pieces: Stream<Piece>,
    /// What the PHY says of its link between frames.
    pub link: Expr,
    /// It changes in every 16th cycle.
    pub pulse: Expr,
}

/// A control register of this clock, which has no reset.
fn flag(m: &Module, name: &str, next: impl Into<Expr>) -> Expr {
    m.initialised_reg_if(name, ones(1), next.into())
}

/// `value` now, and in each of the `cycles` before.
fn history(m: &Module, name: &str, value: &Expr, cycles: usize) -> Vec<Expr> {
    let mut past = vec![value.clone()];
    (1..=cycles).for_each(|n| past.push(flag(m, &format!("{name}_d{n}"), &past[n - 1])));
    past
}

pub fn receiver(m: &Module, width: usize, pins: &Pins, core: &Domain) -> Received {
    let scope = m.enter(PART);
    scope.timing("about 12 cycles from the last byte of a piece, and 2 of the core's");
    m.section("The carrier. A frame's bytes follow the start delimiter.");
    let byte = m.reg("rxd", &pins.data);
    let carrier = flag(m, "rx_dv", pins.control.bit(0));
    let error = flag(m, "rx_er", pins.control.parity());
    let carried = history(m, "rx_dv", &carrier, LEAST_CARRIER);
    let is_sfd = m.reg("is_sfd", byte.is(SFD));
    let takes = m.later_initialised("takes", 1);
    m.next(&takes, &carrier & &carried[1] & (&takes | is_sfd));
    let ends = flag(m, "ends", !&carrier & all(&carried[1..]));
    let has_error = m.later_initialised("has_error", 1);
    m.next(&has_error, &carried[1] & &has_error | &carrier & &error);
    let link = m.initialised_reg_if("link", !&carrier & !error, byte.bit(0));
    let byte = m.reg("octet", byte);

    m.section("The verdict.");
    let crc = m.later_reg("crc", 8 * fcs::BYTES);
    let next = fcs::step(m, &crc, crc.byte(0) ^ &byte, zeros(8));
    m.next(&crc, takes.mux(next, ones(crc.width())));
    let differences = (crc ^ fcs::residue()).chunks(4);
    let differences = m.reg("differences", concat(differences.iter().map(Expr::any)));
    let length = m.later_reg("length", fcs::LEAST_FRAME.ilog2() as usize + 1);
    m.next_if(
        &length,
        !&takes | !length.msb(),
        length.plus(1).gate(&takes),
    );
    let has_bad_fcs = m.reg("has_bad_fcs", differences.any());
    let is_runt = m.delay("is_runt", !length.msb(), JUDGING);
    let has_phy_error = m.delay("has_error", has_error, JUDGING);

    m.section("A byte is data if as many follow it as the FCS has.");
    let is_data = all(history(m, "takes", &takes, fcs::BYTES));
    let is_data = history(m, "is_data", &is_data, JUDGING + 1).swap_remove(JUDGING + 1);
    let ends = history(m, "ends", &ends, JUDGING).swap_remove(JUDGING);
    let byte = m.delay("octet", byte, fcs::BYTES + JUDGING + 1);
    let lanes = width / 8;
    let lane = m.later_initialised("lane", lanes);
    let rotated = concat([lane.msb(), lane.resize(lanes - 1)]);
    m.next(&lane, (&is_data & !&ends).mux(rotated, lit(lanes, 1)));
    let pushes = flag(m, "pushes", &is_data & lane.msb() | &ends);
    let is_last = m.reg("is_last", &ends);
    let is_within = m.later_initialised("is_within", 1);
    m.next_if(&is_within, &pushes, !&is_last);
    let top_bit = |bit: u32| {
        any((0..lanes)
            .filter(|i| i >> bit & 1 == 1)
            .map(|i| lane.bit(i)))
    };
    let piece = Piece {
        data: concat((0..lanes).map(|i| m.reg_if(&format!("lane{i}"), lane.bit(i), &byte))),
        top_lane: m.reg("top_lane", concat((0..lanes.ilog2()).map(top_bit))),
        is_first: !is_within,
        is_last,
        is_empty: m.reg("is_empty", !is_data),
        has_phy_error: m.reg("had_phy_error", has_phy_error),
        is_runt: m.reg("was_runt", is_runt),
        has_bad_fcs: m.reg("had_bad_fcs", has_bad_fcs),
    };

    let cycles = m.later_initialised("cycles", 5);
    m.next(&cycles, cycles.plus(1));
    m.section("To the core's clock.");
    Received {
        pieces: crossing(m, "pieces", &pushes, &piece, core).0,
        link,
        pulse: cycles.msb(),
    }
}

/// On the core's clock.
pub fn deliver(m: &Module, pieces: Stream<Piece>, to: &Frames) -> Arrivals {
    m.section("Frames from the wire. The rest of one that a reset has cut is left out.");
    let is_offered = pieces.valid.clone();
    let piece = pieces.take(m, ones(1));
    let is_aligned = m.control_if("is_aligned", &is_offered & &piece.is_first, ones(1));
    let valid = m.control("has_piece", is_offered & (is_aligned | &piece.is_first));
    let piece = piece.registered(m, "piece", &ones(1));
    let lanes = to.axis.keep.width();
    let keep = concat([ones(1), lanes_below(m, lanes - 1, &piece.top_lane)]);
    let is_bad = m.wire(
        "is_bad",
        &piece.has_phy_error | &piece.is_runt | &piece.has_bad_fcs,
    );
    let offers = m.wire("offers", &valid & !piece.is_empty);
    m.assert(
        "is_never_stalled",
        !&offers | &to.axis.ready,
        "The wire cannot wait.",
    );
    m.assign(&to.axis.valid, offers);
    let beat = FrameBeat {
        beat: Beat {
            data: piece.data,
            keep,
            last: piece.is_last.clone(),
        },
        error: &is_bad & &piece.is_last,
        sideband: None,
    };
    to.beat().connect(m, &beat);
    let ends = m.wire("frame_ends", valid & piece.is_last);
    let is_whole = &ends & !&piece.has_phy_error;
    Arrivals {
        good: &ends & !is_bad,
        phy_error: ends & piece.has_phy_error,
        runt: &is_whole & &piece.is_runt,
        bad_fcs: is_whole & !piece.is_runt & piece.has_bad_fcs,
    }
}
