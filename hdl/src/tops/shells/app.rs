//! The user's place beside the port, filled with an example: it echoes datagrams.

use crate::config::Config;
use crate::port::{Inside, PortPins, Receiving, Request};
use crate::protocol::headers::{BTH, DETH, IMMDT};
use crate::protocol::keywords::Transport;
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Bundle, Design, Module};

/// Sends each unicast datagram back where it came from, and discards all other packets.
pub fn echo(config: &Config, port: &Design<PortPins>) -> Design<Inside> {
    let m = &Module::new(
        &format!("{}_app", config.name),
        &config.purpose("application that echoes datagrams"),
    );
    let pins = m.ports_facing(port, &port.pins.inside);
    let both = pins.receiving.as_ref().zip(pins.send.as_ref());
    let (Receiving { recv, .. }, send) = both.expect("a shell's port works both ways");
    let (parsed, found) = (&recv.contents.parsed, &recv.findings);
    let (fields, own_qp) = (&parsed.fields, parsed.fields.get(&BTH.dest_qp));

    m.section("A description stands for its whole packet. The management QPs get no answer.");
    let opcodes = config.layouts().opcodes;
    let is_echoed = opcodes.test(m, "is_datagram", &fields.get(&BTH.opcode), |opcode| {
        opcode.transport == Transport::Ud && !opcode.is_described()
    }) & found.verdict.equals(Verdict::Ok.code())
        & !&found.target.multicast
        & own_qp.above(1).any();
    let is_echoed = m.wire("is_echoed", is_echoed);
    m.assign(&recv.axis.ready, !&is_echoed | &send.axis.ready);
    m.assign(&send.axis.valid, is_echoed & &recv.axis.valid);
    send.axis.beat().connect(m, &recv.axis.beat());
    send.request.connect(
        m,
        &Request {
            qp: own_qp,
            length: parsed.payload_len.resize(send.request.length.width()),
            has_imm: fields.has(&IMMDT),
            imm: fields.or_zeros(&IMMDT.data),
            q_key: fields.or_zeros(&DETH.q_key),
            peer: recv.peer.clone(),
            ..Request::zeros(config)
        },
    );
    m.finish(pins)
}
