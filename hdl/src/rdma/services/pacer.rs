//! Holds each QP to its rate. A packet adds to the QP's debt, and time pays it off at each visit.

use crate::blocks::ram::At;
use crate::rdma::engine::Engine;
use crate::rdma::visit::Glimpse;
use crate::rtl::{Expr, Module, bundle, concat, ones, zeros};
use crate::services::isa::Output;
use crate::services::registers::{BLOCK_BITS, RATE_BITS};
use crate::services::sequencer::Orders;

/// Of the cycles between two visits. A QP that waits is visited much sooner, and one that is idle
/// only loses credit.
const CLOCK_BITS: usize = 10;
/// A packet counts in blocks of 2 to this power bytes.
const BLOCK_BYTE_BITS: usize = 6;
/// A QP waits while it owes 2 to this power bytes.
const AHEAD_BITS: usize = 12;
/// It may come to owe a few of the largest packets more.
const DEBT_BITS: usize = AHEAD_BITS + 3;

bundle! {
    /// The registers of the addressed QP.
    pub struct Paced {
        pub rate: Expr,
        pub sent: Expr,
    }
}

/// `rate` times `cycles`, four cycles later.
fn product(m: &Module, rate: &Expr, cycles: &Expr) -> Expr {
    let sum = |name: &str, terms: &[Expr], step: usize| {
        let width = terms[0].width() + step * terms.len();
        let placed =
            |(i, term): (usize, &Expr)| concat([zeros(step * i), term.clone()]).resize(width);
        m.reg(
            name,
            terms
                .iter()
                .enumerate()
                .map(placed)
                .reduce(|sum, term| sum + term)
                .expect("a term"),
        )
    };
    let terms = Vec::from_iter(cycles.chunks(1).into_iter().map(|bit| rate.gate(bit)));
    let pairs = Vec::from_iter(terms.chunks(2).map(|pair| sum("pair", pair, 1)));
    let fours = Vec::from_iter(pairs.chunks(2).map(|pairs| sum("four", pairs, 2)));
    let low = sum("eight", &fours[..2], 4);
    let high = concat([zeros(8), m.reg("rest", &fours[2])]);
    m.reg("credit", low.resize(high.width()) + high)
        .resize(rate.width() + cycles.width())
}

/// Returns whether the QP in cycle 2 is ahead of its rate. Stage 1 here is the visit's cycle 4.
pub fn pacer(engine: &Engine, visit: &Glimpse, orders: &Orders) -> (Expr, Paced) {
    const LAST: usize = 7;
    let (m, always) = (engine.m, &ones(1));
    let scope = m.nest("pacer", "Holds each QP to its rate.");
    scope.latency(LAST);
    let qp = |stage: usize| m.delay("paced_qp", &visit.qp[3], stage);
    let is_live = |stage: usize| m.delay_control("is_live", &visit.is_live, stage);
    // A record that is read in one stage, and written in the next.
    let record = |name: &str, stage: usize, next: &Expr| {
        let entries = engine.wiped(&is_live(stage), &qp(stage), next);
        (
            entries.read(m, name, At::new(always, &qp(stage - 1))),
            entries,
        )
    };

    m.section("Stage 1: the time since the last visit, and the packet's size.");
    let rates = engine.wiped(
        &orders.tells(Output::Rate),
        &orders.qp,
        &orders.value.resize(RATE_BITS),
    );
    let rate = m.reg("rate2", rates.read(m, "rate", At::new(always, &qp(0))));
    let now = m.state("now", zeros(CLOCK_BITS));
    m.next(&now, now.plus(1));
    let elapsed = m.reg("elapsed", &now - record("visited", 1, &now).0);
    let length = m.wire("length", visit.length.above(BLOCK_BYTE_BITS));
    let blocks = m.reg("blocks", length.plus(1).gate(m.reg("sends", &visit.sends)));
    let total = m.later_wire("total", BLOCK_BITS);
    let (sent, totals) = record("sent", 2, &total);
    m.assign(&total, sent + blocks.resize(BLOCK_BITS));

    m.section("Stages 2 to 6: what that time has paid, in 65536ths of a beat.");
    let byte_bits = RATE_BITS - engine.lane_bits();
    let width = (byte_bits + DEBT_BITS).max(RATE_BITS + CLOCK_BITS) + 1;
    let credit = product(m, &rate, &elapsed);
    let cost = concat([
        zeros(byte_bits + BLOCK_BYTE_BITS),
        m.delay("blocks", blocks, 4),
    ]);
    let change = m.wire("change", cost.resize(width) - credit.resize(width));
    let is_limited = m.delay("is_limited", rate.any(), LAST - 2);
    let owed = m.later_wire("owed", width - 1);
    let debts = engine.wiped(&is_live(LAST), &qp(LAST), &owed);
    let debt = debts.read(m, "debt", At::new(always, &qp(LAST - 2)));
    let balance = m.reg("balance", debt.resize(width) + change);

    m.section("Stage 7: the new debt.");
    m.assign(
        &owed,
        balance.resize(width - 1).gate(is_limited & !balance.msb()),
    );
    let is_early = owed.above(byte_bits + AHEAD_BITS).any();
    let is_early = engine.wiped(&is_live(LAST), &qp(LAST), &is_early);
    let addressed = At::new(always, &engine.sweep);
    let paced = Paced {
        rate: rates.read(m, "addressed_rate", addressed),
        sent: totals.read(m, "addressed_sent", addressed),
    };
    let is_early = is_early.read(m, "c1_is_early", At::new(always, &visit.qp[0]));
    (m.reg("c2_is_early", is_early), paced)
}
