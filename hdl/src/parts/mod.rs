//! Stages that the parser and the builder share.

pub mod axis;
pub mod extent;
pub mod icrc_mask;
pub mod queue;
pub mod shifts;
pub mod timed;

/// The width of `m_payload_len` and `s_payload_len`.
pub const LENGTH_BITS: usize = 16;
