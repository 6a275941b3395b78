//! The frame check sequence, a byte at a time. It is the same CRC as the ICRC.

use crate::blocks::crc::{ICRC, constant, xor};
use crate::rtl::{Expr, Module, concat};

pub const BYTES: usize = 4;
/// The shortest frame, with its FCS.
pub const LEAST_FRAME: usize = 64;

/// The register after a byte. `low` is that byte, added to the register's lowest, and `top` comes in from above.
pub fn step(m: &Module, crc: &Expr, low: Expr, top: Expr) -> Expr {
    concat([crc.above(8), top]) ^ xor::plain(&ICRC.data(1), &m.wire("feedback", low))
}

/// The register after a good frame and its FCS.
pub fn residue() -> Expr {
    constant(8 * BYTES, ICRC.residue(0))
}
