//! A packet against its entry of the QP table, from stage 1 to stage 2.

use super::stages::{Stages, p_keys_match};
use crate::blocks::compare::same_pieces;
use crate::port::context::Context;
use crate::port::peer::Peer;
use crate::port::qp_table::Qp;
use crate::protocol::fields::Fields;
use crate::protocol::headers::{BTH, DETH};
use crate::protocol::keywords::Transport;
use crate::protocol::opcodes::service;
use crate::rtl::{Bundle, Expr, all, bundle, concat};

/// The terms that one LUT joins.
const LUT_INPUTS: usize = 6;

bundle! {
    pub struct Acceptance {
        pub takes: Expr,
        pub connected: Expr,
        pub p_key_ok: Expr,
        pub q_key_ok: Expr,
    }
}

/// `accept_cnp` is the setting as of stage 1.
pub fn acceptance(
    context: &Context,
    to: &Stages,
    held: &Fields,
    sender: &Peer,
    qp: &Qp,
    accept_cnp: &Expr,
) -> Acceptance {
    let scope = to.m.nest(
        "entry",
        "Checks the packet against its entry of the QP table.",
    );
    scope.latency(1);
    let connected = to.two("connected", !qp.is(Transport::Ud) & !qp.is(Transport::Rd));
    let admission = to.all_two(&context.link.admission(sender, &qp.peer));
    let same_gid = same_pieces(&qp.peer.gid(), &sender.gid()).chunks(LUT_INPUTS);
    let same_gid = to
        .two("peer_gid_terms", concat(same_gid.iter().map(Expr::all)))
        .all();
    let from_peer = admission.link_ok & (admission.any_gid | same_gid);
    let service = service(&held.get(&BTH.opcode));
    let suits = service
        .equals(Transport::Cnp.service())
        .mux(accept_cnp, qp.transport.equals(&service));
    let (opcodes, opcode) = (&context.layouts.opcodes, held.get(&BTH.opcode));
    let suits = suits
        | opcodes.test(to.m, "suits_any_qp", &opcode, |opcode| {
            opcode.transport == Transport::Raw
        });
    let acceptance = Acceptance {
        takes: all([
            to.two("qp_suits", &qp.receive & suits),
            to.two("qp_found", qp.number.equals(held.get(&BTH.dest_qp))),
            !&connected | from_peer,
        ]),
        connected,
        p_key_ok: to.two(
            "p_key_ok",
            p_keys_match(&qp.p_key, &held.get(&BTH.p_key)).all(),
        ),
        q_key_ok: to.two(
            "q_key_ok",
            !held.has(&DETH) | held.or_zeros(&DETH.q_key).equals(&qp.q_key),
        ),
    };
    acceptance.wired(to.m, "rx2_qp")
}
