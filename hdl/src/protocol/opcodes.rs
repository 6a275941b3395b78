//! What each opcode means: its transport, its operation, its headers and the payload that it allows.

use std::sync::{Arc, LazyLock};

use super::header::Header;
use super::headers::{
    AETH, ATOMIC_ACK_ETH, ATOMIC_ETH, BTH, DETH, FETH, IETH, IMMDT, RDETH, RETH, XRCETH,
};
use super::keywords::Link;
use super::keywords::Transport::{self, Cnp, Raw, Rc, Rd, Uc, Ud, Xrc};
use crate::rtl::{Expr, Module, flag, named};

/// The top bits of an opcode, which name its transport.
const SERVICE_BITS: usize = 3;
const OPERATION_BITS: usize = 8 - SERVICE_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    Write,
    Read,
    ReadResponse,
    Acknowledge,
    AtomicAcknowledge,
    CompareSwap,
    FetchAdd,
    Resync,
    Flush,
    AtomicWrite,
    Congestion,
    /// A user's or a vendor's: one packet, with any payload.
    Described,
}

/// Where a packet lies in its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    First,
    Middle,
    Last,
    Only,
}

/// The payload that an opcode allows, within the MTU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    Any,
    WholeMtu,
    NotEmpty,
    Empty,
    /// The 8 bytes of an atomic target.
    Word,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub code: u8,
    pub name: String,
    pub links: &'static [Link],
    /// `Raw` for a described opcode whose top bits name no kind of QP.
    pub transport: Transport,
    pub operation: Operation,
    pub position: Position,
    /// Those after the BTH.
    pub headers: Vec<Header>,
    /// Those of a packet to QP 0 or QP 1, if they are fewer.
    pub management_headers: Option<Vec<Header>>,
}

impl Opcode {
    /// With no headers yet.
    pub fn described(code: u8, name: &str) -> Self {
        let is_its = |transport: &Transport| transport.service_code() == code >> OPERATION_BITS;
        let transport = [Rc, Uc, Rd, Ud, Xrc].into_iter().find(is_its);
        Self {
            code,
            name: name.into(),
            links: Link::ALL,
            transport: transport.unwrap_or(Raw),
            operation: Operation::Described,
            position: Position::Only,
            headers: Vec::new(),
            management_headers: None,
        }
    }

    pub fn is_described(&self) -> bool {
        self.operation == Operation::Described
    }

    pub fn constant(&self) -> Expr {
        // A user's name may be that of another constant.
        let prefix = if self.is_described() { "opcode_" } else { "" };
        let name = format!("{prefix}{}", self.name);
        named(&name, BTH.opcode.width(), self.code.into())
    }

    /// Each run of headers that it can have.
    pub fn tails(&self) -> impl Iterator<Item = &[Header]> {
        let tails = self.management_headers.iter().chain([&self.headers]);
        tails.map(Vec::as_slice)
    }

    pub fn has(&self, header: &Header) -> bool {
        self.headers.contains(header)
    }

    /// Whether it takes a PSN of its sender's.
    pub fn is_request(&self) -> bool {
        !self.operation.is_response() && self.operation != Operation::Congestion
    }

    pub fn payload(&self) -> Payload {
        use Operation::{AtomicWrite, Congestion, Described, ReadResponse, Send, Write};
        match (self.operation, self.position) {
            (_, Position::First | Position::Middle) => Payload::WholeMtu,
            (_, Position::Last) => Payload::NotEmpty,
            (Send | Write | ReadResponse | Congestion | Described, _) => Payload::Any,
            (AtomicWrite, _) => Payload::Word,
            _ => Payload::Empty,
        }
    }
}

impl Position {
    pub fn is_first(self) -> bool {
        matches!(self, Self::First | Self::Only)
    }

    pub fn is_last(self) -> bool {
        matches!(self, Self::Last | Self::Only)
    }

    pub fn of(is_first: bool, is_last: bool) -> Self {
        match (is_first, is_last) {
            (true, false) => Self::First,
            (false, false) => Self::Middle,
            (false, true) => Self::Last,
            (true, true) => Self::Only,
        }
    }
}

