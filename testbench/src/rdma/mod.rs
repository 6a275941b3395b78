//! The RDMA engine in simulation.

mod app;
pub mod bench;
pub mod command;
pub mod conform;
mod device;
mod dut;
mod signals;

pub use app::{AppDut, listen_for};
pub use device::{Device, Setup};
pub use dut::EngineDut;
