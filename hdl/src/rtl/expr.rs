//! Expressions whose widths are checked as they are built.

use std::hash::{Hash, Hasher};
use std::ops;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    And,
    Or,
    Xor,
    Add,
    Sub,
    Eq,
    Ne,
    Lt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unary {
    Not,
    Any,
    All,
    Parity,
}

/// A signal of some module. Its name is only a wish until the module is printed.
#[derive(Debug, Eq)]
pub(super) struct Net {
    pub module: usize,
    pub index: usize,
    pub name: String,
    pub width: usize,
}

impl PartialEq for Net {
    fn eq(&self, other: &Self) -> bool {
        (self.module, self.index) == (other.module, other.index)
    }
}

impl Hash for Net {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// Bits of a signal from `lsb` up.
    Net {
        net: Rc<Net>,
        lsb: usize,
    },
    /// Least significant bit first, as in `Concat`. One with a name becomes a `localparam`.
    Literal(Vec<bool>, Option<String>),
    Concat(Vec<Expr>),
    Unary(Unary, Expr),
    Binary(Op, Expr, Expr),
    Mux(Expr, Expr, Expr),
}

/// A value of known width. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub(super) node: Rc<Node>,
    pub(super) width: usize,
}

/// The bits needed to hold `max`; at least one.
pub fn bits_for(max: usize) -> usize {
    (max.max(1).ilog2() + 1) as usize
}

/// A constant.
pub fn lit(width: usize, value: usize) -> Expr {
    assert!(
        value == 0 || bits_for(value) <= width,
        "{value} does not fit {width} bits"
    );
    Expr::from_bits((0..width).map(|i| i < usize::BITS as usize && value >> i & 1 == 1))
}

/// A constant that the Verilog calls by this name, in capitals.
pub fn named(name: &str, width: usize, value: usize) -> Expr {
    let bits = lit(width, value).literal().expect("a constant").to_vec();
    Expr::new(width, Node::Literal(bits, Some(name.to_ascii_uppercase())))
}

/// One constant bit.
pub fn flag(value: bool) -> Expr {
    Expr::from_bits([value])
}

pub fn zeros(width: usize) -> Expr {
    Expr::from_bits(vec![false; width])
}

pub fn ones(width: usize) -> Expr {
    Expr::from_bits(vec![true; width])
}

/// Joins the parts, least significant first.
pub fn concat(parts: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    let mut joined: Vec<Expr> = Vec::new();
    let mut push = |part: Expr| match joined.last().and_then(|low| low.followed_by(&part)) {
        Some(both) => *joined.last_mut().expect("just read") = both,
        None => joined.push(part),
    };
    for part in parts
        .into_iter()
        .map(Into::into)
        .filter(|part| part.width > 0)
    {
        match &*part.node {
            Node::Concat(inner) => inner.iter().cloned().for_each(&mut push),
            _ => push(part),
        }
    }
    match joined.len() {
        0 => zeros(0),
        1 => joined.remove(0),
        _ if joined.iter().all(Expr::is_constant) => {
            Expr::from_bits(joined.iter().flat_map(Expr::literal).flatten().copied())
        }
        _ => Expr::new(joined.iter().map(Expr::width).sum(), Node::Concat(joined)),
    }
}

/// The OR of one-bit terms; false for none.
pub fn any(terms: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    terms
        .into_iter()
        .fold(zeros(1), |sum, term| sum | term.into())
}

/// The AND of one-bit terms; true for none.
pub fn all(terms: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    terms
        .into_iter()
        .fold(ones(1), |product, term| product & term.into())
}

/// The value whose condition holds, or zero. At most one condition may hold.
pub fn one_hot(width: usize, cases: impl IntoIterator<Item = (Expr, Expr)>) -> Expr {
    cases
        .into_iter()
        .fold(zeros(width), |sum, (when, value)| sum | value.gate(when))
}

/// The value of the first case that holds, else `otherwise`.
pub fn first_of(cases: impl IntoIterator<Item = (Expr, Expr)>, otherwise: Expr) -> Expr {
    let cases: Vec<_> = cases.into_iter().collect();
    let cases = cases.into_iter().rev();
    cases.fold(otherwise, |later, (holds, value)| holds.mux(value, later))
}

/// `options[index]`, or zero past the end.
pub fn select_or_zero(index: &Expr, options: impl IntoIterator<Item = Expr>) -> Expr {
    let mut options: Vec<Expr> = options.into_iter().collect();
    options.resize(1 << index.width(), zeros(options[0].width()));
    select(index, &options)
}

/// `options[index]`. An index past the end gives one of the options.
pub fn select(index: &Expr, options: &[Expr]) -> Expr {
    if let [only] = options {
        return only.clone();
    }
    let top = bits_for(options.len() - 1) - 1;
    let (low, high) = options.split_at(1 << top);
    index.bit(top).mux(select(index, high), select(index, low))
}

impl Expr {
    pub(super) fn new(width: usize, node: Node) -> Self {
        Self {
            node: Rc::new(node),
            width,
        }
    }

    pub(super) fn of(net: Net) -> Self {
        let net = Rc::new(net);
        Self::new(net.width, Node::Net { net, lsb: 0 })
    }

    /// The signal that this is, if it is the whole of one.
    pub(super) fn whole(&self) -> Option<&Net> {
        match &*self.node {
            Node::Net { net, .. } if net.width == self.width => Some(net),
            _ => None,
        }
    }

    /// Calls `visit` with each signal and each constant in the expression.
    pub(super) fn leaves(&self, visit: &mut impl FnMut(&Expr)) {
        match &*self.node {
            Node::Net { .. } | Node::Literal(..) => visit(self),
            Node::Concat(parts) => parts.iter().for_each(|part| part.leaves(visit)),
            Node::Unary(_, a) => a.leaves(visit),
            Node::Binary(_, a, b) => [a, b].into_iter().for_each(|part| part.leaves(visit)),
            Node::Mux(when, a, b) => [when, a, b].into_iter().for_each(|part| part.leaves(visit)),
        }
    }

