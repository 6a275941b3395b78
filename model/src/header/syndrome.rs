//! The meaning of the AETH's syndrome byte.

use std::fmt;
use std::time::Duration;

/// What an acknowledgement says.
///
/// ```
/// use ibforge_model::header::{Nak, Syndrome};
///
/// assert_eq!(Syndrome::from(0x60), Syndrome::Nak(Nak::PsnSequenceError));
/// assert_eq!(Syndrome::from(0x09).credits(), Some(24));
/// assert_eq!(Syndrome::from(0x20).to_string(), "RNR NAK, wait 655.36 ms");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Syndrome {
    /// Success, with a 5-bit credit code.
    Ack(u8),
    /// Receiver not ready, with a 5-bit timer code.
    RnrNak(u8),
    /// Failure.
    Nak(Nak),
    /// A byte with no defined meaning.
    Reserved(u8),
}

/// The cause of a negative acknowledgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nak {
    /// A packet was missed.
    PsnSequenceError = 0,
    /// The request is malformed or not supported.
    InvalidRequest = 1,
    /// The R_Key or the address range is not allowed.
    RemoteAccessError = 2,
    /// The responder failed.
    RemoteOperationalError = 3,
    /// A reliable datagram has a wrong Q_Key or domain.
    InvalidRdRequest = 4,
}

/// Credits and timers share the series 0, 1, 2, 3, 4, 6, 8, 12, 16, ...
fn series(code: u8) -> u32 {
    match code {
        0 | 1 => code.into(),
        _ => (2 + u32::from(code & 1)) << (code / 2 - 1),
    }
}

impl Syndrome {
    /// The receive credits of an ACK that states them.
    pub fn credits(self) -> Option<u32> {
        match self {
            Self::Ack(code @ 0..31) => Some(series(code)),
            _ => None,
        }
    }

    /// How long an RNR NAK asks the sender to wait.
    pub fn rnr_wait(self) -> Option<Duration> {
        let code = match self {
            Self::RnrNak(0) => 32,
            Self::RnrNak(code @ 1..32) => code,
            _ => return None,
        };
        Some(Duration::from_micros(10) * series(code))
    }
}

impl From<u8> for Syndrome {
    /// Ignores the reserved top bit.
    fn from(byte: u8) -> Self {
        match byte & 0x7F {
            code @ 0x00..0x20 => Self::Ack(code),
            code @ 0x20..0x40 => Self::RnrNak(code - 0x20),
            0x60 => Self::Nak(Nak::PsnSequenceError),
            0x61 => Self::Nak(Nak::InvalidRequest),
            0x62 => Self::Nak(Nak::RemoteAccessError),
            0x63 => Self::Nak(Nak::RemoteOperationalError),
            0x64 => Self::Nak(Nak::InvalidRdRequest),
            other => Self::Reserved(other),
        }
    }
}

impl From<Syndrome> for u8 {
    fn from(syndrome: Syndrome) -> Self {
        match syndrome {
            Syndrome::Ack(code) => code & 0x1F,
            Syndrome::RnrNak(code) => 0x20 | code & 0x1F,
            Syndrome::Nak(nak) => 0x60 | nak as u8,
            Syndrome::Reserved(byte) => byte,
        }
    }
}

impl fmt::Display for Nak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PsnSequenceError => "PSN sequence error",
            Self::InvalidRequest => "invalid request",
            Self::RemoteAccessError => "remote access error",
            Self::RemoteOperationalError => "remote operational error",
            Self::InvalidRdRequest => "invalid RD request",
        })
    }
}

impl fmt::Display for Syndrome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.credits(), self.rnr_wait()) {
            (_, Some(1), _) => f.write_str("ACK, 1 credit"),
            (_, Some(credits), _) => write!(f, "ACK, {credits} credits"),
            (_, _, Some(wait)) => write!(f, "RNR NAK, wait {} ms", wait.as_micros() as f64 / 1e3),
            (Self::Ack(_), ..) => f.write_str("ACK, no credit information"),
            (Self::Nak(nak), ..) => write!(f, "NAK, {nak}"),
            _ => f.write_str("reserved"),
        }
    }
}
