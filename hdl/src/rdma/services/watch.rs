//! What the transport's visits tell the sequencer.

use crate::blocks::ram::{At, ram};
use crate::protocol::keywords::Transport::Ud;
use crate::rdma::engine::Engine;
use crate::rdma::visit::Glimpse;
use crate::rtl::{Expr, all, concat, ones, zeros};
use crate::services::isa::{Code, Output, Pulse, Watch};
use crate::services::sequencer::Orders;

const PURPOSE: &str = "Tells the sequencer of the QPs that need it.";

/// In cycle 2: the QP is connected, and its peer's MAC address is zero.
pub fn lacks_mac(engine: &Engine, visit: &Glimpse) -> Expr {
    let (m, _scope) = (engine.m, engine.m.nest("watch", PURPOSE));
    let is_zero = |register: &str| {
        let store = engine.port.qps.store(register);
        let index = store.index.resize(engine.config.qp_bits());
        let (write, always) = (At::new(&store.enable, &index), ones(1));
        ram(
            m,
            &format!("c1_{register}_is_zero"),
            write,
            &store.data.is(0),
            At::new(&always, &visit.qp[0]),
        )
    };
    let is_connected = !engine.serves(&visit.service, Ud);
    m.reg(
        "c2_lacks_mac",
        is_connected & all(["peer_mac0", "peer_mac1"].map(is_zero)),
    )
}

/// Whether there is a hint, and its word. One that finds no room comes again with the next visit.
pub fn hint(engine: &Engine, visit: &Glimpse, lacks_mac: &Expr, orders: &Orders) -> (Expr, Expr) {
    let (m, scope) = (engine.m, engine.m.nest("watch", PURPOSE));
    scope.latency(2);
    let bits = orders.value.resize(Watch::ALL.len());
    let watches = engine.wiped(&orders.tells(Output::Watch), &orders.qp, &bits);
    let watches = watches.read(m, "c3_watches", At::new(&ones(1), &visit.qp[2]));
    let cause = |watch: &Watch| {
        let is_set = watches.bit(watch.number());
        match watch {
            Watch::Packet => is_set & &visit.hears,
            Watch::Failure => is_set & &visit.has_failed,
            Watch::Starved => !is_set & &visit.would_send & m.reg("c3_lacks_mac", lacks_mac),
        }
    };
    let causes = m.control(
        "c4_causes",
        concat(Watch::ALL.iter().map(cause)).gate(&visit.is_live),
    );
    let valid = m.state("has_hint", zeros(1));
    m.next(&valid, valid.mux(!orders.pulse(Pulse::Hint), causes.any()));
    let word = concat([m.reg("c4_qp", &visit.qp[3]).resize(16), causes]);
    let word = m.reg_if("hint", !&valid, word);
    (valid, word)
}
