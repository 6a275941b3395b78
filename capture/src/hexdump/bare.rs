//! Rows of digits alone, which may be one packet each or be wrapped at any width.

use super::ahead::{Ahead, fault};
use super::line::{Digits, Line};
use super::start::{HEAD_LEN, Start};
use crate::{Error, MAX_RECORD_LEN, ethernet};

/// Bytes per row at which tools wrap: `xxd -i` at 12, and `xxd -p` at 30.
const WRAP_WIDTHS: [usize; 5] = [8, 12, 16, 30, 32];

/// The rows that come next. They are counted from 0, and end at any other kind of line.
pub(super) struct Rows<'a> {
    pub lines: &'a mut Ahead,
    pub starts: &'a [Start],
}

impl Rows<'_> {
    /// Takes the rows of the next packet. `are_packets` says whether bytes add up to whole packets.
    pub fn read(mut self, are_packets: impl Fn(&Digits) -> bool) -> Result<Digits, Error> {
        if let Some(len) = self.stated_len() {
            return self.take(len);
        }
        let count = self.count_by_layout();
        let (first, last) = (self.lines.number(0), self.lines.number(count - 1));
        let width = self.len(0);
        let is_wrapped = WRAP_WIDTHS.contains(&width) && self.len(count - 1) <= width;
        let len = (count - 1) * width + self.len(count - 1);
        let digits = self.take(len)?;
        if count == 1 || is_wrapped || are_packets(&digits) {
            return Ok(digits);
        }
        // A slip further down is the likelier cause.
        if self.lines.is_at_fault() {
            self.lines.take_fault()?;
        }
        Err(fault(
            first,
            format!(
                "lines {first} to {last} may be one packet or several, since no header states their \
                 length; put each packet on one line, with blank lines between"
            ),
        ))
    }

    /// Takes `len` bytes, which may leave the rest of a row to the next packet.
    fn take(&mut self, len: usize) -> Result<Digits, Error> {
        let mut digits = Digits::default();
        while digits.len() < len
            && let (number, Some(Line::Bare(mut row))) = (self.lines.number(0), self.lines.take())
        {
            if row.len() > len - digits.len() {
                let rest = row.split_off(len - digits.len());
                self.lines.put_back(number, Line::Bare(rest));
            }
            digits
                .append(&row)
                .map_err(|reason| fault(number, reason))?;
        }
        Ok(digits)
    }

    fn row(&mut self, index: usize) -> &[u8] {
        match self.lines.peek(index) {
            Some(Line::Bare(digits)) => &digits.written,
            _ => &[],
        }
    }

    fn len(&mut self, index: usize) -> usize {
        self.row(index).len()
    }

    /// Up to `len` bytes from row `first` on, and where each row ends.
    fn gather(&mut self, first: usize, len: usize) -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        while bytes.len() < len
            && let row @ [_, ..] = self.row(first + ends.len())
        {
            ends.push(bytes.len() + row.len());
            bytes.extend(row.iter().take(len - bytes.len()));
        }
        (bytes, ends)
    }

    /// The rows from `first` on, as far as a packet would reach that starts `skip` bytes into them.
    fn gather_packet(&mut self, first: usize, skip: usize, start: Start) -> (Vec<u8>, Vec<usize>) {
        let (head, _) = self.gather(first, skip + HEAD_LEN);
        let lengths = start.lengths(head.get(skip..).unwrap_or_default());
        self.gather(
            first,
            skip + lengths.last().map_or(0, |&len| len.max(HEAD_LEN)),
        )
    }

    /// Whether a packet begins `skip` bytes after the start of row `first`.
    ///
    /// An IP header may be a payload, and a pad before an Ethernet header passes for a cooked one,
    /// so those count only after a packet that started so.
    fn begins_packet(&mut self, first: usize, skip: usize, before: Option<Start>) -> bool {
        let counts = |&start: &Start| {
            Some(start) == before || matches!(start, Start::Ethernet | Start::Fabric(_))
        };
        self.starts.iter().copied().filter(counts).any(|start| {
            let (bytes, _) = self.gather_packet(first, skip, start);
            start.is_evident(bytes.get(skip..).unwrap_or_default())
        })
    }

    fn is_packet(&mut self, index: usize) -> bool {
        let starts = self.starts;
        let row = self.row(index);
        starts
            .iter()
            .any(|start| start.fits(row) && start.is_evident(row))
    }

    /// The length that the next packet states, if a row ends there or another packet begins.
    fn stated_len(&mut self) -> Option<usize> {
        // A live pipe should not wait for a row that might hold a frame's FCS.
        let may_be_ethernet = self.starts.contains(&Start::Ethernet);
        let row = self.row(0);
        let unpadded = ethernet::stated_len(row).filter(|_| may_be_ethernet);
        if unpadded.is_some_and(|len| len.max(ethernet::MIN_LEN) == row.len()) {
            return Some(row.len());
        }
        let mut doubtful = None;
        for &start in self.starts {
            let (bytes, ends) = self.gather_packet(0, 0, start);
            let ends_row = |len: &usize| ends.binary_search(len).is_ok();
            let mut lengths = start.lengths(&bytes);
            let longest = lengths.iter().copied().rfind(ends_row);
            lengths.pop_if(|len| ends_row(len));
            // What could be a pad or a wrong checksum may be the start of the next packet.
            let followed = lengths
                .into_iter()
                .find(|&len| self.begins_packet(0, len, Some(start)));
            // A cut packet in a list must not swallow the next.
            let len = followed.or(longest).filter(|&len| {
                let later_rows = ends.iter().take_while(|&&end| end < len).count();
                !(1..=later_rows).any(|index| self.is_packet(index))
            });
            if start.is_evident(&bytes) {
                return len;
            }
            doubtful = doubtful.or(len);
        }
        doubtful
    }

    /// The number of rows that look like one wrapped packet: up to one of another width.
    fn count_by_layout(&mut self) -> usize {
        let (width, mut count) = (self.len(0), 1);
        while width < ethernet::MIN_LEN
            && count * width <= MAX_RECORD_LEN
            && self.len(count - 1) == width
            && self.len(count) > 0
            && !self.begins_packet(count, 0, None)
        {
            count += 1;
        }
        count
    }
}
