//! Wide multiplexers whose selects are worked out a cycle ahead.

use std::collections::VecDeque;

use crate::netlist::{Expr, Module, any, bits_for, lit, one_hot, select};

/// The inputs of a multiplexer in one LUT6, and in two with the slice's own multiplexer behind them.
const LUT: usize = 4;
const SLICE: usize = 8;

/// A tree of multiplexers. Each has a select of its own, so that each is one LUT for a bit.
pub struct Choice {
    /// For each multiplexer, its select and its number of inputs.
    nodes: Vec<(Expr, usize)>,
}

impl Choice {
    /// At most one of the `conditions` may hold. If none does, any option is picked.
    pub fn new(m: &Module, name: &str, conditions: impl IntoIterator<Item = Expr>) -> Self {
        let mut inputs: VecDeque<Expr> = conditions.into_iter().collect();
        let mut nodes = Vec::new();
        while inputs.len() > 1 {
            let count = if inputs.len() >= SLICE {
                SLICE
            } else {
                inputs.len().min(LUT)
            };
            let taken: Vec<Expr> = inputs.drain(..count).collect();
            let bits = bits_for(count - 1);
            let cases = taken
                .iter()
                .enumerate()
                .map(|(i, when)| (when.clone(), lit(bits, i)));
            nodes.push((m.reg(name, one_hot(bits, cases)), count));
            inputs.push_back(any(taken));
        }
        Self { nodes }
    }

    /// The option whose condition held in the cycle before.
    pub fn pick(&self, options: impl IntoIterator<Item = Expr>) -> Expr {
        let mut inputs: VecDeque<Expr> = options.into_iter().collect();
        for (index, count) in &self.nodes {
            let taken: Vec<Expr> = inputs.drain(..count).collect();
            inputs.push_back(select(index, &taken));
        }
        assert_eq!(inputs.len(), 1, "one option for each condition");
        inputs.remove(0).expect("just counted")
    }

    /// The LUTs for each bit of a choice among this many.
    pub fn luts(options: usize) -> usize {
        match options {
            0 | 1 => 0,
            2..=LUT => 1,
            SLICE.. => 2 + Self::luts(options + 1 - SLICE),
            _ => 2,
        }
    }
}
