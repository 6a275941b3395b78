//! The receive checks, in three stages after the parser's output.
//!
//! Stage 0 compares a packet with the tables, samples the settings and reads its QP, all in the cycle
//! of its first beat. Stage 1 holds those results and makes the other comparisons. Stage 2 names the faults.

use super::control::Control;
use super::mtu::Mtu;
use super::signals::{At, Signals};
use super::{Context, MANAGEMENT_Q_KEY, UD};
use crate::rtl::{Expr, Module, all, any, bits_for, concat, lit, zeros};

const CNP: usize = 4;
const RD: usize = 2;
const UD_SEND_ONLY: usize = 0x64;
const MAD_BYTES: usize = 256;
/// The management class of directed-route packets, in byte 1 of a MAD.
const DIRECTED_ROUTE: usize = 0x81;
/// What one LUT compares. A register after each keeps synthesis from packing them less well.
const COMPARE_BITS: usize = 3;

/// Operations, by the low five bits of the opcode.
const FILLS_MTU: &[usize] = &[0x00, 0x01, 0x06, 0x07, 0x0d, 0x0e];
const NOT_EMPTY: &[usize] = &[0x02, 0x03, 0x08, 0x09, 0x0f, 0x16];
const EMPTY: &[usize] = &[0x0c, 0x11, 0x12, 0x13, 0x14, 0x15, 0x1c];
const ATOMIC_WRITE: usize = 0x1d;
const READ_REQUEST: usize = 0x0c;
const RESPONSES: &[usize] = &[0x0d, 0x0e, 0x0f, 0x10, 0x11, 0x12];

/// The outputs of stage 2. They stand until the packet's last beat has left it.
pub struct Checked {
    /// By verdict name, in order of priority.
    pub faults: Signals,
    /// What the user is told besides the headers.
    pub found: Signals,
    /// What the counters and the PSN check need.
    pub notes: Signals,
}

/// Whether two P_Keys are of one partition and at least one is a full member's, as terms that must all hold.
fn p_keys_match(ours: &Expr, theirs: &Expr) -> Expr {
    let partition = |key: &Expr| key.resize(15);
    let may_talk = partition(theirs).any() & (ours.msb() | theirs.msb());
    concat([same_pieces(&partition(ours), &partition(theirs)), may_talk])
}

fn same_pieces(a: &Expr, b: &Expr) -> Expr {
    let pieces = a
        .chunks(COMPARE_BITS)
        .into_iter()
        .zip(b.chunks(COMPARE_BITS));
    concat(pieces.map(|(a, b)| a.equals(b)))
}

/// The value of the first case that holds, else zero.
fn first(width: usize, cases: &[(Expr, Expr)]) -> Expr {
    match cases {
        [] => zeros(width),
        [(holds, value)] => value.gate(holds),
        _ => {
            let (early, late) = cases.split_at(cases.len() / 2);
            any(early.iter().map(|(holds, _)| holds)).mux(first(width, early), first(width, late))
        }
    }
}

fn index_of_first(flags: &[Expr]) -> Expr {
    let width = bits_for(flags.len().saturating_sub(1));
    let cases = flags.iter().enumerate();
    first(
        width,
        &Vec::from_iter(cases.map(|(i, flag)| (flag.clone(), lit(width, i)))),
    )
}

/// The registers between the stages.
struct Stages<'a> {
    m: &'a Module,
    /// Stage 1 loads.
    enable: &'a Expr,
}

impl Stages<'_> {
    /// From stage 0 to stage 1.
    fn one(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg_if(&format!("rx1_{name}"), self.enable, value)
    }

    /// From stage 1 to stage 2.
    fn two(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg(&format!("rx2_{name}"), value)
    }

    /// From stage 0 to stage 2.
    fn both(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.two(name, self.one(name, value))
    }

    /// In stage 2: whether all bits of `terms`, which are of stage 0, are set.
    fn all_of(&self, name: &str, terms: Expr) -> Expr {
        self.two(name, self.one(&format!("{name}_terms"), terms).all())
    }

    /// In stage 2: whether a table entry is in use and holds `gid`.
    fn holds_gid(&self, name: &str, entry: &Signals, gid: &Expr) -> Expr {
        self.all_of(
            name,
            concat([same_pieces(&entry.get("gid"), gid), entry.get("enable")]),
        )
    }
}

