//! A QP's way into the error state and out of it. While it has such a chore, a visit does no other work.

use super::choose::Matters;
use super::cycles::{CYCLES, Cycles, Record};
use crate::blocks::fifo::fifo;
use crate::blocks::ram::{At, ram};
use crate::rdma::engine::LATE;
use crate::rdma::ports::{Event, KIND_BITS};
use crate::rdma::settings::Settings;
use crate::rdma::verbs::{CODE_BITS, STATUS_BITS, Status};
use crate::rtl::{Bundle, Expr, Stream, any, bundle, concat, first_of, named, zeros};

/// The events that wait for their reader. Further ones wait in their QPs.
const EVENTS: usize = 16;

bundle! {
    struct Health {
        failed: Expr,
        /// An event is owed.
        announces: Expr,
        /// Memory has failed the responder.
        is_broken: Expr,
        cause: Expr,
    }
}

bundle! {
    /// What a visit must do first.
    pub struct Chores {
        pub failed: Expr,
        /// Software has written a PSN. Nothing is posted until that has taken effect.
        pub is_restarting: Expr,
        pub halts: Expr,
        pub flushes_work: Expr,
        pub flushes_receive: Expr,
        pub restarts_requester: Expr,
        pub restarts_responder: Expr,
        /// None of those is due.
        pub is_free: Expr,
        /// Memory has failed the responder for the first time.
        pub breaks: Expr,
    }
}

pub struct Life {
    health: Record<Health>,
    /// Wires that take each side's order to restart back.
    restarted: [Expr; 2],
    /// In cycles 2 and 3.
    pub two: Chores,
    pub three: Chores,
}

pub struct Reported {
    pub events: Stream<Event>,
    pub has_failed: Expr,
    /// The `STATE` register of the addressed QP.
    pub state: Expr,
}

/// In cycle 2: whether software has written this register since `restarted` was last high in a visit.
fn is_ordered(v: &Cycles, register: &str, restarted: &Expr) -> Expr {
    let (m, store) = (v.m, v.engine.port.qps.store(register));
    // A visit that may have read the old value leaves the order standing.
    let recent =
        (0..CYCLES).map(|cycles| m.delay(&format!("{register}_set"), &store.enable, cycles));
    let index = store
        .enable
        .mux(store.index.resize(v.qp[3].width()), &v.qp[3]);
    let enable = &store.enable | restarted & !any(recent);
    ram(
        m,
        &format!("c2_{register}_is_new"),
        At::new(&enable, &index),
        &store.enable,
        v.at(2),
    )
}

const PURPOSE: &str = "Fails, flushes and restarts a QP.";

impl Life {
    /// All are of cycle 2.
    pub fn new(
        v: &Cycles,
        matters: &Matters,
        settings: &Settings,
        is_responders_fault: &Expr,
        [has_work, has_receives]: [&Expr; 2],
    ) -> Self {
        let m = v.m;
        let scope = m.nest("life", PURPOSE);
        scope.latency(2);
        let shape = Health {
            failed: zeros(1),
            announces: zeros(1),
            is_broken: zeros(1),
            cause: zeros(STATUS_BITS),
        };
        let health = v.late_record("health", 2, &shape, true);
        let restarted =
            ["requester", "responder"].map(|side| m.later_wire(&format!("{side}_restarted"), 1));
        let (sending, receiving) = (
            is_ordered(v, "send_psn", &restarted[0]),
            is_ordered(v, "recv_psn", &restarted[1]),
        );
        let (is_live, failed) = (&matters.is_live, &health.value.failed);
        let is_restarting = m.wire("is_restarting", &sending | &receiving);
        let must_halt = m.wire(
            "must_halt",
            !failed & (&settings.halt | &sending & has_work),
        );
        let must_flush = m.wire("must_flush", failed & (has_work | has_receives));
        let may_restart = m.wire(
            "may_restart",
            is_live & &is_restarting & !&must_halt & !&must_flush,
        );
        let two = Chores {
            failed: failed.clone(),
            halts: is_live & &must_halt,
            flushes_work: is_live & failed & has_work,
            flushes_receive: is_live & failed & !has_work & has_receives,
            restarts_requester: &may_restart & (sending | failed),
            restarts_responder: may_restart & (receiving | failed),
            is_free: is_live & !&is_restarting & !must_halt & !must_flush,
            breaks: &matters.fault & is_responders_fault & !&health.value.is_broken,
            is_restarting,
        }
        .wired(m, "c2");
        Self {
            three: two.each("", |label, chore| v.permit(&label.name, chore)),
            health,
            restarted,
            two,
        }
    }

    /// In cycle 4, but for `matters` and `memory_status`. Each of `faults` is a condition that fails the QP, and its status. A visit that is
    /// about an AXI error has `memory_status`.
    pub fn finish(
        self,
        v: &Cycles,
        matters: &Matters,
        faults: [(Expr, Expr); 2],
        memory_status: &Expr,
    ) -> Reported {
        let m = v.m;
        let _scope = m.nest("life", PURPOSE);
        let before = v.carry(4, "health", &v.carry(3, "health", &self.health.value));
        let chores = self
            .three
            .each("", |label, chore| v.event(&label.name, chore));
        let matters = matters.each("", |label, matter| v.event(&label.name, matter));
        m.assign(&self.restarted[0], &self.three.restarts_requester);
        m.assign(&self.restarted[1], &self.three.restarts_responder);
        let restarts = m.wire(
            "restarts",
            &chores.restarts_requester | &chores.restarts_responder,
        );
        let fails = m.wire(
            "fails",
            any(faults.iter().map(|(fails, _)| fails)) | &matters.fault & !&before.failed,
        );
        let cause = chores.halts.mux(
            Status::Flushed.code(),
            v.four("memory_status", memory_status),
        );
        let has_room = m.later_wire("has_room", 1);
        let announces = m.wire(
            "announces",
            &matters.is_live & &before.announces & &has_room,
        );
        let next = Health {
            failed: &fails | &chores.halts | &before.failed & !&restarts,
            announces: &fails | &before.announces & !&announces,
            is_broken: &chores.breaks | &before.is_broken & !&chores.restarts_responder,
            cause: (&fails | &chores.halts & !&before.announces)
                .mux(first_of(faults, cause), &before.cause),
        }
        .wired(m, "health");
        let is_visit = m.wire("is_visit", &matters.is_live | &matters.fault);
        self.health.write(m, &is_visit, &next);

        m.section("The event, and a copy of the state for software.");
        let event = Event {
            kind: named("event_qp_error", KIND_BITS, 0),
            qp: v.engine.port.qps.look_up("c4_qp", v.at(4)).number,
            status: before.cause,
        };
        let (mut events, level) = fifo(m, "events", EVENTS, &announces, &event);
        events.payload.status = events.payload.status.resize(CODE_BITS);
        m.assign(&has_room, level.has_room(m, LATE));
        let copy = concat([next.cause.gate(&next.failed), next.failed]);
        let copy = v.engine.wiped(&is_visit, &v.four("qp", &v.qp[3]), &copy);
        Reported {
            state: copy.read(m, "addressed_state", v.read(&v.engine.sweep)),
            has_failed: fails,
            events,
        }
    }
}
