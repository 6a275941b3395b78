//! Picks the next packet for the wire, and spends its credits. A pick takes four cycles to show in all
//! that the next one depends on, and is made while the packet before it leaves.

use super::announce::Urgency;
use super::arbitration::{Contest, Turn, arbitrate};
use super::gate::Heard;
use super::own::Waiting;
use super::packets::{CREDIT_BITS, more_blocks};
use super::queues::Queued;
use super::registers::Settings;
use super::state::State;
use crate::rtl::{Bundle, Expr, Module, Stream, bundle, concat, one_hot, zeros};

/// A VL that has lacked credits for 2 to this power cycles, or at most twice that, is starved.
const PATIENCE_BITS: usize = 10;

bundle! {
    /// A packet that has been picked.
    pub struct Pick {
        pub is_flow_control: Expr,
        pub is_own: Expr,
        /// Or else a bit for its queue.
        pub queue: Expr,
        /// It is read, and does not reach the wire.
        pub is_discarded: Expr,
        pub more_beats: Expr,
    }
}

pub struct Candidates<'a> {
    pub heads: Vec<Stream<Queued>>,
    pub own: &'a Waiting,
    pub flow_control: &'a Urgency,
}

pub struct Picks {
    pub next: Stream<Pick>,
    pub picks: Expr,
    /// `next` is new, and has this PktLen.
    pub is_picked: Expr,
    pub words: Expr,
    /// The FCTBS of each VL.
    pub sent: Vec<Expr>,
    /// A bit for each VL that lacks credits, and for each that has done so for long.
    pub waits: Expr,
    pub starved: Expr,
    pub has_work: Expr,
}

fn starved(m: &Module, waits: &Expr) -> Expr {
    m.section("The VLs that wait for long.");
    let clock = m.state("clock", zeros(PATIENCE_BITS));
    m.next(&clock, clock.plus(1));
    let ticks = m.control("ticks", clock.all()).repeat(waits.width());
    let [waited, starved] = ["waited", "starved"].map(|name| m.state(name, zeros(waits.width())));
    m.next(&waited, waits & (&waited | &ticks));
    m.next(&starved, waits & (&starved | waited & ticks));
    starved
}

