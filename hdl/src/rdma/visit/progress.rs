//! The requester's next state: completions, timers, retries and going back.

use super::asking::Ask;
use super::cycles::Cycles;
use super::hearing::Heard;
use super::life::Chores;
use super::list::Pointer;
use super::requester::{Doom, Effort, Requester};
use crate::blocks::queue::increment;
use crate::protocol::reliable::{CODE_BITS, FOR_EVER, TIME_BITS, period, precedes};
use crate::rdma::settings::Settings;
use crate::rdma::verbs::Status;
use crate::rtl::{Bundle, Expr, bundle, concat, either, first_of, ones, zeros};

const PURPOSE: &str = "Completes work requests, runs the timers, and goes back.";

/// All of cycle 3.
pub struct Step<'a> {
    pub is_live: &'a Expr,
    pub chores: &'a Chores,
    pub settings: &'a Settings,
    pub is_reliable: &'a Expr,
    /// The head has been refused or doomed, and ends now.
    pub drops_head: &'a Expr,
    /// The QP is sound, and the visit has no chore.
    pub acts: &'a Expr,
    pub heard: &'a Heard,
    pub rnr_timer: &'a Expr,
    pub ask: &'a Ask,
    pub asks: &'a Expr,
    pub appends: &'a Expr,
    /// The `timeout` setting, in cycle 1.
    pub timeout1: &'a Expr,
    pub time: &'a Expr,
}

bundle! {
    pub struct Progress {
        /// The head leaves the list.
        pub completes: Expr,
        pub slot: Expr,
        pub status: Expr,
        pub has_gone: Expr,
        pub fails: Expr,
        pub cause: Expr,
        /// Another visit may find something to do.
        pub is_eager: Expr,
        pub resends: Expr,
        pub times_out: Expr,
    }
}

/// In cycle 3: the head is one that can never succeed.
pub fn is_head_bad(v: &Cycles, state: &Requester) -> Expr {
    let (m, _scope) = (v.m, v.m.nest("progress", PURPOSE));
    let holds_doom = precedes(
        m,
        &v.two("doomed_psn", &state.doom.value.psn),
        &state.head_range.end,
    );
    let is_bad = state.expecting.refusal.any() | &state.effort2.is_doomed & holds_doom;
    v.three("is_head_bad", &state.head.at[1].is_valid & is_bad)
}

/// In cycle 3: the ACK timer or the RNR wait is over. `starts` restarts whichever runs next.
fn has_expired(v: &Cycles, state: &Requester, step: &Step, starts: &Expr) -> Expr {
    let (m, is_waiting) = (v.m, &state.effort.value.is_waiting);
    let (since, code) = (
        v.record("since", 1, &zeros(TIME_BITS)),
        v.record("rnr_timer", 1, &zeros(CODE_BITS)),
    );
    let now = m.reg("now", step.time);
    let elapsed = v.two("elapsed", &now - &since.value);
    let period = v.two(
        "period",
        period(m, is_waiting, &is_waiting.mux(&code.value, step.timeout1)),
    );
    let runs = v.two(
        "timer_runs",
        is_waiting | step.timeout1.any() & state.psn.value.differs(&state.una.value),
    );
    since.write(m, starts, &now);
    code.write(m, &step.heard.must_wait, step.rnr_timer);
    v.three("has_expired", runs & period.less(elapsed))
}