impl Operation {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::CompareSwap | Self::FetchAdd)
    }

    /// Whether a request takes a PSN for each MTU of its length.
    pub fn is_cut(self) -> bool {
        matches!(self, Self::Send | Self::Write | Self::Read)
    }

    /// Whether only a response of its own completes a request, and no ACK.
    pub fn has_own_response(self) -> bool {
        self.is_atomic() || matches!(self, Self::Read | Self::Flush | Self::AtomicWrite)
    }

    pub fn is_response(self) -> bool {
        matches!(
            self,
            Self::ReadResponse | Self::Acknowledge | Self::AtomicAcknowledge
        )
    }
}

impl Transport {
    fn service_code(self) -> u8 {
        match self {
            Rc => 0,
            Uc => 1,
            Rd => 2,
            Ud => 3,
            Cnp => 4,
            Xrc => 5,
            Raw => unreachable!("a raw packet has no opcode"),
        }
    }

    /// The top bits of its opcodes, which are also its code in the QP table.
    pub(crate) fn service(self) -> Expr {
        named(
            &format!("service_{self}"),
            SERVICE_BITS,
            self.service_code().into(),
        )
    }
}

/// The [`Transport::service`] of an opcode.
pub fn service(opcode: &Expr) -> Expr {
    opcode.above(OPERATION_BITS)
}

/// Every opcode that a configuration may choose from.
#[derive(Clone)]
pub struct Catalog(pub Arc<[Opcode]>);

impl Default for Catalog {
    fn default() -> Self {
        static STANDARD: LazyLock<Catalog> = LazyLock::new(|| Catalog(standard().into()));
        STANDARD.clone()
    }
}

impl Catalog {
    pub fn choose(&self, link: Link, transports: &[Transport]) -> Opcodes {
        let is_chosen = |opcode: &&Opcode| {
            opcode.links.contains(&link) && transports.contains(&opcode.transport)
                || opcode.is_described()
        };
        let mut chosen: Vec<Opcode> = self.0.iter().filter(is_chosen).cloned().collect();
        chosen.sort_by_key(|opcode| opcode.code);
        Opcodes(chosen)
    }
}

/// The opcodes of one core, in order.
pub struct Opcodes(Vec<Opcode>);

impl Opcodes {
    pub fn iter(&self) -> impl Iterator<Item = &Opcode> {
        self.0.iter()
    }

    pub fn find(&self, wanted: impl Fn(&Opcode) -> bool) -> Option<&Opcode> {
        self.iter().find(|opcode| wanted(opcode))
    }

    /// A constant for each opcode, as a table. One that the core does not know gives zero.
    pub fn table(
        &self,
        m: &Module,
        name: &str,
        opcode: &Expr,
        row: impl Fn(&Opcode) -> Expr,
    ) -> Expr {
        let rows: Vec<_> = self
            .iter()
            .map(|known| (known.constant(), row(known)))
            .collect();
        m.case(name, opcode, rows[0].1.width(), rows)
    }

    /// As [`Opcodes::table`], for a constant of the headers that a packet has after its BTH.
    pub fn tail_table(
        &self,
        m: &Module,
        name: &str,
        (opcode, to_management): (&Expr, &Expr),
        row: impl Fn(&[Header]) -> Expr,
    ) -> Expr {
        let usual = self.table(m, name, opcode, |known| row(&known.headers));
        if !self.spare_management() {
            return usual;
        }
        let spared = self.table(m, &format!("{name}_for_management"), opcode, |known| {
            row(known.management_headers.as_ref().unwrap_or(&known.headers))
        });
        m.wire(&format!("{name}_for_qp"), to_management.mux(spared, usual))
    }

    /// Whether some header is in an opcode's packets except those to QP 0 and QP 1.
    pub fn spare_management(&self) -> bool {
        self.iter().any(|known| known.management_headers.is_some())
    }

    /// Whether a packet goes to QP 0 or QP 1, in a core where that changes its headers.
    pub fn to_management(&self, dest_qp: &Expr) -> Expr {
        !dest_qp.above(1).any() & flag(self.spare_management())
    }

    /// Whether the opcode is one for which `holds`.
    pub fn test(
        &self,
        m: &Module,
        name: &str,
        opcode: &Expr,
        holds: impl Fn(&Opcode) -> bool,
    ) -> Expr {
        self.table(m, name, opcode, |known| flag(holds(known)))
    }
}

