//! Wide multiplexers whose selects are worked out a cycle ahead.

use std::collections::VecDeque;

use crate::lists::push_new;
use crate::rtl::{Expr, Module, any, bits_for, concat, lit, one_hot, select};

/// The inputs of a multiplexer in one LUT6.
const LUT: usize = 4;

/// Bits that [`overlay`] multiplexes together.
const CHUNK: usize = 16;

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
        Self::coded(m, name, Self::encode(conditions))
    }

    fn encode(conditions: impl IntoIterator<Item = Expr>) -> Expr {
        let conditions: Vec<Expr> = conditions.into_iter().collect();
        let count = conditions.len();
        let cases = conditions.into_iter().enumerate();
        let cases = cases.map(|(option, when)| (when, Self::code(count, option)));
        one_hot(Self::code(count, 0).width(), cases)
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

/// The option whose condition held when `register` was last loaded, and anything past its end.
pub fn overlay(
    m: &Module,
    name: &str,
    register: impl Fn(&str, Expr) -> Expr,
    cases: impl IntoIterator<Item = (Expr, Expr)>,
) -> Expr {
    let cases = cases.into_iter();
    let cases = Vec::from_iter(cases.map(|(when, option)| (when, option.chunks(CHUNK))));
    let chunk = |at: usize| {
        let (mut distinct, mut users) = (Vec::new(), Vec::new());
        for (when, option) in &cases {
            users.extend(option.get(at).map(|it| (push_new(&mut distinct, it), when)));
        }
        let uses = |which: usize| {
            let own = users.iter().filter(|(used, _)| *used == which);
            any(own.map(|(_, when)| *when))
        };
        let code = Choice::encode((0..distinct.len()).map(uses));
        let selects = register(&format!("{name}_from"), code);
        let choice = Choice { selects };
        m.wire(
            &format!("{name}_byte{}", at * CHUNK / 8),
            choice.pick(distinct.into_iter().cloned()),
        )
    };
    let longest = cases.iter().map(|(_, option)| option.len()).max();
    concat((0..longest.unwrap_or(0)).map(chunk))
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
