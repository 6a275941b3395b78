//! What the transport gives the other parts to do, and what they tell it in return.

use super::engine::Engine;
use super::verbs::STATUS_BITS;
use crate::protocol::mtu::Mtu;
use crate::protocol::transport::PSN_BITS;
use crate::rtl::{Expr, bundle, zeros};

bundle! {
    /// What to do with a received packet's payload or operands.
    pub struct Command {
        /// Otherwise they are dropped.
        pub writes: Expr,
        pub base: Expr,
        pub offset: Expr,
        pub length: Expr,
        pub has_payload: Expr,
        pub has_operands: Expr,
        /// They are an atomic's, and not its result.
        pub is_atomic: Expr,
        pub swaps: Expr,
    }
}

bundle! {
    /// A packet to send. Unless it is a request, an ACK or an atomic's answer, it is a Read response.
    pub struct Job {
        pub is_request: Expr,
        /// A request for a Read.
        pub is_read: Expr,
        pub is_ack: Expr,
        pub is_atomic_ack: Expr,
        /// The slot of a request.
        pub slot: Expr,
        pub psn: Expr,
        /// The packets of its message before it.
        pub count: Expr,
        pub mtu: Mtu,
        pub length: Expr,
        pub is_first: Expr,
        pub is_last: Expr,
        pub ack_req: Expr,
        pub syndrome: Expr,
        pub msn: Expr,
    }
}

bundle! {
    /// The end of a work request or of a receive.
    pub struct Outcome {
        pub is_receive: Expr,
        pub is_stray: Expr,
        pub slot: Expr,
        pub status: Expr,
        /// Some packet of the work request has been given to be sent.
        pub has_gone: Expr,
        pub message: Message as "",
    }
}

bundle! {
    /// What a receive has got.
    pub struct Message {
        pub is_write: Expr,
        pub length: Expr,
        pub has_imm: Expr,
        pub has_invalidated: Expr,
        pub imm: Expr,
        pub solicited: Expr,
    }
}

bundle! {
    /// A write to memory for which a decision waits.
    pub struct Pending {
        pub present: Expr,
        /// It is the responder's, and not the data of a response.
        pub is_responder: Expr,
        /// It fills a receive.
        pub is_send: Expr,
        pub psn: Expr,
    }
}

bundle! {
    /// What the responses to a Read or an atomic will need.
    pub struct Note {
        pub present: Expr,
        /// Its place among its QP's replies.
        pub entry: Expr,
        /// The address of a Read. An atomic's result takes its place.
        pub address: Expr,
        pub is_atomic: Expr,
    }
}

bundle! {
    /// All that one visit has decided.
    pub struct Decision {
        pub qp: Expr,
        pub pending: Pending,
        pub note: Note,
        pub sends: Expr,
        pub job: Job,
        /// The reply from which the job comes.
        pub entry: Expr,
        pub completes: Expr,
        pub outcome: Outcome,
        /// The visit has used up a datagram, and so its sender's address.
        pub has_sender: Expr,
        pub restarts_requester: Expr,
        pub restarts_responder: Expr,
    }
}

bundle! {
    /// News from this side: memory has failed, a packet has no route, or an unreliable message has left.
    pub struct Notice {
        pub qp: Expr,
        pub psn: Expr,
        pub following: Expr,
        pub is_responder: Expr,
        pub is_reliable: Expr,
        pub status: Expr,
    }
}

bundle! {
    /// An atomic's target, as memory has given it.
    pub struct Probed {
        pub valid: Expr,
        pub failed: Expr,
        pub value: Expr,
    }
}

impl Notice {
    pub fn zeros(engine: &Engine) -> Self {
        Self {
            qp: engine.any_qp(),
            psn: zeros(PSN_BITS),
            following: zeros(PSN_BITS),
            is_responder: zeros(1),
            is_reliable: zeros(1),
            status: zeros(STATUS_BITS),
        }
    }
}
