//! XOR networks for matrices, with terms shared between rows.

use super::Matrix;
use crate::rtl::{Expr, Module, concat};

/// Inputs of one UltraScale+ LUT.
const LUT: usize = 6;
/// Inputs of a sum that takes two levels of LUT6s, or three of LUT4s with room to spare.
const WIDE: usize = 25;

/// Inputs among which terms are shared. Sharing across a whole wide beat saves more LUTs, but its
/// wires run everywhere, and an ECP5 then fails to route.
const WINDOW: usize = 128;
/// From this many inputs on, the windows are smaller, and the first register takes the inputs
/// rather than the terms. A long wire then has one end to reach, and the rest stay in their window.
pub const CROWDED: usize = 512;

/// How much a crowded matrix shares.
#[derive(Clone, Copy)]
pub enum Sharing {
    Usual,
    /// Windows half as large: a shorter path for more LUTs.
    Little,
}

/// A matrix as two layers: XORs of a few inputs, then for each row the terms that it sums.
pub struct Network {
    terms: Vec<Vec<usize>>,
    rows: Vec<Vec<usize>>,
}

impl Network {
    /// Covers the matrix greedily with blocks of ones. Each is up to `fan_in` inputs that several
    /// rows all need, so that one LUT serves them all.
    pub fn new(matrix: &Matrix, fan_in: usize) -> Self {
        let mut left = matrix.columns.clone();
        let mut network = Self {
            terms: Vec::new(),
            rows: vec![Vec::new(); matrix.rows],
        };
        while let Some((inputs, rows)) = best_block(&left, fan_in) {
            inputs.iter().for_each(|&input| left[input] &= !rows);
            network.add(inputs, rows);
        }
        for row in 0..matrix.rows {
            let rest: Vec<usize> = (0..left.len())
                .filter(|&input| left[input] >> row & 1 == 1)
                .collect();
            rest.chunks(fan_in)
                .for_each(|inputs| network.add(inputs.to_vec(), 1 << row));
        }
        network
    }

    fn add(&mut self, mut inputs: Vec<usize>, rows: u128) {
        inputs.sort_unstable();
        for (_, row) in self
            .rows
            .iter_mut()
            .enumerate()
            .filter(|(i, _)| rows >> i & 1 == 1)
        {
            row.push(self.terms.len());
        }
        self.terms.push(inputs);
    }

    fn terms(&self, input: &Expr) -> Expr {
        concat(self.terms.iter().map(|term| sum_of(input, term)))
    }
}

fn sum_of(vector: &Expr, indices: &[usize]) -> Expr {
    concat(indices.iter().map(|&i| vector.bit(i))).parity()
}

/// The block that saves most LUT inputs, of those grown from the fullest columns.
fn best_block(columns: &[u128], fan_in: usize) -> Option<(Vec<usize>, u128)> {
    const SEEDS: usize = 24;
    let mut live: Vec<usize> = (0..columns.len())
        .filter(|&i| columns[i].count_ones() > 1)
        .collect();
    live.sort_by_key(|&i| std::cmp::Reverse(columns[i].count_ones()));
    // A term costs a LUT however few inputs it has, and that LUT could have absorbed this many.
    let (mut best, mut best_saving) = (None, fan_in as u32 - 1);
    for &seed in live.iter().take(SEEDS) {
        let (mut inputs, mut rows) = (vec![seed], columns[seed]);
        while inputs.len() < fan_in {
            let Some(next) = most_in_common(columns, &live, &inputs, rows) else {
                break;
            };
            inputs.push(next);
            rows &= columns[next];
            let saving = (inputs.len() as u32 - 1) * rows.count_ones();
            if saving > best_saving {
                (best, best_saving) = (Some((inputs.clone(), rows)), saving);
            }
        }
    }
    best
}

/// The last of the `live` columns, other than those `taken`, that has most of `rows`. Build scripts
/// run this unoptimised, where iterator adaptors would take most of the generator's time.
fn most_in_common(columns: &[u128], live: &[usize], taken: &[usize], rows: u128) -> Option<usize> {
    let (mut best, mut most) = (None, 0);
    for &column in live {
        let common = (columns[column] & rows).count_ones();
        if common >= most && !taken.contains(&column) {
            (best, most) = (Some(column), common);
        }
    }
    best
}

