//! Tests of the readers and the writer, on files put together byte by byte.

mod containers;
mod damage;
mod hexdumps;
mod text;

use std::io::Cursor;

use ibforge_capture::{Captured, Error, Reader};
use ibforge_model::{Options, Verdict};

/// An acknowledgement with right CRCs.
fn ack() -> Vec<u8> {
    hex::decode("00020004000700011140ffff0087040800d40a551f000001a80355503081").unwrap()
}

/// The packets of a file, and the error that ended it.
fn read(file: impl Into<Vec<u8>>) -> (Vec<Captured>, Option<Error>) {
    let mut packets = Vec::new();
    let outcome = Reader::new(Cursor::new(file.into())).and_then(|mut reader| {
        reader.try_for_each(|packet| packet.map(|packet| packets.push(packet)))
    });
    (packets, outcome.err())
}

#[track_caller]
fn read_whole(file: impl Into<Vec<u8>>) -> Vec<Captured> {
    let (packets, error) = read(file);
    assert!(error.is_none(), "{error:?}");
    packets
}

fn verdict(packet: &Captured) -> Verdict {
    ibforge_model::parse(&packet.frame, &Options::default()).verdict
}

#[derive(Clone, Copy)]
enum Order {
    Little,
    Big,
}

impl Order {
    fn words(self, words: &[u32]) -> Vec<u8> {
        let bytes = |word: &u32| match self {
            Self::Little => word.to_le_bytes(),
            Self::Big => word.to_be_bytes(),
        };
        words.iter().flat_map(bytes).collect()
    }

    /// A word of two 16-bit numbers.
    fn pair(self, first: u32, second: u32) -> u32 {
        match self {
            Self::Little => second << 16 | first,
            Self::Big => first << 16 | second,
        }
    }

    /// Each record is its bytes and the number that the capture cut off, at 5 s and 7 ticks.
    fn pcap(self, magic: u32, link_type: u32, records: &[(&[u8], u32)]) -> Vec<u8> {
        let mut file = self.words(&[magic, self.pair(2, 4), 0, 0, 20, link_type]);
        for (bytes, cut) in records {
            file.extend(self.words(&[5, 7, bytes.len() as u32, bytes.len() as u32 + cut]));
            file.extend(*bytes);
        }
        file
    }

    fn block(self, kind: u32, words: &[u32], bytes: &[u8]) -> Vec<u8> {
        let mut body = [&self.words(words), bytes].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        let len = body.len() as u32 + 12;
        [self.words(&[kind, len]), body, self.words(&[len])].concat()
    }

    fn section(self) -> Vec<u8> {
        self.block(0x0A0D_0D0A, &[0x1A2B_3C4D, self.pair(1, 0), !0, !0], &[])
    }

    fn interface(self, link_type: u32, resolution: u8) -> Vec<u8> {
        self.block(
            1,
            &[self.pair(link_type, 0), 0, self.pair(9, 1)],
            &[resolution],
        )
    }

    fn packet(self, interface: u32, ticks: u32, bytes: &[u8]) -> Vec<u8> {
        self.block(
            6,
            &[interface, 0, ticks, bytes.len() as u32, bytes.len() as u32],
            bytes,
        )
    }
}

fn pcap(link_type: u32, records: &[(&[u8], u32)]) -> Vec<u8> {
    Order::Little.pcap(0xA1B2_C3D4, link_type, records)
}

/// An ERF record at 9.5 s, padded to eight bytes.
fn erf(kind: u8, extensions: &[u8], body: &[u8], wire_len: usize) -> Vec<u8> {
    let len = (16 + extensions.len() + body.len()).next_multiple_of(8);
    let kind = if extensions.is_empty() {
        kind
    } else {
        kind | 0x80
    };
    let header = [
        0,
        0,
        0,
        0x80,
        9,
        0,
        0,
        0,
        kind,
        4,
        (len >> 8) as u8,
        len as u8,
        0,
        0,
    ];
    let mut record = [
        &header[..],
        &(wire_len as u16).to_be_bytes(),
        extensions,
        body,
    ]
    .concat();
    record.resize(len, 0xEE);
    record
}
