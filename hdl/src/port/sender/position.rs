//! Where the beat in stage 1 lies in its message and its packet.

use crate::blocks::axis::Axis;
use crate::protocol::mtu::{MOST_BITS, Mtu};
use crate::rtl::{Bundle, Expr, Module, bundle, concat, ones, zeros};

bundle! {
    pub struct Position {
        pub starts_packet: Expr,
        pub ends_packet: Expr,
        /// With a packet's first beat: it is the message's last packet.
        pub in_last_packet: Expr,
        pub payload_len: Expr,
        /// `tlast` disagrees with the length.
        pub misframed: Expr,
        /// The beat lies past the length.
        pub surplus: Expr,
        /// With the message's first beat.
        pub over_limit: Expr,
    }
}

/// Stage 0: a beat enters when `takes`, and `continues` says that it is not its message's first.
/// `loads` is the enable of the request's registers.
pub fn position(
    m: &Module,
    input: &Axis,
    length: &Expr,
    [takes, continues, loads]: [&Expr; 3],
    mtu: &Mtu,
) -> Position {
    let scope = m.nest(
        "position",
        "Counts a message's beats, and finds where its packets start and end.",
    );
    scope.latency(1);
    let (bits, lane_bits) = (length.width(), input.keep.width().ilog2() as usize);
    // The bytes from this beat on, less one.
    let left = m.later_reg("left", bits);
    let step = continues.mux(
        concat([zeros(lane_bits), ones(bits - lane_bits)]),
        ones(bits),
    );
    m.next_if(&left, takes, continues.mux(&left, length) + step);
    let empty = m.reg_if("empty", loads, length.is(0));
    let beat = m.later_reg("beat", MOST_BITS - lane_bits);
    m.next_if(&beat, takes, beat.plus(1).gate(continues));
    let last = m.reg_if("tlast", takes, &input.last);

    // The high bits are tested a cycle ahead.
    let (most, near) = (1 << MOST_BITS, left.resize(MOST_BITS));
    let is_near = continues.mux(
        left.below(most + input.keep.width()),
        length.below(most + 1),
    );
    let is_near = m.reg_if("is_near_the_end", takes, is_near);
    let is_final = m.wire(
        "is_final_beat",
        &empty | &is_near & near.above(lane_bits).is(0),
    );
    let surplus = m.later_reg("tx1_surplus", 1);
    m.next_if(&surplus, takes, continues & (&surplus | &is_final));
    let beats = mtu.mask().above(lane_bits);
    let in_last_packet = m.wire(
        "tx1_in_last_packet",
        &empty | is_near & (&near & !mtu.mask()).is(0),
    );
    let rest = m.wire("rest", near.resize(MOST_BITS + 1).plus(1));
    let position = Position {
        starts_packet: (&beat & &beats).is(0),
        ends_packet: (&beat | !beats).all() | &is_final | &last,
        payload_len: in_last_packet.mux(rest, mtu.bytes()).gate(!&empty),
        in_last_packet,
        misframed: is_final.differs(last),
        surplus,
        over_limit: left.msb() & !empty,
    };
    position.wired(m, "tx1")
}
