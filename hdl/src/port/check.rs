//! The receive checks, in two stages after the parser's output.
//!
//! Stage 0 compares a packet with the port's settings and reads its QP, all in the cycle of its
//! first beat. Stage 1 holds those results, compares them with the QP, and names the faults.

use super::control::Control;
use super::link::Addressing;
use super::mtu::Mtu;
use super::signals::{At, Signals};
use super::{Context, MANAGEMENT_Q_KEY, UD};
use crate::netlist::{Expr, Module, all, any, bits_for, concat, lit, zeros};

const CNP: usize = 4;
const RD: usize = 2;
const UD_SEND_ONLY: usize = 0x64;
const MAD_BYTES: usize = 256;
/// The management class of directed-route packets, in byte 1 of a MAD.
const DIRECTED_ROUTE: usize = 0x81;
/// What two LUT levels compare.
const COMPARE_BITS: usize = 18;

/// Operations, by the low five bits of the opcode.
const FILLS_MTU: &[usize] = &[0x00, 0x01, 0x06, 0x07, 0x0d, 0x0e];
const NOT_EMPTY: &[usize] = &[0x02, 0x03, 0x08, 0x09, 0x0f, 0x16];
const EMPTY: &[usize] = &[0x0c, 0x11, 0x12, 0x13, 0x14, 0x15, 0x1c];
const ATOMIC_WRITE: usize = 0x1d;
const READ_REQUEST: usize = 0x0c;
const RESPONSES: &[usize] = &[0x0d, 0x0e, 0x0f, 0x10, 0x11, 0x12];

/// The outputs of stage 1. They stand until the packet's last beat has left it.
pub struct Checked {
    /// By verdict name, in order of priority.
    pub faults: Signals,
    /// What the user is told besides the headers.
    pub found: Signals,
    /// What the counters and the PSN check need.
    pub notes: Signals,
}

/// Whether two P_Keys are of one partition and at least one is a full member's.
fn p_keys_match(ours: &Expr, theirs: &Expr) -> Expr {
    let partition = |key: &Expr| key.resize(15);
    partition(ours).equals(partition(theirs))
        & partition(theirs).any()
        & (ours.msb() | theirs.msb())
}

/// The value of the first case that holds, else zero.
fn first(width: usize, cases: impl DoubleEndedIterator<Item = (Expr, Expr)>) -> Expr {
    cases.rfold(zeros(width), |later, (holds, value)| {
        holds.mux(value, later)
    })
}

fn index_of_first(flags: &[Expr]) -> Expr {
    let width = bits_for(flags.len().saturating_sub(1));
    let cases = flags.iter().enumerate();
    first(width, cases.map(|(i, flag)| (flag.clone(), lit(width, i))))
}

/// The registers between stages 0 and 1.
struct Latch<'a> {
    m: &'a Module,
    enable: &'a Expr,
}

