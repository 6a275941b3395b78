//! The port: a parser and a builder with addressing, queue pairs, buffers and registers.

mod context;
mod counters;
mod delivery;
mod dispatch;
mod filter;
mod link;
mod parts;
mod peer;
mod psn;
mod qp_table;
mod registers;
mod sender;
mod settings;
mod tx_arbiter;
mod wire;

use self::context::Context;
use self::counters::Reports;
use self::delivery::Delivery;
use self::dispatch::Status;
use self::link::{InfiniBand, Roce};
use self::parts::REGS;
use self::qp_table::QpTable;
pub use self::sender::Request;
use self::sender::Sending;
use self::settings::Tables;
use crate::blocks::axis::{End, Frames, Meaning};
use crate::blocks::lite::Lite;
use crate::blocks::registers::{ADDRESS_BITS, RegisterFile, RegisterMap};
use crate::codec::plain;
use crate::config::Config;
use crate::error::Error;
use crate::protocol::keywords::Link;
use crate::rtl::{Core, Design, Expr, Module, bundle, ones};

bundle! {
    /// The ports that face the MAC and the host.
    pub struct Outside {
        pub rx: Frames,
        pub tx: Frames,
        pub from_host: Option<Frames>,
        pub to_host: Option<Frames>,
        pub registers: Lite,
    }
}

bundle! {
    /// The ports that face the user's logic.
    pub struct Inside {
        pub recv: Delivery,
        pub status: Status,
        pub not_rdma: Option<Expr>,
        pub send: Sending,
    }
}

bundle! {
    pub struct PortPins {
        pub outside: Outside,
        pub inside: Inside,
    }
}

/// The registers of the port, or why the configuration has no port.
pub fn register_map(config: &Config) -> Result<RegisterMap, Error> {
    config.check()?;
    let refuse = |what: &str| {
        Err(Error::Config(format!(
            "there is no port for {what}; only the parser and the builder support it"
        )))
    };
    match config.link {
        Link::Opa => refuse("Omni-Path"),
        _ if config.segmented => refuse("a segmented bus"),
        _ => Ok(registers::map(config)),
    }
}

/// The port, `ib_port`. It exists for InfiniBand and RoCE on a plain bus.
pub fn port(config: &Config) -> Result<Core, Error> {
    Ok(design(config)?.core(&config.notice()))
}

impl Outside {
    fn declare(m: &Module, config: &Config) -> Self {
        let frames = |end, prefix, data| {
            let sideband = if matches!(end, End::Sink) {
                "any tag"
            } else {
                "the frame's tag"
            };
            let meaning = Meaning {
                data,
                error: "the frame is bad",
                sideband,
            };
            Frames::declare(m, end, prefix, (config.width, config.sideband), &meaning)
        };
        let has_bypass = config.link == Link::Roce;
        Self {
            rx: frames(End::Sink, "s_rx", "Packets from the wire"),
            tx: frames(End::Source, "m_tx", "Packets for the wire"),
            from_host: has_bypass
                .then(|| frames(End::Sink, "s_bypass", "Other frames for the wire")),
            to_host: has_bypass
                .then(|| frames(End::Source, "m_bypass", "Frames that are not RoCE")),
            registers: Lite::declare(m, ADDRESS_BITS),
        }
    }
}

pub fn design(config: &Config) -> Result<Design<PortPins>, Error> {
    let map = register_map(config)?;
    let inner = Config {
        name: format!("{}_port", config.name),
        ..config.clone()
    };
    let m = &Module::new(&inner.name, &config.purpose("port"));
    let outside = Outside::declare(m, config);

    let regs = m.enter(REGS);
    regs.timing("4 cycles from the address handshake to the response");
    let file = RegisterFile::new(m, &map, &outside.registers);
    let context = &Context {
        m,
        config,
        layouts: config.layouts(),
        link: if config.link == Link::Roce {
            &Roce
        } else {
            &InfiniBand
        },
        tables: Tables::read(config, &file),
        qps: QpTable::new(m, config, file.stores("qp")),
        clearing: file.clearing.clone(),
    };
    drop(regs);

    m.section("The parser. Its sinks are always ready, so it never stalls the wire.");
    let parser = m.instance("parser", &plain::rx::design(&inner));
    m.join(&parser.input, &outside.rx);
    m.assign(&parser.output.ready, ones(1));
    let received = dispatch::dispatch(context, &filter::filter(context, &parser));
    let bypass = parser.bypass.as_ref().zip(outside.to_host.as_ref());
    let bypassed = bypass.map(|(from, to)| wire::bypass(m, config, from, to));
    let not_rdma = bypassed.as_ref().map(|bypassed| {
        m.output(
            "m_status_not_rdma",
            &bypassed.not_rdma,
            "High for one cycle for each frame that is not RoCE",
        )
    });

    let sender = sender::sender(context);
    m.section("The builder.");
    let builder = m.instance("builder", &plain::tx::design(&inner));
    m.join(&builder.bypass, &outside.from_host);
    let (built, wire) = (&builder.output, &outside.tx.axis);
    let reports = Reports {
        received: received.counts,
        bypassed,
        messages: sender.counts,
        tx_spoiled: m.wire(
            "counts_tx_spoiled",
            built.stream().moves() & &built.axis.last & &built.error,
        ),
        port_xmit_wait: m.wire("counts_port_xmit_wait", &wire.valid & !&wire.ready),
        transmitted: tx_arbiter::arbitrate(m, vec![sender.packets], &builder),
        tx_oversize: wire::transmit(m, config, built, &outside.tx),
        recv_psn: received.recv_psn,
        send_psn: sender.send_psn,
    };
    let regs = m.enter(REGS);
    file.finish(&reports);
    drop(regs);

    let inside = Inside {
        recv: received.delivery,
        status: received.status,
        not_rdma,
        send: sender.ports,
    };
    Ok(m.finish(PortPins { outside, inside }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::{builder, parser};
    use crate::protocol::header::{Shape, whole};
    use crate::protocol::opcodes::{Catalog, Opcode};

    #[test]
    fn a_header_and_an_opcode_in_the_configuration_reach_every_core() {
        let shape = Shape::new("stamp", 4);
        let stamp = shape.header(vec![shape.field("time", whole(1..4, "time"))]);
        let mut opcodes = Catalog::default().0.to_vec();
        opcodes.push(Opcode {
            code: 0x18,
            name: "rc_stamped".into(),
            headers: vec![stamp],
            ..opcodes[4].clone()
        });
        let config = Config {
            width: 64,
            catalog: Catalog(opcodes.into()),
            ..Config::default()
        };
        for (core, name) in [
            (parser(&config), "m_stamp_time"),
            (builder(&config), "s_stamp_time"),
            (port(&config), "m_recv_stamp_time"),
        ] {
            let core = core.unwrap();
            assert!(
                core.ports
                    .iter()
                    .any(|port| port.name == name && port.width == 24),
                "{name}"
            );
            assert!(
                core.verilog
                    .contains("localparam [7:0] RC_STAMPED = 8'h18;")
            );
        }
    }
}
