//! Verdicts that would mislead: those that a mirror port or a tap caused, and RoCE that is `not_rdma`.

use ibforge_capture::Captured;
use ibforge_capture::other::Other;
use ibforge_model::explain::{bth_start, uncut_len};
use ibforge_model::header::Udp;
use ibforge_model::{Frame, Options, Verdict, parse, reseal};

use super::output;

/// Looking for a source port takes a while, and a mirror that rewrites it does so from the start.
const MOST_PORT_SEARCHES: u32 = 64;

/// The first likely cause of each kind, told on standard error when this is dropped.
#[derive(Default)]
pub struct Causes {
    cut: Option<String>,
    rewritten: Option<String>,
    tunnelled: Option<String>,
    almost_roce: Option<String>,
    port_searches: u32,
}

impl Causes {
    /// Takes only the verdict from a reading, since hardware gives a failed packet no headers.
    pub fn examine(&mut self, captured: &Captured, verdict: Verdict) {
        let (index, frame) = (captured.index, &captured.frame);
        match verdict {
            Verdict::BadLength if self.cut.is_none() => {
                self.cut = uncut_len(frame, &parse(frame, &Options::default())).map(|len| {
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
            Verdict::NotRdma => match Other::of(frame) {
                Other::Tunnel {
                    name,
                    holds_roce: true,
                } if self.tunnelled.is_none() => {
                    self.tunnelled = Some(format!(
                        "packet {index} holds RoCE in a tunnel ({name}): --unwrap reads such packets"
                    ));
                }
                other @ Other::AlmostRoce(_) if self.almost_roce.is_none() => {
                    self.almost_roce = Some(format!("packet {index} is not_rdma: it is {other}"));
                }
                _ => {}
            },
            _ => {}
        }
    }
}

impl Drop for Causes {
    fn drop(&mut self) {
        // The causes follow the output. Whoever printed that reports a failure to.
        let _ = output::flush();
        let causes = [
            &self.cut,
            &self.rewritten,
            &self.tunnelled,
            &self.almost_roce,
        ];
        for cause in causes.into_iter().flatten() {
            eprintln!("ibforge: {cause}");
        }
    }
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
