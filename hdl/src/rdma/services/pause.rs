//! Pause frames and PFC, in both directions.

use crate::blocks::axis::{Beat, FrameBeat};
use crate::protocol::neighbours::{LEAST_FRAME, pause};
use crate::rdma::engine::Engine;
use crate::rdma::inbox::Fill;
use crate::rtl::{Expr, Module, Stream, bits_for, concat, lit, named, select, zeros};
use crate::services::registers::{Congestion, RATE_BITS};

/// A pause is renewed after 2 to this power cycles, which is at most half of the longest one.
const RENEWAL_BITS: usize = 14;
const PURPOSE: &str = "Obeys pause frames, and sends them.";

/// Whether a pause lasts. It `starts`, with this many `quanta`.
pub fn is_paused(engine: &Engine, settings: &Congestion, starts: &Expr, quanta: &Expr) -> Expr {
    let m = engine.m;
    let scope = m.nest("pause", PURPOSE);
    scope.latency(1);
    m.section("The time that is left, in the beats of the line and their fractions. Its top bit is a borrow.");
    let fraction = RATE_BITS + pause::QUANTUM_BYTES.ilog2() as usize - engine.lane_bits();
    let asked = concat([zeros(fraction), quanta.clone(), quanta.is(0)]);
    let left = m.state("time_left", concat([zeros(asked.width() - 1), !zeros(1)]));
    let step = settings.line_rate.resize(left.width());
    m.next_if(&left, starts | !left.msb(), starts.mux(asked, &left - step));
    m.control("is_paused", !left.msb() & &settings.obey_pause)
}

/// `frames`, of which none starts while `is_paused`.
pub fn gate(m: &Module, frames: Stream<FrameBeat>, is_paused: &Expr) -> Stream<FrameBeat> {
    let _scope = m.nest("pause", PURPOSE);
    let has_begun = m.state("has_begun", zeros(1));
    let is_open = m.wire("is_open", &has_begun | !is_paused);
    let (valid, ready) = (&frames.valid & &is_open, m.later_wire("gated_ready", 1));
    let gated = Stream::new(m, "gated", valid, &ready, frames.take(m, &ready & is_open));
    m.next_if(
        &has_begun,
        &gated.valid,
        !(ready & &gated.payload.beat.last),
    );
    gated
}

/// A frame each time that the receive buffer has filled or drained, and now and then while it is full.
pub fn frames(engine: &Engine, settings: &Congestion, fill: &Fill) -> Stream<FrameBeat> {
    let (m, lanes) = (engine.m, engine.config.width / 8);
    let _scope = m.nest("pause", PURPOSE);
    m.section("The frames.");
    let [valid, asks] = ["pause_valid", "asks"].map(|name| m.state(name, zeros(1)));
    let (age, ready) = (
        m.state("age", zeros(RENEWAL_BITS + 1)),
        m.later_wire("pause_ready", 1),
    );
    let is_full = &settings.send_pause & asks.mux(&fill.is_over_quarter, &fill.is_over_half);
    let starts = m.wire("starts", !&valid & (is_full.differs(&asks) | age.msb()));
    m.next_if(&asks, &starts, is_full);
    m.next_if(
        &age,
        &starts | &asks & !age.msb(),
        age.plus(1).gate(!&starts),
    );
    let is_pfc = m.reg_if("sends_pfc", &starts, &settings.pfc);
    let priority = (0..8).map(|priority| settings.priority.is(priority));
    let priorities = m.reg_if("priorities", &starts, concat(priority).gate(&settings.pfc));

    let time = |when: Expr| m.wire("is_longest", when & &asks).repeat(16);
    let opcodes = [("pfc", pause::PFC), ("link_pause", pause::LINK)];
    let [pfc, link] = opcodes.map(|(name, code)| named(name, 16, code));
    let fields = [
        lit(48, pause::MAC),
        engine.port.tables.settings.mac().clone(),
        lit(16, pause::ETHER_TYPE),
        m.wire("opcode", is_pfc.mux(pfc, link)),
        m.wire("first_word", priorities.resize(16) | time(!is_pfc)),
    ];
    let fields = fields
        .into_iter()
        .chain(priorities.chunks(1).into_iter().map(time));
    let beats = LEAST_FRAME.div_ceil(lanes);
    let bytes = concat(fields.map(|field| field.swap_bytes())).resize(8 * lanes * beats);
    let keep = Expr::from_bits((0..lanes * beats).map(|byte| byte < LEAST_FRAME));
    let position = m.state("position", zeros(bits_for(beats - 1)));
    let last = m.wire("is_last", position.is(beats - 1));
    m.next_if(&position, &valid & &ready, position.plus(1).gate(!&last));
    m.next(&valid, starts | &valid & !(&ready & &last));
    let payload = FrameBeat {
        beat: Beat {
            data: select(&position, &bytes.chunks(8 * lanes)),
            keep: select(&position, &keep.chunks(lanes)),
            last,
        },
        error: zeros(1),
        sideband: (engine.config.sideband > 0).then(|| zeros(engine.config.sideband)),
    };
    Stream {
        valid,
        ready,
        payload,
    }
}
