//! What a core claims to do, which is all that the suite may hold it to.

use std::collections::BTreeMap;

use ibforge_model::Opcode;
use serde::{Deserialize, Serialize};

/// The faults of a request that a builder may check, as [`Expected::Spoiled`] names them.
///
/// [`Expected::Spoiled`]: crate::case::Expected::Spoiled
pub const BUILDER_CHECKS: [&str; 4] = ["payload_len", "tkeep", "size", "headers"];
/// That a spoiled packet also has a wrong CRC.
pub const SPOILED_CRC: &str = "spoiled_crc";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Parser,
    Builder,
}

/// What becomes of a packet that fails a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Flagged,
    Dropped,
    /// The core leaves the check out, so it is sent no such packet.
    Unchecked,
}

/// An input beside the stream that the core does not have in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Fixed(u128),
    /// It has this many of the low bits.
    Narrow(usize),
}

#[derive(Clone, Debug)]
pub struct Claims {
    pub role: Role,
    pub line_rate: bool,
    pub combinational: bool,
    /// Its output has a `tready`.
    pub backpressure: bool,
    pub bypass: bool,
    pub empty_payloads: bool,
    pub empty_last_beat: bool,
    pub max_payload: Option<usize>,
    /// Those of its transports that it does not know.
    pub lacking_opcodes: Vec<Opcode>,
    /// By verdict or by builder's check, where that is not [`Treatment::Flagged`].
    pub treatments: BTreeMap<&'static str, Treatment>,
    /// It has `m_verdict`, and not just an error bit.
    pub has_verdict: bool,
    /// By field.
    pub inputs: BTreeMap<String, Input>,
    /// It is a builder that is not told the length.
    pub counts_payload: bool,
    /// The low bits that it shows of each field.
    pub outputs: BTreeMap<String, usize>,
    /// Its own name for each of our ports.
    pub names: BTreeMap<String, String>,
    /// The tests that cannot run, without their core's name.
    pub skipped: Vec<&'static str>,
    /// Those of them that the description names.
    pub declined: Vec<&'static str>,
    pub unchecked: Vec<Unchecked>,
}

/// Some things that a run does not check, for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unchecked {
    pub why: String,
    pub what: Vec<String>,
}

impl Claims {
    pub fn treatment(&self, check: &str) -> Treatment {
        *self.treatments.get(check).unwrap_or(&Treatment::Flagged)
    }

    pub fn checks(&self, check: &str) -> bool {
        self.treatment(check) != Treatment::Unchecked
    }
}

impl Unchecked {
    /// None if there is nothing in it.
    pub fn new(why: &str, what: impl IntoIterator<Item = impl ToString>) -> Option<Self> {
        let what = Vec::from_iter(what.into_iter().map(|it| it.to_string()));
        (!what.is_empty()).then(|| Self {
            why: why.into(),
            what,
        })
    }
}

impl std::fmt::Display for Unchecked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.why, self.what.join(", "))
    }
}

/// Ones in the low `bits`.
pub fn mask(bits: usize) -> u128 {
    u128::MAX
        .checked_shr(128 - bits.min(128) as u32)
        .unwrap_or(0)
}
