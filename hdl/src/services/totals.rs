//! The counters of 64 bits.

use super::registers::TOTALS;
use crate::blocks::lite::WORD_BITS;
use crate::port::counters::{Received, Transmitted};
use crate::rtl::{Expr, Module, zeros};

/// The halves of each, under the names of their registers. Each of `clears` clears one counter.
pub fn totals(
    m: &Module,
    (sent, received): (&Transmitted, &Received),
    clears: &[Expr],
) -> Vec<(&'static str, Expr)> {
    let scope = m.nest("totals", "The counters of PortCountersExtended.");
    scope.latency(3);
    let steps = [
        &sent.port_xmit_data,
        &received.port_rcv_data,
        &sent.port_xmit_pkts,
        &received.port_rcv_pkts,
    ];
    let mut halves = Vec::new();
    for ((names, step), clears) in TOTALS.into_iter().zip(steps).zip(clears) {
        let named = |part: &str| format!("{}_{part}", names[0]);
        let [high, low] = names.map(|name| m.later_reg(name, WORD_BITS));
        let clear = m.state(&named("clear"), !zeros(1));
        m.next(&clear, clears);
        let step = m.control(&named("step"), step).resize(WORD_BITS + 1);
        let sum = m.wire(&named("sum"), low.resize(WORD_BITS + 1) + step);
        m.next(&low, sum.resize(WORD_BITS).gate(!&clear));
        let carries = m.reg(&named("carries"), sum.msb() & !&clear);
        m.next_if(&high, &clear | carries, high.plus(1).gate(!&clear));
        halves.extend(names.into_iter().zip([high, low]));
    }
    halves
}
