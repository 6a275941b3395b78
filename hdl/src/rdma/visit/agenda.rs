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

/// `matters` and `chores` are of cycle 2, and `is_head_bad` of cycle 3.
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
    let listens = v.permit("would_listen", &is_sound & !&stray_work & !&stray_receive);
    let is_sound = v.permit("is_sound", is_sound);
    let is_deaf = v.permit("is_deaf", &chores.failed & !&chores.is_restarting);
    Agenda {
        appends_work: v.permit(
            "appends_work",
            &matters.work & !&work.is_stray & !&chores.is_restarting,
        ),
        appends_receive: v.permit(
            "appends_receive",
            &matters.receive & !&receive.is_stray & !&chores.is_restarting,
        ),
        rejects_work: v.permit("would_reject_work", &chores.is_free & &stray_work) & !is_head_bad,
        rejects_receive: v.permit(
            "would_reject_receive",
            &chores.is_free & !stray_work & stray_receive,
        ) & !is_head_bad,
        drops_head: &is_sound & is_head_bad,
        acts: is_sound & !is_head_bad,
        may_pass: &listens & !is_head_bad | is_deaf,
        listens: listens & !is_head_bad,
    }
    .wired(m, "agenda")
}
