//! Building blocks that know no protocol.

pub mod arbiter;
pub mod axis;
pub mod buffer;
pub mod choice;
pub mod compare;
pub mod crc;
pub mod extent;
pub mod lite;
pub mod queue;
pub mod ram;
pub mod registers;
pub mod timed;
