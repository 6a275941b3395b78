//! The RDMA engine in simulation.

pub mod bench;
pub mod command;
pub mod conform;
mod device;
mod dut;
mod signals;

pub use device::{Device, Setup};
pub use dut::EngineDut;
