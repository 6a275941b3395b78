//! InfiniBand's link layer, between the port and the PHY: states, credits and VL arbitration.

mod announce;
mod arbitration;
mod gate;
mod grants;
mod output;
mod own;
mod packets;
mod queues;
mod registers;
mod sender;
mod sizes;
mod state;

use self::announce::{Circumstances, Urgency};
pub use self::own::Own;
pub use self::packets::lanes_of;
pub use self::registers::{ENTRIES, Settings, vl_cap};
use self::sizes::Sizes;
use crate::blocks::axis::{FrameBeat, Frames};
use crate::blocks::registers::RegisterMap;
use crate::config::Config;
use crate::error::Error;
use crate::port::Context;
use crate::port::counters::{Leaving, Transmitted};
use crate::port::filter::Filtered;
use crate::rtl::{Bundle, Expr, Part, Stream, any, bundle, concat, lit, zeros};

const LINK: Part = Part {
    name: "link",
    purpose: "The link layer: its state, credits in both directions, and a queue for each data VL.",
};

bundle! {
    /// What the link layer tells its registers.
    pub struct Reports {
        link_state: Expr,
        waiting: Expr,
        link_errors: Expr,
        link_discards: Expr,
        link_refusals: Expr,
        credit_overruns: Expr,
        link_downed: Expr,
        link_recoveries: Expr,
        symbol_errors: Expr,
    }
}

pub struct Sources<'a> {
    /// The wire's packets, and a wire to drive: the beat is for the parser.
    pub wire: &'a Frames,
    pub admits: &'a Expr,
    pub filtered: &'a Filtered,
    /// The blocks in each part of the receive buffer.
    pub levels: &'a [Expr],
    pub time: &'a Expr,
    pub built: Stream<FrameBeat>,
    pub own: Option<Own>,
    /// The size of each VL's queue.
    pub queue_bytes: usize,
}

/// What those who send need to know of the data VLs.
pub struct Lanes {
    pub is_active: Expr,
    /// The beats in each queue.
    pub levels: Vec<Expr>,
    /// A bit for each that has long had no credits.
    pub starved: Expr,
}

pub struct Layer {
    pub lanes: Lanes,
    pub reports: Reports,
    /// It has work that shows on no bus.
    pub is_busy: Expr,
    /// The wire holds all of that up.
    pub is_stalled: Expr,
    transmitted: Transmitted,
    waits: Expr,
}

impl Layer {
    /// With what has reached the wire in place of what was built.
    pub fn recount(&self, built: Leaving) -> Leaving {
        Leaving {
            transmitted: self.transmitted.clone(),
            port_xmit_wait: built.port_xmit_wait | &self.waits,
            ..built
        }
    }
}

/// `map` with the link layer's registers, or why the configuration can have none.
pub fn extend(config: &Config, map: RegisterMap) -> Result<RegisterMap, Error> {
    Sizes::check(config)?;
    Ok(registers::extend(config, map))
}

