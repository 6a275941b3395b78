//! Linear maps over GF(2) with up to 128 outputs.

/// A matrix, held as the image of each input bit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub rows: usize,
    pub columns: Vec<u128>,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, column: impl FnMut(usize) -> u128) -> Self {
        Self {
            rows,
            columns: (0..columns).map(column).collect(),
        }
    }

    pub fn apply(&self, input: u128) -> u128 {
        let picked = self
            .columns
            .iter()
            .enumerate()
            .filter(|&(i, _)| input >> i & 1 == 1);
        picked.fold(0, |sum, (_, column)| sum ^ column)
    }

    /// The map that applies `first`, then this one.
    pub fn after(&self, first: &Self) -> Self {
        Self::from_fn(self.rows, first.columns.len(), |i| {
            self.apply(first.columns[i])
        })
    }

    /// Panics unless the matrix is square and regular.
    pub fn inverse(&self) -> Self {
        let mut pairs: Vec<(u128, u128)> = self
            .columns
            .iter()
            .enumerate()
            .map(|(i, &image)| (image, 1 << i))
            .collect();
        for bit in 0..self.rows {
            let pivot = (bit..self.rows)
                .find(|&i| pairs[i].0 >> bit & 1 == 1)
                .expect("a regular matrix");
            pairs.swap(bit, pivot);
            let (image, source) = pairs[bit];
            for (i, pair) in pairs.iter_mut().enumerate() {
                if i != bit && pair.0 >> bit & 1 == 1 {
                    *pair = (pair.0 ^ image, pair.1 ^ source);
                }
            }
        }
        Self::from_fn(self.rows, self.rows, |i| pairs[i].1)
    }

    /// Both maps of one input, with this one's outputs in the low bits.
    pub fn stack(&self, high: &Self) -> Self {
        Self::from_fn(self.rows + high.rows, self.columns.len(), |i| {
            self.columns[i] | high.columns[i] << self.rows
        })
    }

    /// The sum of two maps, with this one's inputs in the low bits.
    pub fn beside(&self, high: &Self) -> Self {
        Self {
            rows: self.rows,
            columns: [self.columns.as_slice(), &high.columns].concat(),
        }
    }
}
