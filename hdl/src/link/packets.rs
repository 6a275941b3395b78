//! What the link layer reads and writes of a packet: its LRH, or all of a flow-control packet.

use crate::blocks::crc::{VCRC, constant, xor};
use crate::protocol::headers::LRH;
use crate::rtl::{Expr, bundle, concat};

pub const FLOW_CONTROL_BYTES: usize = 6;
/// Counts of blocks wrap at this width.
pub const CREDIT_BITS: usize = 12;
pub const BLOCK_BYTES: usize = 64;

bundle! {
    pub struct Lrh {
        pub vl: Expr,
        /// PktLen.
        pub words: Expr,
    }
}

impl Lrh {
    /// From a packet's first beat.
    pub fn of(data: &Expr) -> Self {
        Self {
            vl: data.slice(4, LRH.vl.width()),
            words: data.slice(32, 16).swap_bytes().resize(LRH.pkt_len.width()),
        }
    }
}

/// The blocks of a packet, less one: the VCRC takes it past its last whole word.
pub fn more_blocks(words: &Expr) -> Expr {
    words.above((BLOCK_BYTES / 4).ilog2() as usize)
}

/// A bit for each of `lanes` data VLs.
pub fn lanes_of(vl: &Expr, lanes: usize) -> Expr {
    concat((0..lanes).map(|lane| vl.is(lane)))
}

bundle! {
    pub struct FlowControl {
        pub fccl: Expr,
        pub vl: Expr,
        pub fctbs: Expr,
        pub op: Expr,
    }
}

impl FlowControl {
    pub fn of(data: &Expr) -> Self {
        let word = data.resize(32).swap_bytes();
        Self {
            fccl: word.slice(0, CREDIT_BITS),
            vl: word.slice(12, 4),
            fctbs: word.slice(16, CREDIT_BITS),
            op: word.slice(28, 4),
        }
    }

    /// Its first four bytes, in the order of the wire.
    pub fn body(&self) -> Expr {
        concat([&self.fccl, &self.vl, &self.fctbs, &self.op]).swap_bytes()
    }
}

/// The two bytes that follow `body`.
pub fn lpcrc(body: &Expr) -> Expr {
    let of_zeros = VCRC.zeros(4).apply(VCRC.ones()) ^ VCRC.ones();
    xor::plain(&VCRC.data(4), body) ^ constant(VCRC.bits, of_zeros)
}
