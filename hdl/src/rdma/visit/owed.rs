//! The one ACK or NAK that a responder owes. A later one takes its place, and so covers it.

use super::cycles::{Cycles, Record};
use super::responder::Judged;
use crate::protocol::headers::AETH;
use crate::protocol::reliable::{Nak, ack, rnr_nak};
use crate::protocol::transport::PSN_BITS;
use crate::rdma::inbox::Packet;
use crate::rtl::{Expr, any, bundle, first_of, zeros};

const PURPOSE: &str = "Keeps the ACK or NAK that is to be sent.";

bundle! {
    struct Debt {
        is_owed: Expr,
        /// It answers a duplicate with the duplicate's own PSN, so anything else is better.
        is_weak: Expr,
    }
}

bundle! {
    pub struct Acknowledgement {
        pub syndrome: Expr,
        pub psn: Expr,
    }
}

pub struct Owed {
    debt: Record<Debt>,
    record: Record<Acknowledgement>,
    /// In cycle 2.
    pub is_owed: Expr,
    /// In cycle 3.
    pub acknowledgement: Acknowledgement,
}

/// All of cycle 3.
pub struct Changes<'a> {
    pub is_visit: &'a Expr,
    pub is_reliable: &'a Expr,
    pub judged: &'a Judged,
    /// A Read or an atomic has come after the packet.
    pub has_later_reply: &'a Expr,
    pub min_rnr_timer: &'a Expr,
    /// Memory has failed the request with this PSN.
    pub breaks: &'a Expr,
    pub broken_psn: &'a Expr,
    pub sends: &'a Expr,
    pub forgets: &'a Expr,
}

impl Owed {
    pub fn recall(v: &Cycles) -> Self {
        let scope = v.m.nest("owed", PURPOSE);
        scope.latency(2);
        let debt = Debt {
            is_owed: zeros(1),
            is_weak: zeros(1),
        };
        let shape = Acknowledgement {
            syndrome: AETH.syndrome.constant(0),
            psn: zeros(PSN_BITS),
        };
        let (debt, record) = (
            v.late_record("debt", 2, &debt, false),
            v.late_record("acknowledgement", 3, &shape, false),
        );
        Self {
            is_owed: debt.value.is_owed.clone(),
            acknowledgement: record.value.clone(),
            debt,
            record,
        }
    }

    /// Returns, in cycle 4, that one may still be owed.
    pub fn update(self, v: &Cycles, packet: &Packet, changes: &Changes) -> Expr {
        let (m, _scope) = (v.m, v.m.nest("owed", PURPOSE));
        let (judged, request) = (&v.carry(4, "judged", changes.judged), &packet.request);
        let is_weak = v.four("is_weak", v.three("is_weak", &self.debt.value.is_weak));
        let stands = v.three("is_owed", &self.is_owed) & !changes.sends & !changes.forgets;
        let (stands, has_later_reply) = (
            v.four("stands", stands),
            v.four("has_later_reply", changes.has_later_reply),
        );
        let breaks = v.four("nak_for_memory", changes.breaks & changes.is_reliable);
        let may_ack = v.four("may_ack", changes.is_reliable & !&request.is_answered);
        let acks = m.wire(
            "acks",
            &judged.accepts & may_ack & (v.four("ack_req", &request.ack_req) | &stands),
        );
        let echoes = m.wire("echoes", &judged.is_echo & (!&stands | &is_weak));
        let naks = [
            (breaks.clone(), Nak::Operation.syndrome()),
            (judged.meets_gap.clone(), Nak::Sequence.syndrome()),
            (
                judged.is_not_ready.clone(),
                rnr_nak(&v.four("min_rnr_timer", changes.min_rnr_timer)),
            ),
            (judged.is_invalid.clone(), Nak::Invalid.syndrome()),
            (judged.is_denied.clone(), Nak::Access.syndrome()),
        ];
        let writes = m.wire(
            "writes",
            any(naks.iter().map(|(holds, _)| holds)) | acks | &echoes,
        );
        // An ACK past a Read would look like a lost response.
        let is_latest = &judged.is_echo & !&has_later_reply;
        let expected = m.wire(
            "expected_or_last",
            &judged.expected - is_latest.resize(PSN_BITS),
        );
        let next = Acknowledgement {
            syndrome: first_of(naks, ack()),
            psn: first_of(
                [
                    (breaks, v.four("broken_psn", changes.broken_psn)),
                    (&judged.meets_gap | is_latest, expected),
                ],
                v.four("pending_psn", &packet.psn),
            ),
        };
        let is_covered = &judged.accepts | &judged.repeats & &is_weak;
        let debt = Debt {
            is_owed: m.wire("is_still_owed", &writes | &stands & !is_covered),
            is_weak: writes.mux(echoes & has_later_reply, is_weak),
        };
        self.record.write(m, writes, &next);
        self.debt
            .write(m, v.event("is_visit", changes.is_visit), &debt);
        // A QP that fails gets its turn anyway.
        let now = changes.judged;
        v.four(
            "may_owe",
            any([
                &now.meets_gap,
                &now.is_not_ready,
                &now.is_echo,
                &(&now.accepts & changes.is_reliable & !&request.is_answered & &request.ack_req),
            ]),
        ) | stands
    }
}
