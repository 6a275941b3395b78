//! A memory behind an AXI4 slave port, for a master that has no IDs and moves whole beats.
//!
//! It is as unhelpful as the protocol allows: a read takes its bytes when its address is accepted,
//! and a write changes nothing until it is answered. So a master that lets a read overtake a
//! write gets stale data.

mod burst;
mod contents;
mod faults;
mod reads;
mod setup;
mod slave;
mod store;
mod writes;

pub use contents::{Access, Contents};
pub use faults::{Fault, Faults, Response};
pub use setup::{Order, Setup};
pub use slave::Memory;
pub use store::Store;
