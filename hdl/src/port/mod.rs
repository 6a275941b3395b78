//! The port: a parser and a builder with addressing, queue pairs, buffers and registers.

mod axil;
mod buffer;
mod check;
mod control;
mod link;
mod mtu;
mod psn;
mod receive;
pub mod registers;
mod send;
mod signals;
pub mod sizes;
mod streams;

use self::control::Control;
use self::link::{Addressing, InfiniBand, Roce};
use self::registers::RegisterMap;
use self::signals::Signals;
use self::streams::{Inlet, Outlet, beat_of};
use crate::rtl::{Expr, Module, ones, zeros};
use crate::{Config, Core, Error, Link};

/// The top three bits of UD opcodes.
const UD: usize = 3;
/// The Q_Key of QP1.
const MANAGEMENT_Q_KEY: usize = 0x8001_0000;

/// What both directions work with.
struct Context<'a> {
    m: &'a Module,
    config: &'a Config,
    control: &'a Control<'a>,
    link: &'a dyn Addressing,
}

/// What a direction hands back to the registers.
struct Report {
    /// By counter name.
    steps: Signals,
    /// The PSN register of the addressed QP.
    psn: Expr,
}

impl Context<'_> {
    /// The name and width of each part of a peer's address.
    fn peer_values(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let values = self.control.qp_block().values().into_iter();
        values.filter_map(|(name, width)| Some((name.strip_prefix("peer_")?, width)))
    }
}

/// The registers of the port, or why the configuration has no port.
pub fn register_map(config: &Config) -> Result<RegisterMap, Error> {
    config.check()?;
    let refuse = |reason: &str| Err(Error::Config(format!("there is no port for {reason}")));
    match config.link {
        Link::Opa => refuse("Omni-Path; only the parser and the builder support it"),
        _ if config.segmented => {
            refuse("a segmented bus; only the parser and the builder support it")
        }
        _ => Ok(RegisterMap::new(config)),
    }
}

/// The port, `ib_port`. It exists for InfiniBand and RoCE on a plain bus.
pub fn port(config: &Config) -> Result<Core, Error> {
    let map = register_map(config)?;
    let inner = Config {
        name: format!("{}_port", config.name),
        ..config.clone()
    };
    let (parser, builder) = (crate::parser(&inner)?, crate::builder(&inner)?);
    let module = Module::new(&inner.name);
    let m = &module;
    let has_bypass = config.link == Link::Roce;
    let wire_in = Inlet::new(m, config, "s_rx", "Packets from the wire");
    let wire_out = Outlet::new(m, config, "m_tx", "Packets for the wire");
    let bypass_in =
        has_bypass.then(|| Inlet::new(m, config, "s_bypass", "Other frames for the wire"));
    let bypass_out =
        has_bypass.then(|| Outlet::new(m, config, "m_bypass", "Frames that are not RoCE"));
    let control = Control::new(m, &map);
    let context = Context {
        m,
        config,
        control: &control,
        link: if has_bypass { &Roce } else { &InfiniBand },
    };

    m.section("The parser. Its sinks are always ready, so it never stalls the wire.");
    let parsed = instance(m, "parser", &parser, |name, _| {
        match name.strip_prefix("s_") {
            Some(name) => wire_in.signals.get(name),
            None => ones(1),
        }
    });
    m.assign(&wire_in.ready, parsed.get("s_axis_tready"));
    let received = receive::receive(&context, &parser, &parsed);
    let mut steps = received.steps;
    if let Some(outlet) = &bypass_out {
        m.section("The bypass buffer. It drops whole frames when its reader stalls for too long.");
        let frames = parsed.under("m_bypass_");
        let valid = frames.get("axis_tvalid");
        let buffer = outlet.behind_buffer(m, "bypass_buffer", config.rx_buffer, &valid, &frames);
        let ends = m.control("bypass_ends", valid & frames.get("axis_tlast"));
        m.output(
            "m_status_not_rdma",
            &ends,
            "High for one cycle for each frame that is not RoCE",
        );
        steps.extend([("not_rdma", ends), ("bypass_overflows", buffer.overflow)]);
    }

    let (builder_ready, sink_ready) = (
        m.later_wire("tx_builder_ready", 1),
        m.later_wire("tx_sink_ready", 1),
    );
    let (packets, sent) = send::send(&context, &builder_ready);
    m.section("The builder. Fields that the port does not use are zero.");
    let built = instance(m, "builder", &builder, |name, width| {
        match (
            name.strip_prefix("s_bypass_"),
            &bypass_in,
            name.strip_prefix("s_"),
        ) {
            (Some(name), Some(inlet), _) => inlet.signals.get(name),
            (_, _, Some(name)) => packets
                .find(name)
                .map_or(zeros(width), |value| value.resize(width)),
            _ => sink_ready.clone(),
        }
    });
    m.assign(&builder_ready, built.get("s_axis_tready"));
    if let Some(inlet) = &bypass_in {
        m.assign(&inlet.ready, built.get("s_bypass_axis_tready"));
    }
    let frames = built.under("m_");
    let (offered, moves) = (
        frames.get("axis_tvalid"),
        frames.get("axis_tvalid") & &sink_ready,
    );
    steps.add(
        "tx_spoiled",
        &moves & frames.get("axis_tlast") & frames.get("axis_tuser"),
    );
    match sizes::tx_buffer(config) {
        0 => {
            m.assign(&sink_ready, &wire_out.stream.ready);
            wire_out.drive(m, &offered, &beat_of(&frames));
        }
        bytes => {
            m.section(
                "The transmit buffer. A frame leaves once it is whole, so it has no gap inside.",
            );
            let buffer = wire_out.behind_buffer(m, "tx_buffer", bytes, &moves, &frames);
            m.assign(&sink_ready, buffer.ready);
            steps.add("tx_oversize", buffer.overflow);
        }
    }
    steps.add(
        "port_xmit_wait",
        &wire_out.stream.valid & !&wire_out.stream.ready,
    );
    steps.extend(sent.steps.iter().map(|(name, step)| (name, step.clone())));

    let live = Signals::from_iter([("recv_psn", received.psn), ("send_psn", sent.psn)]);
    control.finish(&steps, &live);
    Ok(module.finish(&crate::heading(config, &inner.name, "port")))
}

/// An instance's outputs, in port order. `input` is given each input's name and width.
fn instance(m: &Module, name: &str, core: &Core, input: impl Fn(&str, usize) -> Expr) -> Signals {
    let outputs = m.instance(name, core, |port| input(&port.name, port.width));
    let named = |port: &crate::Port| Some((port.name.clone(), outputs.get(&port.name)?.clone()));
    core.ports.iter().filter_map(named).collect()
}
