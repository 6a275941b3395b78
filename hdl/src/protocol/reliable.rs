//! The rules of the reliable transport: PSN order, acknowledgements and timers.

use super::headers::AETH;
use crate::rtl::{Expr, Module, concat, lit, named};

/// The width of a time in microseconds.
pub const TIME_BITS: usize = 32;
/// The width of a timer's code, and of the value in a syndrome.
pub const CODE_BITS: usize = 5;
/// The `rnr_retry` that never runs out.
pub const FOR_EVER: usize = 7;
/// The bytes that a receive keeps for a datagram's GRH.
pub const GRH_ROOM: usize = 40;

const ACK: usize = 0;
const RNR: usize = 1;
const NAK: usize = 3;
const NO_CREDITS: usize = 31;

#[derive(Clone, Copy)]
pub enum Nak {
    Sequence,
    Invalid,
    Access,
    Operation,
}

/// Whether PSN `a` lies in the half of the circle before `b`.
pub fn precedes(m: &Module, a: &Expr, b: &Expr) -> Expr {
    m.wire("distance", a - b).msb()
}

fn syndrome(name: &str, kind: usize, value: usize) -> Expr {
    named(name, AETH.syndrome.width(), kind << CODE_BITS | value)
}

impl Nak {
    pub fn syndrome(self) -> Expr {
        let names = ["nak_sequence", "nak_invalid", "nak_access", "nak_operation"];
        syndrome(names[self as usize], NAK, self as usize)
    }
}

/// The syndrome of an ACK that gives no credit count.
pub fn ack() -> Expr {
    syndrome("ack", ACK, NO_CREDITS)
}

pub fn rnr_nak(timer: &Expr) -> Expr {
    concat([timer.clone(), lit(AETH.syndrome.width() - CODE_BITS, RNR)])
}

/// A received syndrome. Its top bit is reserved.
pub struct Syndrome<'a>(pub &'a Expr);

impl Syndrome<'_> {
    fn kind(&self) -> Expr {
        self.0.slice(CODE_BITS, 2)
    }

    pub fn is_ack(&self) -> Expr {
        self.kind().is(ACK)
    }

    pub fn is_rnr(&self) -> Expr {
        self.kind().is(RNR)
    }

    pub fn is(&self, nak: Nak) -> Expr {
        self.kind().is(NAK) & self.code().is(nak as usize)
    }

    pub fn code(&self) -> Expr {
        self.0.resize(CODE_BITS)
    }
}

/// The whole microseconds of an RNR wait, or else of an ACK timeout. Half the clock's range is the most.
pub fn period(m: &Module, is_rnr: &Expr, code: &Expr) -> Expr {
    let index = m.wire("timer", concat([code, is_rnr]));
    m.table("period", &index, TIME_BITS, |row| {
        let microseconds = match (row >> CODE_BITS == 1, row % (1 << CODE_BITS)) {
            (true, 0) => 655_360,
            (true, 1) => 10,
            (true, code) => (20 + 10 * (code % 2)) << (code / 2 - 1),
            (false, code) => (4096_usize << code).div_ceil(1000),
        };
        Some(lit(TIME_BITS, microseconds.min(1 << (TIME_BITS - 1))))
    })
}
