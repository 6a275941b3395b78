//! Everything from the GRH on, which is the same on every link.

use super::Parsed;
use crate::header::{Bth, Grh};
use crate::{Error, Format, Opcode, Options, Packet, Verdict};

/// Reads headers one after another. `end` counts on past the bytes, to where they should have ended.
pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    pub end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], start: usize) -> Self {
        Self { bytes, end: start }
    }

    /// Adds the header `key` to the packet if its bytes are all there.
    pub fn read(&mut self, key: &str, packet: &mut Packet) {
        let format = packet.format;
        let rest = self.bytes.get(self.end..).unwrap_or_default();
        let Some((_, header)) = packet.entry(key) else {
            return;
        };
        self.end += header.blank().len();
        if header.load(rest, format).is_none() {
            packet.remove(key);
        }
    }

    /// Reads the BTH and the headers of its opcode, and returns the pad count.
    pub fn read_transport(&mut self, packet: &mut Packet, options: &Options) -> usize {
        self.read("bth", packet);
        let Some(bth) = packet.bth else { return 0 };
        let extended = options.headers(bth, packet.format.link());
        extended.for_each(|key| self.read(key, packet));
        bth.pad_cnt.into()
    }

    /// Takes the payload of a packet of `len` bytes, whose last `trailer` are not payload.
    /// Returns whether there is room for the headers and the trailer.
    pub fn read_payload(&self, packet: &mut Packet, len: usize, trailer: usize) -> bool {
        let stop = len.saturating_sub(trailer).min(self.bytes.len());
        packet.payload = self.bytes.get(self.end..stop).unwrap_or_default().to_vec();
        self.end + trailer <= len
    }
}

/// The last three checks. `pay_len` is the number of bytes that follow the GRH.
pub(super) fn check(parsed: &mut Parsed, pay_len: usize, options: &Options) {
    if let Some(grh) = parsed.packet.grh {
        let usual = Grh::default();
        let right = (usual.ip_ver, usual.nxt_hdr, pay_len);
        parsed.require(
            (grh.ip_ver, grh.nxt_hdr, grh.pay_len.into()) == right,
            Verdict::BadGrh,
        );
    }
    if let Some(Bth { opcode, tver, .. }) = parsed.packet.bth {
        let format = parsed.packet.format;
        let known = options.knows(opcode, format.link());
        // hfi1 sends its 16B congestion notifications with TVer 1.
        let cnp_16b = known && format == Format::Opa16b && opcode == Opcode::cnp(format.link());
        parsed.require(tver <= u8::from(cnp_16b), Verdict::BadTver);
        parsed.require(options.takes(opcode, format.link()), Verdict::BadOpcode);
    }
}

/// Checks the GRH and the opcode against the options, and adds the opcode's headers. It has no others.
pub(super) fn complete(packet: &mut Packet, options: &Options) -> Result<(), Error> {
    let link = packet.format.link();
    let bth = packet.bth;
    let bth = bth.ok_or_else(|| Error::new("bth", "the packet needs one"))?;
    let (opcode, catalog) = (bth.opcode, options.catalog);
    let name = || catalog.name(opcode, link);
    let fault = |reason: String| Err(Error::new("bth.opcode", reason));
    match catalog.transport(opcode, link) {
        _ if options.takes(opcode, link) => {}
        None => return fault(format!("{} is not an opcode on {link}", name())),
        Some(transport) => return fault(format!("the transport {transport} is left out")),
    }
    require_grh_support(packet, options)?;
    let mut own = options.headers(bth, link);
    let is_stray = |key: &&str| Packet::follows_bth(key) && !own.clone().any(|own| own == *key);
    let Some(key) = packet.headers().into_iter().find(is_stray) else {
        return own.try_for_each(|key| packet.add(key));
    };
    let dest_qp = u32::MAX;
    let mut usual = options.headers(Bth { dest_qp, ..bth }, link);
    let reason = match usual.any(|own| own == key) {
        true => format!(
            "a packet to QP {} has no such header; set bth.dest_qp",
            bth.dest_qp
        ),
        false => format!("opcode {} has no such header", name()),
    };
    Err(Error::new(key, reason))
}

pub(super) fn require_grh_support(packet: &Packet, options: &Options) -> Result<(), Error> {
    match packet.grh {
        Some(_) if !options.grh => Err(Error::new("grh", "the GRH is left out")),
        _ => Ok(()),
    }
}

/// Sets PadCnt, and PayLen to the number of bytes that follow the GRH.
pub(super) fn set_lengths(packet: &mut Packet, pad: usize, pay_len: usize) {
    if let Some(bth) = &mut packet.bth {
        bth.pad_cnt = pad as u8;
        if let Some(grh) = &mut packet.grh {
            grh.pay_len = pay_len as u16;
        }
    }
}

/// The bytes that bring `len` up to a multiple of `unit`.
pub(super) fn pad_to(unit: usize, len: usize) -> usize {
    len.next_multiple_of(unit) - len
}
