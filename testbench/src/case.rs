//! One packet into a core, what the model expects for it, and the comparison.

use ibforge_model::{self as model, Link, Packet, Parsed, Verdict};
use ibforge_sim::stream::{Fields, Frame};

use crate::bus::Stream;
use crate::dut::{Side, Target};
use crate::fields;
use crate::mismatch::{
    Mismatch, check_bytes, check_keep, check_ports, check_sideband, check_verdict, compare,
};

/// The ICRC and the tail byte.
const OPA_16B_TRAILER: usize = 5;

/// One packet on a core's input ports.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stimulus {
    pub frame: Frame,
    /// It enters a RoCE builder by the bypass.
    pub bypass: bool,
    /// The core is reset this many cycles after the packets before this one have gone in.
    pub reset_after: Option<u16>,
    /// The verdict that a test's rule calls for, which holds the model to account as well.
    pub intent: Option<Verdict>,
}

impl From<Frame> for Stimulus {
    fn from(frame: Frame) -> Self {
        Self {
            frame,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug)]
pub enum Expected {
    /// The parser's reading.
    Parsed(Parsed),
    /// The frame passes unchanged.
    Bypassed,
    /// The builder's bytes for a packet, which is given with its derived fields.
    Built(model::Frame, Packet),
    /// The builder marks the packet as bad, for this kind of reason.
    Spoiled(&'static str),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub stimulus: Stimulus,
    pub expected: Expected,
    /// Holds a failed packet to its CRC flags too, which is more than a parser has to offer.
    pub has_crc_flags: bool,
}

impl Case {
    pub fn new(target: &Target, side: Side, stimulus: Stimulus) -> Self {
        let frame = &stimulus.frame;
        let expected = match side {
            Side::Rx => {
                let parsed = model::parse(&fields::from_wire(target.link, frame), &target.options);
                match parsed.verdict {
                    Verdict::NotRdma => Expected::Bypassed,
                    _ => Expected::Parsed(parsed),
                }
            }
            Side::Tx if stimulus.bypass => Expected::Bypassed,
            Side::Tx => expect_built(target, frame),
        };
        Self {
            stimulus,
            expected,
            has_crc_flags: false,
        }
    }

    /// The model's verdict, for a parser's case.
    pub fn verdict(&self) -> Verdict {
        match &self.expected {
            Expected::Parsed(parsed) => parsed.verdict,
            _ => Verdict::NotRdma,
        }
    }

    pub fn input(&self) -> Stream {
        match self.stimulus.bypass {
            true => Stream::Bypass,
            false => Stream::Main,
        }
    }

    pub fn output(&self) -> Stream {
        match self.expected {
            Expected::Bypassed if !self.stimulus.bypass => Stream::Bypass,
            _ => Stream::Main,
        }
    }

    /// What must come out, and whether that includes its bytes: those of a failed packet are undefined.
    pub fn due(&self) -> (Frame, bool) {
        let sent = &self.stimulus.frame;
        let (mut frame, has_bytes) = match &self.expected {
            Expected::Parsed(parsed) => {
                let (mut frame, is_ok) = (Frame::default(), parsed.verdict == Verdict::Ok);
                if is_ok {
                    (frame.data, frame.fields) =
                        (parsed.packet.payload.clone(), header_ports(parsed));
                }
                frame
                    .fields
                    .insert("verdict".into(), parsed.verdict.code().into());
                (frame, is_ok)
            }
            Expected::Bypassed => (
                Frame {
                    error: sent.error,
                    ..Frame::new(sent.data.clone())
                },
                true,
            ),
            Expected::Built(frame, _) => (fields::to_wire(frame.clone()), true),
            Expected::Spoiled(_) => (
                Frame {
                    error: true,
                    ..Frame::default()
                },
                false,
            ),
        };
        frame.sideband = sent.sideband.clone();
        (frame, has_bytes)
    }

