//! What every packet of a message shares, and whether the message may be sent. From stage 1 to stage 2.

use super::described;
use super::position::Position;
use super::request::Request;
use crate::port::context::Context;

use crate::port::qp_table::Qp;

use crate::protocol::fields::Fields;
use crate::protocol::header::Header;
use crate::protocol::headers::{BTH, DETH, IMMDT, RETH};
use crate::protocol::keywords::Transport::{Uc, Ud};
use crate::protocol::limits::ICRC_BYTES;
use crate::protocol::transport::{management_q_key, partition};
use crate::rtl::{Bundle, Expr, all, bundle, either, first_of, flag, lit, named};

const RESULT_BITS: usize = 3;
/// Holds the words of any headers that the port sends.
pub const WORD_BITS: usize = 5;

/// The sending QP, whether from the table or one of the two for management.
pub struct Origin {
    pub qp: Qp,
    pub is_qp0: Expr,
    pub is_qp1: Expr,
    pub managed: Expr,
    pub is_ud: Expr,
    /// The entry of the P_Key table that the request names.
    pub listed_p_key: Expr,
}

bundle! {
    /// Why a message is refused, in order of priority. The codes count from 1.
    pub struct Refusals {
        pub bad_qp: Expr,
        pub bad_operation: Expr,
        pub too_long: Expr,
        pub no_route: Expr,
    }
}

bundle! {
    pub struct Envelope {
        /// All but the opcode, the solicited event and the PSN.
        pub fields: Fields as "",
        pub sideband: Option<Expr>,
        pub refusals: Refusals as "",
        /// The words that the data counter includes, without the payload and the headers that
        /// the sender counts for each packet.
        pub words: Expr,
    }
}

impl Refusals {
    /// The value of `m_send_result`, and its description.
    pub fn result(&self) -> (Expr, String) {
        let codes: Vec<_> = self.signals().into_iter().zip(1..).collect();
        let legend: Vec<_> = codes
            .iter()
            .map(|((label, _), code)| format!("{code} {}", label.name))
            .collect();
        let cases = codes.into_iter().map(|((label, holds), code)| {
            (
                holds,
                named(&format!("result_{}", label.name), RESULT_BITS, code),
            )
        });
        (
            first_of(cases, named("result_accepted", RESULT_BITS, 0)),
            format!("0 accepted, or refused: {}", legend.join(", ")),
        )
    }
}

/// The envelope is taken when `shift`.
pub fn envelope(
    context: &Context,
    request: &Request,
    origin: &Origin,
    position: &Position,
    shift: &Expr,
) -> Envelope {
    let &Context { m, config, .. } = context;
    let scope = m.nest(
        "envelope",
        "Addresses a message, and decides whether it may be sent.",
    );
    scope.latency(1);
    let Origin {
        qp,
        is_qp0,
        is_qp1,
        managed,
        is_ud,
        listed_p_key,
    } = origin;
    m.section("A datagram names its peer; a connected QP has its own.");
    let peer = either(is_ud, &request.peer, &qp.peer).wired(m, "to");
    let departure = context.departure(&peer, is_qp0);
    // Checking both ahead of the choice saves a level of logic.
    let [named_route, own_route] =
        [&request.peer, &qp.peer].map(|it| context.departure(it, is_qp0).routable);

    m.section("The keys and the checks.");
    let p_key = m.wire(
        "p_key",
        is_qp1.mux(listed_p_key, &qp.p_key) | is_qp0.repeat(qp.p_key.width()),
    );
    let own_q_key = managed.mux(management_q_key().gate(is_qp1), &qp.q_key);
    let can_send = |transport| qp.is(transport) & flag(config.has(transport));
    let in_table = all([
        qp.send.clone(),
        qp.number.equals(&request.qp),
        can_send(Ud) | can_send(Uc),
        !context.forbids(&qp.p_key),
    ]);
    let (layouts, opcode) = (&context.layouts, request.opcode.as_ref());
    let is_own = request.has_own_opcode();
    let is_unsuited = opcode.map_or(flag(false), |own| !described::suits(m, layouts, own, is_ud));
    let lacks_room = described::lacks_room(m, layouts, opcode, is_ud, &position.payload_len);
    let refusals = Refusals {
        bad_qp: !managed.mux(flag(config.has(Ud)), in_table),
        bad_operation: is_own.mux(is_unsuited, is_ud & &request.write),
        too_long: &position.over_limit | (is_ud | is_own) & !&position.in_last_packet | lacks_room,
        no_route: !is_ud.mux(named_route, own_route) | !partition(&p_key).any(),
    };
    let mut sent: Vec<&Header> = vec![&DETH, &RETH, &IMMDT];
    sent.extend(described::headers(layouts));
    let never_sent = layouts.headers.iter();
    let never_sent =
        never_sent.filter(|header| layouts.is_extended(header) && !sent.contains(header));
    let fields = departure
        .fields
        .with(&BTH.p_key, p_key)
        .with(&BTH.dest_qp, peer.qp)
        .with_zeros(&[&BTH.mig_req, &BTH.tver, &BTH.fecn, &BTH.becn, &BTH.ack_req])
        .with(
            &DETH.q_key,
            request.q_key.msb().mux(own_q_key, &request.q_key),
        )
        .with(&DETH.src_qp, &request.qp)
        .with(&RETH.va, &request.va)
        .with(&RETH.r_key, &request.r_key)
        .with(&RETH.dma_len, &request.length)
        .with(&IMMDT.data, &request.imm)
        .and(request.fields.clone())
        .without(&Vec::from_iter(never_sent));
    let words = |bytes: usize| lit(WORD_BITS, (BTH.bytes + bytes + ICRC_BYTES) / 4);
    let counts_deth = is_ud & flag(!layouts.are_described());
    let words = departure.words.resize(WORD_BITS) + counts_deth.mux(words(DETH.bytes), words(0));
    m.section("Stage 2.");
    Envelope {
        fields,
        sideband: request.sideband.clone(),
        refusals,
        words,
    }
    .registered(m, "tx2", shift)
}
