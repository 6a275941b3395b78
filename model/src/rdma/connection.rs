//! What a user tells the connection manager, and what it tells of a peer.

use std::fmt;
use std::ops::Deref;

use crate::address::QpNumber;
use crate::port::Peer;

/// A call to an rdma_cm port: the fields of `s_cm_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConnectRequest {
    /// A free RC QP, or a UD QP.
    pub qp: QpNumber,
    /// The peer's port. On a UD QP, 0 only looks the MAC address up.
    pub port: u16,
    /// The peer and the path, but for its QP. A MAC address of 0 is looked up.
    pub peer: Peer,
    /// What rdma_cm leaves to its user.
    pub private_data: [u8; 56],
}

impl ConnectRequest {
    /// One whose private data is zeros.
    pub fn new(qp: QpNumber, peer: Peer, port: u16) -> Self {
        Self {
            qp,
            port,
            peer,
            private_data: [0; _],
        }
    }
}

/// Why a connection was not made: a REJ's reason, or one of the engine's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reason(pub u16);

impl Reason {
    /// No answer came.
    pub const TIMEOUT: Self = Self(4);
    /// No MAC address was found.
    pub const UNREACHABLE: Self = Self(0x100);
    /// The command does not suit its QP.
    pub const WRONG_QP: Self = Self(0x101);

    /// That of a SIDR_REP with this status.
    pub fn of_sidr(status: u8) -> Self {
        Self(0x200 + u16::from(status))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            1 | 0x203 => "no QP is free",
            4 => "no answer came in time",
            8 | 0x201 => "nobody listens on that port",
            10 => "an earlier connection of that QP still stands",
            26 => "the MTU is too large",
            28 | 0x202 => "the application refused",
            0x100 => "no neighbour answered",
            0x101 => "the QP is missing, or not in a state for that command",
            other => return write!(f, "reason {other}"),
        })
    }
}

/// Up to 196 bytes from a peer's message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PrivateData {
    bytes: [u8; 196],
    length: usize,
}

impl PrivateData {
    /// As many of these as fit.
    pub fn new(data: &[u8]) -> Self {
        let mut own = Self::default();
        own.length = data.len().min(own.bytes.len());
        own.bytes[..own.length].copy_from_slice(&data[..own.length]);
        own
    }
}

impl Default for PrivateData {
    fn default() -> Self {
        Self {
            bytes: [0; _],
            length: 0,
        }
    }
}

impl Deref for PrivateData {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl fmt::Debug for PrivateData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", hex::encode(&**self))
    }
}