    /// Calls `visit` with each signal that the expression reads, and the bits that it reads.
    pub(super) fn nets(&self, visit: &mut impl FnMut(&Net, ops::Range<usize>)) {
        self.leaves(&mut |leaf| {
            if let Node::Net { net, lsb } = &*leaf.node {
                visit(net, *lsb..lsb + leaf.width);
            }
        });
    }

    /// A constant of any width, least significant bit first.
    pub fn from_bits(bits: impl IntoIterator<Item = bool>) -> Self {
        let bits: Vec<bool> = bits.into_iter().collect();
        Self::new(bits.len(), Node::Literal(bits, None))
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn is_constant(&self) -> bool {
        self.literal().is_some()
    }

    /// Whether this is a constant with every bit equal to `value`.
    pub fn is_all(&self, value: bool) -> bool {
        self.literal()
            .is_some_and(|bits| bits.iter().all(|&bit| bit == value))
    }

    pub(super) fn literal(&self) -> Option<&[bool]> {
        match &*self.node {
            Node::Literal(bits, _) => Some(bits),
            _ => None,
        }
    }

    fn followed_by(&self, high: &Expr) -> Option<Expr> {
        match (&*self.node, &*high.node) {
            (Node::Literal(a, None), Node::Literal(b, None)) => {
                Some(Self::from_bits(a.iter().chain(b).copied()))
            }
            (
                Node::Net { net, lsb },
                Node::Net {
                    net: other,
                    lsb: next,
                },
            ) if net == other && lsb + self.width == *next => {
                let node = Node::Net {
                    net: net.clone(),
                    lsb: *lsb,
                };
                Some(Self::new(self.width + high.width, node))
            }
            (Node::Mux(when, a, b), Node::Mux(other, c, d)) if when == other => {
                Some(when.mux(a.followed_by(c)?, b.followed_by(d)?))
            }
            _ => None,
        }
    }

    /// `width` bits from `from` up. A sum must be named before it is sliced.
    pub fn slice(&self, from: usize, width: usize) -> Expr {
        assert!(
            from + width <= self.width,
            "bits {from}+{width} of a {}-bit value",
            self.width
        );
        if width == self.width {
            return self.clone();
        }
        let cut = |part: &Expr| part.slice(from, width);
        match &*self.node {
            _ if width == 0 => zeros(0),
            Node::Net { net, lsb } => Self::new(
                width,
                Node::Net {
                    net: net.clone(),
                    lsb: lsb + from,
                },
            ),
            Node::Literal(bits, _) => Self::from_bits(bits[from..from + width].iter().copied()),
            Node::Concat(parts) => {
                let mut end = 0;
                concat(parts.iter().filter_map(|part| {
                    let start = end;
                    end += part.width;
                    let (low, high) = (from.max(start), (from + width).min(end));
                    (low < high).then(|| part.slice(low - start, high - low))
                }))
            }
            Node::Unary(Unary::Not, inner) => !cut(inner),
            Node::Binary(op @ (Op::And | Op::Or | Op::Xor), a, b) => cut(a).binary(*op, cut(b)),
            Node::Mux(when, a, b) => when.mux(cut(a), cut(b)),
            _ => panic!("name an arithmetic result before slicing it"),
        }
    }

    pub fn bit(&self, index: usize) -> Expr {
        self.slice(index, 1)
    }

    pub fn msb(&self) -> Expr {
        self.bit(self.width - 1)
    }

    pub fn byte(&self, index: usize) -> Expr {
        self.slice(8 * index, 8)
    }

    /// The bits from `lsb` up.
    pub fn above(&self, lsb: usize) -> Expr {
        self.slice(lsb, self.width - lsb)
    }

    /// Pieces of `width` bits from the bottom up; the last may be shorter.
    pub fn chunks(&self, width: usize) -> Vec<Expr> {
        let starts = (0..self.width).step_by(width);
        starts
            .map(|from| self.slice(from, width.min(self.width - from)))
            .collect()
    }

    /// Cut or zero-extended to `width`.
    pub fn resize(&self, width: usize) -> Expr {
        let kept = width.min(self.width);
        concat([self.slice(0, kept), zeros(width - kept)])
    }

    pub fn repeat(&self, times: usize) -> Expr {
        concat(vec![self; times])
    }

    /// Between wire order and a big-endian number.
    pub fn swap_bytes(&self) -> Expr {
        concat(self.chunks(8).into_iter().rev())
    }

    /// `self ? yes : no`.
    pub fn mux(&self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        let (yes, no) = (yes.into(), no.into());
        assert_eq!(
            (self.width, yes.width),
            (1, no.width),
            "widths in a multiplexer"
        );
        if self.is_all(true) || yes == no {
            yes
        } else if self.is_all(false) {
            no
        } else if no.width == 1 && no.is_constant() {
            if no.is_all(false) {
                self & yes
            } else {
                !self | yes
            }
        } else if yes.width == 1 && yes.is_constant() {
            if yes.is_all(false) {
                !self & no
            } else {
                self | no
            }
        } else {
            Self::new(no.width, Node::Mux(self.clone(), yes, no))
        }
    }

    /// This value, or zero unless `when`. Ahead of a register it maps to the reset pin.
    pub fn gate(&self, when: impl Into<Expr>) -> Expr {
        when.into().mux(self, zeros(self.width))
    }
}

impl From<&Expr> for Expr {
    fn from(value: &Expr) -> Self {
        value.clone()
    }
}
