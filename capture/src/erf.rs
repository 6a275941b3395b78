//! Endace's extensible record format, as a file of its own or inside pcap and pcapng.

use std::time::Duration;

use ibforge_model::{Format, Frame};

use crate::link_type::{self, Content};
use crate::source::Source;
use crate::{Error, Record};

const HEADER_LEN: usize = 16;
const EXTENSION_LEN: usize = 8;
const MORE: u8 = 0x80;

const ETHERNET: u8 = 2;
const COLOURED_ETHERNET: [u8; 3] = [11, 16, 20];
const INFINIBAND: u8 = 21;
const INFINIBAND_LINK: u8 = 25;
const META: u8 = 27;
const OPA: u8 = 28;
const OPA_9B: u8 = 29;
const PAD: u8 = 48;

const VARIABLE_LENGTH: u8 = 1 << 2;
const RECEIVE_ERROR: u8 = 1 << 4;
/// Bit 6, once reserved too, is the top bit of the interface's number.
const RESERVED_FLAG: u8 = 1 << 7;

/// Type 28 starts with a port, a direction and the adapter's control word: the PBC or the RHF.
const OPA_PREFIX_LEN: usize = 16;
const OUTBOUND: u8 = 0;
const INBOUND: u8 = 1;
const PBC_BYPASS: u64 = 1 << 28;
const PBC_SC4: u64 = 1 << 30;
const RHF_TYPE: u64 = 7 << 12;
const RHF_BYPASS: u64 = 4 << 12;
const RHF_EAGER: u64 = 1 << 12;
const RHF_SC4: u64 = 1 << 27;
const RHF_BAD_ICRC: u64 = 1 << 63;

fn length(header: &[u8], at: usize) -> usize {
    u16::from_be_bytes([header[at], header[at + 1]]).into()
}

/// ERF has no magic number, so this asks whether the first header makes sense.
pub(crate) fn recognises(head: &[u8]) -> bool {
    head.len() >= HEADER_LEN
        && matches!(head[8] & !MORE, 1..=OPA_9B | PAD)
        && head[9] & RESERVED_FLAG == 0
        && length(head, 10) >= HEADER_LEN
}

/// The next record of a bare ERF file.
pub(crate) fn next(source: &mut Source) -> Result<Option<Record>, Error> {
    while source.begin_record()? {
        let header = source.array::<HEADER_LEN>()?;
        let original_len = length(&header, 10);
        let Some(rest) = original_len.checked_sub(HEADER_LEN) else {
            return Err(
                source.corrupt(format!("an ERF record cannot be {original_len} bytes long"))
            );
        };
        let data = [&header[..], &source.bytes(rest)?].concat();
        if header[8] & !MORE != PAD {
            let (link_type, time) = (link_type::ERF, Duration::ZERO);
            return Ok(Some(Record {
                link_type,
                time,
                data,
                original_len,
                damaged: false,
            }));
        }
    }
    Ok(None)
}

pub(crate) fn unwrap(record: Record) -> Content {
    let mut data = record.data;
    let Some(&header) = data.first_chunk::<HEADER_LEN>() else {
        return Content::Unsupported("an ERF header that is cut short".into());
    };
    let (mut start, mut more) = (HEADER_LEN, header[8] & MORE != 0);
    while more {
        more = data.get(start).is_some_and(|first| first & MORE != 0);
        start += EXTENSION_LEN;
    }
    let mut wire_len = length(&header, 14);
    let mut frame = match header[8] & !MORE {
        INFINIBAND => Frame::new(Format::Ib, []),
        INFINIBAND_LINK => Frame::new(Format::FlowControl, []),
        OPA_9B => Frame::new(Format::Opa9b, []),
        OPA => {
            let frame = opa_frame(data.get(start..).and_then(<[u8]>::first_chunk));
            start += OPA_PREFIX_LEN;
            wire_len = wire_len.saturating_sub(OPA_PREFIX_LEN);
            frame
        }
        kind if kind == ETHERNET || COLOURED_ETHERNET.contains(&kind) => {
            start += 2;
            Frame::new(Format::Roce, [])
        }
        META | PAD => return Content::Nothing,
        kind => return Content::Unsupported(format!("ERF type {kind}")),
    };
    data.drain(..start.min(data.len()));
    // The record length may be rounded up, even past the bytes that are there.
    data.truncate(wire_len);
    frame.phy_error |= record.damaged || header[9] & RECEIVE_ERROR != 0;
    frame.bytes = data;
    let frame = link_type::cut_from(frame, wire_len);

    let stamp = u64::from_le_bytes(std::array::from_fn(|n| header[n]));
    let nanos = ((stamp & 0xFFFF_FFFF) * 1_000_000_000 + (1 << 31)) >> 32;
    let time = Duration::new(stamp >> 32, nanos as u32);
    Content::Packet(if stamp == 0 { record.time } else { time }, frame)
}

