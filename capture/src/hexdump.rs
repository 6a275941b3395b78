//! Hex dumps, as Wireshark, tcpdump, xxd, od and `hexdump -C` print them, or as bare digits.

use ibforge_model::{Format, Frame, Options};

use crate::link_type::stated_len;
use crate::source::Source;
use crate::{Error, MAX_RECORD_LEN};

const MAX_LINE_LEN: usize = 4 * MAX_RECORD_LEN;
/// Bytes per line at which tools wrap bare digits. `xxd -p` wraps at 30.
const WRAP_WIDTHS: [usize; 4] = [8, 16, 30, 32];

enum Line {
    /// A blank line or a title.
    Break,
    Comment,
    /// `*`: the line above repeats up to the next offset.
    Repeat,
    Offset(usize, Vec<u8>),
    Bare(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct HexDump {
    line_number: u64,
    /// A line that turned out to start the next packet.
    held: Option<Line>,
    /// A fault found after a whole packet, which is handed out first.
    fault: Option<Error>,
}

impl HexDump {
    pub fn recognises(head: &[u8]) -> bool {
        head.iter()
            .all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
    }

    fn fault(&self, reason: impl Into<String>) -> Error {
        Error::HexDump {
            line: self.line_number,
            reason: reason.into(),
        }
    }

    fn line(&mut self, source: &mut Source, in_dump: bool) -> Result<Option<Line>, Error> {
        if self.held.is_some() {
            return Ok(self.held.take());
        }
        let bytes = source.line(MAX_LINE_LEN)?;
        self.line_number += 1;
        if bytes.len() == MAX_LINE_LEN {
            return Err(self.fault(format!("it is longer than {MAX_LINE_LEN} bytes")));
        }
        let line =
            (!bytes.is_empty()).then(|| parse_line(&String::from_utf8_lossy(&bytes), in_dump));
        line.transpose().map_err(|reason| self.fault(reason))
    }

    /// The next packet's bytes.
    pub fn next(&mut self, source: &mut Source) -> Result<Option<Vec<u8>>, Error> {
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        let mut packet = Vec::new();
        let outcome = loop {
            break match self.line(source, false)? {
                None => return Ok(None),
                Some(Line::Break | Line::Comment) => continue,
                Some(Line::Offset(0, bytes)) => self.rest_of_dump(source, &mut packet, bytes),
                Some(Line::Bare(bytes)) => self.rest_of_bare(source, &mut packet, bytes),
                Some(_) => return Err(self.fault("a dump starts at offset 0")),
            };
        };
        match outcome {
            Err(fault) if !is_whole_infiniband(&packet) && !is_whole_roce(&packet) => {
                return Err(fault);
            }
            outcome => self.fault = outcome.err(),
        }
        Ok(Some(packet))
    }

    fn grow(&self, packet: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Error> {
        if packet.len() + bytes.len() > MAX_RECORD_LEN {
            return Err(self.fault(format!(
                "the packet is above the limit of {MAX_RECORD_LEN} bytes"
            )));
        }
        packet.extend_from_slice(bytes);
        Ok(())
    }

    /// Offsets say where a packet ends, so blank lines may stand anywhere.
    fn rest_of_dump(
        &mut self,
        source: &mut Source,
        packet: &mut Vec<u8>,
        mut last: Vec<u8>,
    ) -> Result<(), Error> {
        self.grow(packet, &last)?;
        let (mut repeating, mut after_break) = (false, false);
        loop {
            match self.line(source, true)? {
                Some(Line::Break) => after_break = true,
                Some(Line::Comment) => {}
                Some(Line::Repeat) => repeating = true,
                Some(Line::Offset(offset @ 1.., bytes)) => {
                    while repeating && !last.is_empty() && packet.len() < offset {
                        self.grow(packet, &last)?;
                    }
                    if offset != packet.len() {
                        let reason = format!("the offset is {offset:#x}, not {:#x}", packet.len());
                        return Err(self.fault(reason));
                    }
                    self.grow(packet, &bytes)?;
                    (last, repeating, after_break) = (bytes, false, false);
                }
                _ if repeating => return Err(self.fault("no offset follows the `*`")),
                Some(Line::Bare(_)) if !after_break => return Err(self.fault("it has no offset")),
                next => {
                    self.held = next;
                    return Ok(());
                }
            }
        }
    }

    /// A line is a packet, unless it looks wrapped. The smallest ACK is as long as a line of `xxd -p`.
    fn rest_of_bare(
        &mut self,
        source: &mut Source,
        packet: &mut Vec<u8>,
        first: Vec<u8>,
    ) -> Result<(), Error> {
        let width = first.len();
        self.grow(packet, &first)?;
        while WRAP_WIDTHS.contains(&width)
            && packet.len().is_multiple_of(width)
            && !is_whole_infiniband(packet)
        {
            let lacks_vcrc_only = stated_len(packet) == Some(packet.len()) && packet.len() == width;
            match self.line(source, false)? {
                Some(Line::Bare(bytes))
                    if bytes.len() <= if lacks_vcrc_only { 2 } else { width } =>
                {
                    self.grow(packet, &bytes)?;
                }
                next => {
                    self.held = next;
                    break;
                }
            }
        }
        Ok(())
    }
}

fn is_whole_infiniband(packet: &[u8]) -> bool {
    stated_len(packet).is_some_and(|len| len + 2 == packet.len())
}

fn is_whole_roce(packet: &[u8]) -> bool {
    let parsed = ibforge_model::parse(&Frame::new(Format::Roce, packet), &Options::default());
    parsed.icrc_ok.is_some()
}

fn without_0x(word: &str) -> &str {
    word.strip_prefix("0x")
        .or(word.strip_prefix("0X"))
        .unwrap_or(word)
}

/// `in_dump` says that the lines above had offsets.
fn parse_line(text: &str, in_dump: bool) -> Result<Line, String> {
    let text = text.trim_start_matches('\u{feff}').replace('\u{a0}', " ");
    let text = text.trim();
    let (first, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    if text.is_empty()
        || ["frame", "packet"]
            .iter()
            .any(|title| first.eq_ignore_ascii_case(title))
    {
        return Ok(Line::Break);
    } else if text.starts_with('#') {
        return Ok(Line::Comment);
    } else if text == "*" {
        return Ok(Line::Repeat);
    } else if text.starts_with('{') {
        return Err("this is JSON, not a capture; `ibforge build` makes one from records".into());
    }

    let digits = without_0x(first.strip_suffix(':').unwrap_or(first));
    let offset = usize::from_str_radix(digits, 16)
        .ok()
        .filter(|_| (4..=8).contains(&digits.len()));
    let single_bytes = rest
        .split_whitespace()
        .next()
        .map_or(in_dump, |word| word.len() == 2);
    match offset {
        Some(offset) if first.ends_with(':') => Ok(Line::Offset(offset, hex_column(rest, false)?)),
        Some(offset) if single_bytes => Ok(Line::Offset(offset, hex_column(rest, true)?)),
        _ => {
            let words = text.split([' ', '\t', ':', ',']);
            let groups = words.map(|word| hex::decode(without_0x(word)).map_err(|_| not_hex(word)));
            match groups.collect::<Result<Vec<_>, _>>()?.concat() {
                bytes if bytes.is_empty() => Ok(Line::Break),
                bytes => Ok(Line::Bare(bytes)),
            }
        }
    }
}

fn not_hex(word: &str) -> String {
    let shown: String = word.chars().take(20).collect();
    format!("{shown:?} is not bytes in hex (a text file is read as a hex dump)")
}

/// The bytes between an offset and the column of text, which may itself look like hex.
/// `halves` allows for the wider gap that some tools leave after eight bytes.
fn hex_column(text: &str, halves: bool) -> Result<Vec<u8>, String> {
    let (mut bytes, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find([' ', '\t']).unwrap_or(rest.len()));
        match hex::decode(word) {
            Ok(group) if !halves || group.len() == 1 => bytes.extend(group),
            // Pasting may have squeezed the gap before the text.
            _ if spells(&bytes, rest) => break,
            _ => return Err(not_hex(word)),
        }
        rest = after.trim_start();
        let widest_gap = if halves && bytes.len() == 8 { 2 } else { 1 };
        if after.len() - rest.len() > widest_gap && rest.chars().count() <= bytes.len() + 2 {
            break;
        }
    }
    Ok(bytes)
}

/// Whether `text` is how dump tools print `bytes`.
fn spells(bytes: &[u8], text: &str) -> bool {
    let plain = |c: char| if c.is_ascii_graphic() { c } else { '.' };
    let kept = |c: &char| !matches!(c, ' ' | '|');
    bytes
        .iter()
        .map(|&byte| char::from(byte))
        .filter(kept)
        .map(plain)
        .eq(text.chars().filter(kept).map(plain))
}
