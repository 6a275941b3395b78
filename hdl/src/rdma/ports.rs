//! The ports through which user logic gives work and learns its end.

use super::engine::LENGTH_BITS;
use super::verbs::VERB_BITS;
use crate::blocks::axi::ADDRESS_BITS;
use crate::blocks::axis::End;
use crate::config::Config;
use crate::port::Peer;
use crate::protocol::headers::{ATOMIC_ETH, BTH, DETH, IMMDT, RETH};
use crate::protocol::keywords::Transport::Ud;
use crate::rtl::{Bundle, Expr, Module, Stream, bundle, zeros};

const ID_BITS: usize = 32;
pub const KIND_BITS: usize = 3;

bundle! {
    pub struct WorkRequest {
        /// Any tag, which its completion has.
        pub id: Expr,
        /// The number of its QP.
        pub qp: Expr,
        /// As ibv_wr_opcode: 0 Write, 2 Send, 1 and 3 those with immediate, 4 Read, 5 compare-swap, 6 fetch-add, 9 Send with invalidate, 14 Flush, 15 Atomic Write.
        pub opcode: Expr,
        /// The AXI address of its buffer.
        pub local_addr: Expr,
        /// Bytes in the message, up to 2^31.
        pub length: Expr,
        /// The address in the peer's region.
        pub remote_addr: Expr,
        /// That region's key.
        pub r_key: Expr,
        /// Immediate data, the key to invalidate, or a Flush's selectivity and placement types.
        pub imm: Expr,
        /// Compare-swap: the value expected.
        pub compare: Expr,
        /// The value to swap in or to add.
        pub swap_add: Expr,
        /// Give a completion on success too.
        pub signaled: Expr,
        /// Wait until all earlier Reads and atomics have completed.
        pub fence: Expr,
        /// Ask for a solicited event.
        pub solicited: Expr,
        /// UD: the Q_Key; with bit 31 set, the QP's own is sent.
        pub q_key: Option<Expr>,
        pub peer: Option<Peer>,
    }
}

bundle! {
    pub struct ReceiveRequest {
        /// Any tag, which its completion has.
        pub id: Expr,
        /// The number of its QP.
        pub qp: Expr,
        /// The AXI address of its buffer.
        pub local_addr: Expr,
        /// Bytes in the buffer. A datagram lands 40 bytes in.
        pub length: Expr,
    }
}

bundle! {
    pub struct Completion {
        /// The request's tag.
        pub id: Expr,
        /// The number of its QP.
        pub qp: Expr,
        /// As ibv_wc_opcode.
        pub opcode: Expr,
        /// As ibv_wc_status: 0 is success.
        pub status: Expr,
        /// Bytes in the message. After an error, this and all that follows are zero.
        pub length: Expr,
        /// m_wc_imm is immediate data.
        pub has_imm: Expr,
        /// m_wc_imm is the key that the sender has invalidated.
        pub has_invalidated: Expr,
        /// Immediate data, or that key.
        pub imm: Expr,
        /// The sender has asked for an event.
        pub solicited: Expr,
        pub peer: Option<Peer>,
    }
}

bundle! {
    pub struct Event {
        /// 0: the QP has entered the error state.
        pub kind: Expr,
        /// The number of the QP.
        pub qp: Expr,
        /// The cause, as ibv_wc_status.
        pub status: Expr,
    }
}

impl WorkRequest {
    pub fn zeros(config: &Config) -> Self {
        Self {
            id: zeros(ID_BITS),
            qp: BTH.dest_qp.constant(0),
            opcode: zeros(VERB_BITS),
            local_addr: zeros(ADDRESS_BITS),
            length: zeros(LENGTH_BITS),
            remote_addr: RETH.va.constant(0),
            r_key: RETH.r_key.constant(0),
            imm: IMMDT.data.constant(0),
            compare: ATOMIC_ETH.compare.constant(0),
            swap_add: ATOMIC_ETH.swap_add.constant(0),
            signaled: zeros(1),
            fence: zeros(1),
            solicited: zeros(1),
            q_key: config.has(Ud).then(|| DETH.q_key.constant(0)),
            peer: config.has(Ud).then(|| Peer::zeros(config)),
        }
    }
}

impl ReceiveRequest {
    pub fn zeros() -> Self {
        Self {
            id: zeros(ID_BITS),
            qp: BTH.dest_qp.constant(0),
            local_addr: zeros(ADDRESS_BITS),
            length: zeros(LENGTH_BITS),
        }
    }
}

/// A channel's prefix, what it carries, and the description of its peer's signals.
pub type Names<'a> = (&'a str, &'a str, &'a str);

/// Ports like `shape` under a handshake. Those that the module drives are still to be assigned.
pub fn channel<B: Bundle>(
    m: &Module,
    end: End,
    (prefix, what, peer): Names,
    shape: &B,
) -> Stream<B> {
    Stream {
        valid: end.forward(
            m,
            &format!("{prefix}_valid"),
            1,
            &format!("{what} is offered"),
        ),
        ready: end.back(m, &format!("{prefix}_ready"), 1, "It is taken"),
        payload: shape.each(prefix, |label, value| {
            let own = Some(label.description.as_str()).filter(|text| !text.is_empty());
            end.forward(m, &label.name, value.width(), own.unwrap_or(peer))
        }),
    }
}

/// Sends `stream` out through new ports.
pub fn send<B: Bundle>(m: &Module, names: Names, stream: Stream<B>) {
    stream.assert_steady(m, names.0);
    channel(m, End::Source, names, &stream.payload).feed(m, stream);
}
