//! What a response means for the request at the head. A visit completes one request at most, so a
//! response that reaches further is heard again.

use super::cycles::Cycles;
use super::requester::Requester;
use crate::protocol::reliable::precedes;

use crate::rdma::engine::{LENGTH_BITS, PAYLOAD_BITS};
use crate::rdma::inbox::{Packet, Response};
use crate::rdma::verbs::Status;
use crate::rtl::{Bundle, Expr, bundle};

bundle! {
    /// All of cycle 3.
    pub struct Heard {
        /// A response for an open PSN is being dealt with.
        pub is_heard: Expr,
        /// It acknowledges the whole head.
        pub passes: Expr,
        /// It must be heard again.
        pub reaches_further: Expr,
        /// Its data is for the head's buffer, at `offset`.
        pub lands: Expr,
        pub offset: Expr,
        pub completes: Expr,
        /// There is progress, up to `una`.
        pub moves: Expr,
        pub una: Expr,
        /// The progress passes the next PSN to send.
        pub overtakes: Expr,
        /// A NAK, spoken or implied, that calls for a resend.
        pub finds_gap: Expr,
        pub must_wait: Expr,
        pub fails: Expr,
        pub status: Expr,
        pub dooms: Expr,
        /// What a notice says of the packet that it is about.
        pub psn: Expr,
        pub fault: Expr,
    }
}

bundle! {
    /// What a response comes to, if the visit listens.
    struct Cases {
        is_open: Expr,
        passes: Expr,
        reaches_further: Expr,
        /// It acknowledges a part of the head.
        inches: Expr,
        /// It is the data for which the head waits, if its length is right.
        is_due: Expr,
        is_misanswered: Expr,
        is_refused: Expr,
        finds_gap: Expr,
        must_wait: Expr,
        dooms: Expr,
    }
}

/// `response` is of cycle 1, and `listens` of cycle 3. `packet` counts only if the response has data.
pub fn hear(
    v: &Cycles,
    state: &Requester,
    response: &Response,
    packet: &Packet,
    listens: &Expr,
) -> Heard {
    let m = v.m;
    let scope = m.nest("hearing", "Applies a response to the oldest work request.");
    scope.latency(2);
    let (una, head, expecting) = (&state.una.value, &state.head_range, &state.expecting);

    m.section("Cycle 1: the response against the open PSNs.");
    let is_old = v.two("is_old", precedes(m, &response.psn, una));
    let is_sent = v.two("is_sent", precedes(m, &response.psn, &state.high.value));
    let is_at_una = v.two("is_at_una", response.psn.equals(una));
    let overtakes = v.both("overtakes", precedes(m, &state.psn.value, &response.reach));
    let is_earlier = v.two(
        "is_before_doom",
        precedes(m, &response.psn, &state.doom.value.psn),
    );
    let two = v.carry(2, "response", response);

    m.section("Cycle 2: against the head.");
    let (effort, awaits) = (&state.effort2, &expecting.awaits);
    let is_open = m.wire("is_open", &two.present & !is_old & is_sent);
    let covers = m.wire("covers", !precedes(m, &two.bound, &head.end));
    let is_exact = m.wire("is_exact", two.reach.equals(&head.end));
    let is_plain = m.wire("is_plain", &is_open & !&two.dooms & !awaits);
    let is_due = m.wire("is_due", &is_open & awaits & &two.is_data & &is_at_una);
    let waits_here = m.wire("waits_here", &is_open & awaits & &two.is_rnr & &is_at_una);
    let is_beyond = m.wire(
        "is_beyond",
        &is_open & awaits & !&two.dooms & !(&is_at_una & (&two.is_data | &two.is_rnr)),
    );
    let is_within = m.wire("is_within", &is_plain & !&covers);
    let advances = m.wire("advances", !&two.is_data & (&two.is_ack | !is_at_una));
    let is_right_kind = m.wire(
        "is_right_kind",
        packet.has_operands.equals(&expecting.is_atomic),
    );
    let suits = |name: &str, is_last: Expr, bytes: &Expr| {
        v.three(
            name,
            is_last & !&packet.request.is_malformed & packet.length.equals(bytes),
        )
    };
    let suits_last = suits(
        "suits_last",
        packet.request.is_last.clone(),
        &expecting.tail,
    );
    let suits_other = suits(
        "suits_other",
        !&packet.request.is_last,
        &expecting.mtu.bytes().resize(PAYLOAD_BITS),
    );
    let cases = Cases {
        reaches_further: &is_plain & &covers & !(&two.is_ack & &is_exact),
        passes: is_plain & &covers,
        inches: &is_within & &advances,
        is_due: &is_due & &is_right_kind,
        is_misanswered: is_due & !is_right_kind | &is_within & &two.is_data,
        is_refused: &two.is_fatal & (&is_within | &is_beyond & !&covers),
        finds_gap: &is_within & &two.is_gap & (&advances | !&effort.is_rewound)
            | is_beyond & (!&two.is_fatal | &covers) & !&effort.is_rewound,
        must_wait: is_within & &two.is_rnr & (advances | !&effort.is_waiting)
            | waits_here & !&effort.is_waiting,
        dooms: &is_open & &two.dooms & (!&effort.is_doomed | is_earlier),
        is_open,
    };
    let count = v.three("responses_before", &two.psn - &head.first);
    let (is_exact, three) = (v.three("is_exact", is_exact), v.carry(3, "response", &two));

    m.section("Cycle 3.");
    let cases = v
        .carry(3, "", &cases)
        .each("", |label, case| m.wire(&label.name, case & listens));
    let suits = m.wire("suits", is_exact.mux(suits_last, suits_other));
    let lands = m.wire("lands", &cases.is_due & &suits);
    let is_misfit = m.wire("is_misfit", cases.is_due & !suits);
    let misfits = [
        (cases.is_misanswered.clone(), Status::BadResponse),
        (is_misfit.clone(), Status::Length),
    ];
    let heard = Heard {
        reaches_further: cases.reaches_further,
        offset: v
            .carry(3, "head_mtu", &expecting.mtu)
            .times(&count, LENGTH_BITS),
        completes: &cases.passes | &lands & is_exact,
        moves: &cases.passes | &lands | cases.inches,
        una: v
            .three("covers", covers)
            .mux(v.three("head_end", &head.end), &three.reach),
        fails: cases.is_misanswered | is_misfit | &cases.is_refused,
        status: Status::of(misfits) | three.status.gate(cases.is_refused),
        fault: three.status.gate(&three.is_ack | &three.dooms),
        psn: three.psn,
        is_heard: cases.is_open,
        passes: cases.passes,
        finds_gap: cases.finds_gap,
        must_wait: cases.must_wait,
        dooms: cases.dooms,
        lands,
        overtakes,
    };
    heard.wired(m, "heard")
}
