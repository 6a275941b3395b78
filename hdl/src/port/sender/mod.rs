//! From the user to the builder: messages are checked, addressed and cut into packets.
//!
//! An MTU is a whole number of beats, so the data passes unshifted. Stage 1 holds a message's
//! request and QP and counts its beats; stage 2 feeds the builder. Both wait for the builder together.

mod described;
mod envelope;
mod position;
mod request;

use self::envelope::{Origin, WORD_BITS, envelope};
use self::position::position;
pub use self::request::{Request, Sending};
use super::context::Context;
use super::counters::Messages;
use super::parts::SENDER;
use super::psn::Steps;
use super::tx_arbiter::Outgoing;
use crate::blocks::axis::{Axis, Beat, End};
use crate::blocks::ram::At;
use crate::codec::ports::{LENGTH_BITS, Order};
use crate::protocol::fields::Fields;
use crate::protocol::headers::{BTH, IMMDT, RETH};
use crate::protocol::keywords::Transport::{Uc, Ud};
use crate::protocol::mtu::Mtu;
use crate::protocol::opcodes::{Operation, Position};
use crate::protocol::transport::Extended;
use crate::rtl::{Bundle, Expr, Stream, concat, lit, ones, select_or_zero, zeros};

pub struct Sender {
    pub ports: Sending,
    pub packets: Stream<Outgoing>,
    pub counts: Messages,
    /// The `SEND_PSN` register of the addressed QP.
    pub send_psn: Expr,
}

/// In stage 1, the QP of the request as it was when `loads`.
fn origin(context: &Context, given: &Request, loads: &Expr) -> Origin {
    let m = context.m;
    let (is_qp0, is_qp1) = context.management(&given.qp);
    let index = given.qp.resize(context.config.qp_bits());
    let qp = context.qps.look_up(
        "tx1_qp",
        At {
            enable: loads,
            address: &index,
        },
    );
    let managed = m.reg_if("tx1_managed", loads, &is_qp0 | &is_qp1);
    let listed = select_or_zero(&given.p_key_index, context.tables.p_keys.clone());
    Origin {
        // Of the two transports that may send, this bit is set in UD.
        is_ud: m.wire("tx1_is_ud", &managed | qp.transport.bit(1)),
        is_qp0: m.reg_if("tx1_is_qp0", loads, is_qp0),
        is_qp1: m.reg_if("tx1_is_qp1", loads, is_qp1),
        listed_p_key: m.reg_if("tx1_listed_p_key", loads, listed),
        managed,
        qp,
    }
}

/// `has_imm` is of the packet, not of the message.
fn opcode(context: &Context, [is_ud, write, first, last, has_imm]: [&Expr; 5]) -> Expr {
    let m = context.m;
    let kind = m.wire("packet_kind", concat([is_ud, write, first, last, has_imm]));
    m.table("opcode", &kind, BTH.opcode.width(), |row| {
        let [is_ud, write, first, last, has_imm] = [0, 1, 2, 3, 4].map(|bit| row >> bit & 1 == 1);
        let wanted = (
            if is_ud { Ud } else { Uc },
            if write {
                Operation::Write
            } else {
                Operation::Send
            },
            Position::of(first, last),
        );
        let opcode = context.layouts.opcodes.find(|opcode| {
            (opcode.transport, opcode.operation, opcode.position) == wanted
                && opcode.has(&IMMDT) == has_imm
        });
        Some(opcode?.constant())
    })
}

