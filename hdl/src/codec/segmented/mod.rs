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
mod sizes;
pub mod tx;
