//! Addresses, keys and the other small types of a fabric.
//!
//! Each wraps the number that a header holds. `FromStr` takes the spellings of ibstat, Wireshark and
//! iPXE, `Display` gives the commonest one, and `describe` says in words what a value means.
//!
//! ```
//! use ibforge_model::address::{Gid, Guid, PKey, Scope, Style};
//!
//! let guid: Guid = "0x0002c9020024f636".parse()?;
//! let gid = Gid::new(Gid::DEFAULT_PREFIX, guid);
//! assert_eq!(gid.to_string(), "fe80::2:c902:24:f636");
//! assert_eq!(gid.spell(Style::Ipxe), "fe800000:00000000:0002c902:0024f636");
//!
//! let broadcast = Gid::ipoib([255, 255, 255, 255].into(), PKey::DEFAULT, Scope::Link);
//! assert_eq!(broadcast, "ff12:401b:ffff::ffff:ffff".parse()?);
//! # Ok::<(), ibforge_model::Error>(())
//! ```

mod gid;
mod key;
mod lid;
mod omnipath;
mod path;
mod queue;
mod service;

pub use gid::{Gid, Guid, JoinState, Scope, Style};
pub use key::{PKey, QKey};
pub use lid::{Lid, LidKind};
pub use omnipath::OpaLid;
pub use path::{Mtu, Timeout};
pub use queue::{EeNumber, Psn, QpNumber};
pub use service::{ServiceGroup, ServiceId};

use crate::Error;

/// Digits with no sign, which `from_str_radix` would let through.
pub(crate) fn digits(text: &str, radix: u32) -> Option<u128> {
    u128::from_str_radix(text, radix)
        .ok()
        .filter(|_| !text.starts_with('+'))
}

/// A decimal or `0x` number. Leading zeros suggest hex without its prefix, and are refused.
pub(crate) fn number(text: &str) -> Option<u128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => digits(hex, 16),
        None => digits(text, 10).filter(|_| text == "0" || !text.starts_with('0')),
    }
}

/// `bytes` bytes of hex, in two or more equal groups between colons or dashes.
pub(crate) fn grouped(text: &str, bytes: usize) -> Option<u128> {
    let groups: Vec<&str> = text.split([':', '-']).collect();
    let equal = |group: &&str| group.len() * groups.len() == 2 * bytes;
    digits(&groups.concat(), 16).filter(|_| groups.len() > 1 && groups.iter().all(equal))
}

fn not_a(kind: &str, text: &str, expected: &str) -> Error {
    Error::new(kind, format!("{text:?} is not {expected}"))
}

/// `Display` and `FromStr` for a wrapped number of `$bits` bits.
macro_rules! number_text {
    ($type:ident, $kind:literal, $bits:literal, $format:literal) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!($format, self.0))
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let value = super::number(text.trim()).filter(|value| value >> $bits == 0);
                let expected =
                    concat!("a number of at most ", $bits, " bits, in decimal or 0x hex");
                value
                    .map(|value| Self(value as _))
                    .ok_or_else(|| super::not_a($kind, text, expected))
            }
        }
    };
}

use number_text;
