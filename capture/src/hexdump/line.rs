//! What one line of a hex dump holds.

use crate::MAX_RECORD_LEN;

pub(super) enum Line {
    /// A blank line, or one that is known to stand between packets.
    Break,
    Comment,
    /// `*`: the line above repeats up to the next offset.
    Repeat,
    /// The digits of an offset, and the bytes there.
    Offset(String, Digits),
    Bare(Digits),
    /// Words, such as tcpdump's summary. It holds the error, for where no dump follows.
    Title(String),
}

impl Line {
    pub fn starts_dump(&self) -> bool {
        matches!(self, Self::Offset(offset, _) if offset.bytes().all(|digit| digit == b'0'))
    }
}

/// Bytes in both orders that a tool may have meant.
#[derive(Default)]
pub(super) struct Digits {
    pub written: Vec<u8>,
    /// Each group of digits read as a little-endian word.
    pub swapped: Vec<u8>,
    /// Above zero if the layout speaks for `swapped`.
    pub votes: i64,
    /// The bytes in the last group.
    pub word_len: usize,
}

impl Digits {
    pub fn len(&self) -> usize {
        self.written.len()
    }

    fn push_group(&mut self, group: &[u8]) {
        self.written.extend(group);
        self.swapped.extend(group.iter().rev());
        self.word_len = group.len();
    }

    pub fn append(&mut self, more: &Self) -> Result<(), String> {
        if self.len() + more.len() > MAX_RECORD_LEN {
            return Err(format!(
                "the packet is above the limit of {MAX_RECORD_LEN} bytes"
            ));
        }
        self.written.extend(&more.written);
        self.swapped.extend(&more.swapped);
        self.votes += more.votes;
        self.word_len = more.word_len;
        Ok(())
    }

    pub fn split_off(&mut self, at: usize) -> Self {
        Self {
            written: self.written.split_off(at),
            swapped: self.swapped.split_off(at),
            ..*self
        }
    }
}

/// `in_dump` says that the bytes above had an offset.
pub(super) fn parse(text: &str, in_dump: bool) -> Result<Line, String> {
    let text = text.trim_start_matches('\u{feff}').replace('\u{a0}', " ");
    let text = text.trim();
    if text.is_empty() || is_label(text) {
        Ok(Line::Break)
    } else if text == "*" && !in_dump {
        Err("without offsets, `*` does not say how many lines are left out; give od `-v`".into())
    } else if text == "*" {
        Ok(Line::Repeat)
    } else if text.starts_with("{\"") || text == "{" {
        Err("this is JSON, not a capture; `ibforge build` makes one from records".into())
    } else if text.ends_with(" bytes):") {
        Err("these bytes are not a frame; give tshark `--hexdump frames`".into())
    } else if text.ends_with("UNSUPPORTED") {
        Err("tcpdump does not know this link; give the capture file itself".into())
    } else {
        let line = with_offset(text, in_dump).unwrap_or_else(|| bare(text));
        line.or_else(|fault| match is_mistyped(text) {
            true => Err(fault),
            false => Ok(Line::Title(fault)),
        })
    }
}

/// Such as `Frame 2 (30 bytes):` or `3 packets captured`.
fn is_label(text: &str) -> bool {
    let is = |word: &str, label| word.eq_ignore_ascii_case(label);
    let mut words = text.split_whitespace();
    match (words.next().unwrap_or_default(), words.next()) {
        (first, _) if is(first, "frame") || is(first, "packet") => true,
        (count, Some("packet" | "packets")) => {
            count.trim_start_matches("^C").parse::<u64>().is_ok()
        }
        _ => false,
    }
}

/// Whether the line starts so much like hex that passing over it could lose bytes.
fn is_mistyped(text: &str) -> bool {
    let words = text.split_whitespace().take(2);
    let start: String = words
        .map(|word| without_0x(word).trim_end_matches([':', ',']))
        .collect();
    let digits = start.chars().filter(char::is_ascii_hexdigit).count();
    !start.contains(['.', ':']) && 3 * digits >= 2 * start.chars().count()
}

fn without_0x(word: &str) -> &str {
    word.strip_prefix("0x")
        .or(word.strip_prefix("0X"))
        .unwrap_or(word)
}

fn not_hex(word: &str) -> String {
    let shown: String = word.chars().take(20).collect();
    format!("{shown:?} is not bytes in hex (a text file is read as a hex dump)")
}

