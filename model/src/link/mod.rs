//! Parsing and building: what all formats share, and the choice among them.

mod flow_control;
mod lrh;
mod opa16b;
mod roce;
mod transport;

use crate::packet::first_header;
use crate::{Error, Format, Frame, Options, Packet, Verdict};

/// The model's reading of a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parsed {
    /// `Ok`, or the first check that failed.
    pub verdict: Verdict,
    /// Whether the ICRC is right; `None` if there is none, or it cannot be checked.
    pub icrc_ok: Option<bool>,
    /// Whether the VCRC is right; `None` if there is none, or it cannot be checked.
    pub vcrc_ok: Option<bool>,
    /// The packet. If it failed: the headers that are there, and a best guess at the payload.
    pub packet: Packet,
}

impl Parsed {
    /// A reading with no word on either CRC.
    pub fn new(verdict: Verdict, packet: Packet) -> Self {
        Self {
            verdict,
            icrc_ok: None,
            vcrc_ok: None,
            packet,
        }
    }

    /// Records a check. The first one that fails gives the verdict.
    fn require(&mut self, holds: bool, otherwise: Verdict) {
        if !holds && self.verdict == Verdict::Ok {
            self.verdict = otherwise;
        }
    }
}

/// Reads and checks a frame as the hardware parser does.
pub fn parse(frame: &Frame, options: &Options) -> Parsed {
    let packet = Packet::new(frame.format).with_catalog(options.catalog);
    let mut parsed = Parsed::new(Verdict::Ok, packet);
    parsed.require(frame.snapped_from.is_none(), Verdict::Snapped);
    parsed.require(!frame.phy_error, Verdict::PhyError);
    parsed.require(!frame.bad_keep, Verdict::BadKeep);
    match frame.format {
        Format::Ib | Format::Opa9b => lrh::parse(frame, options, &mut parsed),
        Format::Opa16b => opa16b::parse(frame, options, &mut parsed),
        Format::Roce => roce::parse(frame, options, &mut parsed),
        Format::FlowControl => flow_control::parse(frame, &mut parsed),
    }
    parsed
}

/// Makes a frame as the hardware builder does: [`derive()`], then [`emit`].
///
/// It fails where the builder would spoil the packet.
pub fn build(packet: &Packet, options: &Options) -> Result<Frame, Error> {
    let mut packet = packet.clone();
    derive(&mut packet, options)?;
    Ok(emit(&packet))
}

/// Completes a packet, so that it equals what parsing its frame gives back.
///
/// Headers that it needs and lacks are added at their defaults. LNH, L4 type, EtherType, lengths,
/// pad count and the IPv4 checksum are overwritten. It is an error if a value does not fit, a header
/// does not belong, the size is out of range, or the packet needs something that `options` leave out.
pub fn derive(packet: &mut Packet, options: &Options) -> Result<(), Error> {
    let mut described = packet.described.iter();
    if let Some(own) = described.find(|own| options.catalog.layout(own.key()) != Some(own.layout)) {
        return Err(Error::new(own.key(), "the options describe no such header"));
    }
    packet.catalog = options.catalog;
    packet.entry(first_header(packet.format));
    match packet.format {
        Format::Ib | Format::Opa9b => lrh::derive(packet, options)?,
        Format::Opa16b => opa16b::derive(packet, options)?,
        Format::Roce => roce::derive(packet, options)?,
        Format::FlowControl => flow_control::derive(packet)?,
    }
    if packet.icrc.is_some() && packet.format.link() != crate::Link::Opa {
        return Err(Error::new(
            "icrc",
            "only Omni-Path packets take their ICRC as given",
        ));
    }
    let mut fits = Ok(());
    packet.each_field(|field| {
        if fits.is_ok() {
            fits = field.check_fits();
        }
    });
    fits
}

/// Writes a packet exactly as it stands, with as much pad as its BTH says and with right CRCs.
///
/// Nothing is derived or checked, so this is the way to make a packet with one wrong field.
pub fn emit(packet: &Packet) -> Frame {
    let mut frame = Frame::new(
        packet.format,
        Vec::with_capacity(packet.payload.len() + 160),
    );
    packet.each_header(|_, header| header.append(&mut frame.bytes, packet.format));
    frame.bytes.extend_from_slice(&packet.payload);
    let pad = packet.bth.map_or(0, |bth| usize::from(bth.pad_cnt));
    frame.bytes.resize(frame.bytes.len() + pad, 0);
    match packet.format {
        Format::Ib | Format::Opa9b => lrh::finish(packet, &mut frame),
        Format::Opa16b => opa16b::finish(packet, &mut frame.bytes),
        Format::Roce => roce::finish(packet, &mut frame.bytes),
        Format::FlowControl => append_vcrc(&mut frame.bytes),
    }
    frame
}

/// Makes the CRCs that [`parse`] checks right again after a change to the bytes.
///
/// The IPv4 checksum is left alone, and so is a frame too damaged to have a place for its CRCs.
pub fn reseal(frame: &mut Frame, options: &Options) {
    match frame.format {
        Format::Ib | Format::Opa9b => lrh::reseal(frame, options),
        Format::Opa16b => {}
        Format::Roce => roce::reseal(&mut frame.bytes, options),
        Format::FlowControl => flow_control::reseal(&mut frame.bytes),
    }
}

fn append_vcrc(bytes: &mut Vec<u8>) {
    bytes.extend(crate::crc::vcrc(bytes).to_le_bytes());
}

/// Whether the last two of `bytes` are the VCRC of the others.
fn vcrc_ok(bytes: &[u8]) -> Option<bool> {
    let (covered, stored) = bytes.split_last_chunk()?;
    Some(crate::crc::vcrc(covered) == u16::from_le_bytes(*stored))
}

/// Fails on a header that is neither in `allowed` nor, if that has a BTH, one that follows it.
fn refuse_others(packet: &Packet, allowed: &[&str], kind: &str) -> Result<(), Error> {
    let follows_bth = |key: &str| allowed.contains(&"bth") && Packet::follows_bth(key);
    let belongs = |key: &&str| allowed.contains(key) || follows_bth(key);
    match packet.headers().into_iter().find(|key| !belongs(key)) {
        Some(key) => Err(Error::new(key, format!("{kind} has no such header"))),
        None => Ok(()),
    }
}

fn limit_payload(packet: &Packet, most: usize) -> Result<(), Error> {
    match packet.payload.len() {
        len if len <= most => Ok(()),
        len => Err(Error::new(
            "payload",
            format!("{len} bytes, but this packet holds at most {most}"),
        )),
    }
}

/// The largest Omni-Path MTU.
const OPA_MAX_PAYLOAD: usize = 10_240;
const ICRC_LEN: usize = 4;
