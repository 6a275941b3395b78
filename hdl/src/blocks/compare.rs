//! Comparisons and priorities in shapes that map well to LUTs.

use crate::rtl::{Expr, any, bits_for, concat, lit, zeros};

/// What one LUT compares. A register after each keeps synthesis from packing them less well.
const COMPARE_BITS: usize = 3;

/// Terms that all hold if `a` equals `b`.
pub fn same_pieces(a: &Expr, b: &Expr) -> Expr {
    let pieces = a
        .chunks(COMPARE_BITS)
        .into_iter()
        .zip(b.chunks(COMPARE_BITS));
    concat(pieces.map(|(a, b)| a.equals(b)))
}

/// The value of the first case that holds, else zero, as a tree.
pub fn first_or_zero(width: usize, cases: &[(Expr, Expr)]) -> Expr {
    match cases {
        [] => zeros(width),
        [(holds, value)] => value.gate(holds),
        _ => {
            let (early, late) = cases.split_at(cases.len() / 2);
            any(early.iter().map(|(holds, _)| holds))
                .mux(first_or_zero(width, early), first_or_zero(width, late))
        }
    }
}

/// Zero if no flag is set.
pub fn index_of_first(flags: &[Expr]) -> Expr {
    let width = bits_for(flags.len().saturating_sub(1));
    let cases = flags
        .iter()
        .enumerate()
        .map(|(i, flag)| (flag.clone(), lit(width, i)));
    first_or_zero(width, &Vec::from_iter(cases))
}