/// What the multicast groups make of a packet. Several entries may hold one group, with other keys.
struct Membership {
    joined: Expr,
    p_key_ok: Expr,
    keys_ok: Expr,
    group_index: Expr,
    qp_index: Expr,
}

impl Membership {
    fn new(to: &Stages, control: &Control, headers: &Signals, dgid: &Expr, qp_bits: usize) -> Self {
        let (mut joined, mut p_key_ok, mut keys_ok, mut qps) = (vec![], vec![], vec![], vec![]);
        for (i, group) in control.table("group").iter().enumerate() {
            let name = |part: &str| format!("group{i}_{part}");
            let p_key = p_keys_match(&group.get("p_key"), &headers.get("bth_p_key"));
            let q_key = same_pieces(&group.get("q_key"), &headers.or_zeros("deth_q_key", 32));
            joined.push(to.holds_gid(&name("hit"), group, dgid));
            p_key_ok.push(&joined[i] & to.all_of(&name("p_key_ok"), p_key));
            keys_ok.push(to.m.wire(
                &name("takes"),
                &p_key_ok[i] & to.all_of(&name("q_key_ok"), q_key),
            ));
            qps.push((
                keys_ok[i].clone(),
                to.both(&name("qp_index"), group.get("qp_index")),
            ));
        }
        Self {
            joined: to.m.wire("rx2_joined", any(joined)),
            p_key_ok: any(p_key_ok),
            group_index: index_of_first(&keys_ok),
            keys_ok: any(keys_ok),
            qp_index: first(qp_bits, &qps),
        }
    }
}

/// What a packet's opcode and length come to, in stage 2.
struct Operation {
    is_ud: Expr,
    is_mad: Expr,
    is_request: Expr,
    over_mtu: Expr,
    wrong_size: Expr,
    following_psn: Expr,
}

impl Operation {
    /// From stage 1. `mtu` is that of the QP table's entry, and `path_mtu` the one that applies.
    fn new(to: &Stages, held: &Signals, mtu: &Mtu, path_mtu: &Mtu) -> Self {
        let (opcode, length) = (held.get("bth_opcode"), held.get("payload_len"));
        let is_cnp = opcode.above(5).is(CNP);
        let is = |operations: &[usize]| {
            !&is_cnp & any(operations.iter().map(|&op| opcode.resize(5).is(op)))
        };
        let wrong_size = any([
            is(NOT_EMPTY) & length.is(0),
            is(EMPTY) & !length.is(0),
            is(&[ATOMIC_WRITE]) & !length.is(8),
        ]);
        let (mtu2, length2) = (
            Mtu(to.two("mtu", &path_mtu.0)),
            to.two("payload_len", &length),
        );
        let short = to.two("fills_mtu", is(FILLS_MTU))
            & length2.differs(mtu2.bytes().resize(length.width()));

        // A Read Request takes as many PSNs as its response has packets; anything else takes one.
        let is_read = to.m.wire("rx1_is_read", is(&[READ_REQUEST]));
        let asked = held.or_zeros("reth_dma_len", 32);
        let rest = asked.resize(mtu.mask().width()) & mtu.mask();
        let whole = to.two("whole_psns", mtu.count_in(&asked, 24).gate(&is_read));
        let one = to.two("one_psn", !is_read | rest.any() | !asked.any());
        Self {
            is_ud: to.two("is_ud", opcode.above(5).is(UD)),
            is_mad: to.two("is_mad", opcode.is(UD_SEND_ONLY) & length.is(MAD_BYTES)),
            is_request: to.two("is_request", !&is_cnp & !is(RESPONSES)),
            over_mtu: mtu2.is_among(&to.two("exceeded", Mtu::exceeded_by(&length))),
            wrong_size: to.two("wrong_size", wrong_size) | short,
            following_psn: to.two("bth_psn", held.get("bth_psn")) + whole + one.resize(24),
        }
    }
}

