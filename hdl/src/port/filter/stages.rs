//! The registers between the filter's stages.

use crate::blocks::compare::same_pieces;
use crate::protocol::transport::{may_talk, partition};
use crate::rtl::{Bundle, Expr, Module, concat, ones};

pub struct Stages<'a> {
    pub m: &'a Module,
    /// Stage 1 loads.
    pub enable: &'a Expr,
}

/// Terms that all hold if the holders of two P_Keys may talk.
pub fn p_keys_match(ours: &Expr, theirs: &Expr) -> Expr {
    concat([
        same_pieces(&partition(ours), &partition(theirs)),
        may_talk(ours, theirs),
    ])
}

impl Stages<'_> {
    /// From stage 0 to stage 1.
    pub fn one(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg_if(&format!("rx1_{name}"), self.enable, value)
    }

    /// From stage 1 to stage 2.
    pub fn two(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg(&format!("rx2_{name}"), value)
    }

    /// As [`Stages::two`], for a bundle.
    pub fn all_two<B: Bundle>(&self, values: &B) -> B {
        values.registered(self.m, "rx2", &ones(1))
    }

    /// From stage 0 to stage 2.
    pub fn both(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.two(name, self.one(name, value))
    }

    /// In stage 2: whether all bits of `terms`, which are of stage 0, are set.
    pub fn all_of(&self, name: &str, terms: Expr) -> Expr {
        self.two(name, self.one(&format!("{name}_terms"), terms).all())
    }

    /// In stage 2: whether a table entry is in use and holds `gid`.
    pub fn holds_gid(&self, name: &str, enable: &Expr, own: &Expr, gid: &Expr) -> Expr {
        self.all_of(name, concat([&same_pieces(own, gid), enable]))
    }
}
