//! A byte stream that knows its offset, so that every error can name it.
//!
//! The containers are framed on top of this and not by the `pcap-file` crate, which reports no
//! offsets and buffers megabytes before it refuses a record with an absurd length.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use crate::{Error, MAX_RECORD_LEN};

pub(crate) type Stream = Box<dyn Read + Send>;

/// Returns the first bytes of a stream, and a stream that still has them.
pub(crate) fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream), Error> {
    let mut head = Vec::new();
    match stream.by_ref().take(16).read_to_end(&mut head) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(Error::Truncated {
            offset: 0,
            end: head.len() as u64,
        }),
        Err(error) => Err(error.into()),
        Ok(_) => Ok((head.clone(), Box::new(Cursor::new(head).chain(stream)))),
    }
}

pub(crate) struct Source {
    reader: BufReader<Stream>,
    offset: u64,
    record_start: u64,
}

impl Source {
    pub fn new(stream: Stream) -> Self {
        Self {
            reader: BufReader::with_capacity(1 << 16, stream),
            offset: 0,
            record_start: 0,
        }
    }

    /// Marks the start of a record, or returns `false` at the end of the file.
    pub fn begin_record(&mut self) -> Result<bool, Error> {
        self.record_start = self.offset;
        Ok(self.available()? > 0)
    }

    fn available(&mut self) -> Result<usize, Error> {
        loop {
            match self.reader.fill_buf() {
                Ok(bytes) => return Ok(bytes.len()),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.failed(error)),
            }
        }
    }

    fn failed(&self, error: io::Error) -> Error {
        match error.kind() {
            ErrorKind::UnexpectedEof => Error::Truncated {
                offset: self.record_start,
                end: self.offset,
            },
            ErrorKind::InvalidInput | ErrorKind::InvalidData => self.corrupt(error.to_string()),
            _ => error.into(),
        }
    }

    /// Hands the next `len` bytes to `take`, piece by piece.
    fn consume(&mut self, mut len: usize, mut take: impl FnMut(&[u8])) -> Result<(), Error> {
        while len > 0 {
            let count = self.available()?.min(len);
            if count == 0 {
                return Err(self.failed(ErrorKind::UnexpectedEof.into()));
            }
            take(&self.reader.buffer()[..count]);
            self.reader.consume(count);
            self.offset += count as u64;
            len -= count;
        }
        Ok(())
    }

    pub fn skip(&mut self, len: usize) -> Result<(), Error> {
        self.consume(len, |_| {})
    }

    pub fn bytes(&mut self, len: usize) -> Result<Vec<u8>, Error> {
        if len > MAX_RECORD_LEN {
            return Err(Error::TooLarge {
                offset: self.record_start,
                len,
            });
        }
        let mut bytes = Vec::with_capacity(len);
        self.consume(len, |piece| bytes.extend_from_slice(piece))?;
        Ok(bytes)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (mut array, mut filled) = ([0; N], 0);
        self.consume(N, |piece| {
            array[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        })?;
        Ok(array)
    }

    pub fn corrupt(&self, reason: impl Into<String>) -> Error {
        Error::Corrupt {
            offset: self.record_start,
            reason: reason.into(),
        }
    }
}

/// The byte order of a pcap file or a pcapng section.
#[derive(Clone, Copy, Default)]
pub(crate) struct ByteOrder {
    big: bool,
}

impl ByteOrder {
    /// The order in which `bytes` start with `magic`, if there is one.
    pub fn of(magic: u32, bytes: &[u8]) -> Option<Self> {
        let orders = [Self { big: false }, Self { big: true }];
        orders
            .into_iter()
            .find(|order| bytes.len() >= 4 && order.u32(bytes, 0) == magic)
    }

    /// The number in `bytes`, of which there are at most eight.
    pub fn number(self, bytes: &[u8]) -> u64 {
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if self.big {
            bytes.iter().fold(0, push)
        } else {
            bytes.iter().rev().fold(0, push)
        }
    }

    pub fn u16(self, bytes: &[u8], at: usize) -> u16 {
        self.number(&bytes[at..at + 2]) as u16
    }

    pub fn u32(self, bytes: &[u8], at: usize) -> u32 {
        self.number(&bytes[at..at + 4]) as u32
    }
}
