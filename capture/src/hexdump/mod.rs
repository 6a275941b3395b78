//! Hex dumps, as Wireshark, tcpdump, xxd, od and hexdump print them, or as bare digits.
//!
//! A packet ends where its own header says. The layout of the text decides only for a packet whose
//! length is wrong or unknown.

mod ahead;
mod bare;
mod line;
mod offsets;
mod start;

use std::collections::VecDeque;

use ibforge_model::{Format, Frame};

use self::ahead::{Ahead, MAX_LINE_LEN, fault};
use self::bare::Rows;
use self::line::{Digits, Line};
use self::start::Start;
use crate::pcap::Pcap;
use crate::pcapng::Pcapng;
use crate::source::Stream;
use crate::{Error, ethernet, text};

pub(crate) struct HexDump {
    lines: Ahead,
    /// How the packet before started.
    before: Option<Start>,
    ready: VecDeque<Frame>,
}

impl HexDump {
    pub fn recognises(head: &[u8]) -> bool {
        // A title may be in colour.
        let is_text = |c: char| !c.is_ascii_control() || c.is_ascii_whitespace() || c == '\x1b';
        text::read(head, MAX_LINE_LEN).is_ok_and(|text| text.chars().all(is_text))
    }

    pub fn new(stream: Stream) -> Self {
        Self {
            lines: Ahead::new(stream),
            before: None,
            ready: VecDeque::new(),
        }
    }

    /// The next packet. `assumed` is its format, if the user gave one.
    pub fn next(&mut self, assumed: Option<Format>) -> Result<Option<Frame>, Error> {
        let starts = &Start::candidates(assumed);
        while self.ready.is_empty() {
            let lines = &mut self.lines;
            lines.skip_titles();
            let number = lines.number(0);
            let are_packets = |digits: &Digits| {
                let mut packets = split(digits, starts, None).into_iter();
                packets.all(|(start, bytes)| start.fits(bytes))
            };
            let digits = match lines.peek(0) {
                None => return lines.take_fault().map(|()| None),
                Some(Line::Bare(_)) => Rows { lines, starts }.read(are_packets)?,
                Some(_) => offsets::read(lines),
            };
            if Pcap::recognises(&digits.written) || Pcapng::recognises(&digits.written) {
                let reason = "this is a dump of a capture file; give the file itself";
                return Err(fault(number, reason));
            }
            for (start, bytes) in split(&digits, starts, self.before) {
                // What a fault has cut short is no packet.
                if !self.lines.is_at_fault() || start.fits(bytes) {
                    self.ready.push_back(start.frame(bytes.into()));
                    self.before = Some(start);
                }
            }
        }
        Ok(self.ready.pop_front())
    }
}

fn evident(bytes: &[u8], starts: &[Start]) -> Option<Start> {
    starts.iter().copied().find(|start| start.is_evident(bytes))
}

/// The packets in a run of digits. There is one, unless a second follows the length that it states.
fn split<'a>(
    digits: &'a Digits,
    starts: &[Start],
    mut before: Option<Start>,
) -> Vec<(Start, &'a [u8])> {
    let mut orders = [&digits.written[..], &digits.swapped];
    if digits.votes > 0 {
        orders.reverse();
    }
    let sound = orders
        .into_iter()
        .find(|bytes| evident(bytes, starts).is_some());
    let (mut rest, mut packets) = (sound.unwrap_or(orders[0]), Vec::new());
    // `od -A n` fills its last word with zeros, and has no last offset to say so.
    let word_len = if rest == digits.written {
        1
    } else {
        digits.word_len.max(1)
    };
    while !rest.is_empty() {
        let start = evident(rest, starts).unwrap_or_else(|| guess(rest, starts, before));
        let len = start.second_packet(rest, word_len).unwrap_or(rest.len());
        packets.push((start, without_filler(&rest[..len], start, word_len)));
        (rest, before) = (&rest[len..], Some(start));
    }
    packets
}

fn without_filler(bytes: &[u8], start: Start, word_len: usize) -> &[u8] {
    let is_filler = |rest: &[u8]| rest.len() < word_len && rest.iter().all(|&byte| byte == 0);
    let mut lengths = start.lengths(bytes).into_iter();
    let len = lengths.rfind(|&len| bytes.get(len..).is_some_and(is_filler));
    &bytes[..len.unwrap_or(bytes.len())]
}

/// The start of a damaged or foreign packet. Where nothing speaks for one, it is that of the one before.
fn guess(bytes: &[u8], starts: &[Start], before: Option<Start>) -> Start {
    let familiar = ethernet::is_familiar(bytes).then_some(Start::Ethernet);
    let fitting = starts.iter().copied().find(|start| start.fits(bytes));
    [fitting, familiar, before, Some(Start::Fabric(Format::Ib))]
        .into_iter()
        .flatten()
        .find(|start| starts.contains(start))
        .unwrap_or(starts[0])
}
