//! Recognises a capture's container and hands out its packets.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use ibforge_model::{Format, Frame, Options, Verdict};

use crate::hexdump::HexDump;
use crate::link_type::{self, Content};
use crate::pcap::Pcap;
use crate::pcapng::{Block, Pcapng};
use crate::source::{Source, peek};
use crate::{Captured, Error, Record, erf};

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
    Pcap(Pcap),
    Pcapng(Pcapng),
    Erf,
    HexDump { dump: HexDump, ethernet: bool },
}

/// The packets of a capture, in order. After an error there are no more.
pub struct Reader {
    source: Source,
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
        let mut source = Source::new(stream);
        let container = recognise(&head, &mut source)?;
        let (assumed, skipped) = (None, None);
        Ok(Self {
            source,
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
        let source = &mut self.source;
        let record = match &mut self.container {
            Container::Pcap(pcap) => pcap.next(source)?,
            Container::Erf => erf::next(source)?,
            Container::Pcapng(pcapng) => match pcapng.next(source)? {
                Some(Block::Numbered) => return Ok(Some(Content::Nothing)),
                Some(Block::Packet(record)) => Some(record),
                None => None,
            },
            Container::HexDump { dump, ethernet } => dump.next(source)?.map(|data| {
                if self.assumed.is_none() {
                    *ethernet = is_ethernet(&data, *ethernet);
                }
                let link_type = if *ethernet {
                    link_type::ETHERNET
                } else {
                    link_type::INFINIBAND
                };
                Record {
                    link_type,
                    time: Duration::ZERO,
                    original_len: data.len(),
                    data,
                    damaged: false,
                }
            }),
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

fn recognise(head: &[u8], source: &mut Source) -> Result<Container, Error> {
    let refuse = |reason: &str| Err(Error::Unsupported(reason.into()));
    if head.is_empty() {
        refuse("the file is empty")
    } else if let Some(pcap) = Pcap::open(head, source)? {
        Ok(Container::Pcap(pcap))
    } else if Pcapng::recognises(head) {
        Ok(Container::Pcapng(Pcapng::default()))
    } else if let Some((_, reason)) = REFUSED.iter().find(|(magic, _)| head.starts_with(magic)) {
        refuse(reason)
    } else if HexDump::recognises(head) {
        Ok(Container::HexDump {
            dump: HexDump::default(),
            ethernet: false,
        })
    } else if matches!(
        head,
        [0xFF, 0xFE, _, 0, _, 0, ..] | [0xFE, 0xFF, 0, _, 0, ..]
    ) {
        refuse("it is UTF-16 text; save it as UTF-8")
    } else if erf::recognises(head) {
        Ok(Container::Erf)
    } else {
        refuse("it is not a pcap, pcapng or ERF file, nor a hex dump")
    }
}

/// Guesses the link of a dumped packet. Where neither reading fits, it is that of the one before.
fn is_ethernet(bytes: &[u8], before: bool) -> bool {
    let parse = |format| ibforge_model::parse(&Frame::new(format, bytes), &Options::default());
    let fits_lrh =
        link_type::stated_len(bytes).is_some_and(|len| [len, len + 2].contains(&bytes.len()));
    let roce = parse(Format::Roce);
    match (roce.verdict, roce.packet.eth.map(|eth| eth.ether_type)) {
        (Verdict::Ok, _) => true,
        _ if fits_lrh => false,
        // IPv4, ARP, IPv6 and RoCE v1.
        (_, Some(0x0800 | 0x0806 | 0x86DD | 0x8915)) => true,
        _ => before,
    }
}
