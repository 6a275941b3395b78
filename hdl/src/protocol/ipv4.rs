//! The IPv4 header's checksum: a ones'-complement sum, which may be taken in any order and in
//! either byte order.

use super::header::{Field, Source};
use super::headers::IPV4;
use crate::rtl::{Expr, concat, lit, zeros};

pub const TERM_BITS: usize = 16;
/// Holds the sum of a header's ten terms.
pub const SUM_BITS: usize = 20;
/// The widths through which [`fold`] brings such a sum down to one term.
pub const FOLDS: [usize; 2] = [TERM_BITS + 1, TERM_BITS];

/// The terms of a header to send, but for its length, which is known later.
pub fn terms(given: impl Fn(&Field) -> Expr) -> Vec<Expr> {
    let image = IPV4.image(|field| match field.source {
        Source::Derived => zeros(field.width()),
        _ => given(field),
    });
    let terms = image
        .chunks(TERM_BITS)
        .into_iter()
        .filter(|term| !term.is_all(false));
    terms.map(|term| term.swap_bytes()).collect()
}

/// A sum with its carries added back in, in `width` bits.
pub fn fold(sum: &Expr, width: usize) -> Expr {
    sum.slice(0, TERM_BITS).resize(width) + sum.above(TERM_BITS).resize(width)
}

/// From the sum of a received header's terms. Its carries would bring a right one to all ones.
pub fn is_wrong(sum: &Expr) -> Expr {
    sum.slice(0, TERM_BITS)
        .differs(!sum.above(TERM_BITS).resize(TERM_BITS))
}

/// The first three 32-bit words of a GID that holds an address.
pub const MAPPED_PREFIX: [usize; 3] = [0, 0, 0xffff];

/// An address as a GID.
pub fn mapped(address: &Expr) -> Expr {
    concat(
        [address.clone()]
            .into_iter()
            .chain(MAPPED_PREFIX.map(|word| lit(32, word)).into_iter().rev()),
    )
}
