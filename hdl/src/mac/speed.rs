//! The speed of the link, by the PHY's receive clock. That needs no help from the PHY.

use crate::rtl::{Expr, Module, bits_for, lit, zeros};

/// 16 cycles take 128 ns at 1 Gb/s, and 640 at 100 Mb/s.
const LONGEST_NS: usize = 384;

/// `pulse` changes in every 16th cycle of that clock.
pub fn is_gigabit(m: &Module, khz: usize, pulse: &Expr) -> Expr {
    let scope = m.nest(
        "speed",
        "Tells whether the receive clock is that of 1 Gb/s.",
    );
    scope.timing("under a microsecond");
    let longest = (khz * LONGEST_NS).div_ceil(1_000_000);
    let pulse = m.synchronise("pulse", pulse);
    let changes = m.wire("changes", m.reg("last_pulse", &pulse) ^ pulse);
    let age = m.state("age", lit(bits_for(longest), longest));
    let is_late = m.wire("is_late", age.is(longest));
    m.next_if(&age, &changes | !&is_late, age.plus(1).gate(!&changes));
    let is_fast = m.state("is_fast", zeros(1));
    m.next(&is_fast, (changes | &is_fast) & !is_late);
    is_fast
}
