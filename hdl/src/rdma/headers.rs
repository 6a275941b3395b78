//! The headers of a packet to send.

use super::engine::Engine;
use super::fetch::Fetched;
use super::ports::WorkRequest;
use super::verbs::Verb;
use crate::codec::ports::{LENGTH_BITS, Order};
use crate::port::Qp;
use crate::protocol::fields::Fields;
use crate::protocol::framings::bytes_of;
use crate::protocol::header::Header;
use crate::protocol::headers::{
    AETH, ATOMIC_ACK_ETH, ATOMIC_ETH, BTH, DETH, FETH, IETH, IMMDT, RETH,
};
use crate::protocol::keywords::Transport::{Rc, Uc, Ud};
use crate::protocol::limits::ICRC_BYTES;
use crate::protocol::opcodes::{Opcode, Operation, Position};
use crate::protocol::transport::partition;
use crate::rtl::{Bundle, Expr, bundle, concat, either, flag, lit, ones, zeros};

/// Holds the words of any headers that the engine sends.
const WORD_BITS: usize = 6;

bundle! {
    pub struct Addressed {
        pub order: Order as "",
        /// What the data counter includes for the address, and for the operation.
        pub link_words: Expr,
        pub own_words: Expr,
        pub has_route: Expr,
        pub has_partition: Expr,
        pub is_reliable: Expr,
    }
}

/// The opcode on RC, under the words of its headers.
fn opcode(engine: &Engine, fetched: &Fetched, verb: &Expr) -> Expr {
    let (m, opcodes, job) = (
        engine.m,
        &engine.port.layouts.opcodes,
        &fetched.released.job,
    );
    let row = |opcode: &Opcode| {
        let words = (BTH.bytes + bytes_of(&opcode.headers) + ICRC_BYTES) / 4;
        (opcode.constant(), lit(WORD_BITS, words))
    };
    let table = |name: &str, index: Expr, rows: Vec<(Expr, &Opcode)>| {
        let index = m.wire(&format!("{name}_kind"), index);
        let codes = rows
            .iter()
            .map(|(label, opcode)| (label.clone(), row(opcode).0));
        let words = rows
            .iter()
            .map(|(label, opcode)| (label.clone(), row(opcode).1));
        concat([
            m.case(&format!("{name}_opcode"), &index, BTH.opcode.width(), codes),
            m.case(&format!("{name}_words"), &index, WORD_BITS, words),
        ])
    };
    let (mut requests, mut responses) = (Vec::new(), Vec::new());
    for at in [
        Position::First,
        Position::Middle,
        Position::Last,
        Position::Only,
    ] {
        let label = |own: Expr| concat([flag(at.is_first()), flag(at.is_last()), own]);
        for verb in Verb::all() {
            let label = label(verb.constant());
            requests.extend(verb.opcode(opcodes, Rc, at).map(|opcode| (label, opcode)));
        }
        for operation in [
            Operation::ReadResponse,
            Operation::Acknowledge,
            Operation::AtomicAcknowledge,
        ] {
            let kinds = [Operation::Acknowledge, Operation::AtomicAcknowledge];
            let label = label(concat(kinds.map(|kind| flag(kind == operation))));
            let found = opcodes.find(|opcode| {
                (opcode.transport, opcode.operation, opcode.position) == (Rc, operation, at)
            });
            responses.extend(found.map(|opcode| (label, opcode)));
        }
    }
    let request = concat([&job.is_first, &job.is_last, verb]);
    let response = concat([&job.is_first, &job.is_last, &job.is_ack, &job.is_atomic_ack]);
    job.is_request.mux(
        table("request", request, requests),
        table("response", response, responses),
    )
}

/// `request` counts only if the job is one.
pub fn address(engine: &Engine, fetched: &Fetched, qp: &Qp, request: &WorkRequest) -> Addressed {
    let &Engine { m, port, .. } = engine;
    let (job, word) = (&fetched.released.job, &fetched.released.word);
    // Of the transports that send, the lowest bit marks the unreliable ones and the next UD.
    let is_ud = qp.transport.bit(1) & flag(engine.config.has(Ud));
    let is_uc = m.wire(
        "is_uc",
        qp.transport.bit(0) & !qp.transport.bit(1) & flag(engine.config.has(Uc)),
    );
    let peer = match &request.peer {
        Some(named) => either(&is_ud, named, &qp.peer).wired(m, "to"),
        None => qp.peer.clone(),
    };
    let departure = port.departure(&peer, &zeros(1));
    let opcode = opcode(engine, fetched, &request.opcode);
    let service = is_ud.mux(Ud.service(), is_uc.mux(Uc.service(), Rc.service()));
    let operation = opcode.resize(BTH.opcode.width() - service.width());
    let may_solicit = Verb::test(m, "may_solicit", &request.opcode, Verb::may_solicit);
    let q_key = request
        .q_key
        .as_ref()
        .map_or(qp.q_key.clone(), |given| given.msb().mux(&qp.q_key, given));
    let va = m.wire("va", job.is_read.mux(word, &request.remote_addr));
    let sent: [&Header; 8] = [
        &DETH,
        &RETH,
        &ATOMIC_ETH,
        &AETH,
        &ATOMIC_ACK_ETH,
        &IMMDT,
        &IETH,
        &FETH,
    ];
    let is_never_sent =
        |header: &&Header| port.layouts.is_extended(header) && !sent.contains(header);
    let placement = request.imm.resize(FETH.placement.width());
    let fields = departure
        .fields
        .with(&BTH.opcode, concat([operation, service]))
        .with(
            &BTH.se,
            &job.is_request & &job.is_last & may_solicit & &request.solicited,
        )
        .with(&BTH.mig_req, ones(1))
        .with(&BTH.p_key, &qp.p_key)
        .with(&BTH.dest_qp, peer.qp)
        .with(&BTH.ack_req, &job.ack_req)
        .with(&BTH.psn, &job.psn)
        .with_zeros(&[&BTH.tver, &BTH.fecn, &BTH.becn])
        .with(&DETH.q_key, q_key)
        .with(&DETH.src_qp, &qp.number)
        .with(&RETH.va, &va)
        .with(&RETH.r_key, &request.r_key)
        .with(&RETH.dma_len, &fetched.remaining)
        .with(&ATOMIC_ETH.va, va)
        .with(&ATOMIC_ETH.r_key, &request.r_key)
        .with(&ATOMIC_ETH.swap_add, &request.swap_add)
        .with(&ATOMIC_ETH.compare, &request.compare)
        .with(&AETH.syndrome, &job.syndrome)
        .with(&AETH.msn, &job.msn)
        .with(&ATOMIC_ACK_ETH.original, word)
        .with(&IMMDT.data, &request.imm)
        .with(&IETH.r_key, &request.imm)
        .with(
            &FETH.selectivity,
            request
                .imm
                .slice(placement.width(), FETH.selectivity.width()),
        )
        .with(&FETH.placement, placement)
        .without(&Vec::from_iter(
            port.layouts.headers.iter().filter(is_never_sent),
        ));
    Addressed {
        order: Order {
            payload_len: job.length.resize(LENGTH_BITS),
            fields: fields.fitted_to(&Fields::to_send(&port.layouts)),
        },
        link_words: departure.words.resize(WORD_BITS) + lit(WORD_BITS, DETH.bytes / 4).gate(&is_ud),
        own_words: opcode.above(BTH.opcode.width()),
        has_route: departure.routable,
        has_partition: partition(&qp.p_key).any() & !engine.port.forbids(&qp.p_key),
        is_reliable: !is_uc & !is_ud,
    }
}
