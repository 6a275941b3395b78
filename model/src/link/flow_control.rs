//! Flow-control link packets: four bytes and a CRC that follows the VCRC's rule.

use super::{Parsed, refuse_others, vcrc_ok};
use crate::header::FlowControl;
use crate::{Error, Frame, Packet, Verdict, crc};

const LEN: usize = FlowControl::LEN + 2;

pub(super) fn parse(frame: &Frame, parsed: &mut Parsed) {
    parsed.packet.flow_control = FlowControl::parse(&frame.bytes, frame.format);
    // Captures pad these packets, so more bytes may follow.
    parsed.vcrc_ok = frame.bytes.get(..LEN).and_then(vcrc_ok);
    parsed.require(parsed.vcrc_ok.is_some(), Verdict::BadLength);
    parsed.require(parsed.vcrc_ok == Some(true), Verdict::BadVcrc);
    parsed.require(
        parsed.packet.flow_control.is_some_and(|fc| fc.op <= 1),
        Verdict::BadOpcode,
    );
}

pub(super) fn derive(packet: &Packet) -> Result<(), Error> {
    refuse_others(packet, &["flow_control"], "a flow-control packet")?;
    super::limit_payload(packet, 0)
}

pub(super) fn reseal(bytes: &mut [u8]) {
    if let Some(packet) = bytes.get_mut(..LEN) {
        let (covered, stored) = packet.split_at_mut(FlowControl::LEN);
        stored.copy_from_slice(&crc::vcrc(covered).to_le_bytes());
    }
}
