//! The ports through which user logic makes connections and learns of them.

use crate::blocks::axis::End;
use crate::blocks::registers::{Block, fill, squeeze};
use crate::port::Peer;
use crate::protocol::headers::BTH;
use crate::rdma::engine::Engine;
use crate::rdma::ports::{KIND_BITS, channel, send};
use crate::rtl::{Expr, Stream, bundle, concat, select, zeros};
use crate::services::assembler::Place;
use crate::services::isa::{Pulse, Sink};
use crate::services::mads::Entry;
use crate::services::program::layout::{COMMAND_PRIVATE, PATH, REP_PRIVATE_BYTES, event};
use crate::services::registers::Features;
use crate::services::sequencer::Orders;

const PURPOSE: &str = "Commands from the user, and events for the user, a byte at a time.";

bundle! {
    struct Command {
        /// 0 connects, and 1 disconnects, which needs only the QP.
        disconnect: Expr,
        /// The number of a free RC QP, or of a UD QP.
        qp: Expr,
        /// The peer's rdma_cm port.
        port: Expr,
        peer: Peer,
        /// For the peer's application, the first byte in bits 7:0.
        private_data: Expr,
    }
}

bundle! {
    struct Event {
        /// 0 QP error, 1 connected, 2 rejected, 3 disconnected, 4 unreachable.
        kind: Expr,
        /// The number of the QP.
        qp: Expr,
        /// The cause of a QP error, as ibv_wc_status.
        status: Expr,
        connection: Option<Connection> as "",
    }
}

bundle! {
    struct Connection {
        /// Rejected: as in a REJ, or 0x100 unreachable, 0x101 wrong QP, 0x200 plus a SIDR status.
        reason: Expr,
        /// Connected: the port that was called.
        port: Expr,
        /// Connected, on a UD QP: the peer's Q_Key.
        q_key: Expr,
        path: Path as "",
        /// The bytes of private data.
        private_length: Expr,
        /// What the peer has sent, the first byte in bits 7:0.
        private_data: Expr,
    }
}

bundle! {
    struct Path {
        peer: Peer,
    }
}

/// Whether there is a command, and a byte of it. The port stands in place of a P_Key, and `disconnect` of `send`.
pub fn command(engine: &Engine, qp: &Block, orders: &Orders) -> (Expr, Expr) {
    let (m, scope) = (engine.m, engine.m.nest("user", PURPOSE));
    scope.latency(1);
    let shape = Command {
        disconnect: zeros(1),
        qp: BTH.dest_qp.constant(0),
        port: zeros(16),
        peer: Peer::zeros(engine.config),
        private_data: zeros(8 * COMMAND_PRIVATE.bytes),
    };
    let peer = "The peer and the path, as in the QP table. Its QP is ignored";
    let commands = channel(m, End::Sink, ("s_cm", "A command", peer), &shape);
    let is_taken = orders.pulse(Pulse::Command);
    let is_offered = m.control("has_command", &commands.valid & !&is_taken);
    let command = commands.take(m, is_taken);
    let entry = Entry {
        number: Some(command.qp),
        send: Some(command.disconnect),
        p_key: command.port,
        peer: Peer {
            qp: BTH.dest_qp.constant(0),
            ..command.peer
        },
    };
    let mut bytes = entry.bytes(qp);
    bytes[COMMAND_PRIVATE.offset..].clone_from_slice(&command.private_data.chunks(8));
    (
        is_offered,
        m.reg("command_byte", select(&orders.offset, &bytes)),
    )
}

/// Drives `m_event_`, and returns whether an event waits there.
pub fn events(engine: &Engine, qp: &Block, orders: &Orders) -> Expr {
    let &Engine { m, config, .. } = engine;
    let scope = m.nest("user", PURPOSE);
    scope.latency(1);
    m.section("The program shifts a whole event in, and only while none waits.");
    let has_cm = Features::of(config).cm;
    let length = match has_cm {
        true => event::HEAD.bytes + PATH.bytes + REP_PRIVATE_BYTES,
        false => event::SHORT.bytes,
    };
    let bytes = m.later_reg("event_bytes", 8 * length);
    m.next_if(
        &bytes,
        orders.writes(Sink::Event),
        concat([bytes.above(8), orders.byte.clone()]),
    );
    let number = |offset: usize, count: usize| bytes.slice(8 * offset, 8 * count).swap_bytes();
    let field = |place: Place| number(place.offset - event::HEAD.offset, place.bytes);
    let connection = has_cm.then(|| {
        let registers = qp
            .registers
            .iter()
            .filter(|it| it.name.starts_with("peer_"));
        let words = registers.map(|register| {
            let word = number(event::HEAD.bytes + register.offset - PATH.offset, 4);
            (register, squeeze(register, &word))
        });
        Connection {
            reason: field(event::REASON),
            port: field(event::PORT),
            q_key: field(event::Q_KEY),
            path: fill(
                &Path {
                    peer: Peer::zeros(config),
                },
                words,
            ),
            private_length: field(event::PRIVATE_LENGTH),
            private_data: bytes.above(8 * (length - REP_PRIVATE_BYTES)),
        }
    });
    let (valid, ready) = (
        m.state("event_valid", zeros(1)),
        m.later_wire("event_ready", 1),
    );
    m.next(&valid, orders.pulse(Pulse::Announce) | &valid & !&ready);
    let event = Event {
        kind: field(event::KIND).resize(KIND_BITS),
        qp: field(event::QP),
        status: field(event::STATUS),
        connection,
    };
    let peer = "Connected: the peer, as in the QP table";
    send(
        m,
        ("m_event", "An event", peer),
        Stream::new(m, "event", &valid, &ready, event),
    );
    valid
}