pub fn sender(context: &Context) -> Sender {
    let &Context { m, config, .. } = context;
    let scope = m.enter(SENDER);
    scope.latency(2);
    let input = Axis::declare(m, End::Sink, "s_send", config.width, "Messages to send");
    let given = Request::declare(m, config);

    m.section("Stage 1: the request and its QP stand here for the whole message.");
    let advance = &m.later_wire("advance", 1);
    // A register of its own, since `clearing` has loads all over the chip.
    let is_open = m.control("tx_is_open", !&context.clearing);
    m.assign(&input.ready, advance & &is_open);
    let offered = m.wire("offered", &input.valid & is_open);
    let takes = m.wire("takes", advance & &offered);
    let continues = m.state("continues", zeros(1));
    m.next_if(&continues, &takes, !&input.last);
    let opens = m.wire("message_opens", &takes & !&continues);
    // It has a thousand registers, so this enable does not wait to see whether a message is offered.
    let loads = m.wire("request_loads", advance & !&continues);
    let request = given.registered(m, "tx1", &loads);
    let origin = origin(context, &given, &loads);
    let port_mtu = Mtu(m.reg_if(
        "tx1_port_mtu",
        &loads,
        Mtu::of_port(&context.tables.settings.general.mtu).0,
    ));
    let mtu = Mtu(m.wire(
        "tx1_mtu",
        origin
            .managed
            .mux(&port_mtu.0, port_mtu.limited(&origin.qp.mtu).0),
    ));
    let valid1 = m.control_if("tx1_valid", advance, offered);
    let first1 = m.control_if("tx1_first", advance, &opens);
    let beat = input.beat().registered(m, "tx1", &takes);
    let shift = m.wire("message_shifts", advance & &first1);
    let position = position(m, &input, &given.length, [&takes, &continues, &loads], &mtu);
    let envelope = envelope(context, &request, &origin, &position, &shift);

    m.section(
        "Stage 2: what differs from packet to packet. A hole in tkeep makes the builder spoil one.",
    );
    let last_packet = &position.in_last_packet;
    let has_imm = m.wire("has_imm", &request.has_imm & last_packet);
    let keep = concat([
        position.misframed.mux(lit(2, 0b10), beat.keep.resize(2)),
        beat.keep.above(2),
    ]);
    let beat = Beat {
        data: beat.data,
        keep,
        last: position.ends_packet.clone(),
    }
    .registered(m, "tx2", advance);
    let kind = [
        &origin.is_ud,
        &request.write,
        &first1,
        last_packet,
        &has_imm,
    ];
    let (usual, is_own) = (opcode(context, kind), request.has_own_opcode());
    let asked = request.opcode.as_ref().unwrap_or(&usual);
    let own = Fields::default()
        .with(&BTH.opcode, is_own.mux(asked, &usual))
        .with(
            &BTH.se,
            &request.solicited & last_packet & (!&request.write | &has_imm | is_own),
        );
    let own = Order {
        payload_len: position.payload_len.clone(),
        fields: own,
    }
    .registered(m, "tx2", advance);
    let words = |bytes: usize, has: &Expr| {
        lit(WORD_BITS, bytes / 4).gate(m.reg_if("tx2_has_header", advance, has))
    };
    let own_words = words(IMMDT.bytes, &has_imm) | words(RETH.bytes, &(&request.write & &first1));
    let refused = m.wire("tx2_refused", envelope.refusals.packed().any());
    let has_beat = m.wire("tx1_has_beat", valid1 & !&position.surplus);
    let valid2 = m.control_if("tx2_has_beat", advance, &has_beat) & !&refused;
    let (ready, first) = (
        m.later_wire("tx2_ready", 1),
        m.reg_if("tx2_first", advance, &position.starts_packet),
    );
    // A refusal reaches the enables a cycle late, through this register.
    let is_free = m.state("tx2_is_free", ones(1));
    m.next(
        &is_free,
        advance.mux(!has_beat | &refused & !&first1, &refused),
    );
    m.assign(advance, &ready | is_free);

    m.section("Each packet takes a PSN. The management QPs have theirs after the table's.");
    let (is_qp0, is_qp1) = context.management(&given.qp);
    let index = m.wire(
        "send_psn_index",
        concat([given.qp.resize(config.qp_bits()), is_qp0 | is_qp1]),
    );
    let update = &m.wire("packet_leaves", &ready & &valid2 & &first);
    let psn = context.qps.send_psn(&Steps {
        lookup: At {
            enable: &loads,
            address: &index,
        },
        shift: &shift,
        update,
    });
    let fields = envelope.fields.and(own.fields).with(&BTH.psn, psn.current);
    let header_words = match context.layouts.are_described() {
        true => {
            let extended = Extended::of(m, &context.layouts, &fields, &ones(1)).words;
            envelope.words.resize(WORD_BITS + 1) + extended.resize(WORD_BITS + 1)
        }
        false => envelope.words + own_words,
    };
    let packet = Outgoing {
        beat,
        first,
        order: Order {
            payload_len: own.payload_len.resize(LENGTH_BITS),
            fields: fields.fitted_to(&Fields::to_send(&context.layouts)),
        },
        sideband: envelope.sideband,
        header_words: m.wire("tx2_header_words", header_words),
    };
    let packets = Stream::new(m, "tx2", valid2, &ready, packet);

    m.section("The result of each message.");
    let (decided, refusals) = (m.control("tx2_decided", &shift), &envelope.refusals);
    let result_valid = m.output(
        "m_send_result_valid",
        &decided,
        "High for one cycle for each message, soon after its first beat",
    );
    let (result, legend) = refusals.result();
    let counts = Messages {
        send_accepted: &decided & !&refused,
        send_refused: &decided & &refused,
        port_xmit_discards: decided & refused & !&refusals.bad_qp & !&refusals.bad_operation,
    };
    Sender {
        ports: Sending {
            axis: input,
            request: given,
            result_valid,
            result: m.output("m_send_result", result, &legend),
        },
        packets,
        counts: counts.wired(m, "counts"),
        send_psn: psn.addressed,
    }
}
