//! The credits that the peer gets. All VLs share one buffer, and a credit cannot be taken back, so each
//! VL is topped up only while the buffer has room for its contents and for all that has been promised.

use super::gate::Heard;
use super::packets::CREDIT_BITS;
use super::sizes::{ROUND, Sizes};
use crate::config::Config;
use crate::rtl::{Expr, Module, all, any, bits_for, bundle, concat, lit, zeros};

bundle! {
    /// The sum of these is a VL's FCCL.
    pub struct Offer {
        /// ABR.
        pub received: Expr,
        pub promised: Expr,
    }
}

pub struct Grants {
    pub offers: Vec<Offer>,
    /// A bit for each VL whose FCCL changes.
    pub changes: Expr,
    pub is_overrun: Expr,
}

/// A cycle later for each halving.
fn sum(m: &Module, mut terms: Vec<Expr>) -> Expr {
    while terms.len() > 1 {
        let width = terms[0].width() + 1;
        let add = |pair: &[Expr]| m.reg("promises", pair[0].resize(width) + pair[1].resize(width));
        terms = terms.chunks(2).map(add).collect();
    }
    terms.remove(0)
}

/// `levels` says how many blocks each part of the receive buffer holds.
pub fn grants(
    m: &Module,
    config: &Config,
    heard: &Heard,
    levels: &[Expr],
    is_lost: &Expr,
) -> Grants {
    let scope = m.nest("grants", "Turns room in the receive buffer into credits.");
    scope.timing(&format!("{ROUND} cycles for a round"));
    let Sizes { quota, step, limit } = Sizes::of(config);
    let phase = m.state("phase", zeros(ROUND.ilog2() as usize));
    m.next(&phase, phase.plus(1));
    let has_room = m.later_wire("has_room", 1);
    let bits = bits_for(quota + step).max(heard.more_blocks.width());
    let (mut offers, mut changes, mut overruns) = (vec![], vec![], vec![]);
    for lane in 0..config.vls {
        m.section(&format!("VL {lane}."));
        let name = |part: &str| format!("vl{lane}_{part}");
        let (arrives, is_told) = (heard.data.bit(lane), heard.flow_control.bit(lane));
        let promised = m.state(&name("promised"), zeros(bits));
        let is_due = phase.is(0) & &has_room & promised.below(quota) & !is_lost;
        let grants = m.control(&name("grants"), is_due);
        // The complement of a count that is one short is its negative.
        let spent = (!heard.more_blocks.resize(bits + 1)).gate(&arrives);
        let left = m.wire(&name("left"), promised.resize(bits + 1) + spent);
        let next = left.resize(bits).gate(!left.msb()) + lit(bits, step).gate(&grants);
        m.next(&promised, next.gate(!is_lost));

        // The peer's own count wins back the credits of packets that were lost.
        let received = m.state(&name("abr"), zeros(CREDIT_BITS));
        let counted = &received - !heard.more_blocks.resize(CREDIT_BITS);
        m.next_if(
            &received,
            is_lost | &arrives | &is_told,
            is_told.mux(&heard.fctbs, counted).gate(!is_lost),
        );
        changes.push(grants | is_told & received.differs(&heard.fctbs));
        overruns.push(left.msb());
        offers.push(Offer { received, promised });
    }

    m.section("The room.");
    let promises = sum(m, offers.iter().map(|it| it.promised.clone()).collect());
    let fits = |level: &Expr| {
        let width = level.width().max(promises.width()) + 1;
        let level = m.reg("level", level).resize(width);
        m.reg("taken", level + promises.resize(width)).below(limit)
    };
    m.assign(
        &has_room,
        m.control("is_roomy", all(levels.iter().map(fits))),
    );
    Grants {
        offers,
        changes: m.control("changes", concat(changes)),
        is_overrun: m.wire("counts_credit_overruns", any(overruns)),
    }
}
