//! MTUs, which are powers of two from 256 to 4096.

use crate::rtl::{Bundle, Expr, Label, concat, ones, zeros};

/// Bits in an MTU's code, which is 1 for the smallest.
pub const CODE_BITS: usize = 3;
/// Bits in the smallest MTU less one.
pub const LEAST_BITS: usize = 8;
/// Bits in the largest MTU less one.
pub const MOST_BITS: usize = 12;

/// Bits 11:8 of the MTU less one.
#[derive(Clone)]
pub struct Mtu(pub Expr);

impl Bundle for Mtu {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        Self(step(label, &self.0))
    }
}

impl Mtu {
    pub fn of_port(code: &Expr) -> Self {
        Self(concat((2..=5).map(|least| !code.below(least))))
    }

    /// The lesser of this and a QP's, if the QP has one.
    pub fn limited(&self, code: &Expr) -> Self {
        let unlimited = !code.any();
        Self(&self.0 & (Self::of_port(code).0 | unlimited.repeat(self.0.width())))
    }

    /// The MTU less one.
    pub fn mask(&self) -> Expr {
        concat([ones(LEAST_BITS), self.0.clone()])
    }

    pub fn bytes(&self) -> Expr {
        let at_least = concat([ones(1), self.0.clone()]);
        let more = concat([self.0.clone(), zeros(1)]);
        concat([zeros(LEAST_BITS), at_least & !more])
    }

    /// For each MTU, smallest first, whether `length` is over it.
    pub fn exceeded_by(length: &Expr) -> Expr {
        concat((LEAST_BITS..=MOST_BITS).map(|bits| !length.below((1 << bits) + 1)))
    }

    /// Whether this is one of the MTUs that [`Mtu::exceeded_by`] gave.
    pub fn is_among(&self, exceeded: &Expr) -> Expr {
        (exceeded & !self.0.resize(exceeded.width())).any()
    }

    /// The bytes in `count` MTUs, cut to `width` bits.
    pub fn times(&self, count: &Expr, width: usize) -> Expr {
        let shifted = |by: usize| concat([zeros(LEAST_BITS + by), count.clone()]).resize(width);
        (0..self.0.width()).fold(shifted(0), |less, i| {
            self.0.bit(i).mux(shifted(i + 1), less)
        })
    }

    /// `width` bits of the number of whole MTUs in `length`.
    pub fn count_in(&self, length: &Expr, width: usize) -> Expr {
        let shifted = |by: usize| length.above(LEAST_BITS + by).resize(width);
        (0..self.0.width()).fold(shifted(0), |less, i| {
            self.0.bit(i).mux(shifted(i + 1), less)
        })
    }
}
