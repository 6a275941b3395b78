//! The pcapng container.

use std::io::{self, Write};
use std::time::Duration;

use crate::pcap::write_words;
use crate::source::{ByteOrder, Source};
use crate::{Error, Record};

const SECTION: u32 = 0x0A0D_0D0A;
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;
/// Journal entries and custom blocks, to which Wireshark gives frame numbers.
const NUMBERED: [u32; 3] = [9, 0x0000_0BAD, 0x4000_0BAD];
const BYTE_ORDER_MAGIC: u32 = 0x1A2B_3C4D;

const OPTION_FLAGS: u16 = 2;
const OPTION_RESOLUTION: u16 = 9;
const OPTION_TIME_OFFSET: u16 = 14;
const LINK_ERROR_FLAGS: u64 = 0xFF00_0000;
const SYMBOL_ERROR_FLAG: u32 = 1 << 31;

/// The type and both copies of the length.
const FRAMING_LEN: usize = 12;
const MAX_INTERFACES: usize = 1 << 16;
/// Wireshark's own limit, for the blocks that are skipped.
const MAX_BLOCK_LEN: usize = 16 << 20;

struct Interface {
    link_type: u16,
    snap_len: usize,
    ticks_per_second: u128,
    offset_seconds: i64,
}

impl Interface {
    fn time(&self, ticks: u64) -> Duration {
        let (ticks, rate) = (u128::from(ticks), self.ticks_per_second);
        let seconds = ((ticks / rate) as u64).saturating_add_signed(self.offset_seconds);
        Duration::new(seconds, (ticks % rate * 1_000_000_000 / rate) as u32)
    }
}

/// What a block holds.
pub(crate) enum Block {
    Packet(Record),
    /// Something else that counts as a record.
    Numbered,
}

#[derive(Default)]
pub(crate) struct Pcapng {
    order: ByteOrder,
    interfaces: Vec<Interface>,
}

impl Pcapng {
    pub fn recognises(head: &[u8]) -> bool {
        // The section type alone could be the blank lines of a text file.
        head.starts_with(&SECTION.to_le_bytes()) && (head.len() < 12 || head.contains(&0))
    }

    pub fn next(&mut self, source: &mut Source) -> Result<Option<Block>, Error> {
        while source.begin_record()? {
            let header = source.array::<8>()?;
            let kind = self.order.u32(&header, 0);
            let mut framing = FRAMING_LEN;
            if kind == SECTION {
                let order = ByteOrder::of(BYTE_ORDER_MAGIC, &source.array::<4>()?);
                self.order = order.ok_or_else(|| source.corrupt("it has no byte-order mark"))?;
                self.interfaces.clear();
                framing += 4;
            }
            let len = self.order.u32(&header, 4) as usize;
            if len < framing || !len.is_multiple_of(4) {
                return Err(source.corrupt(format!("a block cannot be {len} bytes long")));
            }
            let block = self.body(kind, len - framing, source)?;
            if source.array::<4>()? != header[4..] {
                return Err(source.corrupt("its two lengths differ"));
            }
            if block.is_some() {
                return Ok(block);
            }
        }
        Ok(None)
    }

    fn body(&mut self, kind: u32, len: usize, source: &mut Source) -> Result<Option<Block>, Error> {
        match kind {
            INTERFACE => {
                let interface = self.interface(&source.bytes(len)?);
                self.interfaces
                    .push(interface.map_err(|reason| source.corrupt(reason))?);
                Ok(None)
            }
            ENHANCED_PACKET | OBSOLETE_PACKET | SIMPLE_PACKET => {
                let record = self.packet(kind, source.bytes(len)?);
                Ok(Some(Block::Packet(
                    record.map_err(|reason| source.corrupt(reason))?,
                )))
            }
            _ if len > MAX_BLOCK_LEN => Err(source.corrupt(format!("it claims {len} bytes"))),
            _ => {
                source.skip(len)?;
                Ok(NUMBERED.contains(&kind).then_some(Block::Numbered))
            }
        }
    }

