//! The receive checks, in three stages after the parser's output.
//!
//! Stage 0 compares a packet with the tables, samples the settings and reads its QP, all in the cycle
//! of its first beat. Stage 1 holds those results and makes the other comparisons. Stage 2 names the
//! faults.

mod entry;
mod operation;
mod stages;
mod tables;

use self::stages::Stages;
use super::context::Context;
use super::link::{Arrival, LocalEnd};
use super::parts::FILTER;
use crate::blocks::axis::{Axis, Beat};
use crate::blocks::ram::At;
use crate::codec::ports::{Judgement, Parsed, ParserPins};
use crate::protocol::framings::Framing;
use crate::protocol::headers::{BTH, DETH};
use crate::protocol::mtu::Mtu;
use crate::protocol::transport::{DIRECTED_ROUTE, management_q_key};
use crate::protocol::verdicts::{Refusals, Verdict};
use crate::rtl::{Bundle, Expr, any, bundle, concat, ones, zeros};

const STAGES: usize = 3;

bundle! {
    /// Who takes a packet.
    pub struct Target {
        /// Entry of the QP table; the management QPs follow the last one.
        pub qp_index: Expr,
        /// The packet is for a group.
        pub multicast: Expr,
        /// Entry of the group table.
        pub group_index: Expr,
        /// First entry of the P_Key table that matches.
        pub p_key_index: Expr,
    }
}

bundle! {
    /// What the counters and the PSN check need.
    pub struct Notes {
        pub promiscuous: Expr,
        pub on_vl15: Expr,
        pub vl_usable: Expr,
        pub in_p_key_table: Expr,
        /// It is a request to a connected QP.
        pub sequenced: Expr,
        pub following_psn: Expr,
        pub path_mtu: Mtu,
        pub words: Expr,
    }
}

bundle! {
    pub struct Checks {
        pub refusals: Refusals as "",
        pub target: Target as "",
        pub local: LocalEnd,
        pub notes: Notes as "",
    }
}

/// A packet in stage 3. All but the beat and the judgement stand from its first beat to its last.
pub struct Filtered {
    pub valid: Expr,
    pub beat: Beat,
    pub judgement: Judgement,
    /// With the last beat: the parser has passed it.
    pub sound: Expr,
    pub parsed: Parsed,
    pub checks: Checks,
    /// Some refusal holds. It is one LUT nearer than the OR of them.
    pub is_refused: Expr,
    /// A first beat is in stage 1, with this entry of the QP table.
    pub first1: Expr,
    pub qp_index1: Expr,
    /// Where only a runt can follow a packet at once: a beat is in stage 2.
    pub spaced_valid2: Option<Expr>,
}

/// The filter never pauses its parser.
pub fn filter(context: &Context, parser: &ParserPins) -> Filtered {
    let m = context.m;
    let scope = m.enter(FILTER);
    let purpose =
        "Carries the packet beside the checks. Its headers stand from its first beat to its last.";
    let delay = m.nest("delay", purpose);
    let spaced = spaced(context, parser);
    let latency = STAGES + usize::from(spaced.is_some());
    delay.latency(latency);
    let parser = spaced.as_ref().unwrap_or(parser);
    let input = &parser.output;
    let between = m.state("between_packets", ones(1));
    m.next_if(&between, &input.valid, &input.last);
    let first1 = m.control("rx1_first", &input.valid & &between);
    let mut held = parser.parsed.registered(m, "rx1", &between);
    let mut parsed = held
        .registered(m, "rx2", &ones(1))
        .registered(m, "rx3", &ones(1));
    if spaced.is_some() {
        held = parser.parsed.clone();
        parsed = Parsed {
            sideband: parsed.sideband,
            ..held.clone()
        };
    }

    m.section("Each stage has its own enable, so that synthesis spends flip-flops and not LUT shift registers.");
    let mut valid = input.valid.clone();
    let mut moving = Moving {
        beat: input.beat(),
        judgement: parser.judgement.clone(),
        sound: parser.judgement.verdict.equals(Verdict::Ok.code()),
    };
    let mut spaced_valid2 = None;
    for stage in 1..=STAGES {
        spaced_valid2 = spaced.is_some().then(|| valid.clone());
        moving = moving.registered(m, &format!("rx{stage}"), &valid);
        valid = m.control(&format!("rx{stage}_valid"), valid);
    }
    drop(delay);
    scope.latency(latency);

    let (checks, is_refused) = check(
        context,
        &Stages {
            m,
            enable: &between,
        },
        parser,
        &held,
    );
    m.section("Stage 3.");
    let Moving {
        beat,
        judgement,
        sound,
    } = moving;
    let is_refused = m.reg("rx3_is_refused", is_refused);
    let checks = checks.registered(m, "rx3", &ones(1));
    Filtered {
        is_refused: is_refused | &checks.refusals.bad_qp,
        valid,
        beat,
        judgement,
        sound,
        parsed,
        checks,
        first1,
        spaced_valid2,
        qp_index1: held
            .fields
            .get(&BTH.dest_qp)
            .resize(context.config.qp_bits()),
    }
}

