//! The `m_wc_` ports.

use super::engine::{Engine, Entries};
use super::parts::COMPLETE;
use super::ports::{Completion, ReceiveRequest, WorkRequest, send};
use super::retire::Ending;
use super::verbs::{CODE_BITS, Verb, receive_completion};
use crate::blocks::stage::Refill::WhenEmpty;
use crate::blocks::stage::{Stage, stage};
use crate::port::Peer;
use crate::rtl::{Bundle, Expr, Stream};

pub struct Sources<'a> {
    pub endings: Stream<Ending>,
    pub senders: Option<Stream<Peer>>,
    pub work: &'a Entries<WorkRequest>,
    pub receives: &'a Entries<ReceiveRequest>,
    /// By slot, the serial number of its last job.
    pub stamps: &'a Entries<Expr>,
    /// The jobs from the first of these serial numbers up to the second are on their way.
    pub open_jobs: [&'a Expr; 2],
}

pub struct Completed {
    pub frees_work: Expr,
    pub frees_receive: Expr,
    pub slot: Expr,
    pub has_completed: Expr,
}

pub fn complete(engine: &Engine, from: Sources) -> Completed {
    let m = engine.m;
    let scope = m.enter(COMPLETE);
    scope.latency(2);

    m.section("Stage 1: what the slot holds.");
    let (one, ending) = Stage::after(m, "complete1", WhenEmpty, from.endings);
    let at = one.at(&ending.outcome.slot);
    let work = from.work.columns(m, "work", at);
    let receive = from.receives.columns(m, "receive", at);
    let stamp = from.stamps.read(m, "stamp", at);
    let Ending {
        completes,
        outcome,
        has_sender,
    } = one.hold(&ending);
    let (endings, is_receive, message) = (one.offer(()), &outcome.is_receive, &outcome.message);

    m.section(
        "An ACK can overtake a resend, which must not read a buffer that is the user's again.",
    );
    let [is_done, is_given] = from
        .open_jobs
        .map(|serial| m.wire("stamp_distance", &stamp - serial).msb());
    let is_busy = m.wire("is_busy", &outcome.has_gone & !is_done & is_given);
    let succeeds = m.wire("succeeds", outcome.status.is(0));
    let is_reported = m.wire(
        "is_reported",
        &completes & (is_receive | &work.signaled | !&succeeds),
    );
    let ready = m.later_wire("completion_ready", 1);
    let offered = &endings.valid & !&is_busy & &is_reported;
    let leaves = m.wire("leaves", endings.moves());
    endings.take(m, !is_busy & (&ready | !is_reported));

    m.section("Stage 2: the completion.");
    let has_message = m.wire("has_message", is_receive & &succeeds);
    let verb = Verb::table(m, "verb_opcode", &work.opcode, Verb::completion);
    let peer = from.senders.map(|senders| {
        let sender = senders.take(m, &leaves & &has_sender);
        sender.each("", |_, value| value.gate(&has_message & &has_sender))
    });
    let completion = Completion {
        id: is_receive.mux(receive.id, work.id),
        qp: is_receive.mux(receive.qp, work.qp),
        opcode: is_receive.mux(
            receive_completion(&(&has_message & &message.is_write)),
            verb,
        ),
        status: outcome.status.resize(CODE_BITS),
        length: is_receive.mux(&message.length, work.length).gate(succeeds),
        has_imm: &has_message & &message.has_imm,
        has_invalidated: &has_message & &message.has_invalidated,
        imm: message
            .imm
            .gate(&has_message & (&message.has_imm | &message.has_invalidated)),
        solicited: &has_message & &message.solicited,
        peer,
    };
    let completions = stage(
        m,
        "complete2",
        WhenEmpty,
        Stream::new(m, "completion", offered, &ready, completion),
    );
    let has_completed = m.wire("has_completed", completions.moves());
    let peer = "UD: the sender, for a reply's s_wr_peer_";
    send(m, ("m_wc", "A completion", peer), completions);
    let frees = m.wire("frees", leaves & completes);
    Completed {
        frees_work: m.control("frees_work", &frees & !is_receive),
        frees_receive: m.control("frees_receive", frees & is_receive),
        slot: m.reg("freed", &outcome.slot),
        has_completed,
    }
}
