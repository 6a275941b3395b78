//! What a user posts, and what comes back. The numbers are those of the verbs API.

use std::fmt;

use super::connection::{PrivateData, Reason};
use crate::address::{QKey, QpNumber};
use crate::port::Peer;

macro_rules! numbered {
    ($(#[$doc:meta])* $type:ident { $($(#[$about:meta])* $variant:ident = $code:literal $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$about])* $variant = $code,)*
        }

        impl $type {
            /// Every one, by number.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its number in the verbs API.
            pub fn code(self) -> u8 {
                self as u8
            }

            /// The one with this number.
            pub fn from_code(code: u8) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| it.code() == code)
            }

            /// Its name, in lower case.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

numbered! {
    /// What a work request asks for, as `ibv_wr_opcode`.
    WrOpcode {
        /// RDMA Write.
        #[default]
        Write = 0 "write",
        /// RDMA Write with immediate data.
        WriteImm = 1 "write_imm",
        /// Send.
        Send = 2 "send",
        /// Send with immediate data.
        SendImm = 3 "send_imm",
        /// RDMA Read.
        Read = 4 "read",
        /// Atomic compare and swap.
        CompareSwap = 5 "compare_swap",
        /// Atomic fetch and add.
        FetchAdd = 6 "fetch_add",
        /// Send with invalidate.
        SendInv = 9 "send_inv",
        /// Flush.
        Flush = 14 "flush",
        /// Atomic Write.
        AtomicWrite = 15 "atomic_write",
    }
}

numbered! {
    /// What has completed, as `ibv_wc_opcode`.
    WcOpcode {
        /// A Send of any kind.
        #[default]
        Send = 0 "send",
        /// An RDMA Write, with or without immediate data.
        Write = 1 "write",
        /// An RDMA Read.
        Read = 2 "read",
        /// A compare and swap.
        CompareSwap = 3 "compare_swap",
        /// A fetch and add.
        FetchAdd = 4 "fetch_add",
        /// A Flush.
        Flush = 8 "flush",
        /// An Atomic Write.
        AtomicWrite = 9 "atomic_write",
        /// A receive.
        Recv = 128 "recv",
        /// A receive that a Write with immediate data used.
        RecvWriteImm = 129 "recv_rdma_with_imm",
    }
}

numbered! {
    /// How a request ended, as `ibv_wc_status`.
    Status {
        /// It was done.
        #[default]
        Success = 0 "success",
        /// A message is too long, or a response has the wrong length.
        LocLenErr = 1 "loc_len_err",
        /// The QP cannot do this.
        LocQpOpErr = 2 "loc_qp_op_err",
        /// Memory failed in the request's own buffer.
        LocProtErr = 4 "loc_prot_err",
        /// Its QP is in error.
        WrFlushErr = 5 "wr_flush_err",
        /// A response of the wrong kind came.
        BadRespErr = 7 "bad_resp_err",
        /// NAK 0x61.
        RemInvReqErr = 9 "rem_inv_req_err",
        /// NAK 0x62.
        RemAccessErr = 10 "rem_access_err",
        /// NAK 0x63.
        RemOpErr = 11 "rem_op_err",
        /// The retries are used up.
        RetryExcErr = 12 "retry_exc_err",
        /// The RNR retries are used up.
        RnrRetryExcErr = 13 "rnr_retry_exc_err",
    }
}

numbered! {
    /// What has happened to a QP, as `m_event_kind`.
    EventKind {
        /// It has entered the error state by itself.
        #[default]
        QpError = 0 "qp_error",
        /// It may send. On a UD QP, the answer to a connect.
        Connected = 1 "connected",
        /// A connection was not made.
        Rejected = 2 "rejected",
        /// Its connection is over, and it is free.
        Disconnected = 3 "disconnected",
        /// It was joined by hand, its peer's MAC address was not found, and it is halted.
        Unreachable = 4 "unreachable",
    }
}

impl WrOpcode {
    /// The opcode of its completion.
    pub fn completion(self) -> WcOpcode {
        match self {
            Self::Write | Self::WriteImm => WcOpcode::Write,
            Self::Send | Self::SendImm | Self::SendInv => WcOpcode::Send,
            Self::Read => WcOpcode::Read,
            Self::CompareSwap => WcOpcode::CompareSwap,
            Self::FetchAdd => WcOpcode::FetchAdd,
            Self::Flush => WcOpcode::Flush,
            Self::AtomicWrite => WcOpcode::AtomicWrite,
        }
    }

    /// Whether only a response of its own completes it, so that it counts against `max_rd_atomic`.
    pub fn has_response(self) -> bool {
        !matches!(self.completion(), WcOpcode::Send | WcOpcode::Write)
    }

    /// Whether it uses one of the peer's receives.
    pub fn uses_receive(self) -> bool {
        self == Self::WriteImm || self.completion() == WcOpcode::Send
    }
}

impl WcOpcode {
    /// Whether it completes a receive request.
    pub fn is_receive(self) -> bool {
        matches!(self, Self::Recv | Self::RecvWriteImm)
    }
}

/// Something to send: the fields of `s_wr_`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkRequest {
    /// Any tag.
    pub id: u32,
    /// The QP that does it.
    pub qp: QpNumber,
    /// What to do.
    pub opcode: WrOpcode,
    /// Where the buffer starts.
    pub local_addr: u64,
    /// Its size. Atomics and Atomic Write use 8 bytes, whatever this says.
    pub length: u32,
    /// The peer's address, for all but Sends.
    pub remote_addr: u64,
    /// The key to it.
    pub r_key: u32,
    /// Immediate data, the key to invalidate, or a Flush's placement (3:0) and selectivity (5:4).
    pub imm: u32,
    /// What a compare-swap compares with.
    pub compare: u64,
    /// What an atomic swaps in or adds.
    pub swap_add: u64,
    /// It completes even if it succeeds.
    pub signaled: bool,
    /// It waits for all earlier Reads and atomics.
    pub fence: bool,
    /// It asks the receiver for an event.
    pub solicited: bool,
    /// The Q_Key of a datagram.
    pub q_key: QKey,
    /// The destination of a datagram.
    pub peer: Peer,
}

