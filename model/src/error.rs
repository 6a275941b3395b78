//! The error of everything that makes or changes a packet.

/// Why a packet cannot be built, or a field cannot be set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
#[non_exhaustive]
pub struct Error {
    /// What is at fault, as a record spells it: `bth.psn`, `deth`, `payload`.
    pub field: String,
    /// What is wrong with it.
    pub reason: String,
}

impl Error {
    pub(crate) fn new(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            reason: reason.into(),
        }
    }
}