/// Where the headers fill more beats than there are stages: the parser's outputs a cycle later, with
/// headers that stand until their packet has left the filter.
///
/// A packet that leaves the parser sooner than that after another is a runt, whose headers are undefined.
fn spaced(context: &Context, parser: &ParserPins) -> Option<ParserPins> {
    let (m, input) = (context.m, &parser.output);
    let shortest = context.layouts.framings.iter().map(Framing::bytes).min()?;
    if shortest / input.keep.width() <= STAGES {
        return None;
    }
    let (is_free, is_open) = (
        m.state("headers_are_free", ones(1)),
        m.state("rx0_is_open", zeros(1)),
    );
    m.next_if(&is_open, &input.valid, !&input.last);
    let valid = |stage| m.delay_control("rx_valid", &input.valid, stage);
    m.next(&is_free, !is_open & !any((0..STAGES).map(valid)));
    let Beat { data, keep, last } = input.beat().registered(m, "rx0", &input.valid);
    Some(ParserPins {
        output: Axis {
            data,
            keep,
            last,
            valid: valid(1),
            ready: input.ready.clone(),
        },
        judgement: parser.judgement.registered(m, "rx0_parser", &input.valid),
        parsed: Parsed {
            sideband: parser
                .parsed
                .sideband
                .registered(m, "rx0_sideband", &input.valid),
            ..parser.parsed.registered(m, "rx0", &is_free)
        },
        ..parser.clone()
    })
}

bundle! {
    /// What changes from beat to beat.
    struct Moving {
        beat: Beat as "",
        judgement: Judgement as "parser",
        sound: Expr,
    }
}

