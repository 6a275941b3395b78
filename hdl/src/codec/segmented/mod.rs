//! The parser and the builder on a segmented bus, where a beat holds several packets.
//!
//! Both are one pipeline with a lane for each 128-bit segment. They read the same tables as the
//! plain cores, and sum the CRCs with the same generator.

mod bus;
mod checksum;
mod crc;
mod framing;
mod kinds;
mod lanes;
pub mod rx;
mod scan;
pub mod tx;

use crate::Config;

const SEGMENT_BYTES: usize = 16;
const SEGMENT_WORDS: usize = SEGMENT_BYTES / 4;
/// Bits of an empty count on the wire side.
const EMPTY_BITS: usize = SEGMENT_BYTES.ilog2() as usize;
/// Segments that share one set of header ports.
const PAIR: usize = 2;
/// Address bits of every queue. On UltraScale+, 32 entries take no more LUTs than 16.
const QUEUE_BITS: usize = 5;

fn segments(config: &Config) -> usize {
    config.width / (8 * SEGMENT_BYTES)
}
