//! The one packet that a visit sends. When both sides of a QP have one, they take turns.

use super::asking::Ask;
use super::cycles::Cycles;
use super::owed::Acknowledgement;
use super::replies::Reply;
use crate::protocol::mtu::Mtu;
use crate::protocol::reliable::ack;
use crate::rdma::decision::Job;
use crate::rtl::{Expr, zeros};

/// All of cycle 3.
pub struct Candidates<'a> {
    pub ask: &'a Ask,
    pub may_ask: &'a Expr,
    pub reply: &'a Reply,
    pub may_reply: &'a Expr,
    pub acknowledgement: &'a Acknowledgement,
    pub may_acknowledge: &'a Expr,
    pub msn: &'a Expr,
}

pub struct Chosen {
    pub asks: Expr,
    pub replies: Expr,
    pub acknowledges: Expr,
    pub job: Job,
}

pub fn choose(v: &Cycles, of: &Candidates) -> Chosen {
    let (m, &Candidates { ask, reply, .. }) = (v.m, of);
    let scope = m.nest("jobs", "Chooses the packet to send.");
    scope.latency(0);
    let last = v.wiped_record("has_responded", 2, &zeros(1));
    let can_ask = m.wire("can_ask", &ask.is_ready & of.may_ask);
    let (can_reply, can_acknowledge) = (
        &reply.is_ready & of.may_reply,
        &reply.is_idle & of.may_acknowledge,
    );
    let can_respond = m.wire("can_respond", &can_reply | &can_acknowledge);
    let has_responded = v.three("has_responded", &last.value);
    let asks = m.wire("asks", &can_ask & (!&can_respond | &has_responded));
    let yields = m.wire("yields", &can_ask & has_responded);
    last.write(m, can_ask | can_respond, &!&asks);

    let (is_ack, is_reply) = (
        m.wire("is_ack", !&asks & &reply.is_idle),
        m.wire("is_reply", !&asks & !&reply.is_idle),
    );
    let pick = |asked: &Expr, replied: &Expr, acknowledged: Expr| {
        asks.mux(asked, reply.is_idle.mux(acknowledged, replied))
    };
    let job = Job {
        is_request: asks.clone(),
        is_read: &asks & &ask.is_read,
        is_atomic_ack: is_reply & &reply.is_atomic,
        slot: ask.slot.clone(),
        psn: pick(&ask.psn, &reply.psn, of.acknowledgement.psn.clone()),
        count: asks.mux(&ask.count, &reply.count),
        mtu: Mtu(asks.mux(&ask.mtu.0, &reply.mtu.0)),
        length: pick(&ask.length, &reply.length, zeros(ask.length.width())),
        is_first: pick(&ask.is_first, &reply.is_first, !zeros(1)),
        is_last: pick(&ask.is_last, &reply.is_last, !zeros(1)),
        ack_req: &asks & &ask.ack_req,
        syndrome: reply.is_idle.mux(&of.acknowledgement.syndrome, ack()),
        msn: reply.is_idle.mux(of.msn, &reply.msn),
        is_ack,
    };
    Chosen {
        replies: m.wire("replies", can_reply & !&yields),
        acknowledges: m.wire("acknowledges", can_acknowledge & !yields),
        asks,
        job,
    }
}