/// From the parser's outputs, which are stage 0, and the headers of stage 1, to stage 2.
///
/// Also gives a flag that is set if some refusal holds, but for `bad_qp`, which is known the latest.
fn check(context: &Context, to: &Stages, parser: &ParserPins, parsed: &Parsed) -> (Checks, Expr) {
    let &Context {
        m, config, link, ..
    } = context;
    let (headers, held, settings) = (
        &parser.parsed.fields,
        &parsed.fields,
        &context.tables.settings,
    );

    m.section("Stages 0 and 1: the packet against the port's addresses.");
    let sampled = settings.registered(m, "rx1", to.enable);
    let Arrival {
        addressed,
        to_group,
        vl_usable,
        on_vl15,
        permissive,
    } = to.all_two(&link.arrival(m, &sampled, held));
    let directed = to.both("directed", parser.output.data.byte(1).is(DIRECTED_ROUTE));
    let (has_gid, dgid) = link.destination(headers);
    let (has_gid, dgid) = (to.both("has_gid", has_gid), m.wire("dgid", dgid));
    let gid = tables::gids(context, to, headers, &dgid);
    let groups = tables::groups(context, to, headers, &dgid);
    let p_key = tables::p_keys(context, to, headers);

    m.section("Stage 1: the packet against its QP.");
    let dest_qp = held.get(&BTH.dest_qp);
    let (is_qp0, is_qp1) = context.management(&dest_qp);
    let in_table = m.wire("rx1_in_table", !&is_qp0 & !&is_qp1 & !dest_qp.all());
    let (to_qp0, to_qp1) = (to.two("to_qp0", is_qp0), to.two("to_qp1", is_qp1));
    let to_all_qps = to.two("to_all_qps", dest_qp.all());
    let index = headers.get(&BTH.dest_qp).resize(config.qp_bits());
    let qp = context.qps.look_up(
        "rx1_qp",
        At {
            enable: to.enable,
            address: &index,
        },
    );
    let port_mtu = Mtu(to.one("port_mtu", Mtu::of_port(&settings.general.mtu).0));
    let mtu = Mtu(m.wire("rx1_qp_path_mtu", port_mtu.limited(&qp.mtu).0));
    let path_mtu = Mtu(m.wire("rx1_path_mtu", in_table.mux(&mtu.0, &port_mtu.0)));
    let operation = operation::meaning(to, &context.layouts, parsed, &mtu, &path_mtu);
    let local = LocalEnd {
        gid_index: gid.index.gate(&has_gid),
        path_bits: link
            .path_bits(&sampled, held)
            .map(|bits| to.two("path_bits", bits)),
    };
    let sender = link.sender(config, held, &local);
    let entry = entry::acceptance(context, to, held, &sender, &qp, &sampled.general.accept_cnp);
    let management_key = to.two(
        "management_key",
        held.or_zeros(&DETH.q_key).equals(management_q_key()),
    );
    let has_bth = to.two("has_bth", held.has(&BTH));
    let low_bits = to.two("qp_index", dest_qp.resize(config.qp_bits()));

    m.section("Stage 2: the faults.");
    let managed = m.wire("rx2_managed", &to_qp0 | &to_qp1);
    let joined = &has_gid & &groups.joined;
    let unicast_ok = !&to_group & !&joined & managed.mux(&operation.is_mad, &entry.takes);
    let multicast_ok = &to_group & &joined & &operation.is_ud;
    let qp_ok = to_all_qps.mux(multicast_ok, unicast_ok) & (!permissive | &to_qp0 & directed);
    let by_qp = |qp1: &Expr, own: &Expr| &to_qp0 | to_qp1.mux(qp1, own);
    let p_key_ok = by_qp(&p_key.found, &entry.p_key_ok);
    let q_key_ok = by_qp(&management_key, &entry.q_key_ok);
    let is_foreign = &has_gid & !gid.found;
    let is_outside = &context.enforces_partitions & !&p_key.found & !&to_qp0;
    let refusals = Refusals {
        bad_opcode: !has_bth,
        bad_dlid: !addressed,
        bad_vl: !&vl_usable | on_vl15.differs(&to_qp0),
        bad_dgid: &is_foreign & !&groups.joined,
        bad_qp: !qp_ok,
        bad_pkey: !to_all_qps.mux(&groups.p_key_ok, &p_key_ok) | &is_outside,
        bad_qkey: !to_all_qps.mux(&groups.keys_ok, &q_key_ok),
        over_mtu: operation.over_mtu,
        bad_length: operation.wrong_size,
    };
    // A group that takes a packet has its address and both keys, and no single QP takes a group's.
    let is_shut_out = to_all_qps.mux(!&groups.keys_ok, is_foreign | !p_key_ok | !q_key_ok);
    let early = [
        &refusals.bad_opcode,
        &refusals.bad_dlid,
        &refusals.bad_vl,
        &is_shut_out,
        &is_outside,
        &refusals.over_mtu,
        &refusals.bad_length,
    ];
    let is_refused = concat(early.into_iter().filter(|it| !it.is_constant())).any();
    let checks = Checks {
        refusals,
        target: Target {
            qp_index: concat([to_all_qps.mux(&groups.qp_index, low_bits), managed]),
            multicast: to_all_qps,
            group_index: groups.index,
            p_key_index: p_key.index,
        },
        local,
        notes: Notes {
            promiscuous: to.two("promiscuous", &sampled.general.promiscuous),
            on_vl15,
            vl_usable,
            in_p_key_table: p_key.found,
            sequenced: to.two("in_table", in_table) & entry.connected & operation.is_request,
            following_psn: operation.following_psn,
            path_mtu: Mtu(to.two("mtu", &path_mtu.0)),
            words: to.two("words", link.words(m, held)),
        },
    };
    (checks, is_refused)
}
