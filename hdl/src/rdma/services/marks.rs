//! The QPs whose packets had a congestion mark, and those that had a CNP, thinned out for the sequencer.

use crate::blocks::fifo::fifo;
use crate::blocks::ram::At;
use crate::port::filter::Filtered;
use crate::protocol::headers::{BTH, IPV4, IPV6};
use crate::protocol::keywords::Transport::{Cnp, Rc, Uc};
use crate::protocol::opcodes::service;
use crate::rdma::engine::Engine;
use crate::rtl::{Bundle, Expr, any, concat, ones};
use crate::services::isa::Pulse;
use crate::services::registers::Congestion;
use crate::services::sequencer::Orders;

/// The microseconds that a QP's last notice is remembered by.
const STAMP_BITS: usize = 24;
const QUEUE: usize = 32;

/// The oldest QP in a queue.
pub struct Oldest {
    pub valid: Expr,
    pub qp: Expr,
}

/// Queues `qp` when it `happens`, unless it was queued less than `period` ago.
fn thinned(engine: &Engine, name: &str, [happens, qp, now, period, pops]: [&Expr; 5]) -> Oldest {
    let m = engine.m;
    let scope = m.nest(name, "Passes one notice for each QP and period.");
    scope.latency(5);
    let qps = [1, 2, 3].map(|stage| m.delay("qp", qp, stage));
    let valid = [1, 2, 3].map(|stage| m.later_wire(&format!("valid{stage}"), 1));
    // The stamp of one that is still on its way has not been written.
    let is_repeat = any(qps
        .iter()
        .zip(&valid)
        .map(|(other, valid)| valid & other.equals(qp)));
    m.assign(&valid[0], m.control("is_new", happens & !is_repeat));
    m.assign(&valid[1], m.control("is_read", &valid[0]));
    let now = now.resize(STAMP_BITS);
    let stamps = engine.wiped(&valid[2], &qps[2], &concat([now.clone(), ones(1)]));
    let stamp = stamps.read(m, "stamp", At::new(&ones(1), qp));
    let elapsed = m.reg("elapsed", now - stamp.resize(STAMP_BITS));
    let is_recent = m.reg("has_stamp", stamp.msb()) & elapsed.less(period.resize(STAMP_BITS));
    let (queue, level) = fifo(m, "queue", QUEUE, &valid[2], &qps[2]);
    m.assign(
        &valid[2],
        m.control("passes", &valid[1] & !is_recent & level.has_room(m, 3)),
    );
    Oldest {
        valid: queue.valid.clone(),
        qp: queue.take(m, pops),
    }
}

/// The marked QPs, and the notified ones.
pub fn marks(
    engine: &Engine,
    settings: &Congestion,
    packet: &Filtered,
    now: &Expr,
    orders: &Orders,
) -> [Oldest; 2] {
    let (m, fields, checks) = (engine.m, &packet.parsed.fields, &packet.checks);
    let is_good =
        &packet.valid & &packet.beat.last & &packet.sound & !checks.refusals.packed().any();
    let is_good = m.wire(
        "is_good",
        is_good & !checks.target.qp_index.msb() & &settings.ecn,
    );
    let service = service(&fields.get(&BTH.opcode));
    let is_marked = fields.has(&IPV4) & fields.or_zeros(&IPV4.ecn).all()
        | fields.has(&IPV6) & fields.or_zeros(&IPV6.tclass).resize(2).all();
    let is_connected = engine.serves(&service, Rc) | engine.serves(&service, Uc);
    let marked = m.control("is_marked", &is_good & is_connected & is_marked);
    let notified = m.control("is_notified", is_good & service.equals(Cnp.service()));
    let qp = m.reg(
        "noted_qp",
        checks.target.qp_index.resize(engine.config.qp_bits()),
    );
    [
        ("marks", marked, &settings.cnp_period, Pulse::Marked),
        ("cnps", notified, &settings.cut_period, Pulse::Notified),
    ]
    .map(|(name, happens, period, done)| {
        thinned(
            engine,
            name,
            [&happens, &qp, now, period, &orders.pulse(done)],
        )
    })
}
