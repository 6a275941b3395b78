//! Text files as users save them, and their text in messages.
//!
//! Text is UTF-8, or UTF-16 after a byte-order mark. A byte that is neither becomes U+FFFD, which
//! does no harm in a comment and is no part of any number or name. A reader of free text must refuse it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// The limit of a file of settings, in bytes. A port file that sets every key of 4,096 QPs has 2 MiB.
pub const MAX_SETTINGS_LEN: usize = 8 << 20;

type Decoded<R> = BufReader<DecodeReaderBytes<R, Vec<u8>>>;

/// Buffered, since the decoder cuts its last character short for a reader with little room.
fn decoded<R: Read>(stream: R) -> Decoded<R> {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(stream);
    BufReader::with_capacity(1 << 16, decoder)
}

fn refuse<T>(reason: impl Into<String>) -> io::Result<T> {
    Err(io::Error::new(ErrorKind::InvalidData, reason.into()))
}

fn checked(bytes: Vec<u8>, limit: usize) -> io::Result<String> {
    if bytes.len() > limit {
        return refuse(format!("it is longer than the limit of {limit} bytes"));
    }
    if bytes.contains(&0) {
        return refuse("it has NUL bytes: it is not text, or is UTF-16 with no byte-order mark");
    }
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// All the text of a stream, which may come to `limit` bytes as UTF-8.
pub fn read(stream: impl Read, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    decoded(stream)
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)?;
    checked(bytes, limit)
}

/// All the text of a file, as [`read`] gives it. The error does not name the file.
pub fn read_file(path: impl AsRef<Path>, limit: usize) -> io::Result<String> {
    read(File::open(path)?, limit)
}

/// The lines of a stream of any length, without their LF, CRLF or CR.
///
/// After an error of the kind `InvalidData`, the next line may still be read. Stop at any other.
pub struct Lines<R> {
    reader: Decoded<R>,
    limit: usize,
    number: u64,
    after_cr: bool,
    /// The rest of a line that was too long is still to come.
    is_mid_line: bool,
}

impl<R: Read> Lines<R> {
    /// `limit` is the length of the longest line, in bytes of UTF-8.
    pub fn new(stream: R, limit: usize) -> Self {
        Self {
            reader: decoded(stream),
            limit,
            number: 0,
            after_cr: false,
            is_mid_line: false,
        }
    }

    /// The number of the line last asked for, counted from 1.
    pub fn number(&self) -> u64 {
        self.number
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.number += 1;
        let (mut line, mut skips) = (Vec::new(), self.is_mid_line);
        while line.len() <= self.limit {
            let bytes = match self.reader.fill_buf() {
                Ok([]) if line.is_empty() => return None,
                Ok([]) => break,
                Ok(bytes) => bytes,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Some(Err(error)),
            };
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                self.reader.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let len = end.unwrap_or(bytes.len());
            line.extend_from_slice(&bytes[..if skips { 0 } else { len }]);
            self.after_cr = bytes.get(len) == Some(&b'\r');
            self.reader.consume(len + usize::from(end.is_some()));
            self.is_mid_line = end.is_none();
            if end.is_some() && !std::mem::take(&mut skips) {
                break;
            }
        }
        Some(checked(line, self.limit))
    }
}

/// The whole of a text, with each control character but tab and line feed as an escape.
pub fn spelt_out(text: &str) -> String {
    let spell = |c: char| match c.is_control() && !matches!(c, '\t' | '\n') {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(spell).collect()
}

/// A message that may quote a user's text, made fit for a terminal.
///
/// Control characters are spelt out. A long line or a long run of lines loses its middle, since the
/// start names the place and the end says what was expected.
pub fn printable(message: &str) -> String {
    let line = |line: &str| spelt_out(&String::from_iter(ends(line.chars(), 300, '…')));
    let lines: Vec<_> = ends(message.lines(), 20, "…").map(line).collect();
    lines.join("\n")
}

/// The first and the last `keep` items, with `gap` in place of any others.
fn ends<T>(items: impl Iterator<Item = T> + Clone, keep: usize, gap: T) -> impl Iterator<Item = T> {
    let dropped = items.clone().count().saturating_sub(2 * keep);
    let head = items.clone().take(keep);
    head.chain((dropped > 0).then_some(gap))
        .chain(items.skip(keep + dropped))
}
