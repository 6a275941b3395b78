//! What a visit leaves for the later parts to do, and the queues in which that waits.

use super::agenda::Agenda;
use super::cycles::Cycles;
use super::hearing::Heard;
use super::jobs::Chosen;
use super::life::Chores;
use super::progress::Progress;
use super::responder::Judged;
use crate::blocks::fifo::fifo;
use crate::rdma::decision::{Command, Decision, Note, Outcome, Pending};
use crate::rdma::engine::{DECISIONS, LATE};
use crate::rdma::inbox::Packet;
use crate::rdma::post::Ticket;
use crate::rdma::verbs::Status;
use crate::rtl::{Expr, Stream, any, first_of};

/// All of cycle 3.
pub struct Results<'a> {
    pub is_live: &'a Expr,
    pub has_packet: &'a Expr,
    pub chores: &'a Chores,
    pub agenda: &'a Agenda,
    /// Of the work request and the receive that are being posted.
    pub tickets: [&'a Ticket; 2],
    pub packet: &'a Packet,
    /// The packet leaves the inbox.
    pub is_done: &'a Expr,
    pub heard: &'a Heard,
    /// The buffer of the oldest work request.
    pub landing: &'a Expr,
    pub progress: &'a Progress,
    pub judged: &'a Judged,
    pub ends_receive: &'a Expr,
    pub receive_slot: &'a Expr,
    /// A reply is planned, and which.
    pub plans: &'a Expr,
    pub entry: &'a Expr,
    pub chosen: &'a Chosen,
    pub replied_entry: &'a Expr,
}

pub struct Decided {
    pub commands: Stream<Command>,
    pub decisions: Stream<Decision>,
    pub has_room: Expr,
    /// A cycle later: a packet is sent, with a payload of this length.
    pub sends: Expr,
    pub length: Expr,
}

pub fn decide(v: &Cycles, of: &Results) -> Decided {
    let m = v.m;
    let scope = m.nest("decide", "Queues what a visit has decided.");
    scope.latency(3);
    let &Results {
        chores,
        agenda,
        tickets: [work, receive],
        packet,
        is_done,
        heard,
        progress,
        judged,
        ends_receive,
        chosen,
        ..
    } = of;
    let has_bytes = m.wire("has_bytes", &packet.has_payload | &packet.has_operands);
    let changes_memory = &packet.has_payload | &packet.request.is_atomic;
    let writes = m.wire(
        "writes",
        &judged.accepts & changes_memory | &heard.lands & &has_bytes,
    );
    let is_response = !&packet.request.present;
    let command = Command {
        writes: writes.clone(),
        base: is_response.mux(of.landing, &judged.base),
        offset: is_response.mux(&heard.offset, &judged.offset),
        length: packet.length.clone(),
        has_payload: packet.has_payload.clone(),
        has_operands: packet.has_operands.clone(),
        is_atomic: packet.request.is_atomic.clone(),
        swaps: packet.swaps.clone(),
    };
    let is_stray = m.wire("is_stray", &agenda.rejects_work | &agenda.rejects_receive);
    let may_end_receive =
        &chores.flushes_receive | &agenda.listens & of.has_packet & &packet.request.present;
    let slots = [
        (agenda.rejects_work.clone(), work.slot.clone()),
        (agenda.rejects_receive.clone(), receive.slot.clone()),
        (may_end_receive, of.receive_slot.clone()),
    ];
    let own = Status::of([
        (is_stray.clone(), Status::Operation),
        (chores.flushes_receive.clone(), Status::Flushed),
    ]);
    let decision = Decision {
        qp: v.qp[3].clone(),
        pending: Pending {
            present: writes,
            is_responder: packet.request.present.clone(),
            is_send: packet.request.is_send.clone(),
            psn: packet.psn.clone(),
        },
        note: Note {
            present: of.plans.clone(),
            entry: of.entry.clone(),
            address: packet.request.address.clone(),
            is_atomic: packet.request.is_atomic.clone(),
        },
        sends: any([&chosen.asks, &chosen.replies, &chosen.acknowledges]),
        job: chosen.job.clone(),
        entry: of.replied_entry.clone(),
        completes: any([&progress.completes, ends_receive, &is_stray]),
        outcome: Outcome {
            is_receive: ends_receive | &agenda.rejects_receive,
            slot: first_of(slots, progress.slot.clone()),
            status: own | &judged.status | progress.status.gate(&progress.completes),
            has_gone: &progress.completes & &progress.has_gone,
            message: judged.message.clone(),
            is_stray,
        },
        has_sender: is_done & &packet.request.is_datagram,
        restarts_requester: chores.restarts_requester.clone(),
        restarts_responder: chores.restarts_responder.clone(),
    };
    let (decision, is_live) = (
        v.carry(4, "", &decision),
        m.control("c4_is_live", of.is_live),
    );
    let reasons = [
        &decision.pending.present,
        &decision.note.present,
        &decision.sends,
        &decision.completes,
        &decision.has_sender,
        &decision.restarts_requester,
        &decision.restarts_responder,
    ];
    let (decisions, decided) = fifo(
        m,
        "decisions",
        DECISIONS,
        &m.wire("decides", &is_live & any(reasons)),
        &decision,
    );
    let commands = m.control("c4_commands", is_done & has_bytes);
    let (commands, commanded) = fifo(
        m,
        "commands",
        DECISIONS,
        &commands,
        &v.carry(4, "command", &command),
    );
    let has_room = decided.has_room(m, LATE) & commanded.has_room(m, LATE);
    Decided {
        commands,
        decisions,
        has_room,
        sends: m.wire("sends", is_live & &decision.sends),
        length: decision.job.length,
    }
}
