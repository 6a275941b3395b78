//! The wire formats as data, and each of their rules as logic.
//!
//! A rule stands here once. The plain datapath, the segmented one and the port decide only in which
//! cycle and lane to apply it.

pub mod described;
pub mod fields;
pub mod framings;
pub mod grh;
pub mod header;
pub mod headers;
pub mod infiniband;
pub mod ipv4;
pub mod keywords;
pub mod layouts;
pub mod limits;
pub mod mtu;
pub mod neighbours;
pub mod omnipath;
pub mod opcodes;
pub mod reliable;
pub mod roce;
pub mod transport;
pub mod verdicts;
