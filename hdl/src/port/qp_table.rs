//! The queue pairs: their settings, and the PSNs that traffic moves on.

use super::parts::QP_TABLE;
use super::peer::Peer;
use super::psn::{self, Psn, Steps};
use crate::blocks::ram::At;
use crate::blocks::registers::{Store, Table};
use crate::config::Config;
use crate::protocol::headers::{BTH, DETH};
use crate::protocol::keywords::Transport;
use crate::protocol::mtu;
use crate::rtl::{Bundle, Expr, Module, bundle, concat, ones, zeros};

bundle! {
    /// The settings of one entry.
    pub struct Qp {
        pub number: Expr,
        /// As `Transport::service`.
        pub transport: Expr,
        pub receive: Expr,
        pub send: Expr,
        pub p_key: Expr,
        pub q_key: Expr,
        pub mtu: Expr,
        pub peer: Peer,
    }
}

pub struct QpTable<'a> {
    m: &'a Module,
    shape: Qp,
    table: Table<'a>,
}

impl Qp {
    pub fn is(&self, transport: Transport) -> Expr {
        self.transport.equals(transport.service())
    }
}

impl<'a> QpTable<'a> {
    pub fn new(m: &'a Module, config: &Config, table: Table<'a>) -> Self {
        m.enter(QP_TABLE)
            .timing("1 cycle from a look-up to the settings");
        let shape = Qp {
            number: BTH.dest_qp.constant(0),
            transport: zeros(Transport::Ud.service().width()),
            receive: zeros(1),
            send: zeros(1),
            p_key: BTH.p_key.constant(0),
            q_key: DETH.q_key.constant(0),
            mtu: zeros(mtu::CODE_BITS),
            peer: Peer::zeros(config),
        };
        Self { m, shape, table }
    }

    /// The settings of a QP, from the cycle after `read` until the next one.
    pub fn look_up(&self, reader: &str, read: At) -> Qp {
        self.look_up_as(reader, &self.shape, read)
    }

    /// As [`QpTable::look_up`], for the settings that `shape` names.
    pub fn look_up_as<B: Bundle>(&self, reader: &str, shape: &B, read: At) -> B {
        let (m, _scope) = (self.m, self.m.enter(QP_TABLE));
        m.section(&format!("The copy that gives {reader}."));
        self.table.look_up(m, reader, shape, read)
    }

    /// Software's writes of a register.
    pub fn store(&self, name: &str) -> Store {
        self.table.store(name)
    }

    /// The PSN that each QP sends next.
    pub fn send_psn(&self, steps: &Steps) -> Psn {
        let _scope = self.m.enter(QP_TABLE);
        let part = ("send_psn", "The PSN that each QP sends next.");
        psn::track(self.m, part, &self.store("send_psn"), steps, |psn| {
            psn.plus(1)
        })
    }

    /// The PSN that each QP expects, under a bit that says whether it expects any. It is looked up a
    /// cycle after the rest of its QP, and an update makes it `following`.
    pub fn recv_psn(&self, steps: &Steps, following: &Expr) -> Psn {
        let (m, _scope) = (self.m, self.m.enter(QP_TABLE));
        m.section("The expected PSN is read a cycle late, so it is also set a cycle late.");
        let set = self.store("recv_psn");
        let set = Store {
            enable: m.control("recv_psn_set", &set.enable),
            ..set
        };
        let part = (
            "recv_psn",
            "The PSN that each connected QP expects. Only delivered packets move it.",
        );
        psn::track(m, part, &set, steps, |_| {
            concat([following.clone(), ones(1)])
        })
    }
}
