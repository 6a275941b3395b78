//! The builder's input.

use super::input::Beat;
use crate::codec::segmented::kinds::Kinds;
use crate::codec::segmented::lanes::Pipe;

/// The input, with its framing worked out.
pub struct Segments<'a> {
    pub p: &'a Pipe<'a>,
    pub kinds: &'a Kinds,
    pub beat: Beat,
}
