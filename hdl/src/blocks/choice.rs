//! Wide multiplexers whose selects are worked out a cycle ahead.

use std::collections::VecDeque;

use crate::rtl::{Expr, Module, bits_for, concat, lit, one_hot, select};

/// The inputs of a multiplexer in one LUT6.
const LUT: usize = 4;

/// A tree of multiplexers. Each has a select of its own, so that each is one LUT for a bit.
pub struct Choice {
    selects: Expr,
}

/// Joins `options` up to four at a time. The first goes into the root, so that zeros select it.
fn tree<T>(options: impl IntoIterator<Item = T>, mut join: impl FnMut(Vec<T>) -> T) -> T {
    let mut rest: VecDeque<T> = options.into_iter().collect();
    let first = rest.pop_front().expect("an option");
    while rest.len() >= LUT {
        let joined = join(rest.drain(..LUT).collect());
        rest.push_back(joined);
    }
    match rest.len() {
        0 => first,
        _ => join([first].into_iter().chain(rest).collect()),
    }
}

impl Choice {
    /// At most one of the `conditions` may hold. If none does, the first option is picked.
    pub fn new(m: &Module, name: &str, conditions: impl IntoIterator<Item = Expr>) -> Self {
        let conditions: Vec<Expr> = conditions.into_iter().collect();
        let count = conditions.len();
        let cases = conditions.into_iter().enumerate();
        let cases = cases.map(|(option, when)| (when, Self::code(count, option)));
        Self::coded(m, name, one_hot(Self::code(count, 0).width(), cases))
    }

    /// A choice by a [`Choice::code`].
    pub fn coded(m: &Module, name: &str, code: Expr) -> Self {
        Self {
            selects: m.reg(name, code),
        }
    }

    /// The selects for one option of `count`.
    pub fn code(count: usize, option: usize) -> Expr {
        let mut selects = Vec::new();
        tree((0..count).map(|other| other == option), |inputs| {
            let index = inputs.iter().position(|&is_chosen| is_chosen);
            selects.push(lit(bits_for(inputs.len() - 1), index.unwrap_or(0)));
            index.is_some()
        });
        concat(selects)
    }

    /// The option that was chosen in the cycle before.
    pub fn pick(&self, options: impl IntoIterator<Item = Expr>) -> Expr {
        let mut end = 0;
        tree(options, |inputs| {
            let bits = bits_for(inputs.len() - 1);
            end += bits;
            select(&self.selects.slice(end - bits, bits), &inputs)
        })
    }

    /// The LUTs for each bit of a choice among this many.
    pub fn luts(options: usize) -> usize {
        (options - 1).div_ceil(LUT - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_picks_its_option() {
        for count in 1..=20 {
            for option in 0..count {
                let selects = Choice::code(count, option);
                assert_eq!(selects.is_all(false), option == 0);
                let picked = Choice { selects }.pick((0..count).map(|other| lit(5, other)));
                assert_eq!(picked, lit(5, option), "of {count}");
            }
        }
    }
}
