//! From the parser to the user: checks, PSNs, the buffer, the status stream and counter events.

use super::buffer::{Input, buffer};
use super::check::check;
use super::psn::{self, Steps};
use super::registers::VERDICTS;
use super::signals::{At, Signals};
use super::{Context, Report};
use crate::Core;
use crate::blocks::axis::Stream;
use crate::protocol::verdicts;
use crate::rtl::{Expr, Module, any, concat, lit, ones, zeros};

/// The parser's outputs that go with the last beat.
const TRAILING: [&str; 3] = ["verdict", "icrc_ok", "vcrc_ok"];
/// The buffer holds one packet for this many bytes.
const BYTES_PER_PACKET: usize = 64;

#[rustfmt::skip]
const FOUND: [(&str, &str); 6] = [
    ("verdict",     "The verdict, which is ok unless the port is promiscuous"),
    ("qp_index",    "Entry of the QP table; QP0 and QP1 follow the last one"),
    ("multicast",   "The packet is for a group"),
    ("group_index", "Entry of the group table"),
    ("p_key_index", "First entry of the P_Key table that matches"),
    ("psn_gap",     "A connected QP expected another PSN"),
];

fn code(verdict: &str) -> usize {
    let code = VERDICTS.iter().position(|(name, _)| *name == verdict);
    code.expect("the name of a verdict")
}

/// `parsed` are the outputs of `parser`, whose sink is always ready.
pub fn receive(context: &Context, parser: &Core, parsed: &Signals) -> Report {
    let &Context {
        m, config, control, ..
    } = context;
    let out = Stream::output(
        m,
        "m_recv_axis",
        config.width,
        "Payload of received packets",
    );
    let beat = parsed.under("m_axis_");
    let is_header = |name: &str| {
        !name.starts_with("axis_") && !name.starts_with("bypass_") && !TRAILING.contains(&name)
    };
    let outputs = parsed.under("m_");
    let (headers, trailer) = (
        outputs.only(is_header),
        outputs.only(|name| TRAILING.contains(&name)),
    );

    m.section("Receive, stage 1: the headers stand here from a packet's first beat to its last.");
    let in_packet = m.state("rx_in_packet", zeros(1));
    m.next_if(&in_packet, beat.get("tvalid"), !beat.get("tlast"));
    let between = m.wire("rx_between", !&in_packet);
    let first = m.wire("rx_first", beat.get("tvalid") & &between);
    let held = headers.registered(m, "rx1", &between);
    let index = headers
        .get("bth_dest_qp")
        .resize(config.qps.ilog2() as usize);
    let checked = check(
        context,
        &headers,
        &held,
        &beat.get("tdata"),
        At {
            enable: &between,
            address: &index,
        },
    );

    m.section("Receive, stage 3: the verdict.");
    let always = ones(1);
    let valids = [0, 1, 2, 3].map(|stage| m.delay_control("rx_valid", beat.get("tvalid"), stage));
    let valid = valids[3].clone();
    // Each stage has its own enable, so that synthesis spends flip-flops and not LUT shift registers.
    let to_stage3 = |name: &str, value: &Expr| {
        let step =
            |value, stage: usize| m.reg_if(&format!("rx{stage}_{name}"), &valids[stage - 1], value);
        (1..=3).fold(value.clone(), step)
    };
    let beat = beat.only(|name| name != "tvalid").map(to_stage3);
    let sound = to_stage3("sound", &trailer.get("verdict").is(0));
    let trailer = trailer.map(to_stage3);
    let headers = held
        .registered(m, "rx2", &always)
        .registered(m, "rx3", &always);
    let faults = checked.faults.registered(m, "rx3", &always);
    let notes = checked.notes.registered(m, "rx3", &always);
    let mut found = checked.found.registered(m, "rx3", &always);
    let good = m.wire("rx3_good", &sound & !faults.packed().any());
    let ranked: Vec<_> = faults.iter().collect();
    let refusal = ranked
        .iter()
        .rfold(zeros(verdicts::BITS), |later, (name, holds)| {
            holds.mux(lit(verdicts::BITS, code(name)), later)
        });
    let verdict = m.wire("rx3_verdict", sound.mux(refusal, trailer.get("verdict")));

    m.section("Receive: the PSN that each connected QP expects. Only delivered packets move it.");
    let sequenced = &good & notes.get("sequenced");
    let update = m.later_wire("rx_psn_update", 1);
    let first1 = m.control("rx1_first", &first);
    let steps = Steps {
        lookup: At {
            enable: &first1,
            address: &held.get("bth_dest_qp").resize(index.width()),
        },
        shift: &m.control("rx2_first", &first1),
        update: &update,
    };
    // The PSN is read a cycle after the rest of its QP, so it is also set a cycle later.
    let mut set = control.store("recv_psn");
    set.enable = m.control("rx_psn_set", &set.enable);
    let expected = psn::track(m, "rx_psn", &set, &steps, |_| {
        concat([notes.get("following_psn"), ones(1)])
    });
    let differs =
        expected.current.msb() & expected.current.resize(24).differs(headers.get("bth_psn"));
    let gap = m.wire("rx3_psn_gap", &sequenced & differs);

    m.section("The receive buffer.");
    found.extend([("verdict", verdict), ("psn_gap", gap)]);
    let mut descriptor = headers.clone();
    let crcs = trailer.iter().filter(|(name, _)| *name != "verdict");
    descriptor.extend(
        crcs.chain(found.iter())
            .map(|(name, value)| (name, value.clone())),
    );
    let beats = config.rx_buffer / (config.width / 8);
    let input = Input {
        valid: &valid,
        beat: &beat,
        wanted: &(good | notes.get("promiscuous")),
        descriptor: Some((&descriptor, beats.min(config.rx_buffer / BYTES_PER_PACKET))),
    };
    let buffer = buffer(m, "rx_buffer", beats, &input, &out.ready);
    m.assign(&update, &buffer.stored & sequenced);
    super::streams::drive(m, &out, &buffer.valid, &buffer.beat);
    describe(context, parser, &buffer.descriptor);

    m.section("Receive, stage 4: the status stream.");
    let mut status = Signals::from_iter([
        ("delivered", buffer.stored),
        ("overflow", buffer.overflow),
        ("sound", sound),
    ]);
    status.extend(
        found
            .iter()
            .chain(notes.iter())
            .map(|(name, value)| (name, value.clone())),
    );
    status.extend(
        headers
            .find("sideband")
            .map(|sideband| ("sideband", sideband)),
    );
    let status = status.registered(m, "rx4", &always);
    let ends = m.control("rx4_ends", valid & beat.get("tlast"));
    report_status(context, &ends, &status);
    Report {
        steps: events(m, &ends, &status),
        psn: expected.addressed,
    }
}

