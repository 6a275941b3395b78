//! What a packet's opcode and lengths come to, from stage 1 to stage 2.

use super::stages::Stages;
use crate::codec::ports::Parsed;
use crate::protocol::headers::{BTH, DETH, IMMDT, RETH};
use crate::protocol::keywords::Transport;
use crate::protocol::layouts::Layouts;
use crate::protocol::mtu::{MOST_BITS, Mtu};
use crate::protocol::opcodes::{Opcode, Operation, Payload, Position, service};
use crate::protocol::transport::{ATOMIC_BYTES, MAD_BYTES, PSN_BITS};
use crate::rtl::{Bundle, Expr, any, bundle, flag};

bundle! {
    pub struct Meaning {
        pub is_ud: Expr,
        pub is_mad: Expr,
        pub is_request: Expr,
        pub over_mtu: Expr,
        pub wrong_size: Expr,
        pub following_psn: Expr,
    }
}

/// `mtu` is that of the QP table's entry, and `path_mtu` the one that applies.
pub fn meaning(
    to: &Stages,
    layouts: &Layouts,
    held: &Parsed,
    mtu: &Mtu,
    path_mtu: &Mtu,
) -> Meaning {
    let (m, opcodes) = (to.m, &layouts.opcodes);
    let scope = m.nest(
        "operation",
        "Checks the lengths against the opcode, and counts the PSNs that the packet takes.",
    );
    scope.latency(1);
    let (opcode, length) = (held.fields.get(&BTH.opcode), &held.payload_len);
    let test = |name: &str, holds: &dyn Fn(&Opcode) -> bool| opcodes.test(m, name, &opcode, holds);
    let allows = |name, payload| test(name, &|opcode| opcode.payload() == payload);
    let writes = |name, position| {
        test(name, &|opcode| {
            (opcode.operation, opcode.position) == (Operation::Write, position)
        })
    };

    m.section("The payload that the opcode allows.");
    let wrong_size = any([
        allows("needs_payload", Payload::NotEmpty) & length.is(0),
        allows("needs_no_payload", Payload::Empty) & !length.is(0),
        allows("needs_word", Payload::Word) & !length.is(ATOMIC_BYTES),
    ]);
    let (mtu2, length2) = (
        Mtu(to.two("mtu", &path_mtu.0)),
        to.two("payload_len", length),
    );
    let short = to.two("fills_mtu", allows("fills_mtu", Payload::WholeMtu))
        & length2.differs(mtu2.bytes().resize(length.width()));

    m.section("A Write's DMA length is that of its only packet, or needs more than its first.");
    let asked = held.fields.or_zeros(&RETH.dma_len);
    let (low, is_long) = (
        asked.resize(MOST_BITS + 1),
        to.two("dma_len_is_long", asked.above(MOST_BITS + 1).any()),
    );
    let contradicts = to.two("writes_only", writes("writes_only", Position::Only))
        & to.two(
            "dma_len_differs",
            asked.differs(length.resize(asked.width())),
        )
        | to.two("writes_first", writes("writes_first", Position::First))
            & !&is_long
            & !mtu2.is_among(&to.two("dma_len_exceeds", Mtu::exceeded_by(&low)));

    m.section(
        "A Read Request takes as many PSNs as its response has packets; anything else takes one.",
    );
    let is_read = test("is_read", &|opcode| opcode.operation == Operation::Read);
    let rest = asked.resize(mtu.mask().width()) & mtu.mask();
    let whole = to.two("whole_psns", mtu.count_in(&asked, PSN_BITS).gate(&is_read));
    let one = to.two("one_psn", !is_read | rest.any())
        | to.two("dma_len_is_round", !low.any()) & !is_long;

    m.section("The results.");
    let is_plain_datagram = test("is_plain_datagram", &|opcode| {
        opcode.transport == Transport::Ud && !opcode.has(&IMMDT) && !opcode.is_described()
    });
    // Only the standard's opcodes of UD are sure to have a Q_Key.
    let are_standard = !layouts.are_described() && !layouts.dialect.pass_unknown;
    let has_q_key = held.fields.has(&DETH) | flag(are_standard);
    let is_ud = service(&opcode).equals(Transport::Ud.service()) & has_q_key;
    let meaning = Meaning {
        is_ud: to.two("is_ud", is_ud),
        is_mad: to.two("is_mad", is_plain_datagram & length.is(MAD_BYTES)),
        is_request: to.two("is_request", test("is_request", &Opcode::is_request)),
        over_mtu: mtu2.is_among(&to.two("exceeded", Mtu::exceeded_by(length))),
        wrong_size: to.two("wrong_payload", wrong_size) | short | contradicts,
        following_psn: to.two("psn", held.fields.get(&BTH.psn)) + whole + one.resize(PSN_BITS),
    };
    meaning.wired(m, "rx2")
}
