//! The ports through which the user sends messages.

use super::described;
use crate::blocks::axis::Axis;
use crate::config::Config;
use crate::port::peer::Peer;
use crate::protocol::fields::Fields;
use crate::protocol::headers::{BTH, DETH, IMMDT, RETH};
use crate::rtl::{Bundle, Expr, Module, bits_for, bundle, zeros};

bundle! {
    /// The `s_send_` ports that go with a message's first beat.
    pub struct Request {
        /// With the first beat, as all s_send_: the number of the sending QP.
        pub qp: Expr,
        /// Bytes in the message, up to 2^31.
        pub length: Expr,
        /// RDMA Write, not Send.
        pub write: Expr,
        /// Ask for a solicited event.
        pub solicited: Expr,
        /// The message has immediate data.
        pub has_imm: Expr,
        /// The immediate data.
        pub imm: Expr,
        /// Write: the remote virtual address.
        pub va: Expr,
        /// Write: the remote key.
        pub r_key: Expr,
        /// UD: the Q_Key; with bit 31 set, the QP's own is sent.
        pub q_key: Expr,
        /// QP1: the entry of the P_Key table.
        pub p_key_index: Expr,
        /// 0, or an opcode of your own, with which the message leaves as one packet.
        pub opcode: Option<Expr>,
        pub fields: Fields as "",
        pub peer: Peer,
        /// Any tag; each packet of the message has it.
        pub sideband: Option<Expr>,
    }
}

bundle! {
    pub struct Sending {
        pub axis: Axis,
        pub request: Request,
        pub result_valid: Expr,
        pub result: Expr,
    }
}

impl Request {
    pub fn zeros(config: &Config) -> Self {
        let layouts = config.layouts();
        Self {
            qp: BTH.dest_qp.constant(0),
            length: RETH.dma_len.constant(0),
            write: zeros(1),
            solicited: zeros(1),
            has_imm: zeros(1),
            imm: IMMDT.data.constant(0),
            va: RETH.va.constant(0),
            r_key: RETH.r_key.constant(0),
            q_key: DETH.q_key.constant(0),
            p_key_index: zeros(bits_for(config.p_keys - 1)),
            opcode: described::has_opcodes(&layouts).then(|| BTH.opcode.constant(0)),
            fields: Fields::to_send(&layouts).of(&described::headers(&layouts)),
            peer: Peer::zeros(config),
            sideband: (config.sideband > 0).then(|| zeros(config.sideband)),
        }
    }

    /// Whether it asks for an opcode of the user's.
    pub(super) fn has_own_opcode(&self) -> Expr {
        self.opcode.as_ref().map_or(zeros(1), Expr::any)
    }

    pub(super) fn declare(m: &Module, config: &Config) -> Self {
        Self::zeros(config).each("", |label, port| {
            let of_peer = format!("UD: the destination, as {} in the QP table", label.name);
            let description = if label.description.is_empty() {
                &of_peer
            } else {
                &label.description
            };
            m.input(&format!("s_send_{}", label.name), port.width(), description)
        })
    }
}