    pub fn check(&self, target: &Target, got: &Frame) -> Result<(), Mismatch> {
        let sent = &self.stimulus.frame;
        if let Some(intent) = self.stimulus.intent {
            compare("the model's verdict", None, self.verdict(), intent)?;
        }
        match &self.expected {
            Expected::Parsed(parsed) => {
                check_parsed(parsed, got)?;
                if self.has_crc_flags {
                    check_ports(target.link, "m_", &got.fields, &crc_flags(parsed, sent))?;
                }
            }
            Expected::Bypassed => {
                check_bytes("the bypassed frame", &got.data, &sent.data)?;
                compare("tuser", None, got.error, sent.error)?;
                check_keep(got, false)?;
            }
            Expected::Built(frame, _) => check_built(target, frame, got)?,
            Expected::Spoiled(reason) => check_spoiled(target, reason, got)?,
        }
        check_sideband("m_sideband", &got.sideband, &sent.sideband)
    }
}

fn expect_built(target: &Target, request: &Frame) -> Expected {
    if !request.is_packed() {
        return Expected::Spoiled("tkeep");
    }
    if request.fields.get("payload_len") != Some(&(request.data.len() as u128)) {
        return Expected::Spoiled("payload_len");
    }
    let mut packet = fields::to_packet(target, request);
    // A builder reads only the ports of the headers that the opcode calls for.
    packet.fit(&target.options);
    let ether_type = packet.eth.map(|eth| eth.ether_type);
    match model::derive(&mut packet, &target.options) {
        // The model works the EtherType out, where the builder reads it to choose the headers.
        Ok(()) if packet.eth.map(|eth| eth.ether_type) != ether_type => {
            Expected::Spoiled("headers")
        }
        Ok(()) => Expected::Built(model::emit(&packet), packet),
        Err(error) if error.field == "payload" => Expected::Spoiled("size"),
        Err(_) => Expected::Spoiled("headers"),
    }
}

/// What a parser shows beside the payload and the verdict of a good packet.
fn header_ports(parsed: &Parsed) -> Fields {
    let mut expected = fields::of_packet(&parsed.packet);
    if parsed.packet.opa_ethr.is_some() {
        // The pad count comes in the last byte, too late for this port.
        let overhead = parsed.packet.header_len() + OPA_16B_TRAILER;
        let padded = (overhead + parsed.packet.payload.len()).next_multiple_of(8) - overhead;
        expected.insert("payload_len".into(), padded as u128);
    }
    expected.extend(known_flags(parsed));
    expected
}

/// The flag of each CRC that the model could check. Bytes with holes in them have no CRC.
pub fn crc_flags(parsed: &Parsed, wire: &Frame) -> Fields {
    match wire.is_packed() {
        true => known_flags(parsed),
        false => Fields::new(),
    }
}

fn known_flags(parsed: &Parsed) -> Fields {
    let flags = [("icrc_ok", parsed.icrc_ok), ("vcrc_ok", parsed.vcrc_ok)].into_iter();
    let flags = flags.filter_map(|(name, flag)| Some((name.into(), flag?.into())));
    flags.collect()
}

fn check_parsed(parsed: &Parsed, got: &Frame) -> Result<(), Mismatch> {
    check_verdict("m_verdict", &got.fields, parsed.verdict)?;
    check_keep(got, parsed.verdict != Verdict::Ok)?;
    if parsed.verdict != Verdict::Ok {
        return Ok(());
    }
    let link = parsed.packet.format.link();
    check_ports(link, "m_", &got.fields, &header_ports(parsed))?;
    check_bytes("the payload", &got.data, &parsed.packet.payload)
}

fn check_built(target: &Target, expected: &model::Frame, got: &Frame) -> Result<(), Mismatch> {
    compare("m_axis_tuser", None, u8::from(got.error), 0)?;
    check_keep(got, false)?;
    let frame = fields::from_wire(target.link, got);
    if frame == *expected {
        return Ok(());
    }
    compare(
        "m_format",
        Some(0),
        frame.format.name(),
        expected.format.name(),
    )?;
    compare("m_sc4", Some(0), frame.sc4, expected.sc4)?;
    let Err(mut mismatch) = check_bytes("the packet", &frame.bytes, &expected.bytes) else {
        return Ok(());
    };
    // A field's name says more than an offset.
    let ours = model::parse(&frame, &target.options).packet;
    let theirs = model::parse(expected, &target.options).packet;
    let mut pairs = ours.fields().into_iter().zip(theirs.fields());
    if let Some((got, field)) =
        pairs.find(|(a, b)| a != b && (a.header, a.name) == (b.header, b.name))
    {
        let name = format!("{}.{}", field.header, field.name);
        let (got, value) = (format!("{:#x}", got.value), format!("{:#x}", field.value));
        return compare(&name, mismatch.offset.or(Some(0)), got, value);
    }
    if let Some(at) = mismatch.offset {
        mismatch.field += part_at(&theirs, at);
    }
    Err(mismatch)
}

fn part_at(packet: &Packet, at: usize) -> &'static str {
    let payload_end = packet.header_len() + packet.payload.len();
    let pad_end = payload_end + packet.bth.map_or(0, |bth| bth.pad_cnt.into());
    let icrc_end = pad_end + packet.bth.map_or(0, |_| 4);
    match at {
        _ if at < packet.header_len() => " (headers)",
        _ if at < payload_end => " (payload)",
        _ if at < pad_end => " (pad)",
        _ if at < icrc_end => " (ICRC)",
        _ if packet.format.link() == Link::Ib => " (VCRC)",
        _ => " (trailer)",
    }
}

const ETHERNET_MIN_BYTES: usize = 60;

fn check_spoiled(target: &Target, reason: &str, got: &Frame) -> Result<(), Mismatch> {
    if !got.error {
        let field = format!("m_axis_tuser of a packet with bad {reason}");
        compare(&field, None, 0, 1)?;
    }
    check_keep(got, true)?;
    // Omni-Path has no CRC of ours to spoil.
    if target.link == Link::Opa {
        return Ok(());
    }
    // A MAC would pad a shorter frame, or refuse it.
    if target.link == Link::Roce && target.claims.is_none() && got.data.len() < ETHERNET_MIN_BYTES {
        let field = format!("the bytes of a frame with bad {reason}");
        compare(&field, None, got.data.len(), ETHERNET_MIN_BYTES)?;
    }
    // A receiver that never sees tuser must refuse the bytes too.
    let frame = model::Frame::new(target.link.into(), got.data.clone());
    let parsed = model::parse(&frame, &model::Options::default());
    let flags = [parsed.icrc_ok, parsed.vcrc_ok];
    if flags.contains(&Some(true)) && !flags.contains(&Some(false)) {
        let field = format!("the CRC of a packet with bad {reason}");
        compare(&field, None, "right", "a wrong one")?;
    }
    Ok(())
}
