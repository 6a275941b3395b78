//! What a request packet does: its checks in their order, its place in a message, and its receive.

use super::cycles::Cycles;
use super::life::Chores;
use super::list::Pointer;
use super::replies::Replies;
use crate::protocol::reliable::{GRH_ROOM, precedes};
use crate::protocol::transport::PSN_BITS;
use crate::rdma::decision::Message;
use crate::rdma::engine::LENGTH_BITS;
use crate::rdma::inbox::Packet;
use crate::rdma::ports::ReceiveRequest;
use crate::rdma::regions::Regions;
use crate::rdma::settings::Settings;
use crate::rdma::verbs::Status;
use crate::rtl::{Bundle, Expr, bundle, either, lit, zeros};

bundle! {
    struct Sequence {
        /// Otherwise the next request may have any PSN.
        is_known: Expr,
        /// A NAK has named the expected PSN, so later ones get none.
        is_silent: Expr,
        in_send: Expr,
        in_write: Expr,
    }
}

bundle! {
    /// All of cycle 3.
    pub struct Judged {
        pub accepts: Expr,
        pub meets_gap: Expr,
        pub is_not_ready: Expr,
        pub is_invalid: Expr,
        pub is_denied: Expr,
        /// A duplicate Send or Write.
        pub is_echo: Expr,
        /// A duplicate that has found its original, or must look further.
        pub repeats: Expr,
        pub searches_on: Expr,
        pub is_duplicate: Expr,
        /// The receive at the head of the list completes.
        pub completes: Expr,
        pub status: Expr,
        pub message: Message,
        /// Where the payload goes.
        pub base: Expr,
        pub offset: Expr,
        /// As they were before this visit.
        pub expected: Expr,
        pub msn: Expr,
    }
}

pub struct Step<'a> {
    pub packet: &'a Packet,
    pub regions: &'a Regions<'a>,
    /// The first receive, in cycles 2 and 3.
    pub head: &'a Pointer,
    pub buffer: [&'a ReceiveRequest; 2],
    /// Of cycle 2.
    pub is_reliable: &'a Expr,
    pub has_packet: &'a Expr,
    // All of cycle 3.
    pub is_live: &'a Expr,
    pub listens: &'a Expr,
    pub chores: &'a Chores,
    pub settings: &'a Settings,
    /// A wire to drive with the MSN that counts this packet.
    pub msn: &'a Expr,
}

