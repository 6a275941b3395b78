//! What an application sees of the engine. Its `m_` ports join the engine's `s_` ports of the same
//! names, and the reverse. It takes each completion and each event at once.

use crate::rtl::{Bundle, Expr, Module, bundle, lit, named};

/// As `ibv_wr_opcode`.
#[derive(Clone, Copy)]
pub enum Verb {
    Write = 0,
    WriteImm = 1,
    Send = 2,
    Read = 4,
}

impl Verb {
    pub fn code(self) -> Expr {
        let names = ["wr_write", "wr_write_imm", "wr_send", "", "wr_read"];
        named(names[self as usize], 4, self as usize)
    }
}

bundle! {
    pub struct Work {
        /// A work request is offered.
        pub valid: Expr,
        /// Its QP.
        pub qp: Expr,
        /// As ibv_wr_opcode.
        pub opcode: Expr,
        /// Its buffer.
        pub local_addr: Expr,
        /// Its bytes.
        pub length: Expr,
        /// The peer's address.
        pub remote_addr: Expr,
        /// The peer's key.
        pub r_key: Expr,
        /// Immediate data.
        pub imm: Option<Expr>,
        /// It gives a completion.
        pub signaled: Option<Expr>,
        /// It waits for earlier Reads.
        pub fence: Option<Expr>,
    }
}

bundle! {
    pub struct Receive {
        /// A receive is offered.
        pub valid: Expr,
        /// Its QP.
        pub qp: Expr,
        /// Its buffer.
        pub local_addr: Expr,
        /// Its bytes.
        pub length: Expr,
    }
}

impl Work {
    /// Drives the ports, and returns whether the engine takes it.
    pub fn post(&self, m: &Module) -> Expr {
        self.outputs(m, "m_wr");
        m.wire(
            "work_is_taken",
            &self.valid & m.input("m_wr_ready", 1, "It is taken"),
        )
    }
}

impl Receive {
    pub fn post(&self, m: &Module) -> Expr {
        self.outputs(m, "m_rr");
        m.wire(
            "receive_is_taken",
            &self.valid & m.input("m_rr_ready", 1, "It is taken"),
        )
    }
}

/// The one connection that an application has at a time.
pub struct Connection {
    pub qp: Expr,
    pub begins: Expr,
    pub is_up: Expr,
    /// A request, or a receive, has completed with success.
    pub has_sent: Expr,
    pub has_received: Expr,
}

pub fn connection(m: &Module, port: u16) -> Connection {
    m.section("The connection.");
    let input = |name: &str, width, what: &str| m.input(name, width, what);
    let is_event = input(
        "s_event_valid",
        1,
        "An event is offered. Tie the engine's m_event_ready high",
    );
    let (kind, qp) = (
        input("s_event_kind", 3, "What it is"),
        input("s_event_qp", 24, "Its QP"),
    );
    let is_ours =
        input("s_event_port", 16, "The port that was called").equals(lit(16, port.into()));
    let is = |name: &str, code| &is_event & kind.equals(named(name, kind.width(), code));
    let is_up = m.state("is_connected", lit(1, 0));
    let begins = m.wire("connects", is("event_connected", 1) & is_ours & !&is_up);
    let own = m.reg_if("qp", &begins, &qp);
    let ends = m.wire("disconnects", is("event_disconnected", 3) & qp.equals(&own));
    m.next(&is_up, &begins | &is_up & !ends);
    m.output("connected", &is_up, "It has a connection");

    let succeeds = input(
        "s_wc_valid",
        1,
        "A completion is offered. Tie the engine's m_wc_ready high",
    ) & input("s_wc_qp", 24, "Its QP").equals(&own)
        & input("s_wc_status", 8, "As ibv_wc_status").is(0);
    let succeeds = m.wire("succeeds", succeeds);
    let is_receive = !input("s_wc_opcode", 8, "As ibv_wc_opcode").below(128);
    Connection {
        has_sent: m.wire("has_sent", &succeeds & !&is_receive),
        has_received: m.wire("has_received", succeeds & is_receive),
        qp: own,
        begins,
        is_up,
    }
}
