//! A received packet as the transport sees it.

use crate::protocol::mtu::Mtu;
use crate::rdma::engine::Cut;
use crate::rdma::regions::Lease;
use crate::rtl::{Expr, bundle};

bundle! {
    /// What it means to a responder.
    pub struct Request {
        pub present: Expr,
        pub is_send: Expr,
        pub is_write: Expr,
        pub is_read: Expr,
        pub is_atomic: Expr,
        /// It gets a response of its own.
        pub is_answered: Expr,
        pub is_first: Expr,
        pub is_last: Expr,
        pub is_datagram: Expr,
        pub has_imm: Expr,
        pub invalidates: Expr,
        pub ack_req: Expr,
        pub solicited: Expr,
        /// Its opcode is unknown, or its QP does not allow it.
        pub is_forbidden: Expr,
        /// Its own fields contradict each other or the MTU.
        pub is_malformed: Expr,
        /// It names a region.
        pub has_key: Expr,
        /// That region allows it.
        pub is_granted: Expr,
        pub lease: Lease,
        /// The AXI address that it names.
        pub address: Expr,
        pub dma_len: Expr,
        /// The responses to a Read.
        pub cut: Cut,
        pub mtu: Mtu,
        /// Immediate data, or the key to invalidate.
        pub imm: Expr,
    }
}

bundle! {
    /// What it means to a requester.
    pub struct Response {
        pub present: Expr,
        pub psn: Expr,
        /// Every request before this PSN has arrived.
        pub bound: Expr,
        /// The first PSN that is still open once it has been taken.
        pub reach: Expr,
        pub is_ack: Expr,
        pub is_rnr: Expr,
        pub is_gap: Expr,
        pub is_fatal: Expr,
        /// It answers a Read, an atomic, an Atomic Write or a Flush.
        pub is_data: Expr,
        /// It is no packet: the request with this PSN could not be sent.
        pub dooms: Expr,
        /// That of a fatal NAK or of a local fault.
        pub status: Expr,
    }
}

bundle! {
    pub struct Packet {
        pub qp: Expr,
        pub psn: Expr,
        /// The PSN after those that it takes.
        pub following: Expr,
        pub length: Expr,
        pub has_payload: Expr,
        /// It has the fields of an atomic, or of the answer to one.
        pub has_operands: Expr,
        pub swaps: Expr,
        pub rnr_timer: Expr,
        pub request: Request,
        pub response: Response,
    }
}
