//! Whole designs around the cores.

pub mod selftest;
pub mod shells;
