//! From the filter on: the verdict, the PSN check, where the packet goes, its status and its counts.

use super::context::Context;
use super::counters::{Received, Verdicts};
use super::delivery::{self, Delivery, Descriptor};
use super::filter::{Filtered, Notes};
use super::parts::DISPATCH;
use super::psn::{Psn, Steps};
use crate::blocks::ram::At;
use crate::protocol::headers::BTH;
use crate::protocol::transport::PSN_BITS;
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Bundle, Expr, Module, any, bundle, ones};

bundle! {
    /// The `m_status_` ports.
    pub struct Status {
        /// Status: high for one cycle for each packet, in wire order.
        pub valid: Expr,
        /// Its verdict.
        pub verdict: Expr,
        /// It is in the receive buffer.
        pub delivered: Expr,
        /// It was dropped for lack of room.
        pub overflow: Expr,
        /// As m_recv_psn_gap.
        pub psn_gap: Expr,
        /// As m_recv_qp_index.
        pub qp_index: Expr,
        /// Its s_rx_sideband.
        pub sideband: Option<Expr>,
    }
}

pub struct Dispatched {
    pub delivery: Delivery,
    pub status: Status,
    pub counts: Received,
    /// The `RECV_PSN` register of the addressed QP.
    pub recv_psn: Expr,
    pub levels: Vec<Expr>,
}

/// With a packet's last beat: what has become of it.
pub struct Fate {
    pub delivered: Expr,
    pub overflow: Expr,
    pub psn_gap: Expr,
}

/// The parser's verdict comes first.
fn verdict(m: &Module, packet: &Filtered) -> Expr {
    let own = packet.checks.refusals.verdict();
    m.wire(
        "rx3_verdict",
        packet.sound.mux(own, &packet.judgement.verdict),
    )
}

/// The PSN that the packet's QP expects, which moves on if `update` comes with the last beat.
fn expected_psn(context: &Context, packet: &Filtered, update: &Expr) -> Psn {
    let (m, following) = (context.m, &packet.checks.notes.following_psn);
    let (shifts, update, following) = match &packet.spaced_valid2 {
        // The verdict is known late in its cycle, and here the next packet leaves one more.
        Some(valid2) => (
            &packet.first1 & !valid2,
            m.control("rx4_updates_psn", update),
            m.reg("rx4_next_psn", following),
        ),
        None => (packet.first1.clone(), update.clone(), following.clone()),
    };
    let steps = Steps {
        lookup: At::new(&packet.first1, &packet.qp_index1),
        shift: &m.control("rx2_first", shifts),
        update: &update,
    };
    context.qps.recv_psn(&steps, &following)
}

/// With a packet's last beat, `is_taken` keeps it from the user.
pub fn dispatch(context: &Context, packet: &Filtered, is_taken: &Expr) -> Dispatched {
    let (m, checks, sound) = (context.m, &packet.checks, &packet.sound);
    let scope = m.enter(DISPATCH);
    scope.timing("none to the receive buffer, and 1 cycle to the status");
    m.section("Stage 3: the verdict. The parser's comes first.");
    let good = m.wire("rx3_good", sound & !&packet.is_refused);
    let verdict = verdict(m, packet);

    m.section("The PSN that a connected QP expects.");
    let sequenced = &good & &checks.notes.sequenced;
    let update = m.later_wire("recv_psn_update", 1);
    let expected = expected_psn(context, packet, &update);
    let differs = expected.current.msb()
        & expected
            .current
            .resize(PSN_BITS)
            .differs(packet.parsed.fields.get(&BTH.psn));
    let psn_gap = m.wire("rx3_psn_gap", &sequenced & differs);

    m.section("The user gets each good packet, or every packet of a promiscuous port.");
    let wanted = m.wire("rx3_wanted", good & !is_taken | &checks.notes.promiscuous);
    let descriptor = Descriptor::new(context, packet, &verdict, &psn_gap);
    let delivered = delivery::deliver(context, packet, &wanted, &descriptor);
    m.assign(&update, &delivered.stored & sequenced);

    let fate = Fate {
        delivered: delivered.stored,
        overflow: delivered.overflow,
        psn_gap,
    };
    let (status, counts) = report(context, packet, fate);
    Dispatched {
        delivery: delivered.ports,
        status: status.outputs(m, "m_status"),
        counts,
        recv_psn: expected.addressed,
        levels: delivered.levels,
    }
}

/// A packet's status and counts, a cycle after its last beat.
pub fn report(context: &Context, packet: &Filtered, fate: Fate) -> (Status, Received) {
    let (m, checks, sound) = (context.m, &packet.checks, &packet.sound);
    m.section("Stage 4: the status.");
    let status = Status {
        valid: ones(1),
        verdict: verdict(m, packet),
        delivered: fate.delivered,
        overflow: fate.overflow,
        psn_gap: fate.psn_gap,
        qp_index: checks.target.qp_index.clone(),
        sideband: packet.parsed.sideband.clone(),
    };
    let valid = m.control("rx4_ends", &packet.valid & &packet.beat.last);
    let status = Status {
        valid,
        ..status.registered(m, "rx4", &ones(1))
    };
    let counts = events(
        context,
        &status,
        &m.reg("rx4_sound", sound),
        &checks.notes.registered(m, "rx4", &ones(1)),
    );
    (status, counts)
}

fn events(context: &Context, status: &Status, sound: &Expr, notes: &Notes) -> Received {
    use Verdict::{
        BadIcrc, BadIp, BadKeep, BadLength, BadLver, BadPkey, BadQkey, BadVcrc, BadVl, NotRdma, Ok,
        PhyError,
    };
    let (m, link, ends) = (context.m, context.config.link, &status.valid);
    m.section("The events of the counters.");
    let is = |verdict: Verdict| {
        m.wire(
            &format!("is_{}", verdict.name()),
            ends & status.verdict.equals(verdict.code()),
        )
    };
    let occurs = |verdict: &Verdict| verdict.occurs_on(link);
    let (sound, delivered, overflows) = (
        ends & sound,
        ends & &status.delivered,
        ends & &status.overflow,
    );
    let lost = &overflows & is(Ok);
    let damaged = any([BadKeep, BadVcrc, BadIcrc, BadLver, BadIp]
        .into_iter()
        .filter(occurs)
        .map(is));
    let verdicts = Verdict::ALL
        .iter()
        .copied()
        .filter(|verdict| occurs(verdict) && *verdict != NotRdma);
    let counts = Received {
        verdicts: Verdicts(verdicts.map(|verdict| (verdict, is(verdict))).collect()),
        psn_gaps: &delivered & &status.psn_gap,
        delivered,
        overflows,
        port_rcv_data: notes.words.gate(&sound),
        port_rcv_errors: damaged
            | is(BadLength) & !&sound
            | is(BadVl) & !&notes.vl_usable
            | &lost & !&notes.on_vl15,
        port_rcv_pkts: sound,
        port_rcv_remote_physical_errors: is(PhyError),
        port_rcv_constraint_errors: is(BadPkey) & !&notes.in_p_key_table,
        vl15_dropped: context.link.has_qp0().then(|| lost & &notes.on_vl15),
        p_key_violations: is(BadPkey),
        q_key_violations: is(BadQkey),
    };
    counts.wired(m, "counts")
}