/// An empty frame with the side information of a type 28 prefix.
fn opa_frame(prefix: Option<&[u8; OPA_PREFIX_LEN]>) -> Frame {
    let prefix = prefix.copied().unwrap_or_default();
    let word = u64::from_le_bytes(std::array::from_fn(|n| prefix[8 + n]));
    let (bypass, sc4, bad) = match prefix[1] {
        OUTBOUND => (word & PBC_BYPASS != 0, word & PBC_SC4 != 0, false),
        INBOUND => (
            word & RHF_TYPE == RHF_BYPASS,
            word & RHF_SC4 != 0,
            word & RHF_BAD_ICRC != 0,
        ),
        _ => (false, false, false),
    };
    let mut frame = Frame::new(
        if bypass {
            Format::Opa16b
        } else {
            Format::Opa9b
        },
        [],
    );
    (frame.sc4, frame.phy_error) = (sc4 && !bypass, bad);
    frame
}

fn opa_prefix(frame: &Frame) -> Vec<u8> {
    let kind = if frame.format == Format::Opa16b {
        RHF_BYPASS
    } else {
        RHF_EAGER
    };
    let rhf = kind | if frame.sc4 { RHF_SC4 } else { 0 };
    [[1, INBOUND, 0, 0, 0, 0, 0, 0], rhf.to_le_bytes()].concat()
}

/// The ERF record of a frame. `bare_9b` asks for type 29 in place of 28.
pub(crate) fn wrap(frame: &Frame, time: Duration, bare_9b: bool) -> Result<Vec<u8>, Error> {
    let (kind, prefix) = match frame.format {
        Format::Opa9b if bare_9b && !frame.sc4 => (OPA_9B, vec![]),
        _ if bare_9b => {
            return Err(Error::Unwritable(
                "ERF type 29 holds only 9B packets whose sc4 is 0".into(),
            ));
        }
        Format::Opa9b | Format::Opa16b => (OPA, opa_prefix(frame)),
        Format::FlowControl => (INFINIBAND_LINK, vec![]),
        Format::Roce => (ETHERNET, vec![0; 2]),
        _ => (INFINIBAND, vec![]),
    };
    let len16 = |len: usize| {
        let too_long = || format!("{} bytes do not fit in an ERF record", frame.wire_len());
        u16::try_from(len)
            .map(u16::to_be_bytes)
            .map_err(|_| Error::Unwritable(too_long()))
    };
    let fraction = ((u64::from(time.subsec_nanos()) << 32) + 500_000_000) / 1_000_000_000;
    let parts: [&[u8]; 7] = [
        &(time.as_secs() << 32 | fraction).to_le_bytes(),
        &[
            kind,
            VARIABLE_LENGTH | if frame.phy_error { RECEIVE_ERROR } else { 0 },
        ],
        &len16(HEADER_LEN + prefix.len() + frame.bytes.len())?,
        &[0; 2],
        &len16(
            frame
                .wire_len()
                .saturating_add(if kind == OPA { prefix.len() } else { 0 }),
        )?,
        &prefix,
        &frame.bytes,
    ];
    Ok(parts.concat())
}
