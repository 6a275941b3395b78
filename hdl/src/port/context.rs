//! What both directions of a port work with.

use super::link::{Addressing, Departure, Source};
use super::peer::Peer;
use super::qp_table::QpTable;
use super::settings::{Gid, Tables};
use crate::config::Config;
use crate::protocol::layouts::Layouts;
use crate::protocol::transport::partition;
use crate::rtl::{Bundle, Expr, Module, any, flag, select_each};

pub struct Context<'a> {
    pub m: &'a Module,
    pub config: &'a Config,
    pub layouts: Layouts,
    pub link: &'a dyn Addressing,
    pub tables: Tables,
    pub qps: QpTable<'a>,
    /// The tables are being cleared after reset.
    pub clearing: Expr,
    /// RoCE v2 packets leave with ECN capability.
    pub is_ecn_capable: Expr,
    /// A QP works only while the P_Key table has its key.
    pub enforces_partitions: Expr,
}

impl Context<'_> {
    /// The outer headers of a packet to `peer`.
    pub fn departure(&self, peer: &Peer, is_qp0: &Expr) -> Departure {
        let gid = match self.tables.gids.as_slice() {
            [] => Gid::none(),
            gids => select_each(&peer.route().gid_index, gids).wired(self.m, "source"),
        };
        let source = Source {
            config: self.config,
            settings: &self.tables.settings,
            gid: &gid,
            is_ecn_capable: &self.is_ecn_capable,
            is_qp0,
        };
        self.link.departure(self.m, &source, peer)
    }

    /// Whether the P_Key table forbids a QP to send with its key. A limited member cannot pass for a full one.
    pub fn forbids(&self, p_key: &Expr) -> Expr {
        let grants =
            |own: &Expr| partition(own).equals(partition(p_key)) & (own.msb() | !p_key.msb());
        &self.enforces_partitions & !any(self.tables.p_keys.iter().map(grants))
    }

    /// Whether a QP number is that of QP0, and whether it is that of QP1.
    pub fn management(&self, number: &Expr) -> (Expr, Expr) {
        (number.is(0) & flag(self.link.has_qp0()), number.is(1))
    }
}
