//! Notices from this side, in the forms in which a visit takes them.

use super::choose::Matters;
use crate::blocks::stage::{Refill, stage};
use crate::rdma::decision::Notice;
use crate::rdma::inbox::{Packet, Response};
use crate::rtl::{Expr, Module, Stream, either, zeros};

/// A response that memory could not give is a fault, as a failed write is. Returns all faults, and
/// the notices about requests.
pub fn sort(
    m: &Module,
    faults: Stream<Notice>,
    notices: Stream<Notice>,
) -> (Stream<Notice>, Stream<Notice>) {
    let scope = m.nest("news", "Sorts the notices of the later parts.");
    scope.latency(1);
    let (fault_ready, notice_ready) = (
        m.later_wire("fault_ready", 1),
        m.later_wire("notice_ready", 1),
    );
    let (has_fault, has_notice) = (faults.valid.clone(), notices.valid.clone());
    let is_fault = notices.payload.is_responder.clone();
    let notice = notices.take(m, is_fault.mux(&fault_ready & !&has_fault, &notice_ready));
    let fault = either(&has_fault, &faults.take(m, &fault_ready), &notice);
    let faults = Stream::new(
        m,
        "any_fault",
        has_fault | &has_notice & &is_fault,
        &fault_ready,
        fault,
    );
    let notices = Stream::new(
        m,
        "other_notice",
        has_notice & !is_fault,
        &notice_ready,
        notice,
    );
    (
        stage(m, "fault", Refill::WhenEmpty, faults),
        stage(m, "notice", Refill::AtOnce, notices),
    )
}

/// In cycle 1. That an unreliable packet has left counts as its ACK.
pub fn response(matters: &Matters, packet: &Packet, notice: &Notice) -> Response {
    let no = || -> Expr { zeros(1) };
    let noticed = Response {
        present: no(),
        psn: notice.psn.clone(),
        bound: notice.following.clone(),
        reach: notice.following.clone(),
        is_ack: !&notice.is_reliable,
        is_rnr: no(),
        is_gap: no(),
        is_fatal: no(),
        is_data: no(),
        dooms: notice.is_reliable.clone(),
        status: notice.status.clone(),
    };
    Response {
        present: &matters.notice | &matters.packet & &packet.response.present,
        ..either(&matters.notice, &noticed, &packet.response)
    }
}