/// QP0 and QP1 come out with the low bits of their numbers, which is where they follow the table.
fn describe(context: &Context, parser: &Core, descriptor: &Signals) {
    let m = context.m;
    for (name, description) in FOUND {
        m.output(&format!("m_recv_{name}"), descriptor.get(name), description);
    }
    let mut sender = context.link.sender(descriptor);
    sender.add("qp", descriptor.or_zeros("deth_src_qp", 24));
    for (name, _) in context.peer_values() {
        let value = sender
            .find(name)
            .unwrap_or_else(|| descriptor.get(&format!("peer_{name}")));
        let description = format!("For a reply: s_send_peer_{name}");
        m.output(&format!("m_recv_peer_{name}"), value, &description);
    }
    for port in &parser.ports {
        let name = port
            .name
            .strip_prefix("m_")
            .filter(|name| *name != "verdict");
        if let Some((name, value)) = name.and_then(|name| Some((name, descriptor.find(name)?))) {
            m.output(
                &format!("m_recv_{name}"),
                value,
                &format!("The parser's {}", port.name),
            );
        }
    }
}

fn report_status(context: &Context, ends: &Expr, status: &Signals) {
    let m = context.m;
    m.output(
        "m_status_valid",
        ends,
        "Status: high for one cycle for each packet, in wire order",
    );
    let outputs = [
        ("verdict", "Its verdict"),
        ("delivered", "It is in the receive buffer"),
        ("overflow", "It was dropped for lack of room"),
        ("psn_gap", "As m_recv_psn_gap"),
        ("qp_index", "As m_recv_qp_index"),
        ("sideband", "Its s_rx_sideband"),
    ];
    for (name, description) in outputs {
        if let Some(value) = status.find(name) {
            m.output(&format!("m_status_{name}"), value, description);
        }
    }
}

fn events(m: &Module, ends: &Expr, status: &Signals) -> Signals {
    let is = |name: &str| {
        m.wire(
            &format!("rx4_is_{name}"),
            ends & status.get("verdict").is(code(name)),
        )
    };
    let when = |name: &str| ends & status.get(name);
    let (sound, on_vl15) = (when("sound"), status.get("on_vl15"));
    let damaged = ["bad_keep", "bad_vcrc", "bad_icrc", "bad_lver", "bad_ip"].map(is);
    let error = any(damaged)
        | is("bad_length") & !&sound
        | is("bad_vl") & !status.get("vl_usable")
        | when("overflow") & is("ok") & !&on_vl15;
    let verdicts = VERDICTS.iter().filter(|(name, _)| *name != "not_rdma");
    let mut steps: Signals = verdicts.map(|&(name, _)| (name, is(name))).collect();
    steps.extend([
        ("delivered", when("delivered")),
        ("overflows", when("overflow")),
        ("psn_gaps", when("delivered") & status.get("psn_gap")),
        ("port_rcv_data", status.get("words").gate(&sound)),
        ("port_rcv_pkts", sound),
        ("port_rcv_errors", error),
        ("port_rcv_remote_physical_errors", is("phy_error")),
        (
            "port_rcv_constraint_errors",
            is("bad_pkey") & !status.get("in_p_key_table"),
        ),
        ("vl15_dropped", when("overflow") & is("ok") & on_vl15),
        ("p_key_violations", is("bad_pkey")),
        ("q_key_violations", is("bad_qkey")),
    ]);
    steps
}
