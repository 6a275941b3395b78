//! What every part of the engine works with.

use crate::blocks::ram::{At, ram, ram_of_fields};
use crate::config::Config;
use crate::port::Context;
use crate::protocol::keywords::Transport;
use crate::protocol::mtu::{MOST_BITS, Mtu};
use crate::protocol::transport::PSN_BITS;
use crate::rtl::{Bundle, Expr, Module, any, bundle, flag, zeros};

/// Holds the length of any payload, plus a beat.
pub const PAYLOAD_BITS: usize = MOST_BITS + 1;
/// The width of a message's length, and of an offset in it.
pub const LENGTH_BITS: usize = 32;
/// Decisions that may wait for memory. At one in four cycles, they hide 500 cycles of latency.
pub const DECISIONS: usize = 128;
/// Packets that may be on their way from the transport to the builder.
pub const JOBS: usize = 128;
/// What the transport may still give after it has been told that there is no room.
pub const LATE: usize = 10;

/// Those that the engine can serve.
pub const TRANSPORTS: [Transport; 3] = [Transport::Rc, Transport::Uc, Transport::Ud];

pub struct Engine<'a> {
    pub m: &'a Module,
    pub config: &'a Config,
    pub port: &'a Context<'a>,
    /// While the port clears its tables, this passes every QP.
    pub sweep: Expr,
}

impl Engine<'_> {
    pub fn lane_bits(&self) -> usize {
        (self.config.width / 8).ilog2() as usize
    }

    /// Zeros as wide as an index of the QP table.
    pub fn any_qp(&self) -> Expr {
        zeros(self.config.qp_bits())
    }

    /// Zeros as wide as the number of a slot.
    pub fn any_slot(&self) -> Expr {
        zeros(self.config.requests.ilog2() as usize)
    }

    /// Whether `service`, the top bits of an opcode, is that of a transport which the engine has.
    pub fn serves(&self, service: &Expr, transport: Transport) -> Expr {
        service.equals(transport.service()) & flag(self.config.has(transport))
    }

    /// As [`Engine::serves`], for any of them.
    pub fn serves_any(&self, service: &Expr) -> Expr {
        any(TRANSPORTS.map(|transport| self.serves(service, transport)))
    }

    /// The write of a memory that holds a word for each QP, and that is zero after reset.
    pub fn wiped<B: Bundle>(&self, enable: &Expr, qp: &Expr, data: &B) -> Entries<B> {
        let clearing = &self.port.clearing;
        Entries {
            enable: enable | clearing,
            index: clearing.mux(&self.sweep, qp),
            data: data.each("", |_, value| value.gate(!clearing)),
        }
    }
}

/// The writes of a table. Each reader keeps a copy of its own.
pub struct Entries<B> {
    pub enable: Expr,
    pub index: Expr,
    pub data: B,
}

impl<B: Bundle> Entries<B> {
    pub fn read(&self, m: &Module, name: &str, at: At) -> B {
        ram_of_fields(m, name, At::new(&self.enable, &self.index), &self.data, at)
    }

    /// As [`Entries::read`], with a memory for each signal, so that those which go unread take none.
    pub fn columns(&self, m: &Module, prefix: &str, at: At) -> B {
        let write = At::new(&self.enable, &self.index);
        self.data
            .each(prefix, |label, value| ram(m, &label.name, write, value, at))
    }
}

bundle! {
    /// A length in packets.
    pub struct Cut {
        /// Those after the first.
        pub more: Expr,
        /// The bytes in the last.
        pub tail: Expr,
    }
}

bundle! {
    /// A length, made ready for [`Cut::of`].
    pub struct Extent {
        /// The offset of the last byte.
        pub last: Expr,
        pub is_empty: Expr,
    }
}

impl Extent {
    pub fn of(length: &Expr) -> Self {
        Self {
            last: length.minus(1),
            is_empty: length.is(0),
        }
    }

    /// It is over 2^31.
    pub fn is_too_long(&self) -> Expr {
        self.last.msb() & !&self.is_empty
    }
}

impl Cut {
    /// One empty packet, unless `applies`.
    pub fn of(m: &Module, extent: &Extent, mtu: &Mtu, applies: &Expr) -> Self {
        let has_bytes = m.wire("has_bytes", applies & !&extent.is_empty);
        let rest = extent.last.resize(MOST_BITS) & mtu.mask();
        Self {
            more: mtu.count_in(&extent.last, PSN_BITS).gate(&has_bytes),
            tail: rest.resize(PAYLOAD_BITS).plus(1).gate(has_bytes),
        }
    }
}
