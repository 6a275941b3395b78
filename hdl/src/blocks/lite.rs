//! An AXI4-Lite slave: one transfer at a time, turned into an address and a write strobe.

use super::axis::End;
use crate::rtl::{Expr, Module, bundle, concat, states, zeros};

pub const WORD_BITS: usize = 32;
pub const SLVERR: usize = 2;

bundle! {
    /// The ports of either end.
    pub struct Lite {
        pub awaddr: Expr,
        pub awvalid: Expr,
        pub awready: Expr,
        pub wdata: Expr,
        pub wstrb: Expr,
        pub wvalid: Expr,
        pub wready: Expr,
        pub bresp: Expr,
        pub bvalid: Expr,
        pub bready: Expr,
        pub araddr: Expr,
        pub arvalid: Expr,
        pub arready: Expr,
        pub rdata: Expr,
        pub rresp: Expr,
        pub rvalid: Expr,
        pub rready: Expr,
    }
}

/// What the registers see.
pub struct Bus {
    /// The byte address. It stands from the cycle before `write` until the response.
    pub address: Expr,
    pub data: Expr,
    pub write: Expr,
    /// A wire to drive with the word at `address`, through at most three registers.
    pub read_data: Expr,
}

states! {
    enum Transfer {
        Idle,
        /// The address handshake.
        Accept,
        /// The write strobe.
        Strobe,
        /// A table entry comes into force.
        Commit,
        /// A read has passed the multiplexers.
        Collect,
        Respond,
    }
}

impl Lite {
    pub fn declare(m: &Module, end: End, address_bits: usize) -> Self {
        let prefix = if matches!(end, End::Sink) { "s" } else { "m" };
        let input =
            |name, width, what| end.forward(m, &format!("{prefix}_axil_{name}"), width, what);
        let output = |name, width, what| end.back(m, &format!("{prefix}_axil_{name}"), width, what);
        Self {
            awaddr: input("awaddr", address_bits, "Registers: byte address of a write"),
            awvalid: input("awvalid", 1, "The write address is valid"),
            awready: output("awready", 1, "The write address is taken"),
            wdata: input("wdata", WORD_BITS, "The word to write"),
            wstrb: input("wstrb", WORD_BITS / 8, "Must be all ones"),
            wvalid: input("wvalid", 1, "The word is valid"),
            wready: output("wready", 1, "The word is taken"),
            bresp: output("bresp", 2, "OKAY, or SLVERR for a partial write"),
            bvalid: output("bvalid", 1, "The write is done"),
            bready: input("bready", 1, "The write response is taken"),
            araddr: input("araddr", address_bits, "Byte address of a read"),
            arvalid: input("arvalid", 1, "The read address is valid"),
            arready: output("arready", 1, "The read address is taken"),
            rdata: output("rdata", WORD_BITS, "The word read"),
            rresp: output("rresp", 2, "Always OKAY"),
            rvalid: output("rvalid", 1, "The word read is valid"),
            rready: input("rready", 1, "The word read is taken"),
        }
    }

    /// No transfer starts while `paused`. Reads and writes take turns.
    pub fn serve(&self, m: &Module, paused: &Expr) -> Bus {
        use Transfer::{Accept, Collect, Commit, Idle, Respond, Strobe};
        let scope = m.nest(
            "axil",
            "The AXI4-Lite slave. It serves one transfer at a time.",
        );
        scope.timing("4 cycles from the address handshake to the response");
        let transfer = m.machine("transfer");
        let is_write = m.state("is_write", zeros(1));
        let idle = m.wire("idle", transfer.is(Idle) & !paused);
        let wants_write = m.wire(
            "wants_write",
            &self.awvalid & &self.wvalid & !(&self.arvalid & &is_write),
        );
        let starts = m.wire("starts", &idle & (&wants_write | &self.arvalid));
        m.next_if(&is_write, &starts, &wants_write);
        let word = wants_write.mux(self.awaddr.above(2), self.araddr.above(2));
        let word = m.reg_if("axil_word", &idle, word);
        let data = m.reg_if("axil_data", &idle, &self.wdata);
        let partial = m.reg_if("partial", &idle, !self.wstrb.all());
        let always = || !zeros(1);
        transfer.moves(
            m,
            [
                (Idle, starts, Accept),
                (Accept, always(), Strobe),
                (Strobe, always(), Commit),
                (Commit, always(), Collect),
                (Collect, always(), Respond),
                (Respond, is_write.mux(&self.bready, &self.rready), Idle),
            ],
        );

        let takes_write = m.wire("takes_write", transfer.is(Accept) & &is_write);
        let read_data = m.later_wire("axil_read_data", WORD_BITS);
        m.assign(&self.awready, &takes_write);
        m.assign(&self.wready, &takes_write);
        m.assign(&self.bresp, concat([zeros(1), partial.clone()]));
        m.assign(&self.bvalid, transfer.is(Respond) & &is_write);
        m.assign(&self.arready, transfer.is(Accept) & !&is_write);
        m.assign(
            &self.rdata,
            m.reg_if("response", !transfer.is(Respond), &read_data),
        );
        m.assign(&self.rresp, zeros(2));
        m.assign(&self.rvalid, transfer.is(Respond) & !is_write);
        Bus {
            address: concat([zeros(2), word]),
            data,
            write: m.control("axil_write", takes_write & !partial),
            read_data,
        }
    }
}
