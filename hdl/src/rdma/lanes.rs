//! Keeps a QP from sending while its VL's queue might not take the packet. So a VL that has no credits
//! never fills the way out, which all QPs share.

use super::depart::Departures;
use super::engine::{Engine, JOBS};
use super::visit::{Glimpse, Holds};
use crate::blocks::fifo::fifo;
use crate::link::{Lanes, lanes_of};
use crate::protocol::headers::LRH;
use crate::protocol::mtu::MOST_BITS;
use crate::rtl::{Bundle, Expr, Part, concat, select, zeros};

const LANES: Part = Part {
    name: "lanes",
    purpose: "Holds back the QPs whose VL has no room in its queue.",
};

/// Beyond the margins below, this leaves enough to hide memory's latency.
pub const QUEUE_BYTES: usize = 65536;
/// The most that a packet has besides its payload.
const HEADER_BYTES: usize = 97;
/// The packets that may be decided on before a hold takes effect.
const LAG: usize = 5;
const BUILDER_BEATS: usize = 48;

/// Drives `holds`.
pub fn hold(engine: &Engine, visit: &Glimpse, gone: &Departures, link: &Lanes, holds: &Holds) {
    let (m, config, lanes) = (engine.m, engine.config, engine.config.vls);
    let scope = m.enter(LANES);
    scope.latency(LAG);
    let beat_bytes = config.width / 8;
    let (beats, headers) = (
        QUEUE_BYTES / beat_bytes,
        HEADER_BYTES.div_ceil(beat_bytes) + 1,
    );
    let largest = (1 << MOST_BITS) / beat_bytes + headers;
    // A packet that has begun to leave counts only as it reaches its queue.
    let for_acks = beats - largest - BUILDER_BEATS - (LAG + 1) * headers;
    let for_payloads = for_acks - LAG * largest;

    m.section("The VL of each packet on the way.");
    let vls = engine
        .port
        .tables
        .settings
        .subnet()
        .sl_to_vl
        .chunks(LRH.vl.width());
    let vls = Vec::from_iter(vls.iter().map(|vl| vl.resize(lanes.ilog2() as usize)));
    let sl = visit.sl.as_ref().expect("an InfiniBand engine");
    let (decided, left) = match lanes {
        1 => (visit.decides.clone(), gone.starts.clone()),
        _ => {
            let vl = m.reg("c4_vl", select(&m.reg("c3_sl", sl), &vls));
            let (open, _) = fifo(m, "open_vls", JOBS, &visit.decides, &vl);
            let oldest = open.take(m, &gone.starts);
            (
                lanes_of(&vl, lanes).gate(&visit.decides),
                lanes_of(&oldest, lanes).gate(&gone.starts),
            )
        }
    };

    let bits = beats.ilog2() as usize + 2;
    let cost = |name: &str, length: &Expr| {
        m.wire(
            name,
            length.above(engine.lane_bits()).resize(bits).plus(headers),
        )
    };
    let (charge, refund) = (cost("charge", &visit.length), cost("refund", &gone.length));
    let (mut is_early, mut is_blocked) = (vec![], vec![]);
    for (lane, level) in link.levels.iter().enumerate() {
        m.section(&format!("VL {lane}."));
        let name = |part: &str| format!("vl{lane}_{part}");
        let coming = m.state(&name("coming"), zeros(bits));
        let refund = m.control(&name("refund"), refund.gate(left.bit(lane)));
        m.next(&coming, &coming + charge.gate(decided.bit(lane)) - refund);
        let total = m.wire(&name("total"), &coming + level.resize(bits));
        let is_full = !total.below(for_payloads);
        // A QP that is blocked takes no turns, and waits for the scan.
        let blocks = !total.below(for_acks) | &is_full & link.starved.bit(lane);
        is_blocked.push(m.reg(&name("blocks"), blocks));
        is_early.push(m.reg(&name("is_full"), is_full));
    }

    m.section("The QP in cycle 2.");
    let of_qp = |name: &str, flags: &[Expr]| {
        let of_sl = |vl: &Expr| match flags {
            [only] => only.clone(),
            _ => select(vl, flags),
        };
        select(sl, &m.reg(name, concat(vls.iter().map(of_sl))).chunks(1))
    };
    let own = Holds {
        is_blocked: of_qp("blocked_sls", &is_blocked),
        is_early: of_qp("full_sls", &is_early),
    };
    holds.connect(m, &own);
}
