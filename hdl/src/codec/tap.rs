//! The two ways to find a header byte.

use crate::protocol::header::Header;
use crate::protocol::layouts::{Layout, Layouts};

/// Where a header byte lies.
///
/// An operation's own headers move with the outer headers and the transport's prefix, but keep
/// their distance to the payload. Going through the payload's rotator spares them a wide multiplexer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tap {
    /// This many bytes from the packet's start.
    Start(usize),
    /// This many bytes before the payload.
    Payload(usize),
}

impl Tap {
    /// For each way to find this byte of a header, its tap in each layout.
    pub fn choices(layouts: &Layouts, header: &Header, byte: usize) -> Vec<Vec<Option<Tap>>> {
        let taps = |tap: fn(&Layout, usize) -> Tap| {
            layouts
                .all
                .iter()
                .map(|layout| Some(tap(layout, layout.offset(header)? + byte)))
                .collect()
        };
        let mut choices = vec![taps(|_, offset| Tap::Start(offset))];
        if layouts.is_extended(header) {
            choices.push(taps(|layout, offset| Tap::Payload(layout.bytes() - offset)));
        }
        choices
    }

    /// Its lane in a beat of `bytes`, as on the wire or as aligned to the payload.
    pub fn lane(self, bytes: usize) -> usize {
        match self {
            Self::Start(offset) => offset % bytes,
            Self::Payload(distance) => distance.next_multiple_of(bytes) - distance,
        }
    }

    /// Equal for taps that are the same wires in different beats.
    pub fn wiring(self, bytes: usize) -> (bool, usize) {
        (matches!(self, Self::Payload(_)), self.lane(bytes))
    }
}
