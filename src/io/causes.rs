//! Verdicts that are more likely the doing of a mirror port or a tap than of the sender.

use ibforge_capture::Captured;
use ibforge_model::header::{Bth, Grh, Udp};
use ibforge_model::{Format, Frame, Options, Packet, Verdict, parse, reseal};

/// Looking for a source port takes a while, and a mirror that rewrites it does so from the start.
const MOST_PORT_SEARCHES: u32 = 64;

/// The first likely cause of each kind.
#[derive(Default)]
pub struct Causes {
    cut: Option<String>,
    rewritten: Option<String>,
    port_searches: u32,
}

impl Causes {
    /// Takes only the verdict from a reading, since hardware gives a failed packet no headers.
    pub fn examine(&mut self, captured: &Captured, verdict: Verdict) {
        let (index, frame) = (captured.index, &captured.frame);
        match verdict {
            Verdict::BadLength if self.cut.is_none() => {
                self.cut = uncut_len(frame).map(|len| {
                    format!(
                        "packet {index} has {} of the {len} bytes that its headers state: \
                         a mirror port or a tap may be cutting packets short",
                        frame.bytes.len()
                    )
                });
            }
            Verdict::BadIcrc
                if self.rewritten.is_none() && self.port_searches < MOST_PORT_SEARCHES =>
            {
                self.port_searches += 1;
                self.rewritten = source_ports(frame).map(|(seen, sent)| {
                    format!(
                        "packet {index} has UDP source port {seen}, and the ICRC of port {sent}: \
                         a mirror port or a NAT may be rewriting it"
                    )
                });
            }
            _ => {}
        }
    }

    pub fn found(&self) -> impl Iterator<Item = &String> {
        self.cut.iter().chain(&self.rewritten)
    }
}

/// Where the BTH starts, in a packet that has one.
fn bth_start(packet: &Packet) -> Option<usize> {
    let mut outer = packet.clone();
    packet
        .bth?
        .opcode
        .headers()
        .for_each(|key| outer.remove(key));
    Some(outer.header_len() - Bth::LEN)
}

/// The length that a frame's headers state, if it is shorter and has no sign of being whole.
fn uncut_len(frame: &Frame) -> Option<usize> {
    let parsed = parse(frame, &Options::default());
    let (packet, bth) = (&parsed.packet, bth_start(&parsed.packet)?);
    let len = match (frame.format, packet.udp, packet.grh) {
        (Format::Ib, ..) if parsed.vcrc_ok != Some(true) => {
            4 * usize::from(packet.lrh?.pkt_len) + 2
        }
        (Format::Roce, Some(udp), _) => bth - Udp::LEN + usize::from(udp.length),
        (Format::Roce, _, Some(Grh { pay_len, .. })) => bth + usize::from(pay_len),
        _ => return None,
    };
    (frame.bytes.len() < len && parsed.icrc_ok != Some(true)).then_some(len)
}

/// A frame's UDP source port, and the one that would make its ICRC right.
///
/// The ICRC has 16 bits more than the port, so other damage finds one once in 65,536 times.
fn source_ports(frame: &Frame) -> Option<(u16, u16)> {
    let packet = parse(frame, &Options::default()).packet;
    let (udp, start) = (packet.udp?, bth_start(&packet)? - Udp::LEN);
    let end = start + usize::from(udp.length);
    let icrc = |frame: &Frame| Some(u32::from_le_bytes(*frame.bytes.get(..end)?.last_chunk()?));
    let icrc_with = |port: u16| {
        let mut frame = frame.clone();
        frame.bytes[start..][..2].copy_from_slice(&port.to_be_bytes());
        reseal(&mut frame, &Options::default());
        icrc(&frame)
    };
    // A CRC is linear, so each bit of the port doubles the table of ICRCs.
    let mut icrcs = vec![icrc_with(0)?];
    for bit in 0..16 {
        let change = icrc_with(1 << bit)? ^ icrcs[0];
        icrcs.extend(icrcs.iter().map(|icrc| icrc ^ change).collect::<Vec<_>>());
    }
    let stored = icrc(frame)?;
    let sent = icrcs.iter().position(|&icrc| icrc == stored)? as u16;
    (sent != udp.src_port).then_some((udp.src_port, sent))
}
