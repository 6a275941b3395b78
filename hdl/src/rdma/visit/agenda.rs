//! Which of a visit's matters it can attend to. A decision has room for one completion, so a chore
//! goes before a stray request, and that before a packet or a notice.

use super::choose::Matters;
use super::cycles::Cycles;
use super::life::Chores;
use crate::rdma::post::Ticket;
use crate::rtl::{Bundle, Expr, bundle};

bundle! {
    /// All of cycle 3.
    pub struct Agenda {
        pub appends_work: Expr,
        pub appends_receive: Expr,
        /// A request for no QP completes at once.
        pub rejects_work: Expr,
        pub rejects_receive: Expr,
        /// The oldest work request can never succeed, and ends now.
        pub drops_head: Expr,
        /// The QP is sound, and has no chore.
        pub acts: Expr,
        /// A packet or a notice takes effect.
        pub listens: Expr,
        /// It may leave its queue: it has been listened to, or its QP has failed.
        pub may_pass: Expr,
    }
}

/// From what cycle 2 knows.
pub fn agenda(
    v: &Cycles,
    matters: &Matters,
    chores: &Chores,
    [work, receive]: [&Ticket; 2],
    is_head_bad: &Expr,
) -> Agenda {
    let m = v.m;
    let (stray_work, stray_receive) = (
        &matters.work & &work.is_stray,
        &matters.receive & &receive.is_stray,
    );
    let is_sound = m.wire("is_sound", &chores.is_free & !&chores.failed);
    let acts = m.wire("acts", &is_sound & !is_head_bad);
    let listens = m.wire("listens", &acts & !&stray_work & !&stray_receive);
    let may_reject = m.wire("may_reject", &chores.is_free & !is_head_bad);
    Agenda {
        appends_work: &matters.work & !&work.is_stray & !&chores.is_restarting,
        appends_receive: &matters.receive & !&receive.is_stray & !&chores.is_restarting,
        rejects_work: &may_reject & &stray_work,
        rejects_receive: may_reject & !stray_work & stray_receive,
        drops_head: is_sound & is_head_bad,
        may_pass: &listens | &chores.failed & !&chores.is_restarting,
        acts,
        listens,
    }
    .each("", |label, item| v.permit(&label.name, item))
}