    /// The value of a numeric option.
    fn option(&self, mut options: &[u8], wanted: u16) -> Option<u64> {
        loop {
            let (header, rest) = options.split_at_checked(4)?;
            let len = usize::from(self.order.u16(header, 2));
            if self.order.u16(header, 0) == wanted && len <= 8 {
                return Some(self.order.number(rest.get(..len)?));
            }
            options = rest.get(len.next_multiple_of(4)..)?;
        }
    }

    fn interface(&self, body: &[u8]) -> Result<Interface, &'static str> {
        let options = body.get(8..).ok_or("it is too short for an interface")?;
        if self.interfaces.len() == MAX_INTERFACES {
            return Err("the section has too many interfaces");
        }
        let resolution = self.option(options, OPTION_RESOLUTION).unwrap_or(6) as u32;
        let base: u128 = if resolution & 0x80 == 0 { 10 } else { 2 };
        Ok(Interface {
            link_type: self.order.u16(body, 0),
            snap_len: self.order.u32(body, 4) as usize,
            ticks_per_second: base.saturating_pow(resolution & 0x7F),
            offset_seconds: self.option(options, OPTION_TIME_OFFSET).unwrap_or(0) as i64,
        })
    }

    fn packet(&self, kind: u32, mut body: Vec<u8>) -> Result<Record, &'static str> {
        let start = if kind == SIMPLE_PACKET { 4 } else { 20 };
        let room = body
            .len()
            .checked_sub(start)
            .ok_or("it is too short for a packet")?;
        let word = |at| self.order.u32(&body, at);
        let interface = match kind {
            SIMPLE_PACKET => 0,
            OBSOLETE_PACKET => self.order.u16(&body, 0).into(),
            _ => word(0) as usize,
        };
        let interface = self
            .interfaces
            .get(interface)
            .ok_or("its interface was never described")?;
        let original_len = word(start - 4) as usize;
        let (time, len) = match (kind, interface.snap_len) {
            (SIMPLE_PACKET, 0) => (Duration::ZERO, original_len),
            (SIMPLE_PACKET, snap_len) => (Duration::ZERO, original_len.min(snap_len)),
            _ => (
                interface.time(u64::from(word(4)) << 32 | u64::from(word(8))),
                word(12) as usize,
            ),
        };
        if len > room {
            return Err("its packet is longer than the block");
        }
        let flags = self.option(&body[start + len.next_multiple_of(4)..], OPTION_FLAGS);
        let damaged = kind != SIMPLE_PACKET && flags.unwrap_or(0) & LINK_ERROR_FLAGS != 0;
        body.truncate(start + len);
        body.drain(..start);
        Ok(Record {
            link_type: interface.link_type,
            time,
            data: body,
            original_len,
            damaged,
        })
    }
}

pub(crate) fn write_section(out: &mut dyn Write) -> io::Result<()> {
    let (version_1_0, unknown_len) = (1, u32::MAX);
    write_words(
        out,
        &[
            SECTION,
            28,
            BYTE_ORDER_MAGIC,
            version_1_0,
            unknown_len,
            unknown_len,
            28,
        ],
    )
}

pub(crate) fn write_interface(out: &mut dyn Write, link_type: u16) -> io::Result<()> {
    let (resolution, nanoseconds) = (1 << 16 | u32::from(OPTION_RESOLUTION), 9);
    write_words(
        out,
        &[
            INTERFACE,
            32,
            link_type.into(),
            0,
            resolution,
            nanoseconds,
            0,
            32,
        ],
    )
}

pub(crate) fn write_record(out: &mut dyn Write, interface: u32, record: &Record) -> io::Result<()> {
    let flags = [4 << 16 | u32::from(OPTION_FLAGS), SYMBOL_ERROR_FLAG, 0];
    let options = if record.damaged { &flags[..] } else { &[] };
    let (len, padded) = (record.data.len(), record.data.len().next_multiple_of(4));
    let total = (FRAMING_LEN + 20 + padded + 4 * options.len()) as u32;
    let nanos = record.time.as_nanos() as u64;
    write_words(
        out,
        &[
            ENHANCED_PACKET,
            total,
            interface,
            (nanos >> 32) as u32,
            nanos as u32,
        ],
    )?;
    write_words(out, &[len as u32, record.original_len as u32])?;
    out.write_all(&record.data)?;
    out.write_all(&[0; 3][..padded - len])?;
    write_words(out, options)?;
    write_words(out, &[total])
}
