//! The port in simulation: its buses, its registers, and a scoreboard against its twin in the model.

mod board;
mod bypass;
mod dut;
mod entry;
mod fabric;
mod partner;
mod program;
mod receiver;
mod rig;
mod services;
mod signals;
mod traffic;

pub use board::Board;
pub use dut::{PortDut, limits, twin};
pub use entry::Write;
pub use partner::{Partner, Phy};
pub use program::{halt_qp, program, program_qp, program_region};
pub use receiver::Reading;
pub use rig::{Rig, Status};
pub use signals::{of_peer, peer_in, peer_of, request};
pub use traffic::PortTraffic;
