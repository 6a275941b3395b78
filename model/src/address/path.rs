//! Properties of a path that travel as codes: its MTU and its timeout.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::{not_a, number, number_text};
use crate::Error;

/// The largest payload of a packet. It prints and parses as a number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mtu(u8);

/// By code, from 1.
const MTU_BYTES: [usize; 7] = [256, 512, 1024, 2048, 4096, 8192, 10_240];

impl Mtu {
    /// The largest on InfiniBand and RoCE. The two above it are Omni-Path's.
    pub const MAX_INFINIBAND: Self = Self(5);

    /// The MTU with this code: 1 for 256 bytes, up to 7 for 10,240.
    pub fn from_code(code: u8) -> Option<Self> {
        (1..=MTU_BYTES.len())
            .contains(&code.into())
            .then_some(Self(code))
    }

    /// The MTU of exactly this many bytes.
    pub fn from_bytes(bytes: usize) -> Option<Self> {
        MTU_BYTES
            .iter()
            .position(|&size| size == bytes)
            .map(|index| Self(index as u8 + 1))
    }

    /// Its code.
    pub fn code(self) -> u8 {
        self.0
    }

    /// Its size.
    pub fn bytes(self) -> usize {
        MTU_BYTES[usize::from(self.0) - 1]
    }

    /// The packets that a message of `len` bytes takes. An empty message takes one.
    pub fn packets(self, len: u64) -> u64 {
        len.div_ceil(self.bytes() as u64).max(1)
    }
}

impl fmt::Display for Mtu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes().fmt(f)
    }
}

impl FromStr for Mtu {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mtu = number(text.trim()).and_then(|bytes| Self::from_bytes(bytes.try_into().ok()?));
        mtu.ok_or_else(|| {
            not_a(
                "MTU",
                text,
                "one of 256, 512, 1024, 2048, 4096, 8192 and 10240",
            )
        })
    }
}

/// A time of 4.096 microseconds times a power of two, held as the 6-bit exponent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timeout(pub u8);

number_text!(Timeout, "timeout", 6, "{}");

impl Timeout {
    const MAX_EXPONENT: u8 = 0x3F;

    /// The time.
    pub fn duration(self) -> Duration {
        let nanos = 4096u128 << (self.0 & Self::MAX_EXPONENT);
        Duration::new(
            (nanos / 1_000_000_000) as u64,
            (nanos % 1_000_000_000) as u32,
        )
    }

    /// The shortest timeout that is no less than `duration`.
    pub fn at_least(duration: Duration) -> Option<Self> {
        (0..=Self::MAX_EXPONENT)
            .map(Self)
            .find(|timeout| timeout.duration() >= duration)
    }
}
