//! When a flow-control packet goes, and what it says.

use super::grants::Grants;
use super::packets::{CREDIT_BITS, FlowControl, lpcrc};
use super::state::State;
use crate::blocks::compare::index_of_first;
use crate::protocol::headers::LRH;
use crate::rtl::{Expr, Module, bundle, concat, lit, one_hot, ones, zeros};

/// The least cycles between two of them. Beside data they so take about 1% of the bus.
const GAP: usize = 96;
const IDLE_GAP: usize = 32;
/// From a count to the packet that has it.
const STAGES: usize = 3;

pub struct Circumstances<'a> {
    pub state: &'a State,
    pub grants: &'a Grants,
    /// A bit for each VL that is in use, and the FCTBS of each.
    pub operational: &'a Expr,
    pub sent: &'a [Expr],
    /// Every VL is to be told again.
    pub refreshes: &'a Expr,
    /// No packet waits for the wire.
    pub is_idle: &'a Expr,
    /// Any packet is being picked; ours has been; and ours has left.
    pub picks: &'a Expr,
    pub is_picked: &'a Expr,
    pub has_left: &'a Expr,
}

bundle! {
    pub struct Urgency {
        /// Nothing else may be picked, since that would change the FCTBS.
        pub is_due: Expr,
        pub is_ready: Expr,
    }
}

pub struct Announcement {
    pub urgency: Urgency,
    pub packet: Expr,
    pub has_news: Expr,
}

/// High once in every `period` of the time `now`, however far that jumps.
pub fn refresh(m: &Module, now: &Expr, period: &Expr) -> Expr {
    let scope = m.nest("refresh", "The timer that repeats the credits.");
    scope.latency(2);
    let (last, refreshes) = (
        m.state("refreshed", zeros(now.width())),
        m.state("refreshes", zeros(1)),
    );
    let since = m.control("since", now - &last);
    let is_over = since.above(period.width()).any() | !since.resize(period.width()).less(period);
    let is_stale = m.control("was_refreshed", &refreshes) | &refreshes;
    m.next(&refreshes, is_over & !is_stale & since.any());
    m.next_if(&last, &refreshes, now);
    refreshes
}

pub fn announce(m: &Module, it: &Circumstances) -> Announcement {
    let scope = m.nest("announce", "Makes the flow-control packets.");
    scope.latency(STAGES);
    let lanes = it.sent.len();
    let (news, lane) = (m.state("news", ones(lanes)), m.state("lane", lit(lanes, 1)));
    let changes = m.delay_control("changes", &it.grants.changes, STAGES);
    let all = (it.refreshes | !&it.state.is_up).repeat(lanes);
    m.next(&news, changes | all | &news & !lane.gate(it.is_picked));
    let waiting = m.wire("waiting", (&news & it.operational).gate(&it.state.is_up));

    m.section("The VLs take turns.");
    let (is_due, is_out) = (m.state("is_due", zeros(1)), m.state("is_out", zeros(1)));
    let gap = m.state("gap", zeros(GAP.ilog2() as usize + 1));
    let is_long = m.wire("gap_is_long", !gap.below(GAP));
    m.next_if(
        &gap,
        it.is_picked | !&is_long,
        gap.plus(1).gate(!it.is_picked),
    );
    let has_news = m.wire("lane_has_news", (&waiting & &lane).any());
    let is_time = is_long | it.is_idle & !gap.below(IDLE_GAP);
    m.next(
        &is_due,
        !it.is_picked & (&is_due | &has_news & is_time & !&is_out),
    );
    m.next(&is_out, it.is_picked | &is_out & !it.has_left);
    m.next_if(
        &lane,
        it.is_picked | waiting.any() & !has_news & !&is_due,
        concat([lane.msb(), lane.resize(lanes - 1)]),
    );
    let age = m.state("age", zeros(STAGES));
    let older = concat([&is_due & !it.is_picked, age.resize(STAGES - 1)]);
    m.next(&age, older.gate(!it.picks));

    m.section("The packet.");
    let at = |name: &str, values: Vec<&Expr>| {
        let values = values.into_iter().map(|value| value.resize(CREDIT_BITS));
        m.reg(
            name,
            one_hot(CREDIT_BITS, lane.chunks(1).into_iter().zip(values)),
        )
    };
    let offers = || it.grants.offers.iter();
    let received = at("received", offers().map(|it| &it.received).collect());
    let promised = at("promised", offers().map(|it| &it.promised).collect());
    let packet = FlowControl {
        fccl: m.reg("fccl", received + promised),
        vl: index_of_first(&lane.chunks(1)).resize(LRH.vl.width()),
        fctbs: m.reg("fctbs", at("sent", it.sent.iter().collect())),
        op: it.state.is_initializing.resize(4),
    };
    let body = m.wire("body", packet.body());
    Announcement {
        packet: m.reg_if("packet", !is_out, concat([body.clone(), lpcrc(&body)])),
        has_news: m.wire("has_news", waiting.any() | &is_due),
        urgency: Urgency {
            is_ready: age.msb(),
            is_due,
        },
    }
}
