//! The codes on `m_verdict`.

use crate::rtl::{Expr, lit};

pub const BITS: usize = 5;

/// The codes that a parser gives. Those between them are the port's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ok = 0,
    PhyError = 1,
    BadKeep = 2,
    BadVcrc = 3,
    BadIcrc = 4,
    BadLver = 5,
    BadLength = 6,
    BadGrh = 7,
    BadTver = 8,
    BadOpcode = 9,
    BadIp = 18,
}

pub const DESCRIPTION: &str = "0 ok, 1 phy_error, 2 bad_keep, 3 bad_vcrc, 4 bad_icrc, 5 bad_lver, \
    6 bad_length, 7 bad_grh, 8 bad_tver, 9 bad_opcode, 18 bad_ip";

impl Verdict {
    pub fn code(self) -> Expr {
        lit(BITS, self as usize)
    }
}

/// The code of the first fault that holds, else `otherwise`.
pub fn first_of(faults: &[(Verdict, Expr)], otherwise: Expr) -> Expr {
    faults
        .iter()
        .rev()
        .fold(otherwise, |later, (verdict, holds)| {
            holds.mux(verdict.code(), later)
        })
}
