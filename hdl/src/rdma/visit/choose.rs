//! Cycle 0. Each source holds its offer until a visit has dealt with it, so it is heard every fourth cycle.
//! Sources that name one QP share a visit, which is how one QP reaches the rate of many.

use super::cycles::{CYCLES, Cycles};
use crate::rdma::engine::Engine;
use crate::rtl::{Bundle, Expr, any, bundle, zeros};

/// The scan, which runs the timers, goes first once it has waited 2 to this power cycles.
const PATIENCE_BITS: usize = 8;

pub struct Offer<'a> {
    pub valid: Expr,
    pub qp: &'a Expr,
}

/// In order of priority.
pub struct Offers<'a> {
    pub fault: Offer<'a>,
    pub notice: Offer<'a>,
    pub work: Offer<'a>,
    pub receive: Offer<'a>,
    pub turn: Offer<'a>,
    pub packet: Offer<'a>,
}

bundle! {
    /// What a visit is about.
    pub struct Matters {
        /// A write has failed. Such a visit does nothing else, so it needs no room and cannot be held up.
        pub fault: Expr,
        /// Any other visit.
        pub is_live: Expr,
        pub notice: Expr,
        pub work: Expr,
        pub receive: Expr,
        pub turn: Expr,
        pub packet: Expr,
    }
}

/// The value of the first case that holds, as a tree. If none does, that of the last.
fn first_or_last(cases: &[(Expr, Expr)]) -> Expr {
    let (early, late) = cases.split_at(cases.len() / 2);
    match early {
        [] => late[0].1.clone(),
        _ => {
            any(early.iter().map(|(holds, _)| holds)).mux(first_or_last(early), first_or_last(late))
        }
    }
}

/// `has_room` says that the queues after the transport can take a visit's decision.
/// Returns the matters of cycles 1, 2 and 3.
pub fn choose<'a>(
    engine: &'a Engine<'a>,
    offers: &Offers,
    has_room: &Expr,
) -> (Cycles<'a>, [Matters; 3]) {
    let (m, bits) = (engine.m, engine.config.qp_bits());
    let scope = m.nest("choose", "Chooses the QP to visit.");
    scope.latency(1);
    let chosen = m.later_wire("c0_qp", bits);
    let starts = m.later_wire("c0_valid", 1);
    let (mut qp, mut valid) = (vec![chosen.clone()], vec![starts.clone()]);
    for cycle in 1..CYCLES {
        qp.push(m.reg(&format!("c{cycle}_qp"), &qp[cycle - 1]));
        valid.push(m.control(&format!("c{cycle}_valid"), &valid[cycle - 1]));
    }
    let is_in = |name: &str, wanted: &Expr, cycle: usize| {
        m.wire(
            &format!("{name}_is_in_c{cycle}"),
            &valid[cycle] & wanted.equals(&qp[cycle]),
        )
    };
    let is_busy =
        |name: &str, wanted: &Expr| any((1..CYCLES).map(|cycle| is_in(name, wanted, cycle)));
    let can = |name: &str, offer: &Offer, may: &Expr| {
        let can = m.wire(
            &format!("{name}_can"),
            &offer.valid & may & !is_busy(name, offer.qp),
        );
        (can, offer.qp.clone())
    };

    m.section("The scan moves on once its QP is being visited, for whatever reason.");
    let may = m.control("may_start", has_room & !&engine.port.clearing);
    let (scanned, waited) = (
        m.state("scanned", zeros(bits)),
        m.state("scan_waited", zeros(PATIENCE_BITS + 1)),
    );
    let is_covered = m.wire("scan_is_covered", is_busy("scan", &scanned));
    let others_may = m.control(
        "others_may_start",
        has_room & !&engine.port.clearing & !waited.msb(),
    );
    let has_noticed = m.state("has_noticed", zeros(1));
    let candidates = [
        can("fault", &offers.fault, &!zeros(1)),
        can(
            "notice",
            &offers.notice,
            &(&others_may & !(&has_noticed & &offers.packet.valid)),
        ),
        can("work", &offers.work, &others_may),
        can("receive", &offers.receive, &others_may),
        can("turn", &offers.turn, &others_may),
        can("packet", &offers.packet, &others_may),
        (m.wire("scan_can", may & !&is_covered), scanned.clone()),
    ];
    m.assign(&starts, any(candidates.iter().map(|(can, _)| can)));
    m.assign(&chosen, first_or_last(&candidates));
    let (fault_leads, notice_leads) = (&candidates[0].0, &candidates[1].0 & !&candidates[0].0);
    m.next_if(&scanned, &is_covered, scanned.plus(1));
    m.next_if(
        &waited,
        &is_covered | !waited.msb(),
        waited.plus(1).gate(!is_covered),
    );

    m.section("Cycle 1: the others join in. A notice and a packet cannot share a visit, so they take turns.");
    let (fault, notice) = (
        m.control("c1_fault", fault_leads),
        m.control("c1_notice", notice_leads),
    );
    let joins = |name: &str, offer: &Offer| &offer.valid & is_in(name, offer.qp, 1) & !&fault;
    let one = Matters {
        is_live: &valid[1] & !&fault,
        work: joins("work", &offers.work),
        receive: joins("receive", &offers.receive),
        turn: joins("turn", &offers.turn),
        packet: joins("packet", &offers.packet) & !&notice,
        fault,
        notice,
    }
    .wired(m, "c1");
    m.next(&has_noticed, &one.notice | &has_noticed & !&one.packet);
    let later = |cycle: usize, matters: &Matters| {
        matters.each(&format!("c{cycle}"), |label, flag| {
            m.control(&label.name, flag)
        })
    };
    let two = later(2, &one);
    let three = later(3, &two);
    let qp = qp.try_into().expect("one for each cycle");
    (Cycles::new(engine, qp), [one, two, three])
}
