//! The register writes that give one entry of a block its values.

use ibforge_hdl::registers::RegisterMap;
use ibforge_sim::bench::Fields;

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
