//! The QPs that have something to send wait in a queue, and get one packet for each turn.

use super::cycles::Cycles;
use crate::blocks::fifo::fifo;
use crate::rdma::depart::Departures;
use crate::rdma::engine::{Engine, JOBS, LATE};
use crate::rdma::retire::SERIAL_BITS;
use crate::rtl::{Expr, RamStyle, Stream, zeros};

/// The beats of payload that may be on their way to the builder. It must hide memory's latency, and
/// it is also how long an ACK can wait behind data.
const BACKLOG: usize = 384;
/// Holds that, and the largest packets that may follow before it is noticed.
const BACKLOG_BITS: usize = 14;

/// The visited QP `wants` another turn, as of cycle 4. In cycle 3, `has_turn` says that it uses its present one up.
pub fn queue(v: &Cycles, is_visit: &Expr, wants: &Expr, has_turn: &Expr) -> Stream<Expr> {
    let (m, engine) = (v.m, v.engine);
    let scope = m.nest("turns", "The queue of QPs that have something to do.");
    scope.latency(3);
    let (qp, wants) = (
        v.four("qp", &v.qp[3]),
        m.wire("wants_turn", v.event("is_visit", is_visit) & wants),
    );
    let has_turn = m.control("c4_has_turn", has_turn);
    let write = engine.wiped(&(&wants | &has_turn), &qp, &wants);
    let queued = m.memory(
        "queued_ram",
        RamStyle::Distributed,
        &write.enable,
        &write.index,
        &write.data,
    );
    let joins = m.wire(
        "joins",
        wants & (has_turn | !m.read("is_queued", &queued, &qp)),
    );
    fifo(m, "turns", engine.config.qps, &joins, &qp).0
}

pub struct Credit {
    /// A packet may be sent.
    pub for_packet: Expr,
    /// It may have a payload.
    pub for_payload: Expr,
    /// The serial number of the next job.
    pub serial: Expr,
}

/// The transport `sends` a packet with a payload of this `length`.
pub fn credit(engine: &Engine, sends: &Expr, length: &Expr, departures: &Departures) -> Credit {
    let m = engine.m;
    let scope = m.nest("credit", "Counts what is on its way to the builder.");
    scope.latency(2);
    let serial = m.state("given", zeros(SERIAL_BITS));
    m.next_if(&serial, sends, serial.plus(1));
    let open = m.wire("open_jobs", &serial - &departures.serial);
    let beats = |when: &Expr, length: &Expr| {
        length
            .above(engine.lane_bits())
            .gate(when)
            .resize(BACKLOG_BITS)
    };
    let backlog = m.state("backlog", zeros(BACKLOG_BITS));
    let change = m.control(
        "backlog_change",
        beats(sends, length) - beats(&departures.starts, &departures.length),
    );
    m.next(&backlog, &backlog + change);
    let has_jobs = m.wire("has_jobs", open.below(JOBS - LATE) & &departures.has_room);
    Credit {
        for_payload: m.control("has_credit_for_payload", &has_jobs & backlog.below(BACKLOG)),
        for_packet: m.control("has_credit_for_packet", has_jobs),
        serial,
    }
}
