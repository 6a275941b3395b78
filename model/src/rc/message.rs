//! How packets make up messages: their order and their sizes.

use super::{Event, Rule, Seen, Verb};
use crate::Operation;
use crate::address::Mtu;

const LONGEST_MESSAGE: u32 = 1 << 31;

/// The message that the requester is in the middle of.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Message {
    /// The packet before was not seen.
    #[default]
    Unknown,
    None,
    /// With the bytes that a Write's RETH has left, if that was seen.
    Open(Verb, Option<i64>),
}

impl Message {
    /// Takes the request with the next PSN.
    pub fn advance(&mut self, seen: &Seen, verb: Verb, out: &mut Vec<Event>) {
        let mut breach = |rule, what| out.push(Event::breach(rule, seen.index, what));
        let name = seen.operation.name();
        let mut left = None;
        match (*self, seen.starts()) {
            (Self::Open(open, rest), false) if open == verb => left = rest,
            (Self::Open(open, _), _) => {
                let what = format!("{name} comes before the Last of a {}", open.name());
                breach(Rule::OpcodeSequence, what);
            }
            (Self::None, false) => breach(Rule::OpcodeSequence, format!("{name} has no First")),
            _ => {}
        }
        match seen.target {
            Some(target) if target.len > LONGEST_MESSAGE && verb != Verb::Flush => {
                breach(
                    Rule::DmaLength,
                    format!("the DMA length is {}, over 2^31", target.len),
                );
            }
            Some(target) if matches!(verb, Verb::Write | Verb::AtomicWrite) => {
                left = Some(target.len.into());
            }
            _ => {}
        }
        let len = i64::from(seen.len);
        if let Some(left) = left.take_if(|left| {
            if seen.ends() {
                *left != len
            } else {
                *left <= len
            }
        }) {
            breach(
                Rule::DmaLength,
                format!("{name} has {len} bytes, and the DMA length leaves {left}"),
            );
        }
        *self = match seen.ends() {
            _ if seen.is_damaged => Self::Unknown,
            true => Self::None,
            false => Self::Open(verb, left.map(|left| left - len)),
        };
    }
}

/// The path MTU, as far as it is known.
#[derive(Clone, Copy)]
pub(super) struct PathMtu {
    pub known: Option<Mtu>,
    /// It was agreed, and not taken from a First or a Middle.
    pub is_agreed: bool,
    pub largest: Mtu,
}

impl PathMtu {
    /// Checks the size of any packet, and learns from it.
    pub fn examine(&mut self, seen: &Seen, out: &mut Vec<Event>) {
        let len = seen.len as usize;
        let shown = Mtu::from_bytes(len).filter(|_| !seen.ends() && !seen.is_damaged);
        let mtu = self.known.or(shown);
        let (least, most) = seen
            .operation
            .payload_lens(mtu.unwrap_or(self.largest).bytes());
        if !(least..=most).contains(&len) {
            let expected = match mtu {
                None if !seen.ends() => "one MTU".into(),
                _ if least == most => least.to_string(),
                _ => format!("{least} to {most}"),
            };
            let what = format!(
                "{} has {len} bytes, expected {expected}",
                seen.operation.name()
            );
            out.push(Event::breach(Rule::PayloadSize, seen.index, what));
        }
        // A packet that is too short should not put all later ones in the wrong.
        if !self.is_agreed {
            self.known = self.known.max(shown);
        }
    }

    /// The numbers of PSNs that a request may take, from the fewest up.
    pub fn spans(self, operation: Operation, len: Option<u32>) -> impl Iterator<Item = i64> {
        let len = len
            .filter(|_| operation == Operation::ReadRequest)
            .unwrap_or(0);
        let len = len.min(LONGEST_MESSAGE).into();
        let codes = self
            .known
            .map_or(1..=self.largest.code(), |mtu| mtu.code()..=mtu.code());
        codes
            .rev()
            .filter_map(Mtu::from_code)
            .map(move |mtu| mtu.packets(len) as i64)
    }
}
