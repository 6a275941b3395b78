//! BTH opcodes: their transports, operations, names and extended headers.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Link};

/// A transport service, or one of the two other kinds of traffic that a core can leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// Reliable connection.
    Rc,
    /// Unreliable connection.
    Uc,
    /// Reliable datagram.
    Rd,
    /// Unreliable datagram.
    Ud,
    /// Extended reliable connection.
    Xrc,
    /// Congestion notification packets.
    Cnp,
    /// Raw packets, which have no BTH.
    Raw,
}

impl Transport {
    /// Every transport.
    pub const ALL: &[Self] = &[
        Self::Rc,
        Self::Uc,
        Self::Rd,
        Self::Ud,
        Self::Xrc,
        Self::Cnp,
        Self::Raw,
    ];

    /// The name in lower case, as options and port files spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rc => "rc",
            Self::Uc => "uc",
            Self::Rd => "rd",
            Self::Ud => "ud",
            Self::Xrc => "xrc",
            Self::Cnp => "cnp",
            Self::Raw => "raw",
        }
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Transport {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = Self::ALL
            .iter()
            .find(|transport| transport.name().eq_ignore_ascii_case(text));
        found
            .copied()
            .ok_or_else(|| Error::new("transport", format!("{text:?} is not a transport")))
    }
}

