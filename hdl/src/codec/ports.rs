//! The ports that the parsers and the builders have on either bus.

use crate::blocks::axis::{Axis, Frames};
use crate::protocol::fields::Fields;
use crate::protocol::layouts::Layouts;
use crate::rtl::{Expr, bundle, zeros};

/// The width of `m_payload_len` and `s_payload_len`.
pub const LENGTH_BITS: usize = 16;

bundle! {
    /// What a parser knows when a packet ends.
    pub struct Judgement {
        pub verdict: Expr,
        /// The ICRC, first byte in bits 7:0.
        pub icrc: Option<Expr>,
        /// The ICRC is right, if the packet has one.
        pub icrc_ok: Option<Expr>,
        /// The VCRC is right.
        pub vcrc_ok: Option<Expr>,
    }
}

bundle! {
    /// What a parser knows when a payload starts.
    pub struct Parsed {
        /// Payload bytes, by the packet's length field.
        pub payload_len: Expr,
        /// 0 for 9B, 1 for 16B.
        pub format: Option<Expr>,
        /// LRH: service channel, bit 4.
        pub lrh_sc4: Option<Expr>,
        /// The packet's s_sideband.
        pub sideband: Option<Expr>,
        pub fields: Fields as "",
    }
}

bundle! {
    /// What a builder is told when a payload starts.
    pub struct Order {
        /// Payload bytes.
        pub payload_len: Expr,
        pub fields: Fields as "",
    }
}

impl Order {
    pub fn zeros(layouts: &Layouts) -> Self {
        Self {
            payload_len: zeros(LENGTH_BITS),
            fields: Fields::to_send(layouts),
        }
    }
}

bundle! {
    /// The ports of a parser on a plain bus.
    pub struct ParserPins {
        pub input: Frames,
        pub output: Axis,
        pub bypass: Option<Frames>,
        pub judgement: Judgement,
        pub parsed: Parsed,
    }
}

bundle! {
    /// The ports of a builder on a plain bus.
    pub struct BuilderPins {
        pub input: Axis,
        pub order: Order,
        pub sideband: Option<Expr>,
        pub bypass: Option<Frames>,
        pub output: Frames,
    }
}

/// The description of a port, after words that say when it is valid.
pub fn when(valid: &str, description: &str) -> String {
    let (first, rest) = description.split_at(1);
    match rest.starts_with(char::is_uppercase) {
        true => format!("{valid}, {description}"),
        false => format!("{valid}: {}{rest}", first.to_lowercase()),
    }
}
