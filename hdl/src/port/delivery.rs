//! The receive buffer, and what the user is told of each packet in it.

use super::context::Context;
use super::filter::{Filtered, Target};
use super::link::LocalEnd;
use super::parts::RX_BUFFER;
use super::peer::Peer;
use crate::blocks::axis::{Axis, End};
use crate::blocks::buffer::{self, Input, buffer};
use crate::codec::ports::Parsed;
use crate::codec::slots;
use crate::config::Config;
use crate::rtl::{Bundle, Expr, bundle};

/// The buffer holds one packet for this many bytes.
pub const BYTES_PER_PACKET: usize = 64;

bundle! {
    /// What the port has found.
    pub struct Findings {
        /// The verdict, which is ok unless the port is promiscuous.
        pub verdict: Expr,
        pub target: Target as "",
        /// A connected QP expected another PSN.
        pub psn_gap: Expr,
    }
}

bundle! {
    /// What the parser has found.
    pub struct Contents {
        pub icrc_ok: Option<Expr>,
        pub vcrc_ok: Option<Expr>,
        pub parsed: Parsed as "",
    }
}

bundle! {
    /// What is stored once for each packet.
    pub struct Descriptor {
        contents: Contents,
        findings: Findings,
        local: LocalEnd,
    }
}

bundle! {
    /// The `m_recv_` ports.
    pub struct Delivery {
        pub axis: Axis,
        pub findings: Findings,
        pub peer: Peer,
        pub contents: Contents,
    }
}

pub struct Delivered {
    /// With the last beat in: the packet is in the buffer.
    pub stored: Expr,
    /// With the last beat in: it is wanted, and there is no room.
    pub overflow: Expr,
    pub ports: Delivery,
    /// How full the buffer is by its beats and by its packets, in blocks.
    pub levels: Vec<Expr>,
}

/// The blocks of 64 bytes, or the packets if that is more, that might fill so many beats.
pub fn blocks_in(config: &Config, beats: &Expr) -> Expr {
    beats.above((8 * BYTES_PER_PACKET).div_ceil(config.width).ilog2() as usize)
}

impl Descriptor {
    pub fn new(context: &Context, packet: &Filtered, verdict: &Expr, psn_gap: &Expr) -> Self {
        // Headers that never meet share the buffer, as they do the parser's queue.
        let (bytes, fields) = (context.config.width / 8, &packet.parsed.fields);
        Self {
            contents: Contents {
                icrc_ok: packet.judgement.icrc_ok.clone(),
                vcrc_ok: packet.judgement.vcrc_ok.clone(),
                parsed: Parsed {
                    fields: slots::merged(&context.layouts, bytes, fields),
                    ..packet.parsed.clone()
                },
            },
            findings: Findings {
                verdict: verdict.clone(),
                target: packet.checks.target.clone(),
                psn_gap: psn_gap.clone(),
            },
            local: packet.checks.local.clone(),
        }
    }
}

/// `wanted` and `descriptor` go with the packet's last beat.
pub fn deliver(
    context: &Context,
    packet: &Filtered,
    wanted: &Expr,
    descriptor: &Descriptor,
) -> Delivered {
    let &Context {
        m, config, link, ..
    } = context;
    let scope = m.enter(RX_BUFFER);
    scope.timing(buffer::TIMING_WITH_DESCRIPTORS);
    let axis = Axis::declare(
        m,
        End::Source,
        "m_recv",
        config.width,
        "Payload of received packets",
    );
    let beats = config.rx_buffer / (config.width / 8);
    let packets = beats.min(config.rx_buffer / BYTES_PER_PACKET);
    let input = Input {
        valid: &packet.valid,
        beat: &packet.beat,
        wanted,
        descriptor: Some((descriptor, packets)),
    };
    let buffer = buffer(m, "rx_buffer", beats, &input);

    m.section("The user's ports.");
    axis.beat().connect(m, &axis.take(m, buffer.output));
    let Descriptor {
        contents,
        findings,
        local,
    } = buffer.descriptor.expect("asked for");
    let findings = findings.outputs(m, "m_recv");
    let peer = link
        .sender(config, &contents.parsed.fields, &local)
        .each("peer", |label, value| {
            m.output(
                &format!("m_recv_{}", label.name),
                value,
                &format!("For a reply: s_send_{}", label.name),
            )
        });
    let contents = contents.each("", |label, value| {
        m.output(
            &format!("m_recv_{}", label.name),
            value,
            &format!("The parser's m_{}", label.name),
        )
    });
    Delivered {
        levels: vec![blocks_in(config, &buffer.used), buffer.packets],
        stored: buffer.stored,
        overflow: buffer.overflow,
        ports: Delivery {
            axis,
            findings,
            peer,
            contents,
        },
    }
}
