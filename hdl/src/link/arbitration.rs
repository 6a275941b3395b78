//! Which data VL goes next: weighted turns within each of two tables, the high one first up to its limit.

use super::packets::lanes_of;
use super::registers::{Entry, Settings};
use crate::rtl::{Expr, Module, any, bundle, concat, lit, one_hot, zeros};

/// VLHighLimit counts in 2 to this power blocks.
const LIMIT_UNIT_BITS: usize = 6;

bundle! {
    /// Who offers a packet. Neither table does if no entry names a VL that is ready.
    pub struct Turn {
        /// A bit for the VL, if there is one.
        pub lanes: Expr,
        pub is_high: Expr,
        pub is_low: Expr,
    }
}

pub struct Contest<'a> {
    /// A bit for each VL that has a packet and its credits.
    pub ready: &'a Expr,
    /// That takes account of the last packet.
    pub is_fresh: &'a Expr,
    /// A packet has been picked in this turn, with so many blocks after its first.
    pub is_picked: &'a Expr,
    pub picked: &'a Turn,
    pub more_blocks: &'a Expr,
}

/// Of the `flags`, the first that follows the one bit of `last`, in a circle.
fn next_after(last: &Expr, flags: &Expr) -> Expr {
    let count = flags.width();
    let follows = |own: usize| {
        let places = (1..=count).map(|back| (own + count - back) % count);
        let open = places.rev().fold(zeros(1), |further, place| {
            last.bit(place) | !flags.bit(place) & further
        });
        flags.bit(own) & open
    };
    concat((0..count).map(follows))
}

/// Whether some entry has a packet, and the VL of the present one if that does.
fn table(m: &Module, name: &str, entries: &[Entry], it: &Contest, spends: Expr) -> (Expr, Expr) {
    m.section(&format!("The {name} table."));
    let named = |part: &str| format!("{name}_{part}");
    let lanes = it.ready.width();
    let names = |entry: &Entry| lanes_of(&entry.vl, lanes).gate(entry.weight.any());
    let names = Vec::from_iter(
        entries
            .iter()
            .map(|it| m.control(&named("names"), names(it))),
    );
    let eligible = concat(names.iter().map(|names| (names & it.ready).any()));
    let eligible = m.wire(&named("eligible"), eligible);
    let listed = names.iter().fold(zeros(lanes), |all, names| all | names);
    let has_any = (m.control(&named("listed"), listed) & it.ready).any();
    let has_any = m.wire(&named("has_any"), has_any);
    let place = m.state(
        &named("place"),
        lit(entries.len(), 1 << (entries.len() - 1)),
    );
    let lane = m.state(&named("lane"), zeros(lanes));
    // One less than the blocks that are left of the turn, so that its sign says it is over.
    let left = m.state(&named("left"), !zeros(entries[0].weight.width() + 1));
    let loads = m.state(&named("loads"), zeros(1));
    let offers = (&lane & it.ready).gate(!left.msb() & !&loads);
    let offers = m.wire(&named("offers"), offers);
    let moves = it.is_fresh & eligible.any() & !offers.any() & !&loads;
    let moves = m.wire(&named("moves"), moves);
    m.next(&loads, &moves);
    m.next_if(&place, moves, next_after(&place, &eligible));
    let at =
        |values: Vec<Expr>| one_hot(values[0].width(), place.chunks(1).into_iter().zip(values));
    m.next_if(&lane, &loads, at(names));
    let weight = at(entries.iter().map(|it| it.weight.clone()).collect());
    let width = left.width();
    let spent = it.more_blocks.resize(width).gate(!&loads);
    m.next_if(
        &left,
        &loads | spends,
        loads.mux(weight.resize(width), &left) + !spent,
    );
    (m.wire(&named("wants"), &has_any | offers.any()), offers)
}

pub fn arbitrate(m: &Module, settings: &Settings, it: &Contest) -> Turn {
    let Some([high, low]) = &settings.tables else {
        return Turn {
            lanes: it.ready.clone(),
            is_high: zeros(1),
            is_low: zeros(1),
        };
    };
    let scope = m.nest("arbitration", "Gives the data VLs their turns.");
    scope.timing("none, and 2 cycles to move to another entry");
    let is_high = m.wire("high_is_picked", it.is_picked & &it.picked.is_high);
    let is_low = m.wire("low_is_picked", it.is_picked & &it.picked.is_low);
    let (high_wants, high_offers) = table(m, "high", high, it, is_high.clone());
    let (low_wants, low_offers) = table(m, "low", low, it, is_low.clone());

    m.section("The limit of high priority.");
    let limit = &settings.control.high_limit;
    let sent = m.state("high_sent", zeros(limit.width() + LIMIT_UNIT_BITS + 1));
    m.next_if(
        &sent,
        &is_low | is_high & !sent.msb(),
        (&sent - !it.more_blocks.resize(sent.width())).gate(!is_low),
    );
    let units = sent.above(LIMIT_UNIT_BITS);
    let is_spent = sent.any() & !units.less(limit.resize(units.width())) & !limit.all();
    let is_spent = m.control("high_is_spent", is_spent);

    m.section("VLs that no table names take turns when nothing else waits.");
    let last = m.state("last_lane", lit(it.ready.width(), 1));
    m.next_if(&last, it.is_picked, &it.picked.lanes);
    let is_high = m.wire("is_high", &high_wants & !(is_spent & &low_wants));
    let is_low = m.wire("is_low", &low_wants & !&is_high);
    let offers = [
        (is_high.clone(), high_offers),
        (is_low.clone(), low_offers),
        (!any([high_wants, low_wants]), next_after(&last, it.ready)),
    ];
    Turn {
        lanes: m.wire("turn", one_hot(it.ready.width(), offers)),
        is_high,
        is_low,
    }
}
