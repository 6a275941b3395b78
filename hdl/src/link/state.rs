//! The link's state.

use super::registers::Settings;
use crate::rtl::{Expr, Module, lit, one_hot, states, zeros};

states! {
    enum Link { Down, Initialize, Armed, Active, }
}

/// The number of each state in PortInfo.
const CODES: [(Link, usize); 4] = [
    (Link::Down, 1),
    (Link::Initialize, 2),
    (Link::Armed, 3),
    (Link::Active, 4),
];
const CODE_BITS: usize = 3;
/// The cycles after which the sender has no choice left from before the link fell.
const STALE: usize = 3;

pub struct State {
    /// The PHY has been down, and the link has not risen since. Credits start from nothing.
    pub is_lost: Expr,
    pub is_up: Expr,
    pub is_initializing: Expr,
    /// Data packets may come.
    pub receives: Expr,
    pub is_active: Expr,
    pub code: Expr,
    pub has_fallen: Expr,
}

pub struct Causes<'a> {
    pub phy_up: &'a Expr,
    /// Nothing is on its way to the wire.
    pub is_clear: &'a Expr,
    /// An intact data packet has come.
    pub hears_data: &'a Expr,
}

pub fn state(m: &Module, settings: &Settings, causes: &Causes) -> State {
    use Link::{Active, Armed, Down, Initialize};
    let scope = m.nest("state", "Down, Initialize, Armed and Active.");
    scope.latency(2);
    let (control, written) = (&settings.control, &settings.state);
    let is_trained = m.control("is_trained", causes.phy_up & !&control.disable);
    let asked = m.control(
        "asked",
        written.word.resize(CODE_BITS).gate(&written.strobe),
    );
    let asks = |state: Link| asked.is(CODES[state as usize].1);
    let link = m.machine("link");
    let is_down = m.wire("is_down", link.is(Down));
    let rises = &is_trained & causes.is_clear & m.delay_control("was_down", &is_down, STALE);
    let falls = m.wire("falls", !&is_trained | asks(Down));
    link.moves(
        m,
        [
            (Down, rises, Initialize),
            (Initialize, falls.clone(), Down),
            (Initialize, asks(Armed) | &control.unmanaged, Armed),
            (Armed, falls.clone(), Down),
            (
                Armed,
                asks(Active) | &control.unmanaged | causes.hears_data,
                Active,
            ),
            (Active, falls, Down),
        ],
    );
    let is_lost = m.state("is_lost", !zeros(1));
    m.next(&is_lost, !&is_trained | &is_lost & &is_down);
    let codes = CODES.map(|(state, code)| (link.is(state), lit(CODE_BITS, code)));
    State {
        is_up: m.wire("is_up", !&is_down & !&is_lost),
        is_initializing: m.wire("is_initializing", link.is(Initialize)),
        receives: m.wire("receives_data", link.is(Armed) | link.is(Active)),
        is_active: m.wire("is_active", link.is(Active)),
        code: m.wire("state_code", one_hot(CODE_BITS, codes)),
        has_fallen: m.wire("has_fallen", !is_trained & !&is_lost),
        is_lost,
    }
}
