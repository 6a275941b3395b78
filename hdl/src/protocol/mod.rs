//! The wire formats as data. The parsers, the builders and the port lists all follow from these.

pub mod framings;
pub mod headers;
pub mod layouts;
pub mod limits;
pub mod opcodes;
pub mod verdicts;
