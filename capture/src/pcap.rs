//! The pcap container.

use std::io::{self, Write};
use std::time::Duration;

use crate::source::{ByteOrder, Source};
use crate::{Error, MAX_RECORD_LEN, Record, link_type};

const MICROSECONDS: u32 = 0xA1B2_C3D4;
const NANOSECONDS: u32 = 0xA1B2_3C4D;

pub(crate) struct Pcap {
    order: ByteOrder,
    nanos_per_tick: u64,
    link_type: u16,
}

impl Pcap {
    pub fn recognises(head: &[u8]) -> bool {
        let magics = [MICROSECONDS, NANOSECONDS];
        magics
            .iter()
            .any(|&magic| ByteOrder::of(magic, head).is_some())
    }

    /// Reads the file header.
    pub fn open(source: &mut Source) -> Result<Self, Error> {
        let header = source.array::<24>()?;
        let (order, nanos_per_tick) = match ByteOrder::of(NANOSECONDS, &header) {
            Some(order) => (order, 1),
            None => (
                ByteOrder::of(MICROSECONDS, &header).unwrap_or_default(),
                1000,
            ),
        };
        // The upper half of the field may give the length of an FCS.
        let link_type = order.u32(&header, 20) as u16;
        if !link_type::READ.contains(&link_type) {
            return Err(link_type::unsupported(&format!("link type {link_type}")));
        }
        Ok(Self {
            order,
            nanos_per_tick,
            link_type,
        })
    }

    pub fn next(&self, source: &mut Source) -> Result<Option<Record>, Error> {
        if !source.begin_record()? {
            return Ok(None);
        }
        let header = source.array::<16>()?;
        let [seconds, ticks, len, original_len] =
            [0, 4, 8, 12].map(|at| self.order.u32(&header, at));
        let fraction = Duration::from_nanos(u64::from(ticks) * self.nanos_per_tick);
        Ok(Some(Record {
            link_type: self.link_type,
            time: Duration::from_secs(seconds.into()) + fraction,
            data: source.bytes(len as usize)?,
            original_len: original_len as usize,
            damaged: false,
        }))
    }
}

pub(crate) fn write_words(out: &mut dyn Write, words: &[u32]) -> io::Result<()> {
    words
        .iter()
        .try_for_each(|word| out.write_all(&word.to_le_bytes()))
}

/// Stamps are in microseconds, which every tool reads. ERF records carry a finer one of their own.
pub(crate) fn write_header(out: &mut dyn Write, link_type: u16) -> io::Result<()> {
    let version_2_4 = 0x0004_0002;
    write_words(
        out,
        &[
            MICROSECONDS,
            version_2_4,
            0,
            0,
            MAX_RECORD_LEN as u32,
            link_type.into(),
        ],
    )
}

pub(crate) fn write_record(out: &mut dyn Write, record: &Record) -> io::Result<()> {
    let (seconds, micros) = (record.time.as_secs() as u32, record.time.subsec_micros());
    write_words(
        out,
        &[
            seconds,
            micros,
            record.data.len() as u32,
            record.original_len as u32,
        ],
    )?;
    out.write_all(&record.data)
}
