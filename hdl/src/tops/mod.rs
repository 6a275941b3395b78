//! Whole designs around the cores.

pub mod apps;
pub mod board;
mod console;
pub mod managed;
mod node;
pub mod selftest;
pub mod setup;
pub mod shells;
mod uart;
