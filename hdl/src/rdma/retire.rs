//! Decisions take effect in order, each after memory has answered its write.
//!
//! The transport is far ahead when a write fails. So the QP is marked here: its packets are cancelled
//! and its completions turned into errors, until the transport has heard of it and software restarts it.

use super::decision::{Decision, Job, Notice, Outcome};
use super::engine::{Engine, Entries, JOBS};
use super::parts::RETIRE;
use super::store::Answer;
use super::verbs::Status;
use crate::blocks::fifo::fifo;
use crate::blocks::ram::{At, ram};
use crate::blocks::stage::Refill::{AtOnce, WhenEmpty};
use crate::blocks::stage::{Stage, stage};
use crate::protocol::reliable::Nak;
use crate::rtl::{Bundle, Expr, Stream, bundle, concat, either, ones, zeros};

/// The endings that wait for the reader of completions.
const ENDINGS: usize = 128;
/// Counts jobs, with room to tell those on their way from all others.
pub const SERIAL_BITS: usize = JOBS.ilog2() as usize + 2;

bundle! {
    /// A job that may go.
    pub struct Released {
        pub qp: Expr,
        pub job: Job as "",
        /// For a reply: the address of its Read, or the result of its atomic.
        pub word: Expr,
        /// It only gives its room back.
        pub is_cancelled: Expr,
    }
}

bundle! {
    pub struct Ending {
        pub completes: Expr,
        pub outcome: Outcome as "",
        pub has_sender: Expr,
    }
}

bundle! {
    /// One side of a QP.
    struct Mark {
        is_spoilt: Expr,
        /// The request whose write has failed is still to complete.
        is_unreported: Expr,
    }
}

bundle! {
    struct Marks {
        requester: Mark,
        responder: Mark,
    }
}

pub struct Retired {
    pub jobs: Stream<Released>,
    pub endings: Stream<Ending>,
    /// The first failed write of each side.
    pub faults: Stream<Notice>,
    /// By slot, the serial number of its last job.
    pub stamps: Entries<Expr>,
    /// That of the next job.
    pub serial: Expr,
}

pub fn retire(engine: &Engine, decisions: Stream<Decision>, answers: Stream<Answer>) -> Retired {
    let m = engine.m;
    let scope = m.enter(RETIRE);
    scope.timing("4 cycles from memory's answer");
    let (one, coming) = Stage::after(m, "retire1", AtOnce, decisions);
    let mark = Mark {
        is_spoilt: zeros(1),
        is_unreported: zeros(1),
    };
    let next = Marks {
        requester: mark.clone(),
        responder: mark,
    }
    .later(m, "next");
    let (decision, goes) = (one.hold(&coming), m.later_wire("goes", 1));
    let stored = engine
        .wiped(&goes, &decision.qp, &next)
        .read(m, "stored", one.at(&coming.qp));
    // The memory lacks the marks of the decision just ahead.
    let follows = one.reg("follows", &goes & coming.qp.equals(&decision.qp));
    let before = either(&follows, &next.registered(m, "last", &goes), &stored).wired(m, "marks");
    let decisions = one.offer(decision);
    let (has_room, fault_ready) = (m.later_wire("has_room", 1), m.later_wire("fault_ready", 1));
    let waits = decisions.payload.pending.present.clone();
    let may_go = m.wire(
        "may_go",
        (!&waits | &answers.valid) & &has_room & &fault_ready,
    );
    m.assign(&goes, &decisions.valid & &may_go);
    let (decision, answer) = (decisions.take(m, may_go), answers.take(m, &goes & &waits));
    let Decision {
        qp,
        pending,
        note,
        job,
        outcome,
        ..
    } = &decision;

    m.section("The marks of failed writes.");
    let fails = m.wire("fails", waits & &answer.failed);
    let spoils = |mark: &Mark, is_own: Expr, has_request: &Expr| {
        let spoils = m.wire("spoils", &fails & is_own & !&mark.is_spoilt);
        let now = Mark {
            is_spoilt: &mark.is_spoilt | &spoils,
            is_unreported: &mark.is_unreported | &spoils & has_request,
        };
        (now, spoils)
    };
    let (requester, spoils_requester) = spoils(&before.requester, !&pending.is_responder, &ones(1));
    let (responder, spoils_responder) = spoils(
        &before.responder,
        pending.is_responder.clone(),
        &pending.is_send,
    );
    let now = Marks {
        requester,
        responder,
    }
    .wired(m, "now");
    let ends = m.wire("ends", &decision.completes & !&outcome.is_stray);
    let after = |mark: &Mark, is_own: Expr, restarts: &Expr| Mark {
        is_spoilt: &mark.is_spoilt & !restarts,
        is_unreported: &mark.is_unreported & !restarts & !(&ends & is_own),
    };
    let after = Marks {
        requester: after(
            &now.requester,
            !&outcome.is_receive,
            &decision.restarts_requester,
        ),
        responder: after(
            &now.responder,
            outcome.is_receive.clone(),
            &decision.restarts_responder,
        ),
    };
    next.connect(m, &after);
    let fault = Notice {
        qp: qp.clone(),
        psn: pending.psn.clone(),
        is_responder: pending.is_responder.clone(),
        status: Status::of_fault(&(&pending.is_responder & !&pending.is_send)),
        ..Notice::zeros(engine)
    };
    let is_news = &goes & (spoils_requester | spoils_responder);
    let faults = stage(
        m,
        "fault",
        WhenEmpty,
        Stream::new(m, "new_fault", is_news, &fault_ready, fault),
    );

    m.section("Completions.");
    let side = either(&outcome.is_receive, &now.responder, &now.requester);
    let error = side
        .is_unreported
        .mux(Status::Protection.code(), Status::Flushed.code());
    let ending = Ending {
        completes: decision.completes.clone(),
        has_sender: decision.has_sender.clone(),
        outcome: Outcome {
            status: (side.is_spoilt & !&outcome.is_stray).mux(error, &outcome.status),
            ..outcome.clone()
        },
    };
    let push = m.wire(
        "has_ending",
        &goes & (&ending.completes | &ending.has_sender),
    );
    let (endings, level) = fifo(m, "endings", ENDINGS, &push, &ending);
    m.assign(&has_room, level.has_room(m, 2));

    m.section("Jobs. What a reply needs is read here, in order with the notes that replace it.");
    let tells_of_fault = &job.is_ack & job.syndrome.equals(Nak::Operation.syndrome());
    let is_cancelled = job.is_request.mux(
        &now.requester.is_spoilt,
        &now.responder.is_spoilt & !tells_of_fault,
    );
    let word = ram(
        m,
        "reply_word",
        At::new(&(&goes & &note.present), &concat([&note.entry, qp])),
        &note.is_atomic.mux(&answer.original, &note.address),
        At::new(&ones(1), &concat([&decision.entry, qp])),
    );
    let released = Released {
        qp: m.reg("retire2_qp", qp),
        job: job.registered(m, "retire2", &ones(1)),
        is_cancelled: m.reg("retire2_is_cancelled", is_cancelled),
        word,
    };
    let releases = m.wire("releases", goes & &decision.sends);
    let serial = m.state("serial", zeros(SERIAL_BITS));
    m.next_if(&serial, &releases, serial.plus(1));
    Retired {
        jobs: fifo(
            m,
            "jobs",
            JOBS,
            &m.control("retire2_releases", &releases),
            &released,
        )
        .0,
        stamps: Entries {
            enable: releases & &job.is_request,
            index: job.slot.clone(),
            data: serial.clone(),
        },
        endings,
        faults,
        serial,
    }
}
