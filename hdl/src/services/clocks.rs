//! The sequencer's timers, and its source of fresh numbers.

use super::isa::{Output, Pulse, WORD_BITS};
use super::sequencer::Orders;
use crate::rtl::{Expr, Module, concat, lit, zeros};

/// A shift register with these taps has the longest period.
const TAPS: [usize; 4] = [31, 21, 1, 0];

pub struct Clocks {
    pub rings: Expr,
    pub ticks: Expr,
    pub is_fenced: Expr,
    pub noise: Expr,
}

/// Whether the time that `output` was last told has come, until the pulse `stop`.
fn is_due(
    m: &Module,
    name: &str,
    now: &Expr,
    orders: &Orders,
    (output, stop): (Output, Pulse),
) -> Expr {
    let sets = orders.tells(output);
    let time = m.reg_if(name, &sets, &orders.value);
    let runs = m.state(&format!("{name}_runs"), zeros(1));
    let stands = m.wire(&format!("{name}_stands"), &runs & !orders.pulse(stop));
    m.next(&runs, &sets | &stands);
    let since = m.wire(&format!("{name}_since"), now - time);
    m.control(&format!("{name}_is_due"), stands & !sets & !since.msb())
}

/// `given` and `departed` are the serial numbers of the next job at each end of the way out.
pub fn clocks(m: &Module, now: &Expr, [given, departed]: [&Expr; 2], orders: &Orders) -> Clocks {
    let scope = m.nest(
        "clocks",
        "The alarm, the tick of the rates, the fence, and noise.",
    );
    scope.latency(2);
    let fences = orders.pulse(Pulse::Fence);
    let is_fenced = m.state("is_fenced", zeros(1));
    let passes = m.wire(
        "passes",
        &is_fenced & departed.equals(m.reg_if("fence", &fences, given)),
    );
    m.next(&is_fenced, fences | &is_fenced & !&passes);
    let rings = m.state("rings", zeros(1));
    let is_time = &rings | is_due(m, "alarm", now, orders, (Output::Alarm, Pulse::Hush));
    m.next(
        &rings,
        passes | orders.pulse(Pulse::Ring) | is_time & !orders.pulse(Pulse::Hush),
    );

    m.section("The time joins in, so that the numbers differ from one reset to the next.");
    let noise = m.state("noise", lit(WORD_BITS, 0x1b5f_09e7));
    let feedback = concat(TAPS.map(|tap| noise.bit(tap))).parity() ^ now.resize(2).parity();
    m.next(&noise, concat([feedback, noise.resize(WORD_BITS - 1)]));
    Clocks {
        ticks: is_due(m, "tick", now, orders, (Output::Tick, Pulse::StopTicking)),
        rings,
        is_fenced,
        noise,
    }
}
