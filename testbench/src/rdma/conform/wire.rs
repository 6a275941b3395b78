//! Between sketches and whole packets, for a test that plays the engine's peer.

use ibforge_model::address::{Psn, QpNumber};
use ibforge_model::header::{Bth, Deth};
use ibforge_model::port::{Limits, Message, Port, Qp, Settings};
use ibforge_model::{Opcode, Operation, Options, Packet, Transport, derive, emit};

use super::burst::Sketch;

/// The settings of the engine, and of its peer. A test may change either.
pub struct Wire {
    pub own: Settings,
    pub peer: Settings,
}

/// What the plain port of the model puts before the BTH.
fn envelope(settings: &Settings, qp: &Qp) -> Option<Packet> {
    let (mut settings, mut qp) = (settings.clone(), qp.clone());
    (qp.transport, qp.send) = (Transport::Uc, true);
    let message = Message::new(qp.number, Vec::new());
    settings.qps = vec![qp];
    let mut port = Port::new(settings, Limits::default(), Options::default());
    port.send(&message).ok()?.pop()
}

fn service(qp: &Qp) -> u8 {
    Opcode::new(qp.transport, Operation::SendOnly).map_or(0, |it| it.0 & 0xE0)
}

impl Wire {
    /// The PSN from which a packet's is counted.
    fn first_psn(&self, sketch: &Sketch, from_engine: bool) -> Psn {
        let qp = &self.own.qps[sketch.qp];
        match sketch.is_response() == from_engine {
            true => qp.recv_psn.unwrap_or_default(),
            false => qp.send_psn,
        }
    }

    /// `None` if the sender has no route.
    pub fn packet(&self, sketch: &Sketch, from_engine: bool) -> Option<Packet> {
        let settings = if from_engine { &self.own } else { &self.peer };
        let qp = &settings.qps[sketch.qp];
        let (outer, mut packet) = (envelope(settings, qp)?, sketch.rest.clone());
        (packet.format, packet.lrh, packet.grh) = (outer.format, outer.lrh, outer.grh);
        (packet.eth, packet.vlan0, packet.udp) = (outer.eth, outer.vlan0, outer.udp);
        (packet.ipv4, packet.ipv6) = (outer.ipv4, outer.ipv6);
        let opcode = Opcode(sketch.bth.opcode.0 | service(qp));
        let bth = Bth {
            opcode,
            p_key: qp.p_key.0,
            dest_qp: qp.peer.qp.0,
            psn: (self.first_psn(sketch, from_engine) + sketch.bth.psn).0,
            ..sketch.bth
        };
        packet.deth = (qp.transport == Transport::Ud).then_some(Deth {
            q_key: qp.q_key.0,
            src_qp: qp.number.0,
        });
        // An undefined opcode has no headers, as a Send Only has none.
        let opcode = opcode.operation().map_or(Opcode(4), |_| opcode);
        packet.bth = Some(Bth { opcode, ..bth });
        derive(&mut packet, &Options::default()).ok()?;
        packet.bth = packet.bth.map(|derived| Bth {
            opcode: bth.opcode,
            ..derived
        });
        Some(packet)
    }

    pub fn frame(&self, sketch: &Sketch) -> (Packet, Vec<u8>) {
        let packet = self.packet(sketch, false).expect("the peer has a route");
        let bytes = emit(&packet).bytes;
        (packet, bytes)
    }

    /// The sketch of a packet from the engine. The error names a field that no sketch would give it.
    pub fn sketch(&self, packet: &Packet) -> Result<Sketch, String> {
        let bth = packet.bth.unwrap_or_default();
        let mut qps = self.own.qps.iter();
        let qp = qps.position(|qp| qp.peer.qp == QpNumber(bth.dest_qp));
        let qp = qp.ok_or_else(|| format!("it goes to QP {:#x}, which is no peer", bth.dest_qp))?;
        let mut rest = packet.clone();
        let outer = [
            "eth", "vlan0", "ipv4", "ipv6", "udp", "lrh", "grh", "bth", "deth",
        ];
        outer.iter().for_each(|key| rest.remove(key));
        rest.format = Default::default();
        let mut sketch = Sketch {
            qp,
            bth: Bth {
                opcode: Opcode(bth.opcode.0 & 0x1F),
                se: bth.se,
                mig_req: bth.mig_req,
                ack_req: bth.ack_req,
                ..Bth::default()
            },
            rest,
            any_ack_req: false,
            any_msn: false,
        };
        sketch.bth.psn = bth.psn.wrapping_sub(self.first_psn(&sketch, true).0) & 0xFF_FFFF;
        let right = self.packet(&sketch, true).unwrap_or_default();
        if right == *packet {
            return Ok(sketch);
        }
        let [found, right] = [packet, &right].map(|packet| {
            let fields = packet.fields().into_iter();
            fields
                .map(|it| format!("{}.{} {:#x}", it.header, it.name, it.value))
                .collect::<Vec<_>>()
        });
        let mut pairs = found.iter().zip(&right);
        Err(match pairs.find(|(found, right)| found != right) {
            Some((found, right)) => format!("{sketch} has {found} in place of {right}"),
            None => format!("{sketch} has the wrong headers for its QP"),
        })
    }
}