/// What a packet's entry of the QP table makes of it, in stage 2.
struct Acceptance {
    takes: Expr,
    connected: Expr,
    p_key_ok: Expr,
    q_key_ok: Expr,
}

impl Acceptance {
    /// From the headers and the QP of stage 1.
    fn new(context: &Context, to: &Stages, held: &Signals, qp: &Signals) -> Self {
        let (service, transport) = (held.get("bth_opcode").above(5), qp.get("transport"));
        let accept_cnp = to.one("accept_cnp", context.control.settings().get("accept_cnp"));
        let connected = to.two("connected", !transport.is(UD) & !transport.is(RD));
        let same = |name: &str, a: &Expr, b: &Expr| {
            to.two(
                name,
                concat(same_pieces(a, b).chunks(6).iter().map(Expr::all)),
            )
            .all()
        };
        let (sender, peer) = (context.link.sender(held), qp.under("peer_"));
        let gid = peer.or_zeros("gid", 128);
        let is_peer = context
            .link
            .is_peer(&sender, &peer)
            .map(|name, value| to.two(name, value));
        let from_peer = is_peer.get("link_ok")
            & (is_peer.get("any_gid") | same("peer_gid_terms", &gid, &sender.get("gid")));
        let suits = qp.get("receive") & service.is(CNP).mux(accept_cnp, transport.equals(&service));
        let q_key = held.or_zeros("deth_q_key", 32);
        Self {
            takes: all([
                to.two("qp_suits", suits),
                to.two("qp_found", qp.get("number").equals(held.get("bth_dest_qp"))),
                !&connected | from_peer,
            ]),
            connected,
            p_key_ok: to.two(
                "p_key_ok",
                p_keys_match(&qp.get("p_key"), &held.get("bth_p_key")).all(),
            ),
            q_key_ok: to.two(
                "q_key_ok",
                !held.has("deth") | q_key.equals(qp.get("q_key")),
            ),
        }
    }
}

