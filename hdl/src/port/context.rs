//! What both directions of a port work with.

use super::link::Addressing;
use super::qp_table::QpTable;
use super::settings::Tables;
use crate::config::Config;
use crate::protocol::layouts::Layouts;
use crate::rtl::{Expr, Module, flag};

pub struct Context<'a> {
    pub m: &'a Module,
    pub config: &'a Config,
    pub layouts: Layouts,
    pub link: &'a dyn Addressing,
    pub tables: Tables,
    pub qps: QpTable<'a>,
    /// The tables are being cleared after reset.
    pub clearing: Expr,
}

impl Context<'_> {
    /// Whether a QP number is that of QP0, and whether it is that of QP1.
    pub fn management(&self, number: &Expr) -> (Expr, Expr) {
        (number.is(0) & flag(self.link.has_qp0()), number.is(1))
    }
}