macro_rules! operations {
    ($($variant:ident = $code:literal $name:literal [$($header:literal),*] $($transport:ident)|+;)*) => {
        /// What a packet does: the low five bits of its opcode.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Operation {
            $(#[doc = concat!("`", $name, "`")] $variant = $code,)*
        }

        impl Operation {
            fn on(transport: Transport, code: u8) -> Option<Self> {
                match (code, transport) {
                    $(($code, $(Transport::$transport)|+) => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn own_headers(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &[$($header),*],)*
                }
            }
        }
    };
}

operations! {
    SendFirst = 0x00 "SEND_FIRST" [] Rc | Uc | Rd | Xrc;
    SendMiddle = 0x01 "SEND_MIDDLE" [] Rc | Uc | Rd | Xrc;
    SendLast = 0x02 "SEND_LAST" [] Rc | Uc | Rd | Xrc;
    SendLastImmediate = 0x03 "SEND_LAST_WITH_IMMEDIATE" ["immdt"] Rc | Uc | Rd | Xrc;
    SendOnly = 0x04 "SEND_ONLY" [] Rc | Uc | Rd | Ud | Xrc;
    SendOnlyImmediate = 0x05 "SEND_ONLY_WITH_IMMEDIATE" ["immdt"] Rc | Uc | Rd | Ud | Xrc;
    WriteFirst = 0x06 "RDMA_WRITE_FIRST" ["reth"] Rc | Uc | Rd | Xrc;
    WriteMiddle = 0x07 "RDMA_WRITE_MIDDLE" [] Rc | Uc | Rd | Xrc;
    WriteLast = 0x08 "RDMA_WRITE_LAST" [] Rc | Uc | Rd | Xrc;
    WriteLastImmediate = 0x09 "RDMA_WRITE_LAST_WITH_IMMEDIATE" ["immdt"] Rc | Uc | Rd | Xrc;
    WriteOnly = 0x0A "RDMA_WRITE_ONLY" ["reth"] Rc | Uc | Rd | Xrc;
    WriteOnlyImmediate = 0x0B "RDMA_WRITE_ONLY_WITH_IMMEDIATE" ["reth", "immdt"] Rc | Uc | Rd | Xrc;
    ReadRequest = 0x0C "RDMA_READ_REQUEST" ["reth"] Rc | Rd | Xrc;
    ReadResponseFirst = 0x0D "RDMA_READ_RESPONSE_FIRST" ["aeth"] Rc | Rd | Xrc;
    ReadResponseMiddle = 0x0E "RDMA_READ_RESPONSE_MIDDLE" [] Rc | Rd | Xrc;
    ReadResponseLast = 0x0F "RDMA_READ_RESPONSE_LAST" ["aeth"] Rc | Rd | Xrc;
    ReadResponseOnly = 0x10 "RDMA_READ_RESPONSE_ONLY" ["aeth"] Rc | Rd | Xrc;
    Acknowledge = 0x11 "ACKNOWLEDGE" ["aeth"] Rc | Rd | Xrc;
    AtomicAcknowledge = 0x12 "ATOMIC_ACKNOWLEDGE" ["aeth", "atomic_ack_eth"] Rc | Rd | Xrc;
    CompareSwap = 0x13 "COMPARE_SWAP" ["atomic_eth"] Rc | Rd | Xrc;
    FetchAdd = 0x14 "FETCH_ADD" ["atomic_eth"] Rc | Rd | Xrc;
    Resync = 0x15 "RESYNC" [] Rd;
    SendLastInvalidate = 0x16 "SEND_LAST_WITH_INVALIDATE" ["ieth"] Rc | Xrc;
    SendOnlyInvalidate = 0x17 "SEND_ONLY_WITH_INVALIDATE" ["ieth"] Rc | Xrc;
    Flush = 0x1C "FLUSH" ["feth", "reth"] Rc | Rd | Xrc;
    AtomicWrite = 0x1D "ATOMIC_WRITE" ["reth"] Rc | Rd | Xrc;
}

impl Operation {
    /// Whether the responder sends it.
    pub fn is_response(self) -> bool {
        (Self::ReadResponseFirst as u8..=Self::AtomicAcknowledge as u8).contains(&(self as u8))
    }

    /// The least and the most bytes of payload that it may have, on a path with this MTU.
    pub(crate) fn payload_lens(self, mtu: usize) -> (usize, usize) {
        use Operation::*;
        match self {
            SendFirst | SendMiddle | WriteFirst | WriteMiddle | ReadResponseFirst
            | ReadResponseMiddle => (mtu, mtu),
            SendLast | SendLastImmediate | SendLastInvalidate | WriteLast | WriteLastImmediate
            | ReadResponseLast => (1, mtu),
            SendOnly | SendOnlyImmediate | SendOnlyInvalidate | WriteOnly | WriteOnlyImmediate
            | ReadResponseOnly => (0, mtu),
            ReadRequest | Acknowledge | AtomicAcknowledge | CompareSwap | FetchAdd | Resync
            | Flush => (0, 0),
            AtomicWrite => (8, 8),
        }
    }
}

/// The first byte of the BTH. Any value can be held, defined or not.
///
/// Several methods take the link, because RoCE numbers its congestion notification differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub u8);

/// The transport of each value of the top three bits.
const SERVICES: [Option<Transport>; 8] = {
    use Transport::*;
    [
        Some(Rc),
        Some(Uc),
        Some(Rd),
        Some(Ud),
        None,
        Some(Xrc),
        None,
        None,
    ]
};

impl Opcode {
    /// The opcode of management datagrams and of IP over InfiniBand.
    pub const UD_SEND_ONLY: Self = Self(0x64);

    /// The opcode of `operation` on `transport`, if the transport has that operation.
    pub fn new(transport: Transport, operation: Operation) -> Option<Self> {
        let top = SERVICES
            .iter()
            .position(|&service| service == Some(transport))?;
        let opcode = Self((top as u8) << 5 | operation as u8);
        opcode.operation().map(|_| opcode)
    }

    /// The congestion notification of `link`.
    pub fn cnp(link: Link) -> Self {
        Self(if link == Link::Roce { 0x81 } else { 0x80 })
    }

    /// Every opcode that is defined on `link`, in order.
    pub fn all(link: Link) -> impl Iterator<Item = Self> {
        (0..=u8::MAX)
            .map(Self)
            .filter(move |opcode| opcode.transport(link).is_some())
    }

    /// The kind of QP that its top bits name, whether or not it is defined.
    #[doc(hidden)]
    pub fn service(self) -> Option<Transport> {
        SERVICES[usize::from(self.0 >> 5)]
    }

    fn parts(self) -> Option<(Transport, Operation)> {
        let transport = self.service()?;
        Some((transport, Operation::on(transport, self.0 & 0x1F)?))
    }

    /// The transport, or `None` if the opcode is not defined on `link`.
    pub fn transport(self, link: Link) -> Option<Transport> {
        let cnp = (self == Self::cnp(link)).then_some(Transport::Cnp);
        self.parts().map(|(transport, _)| transport).or(cnp)
    }

    /// The operation, or `None` for a CNP or an undefined opcode.
    pub fn operation(self) -> Option<Operation> {
        self.parts().map(|(_, operation)| operation)
    }

    /// The record keys of the headers that follow the BTH, in wire order.
    pub fn headers(self) -> impl Iterator<Item = &'static str> + Clone {
        let (prefix, own): (&[&str], &[&str]) = match self.parts() {
            None => (&[], &[]),
            Some((transport, operation)) => {
                let prefix: &[&str] = match (transport, operation.is_response()) {
                    (Transport::Rd, false) => &["rdeth", "deth"],
                    (Transport::Rd, true) => &["rdeth"],
                    (Transport::Ud, _) => &["deth"],
                    (Transport::Xrc, false) => &["xrceth"],
                    _ => &[],
                };
                (prefix, operation.own_headers())
            }
        };
        prefix.iter().chain(own).copied()
    }

    /// A name such as `RC_RDMA_WRITE_ONLY`, or the number if the opcode is not defined on `link`.
    pub fn name(self, link: Link) -> String {
        match self.parts() {
            Some((transport, operation)) => [
                &transport.name().to_ascii_uppercase(),
                "_",
                operation.name(),
            ]
            .concat(),
            None if self == Self::cnp(link) => "CNP".into(),
            None => format!("{:#04x}", self.0),
        }
    }

    /// The opcode with this name. Letter case, separators and the usual short forms do not matter.
    ///
    /// ```
    /// use ibforge_model::{Link, Opcode};
    ///
    /// for name in ["RC_RDMA_WRITE_ONLY_WITH_IMMEDIATE", "rc write only imm"] {
    ///     assert_eq!(Opcode::from_name(name, Link::Ib), Some(Opcode(0x0B)));
    /// }
    /// ```
    pub fn from_name(name: &str, link: Link) -> Option<Self> {
        let wanted = essence(name);
        Self::all(link).find(|opcode| essence(&opcode.name(link)) == wanted)
    }
}

/// What is left of a name once the differences between its spellings are gone.
fn essence(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    let words = lower.split([' ', '_', '-', ',']).map(|word| match word {
        "ib" | "opcode" | "rdma" | "with" | "and" => "",
        "ack" => "acknowledge",
        "cmp" => "compare",
        "cmpswap" => "compareswap",
        "imm" => "immediate",
        "inv" => "invalidate",
        "req" => "request",
        "resp" => "response",
        word => word,
    });
    words.collect()
}
