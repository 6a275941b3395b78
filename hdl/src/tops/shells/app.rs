//! The user's place beside the port, filled with an example: it echoes datagrams.

use std::collections::HashMap;

use crate::rtl::{Expr, any, zeros};
use crate::{Config, Core, Direction, Port};

/// UD Send Only, without and with immediate data.
const DATAGRAMS: [usize; 2] = [0x64, 0x65];

/// The application's name for one of the port's ports, unless that belongs to the shell.
pub fn facing(port: &Port) -> Option<String> {
    let (end, rest) = port.name.split_once('_')?;
    let is_the_users = ["recv_", "send_", "status_"]
        .iter()
        .any(|side| rest.starts_with(side));
    is_the_users.then(|| format!("{}_{rest}", if end == "m" { "s" } else { "m" }))
}

/// Sends each unicast datagram back where it came from, and discards all other packets.
pub fn echo(config: &Config, port: &Core) -> Core {
    super::module(config, "app", "application that echoes datagrams", |m| {
        let (mut inputs, mut outputs) = (HashMap::new(), Vec::new());
        for (name, port) in port
            .ports
            .iter()
            .filter_map(|port| Some((facing(port)?, port)))
        {
            if port.direction == Direction::Output {
                let input = m.input(&name, port.width, &port.description);
                inputs.insert(name, input);
            } else {
                outputs.push((m.later_output(&name, port.width, &port.description), name));
            }
        }
        let received = |name: &str, width| {
            let found = inputs.get(&format!("s_recv_{name}"));
            found.map_or(zeros(width), |value: &Expr| value.resize(width))
        };

        m.section("A description stands for its whole packet. QP0 and QP1 get no answer.");
        let opcode = received("bth_opcode", 8);
        let is_echoed = any(DATAGRAMS.map(|datagram| opcode.is(datagram)))
            & received("verdict", 5).is(0)
            & !received("multicast", 1)
            & received("bth_dest_qp", 24).above(1).any();
        let is_echoed = m.wire("is_echoed", is_echoed);
        for (output, name) in &outputs {
            let width = output.width();
            let value = match name.strip_prefix("m_send_").unwrap_or(name) {
                "s_recv_axis_tready" => !&is_echoed | &inputs["m_send_axis_tready"],
                "axis_tvalid" => &is_echoed & received("axis_tvalid", 1),
                "qp" => received("bth_dest_qp", width),
                "length" => received("payload_len", width),
                "q_key" => received("deth_q_key", width),
                "has_imm" => received("has_immdt", width),
                "imm" => received("immdt_data", width),
                part if part.starts_with("axis_") || part.starts_with("peer_") => {
                    received(part, width)
                }
                _ => zeros(width),
            };
            m.assign(output, value);
        }
    })
}
