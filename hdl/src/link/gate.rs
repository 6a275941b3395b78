//! In front of the parser: takes flow-control packets off the wire, and keeps out what the state forbids.

use super::packets::{FLOW_CONTROL_BYTES, FlowControl, Lrh, lanes_of, lpcrc, more_blocks};
use super::state::State;
use crate::blocks::axis::Frames;
use crate::rtl::{Bundle, Expr, Module, bundle, ones};

bundle! {
    /// What has come, in the order of the wire. Its first two have a bit for each data VL.
    pub struct Heard {
        /// A data packet has ended.
        pub data: Expr,
        pub flow_control: Expr,
        /// The data packet's blocks, less one.
        pub more_blocks: Expr,
        pub fctbs: Expr,
        pub fccl: Expr,
    }
}

pub struct Gate {
    /// The beat on the wire is for the parser.
    pub admits: Expr,
    pub heard: Heard,
    pub has_error: Expr,
    pub refuses: Expr,
}

pub fn gate(m: &Module, wire: &Frames, state: &State, lanes: usize) -> Gate {
    let scope = m.nest("gate", "Sorts what comes from the wire.");
    scope.timing("none to the parser, and 3 cycles to the credits");
    let (axis, moves) = (&wire.axis, m.wire("arrives", wire.stream().moves()));
    let is_first = m.state("is_first", ones(1));
    m.next_if(&is_first, &moves, &axis.last);
    let has = |bytes: usize| axis.keep.bit(bytes - 1);
    let has_head = has(FLOW_CONTROL_BYTES);
    let is_flow_control = m.wire(
        "is_flow_control",
        &axis.last & &has_head & !has(FLOW_CONTROL_BYTES + 1),
    );
    let is_allowed = &state.receives | &state.is_up & Lrh::of(&axis.data).vl.all();
    let opens = m.wire("opens", is_allowed & !&is_flow_control);

    m.section("Stage 1: the packet's first bytes, until its end.");
    let starts = m.wire("starts", &moves & &is_first);
    let is_open = m.control_if("is_open", &starts, &opens);
    let head = m.reg_if("head", &starts, axis.data.resize(8 * FLOW_CONTROL_BYTES));
    let is_flow_control = m.control_if("head_is_flow_control", &starts, is_flow_control);
    let counts = m.control_if("head_counts", &starts, has_head & &state.is_up);
    let ends = m.control("ends", moves & &axis.last);
    let is_marked = m.reg("is_marked", &wire.error);

    m.section("Stages 2 and 3: the LPCRC, and the VL.");
    let (lrh, packet) = (Lrh::of(&head), FlowControl::of(&head));
    let is_news = m.wire("is_news", &ends & counts);
    let syndrome = m.reg("syndrome", lpcrc(&head.resize(32)) ^ head.above(32));
    let is_sound = m.reg("is_sound", !is_marked & packet.op.below(2)) & syndrome.is(0);
    let is_sound = m.wire("is_intact", is_sound);
    let tells = m.control("tells", &is_news & &is_flow_control);
    let data = lanes_of(&lrh.vl, lanes).gate(is_news & !&is_flow_control);
    let told = m.reg("told_lanes", lanes_of(&packet.vl, lanes));
    let later = |name: &str, value: Expr| m.delay(name, value, 2);
    let heard = Heard {
        data: m.delay_control("data_lanes", data, 2),
        flow_control: m.control("flow_control_lanes", told.gate(&tells & &is_sound)),
        more_blocks: later("more_blocks", more_blocks(&lrh.words)),
        fctbs: later("fctbs", packet.fctbs),
        fccl: later("fccl", packet.fccl),
    };
    Gate {
        admits: m.wire("admits", is_first.mux(opens, &is_open)),
        heard: heard.wired(m, "heard"),
        has_error: m.wire("counts_link_errors", tells & !is_sound),
        refuses: m.wire("counts_link_refusals", ends & !is_open & !is_flow_control),
    }
}