impl Latch<'_> {
    fn of(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg_if(&format!("rx1_{name}"), self.enable, value)
    }

    /// Whether a table entry is in use and holds `gid`. Stage 1 finishes the comparison.
    fn holds_gid(&self, name: &str, entry: &Signals, gid: &Expr) -> Expr {
        let pieces = entry
            .get("gid")
            .chunks(COMPARE_BITS)
            .into_iter()
            .zip(gid.chunks(COMPARE_BITS));
        let same = pieces.map(|(ours, theirs)| ours.equals(theirs));
        self.of(name, concat(same.chain([entry.get("enable")])))
            .all()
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
    fn new(
        latch: &Latch,
        control: &Control,
        headers: &Signals,
        dgid: &Expr,
        qp_bits: usize,
    ) -> Self {
        let m = latch.m;
        let (mut joined, mut p_key_ok, mut keys_ok, mut qps) = (vec![], vec![], vec![], vec![]);
        for (i, group) in control.table("group").iter().enumerate() {
            let name = |part: &str| format!("group{i}_{part}");
            let p_key = p_keys_match(&group.get("p_key"), &headers.get("bth_p_key"));
            let q_key = group
                .get("q_key")
                .equals(headers.or_zeros("deth_q_key", 32));
            joined.push(m.wire(&name("hit"), latch.holds_gid(&name("same"), group, dgid)));
            p_key_ok.push(&joined[i] & latch.of(&name("p_key_ok"), p_key));
            keys_ok.push(m.wire(
                &name("takes"),
                &p_key_ok[i] & latch.of(&name("q_key_ok"), q_key),
            ));
            qps.push((
                keys_ok[i].clone(),
                latch.of(&name("qp_index"), group.get("qp_index")),
            ));
        }
        Self {
            joined: m.wire("rx1_joined", any(joined)),
            p_key_ok: any(p_key_ok),
            group_index: index_of_first(&keys_ok),
            keys_ok: any(keys_ok),
            qp_index: first(qp_bits, qps.into_iter()),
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
    let link: &dyn Addressing = link;
    let settings = control.settings();
    let latch = Latch {
        m,
        enable: lookup.enable,
    };
    let qp_bits = lookup.address.width();

    m.section("Receive, stage 0: the packet against the port's addresses and tables.");
    let arrival = link.arrival(m, &settings, headers);
    let addressed = latch.of("addressed", &arrival.addressed);
    let to_group = latch.of("to_group", &arrival.to_group);
    let vl_usable = latch.of("vl_usable", &arrival.vl_usable);
    let on_vl15 = latch.of("on_vl15", &arrival.on_vl15);
    let permissive = latch.of("permissive", &arrival.permissive);
    let directed = latch.of("directed", payload.byte(1).is(DIRECTED_ROUTE));
    let (has_gid, dgid) = link.destination(headers);
    let (has_gid, dgid) = (latch.of("has_gid", has_gid), m.wire("rx_dgid", dgid));
    let gid_hit = |(i, entry)| latch.holds_gid(&format!("gid{i}_same"), entry, &dgid);
    let gid_hits: Vec<Expr> = control
        .table("gid")
        .iter()
        .enumerate()
        .map(gid_hit)
        .collect();
    let groups = Membership::new(&latch, control, headers, &dgid, qp_bits);
    let p_key_hit = |entry: &Signals| p_keys_match(&entry.get("p_key"), &headers.get("bth_p_key"));
    let p_key_hits = latch.of(
        "p_key_hits",
        concat(control.table("p_key").iter().map(p_key_hit)),
    );
    let dest_qp = headers.get("bth_dest_qp");
    let to_qp0 = latch.of("to_qp0", dest_qp.is(0) & lit(1, link.has_qp0().into()));
    let to_qp1 = latch.of("to_qp1", dest_qp.is(1));
    let to_all_qps = latch.of("to_all_qps", dest_qp.all());
    let accept_cnp = latch.of("accept_cnp", settings.get("accept_cnp"));
    let promiscuous = latch.of("promiscuous", settings.get("promiscuous"));
    let port_mtu = Mtu(latch.of("port_mtu", Mtu::of_port(&settings.get("mtu")).0));
    let local_path = link
        .local_path(&settings, headers)
        .registered(m, "rx1", lookup.enable);
    let qp = control.look_up_qp("rx1_qp", lookup);

    m.section("Receive, stage 1: the packet against its QP.");
    let (opcode, length) = (held.get("bth_opcode"), held.get("payload_len"));
    let (service, operation) = (opcode.above(5), opcode.resize(5));
    let is_cnp = m.wire("rx1_is_cnp", service.is(CNP));
    let is_any_of =
        |operations: &[usize]| !&is_cnp & any(operations.iter().map(|&op| operation.is(op)));
    let managed = m.wire("rx1_managed", &to_qp0 | &to_qp1);
    let in_table = m.wire("rx1_in_table", !&managed & !&to_all_qps);
    let connected = m.wire(
        "rx1_connected",
        !qp.get("transport").is(UD) & !qp.get("transport").is(RD),
    );
    let joined = &has_gid & &groups.joined;

    let qp_takes = all([
        qp.get("receive"),
        qp.get("number").equals(held.get("bth_dest_qp")),
        is_cnp.mux(accept_cnp, qp.get("transport").equals(&service)),
        !&connected | link.is_peer(&link.sender(held), &qp.under("peer_")),
    ]);
    let is_mad = opcode.is(UD_SEND_ONLY) & length.is(MAD_BYTES);
    let unicast_ok = !&to_group & !&joined & managed.mux(is_mad, qp_takes);
    let multicast_ok = &to_group & &joined & service.is(UD);
    let qp_ok = to_all_qps.mux(multicast_ok, unicast_ok) & (!permissive | &to_qp0 & directed);

    let in_p_key_table = m.wire("rx1_in_p_key_table", p_key_hits.any());
    let p_key_ok = p_keys_match(&qp.get("p_key"), &held.get("bth_p_key"));
    let p_key_ok = to_all_qps.mux(
        &groups.p_key_ok,
        &to_qp0 | to_qp1.mux(&in_p_key_table, p_key_ok),
    );
    let q_key = held.or_zeros("deth_q_key", 32);
    let q_key_ok = !held.flag("has_deth") | q_key.equals(qp.get("q_key"));
    let q_key_ok = to_all_qps.mux(
        &groups.keys_ok,
        &to_qp0 | to_qp1.mux(q_key.is(MANAGEMENT_Q_KEY), q_key_ok),
    );

    let mtu = Mtu(m.wire("rx1_mtu", port_mtu.limited(&qp.get("mtu"), &in_table).0));
    let wrong_size = any([
        is_any_of(FILLS_MTU) & length.differs(mtu.bytes().resize(length.width())),
        is_any_of(NOT_EMPTY) & length.is(0),
        is_any_of(EMPTY) & !length.is(0),
        is_any_of(&[ATOMIC_WRITE]) & !length.is(8),
    ]);
    let faults = Signals::from_iter([
        ("bad_opcode", !held.find("has_bth").unwrap_or(lit(1, 1))),
        ("bad_dlid", !addressed),
        ("bad_vl", !&vl_usable | on_vl15.differs(&to_qp0)),
        ("bad_dgid", &has_gid & !any(&gid_hits) & !&groups.joined),
        ("bad_qp", !qp_ok),
        ("bad_pkey", !p_key_ok),
        ("bad_qkey", !q_key_ok),
        ("over_mtu", mtu.is_exceeded_by(&length)),
        ("bad_length", wrong_size),
    ]);

    let own_index = to_all_qps.mux(&groups.qp_index, held.get("bth_dest_qp").resize(qp_bits));
    let mut found = Signals::from_iter([
        ("qp_index", concat([own_index, managed])),
        ("multicast", to_all_qps),
        ("group_index", groups.group_index),
        ("p_key_index", index_of_first(&p_key_hits.chunks(1))),
        ("peer_gid_index", index_of_first(&gid_hits).gate(&has_gid)),
    ]);
    found.extend(
        local_path
            .iter()
            .map(|(name, value)| (format!("peer_{name}"), value.clone())),
    );

    // A Read Request takes as many PSNs as its response has packets; anything else takes one.
    let is_read = m.wire("rx1_is_read", is_any_of(&[READ_REQUEST]));
    let asked = held.or_zeros("reth_dma_len", 32);
    let rest = asked.resize(mtu.mask().width()) & mtu.mask();
    let notes = Signals::from_iter([
        ("promiscuous", promiscuous),
        ("on_vl15", on_vl15),
        ("vl_usable", vl_usable),
        ("in_p_key_table", in_p_key_table),
        (
            "sequenced",
            in_table & connected & !&is_cnp & !is_any_of(RESPONSES),
        ),
        ("whole_psns", mtu.count_in(&asked, 24).gate(&is_read)),
        ("one_psn", !is_read | rest.any() | !asked.any()),
        ("words", link.words(m, held)),
    ]);
    Checked {
        faults,
        found,
        notes,
    }
}
