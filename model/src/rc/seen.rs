//! As much of a packet as the rules need.

use std::fmt;

use crate::header::Syndrome;
use crate::{Operation, Packet};

/// What a message does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Send,
    Write,
    Read,
    Atomic,
    AtomicWrite,
    Flush,
}

impl Verb {
    pub const ALL: [Self; 6] = [
        Self::Send,
        Self::Write,
        Self::Read,
        Self::Atomic,
        Self::AtomicWrite,
        Self::Flush,
    ];

    /// `None` for a response.
    pub fn of(operation: Operation) -> Option<Self> {
        use Operation::*;
        Some(match operation {
            SendFirst | SendMiddle | SendLast | SendLastImmediate | SendLastInvalidate
            | SendOnly | SendOnlyImmediate | SendOnlyInvalidate => Self::Send,
            WriteFirst | WriteMiddle | WriteLast | WriteLastImmediate | WriteOnly
            | WriteOnlyImmediate => Self::Write,
            ReadRequest => Self::Read,
            CompareSwap | FetchAdd => Self::Atomic,
            AtomicWrite => Self::AtomicWrite,
            Flush => Self::Flush,
            _ => return None,
        })
    }

    /// Whether only a response of its own completes it, and no later ACK.
    pub fn has_own_response(self) -> bool {
        !matches!(self, Self::Send | Self::Write)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Send => "Send",
            Self::Write => "Write",
            Self::Read => "Read",
            Self::Atomic => "atomic",
            Self::AtomicWrite => "Atomic Write",
            Self::Flush => "Flush",
        }
    }
}

/// The responder's memory that a request names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub va: u64,
    pub r_key: u32,
    pub len: u32,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} bytes at {:#x} with R_Key {:#x}",
            self.len, self.va, self.r_key
        )
    }
}

/// A packet that passed. What a capture cut off is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    /// The number by which events name it.
    pub index: u64,
    /// In nanoseconds. Zero if it is not known.
    pub time: u64,
    pub operation: Operation,
    pub psn: u32,
    pub ack_req: bool,
    /// The length of the payload as it was sent.
    pub len: u32,
    /// A sum over the payload, the operands and any immediate data.
    pub digest: Option<u32>,
    pub target: Option<Target>,
    /// The syndrome and the MSN.
    pub aeth: Option<(Syndrome, u32)>,
    /// The value that an atomic found.
    pub original: Option<u64>,
    /// It failed a check, so a receiver drops it and any of its fields may be wrong.
    pub is_damaged: bool,
}

impl Seen {
    /// A whole and sound packet. `None` if it has no operation, as a CNP has none.
    pub fn new(index: u64, time: u64, packet: &Packet) -> Option<Self> {
        let bth = packet.bth?;
        let mut digest = crc32fast::Hasher::new();
        digest.update(&packet.payload);
        let words = [
            packet.immdt.map(|immdt| immdt.data.into()),
            packet.ieth.map(|ieth| ieth.r_key.into()),
            packet.atomic_eth.map(|eth| eth.swap_add),
            packet.atomic_eth.map(|eth| eth.compare),
        ];
        for word in words.into_iter().flatten() {
            digest.update(&word.to_le_bytes());
        }
        let target = (packet.reth.map(|reth| (reth.va, reth.r_key, reth.dma_len)))
            .or(packet.atomic_eth.map(|eth| (eth.va, eth.r_key, 8)));
        Some(Self {
            index,
            time,
            operation: bth.opcode.operation()?,
            psn: bth.psn,
            ack_req: bth.ack_req,
            len: packet.payload.len() as u32,
            digest: Some(digest.finalize()),
            target: target.map(|(va, r_key, len)| Target { va, r_key, len }),
            aeth: packet.aeth.map(|aeth| (aeth.syndrome.into(), aeth.msn)),
            original: packet.atomic_ack_eth.map(|eth| eth.original),
            is_damaged: false,
        })
    }

    pub fn verb(&self) -> Option<Verb> {
        Verb::of(self.operation)
    }

    fn is_middle(&self) -> bool {
        use Operation::*;
        matches!(
            self.operation,
            SendMiddle | WriteMiddle | ReadResponseMiddle
        )
    }

    /// Whether it is a First or an Only.
    pub fn starts(&self) -> bool {
        use Operation::*;
        let is_last = matches!(
            self.operation,
            SendLast
                | SendLastImmediate
                | SendLastInvalidate
                | WriteLast
                | WriteLastImmediate
                | ReadResponseLast
        );
        !is_last && !self.is_middle()
    }

    /// Whether it is a Last or an Only.
    pub fn ends(&self) -> bool {
        use Operation::*;
        !matches!(self.operation, SendFirst | WriteFirst | ReadResponseFirst) && !self.is_middle()
    }

    pub fn is_read_response(&self) -> bool {
        use Operation::*;
        self.operation.is_response() && !matches!(self.operation, Acknowledge | AtomicAcknowledge)
    }
}
