//! The lines of a dump, with a look ahead.

use std::collections::VecDeque;
use std::io::ErrorKind;

use super::line::{self, Line};
use crate::source::Stream;
use crate::text::Lines;
use crate::{Error, MAX_RECORD_LEN};

pub(super) const MAX_LINE_LEN: usize = 4 * MAX_RECORD_LEN;
/// `tcpdump -vvv` needs four. A longer text may quote parts of packets in hex, as `tshark -V` does.
const MAX_TITLE_LINES: usize = 8;

pub(super) fn fault(line: u64, reason: impl Into<String>) -> Error {
    Error::HexDump {
        line,
        reason: reason.into(),
    }
}

pub(super) struct Ahead {
    lines: Lines<Stream>,
    /// Lines that are read but not taken, with their numbers. Comments are left out.
    queue: VecDeque<(u64, Line)>,
    /// What follows the queue. It waits until the packets before it have been handed out.
    fault: Option<Error>,
    at_end: bool,
    in_dump: bool,
}

impl Ahead {
    pub fn new(stream: Stream) -> Self {
        Self {
            lines: Lines::new(stream, MAX_LINE_LEN),
            queue: VecDeque::new(),
            fault: None,
            at_end: false,
            in_dump: false,
        }
    }

    fn read(&mut self) -> Result<Option<Line>, Error> {
        let (text, number) = (self.lines.next(), self.lines.number());
        let text = text.transpose().map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => fault(number, "the file is cut short"),
            ErrorKind::InvalidData | ErrorKind::InvalidInput => fault(number, error.to_string()),
            _ => error.into(),
        })?;
        let line = text.map(|text| line::parse(&text, self.in_dump));
        line.transpose().map_err(|reason| fault(number, reason))
    }

    /// The line that is `index` ahead. `None` at the end, and at a fault.
    pub fn peek(&mut self, index: usize) -> Option<&Line> {
        while self.queue.len() <= index && !self.at_end {
            match self.read() {
                Ok(Some(Line::Comment)) => {}
                Ok(Some(line)) => {
                    match &line {
                        Line::Offset(_, digits) => self.in_dump = digits.len() > 0,
                        Line::Bare(_) => self.in_dump = false,
                        _ => {}
                    }
                    self.queue.push_back((self.lines.number(), line));
                }
                outcome => (self.fault, self.at_end) = (outcome.err(), true),
            }
        }
        self.queue.get(index).map(|(_, line)| line)
    }

    /// The number of the line that `peek(index)` gave.
    pub fn number(&self, index: usize) -> u64 {
        let line = self.queue.get(index);
        line.map_or(self.lines.number(), |(number, _)| *number)
    }

    pub fn take(&mut self) -> Option<Line> {
        self.peek(0)?;
        self.queue.pop_front().map(|(_, line)| line)
    }

    pub fn put_back(&mut self, number: u64, line: Line) {
        self.queue.push_front((number, line));
    }

    /// Makes `error` the next thing to read, and the last.
    pub fn fail(&mut self, error: Error) {
        self.queue.clear();
        (self.fault, self.at_end) = (Some(error), true);
    }

    /// Whether a fault is known to come next.
    pub fn is_at_fault(&self) -> bool {
        self.queue.is_empty() && self.fault.is_some()
    }

    pub fn take_fault(&mut self) -> Result<(), Error> {
        self.fault.take().map_or(Ok(()), Err)
    }

    /// Passes over blank lines, and over words that lead up to a dump with offsets.
    pub fn skip_titles(&mut self) {
        let mut titles = Vec::new();
        while titles.len() <= MAX_TITLE_LINES
            && let Some(Line::Break | Line::Title(_)) = self.peek(0)
        {
            let number = self.number(0);
            if let Some(Line::Title(reason)) = self.take() {
                titles.push(fault(number, reason));
            }
        }
        // A fault in the dump's first line says more than one in its title.
        let leads_up = titles.len() <= MAX_TITLE_LINES
            && (self.peek(0).is_some_and(Line::starts_dump) || self.is_at_fault());
        if let Some(first) = titles.into_iter().next().filter(|_| !leads_up) {
            self.fail(first);
        }
    }
}