pub fn respond(v: &Cycles, replies: &Replies, step: &Step) -> Judged {
    let m = v.m;
    let scope = m.nest(
        "responder",
        "Checks a request packet against its QP, and takes it.",
    );
    scope.latency(2);
    let &Step {
        packet,
        regions,
        is_reliable,
        ..
    } = step;
    let (request, restarts) = (&packet.request, &step.chores.restarts_responder);
    let shape = Sequence {
        is_known: zeros(1),
        is_silent: zeros(1),
        in_send: zeros(1),
        in_write: zeros(1),
    };
    let sequence = v.record("sequence", 1, &shape);
    let (expected, msn) = (
        v.record("expected", 1, &zeros(PSN_BITS)),
        v.record("msn", 2, &zeros(PSN_BITS)),
    );
    let (received, limit) = (
        v.record("received", 1, &zeros(LENGTH_BITS)),
        v.record("dma_len", 2, &request.dma_len),
    );
    let (target, lease) = (
        v.record("target", 3, &request.address),
        v.record("lease", 1, &regions.any_lease()),
    );

    m.section("Cycle 1: the packet's PSN, and its place in its message.");
    let one = &sequence.value;
    let is_next = v.two(
        "is_next",
        !&one.is_known | packet.psn.equals(&expected.value),
    );
    let is_behind = v.two(
        "is_behind",
        &one.is_known & precedes(m, &packet.psn, &expected.value),
    );
    let continues = v.two(
        "continues",
        request.is_send.mux(&one.in_send, &one.in_write),
    );
    let in_message = v.two("in_message", &one.in_send | &one.in_write);
    let start = lit(LENGTH_BITS, GRH_ROOM).gate(&request.is_datagram);
    let offset = m.wire("offset", request.is_first.mux(start, &received.value));
    let total = v.two(
        "total",
        offset.resize(LENGTH_BITS + 1) + packet.length.resize(LENGTH_BITS + 1),
    );
    let stands = regions
        .stands(&either(&request.has_key, &request.lease, &lease.value).wired(m, "held_lease"));

    m.section("Cycle 2: the checks. An unreliable QP takes any first packet.");
    let is_request = m.wire("is_request", step.has_packet & &request.present);
    let is_new = is_reliable.mux(&is_next, &request.is_first | &is_next & &continues);
    let is_new = m.wire("is_new", &is_request & is_new);
    let is_misplaced = m.wire(
        "is_misplaced",
        &request.is_forbidden | is_reliable & request.is_first.mux(in_message, !continues),
    );
    let needs_receive = &request.is_send | &request.has_imm;
    let is_starved = m.wire("is_starved", &needs_receive & !&step.head.is_valid);
    let is_admitted = m.wire("is_admitted", &is_new & !&is_misplaced & !&is_starved);
    let claims_receive = v.three("claims_receive", &is_admitted & needs_receive);
    let has_lease = &request.has_key | &request.is_write & !&request.is_first;
    let is_allowed = v.three(
        "is_allowed",
        !has_lease | stands & (!&request.has_key | &request.is_granted),
    );
    let is_faulty = m.wire(
        "is_faulty",
        &request.is_malformed | &request.is_answered & &replies.is_full,
    );
    let is_sound = v.three("is_sound", &is_admitted & !&is_faulty);
    let is_wrong = v.three(
        "is_wrong",
        &is_new & &is_misplaced | is_admitted & is_faulty,
    );
    let is_starved = v.three(
        "is_starved",
        is_new & !is_misplaced & is_starved & is_reliable,
    );
    let dma_len = request.is_first.mux(&request.dma_len, &limit.value);
    let room = request
        .is_send
        .mux(&step.buffer[0].length, dma_len)
        .resize(LENGTH_BITS + 1);
    let room = m.wire("room", room);
    let overruns = v.three("overruns", room.less(&total));
    let fills = v.three("fills", room.equals(&total));
    let is_reliable_request = m.wire("is_reliable_request", &is_request & is_reliable);
    let is_asked_again =
        &is_reliable_request & &is_behind & &request.is_answered & !&request.is_malformed;
    let is_asked_again = v.three("is_asked_again", is_asked_again);
    let is_old = v.three("is_old", &is_reliable_request & &is_behind);
    let is_ahead = v.three("is_ahead", is_reliable_request & !&is_next & !is_behind);
    m.assign(
        step.msn,
        v.three(
            "new_msn",
            &msn.value + (is_next & &request.is_last).resize(PSN_BITS),
        ),
    );
    let (is_request, is_reliable) = (
        v.three("is_request", is_request),
        v.three("is_reliable", is_reliable),
    );
    let before = v.carry(3, "sequence", &v.carry(2, "sequence", one));

    m.section("Cycle 3. A Write must end with its DMA length, and not before.");
    let [is_request, is_sound, is_wrong, is_starved, is_old, is_ahead] =
        [is_request, is_sound, is_wrong, is_starved, is_old, is_ahead]
            .map(|case| case & step.listens);
    let is_misfit = &request.is_send & &overruns
        | &request.is_write & (overruns | fills.differs(&request.is_last));
    let is_misfit = m.wire("is_misfit", is_misfit);
    let fits = m.wire("fits", &is_sound & !&is_misfit);
    let accepts = m.wire("accepts", &fits & &is_allowed);
    let (is_misfit, is_refused) = (
        m.wire("is_too_long", is_sound & is_misfit),
        m.wire("is_refused", fits & !&is_allowed),
    );
    let is_invalid = m.wire(
        "is_invalid",
        &is_reliable & (is_wrong | &is_misfit | &is_refused & &request.invalidates),
    );
    let is_denied = m.wire(
        "is_denied",
        &is_reliable & is_refused & !&request.invalidates,
    );
    let uses_receive = &before.in_send | claims_receive;
    let faults = [
        (&is_invalid & &uses_receive, Status::RemoteInvalid),
        (&is_denied & uses_receive, Status::RemoteAccess),
        (!&is_reliable & is_misfit & &request.is_send, Status::Length),
    ];
    let status = m.wire("status", Status::of(faults.clone()));
    let delivers = &accepts & &request.is_last & (&request.is_send | &request.has_imm);
    let is_asked_again = m.wire("is_asked_again", is_asked_again & step.listens);
    let total = v.three("total", total.resize(LENGTH_BITS));
    let base = request.is_send.mux(
        &step.buffer[1].local_addr,
        request.is_first.mux(&request.address, &target.value),
    );
    let judged = Judged {
        meets_gap: &is_ahead & !&before.is_silent,
        is_not_ready: is_starved.clone(),
        is_echo: &is_old & !&request.is_answered,
        repeats: &is_asked_again & &replies.search.is_match & (!&request.is_read | is_allowed),
        searches_on: is_asked_again & &replies.search.is_miss,
        is_duplicate: is_old,
        completes: faults
            .into_iter()
            .fold(delivers, |completes, (holds, _)| completes | holds),
        message: Message {
            is_write: request.is_write.clone(),
            length: total.clone(),
            has_imm: request.has_imm.clone(),
            has_invalidated: request.invalidates.clone(),
            imm: request.imm.clone(),
            solicited: request.solicited.clone(),
        },
        offset: v.both("offset", offset),
        expected: v.both("expected", &expected.value),
        msn: v.three("msn", &msn.value),
        accepts: accepts.clone(),
        is_invalid,
        is_denied,
        status,
        base,
    }
    .wired(m, "judged");

    m.section("The next state. An unreliable QP gives a message up with the first packet that it does not take.");
    let keeps = m.wire(
        "keeps_message",
        !restarts & !&accepts & !(is_request & !is_reliable),
    );
    let opens = m.wire("leaves_open", &accepts & !&request.is_last);
    let next = Sequence {
        is_known: restarts.mux(
            &step.settings.psn_known,
            &before.is_known | &accepts | &is_starved,
        ),
        is_silent: is_ahead | &is_starved | &before.is_silent & !&accepts & !restarts,
        in_send: &opens & &request.is_send | &before.in_send & &keeps,
        in_write: opens & &request.is_write | &before.in_write & keeps,
    };
    sequence.write(m, step.is_live, &next);
    let psn = restarts.mux(
        &step.settings.recv_psn,
        is_starved.mux(&packet.psn, &packet.following),
    );
    expected.write(m, restarts | &accepts | is_starved, &psn);
    msn.write(m, restarts | &accepts, &step.msn.gate(!restarts));
    received.write(m, &accepts, &total);
    let begins = m.wire("begins", &accepts & &request.is_first);
    limit.write(m, &begins, &request.dma_len);
    target.write(m, &begins, &request.address);
    lease.write(m, begins, &request.lease);
    m.assign(
        &regions.revokes,
        m.control("revokes", accepts & &request.invalidates),
    );
    m.assign(&regions.revoked, m.reg("revoked", &request.lease.index));
    judged
}
