//! Building blocks that know no protocol.

pub mod arbiter;
pub mod axi;
pub mod axis;
pub mod buffer;
pub mod choice;
pub mod compare;
pub mod crc;
pub mod crossing;
pub mod extent;
pub mod fifo;
pub mod lite;
pub mod queue;
pub mod ram;
pub mod realign;
pub mod registers;
pub mod share;
pub mod stage;
pub mod timed;
