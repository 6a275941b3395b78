//! Building blocks that know no protocol.

pub mod axis;
pub mod choice;
pub mod crc;
pub mod extent;
pub mod queue;
pub mod timed;
