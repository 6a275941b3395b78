//! Whole designs around the cores.

pub mod apps;
pub mod managed;
pub mod selftest;
pub mod setup;
pub mod shells;