/// Returns the frames for the wire.
pub fn layer(port: &Context, settings: &Settings, from: Sources) -> (Stream<FrameBeat>, Layer) {
    let (m, config, lanes) = (port.m, port.config, port.config.vls);
    let phy_up = m.input("phy_up", 1, "The PHY has trained, and carries packets");
    let scope = m.enter(LINK);
    scope.timing("none to the parser, and 9 cycles from a packet's last beat to the wire");
    let [is_clear, own_is_picked] = ["is_clear", "own_is_picked"].map(|it| m.later_wire(it, 1));
    let (packet, subnet) = (from.filtered, port.tables.settings.subnet());
    let is_data = &packet.sound & !&packet.checks.notes.on_vl15;
    let causes = state::Causes {
        phy_up: &phy_up,
        is_clear: &is_clear,
        hears_data: &m.control("hears_data", &packet.valid & &packet.beat.last & is_data),
    };
    let state = state::state(m, settings, &causes);
    let gate = gate::gate(m, from.wire, &state, lanes);
    m.assign(from.admits, gate.admits);
    let grants = grants::grants(m, config, &gate.heard, from.levels, &state.is_lost);

    let operational = concat((0..lanes).map(|lane| subnet.is_operational(&lit(4, lane))));
    let operational = m.reg("operational", operational);
    let reads = m.later_wire("queue_reads", lanes);
    let queues = queues::queues(m, config, from.queue_bytes, from.built, &reads);
    let own = own::describe(m, config, from.own.as_ref(), &operational, &own_is_picked);
    let turn = Urgency {
        is_due: zeros(1),
        is_ready: zeros(1),
    }
    .later(m, "flow_control");
    let candidates = sender::Candidates {
        heads: queues.heads,
        own: &own,
        flow_control: &turn,
    };
    let picks = sender::pick(m, settings, &state, &gate.heard, candidates);
    let (pick, is_picked) = (picks.next.payload.clone(), &picks.is_picked);
    m.assign(&own_is_picked, is_picked & &pick.is_own);
    let has_left = m.later_wire("flow_control_has_left", 1);
    let now = m.reg("link_now", from.time);
    let circumstances = Circumstances {
        state: &state,
        grants: &grants,
        operational: &operational,
        sent: &picks.sent,
        refreshes: &announce::refresh(m, &now, &settings.control.credit_period),
        is_idle: &!&picks.next.valid,
        picks: &picks.picks,
        is_picked: &m.wire("flow_control_is_picked", is_picked & &pick.is_flow_control),
        has_left: &has_left,
    };
    let announced = announce::announce(m, &circumstances);
    turn.connect(m, &announced.urgency);
    let sources = output::Sources {
        queued: &queues.beat,
        own: from.own.map(|own| own.frames),
        flow_control: &announced.packet,
    };
    let output = output::output(m, picks.next, sources);
    m.assign(&reads, output.reads);
    m.assign(&has_left, output.flow_control_leaves);
    m.assign(&is_clear, output.is_clear);

    m.section("The PHY's other signals, and the events of the counters.");
    let pulse = |name: &str, what: &str| m.input(name, 1, &format!("High for one cycle: {what}"));
    m.output(
        "phy_disable",
        &settings.control.disable,
        "The PHY is to take the link down, and keep it so",
    );
    let meaning = "1 Down, 2 Initialize, 3 Armed, 4 Active";
    m.output("link_state", &state.code, meaning);
    let is_packet = m.wire("packet_is_picked", is_picked & !&pick.is_flow_control);
    let leaves = m.wire("packet_leaves", &is_packet & !&pick.is_discarded);
    let reports = Reports {
        link_state: state.code,
        waiting: picks.waits.clone(),
        link_errors: gate.has_error,
        link_discards: is_packet & pick.is_discarded,
        link_refusals: gate.refuses,
        credit_overruns: grants.is_overrun,
        link_downed: state.has_fallen,
        link_recoveries: pulse(
            "phy_recovered",
            "the PHY has retrained without losing the link",
        ),
        symbol_errors: pulse("phy_symbol_error", "the PHY has met a bad symbol"),
    };
    let transmitted = Transmitted {
        port_xmit_data: picks.words.gate(&leaves),
        port_xmit_pkts: leaves,
    };
    let is_busy = any([
        announced.has_news,
        grants.changes.any(),
        picks.has_work,
        output.is_busy,
    ]);
    let layer = Layer {
        lanes: Lanes {
            is_active: state.is_active,
            levels: queues.levels,
            starved: picks.starved,
        },
        reports: reports.wired(m, "counts"),
        is_busy: m.wire("link_is_busy", is_busy),
        is_stalled: m.wire(
            "link_is_stalled",
            &output.frames.valid & !&output.frames.ready,
        ),
        transmitted: transmitted.wired(m, "link_counts"),
        waits: m.wire("link_waits", picks.waits.any()),
    };
    (output.frames, layer)
}
