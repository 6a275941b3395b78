//! The parsers and the builders.

mod icrc_mask;
pub mod plain;
pub mod segmented;
mod slots;
mod tap;

/// The width of `m_payload_len` and `s_payload_len`.
pub const LENGTH_BITS: usize = 16;
