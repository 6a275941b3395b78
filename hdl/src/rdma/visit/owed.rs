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
    /// In cycle 3, as are the rest.
    pub is_owed: Expr,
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
            v.record("debt", 2, &debt),
            v.record("acknowledgement", 3, &shape),
        );
        Self {
            is_owed: v.three("is_owed", &debt.value.is_owed),
            acknowledgement: record.value.clone(),
            debt,
            record,
        }
    }

    /// Returns that one is still owed.
    pub fn update(self, v: &Cycles, packet: &Packet, changes: &Changes) -> Expr {
        let (m, _scope) = (v.m, v.m.nest("owed", PURPOSE));
        let (judged, request, is_weak) = (
            changes.judged,
            &packet.request,
            v.three("is_weak", &self.debt.value.is_weak),
        );
        let stands = m.wire("stands", &self.is_owed & !changes.sends & !changes.forgets);
        let breaks = m.wire("breaks", changes.breaks & changes.is_reliable);
        let acks = m.wire(
            "acks",
            &judged.accepts
                & changes.is_reliable
                & !&request.is_answered
                & (&request.ack_req | &stands),
        );
        let echoes = m.wire("echoes", &judged.is_echo & (!&stands | &is_weak));
        let naks = [
            (breaks.clone(), Nak::Operation.syndrome()),
            (judged.meets_gap.clone(), Nak::Sequence.syndrome()),
            (judged.is_not_ready.clone(), rnr_nak(changes.min_rnr_timer)),
            (judged.is_invalid.clone(), Nak::Invalid.syndrome()),
            (judged.is_denied.clone(), Nak::Access.syndrome()),
        ];
        let writes = m.wire(
            "writes",
            any(naks.iter().map(|(holds, _)| holds)) | acks | &echoes,
        );
        // An ACK past a Read would look like a lost response.
        let is_latest = &judged.is_echo & !changes.has_later_reply;
        let expected = m.wire(
            "expected_or_last",
            &judged.expected - is_latest.resize(PSN_BITS),
        );
        let next = Acknowledgement {
            syndrome: first_of(naks, ack()),
            psn: first_of(
                [
                    (breaks, changes.broken_psn.clone()),
                    (&judged.meets_gap | is_latest, expected),
                ],
                packet.psn.clone(),
            ),
        };
        let is_covered = &judged.accepts | &judged.repeats & &is_weak;
        let debt = Debt {
            is_owed: m.wire("is_still_owed", &writes | stands & !is_covered),
            is_weak: writes.mux(echoes & changes.has_later_reply, is_weak),
        };
        self.record.write(m, writes, &next);
        self.debt.write(m, changes.is_visit, &debt);
        debt.is_owed
    }
}
