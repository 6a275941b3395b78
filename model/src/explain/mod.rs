//! Why a packet has its verdict: the field, the value found and the value expected.

#![allow(missing_docs)]

mod damage;
mod lengths;
mod refusal;

pub use damage::damage;
pub use lengths::{bth_start, stated_payload_len, uncut_len};
pub use refusal::refusal;

use std::fmt::Display;

/// The usual form of a reason.
fn wrong(field: &str, found: impl Display, expected: impl Display) -> String {
    format!("{field} is {found}, expected {expected}")
}