/// `matrix * input` with nothing shared, for sparse matrices.
pub fn plain(matrix: &Matrix, input: &Expr) -> Expr {
    let row = |row: usize| {
        let inputs: Vec<usize> = (0..input.width())
            .filter(|&i| matrix.columns[i] >> row & 1 == 1)
            .collect();
        sum_of(input, &inputs)
    };
    concat((0..matrix.rows).map(row))
}

/// `matrix * input` in the same cycle, from a submodule called `name`. Terms of four inputs keep it
/// to three levels of LUT4s.
pub fn shared(m: &Module, name: &str, matrix: &Matrix, input: &Expr) -> Expr {
    let input = &m.wire(&format!("{name}_input"), input);
    let scope = m.nest_matrix(
        name,
        "A matrix over GF(2): each output is the XOR of some inputs.",
    );
    scope.latency(0);
    let network = Network::new(matrix, 4);
    let terms = m.wire(&format!("{name}_terms"), network.terms(input));
    m.wire(
        name,
        concat(network.rows.iter().map(|row| sum_of(&terms, row))),
    )
}

/// Cycles that [`pipelined`] takes.
pub const LATENCY: usize = 2;

/// `matrix * input`, [`LATENCY`] cycles later. The result is an XOR of a few registers in each
/// bit, for the caller to fold into its own next register.
pub fn pipelined(m: &Module, name: &str, matrix: &Matrix, input: &Expr, sharing: Sharing) -> Expr {
    let input = &m.wire(&format!("{name}_input"), input);
    let scope = m.nest_matrix(
        &format!("{name}_matrix"),
        "What some bits add to a CRC: each output is the XOR of some inputs.",
    );
    scope.latency(LATENCY);
    // A window takes the same bits of every word. Rotators move whole words, so the datapath then
    // falls into slices that a placer can keep apart.
    let is_crowded = input.width() >= CROWDED;
    let size = match (is_crowded, sharing) {
        (false, _) => WINDOW,
        (true, Sharing::Usual) => WINDOW / 2,
        // More windows would make the caller's sum of them the longer path.
        (true, Sharing::Little) => (WINDOW / 4).max(input.width() / 16),
    };
    let input = &if is_crowded {
        m.reg(&format!("{name}_near"), input)
    } else {
        input.clone()
    };
    let count = (input.width() / size).max(1);
    let mut groups = vec![Vec::new(); matrix.rows];
    for window in 0..count {
        let inputs: Vec<usize> = (0..input.width())
            .filter(|i| i % 32 * count / 32 == window)
            .collect();
        let network = Network::new(
            &Matrix::from_fn(matrix.rows, inputs.len(), |i| matrix.columns[inputs[i]]),
            LUT,
        );
        let (name, terms) = (
            format!("{name}_terms"),
            network.terms(&concat(inputs.iter().map(|&i| input.bit(i)))),
        );
        let terms = if is_crowded {
            m.wire(&name, terms)
        } else {
            m.reg(&name, terms)
        };
        for (groups, row) in groups.iter_mut().zip(&network.rows) {
            groups.extend(row.chunks(WIDE).map(|group| sum_of(&terms, group)));
        }
    }
    let sums = m.reg(&format!("{name}_sums"), concat(groups.iter().flatten()));
    let mut end = 0;
    let rows = groups.iter().map(|row| {
        end += row.len();
        sums.slice(end - row.len(), row.len()).parity()
    });
    m.wire(&format!("{name}_added"), concat(rows))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocks::crc::{ICRC, VCRC};

    #[test]
    fn a_network_computes_its_matrix_with_under_two_thirds_of_the_luts() {
        for crc in [ICRC, VCRC] {
            let matrix = crc.data(64);
            let network = Network::new(&matrix, LUT);
            let mut rebuilt = vec![0; matrix.columns.len()];
            for (row, terms) in network.rows.iter().enumerate() {
                terms
                    .iter()
                    .flat_map(|&term| &network.terms[term])
                    .for_each(|&input| rebuilt[input] ^= 1 << row);
            }
            assert_eq!(rebuilt, matrix.columns);

            let unshared = matrix
                .columns
                .iter()
                .map(|column| column.count_ones() as usize)
                .sum::<usize>()
                / (LUT - 1);
            let luts =
                network.terms.len() + network.rows.iter().map(Vec::len).sum::<usize>() / (LUT - 1);
            assert!(3 * luts < 2 * unshared, "{luts} LUTs against {unshared}");
        }
    }
}