pub fn advance(v: &Cycles, state: Requester, step: &Step) -> Progress {
    let m = v.m;
    let scope = m.nest("progress", PURPOSE);
    scope.latency(2);
    let &Step {
        chores,
        settings,
        heard,
        ask,
        asks,
        ..
    } = step;
    let (effort, restarts, head) = (
        &state.effort3,
        &chores.restarts_requester,
        state.head.at[2].clone(),
    );

    m.section("The timers.");
    let starts = m.wire(
        "starts_timer",
        &heard.moves | &heard.must_wait | asks & !&effort.has_asked,
    );
    let is_due = m.wire(
        "is_due",
        step.acts & step.is_reliable & !&heard.is_heard & has_expired(v, &state, step, &starts),
    );
    let wakes = m.wire("wakes", &is_due & &effort.is_waiting);
    let times_out = m.wire("times_out", is_due & !&effort.is_waiting);

    m.section("Retries. Progress gives them all back.");
    let is_spent =
        |used: &Expr, allowed: &Expr| heard.moves.mux(allowed.is(0), allowed.at_most(used));
    let tries = m.wire("tries", &heard.finds_gap | &times_out);
    let gives_up = m.wire(
        "gives_up",
        &tries & is_spent(&effort.retries, &settings.retry_cnt),
    );
    let is_limited = !settings.rnr_retry.is(FOR_EVER);
    let tires = m.wire(
        "tires",
        &heard.must_wait & is_limited & is_spent(&effort.rnr_retries, &settings.rnr_retry),
    );
    let rewinds = m.wire("rewinds", &tries | &heard.must_wait);
    let refusal = v.three("refusal", &state.expecting.refusal);
    let defect = m.wire(
        "defect",
        refusal
            .any()
            .mux(&refusal, v.both("doomed_status", &state.doom.value.status)),
    );
    let fails = m.wire(
        "fails",
        &heard.fails | &gives_up | &tires | step.drops_head & step.is_reliable,
    );
    let exhausted = Status::of([
        (gives_up, Status::RetriesExceeded),
        (tires, Status::RnrRetriesExceeded),
    ]);
    let cause = m.wire(
        "cause",
        &heard.status | exhausted | defect.gate(step.drops_head),
    );

    m.section("The list.");
    let completes = m.wire(
        "completes",
        &heard.completes | &chores.flushes_work | step.drops_head & !step.is_reliable,
    );
    let is_at_head = v.three("is_at_head", &state.is_at_head);
    let steps = m.wire(
        "cursor_steps",
        asks & &ask.is_last | &completes & &is_at_head,
    );
    let back = Pointer {
        is_valid: ones(1),
        slot: head.slot.clone(),
    };
    let cursor = either(&rewinds, &back, &state.cursor.moved(&steps)).wired(m, "next_cursor");
    let next_head = state.head.moved(&completes).wired(m, "next_head");
    let has_gone = precedes(
        m,
        &state.head_range.first,
        &v.two("high", &state.high.value),
    );
    let has_gone = v.three("has_gone", has_gone & !state.expecting.refusal.any());

    m.section("The PSNs. Progress that passes the cursor takes it along.");
    let una = m.wire("new_una", restarts.mux(&settings.send_psn, &heard.una));
    let follows = m.wire(
        "follows",
        restarts | &heard.moves & heard.passes.mux(&is_at_head, &heard.overtakes),
    );
    let takes_una = &follows | &rewinds & &heard.moves;
    let psn = first_of(
        [
            (takes_una, una.clone()),
            (rewinds.clone(), v.both("una", &state.una.value)),
        ],
        ask.following.clone(),
    );
    let has_moved = m.wire("has_moved", &heard.moves | restarts);

    m.section("The counts.");
    let counted = |count: &Expr, clears: Expr, adds: &Expr| {
        let first = adds.resize(count.width());
        clears.mux(first, adds.mux(increment(count), count))
    };
    let opens = m.wire("opens_read", asks & &ask.awaits);
    let closes = m.wire(
        "closes_read",
        &heard.lands & &heard.completes & !&is_at_head,
    );
    let change = concat([
        &opens ^ &closes,
        (closes & !opens).repeat(effort.open_reads.width() - 1),
    ]);
    let noted = heard.fault.gate(&heard.is_heard & !step.is_reliable);
    let verdict = m.wire("verdict", effort.verdict.any().mux(&effort.verdict, noted));
    let next = Effort {
        is_rewound: &heard.finds_gap
            | &heard.must_wait
            | &effort.is_rewound & !&has_moved & !&times_out,
        is_waiting: &heard.must_wait | &effort.is_waiting & !&has_moved & !&wakes,
        has_asked: !&has_moved & !&rewinds & (&effort.has_asked | asks & &ask.ack_req),
        is_doomed: &heard.dooms | &effort.is_doomed & !restarts,
        retries: counted(&effort.retries, &has_moved | &heard.must_wait, &tries),
        rnr_retries: counted(&effort.rnr_retries, has_moved.clone(), &heard.must_wait),
        open_reads: (&effort.open_reads + change).gate(!&rewinds & !restarts),
        verdict: fails.mux(&cause, verdict.gate(!&completes & !restarts)),
    };
    let flushed = Status::Flushed
        .code()
        .gate(&chores.flushes_work & !effort.verdict.any());
    let has_news = &heard.is_heard | step.appends | &wakes | &rewinds | &completes | &ask.is_ready;
    let progress = Progress {
        slot: head.slot.clone(),
        status: verdict | flushed | defect.gate(step.drops_head),
        is_eager: &cursor.is_valid & has_news & !&chores.failed
            | next_head.is_valid.clone() & &effort.is_doomed & &completes
            | &heard.dooms,
        resends: &rewinds & !&fails,
        completes,
        has_gone,
        fails,
        cause,
        times_out,
    }
    .wired(m, "progress");

    let doom = Doom {
        psn: heard.psn.clone(),
        status: heard.fault.clone(),
    };
    state.doom.write(m, &heard.dooms, &doom);
    state.effort.write(m, step.is_live, &next);
    state.una.write(m, has_moved, &una);
    state.psn.write(m, follows | rewinds | asks, &psn);
    state.high.write(
        m,
        restarts | asks & &ask.is_new,
        &restarts.mux(&settings.send_psn, &ask.following),
    );
    state.head.write(v, step.is_live, &next_head);
    state.cursor.write(v, step.is_live, &cursor);
    state.list.append(step.appends, &head);
    progress
}
