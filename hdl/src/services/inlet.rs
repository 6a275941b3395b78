//! From wide beats to the sequencer's bytes.

use super::isa::{Pulse, Source};
use super::sequencer::Orders;
use crate::blocks::axis::Beat;
use crate::rtl::{Expr, Module, Stream, select, zeros};

pub struct Inlet {
    pub is_offered: Expr,
    pub byte: Expr,
    /// More bytes have been read than there are.
    pub is_short: Expr,
}

/// Gives the oldest packet's next byte when `source` is read, and drops the rest at the pulse `done`.
pub fn inlet(
    m: &Module,
    packets: Stream<Beat>,
    orders: &Orders,
    source: Source,
    done: Pulse,
) -> Inlet {
    let (reads, done, beat) = (orders.reads(source), orders.pulse(done), &packets.payload);
    let lane = m.state("lane", zeros(beat.keep.width().ilog2() as usize));
    let [is_over, is_short, drops] =
        ["is_over", "is_short", "drops"].map(|name| m.state(name, zeros(1)));
    let ends_beat = m.wire("ends_beat", &reads & lane.all());
    let is_lacking = &is_over | !select(&lane, &beat.keep.chunks(1));
    m.next_if(&lane, &reads | &done, lane.plus(1).gate(!&done));
    m.next(&is_over, !&done & (&is_over | &ends_beat & &beat.last));
    m.next(&is_short, !&done & (&is_short | &reads & is_lacking));
    m.next(&drops, done | &drops & !&beat.last);
    let inlet = Inlet {
        is_offered: &packets.valid & !&drops,
        byte: m.reg("next_byte", select(&lane, &beat.data.chunks(8))),
        is_short,
    };
    let ready = drops | ends_beat & !&beat.last;
    packets.take(m, ready);
    inlet
}
