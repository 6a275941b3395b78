//! The numbers of the verbs API: what a work request asks for, and how it ends.

use crate::protocol::header::Header;
use crate::protocol::headers::{IETH, IMMDT};
use crate::protocol::keywords::Transport;
use crate::protocol::opcodes::{Opcode, Opcodes, Operation, Position};
use crate::rtl::{Expr, Module, flag, named, one_hot};

pub const VERB_BITS: usize = 4;
pub const STATUS_BITS: usize = 4;
/// The width of an opcode and of a status in a completion.
pub const CODE_BITS: usize = 8;

/// What a message's last packet has besides its payload.
#[derive(Clone, Copy, PartialEq)]
enum Trailer {
    None,
    Immediate,
    Invalidate,
}

/// An `ibv_wr_opcode`.
#[derive(Clone, Copy)]
pub struct Verb {
    code: usize,
    name: &'static str,
    pub operation: Operation,
    trailer: Trailer,
    /// Its `ibv_wc_opcode`.
    completion: usize,
}

impl Verb {
    #[rustfmt::skip]
    pub fn all() -> impl Iterator<Item = Self> {
        use Operation::{AtomicWrite, CompareSwap, FetchAdd, Flush, Read, Send, Write};
        let rows = [
            (0,  "write",           Write,       Trailer::None,       1),
            (1,  "write_imm",       Write,       Trailer::Immediate,  1),
            (2,  "send",            Send,        Trailer::None,       0),
            (3,  "send_imm",        Send,        Trailer::Immediate,  0),
            (4,  "read",            Read,        Trailer::None,       2),
            (5,  "compare_swap",    CompareSwap, Trailer::None,       3),
            (6,  "fetch_add",       FetchAdd,    Trailer::None,       4),
            (9,  "send_invalidate", Send,        Trailer::Invalidate, 0),
            (14, "flush",           Flush,       Trailer::None,       8),
            (15, "atomic_write",    AtomicWrite, Trailer::None,       9),
        ];
        rows.into_iter().map(|(code, name, operation, trailer, completion)| Self { code, name, operation, trailer, completion })
    }

    pub fn constant(self) -> Expr {
        named(&format!("wr_{}", self.name), VERB_BITS, self.code)
    }

    /// A constant for each verb, as a table. Any other code gives zero.
    pub fn table(m: &Module, name: &str, verb: &Expr, row: impl Fn(Self) -> Expr) -> Expr {
        let rows = Vec::from_iter(Self::all().map(|known| (known.constant(), row(known))));
        m.case(name, verb, rows[0].1.width(), rows)
    }

    pub fn test(m: &Module, name: &str, verb: &Expr, holds: impl Fn(Self) -> bool) -> Expr {
        Self::table(m, name, verb, |known| flag(holds(known)))
    }

    /// The opcode of one of its packets, if the transport has one.
    pub fn opcode(self, opcodes: &Opcodes, transport: Transport, at: Position) -> Option<&Opcode> {
        let agrees = |opcode: &Opcode, header: &Header, trailer| {
            opcode.has(header) == (at.is_last() && self.trailer == trailer)
        };
        opcodes.find(|opcode| {
            (opcode.transport, opcode.operation, opcode.position) == (transport, self.operation, at)
                && agrees(opcode, &IMMDT, Trailer::Immediate)
                && agrees(opcode, &IETH, Trailer::Invalidate)
        })
    }

    /// Whether its message uses a receive, and so may ask for an event.
    pub fn may_solicit(self) -> bool {
        self.operation == Operation::Send || self.trailer == Trailer::Immediate
    }

    pub fn completion(self) -> Expr {
        let name = self
            .name
            .trim_end_matches("_imm")
            .trim_end_matches("_invalidate");
        named(&format!("wc_{name}"), CODE_BITS, self.completion)
    }
}

/// The `ibv_wc_opcode` of a receive.
pub fn receive_completion(is_write: &Expr) -> Expr {
    is_write.mux(
        named("wc_recv_write_imm", CODE_BITS, 129),
        named("wc_recv", CODE_BITS, 128),
    )
}

/// An `ibv_wc_status` other than success, which is zero.
#[derive(Clone, Copy)]
pub enum Status {
    Length,
    Operation,
    Protection,
    Flushed,
    BadResponse,
    RemoteInvalid,
    RemoteAccess,
    RemoteOperation,
    RetriesExceeded,
    RnrRetriesExceeded,
}

impl Status {
    pub fn code(self) -> Expr {
        let (name, code) = match self {
            Self::Length => ("loc_len_err", 1),
            Self::Operation => ("loc_qp_op_err", 2),
            Self::Protection => ("loc_prot_err", 4),
            Self::Flushed => ("wr_flush_err", 5),
            Self::BadResponse => ("bad_resp_err", 7),
            Self::RemoteInvalid => ("rem_inv_req_err", 9),
            Self::RemoteAccess => ("rem_access_err", 10),
            Self::RemoteOperation => ("rem_op_err", 11),
            Self::RetriesExceeded => ("retry_exc_err", 12),
            Self::RnrRetriesExceeded => ("rnr_retry_exc_err", 13),
        };
        named(name, STATUS_BITS, code)
    }

    /// What an AXI error gives, in a region or else in a request's own buffer.
    pub fn of_fault(is_in_region: &Expr) -> Expr {
        is_in_region.mux(Self::RemoteOperation.code(), Self::Protection.code())
    }

    /// The status whose condition holds, or success. At most one may.
    pub fn of(cases: impl IntoIterator<Item = (Expr, Self)>) -> Expr {
        let cases = cases
            .into_iter()
            .map(|(when, status)| (when, status.code()));
        one_hot(STATUS_BITS, cases)
    }
}
