//! The sizes of a segmented bus.

use crate::config::Config;

pub const SEGMENT_BYTES: usize = 16;
pub const SEGMENT_WORDS: usize = SEGMENT_BYTES / 4;
/// Bits of an empty count on the wire side.
pub const EMPTY_BITS: usize = SEGMENT_BYTES.ilog2() as usize;
/// Segments that share one set of header ports.
pub const PAIR: usize = 2;
/// Address bits of every queue. On UltraScale+, 32 entries take no more LUTs than 16.
pub const QUEUE_BITS: usize = 5;

pub fn segments(config: &Config) -> usize {
    config.width / (8 * SEGMENT_BYTES)
}
