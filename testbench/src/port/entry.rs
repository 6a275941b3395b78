//! The register writes that give one entry of a block its values.

use ibforge_hdl::registers::RegisterMap;
use ibforge_sim::bench::{Fields, fields};

use crate::Error;

/// An address and a word.
pub type Write = (u32, u32);

pub fn entry(
    map: &RegisterMap,
    block: &str,
    index: usize,
    values: &Fields,
) -> Result<Vec<Write>, Error> {
    let found = map
        .block(block)
        .filter(|found| index < found.entries.unwrap_or(1));
    let found =
        found.ok_or_else(|| Error::Input(format!("the port has no {block} entry {index}")))?;
    found
        .writes(index, |name| values.get(name).copied())
        .map_err(Error::Input)
}

/// The index and the value of each word of some text in the registers.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = (usize, Fields)> {
    let word = |bytes: &[u8]| {
        let value = (0..4).fold(0, |high, i| {
            high << 8 | u128::from(*bytes.get(i).unwrap_or(&0))
        });
        fields([("word", value)])
    };
    bytes.chunks(4).map(word).enumerate()
}
