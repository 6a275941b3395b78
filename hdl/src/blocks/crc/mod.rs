//! The two CRCs as matrices, worked out at generation time, and the logic that sums them.

mod matrix;
pub mod xor;

pub use matrix::Matrix;

use crate::blocks::timed::Timed;
use crate::rtl::{Expr, Module};

/// A CRC that starts from all ones, takes each byte low bit first and is sent inverted.
#[derive(Clone, Copy)]
pub struct Crc {
    pub name: &'static str,
    pub bits: usize,
    reflected: u128,
}

pub const ICRC: Crc = Crc {
    name: "icrc",
    bits: 32,
    reflected: 0xedb8_8320,
};
pub const VCRC: Crc = Crc {
    name: "vcrc",
    bits: 16,
    reflected: 0xd008,
};

/// `value` as a constant of `width` bits.
pub fn constant(width: usize, value: u128) -> Expr {
    Expr::from_bits((0..width).map(|i| value >> i & 1 == 1))
}

impl Crc {
    pub fn ones(self) -> u128 {
        (1 << self.bits) - 1
    }

    fn shift(self, state: u128) -> u128 {
        state >> 1 ^ if state & 1 == 1 { self.reflected } else { 0 }
    }

    /// What `bytes` zero bytes do to the register. A negative count undoes them.
    pub fn zeros(self, bytes: isize) -> Matrix {
        let forward = |bit: usize| {
            (0..8 * bytes.unsigned_abs()).fold(1u128 << bit, |state, _| self.shift(state))
        };
        let matrix = Matrix::from_fn(self.bits, self.bits, forward);
        if bytes < 0 { matrix.inverse() } else { matrix }
    }

    /// What `bytes` bytes of data add to the register.
    pub fn data(self, bytes: usize) -> Matrix {
        let mut state = 1;
        let mut matrix = Matrix::from_fn(self.bits, 8 * bytes, |_| {
            state = self.shift(state);
            state
        });
        matrix.columns.reverse();
        matrix
    }

    /// The register's lowest bit now, and after each of the following words of zeros.
    pub fn sequence(self, length: usize) -> Matrix {
        let word = self.zeros(4);
        Matrix::from_fn(length, self.bits, |bit| {
            let states = std::iter::successors(Some(1 << bit), |&state| Some(word.apply(state)));
            states
                .take(length)
                .enumerate()
                .fold(0, |bits, (i, state)| bits | (state & 1) << i)
        })
    }

    /// The register after a good packet, its CRC and then `zeros` zero bytes.
    pub fn residue(self, zeros: usize) -> u128 {
        self.zeros((self.bits / 8 + zeros) as isize)
            .apply(self.ones())
    }
}

/// Sums a CRC over whole beats, one in each cycle.
///
/// The register is kept in the basis in which a beat of zeros is one step of an LFSR, so the
/// only loop is one LUT deep. The change of basis is folded into the matrices around it.
pub struct Accumulator {
    crc: Crc,
    bytes: usize,
    sharing: xor::Sharing,
    /// From the accumulator's basis to the CRC's own.
    pub to_plain: Matrix,
    pub from_plain: Matrix,
}

impl Accumulator {
    /// Cycles from a beat to its sum.
    pub const LATENCY: usize = xor::LATENCY + 1;

    pub fn new(crc: Crc, bytes: usize) -> Self {
        let beat = crc.zeros(bytes as isize);
        let mut next = 1;
        let to_plain = Matrix::from_fn(crc.bits, crc.bits, |_| {
            let this = next;
            next = beat.apply(this);
            this
        });
        Self {
            crc,
            bytes,
            sharing: xor::Sharing::Usual,
            from_plain: to_plain.inverse(),
            to_plain,
        }
    }

    /// An accumulator for a CRC that has to be moved by whole words afterwards. Its register is a
    /// window on an LFSR's output, which a word of zeros slides by one bit.
    pub fn sliding(crc: Crc, bytes: usize, sharing: xor::Sharing) -> Self {
        let from_plain = crc.sequence(crc.bits);
        Self {
            crc,
            bytes,
            sharing,
            to_plain: from_plain.inverse(),
            from_plain,
        }
    }

    /// The register after each beat, [`Self::LATENCY`] cycles later. `matrix` says what `data`
    /// adds to the plain register, which returns to `start` after a beat with `last`.
    pub fn sum(
        &self,
        m: &Module,
        matrix: &Matrix,
        start: u128,
        data: &Timed,
        valid: &Timed,
        last: &Timed,
    ) -> Expr {
        let name = self.crc.name;

        let (stage, input) = (data.stage, &data.value);
        let added = xor::pipelined(m, name, &self.from_plain.after(matrix), input, self.sharing);
        let ends = valid.at(m, stage) & last.at(m, stage);
        let restart = m.delay_control(&format!("{name}_end"), ends, xor::LATENCY - 1);
        let restart = m.reg(&format!("{name}_restart"), restart | m.rst());
        let valid = valid.at(m, stage + xor::LATENCY);
        let step = self
            .from_plain
            .after(&self.crc.zeros(self.bytes as isize))
            .after(&self.to_plain);
        let state = m.later_reg(&format!("{name}_state"), self.crc.bits);
        let next = m.wire(&format!("{name}_next"), xor::plain(&step, &state) ^ added);
        let start = constant(self.crc.bits, self.from_plain.apply(start));
        m.next(&state, restart.mux(start, valid.mux(&next, &state)));
        m.reg(&format!("{name}_sum"), next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_value(crc: Crc) -> u128 {
        let text = b"123456789"
            .iter()
            .rev()
            .fold(0, |sum, &byte| sum << 8 | u128::from(byte));
        crc.zeros(9).apply(crc.ones()) ^ crc.data(9).apply(text) ^ crc.ones()
    }

    #[test]
    fn matrices_give_the_published_check_values() {
        assert_eq!(check_value(ICRC), 0xcbf4_3926);
        assert_eq!(check_value(VCRC), 0x0a3d);
        assert_eq!(ICRC.residue(0), 0xdebb_20e3);
    }

    #[test]
    fn zeros_can_be_undone() {
        assert_eq!(ICRC.zeros(-60).after(&ICRC.zeros(60)), ICRC.zeros(0));
    }
}
