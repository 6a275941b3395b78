//! Random choices.

use ibforge_sim::Noise;

pub trait Dice {
    fn one_in(&mut self, chances: u64) -> bool;
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T;
    fn bytes(&mut self, len: usize) -> Vec<u8>;
    /// A message's length: mostly short, and often next to a multiple of the MTU.
    fn length(&mut self, mtu: u32) -> u32;
}

impl Dice for Noise {
    fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.fill(&mut bytes);
        bytes
    }

    fn length(&mut self, mtu: u32) -> u32 {
        let mtu = u64::from(mtu);
        let length = match self.below(20) {
            0 => 0,
            1..4 => self.below(9),
            4..12 => self.below(200),
            12..16 => mtu * (1 + self.below(3)) + self.below(3) - 1,
            _ => self.below(4 * mtu),
        };
        length as u32
    }
}
