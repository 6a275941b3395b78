//! How long a packet is, and whether its `tkeep` is in order.

use crate::rtl::{Expr, Module, concat, ones, zeros};

/// Counts the beats of a packet from 0. The top bit stays set once the count has overflowed.
pub fn beat_index(m: &Module, name: &str, bits: usize, advance: &Expr, last: &Expr) -> Expr {
    let index = m.state(name, zeros(bits + 1));
    let next = m.wire(&format!("{name}_next"), index.plus(1));
    m.next_if(
        &index,
        advance,
        concat([next.slice(0, bits), next.msb() | index.msb()]).gate(!last),
    );
    index
}

/// The highest lane of a `tkeep` without holes. Each bit of the count is a parity of lanes.
pub fn top_lane(keep: &Expr) -> Expr {
    let parity = |step: usize| {
        concat(
            (step..keep.width())
                .step_by(step)
                .map(|lane| keep.bit(lane)),
        )
        .parity()
    };
    concat((0..keep.width().ilog2()).map(|bit| parity(1 << bit)))
}

/// Some bit is set if a lane in use lies above one that is not, or a beat before the last is not
/// full. Register the result before reducing it.
pub fn holes(keep: &Expr, last: &Expr) -> Expr {
    let rising = concat([keep.above(1), !last]) & !keep;
    concat(rising.chunks(16).iter().map(Expr::any))
}

/// Whether `fault` held for this beat or an earlier one of its packet.
pub fn sticky(m: &Module, name: &str, advance: &Expr, last: &Expr, fault: Expr) -> Expr {
    let earlier = m.state(&format!("{name}_earlier"), zeros(1));
    let seen = m.wire(name, &earlier | fault);
    m.next_if(&earlier, advance, &seen & !last);
    seen
}

/// One bit for each lane: whether it is below `count`.
pub fn lanes_below(m: &Module, lanes: usize, count: &Expr) -> Expr {
    // In groups of eight, so that each lane is a function of three shared signals.
    let low_bits = count.width().min(3);
    let above = |name: &str, count: Expr, lanes: usize| {
        m.wire(name, concat((1..=lanes).map(|lane| !count.below(lane))))
    };
    let fine = above("lanes_in_group", count.slice(0, low_bits), 8);
    let coarse = concat([
        ones(1),
        above("full_groups", count.above(low_bits), lanes.div_ceil(8)),
    ]);
    concat((0..lanes.div_ceil(8)).map(|group| {
        coarse
            .bit(group + 1)
            .mux(ones(8), fine.gate(coarse.bit(group)))
    }))
    .resize(lanes)
}
