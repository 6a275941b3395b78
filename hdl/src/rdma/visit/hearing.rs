//! What a response means for the request at the head. A visit completes one request at most, so a
//! response that reaches further is heard again.

use super::cycles::Cycles;
use super::requester::Requester;
use crate::protocol::reliable::precedes;
use crate::protocol::transport::PSN_BITS;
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
    let is_earlier = v.both(
        "is_before_doom",
        precedes(m, &response.psn, &state.doom.value.psn),
    );
    let two = v.carry(2, "response", response);

    m.section("Cycle 2: against the head.");
    let is_open = m.wire("is_open", &two.present & !is_old & is_sent);
    let case = |name: &str, holds: Expr| v.three(name, &is_open & holds);
    let (is_plain, awaits) = (
        m.wire("is_plain", !&two.dooms & !&expecting.awaits),
        &expecting.awaits,
    );
    let is_due = m.wire("is_due", &two.is_data & &is_at_una);
    let is_right_kind = packet.has_operands.equals(&expecting.is_atomic);
    let for_plain = case("for_plain", is_plain.clone());
    let for_landing = case("for_landing", awaits & &is_due & &is_right_kind);
    let is_wrong_kind = case("is_wrong_kind", awaits & &is_due & !is_right_kind);
    let waits_here = case("waits_here", awaits & &two.is_rnr & &is_at_una);
    let is_beyond = case(
        "is_beyond",
        awaits & !&two.dooms & !is_due & !(&two.is_rnr & &is_at_una),
    );
    let advances = v.three("advances", !&two.is_data & (&two.is_ack | !is_at_una));
    let covers = v.three("covers", !precedes(m, &two.bound, &head.end));
    let is_exact = v.three("is_exact", two.reach.equals(&head.end));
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
    let count = v.three(
        "responses_before",
        (&two.psn - &head.first).resize(PSN_BITS),
    );
    let (is_open, three) = (
        v.three("is_open", is_open.clone()),
        v.carry(3, "response", &two),
    );

    m.section("Cycle 3.");
    let [
        for_plain,
        for_landing,
        is_wrong_kind,
        waits_here,
        is_beyond,
        is_heard,
    ] = [
        for_plain,
        for_landing,
        is_wrong_kind,
        waits_here,
        is_beyond,
        is_open,
    ]
    .map(|case| case & listens);
    let passes = m.wire("passes", &for_plain & &covers);
    let is_within = m.wire("is_within", for_plain & !&covers);
    let suits = m.wire("suits", is_exact.mux(suits_last, suits_other));
    let lands = m.wire("lands", &for_landing & &suits);
    let is_misanswered = m.wire(
        "is_misanswered",
        is_wrong_kind | &is_within & &three.is_data,
    );
    let is_misfit = m.wire("is_misfit", for_landing & !suits);
    let is_refused = m.wire(
        "is_refused",
        &three.is_fatal & (&is_within | &is_beyond & !&covers),
    );
    let (effort, inches) = (&state.effort3, m.wire("inches", &is_within & &advances));
    let heard = Heard {
        reaches_further: &passes & !(&three.is_ack & &is_exact),
        offset: v
            .carry(3, "head_mtu", &expecting.mtu)
            .times(&count, LENGTH_BITS),
        completes: &passes | &lands & is_exact,
        moves: &passes | &lands | &inches,
        una: covers.mux(v.three("head_end", &head.end), &three.reach),
        finds_gap: &is_within & &three.is_gap & (&advances | !&effort.is_rewound)
            | is_beyond & (!&three.is_fatal | covers) & !&effort.is_rewound,
        must_wait: is_within & &three.is_rnr & (advances | !&effort.is_waiting)
            | waits_here & !&effort.is_waiting,
        fails: &is_misanswered | &is_misfit | &is_refused,
        status: Status::of([
            (is_misanswered, Status::BadResponse),
            (is_misfit, Status::Length),
        ]) | three.status.gate(is_refused),
        dooms: &is_heard & &three.dooms & (!&effort.is_doomed | is_earlier),
        fault: three.status.gate(&three.is_ack | &three.dooms),
        psn: three.psn,
        is_heard,
        passes,
        lands,
        overtakes,
    };
    heard.wired(m, "heard")
}
