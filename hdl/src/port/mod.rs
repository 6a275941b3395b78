//! The port: a parser and a builder with addressing, queue pairs, buffers and registers.

pub mod sizes;