impl WorkRequest {
    /// A signaled request for the buffer of `length` bytes at `local_addr`.
    pub fn new(id: u32, qp: QpNumber, opcode: WrOpcode, local_addr: u64, length: u32) -> Self {
        Self {
            id,
            qp,
            opcode,
            local_addr,
            length,
            signaled: true,
            ..Self::default()
        }
    }

    /// The same, with the peer's address and key.
    #[must_use]
    pub fn remote(self, remote_addr: u64, r_key: u32) -> Self {
        Self {
            remote_addr,
            r_key,
            ..self
        }
    }

    /// The bytes in its message.
    pub fn message_len(&self) -> u32 {
        match self.opcode {
            WrOpcode::CompareSwap | WrOpcode::FetchAdd | WrOpcode::AtomicWrite => 8,
            _ => self.length,
        }
    }
}

/// A buffer for a message to come: the fields of `s_rr_`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReceiveRequest {
    /// Any tag.
    pub id: u32,
    /// The QP that it is for.
    pub qp: QpNumber,
    /// Where the buffer starts. A datagram lands 40 bytes in.
    pub local_addr: u64,
    /// Its size.
    pub length: u32,
}

impl ReceiveRequest {
    /// A request with these fields.
    pub fn new(id: u32, qp: QpNumber, local_addr: u64, length: u32) -> Self {
        Self {
            id,
            qp,
            local_addr,
            length,
        }
    }
}

/// The end of a request: the fields of `m_wc_`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// The request's tag.
    pub id: u32,
    /// Its QP.
    pub qp: QpNumber,
    /// What it was.
    pub opcode: WcOpcode,
    /// How it ended. After an error, all the fields below are empty.
    pub status: Status,
    /// The bytes in the message, and 40 more for a datagram that was received.
    pub length: u32,
    /// The immediate data that came with the message.
    pub imm: Option<u32>,
    /// The key that the message invalidated.
    pub invalidated: Option<u32>,
    /// The sender asked for an event.
    pub solicited: bool,
    /// The sender of a datagram.
    pub peer: Peer,
}

impl Completion {
    /// A completion with all its other fields empty.
    pub fn new(id: u32, qp: QpNumber, opcode: WcOpcode, status: Status) -> Self {
        Self {
            id,
            qp,
            opcode,
            status,
            ..Self::default()
        }
    }
}

/// Something that happened to a QP: the fields of `m_event_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// To which QP.
    pub qp: QpNumber,
    /// The cause of an error.
    pub status: Status,
    /// Why it was rejected.
    pub reason: Reason,
    /// The port that was called, once it is connected.
    pub port: u16,
    /// Its peer, once it is connected.
    pub peer: Peer,
    /// The Q_Key in a SIDR_REP.
    pub q_key: QKey,
    /// What the peer sent with its REQ, REP, REJ or SIDR_REP.
    pub private_data: PrivateData,
}

impl Event {
    /// An event with these fields, and zeros in the others.
    pub fn new(kind: EventKind, qp: QpNumber, status: Status) -> Self {
        Self {
            kind,
            qp,
            status,
            reason: Reason::default(),
            port: 0,
            peer: Peer::default(),
            q_key: QKey(0),
            private_data: PrivateData::default(),
        }
    }
}