/// `headers` are those of stage 0 and `held` those of stage 1. `lookup` reads the packet's QP.
pub fn check(
    context: &Context,
    headers: &Signals,
    held: &Signals,
    payload: &Expr,
    lookup: At,
) -> Checked {
    let &Context {
        m, control, link, ..
    } = context;
    let settings = control.settings();
    let to = &Stages {
        m,
        enable: lookup.enable,
    };
    let qp_bits = lookup.address.width();

    m.section("Receive, stages 0 and 1: the packet against the port's addresses and tables.");
    let sampled = settings.registered(m, "rx1", lookup.enable);
    let arrival = link.arrival(m, &sampled, held);
    let addressed = to.two("addressed", &arrival.addressed);
    let to_group = to.two("to_group", &arrival.to_group);
    let vl_usable = to.two("vl_usable", &arrival.vl_usable);
    let on_vl15 = to.two("on_vl15", &arrival.on_vl15);
    let permissive = to.two("permissive", &arrival.permissive);
    let directed = to.both("directed", payload.byte(1).is(DIRECTED_ROUTE));
    let (has_gid, dgid) = link.destination(headers);
    let (has_gid, dgid) = (to.both("has_gid", has_gid), m.wire("rx_dgid", dgid));
    let gid_hit = |(i, entry)| to.holds_gid(&format!("gid{i}_hit"), entry, &dgid);
    let gid_hits: Vec<Expr> = control
        .table("gid")
        .iter()
        .enumerate()
        .map(gid_hit)
        .collect();
    let groups = Membership::new(to, control, headers, &dgid, qp_bits);
    let p_key_hit = |(i, entry): (usize, &Signals)| {
        to.all_of(
            &format!("p_key{i}_hit"),
            p_keys_match(&entry.get("p_key"), &headers.get("bth_p_key")),
        )
    };
    let p_key_hits: Vec<Expr> = control
        .table("p_key")
        .iter()
        .enumerate()
        .map(p_key_hit)
        .collect();
    let dest_qp = held.get("bth_dest_qp");
    let (is_qp0, is_qp1) = (dest_qp.is(0) & lit(1, link.has_qp0().into()), dest_qp.is(1));
    let in_table = m.wire("rx1_in_table", !&is_qp0 & !&is_qp1 & !dest_qp.all());
    let (to_qp0, to_qp1) = (to.two("to_qp0", is_qp0), to.two("to_qp1", is_qp1));
    let to_all_qps = to.two("to_all_qps", dest_qp.all());
    let port_mtu = Mtu(to.one("port_mtu", Mtu::of_port(&settings.get("mtu")).0));
    let local_path = link
        .local_path(&sampled, held)
        .map(|name, value| to.two(name, value));

    m.section("Receive, stage 1: the packet against its QP.");
    let qp = control.look_up_qp("rx1_qp", lookup);
    let mtu = Mtu(m.wire("rx1_mtu", port_mtu.limited(&qp.get("mtu")).0));
    let operation = Operation::new(to, held, &mtu, &Mtu(in_table.mux(&mtu.0, &port_mtu.0)));
    let entry = Acceptance::new(context, to, held, &qp);
    let management_key = to.two(
        "management_key",
        held.or_zeros("deth_q_key", 32).is(MANAGEMENT_Q_KEY),
    );

    m.section("Receive, stage 2: the faults.");
    let managed = m.wire("rx2_managed", &to_qp0 | &to_qp1);
    let joined = &has_gid & &groups.joined;
    let unicast_ok = !&to_group & !&joined & managed.mux(&operation.is_mad, &entry.takes);
    let multicast_ok = &to_group & &joined & &operation.is_ud;
    let qp_ok = to_all_qps.mux(multicast_ok, unicast_ok) & (!permissive | &to_qp0 & directed);
    let in_p_key_table = m.wire("rx2_in_p_key_table", any(&p_key_hits));
    let by_target = |group: &Expr, qp1: &Expr, own: &Expr| {
        to_all_qps.mux(group, &to_qp0 | to_qp1.mux(qp1, own))
    };
    let faults = Signals::from_iter([
        ("bad_opcode", !to.two("has_bth", held.has("bth"))),
        ("bad_dlid", !addressed),
        ("bad_vl", !&vl_usable | on_vl15.differs(&to_qp0)),
        ("bad_dgid", &has_gid & !any(&gid_hits) & !&groups.joined),
        ("bad_qp", !qp_ok),
        (
            "bad_pkey",
            !by_target(&groups.p_key_ok, &in_p_key_table, &entry.p_key_ok),
        ),
        (
            "bad_qkey",
            !by_target(&groups.keys_ok, &management_key, &entry.q_key_ok),
        ),
        ("over_mtu", operation.over_mtu),
        ("bad_length", operation.wrong_size),
    ]);

    let low_bits = to
        .two("bth_dest_qp", held.get("bth_dest_qp"))
        .resize(qp_bits);
    let mut found = Signals::from_iter([
        (
            "qp_index",
            concat([to_all_qps.mux(&groups.qp_index, low_bits), managed]),
        ),
        ("multicast", to_all_qps),
        ("group_index", groups.group_index),
        ("p_key_index", index_of_first(&p_key_hits)),
        ("peer_gid_index", index_of_first(&gid_hits).gate(&has_gid)),
    ]);
    found.extend(
        local_path
            .iter()
            .map(|(name, value)| (format!("peer_{name}"), value.clone())),
    );
    let notes = Signals::from_iter([
        (
            "promiscuous",
            to.both("promiscuous", settings.get("promiscuous")),
        ),
        ("on_vl15", on_vl15),
        ("vl_usable", vl_usable),
        ("in_p_key_table", in_p_key_table),
        (
            "sequenced",
            to.two("in_table", in_table) & entry.connected & operation.is_request,
        ),
        ("following_psn", operation.following_psn),
        ("words", to.two("words", link.words(m, held))),
    ]);
    Checked {
        faults,
        found,
        notes,
    }
}
