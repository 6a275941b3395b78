//! The state of a QP's requester, and what the slots of its work requests hold for it.
//!
//! `una` is the first PSN that is not acknowledged, and lies in the request at the list's head. `psn` is the
//! next to send, and lies in the request at the cursor. `high` is the first that has never been sent.

use super::cycles::{Cycles, Record};
use super::list::{List, Walker};
use crate::protocol::transport::PSN_BITS;
use crate::rdma::engine::Entries;
use crate::rdma::post::{Asking, Expecting, Work};
use crate::rdma::registers::{OPEN_READ_BITS, RETRY_BITS};
use crate::rdma::verbs::STATUS_BITS;
use crate::rtl::{Expr, bundle, zeros};

bundle! {
    /// The PSNs of a request.
    pub struct Range {
        pub first: Expr,
        /// The one after its last.
        pub end: Expr,
    }
}

bundle! {
    pub struct Effort {
        /// It has gone back, and takes no further NAK until there is progress or a timeout.
        pub is_rewound: Expr,
        /// It sits out an RNR wait.
        pub is_waiting: Expr,
        /// An AckReq has left since the timer was started.
        pub has_asked: Expr,
        pub is_doomed: Expr,
        pub retries: Expr,
        pub rnr_retries: Expr,
        /// Those before the cursor.
        pub open_reads: Expr,

    }
}

bundle! {
    /// The first packet that could not be sent. Its request fails once those before it have completed.
    pub struct Doom {
        pub psn: Expr,
        pub status: Expr,
    }
}

pub struct Requester<'a> {
    pub list: List<'a>,
    pub head: Walker,
    pub cursor: Walker,
    // All of cycle 1.
    pub una: Record<Expr>,
    pub psn: Record<Expr>,
    pub high: Record<Expr>,
    pub effort: Record<Effort>,
    pub doom: Record<Doom>,
    // All of cycle 2.
    pub head_range: Range,
    pub expecting: Expecting,
    pub cursor_range: Range,
    pub asking: Asking,
    /// The cursor is at the head.
    pub is_at_head: Expr,
    pub effort2: Effort,
    /// Of cycle 3.
    pub effort3: Effort,
}

impl<'a> Requester<'a> {
    /// `work` joins the list if `appends`, and `restarts` makes `first_psn` the next to deal out. All are of cycle 3.
    pub fn recall(
        v: &'a Cycles<'a>,
        work: &Work,
        appends: &Expr,
        (restarts, first_psn): (&Expr, &Expr),
    ) -> Self {
        let (m, any_psn) = (v.m, zeros(PSN_BITS));
        let list = List::new(v, "work", &work.ticket.slot);
        let (head, cursor) = (list.walker("head"), list.walker("cursor"));

        m.section("A new request gets its PSNs.");
        let dealt = v.record("dealt", 2, &any_psn);
        let range = Range {
            first: v.three("dealt", &dealt.value),
            end: v.three("new_end", &dealt.value + &work.span),
        };
        dealt.write(m, appends | restarts, &restarts.mux(first_psn, &range.end));
        fn slots<B: Clone>(appends: &Expr, work: &Work, data: &B) -> Entries<B> {
            Entries {
                enable: appends.clone(),
                index: work.ticket.slot.clone(),
                data: data.clone(),
            }
        }
        let (at_head, at_cursor) = (v.read(&head.at[0].slot), v.read(&cursor.at[0].slot));
        let effort = Effort {
            is_rewound: zeros(1),
            is_waiting: zeros(1),
            has_asked: zeros(1),
            is_doomed: zeros(1),
            retries: zeros(RETRY_BITS),
            rnr_retries: zeros(RETRY_BITS),
            open_reads: zeros(OPEN_READ_BITS),
        };
        let effort = v.record("effort", 1, &effort);
        let effort2 = v.carry(2, "", &effort.value);
        let doom = Doom {
            psn: any_psn.clone(),
            status: zeros(STATUS_BITS),
        };
        Self {
            head_range: slots(appends, work, &range).read(m, "c2_head_range", at_head),
            expecting: slots(appends, work, &work.expecting).read(m, "c2_expecting", at_head),
            cursor_range: slots(appends, work, &range).read(m, "c2_cursor_range", at_cursor),
            asking: slots(appends, work, &work.asking).read(m, "c2_asking", at_cursor),
            is_at_head: v.two(
                "is_at_head",
                &cursor.at[0].is_valid & cursor.at[0].slot.equals(&head.at[0].slot),
            ),
            una: v.record("una", 1, &any_psn),
            psn: v.record("psn", 1, &any_psn),
            high: v.record("high", 1, &any_psn),
            doom: v.record("doom", 1, &doom),
            effort3: v.carry(3, "", &effort2),
            effort,
            effort2,
            list,
            head,
            cursor,
        }
    }
}