pub fn pick(
    m: &Module,
    settings: &Settings,
    state: &State,
    heard: &Heard,
    of: Candidates,
) -> Picks {
    let scope = m.nest("sender", "Sends a packet only when its VL has the credits.");
    scope.timing("4 cycles from one pick to the next");
    let (own, lanes) = (of.own, of.heads.len());
    let is_picked = m.state("is_picked", zeros(1));
    let charges = m.later_wire("charges", lanes);
    let words = m.later_wire("picked_words", own.packet.words.width());
    let (mut sent, mut fits) = (vec![], vec![]);
    for (lane, head) in of.heads.iter().enumerate() {
        m.section(&format!(
            "VL {lane}. A management packet goes before its queue."
        ));
        let name = |part: &str| format!("vl{lane}_{part}");
        let [fccl, fctbs] = ["fccl", "fctbs"].map(|it| m.state(&name(it), zeros(CREDIT_BITS)));
        let load = |count: &Expr, when: Expr, next: Expr| {
            m.next_if(count, &state.is_lost | when, next.gate(!&state.is_lost));
        };
        // The complement of a count that is one short is its negative.
        let cost = |words: &Expr| !more_blocks(words).resize(CREDIT_BITS);
        load(&fccl, heard.flow_control.bit(lane), heard.fccl.clone());
        load(&fctbs, charges.bit(lane), &fctbs - cost(&words));
        let wanted = own
            .lanes
            .bit(lane)
            .mux(&own.packet.words, &head.payload.words);
        let left = m.wire(&name("left"), &fccl - &fctbs + cost(&wanted));
        fits.push(!left.msb());
        sent.push(fctbs);
    }

    m.section("What could go, and whether it would reach the wire.");
    let fits = m.wire("fits", concat(fits).gate(&state.is_active));
    let of_heads = |part: fn(&Stream<Queued>) -> &Expr| concat(of.heads.iter().map(part));
    let (offered, is_dropped) = (
        of_heads(|it| &it.valid),
        of_heads(|it| &it.payload.is_dropped),
    );
    let is_hopeless = m.wire(
        "is_hopeless",
        &is_dropped | (!&state.is_active).repeat(lanes),
    );
    let ready = m.control("ready", &offered & !&own.lanes & (&fits | &is_hopeless));
    let may_go = m.reg("may_go", &fits & !is_dropped);
    let waits = (offered & !is_hopeless | own.lanes.gate(&state.is_active)) & !&fits;
    let waits = m.control("waits", waits);
    let own_may_go = m.wire(
        "own_fits",
        (&own.lanes & fits).any() | &own.is_vl15 & !&state.is_lost,
    );
    let starved = starved(m, &waits);
    let gives_way = &own.is_followed & (&own.lanes & &starved).any();
    let is_hopeless = !own.lanes.any() | !&state.is_active | gives_way;
    let own_is_ready = m.control("own_is_ready", &own.valid & (&own_may_go | is_hopeless));
    let own_may_go = m.reg("own_may_go", own_may_go);

    m.section("The choice: flow control, then management, then the data VLs.");
    let is_fresh = m.wire(
        "is_fresh",
        !&is_picked & !m.control("was_picked", &is_picked),
    );
    let shape = Turn {
        lanes: zeros(lanes),
        is_high: zeros(1),
        is_low: zeros(1),
    };
    let picked = shape.later(m, "picked");
    let contest = Contest {
        ready: &ready,
        is_fresh: &is_fresh,
        is_picked: &m.wire("queue_is_picked", &is_picked & picked.lanes.any()),
        picked: &picked,
        more_blocks: &more_blocks(&words),
    };
    let turn = arbitrate(m, settings, &contest);
    let is_due = &of.flow_control.is_due;
    let has_any = is_due.mux(
        &of.flow_control.is_ready,
        &own_is_ready | turn.lanes.any() & !&own.has_more,
    );
    let picks = m.later_wire("picks", 1);
    let has_choice = m.control("has_choice", is_fresh & !&picks & has_any);
    let is_flow_control = m.reg("chooses_flow_control", is_due);
    let is_own = m.reg("chooses_own", !is_due & &own_is_ready);
    let turn = Turn {
        lanes: turn.lanes.gate(!is_due & !&own_is_ready),
        ..turn
    };
    let turn = turn.registered(m, "chosen", &!zeros(1));
    let (may_go, own_may_go) = (m.reg("might_go", may_go), m.reg("own_might_go", own_may_go));

    m.section("The pick.");
    let (valid, taken) = (
        m.state("next_valid", zeros(1)),
        m.later_wire("next_ready", 1),
    );
    let is_free = m.wire("next_is_free", !&valid | &taken);
    m.assign(&picks, &has_choice & &is_free);
    m.next(&is_picked, &picks);
    m.next_if(&valid, &is_free, &has_choice);
    let of_choice = |part: fn(&Queued) -> &Expr| {
        let heads = of.heads.iter().map(|head| part(&head.payload).clone());
        let cases = turn.lanes.chunks(1).into_iter().zip(heads);
        let own = part(&own.packet);
        one_hot(own.width(), cases.chain([(is_own.clone(), own.clone())]))
    };
    let goes = &is_flow_control | &is_own & own_may_go | (&turn.lanes & may_go).any();
    let pick = Pick {
        more_beats: of_choice(|it| &it.more_beats),
        is_discarded: !goes | &state.is_lost,
        queue: turn.lanes.clone(),
        is_own: is_own.clone(),
        is_flow_control,
    };
    let pick = pick.registered(m, "next", &is_free);
    m.assign(
        &words,
        m.reg_if("next_words", &is_free, of_choice(|it| &it.words)),
    );
    let is_charged = &is_picked & !&pick.is_discarded;
    m.assign(
        &charges,
        (&pick.queue | own.lanes.gate(&pick.is_own)).gate(is_charged),
    );
    let turn = Turn {
        lanes: pick.queue.clone(),
        ..turn.registered(m, "next_turn", &is_free)
    };
    picked.connect(m, &turn);
    for (lane, head) in of.heads.into_iter().enumerate() {
        head.take(m, &is_picked & pick.queue.bit(lane));
    }
    let is_pushed = &own.valid & &own.is_followed;
    Picks {
        has_work: m.wire("has_work", ready.any() | own_is_ready | is_pushed | &valid),
        next: Stream::new(m, "next", valid, &taken, pick),
        picks,
        is_picked,
        words,
        sent,
        waits,
        starved,
    }
}
