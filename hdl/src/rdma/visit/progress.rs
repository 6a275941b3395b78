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
use crate::rdma::verbs::{STATUS_BITS, Status};
use crate::rtl::{Bundle, Expr, any, bundle, concat, either, ones, zeros};

const PURPOSE: &str = "Completes work requests, runs the timers, and goes back.";

/// All of cycle 3.
pub struct Step<'a> {
    pub is_live: &'a Expr,
    pub chores: &'a Chores,
    pub settings: &'a Settings,
    pub is_reliable: &'a Expr,
    /// The same, in cycle 2.
    pub is_reliable2: &'a Expr,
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
        pub late: Late as "",
    }
}

bundle! {
    /// All of cycle 4.
    pub struct Late {
        pub fails: Expr,
        pub cause: Expr,
        /// Another visit may find something to do.
        pub is_eager: Expr,
        pub resends: Expr,
        pub times_out: Expr,
    }
}

/// In cycle 2: the head is one that can never succeed.
pub fn is_head_bad(v: &Cycles, state: &Requester) -> Expr {
    let (m, _scope) = (v.m, v.m.nest("progress", PURPOSE));
    let holds_doom = precedes(
        m,
        &v.two("doomed_psn", &state.doom.value.psn),
        &state.head_range.end,
    );
    let is_bad = state.expecting.refusal.any() | &state.effort2.is_doomed & holds_doom;
    m.wire("is_head_bad", &state.head.at[1].is_valid & is_bad)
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
    v.three(
        "has_expired",
        runs & step.is_reliable2 & period.less(elapsed),
    )
}

/// Returns the head's status in cycle 3, and in cycle 4 that the QP fails, and why.
fn judge(
    v: &Cycles,
    state: &Requester,
    step: &Step,
    tries: &Expr,
    completes: &Expr,
) -> (Expr, Expr, Expr) {
    let (
        m,
        effort,
        &Step {
            chores,
            settings,
            heard,
            ..
        },
    ) = (v.m, &state.effort3, step);
    m.section("Faults. The head keeps the status of its first one until it completes.");
    let record = v.late_record("verdict", 3, &zeros(STATUS_BITS), false);
    let refusal = v.three("refusal", &state.expecting.refusal);
    let defect = refusal
        .any()
        .mux(&refusal, v.both("doomed_status", &state.doom.value.status));
    let defect = m.wire("defect", defect.gate(step.drops_head));
    let has_verdict = m.wire("has_verdict", record.value.any());
    let noted = heard.fault.gate(&heard.is_heard & !step.is_reliable);
    let verdict = m.wire("verdict", has_verdict.mux(&record.value, noted));
    let status = &verdict
        | Status::Flushed
            .code()
            .gate(&chores.flushes_work & !has_verdict)
        | &defect;

    m.section("Cycle 4: the retries. Progress gives them all back.");
    let is_spent = |name: &str, used: &Expr, allowed: &Expr| {
        let [at_first, now] = [("first", allowed.is(0)), ("now", allowed.at_most(used))]
            .map(|(when, is_spent)| v.four(&format!("{name}_are_spent_{when}"), is_spent));
        v.four("moves", &heard.moves).mux(at_first, now)
    };
    let gives_up = m.wire(
        "gives_up",
        v.event("tries", tries) & is_spent("retries", &effort.retries, &settings.retry_cnt),
    );
    let waits = v.event(
        "counts_wait",
        &heard.must_wait & !settings.rnr_retry.is(FOR_EVER),
    );
    let tires = m.wire(
        "tires",
        waits & is_spent("rnr_retries", &effort.rnr_retries, &settings.rnr_retry),
    );
    let is_faulted = v.event(
        "is_faulted",
        &heard.fails | step.drops_head & step.is_reliable,
    );
    let fails = m.wire("fails", is_faulted | &gives_up | &tires);
    let exhausted = Status::of([
        (gives_up, Status::RetriesExceeded),
        (tires, Status::RnrRetriesExceeded),
    ]);
    let cause = m.wire("cause", v.four("fault", &heard.status | defect) | exhausted);
    let is_over = v.four("head_is_over", completes | &chores.restarts_requester);
    record.write(
        m,
        v.event("is_live", step.is_live),
        &fails.mux(&cause, v.four("verdict", verdict).gate(!is_over)),
    );
    (status, fails, cause)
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
        step.acts & !&heard.is_heard & has_expired(v, &state, step, &starts),
    );
    let wakes = m.wire("wakes", &is_due & &effort.is_waiting);
    let times_out = m.wire("times_out", is_due & !&effort.is_waiting);

    let tries = m.wire("tries", &heard.finds_gap | &times_out);
    let rewinds = m.wire("rewinds", &tries | &heard.must_wait);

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
    let unmoved = restarts.mux(&settings.send_psn, v.both("una", &state.una.value));
    let una = m.wire("new_una", heard.moves.mux(&heard.una, unmoved));
    let follows = m.wire(
        "follows",
        restarts | &heard.moves & heard.passes.mux(&is_at_head, &heard.overtakes),
    );
    let psn = (&follows | &rewinds).mux(&una, &ask.following);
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
    };
    let (status, fails, cause) = judge(v, &state, step, &tries, &completes);
    let has_news = [
        &heard.is_heard,
        step.appends,
        &wakes,
        &completes,
        &ask.is_ready,
    ];
    let has_news =
        v.event("has_news", any(has_news) & !&chores.failed) | v.event("rewinds", &rewinds);
    let nears_doom = v.event("nears_doom", &effort.is_doomed & &completes | &heard.dooms);
    let progress = Progress {
        slot: head.slot.clone(),
        late: Late {
            is_eager: v.four("has_cursor", &cursor.is_valid) & has_news | nears_doom,
            resends: v.event("rewinds", &rewinds) & !&fails,
            times_out: v.event("times_out", times_out),
            fails,
            cause,
        },
        completes,
        has_gone,
        status,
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