/// Digits alone, or a part of a C array.
fn bare(text: &str) -> Result<Line, String> {
    let comment = ["#", "//", "/*"].map(|mark| text.find(mark));
    let (code, comment) = text.split_at(comment.into_iter().flatten().min().unwrap_or(text.len()));
    let after_comment = comment.strip_prefix("/*").and_then(|c| c.rsplit_once("*/"));
    if after_comment.is_some_and(|(_, after)| !after.is_empty()) {
        return Err("a comment must end its line".into());
    }
    let code = code.trim_end();
    let items = match code.split_once('{') {
        _ if code.is_empty() => return Ok(Line::Comment),
        Some((_, items)) => items,
        // xxd states the array's length.
        None if code.contains('=') && code.ends_with(';') => "",
        None => code,
    };
    let mut digits = Digits::default();
    let items = items.trim_end_matches(['}', ';']);
    for word in items.split([' ', '\t', ':', ',']) {
        let group = match without_0x(word) {
            digit if digit.len() == 1 && digit != word => hex::decode(format!("0{digit}")),
            digits => hex::decode(digits),
        };
        digits.push_group(&group.map_err(|_| not_hex(word))?);
    }
    Ok(match digits.len() {
        0 => Line::Break,
        _ => Line::Bare(digits),
    })
}

/// The line, if its first word is an offset: one that a colon or its size sets apart from the rest.
fn with_offset(text: &str, in_dump: bool) -> Option<Result<Line, String>> {
    let (first, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    let offset = without_0x(first.strip_suffix(':').unwrap_or(first));
    if !(4..=8).contains(&offset.len()) || !offset.bytes().all(|c| c.is_ascii_hexdigit()) {
        return None;
    }
    let has_colon = first.ends_with(':');
    // od and hexdump have offsets of six or seven digits, and words in the host's order.
    let is_od = !has_colon && (6..=7).contains(&offset.len());
    match rest.split_whitespace().next().map(str::len) {
        None if has_colon || in_dump => {}
        Some(width)
            if has_colon || width == 2 || (is_od && width.is_power_of_two() && width > 1) => {}
        Some(_) if offset.len() == 7 => {
            let advice = "these are not bytes in hex; use `od -A x -t x1` or `hexdump -C`";
            return Some(Err(advice.into()));
        }
        _ => return None,
    }
    Some(hex_column(&text[first.len()..]).map(|mut digits| {
        digits.votes += i64::from(is_od);
        Line::Offset(offset.into(), digits)
    }))
}

/// The bytes between an offset and the column of text, which may itself look like hex.
fn hex_column(text: &str) -> Result<Digits, String> {
    let (mut digits, mut rest) = (Digits::default(), text.trim_start());
    let (mut width, mut gap, mut gap_before) = (None, text.len() - rest.len(), 0);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find([' ', '\t']).unwrap_or(rest.len()));
        let width = *width.get_or_insert(word.len());
        let group = |word: &str| hex::decode(word).ok().filter(|_| word.len() <= width);
        // A character takes up to three bytes, and the column may have a bar at each end.
        let is_short =
            rest.len() <= 3 * digits.len() + 2 && rest.chars().count() <= digits.len() + 3;
        // Pasting may have squeezed the gap before the text.
        if is_short && digits.len() > 0 && (gap > 1 || group(word).is_none()) {
            let [written, swapped] = [&digits.written, &digits.swapped].map(|b| spells(b, rest));
            digits.votes = 2 * (i64::from(swapped) - i64::from(written));
            let goes_on = (gap == 2 || gap == gap_before)
                && rest.split_whitespace().all(|word| group(word).is_some());
            let is_half_way = gap == 2 && width == 2 && digits.len() == 8;
            if written || swapped || (gap > 1 && !goes_on && !is_half_way) {
                break;
            }
        }
        digits.push_group(&group(word).ok_or_else(|| not_hex(word))?);
        rest = after.trim_start();
        (gap_before, gap) = (gap, after.len() - rest.len());
    }
    Ok(digits)
}

/// Whether `text` is how dump tools print `bytes`.
fn spells(bytes: &[u8], text: &str) -> bool {
    let plain = |c: char| if c.is_ascii_graphic() { c } else { '.' };
    let kept = |c: &char| !matches!(c, ' ' | '|' | '<' | '>');
    bytes
        .iter()
        .map(|&byte| char::from(byte))
        .filter(kept)
        .map(plain)
        .eq(text.chars().filter(kept).map(plain))
}
