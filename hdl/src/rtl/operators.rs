//! Logic, comparisons and arithmetic on expressions. Constants fold.

use std::ops;

use super::expr::{Expr, Node, Op, Unary, bits_for, lit, ones, zeros};

impl Expr {
    fn reduce(&self, op: Unary, fold: fn(&[bool]) -> bool) -> Expr {
        match self.literal() {
            Some(bits) => Self::from_bits([fold(bits)]),
            None if self.width == 1 => self.clone(),
            None => Self::new(1, Node::Unary(op, self.clone())),
        }
    }

    pub fn any(&self) -> Expr {
        self.reduce(Unary::Any, |bits| bits.contains(&true))
    }

    pub fn all(&self) -> Expr {
        self.reduce(Unary::All, |bits| !bits.contains(&false))
    }

    pub fn parity(&self) -> Expr {
        self.reduce(Unary::Parity, |bits| {
            bits.iter().fold(false, |sum, bit| sum ^ bit)
        })
    }

    pub fn equals(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Op::Eq, other.into())
    }

    pub fn differs(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Op::Ne, other.into())
    }

    pub fn less(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Op::Lt, other.into())
    }

    pub fn at_most(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Op::Le, other.into())
    }

    /// Whether it is ANDs and ORs of inverted terms alone, so that its inverse needs no inverter.
    fn is_all_inverted(&self) -> bool {
        match &*self.node {
            Node::Unary(Unary::Not, _) => true,
            Node::Binary(Op::And | Op::Or, a, b) => a.is_all_inverted() && b.is_all_inverted(),
            _ => false,
        }
    }

    fn holds(&self, value: usize) -> bool {
        value == 0 || bits_for(value) <= self.width
    }

    /// `self == value`; false if the value does not fit.
    pub fn is(&self, value: usize) -> Expr {
        if self.holds(value) {
            self.equals(lit(self.width, value))
        } else {
            zeros(1)
        }
    }

    /// `self < value`, as gates: a carry chain is slower for a comparison with a constant.
    pub fn below(&self, value: usize) -> Expr {
        if !self.holds(value) {
            return ones(1);
        }
        let bits: Vec<bool> = (0..self.width).map(|i| value >> i & 1 == 1).collect();
        let mut end = 0;
        bits.chunk_by(|a, b| a == b).fold(zeros(1), |lower, run| {
            end += run.len();
            let part = self.slice(end - run.len(), run.len());
            if run[0] {
                !part.all() | lower
            } else {
                !part.any() & lower
            }
        })
    }

    /// `self + value`, wrapping.
    pub fn plus(&self, value: usize) -> Expr {
        self + lit(usize::BITS as usize, value).resize(self.width)
    }

    /// `self - value`, wrapping.
    pub fn minus(&self, value: usize) -> Expr {
        self - lit(usize::BITS as usize, value).resize(self.width)
    }

    pub(super) fn binary(&self, op: Op, other: Expr) -> Expr {
        assert_eq!(self.width, other.width, "operand widths of {op:?}");
        if let Some(folded) = self.fold(op, &other) {
            return folded;
        }
        let is_test = matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le);
        Self::new(
            if is_test { 1 } else { self.width },
            Node::Binary(op, self.clone(), other),
        )
    }

    fn number(&self) -> Option<u128> {
        let bits = self.literal().filter(|bits| bits.len() < 128)?;
        Some(
            bits.iter()
                .rev()
                .fold(0, |value, &bit| value << 1 | u128::from(bit)),
        )
    }

    fn fold(&self, op: Op, other: &Expr) -> Option<Expr> {
        if let (Some(a), Some(b)) = (self.number(), other.number()) {
            let word = |value: u128| Self::from_bits((0..self.width).map(|i| value >> i & 1 == 1));
            return Some(match op {
                Op::And => word(a & b),
                Op::Or => word(a | b),
                Op::Xor => word(a ^ b),
                Op::Add => word(a.wrapping_add(b)),
                Op::Sub => word(a.wrapping_sub(b)),
                Op::Eq => Self::from_bits([a == b]),
                Op::Ne => Self::from_bits([a != b]),
                Op::Lt => Self::from_bits([a < b]),
                Op::Le => Self::from_bits([a <= b]),
            });
        }
        let commutes = matches!(op, Op::And | Op::Or | Op::Xor | Op::Add | Op::Eq | Op::Ne);
        let (a, b) = if commutes && self.is_constant() {
            (other, self)
        } else {
            (self, other)
        };
        let (zero, full) = (b.is_all(false), b.is_all(true));
        Some(match op {
            Op::And | Op::Or if a == b => a.clone(),
            Op::And if zero => b.clone(),
            Op::And if full => a.clone(),
            Op::Or if full => b.clone(),
            Op::Or | Op::Xor | Op::Add | Op::Sub if zero => a.clone(),
            Op::Xor if full => !a,
            Op::Eq | Op::Ne if a.width == 1 && b.is_constant() => {
                if full == (op == Op::Eq) {
                    a.clone()
                } else {
                    !a
                }
            }
            Op::Lt if zero || a.is_all(true) => zeros(1),
            Op::Le if full || a.is_all(false) => ones(1),
            _ => return None,
        })
    }
}

impl ops::Not for &Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        match &*self.node {
            Node::Literal(bits, _) => Expr::from_bits(bits.iter().map(|bit| !bit)),
            Node::Unary(Unary::Not, inner) => inner.clone(),
            Node::Binary(Op::Eq, a, b) => a.differs(b),
            Node::Binary(Op::And, a, b) if self.is_all_inverted() => !a | !b,
            Node::Binary(Op::Or, a, b) if self.is_all_inverted() => !a & !b,
            _ => Expr::new(self.width, Node::Unary(Unary::Not, self.clone())),
        }
    }
}

impl ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        !&self
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),+) => {$(
        impl<T: Into<Expr>> ops::$name<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Op::$op, other.into())
            }
        }

        impl<T: Into<Expr>> ops::$name<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Op::$op, other.into())
            }
        }
    )+};
}

operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Add add Add, Sub sub Sub);