fn standard() -> Vec<Opcode> {
    use Operation::{
        Acknowledge, AtomicAcknowledge, AtomicWrite, CompareSwap, Congestion, FetchAdd, Flush,
        Read, ReadResponse, Resync, Send, Write,
    };
    use Position::{First, Last, Middle, Only};
    type Headers<'a> = &'a [&'a Header];
    type Row<'a> = (
        u8,
        &'a str,
        Operation,
        Position,
        Headers<'a>,
        &'a [Transport],
    );

    // Each transport, with the headers that come first in its requests and in its responses.
    #[rustfmt::skip]
    let transports: [(Transport, Headers, Headers); 5] = [
        (Rc,  &[],              &[]),
        (Uc,  &[],              &[]),
        (Rd,  &[&RDETH, &DETH], &[&RDETH]),
        (Ud,  &[&DETH],         &[]),
        (Xrc, &[&XRCETH],       &[]),
    ];
    let (connected, reliable, every) = (&[Rc, Uc, Rd, Xrc], &[Rc, Rd, Xrc], &[Rc, Uc, Rd, Ud, Xrc]);
    #[rustfmt::skip]
    let operations: [Row; 26] = [
        (0x00, "send_first",           Send,              First,  &[],                       connected),
        (0x01, "send_middle",          Send,              Middle, &[],                       connected),
        (0x02, "send_last",            Send,              Last,   &[],                       connected),
        (0x03, "send_last_imm",        Send,              Last,   &[&IMMDT],                 connected),
        (0x04, "send_only",            Send,              Only,   &[],                       every),
        (0x05, "send_only_imm",        Send,              Only,   &[&IMMDT],                 every),
        (0x06, "write_first",          Write,             First,  &[&RETH],                  connected),
        (0x07, "write_middle",         Write,             Middle, &[],                       connected),
        (0x08, "write_last",           Write,             Last,   &[],                       connected),
        (0x09, "write_last_imm",       Write,             Last,   &[&IMMDT],                 connected),
        (0x0a, "write_only",           Write,             Only,   &[&RETH],                  connected),
        (0x0b, "write_only_imm",       Write,             Only,   &[&RETH, &IMMDT],          connected),
        (0x0c, "read_request",         Read,              Only,   &[&RETH],                  reliable),
        (0x0d, "read_response_first",  ReadResponse,      First,  &[&AETH],                  reliable),
        (0x0e, "read_response_middle", ReadResponse,      Middle, &[],                       reliable),
        (0x0f, "read_response_last",   ReadResponse,      Last,   &[&AETH],                  reliable),
        (0x10, "read_response_only",   ReadResponse,      Only,   &[&AETH],                  reliable),
        (0x11, "acknowledge",          Acknowledge,       Only,   &[&AETH],                  reliable),
        (0x12, "atomic_acknowledge",   AtomicAcknowledge, Only,   &[&AETH, &ATOMIC_ACK_ETH], reliable),
        (0x13, "compare_swap",         CompareSwap,       Only,   &[&ATOMIC_ETH],            reliable),
        (0x14, "fetch_add",            FetchAdd,          Only,   &[&ATOMIC_ETH],            reliable),
        (0x15, "resync",               Resync,            Only,   &[],                       &[Rd]),
        (0x16, "send_last_invalidate", Send,              Last,   &[&IETH],                  &[Rc, Xrc]),
        (0x17, "send_only_invalidate", Send,              Only,   &[&IETH],                  &[Rc, Xrc]),
        (0x1c, "flush",                Flush,             Only,   &[&FETH, &RETH],           reliable),
        (0x1d, "atomic_write",         AtomicWrite,       Only,   &[&RETH],                  reliable),
    ];
    let mut opcodes = Vec::new();
    for (transport, request, response) in transports {
        for (code, name, operation, position, own, having) in operations {
            let prefix = if operation.is_response() {
                response
            } else {
                request
            };
            opcodes.extend(having.contains(&transport).then(|| {
                Opcode {
                    code: transport.service_code() << OPERATION_BITS | code,
                    name: format!("{transport}_{name}"),
                    links: Link::ALL,
                    transport,
                    operation,
                    position,
                    headers: prefix
                        .iter()
                        .chain(own)
                        .map(|&header| header.clone())
                        .collect(),
                    management_headers: None,
                }
            }));
        }
    }
    let cnp = |code, links| Opcode {
        code,
        name: "cnp".into(),
        links,
        transport: Cnp,
        operation: Congestion,
        position: Only,
        headers: Vec::new(),
        management_headers: None,
    };
    opcodes.extend([cnp(0x80, &[Link::Ib, Link::Opa]), cnp(0x81, &[Link::Roce])]);
    opcodes
}
