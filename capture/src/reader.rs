//! Recognises a capture's container and hands out its packets.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use ibforge_model::Format;

use crate::hexdump::HexDump;
use crate::link_type::{self, Content};
use crate::pcap::Pcap;
use crate::pcapng::{Block, Pcapng};
use crate::source::{Source, Stream, peek};
use crate::{Captured, Error, erf};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
/// Files that are not read, by their first bytes, with what to do about them.
const REFUSED: &[(&[u8], &str)] = &[
    (
        b"\x28\xb5\x2f\xfd",
        "it is compressed with zstd; pipe it through `zstdcat`",
    ),
    (
        b"\x04\x22\x4d\x18",
        "it is compressed with lz4; pipe it through `lz4cat`",
    ),
    (
        b"\xfd7zXZ",
        "it is compressed with xz; pipe it through `xzcat`",
    ),
    (b"PK\x03\x04", "it is a zip archive; unpack it first"),
];

enum Container {
    Pcap(Source, Pcap),
    Pcapng(Source, Pcapng),
    Erf(Source),
    HexDump(Box<HexDump>),
}

/// The packets of a capture, in order. After an error there are no more.
pub struct Reader {
    container: Container,
    assumed: Option<Format>,
    records: u64,
    any_packet: bool,
    /// How many packets were of a kind that is not read, and the first such kind.
    skipped: Option<(u64, String)>,
    done: bool,
}

impl Reader {
    /// Opens a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(File::open(path)?)
    }

    /// Starts on a stream, which needs no buffer of its own and need not be seekable.
    pub fn new(stream: impl Read + Send + 'static) -> Result<Self, Error> {
        let (mut head, mut stream) = peek(Box::new(stream))?;
        if head.starts_with(GZIP_MAGIC) {
            (head, stream) = peek(Box::new(MultiGzDecoder::new(stream)))?;
        }
        let container = recognise(&head, stream)?;
        let (assumed, skipped) = (None, None);
        Ok(Self {
            container,
            assumed,
            records: 0,
            any_packet: false,
            skipped,
            done: false,
        })
    }

    /// Sets the format of packets that come without one: those of hex dumps and of link type 247.
    ///
    /// Otherwise they are InfiniBand, unless a hex dump turns out to hold RoCE.
    pub fn assume(&mut self, format: Format) {
        self.assumed = Some(format);
    }

    /// How many packets of other kinds were passed over so far, and the kind of the first.
    pub fn skipped(&self) -> Option<(u64, &str)> {
        self.skipped
            .as_ref()
            .map(|(count, kind)| (*count, kind.as_str()))
    }

    fn next_content(&mut self) -> Result<Option<Content>, Error> {
        let record = match &mut self.container {
            Container::Pcap(source, pcap) => pcap.next(source)?,
            Container::Erf(source) => erf::next(source)?,
            Container::Pcapng(source, pcapng) => match pcapng.next(source)? {
                Some(Block::Numbered) => return Ok(Some(Content::Nothing)),
                Some(Block::Packet(record)) => Some(record),
                None => None,
            },
            Container::HexDump(dump) => {
                let frame = dump.next(self.assumed)?;
                return Ok(frame.map(|frame| Content::Packet(Duration::ZERO, frame)));
            }
        };
        Ok(record.map(|record| link_type::unwrap(record, self.assumed)))
    }

    fn next_packet(&mut self) -> Result<Option<Captured>, Error> {
        while let Some(content) = self.next_content()? {
            self.records += 1;
            match content {
                Content::Packet(time, frame) => {
                    self.any_packet = true;
                    return Ok(Some(Captured {
                        index: self.records,
                        time,
                        frame,
                    }));
                }
                Content::Unsupported(kind) => self.skipped.get_or_insert((0, kind)).0 += 1,
                Content::Nothing => {}
            }
        }
        match &self.skipped {
            Some((_, kind)) if !self.any_packet => Err(link_type::unsupported(kind)),
            _ => Ok(None),
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Captured, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.done {
            return None;
        }
        let item = self.next_packet().transpose();
        self.done = !matches!(item, Some(Ok(_)));
        item
    }
}

fn recognise(head: &[u8], stream: Stream) -> Result<Container, Error> {
    let refuse = |reason: &str| Err(Error::Unsupported(reason.into()));
    if head.is_empty() {
        refuse("the file is empty")
    } else if Pcap::recognises(head) {
        let mut source = Source::new(stream);
        Pcap::open(&mut source).map(|pcap| Container::Pcap(source, pcap))
    } else if Pcapng::recognises(head) {
        Ok(Container::Pcapng(Source::new(stream), Pcapng::default()))
    } else if let Some((_, reason)) = REFUSED.iter().find(|(magic, _)| head.starts_with(magic)) {
        refuse(reason)
    } else if HexDump::recognises(head) {
        Ok(Container::HexDump(Box::new(HexDump::new(stream))))
    } else if erf::recognises(head) {
        Ok(Container::Erf(Source::new(stream)))
    } else {
        refuse(
            "it is not a pcap, pcapng or ERF file, nor a hex dump in UTF-8 or in UTF-16 with a byte-order mark",
        )
    }
}
