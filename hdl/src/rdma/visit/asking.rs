//! The next packet of the work request at the cursor, and whether it may go.

use super::cycles::Cycles;
use super::requester::Requester;
use crate::protocol::mtu::Mtu;
use crate::protocol::reliable::precedes;
use crate::rdma::engine::PAYLOAD_BITS;
use crate::rdma::settings::Settings;
use crate::rtl::{Expr, all, bundle, concat};

/// The smallest window is 2 to this power packets.
const LEAST_WINDOW_BITS: usize = 5;
/// A PSN whose low bits are all ones has AckReq, so that any window holds two such.
const ACK_REQ_BITS: usize = LEAST_WINDOW_BITS - 1;

bundle! {
    /// All of cycle 3.
    pub struct Ask {
        /// Nothing in the QP holds it back.
        pub is_ready: Expr,
        pub slot: Expr,
        pub psn: Expr,
        pub following: Expr,
        /// It is sent for the first time.
        pub is_new: Expr,
        pub count: Expr,
        pub mtu: Mtu,
        pub length: Expr,
        pub is_first: Expr,
        pub is_last: Expr,
        pub ack_req: Expr,
        pub is_read: Expr,
        pub awaits: Expr,
    }
}

/// `settings` and `is_reliable` are of cycle 2.
pub fn ask(v: &Cycles, state: &Requester, settings: &Settings, is_reliable: &Expr) -> Ask {
    let m = v.m;
    let scope = m.nest("asking", "Prepares the next request packet.");
    scope.latency(2);
    let (psn, effort, range, asking) = (
        &state.psn.value,
        &state.effort2,
        &state.cursor_range,
        &state.asking,
    );

    m.section("Cycle 1.");
    let (open, following) = (
        v.two("open_psns", psn - &state.una.value),
        v.two("following", psn.plus(1)),
    );
    let is_new = v.two("is_new", psn.equals(&state.high.value));
    let is_before_doom = v.two("sends_before_doom", precedes(m, psn, &state.doom.value.psn));
    let psn = v.two("psn", psn);

    m.section("Cycle 2.");
    let excess = open.above(LEAST_WINDOW_BITS);
    let outside = concat((0..excess.width()).map(|bit| settings.window.below(bit + 1)));
    let has_credit = effort.open_reads.less(&settings.max_rd_atomic) | effort.open_reads.is(0);
    let is_ready = all([
        state.cursor.at[1].is_valid.clone(),
        !&asking.is_refused & !&effort.is_waiting,
        !&effort.is_doomed | is_before_doom,
        !is_reliable | !(excess & outside).any(),
        !&asking.fence | effort.open_reads.is(0),
        !&asking.awaits | has_credit & (!&asking.is_huge | &state.is_at_head),
    ]);
    let is_last = m.wire("is_last", &asking.awaits | following.equals(&range.end));
    let ask = Ask {
        slot: state.cursor.at[1].slot.clone(),
        following: asking.is_read.mux(&range.end, following),
        count: &psn - &range.first,
        mtu: asking.mtu.clone(),
        length: is_last.mux(&asking.tail, asking.mtu.bytes().resize(PAYLOAD_BITS)),
        is_first: &asking.awaits | psn.equals(&range.first),
        ack_req: is_reliable & (&is_last | psn.resize(ACK_REQ_BITS).all()),
        is_read: asking.is_read.clone(),
        awaits: asking.awaits.clone(),
        is_ready,
        psn,
        is_new,
        is_last,
    };
    v.carry(3, "ask", &ask)
}
