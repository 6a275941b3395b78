//! The builder on a plain bus.
//!
//! Three narrow stages work out where a packet's parts go, while its beats wait in a small memory.
//! A sequencer then issues output beats into a free-running pipeline, which assembles the frame,
//! sums the CRCs and ends in a queue that takes up backpressure.

mod bypass;
mod finish;
mod frame;
mod front;
mod ib;
mod inputs;
mod link;
mod opa;
mod output;
mod roce;
mod sequencer;

use self::bypass::Bypass;
use self::front::{Front, SEQUENCER, Stall};
use self::ib::InfiniBand;
use self::inputs::Inputs;
use self::link::{Beside, LinkLayer};
use self::opa::OmniPath;
use self::roce::Roce;
use self::sequencer::Sequencer;
use crate::blocks::axis::Stream;
use crate::blocks::timed::Timed;
use crate::protocol::layouts::{Layouts, Presence};
use crate::rtl::{Expr, Module, lit};
use crate::{Config, Link};

/// What the later stages work from.
struct Builder<'a> {
    m: &'a Module,
    layouts: &'a Layouts,
    /// Bytes in a beat.
    bytes: usize,
    input: &'a Stream,
    inputs: &'a Inputs,
    /// The outer headers' flags, at the ports.
    outer: Presence,
    stall: Stall<'a>,
    front: Front,
    sequencer: Sequencer,
    /// As of a packet's last input beat: it must leave with wrong CRCs and `tuser`.
    spoiled: Timed,
}

impl Builder<'_> {
    /// The header flags in `stage`, which is the sequencer's or later.
    fn has(&self, stage: usize) -> Presence {
        let has = self.stall.carry_flags(&self.front.has, 1, SEQUENCER);
        has.map(|name, flag| Timed::new(&format!("has_{name}"), SEQUENCER, flag).at(self.m, stage))
    }

    /// In stage 2, the whole words in `bytes`, which is a sum at the ports, and in the extended headers.
    fn words_with_extended(&self, name: &str, bytes: Expr) -> Expr {
        let words = self
            .stall
            .packet(name, 1, self.m.wire("rounded_bytes", bytes).above(2));
        self.stall.packet(
            name,
            2,
            &words + self.front.extended_words.resize(words.width()),
        )
    }

    /// A value of the packet, from stage `from` to the sequencer's.
    fn carried(&self, name: &str, value: impl Into<Expr>, from: usize) -> Timed {
        Timed::new(
            name,
            SEQUENCER,
            self.stall.carry(name, value, from, SEQUENCER),
        )
    }
}

pub fn build(m: &Module, config: &Config) {
    let (layouts, bytes) = (&Layouts::new(config), config.width / 8);
    let input = &Stream::input(m, "s_axis", config.width, "Payload");
    let inputs = &Inputs::declare(m, layouts);
    let link: Box<dyn LinkLayer> = match config.link {
        Link::Ib => Box::new(InfiniBand::declare(m, config, layouts, inputs)),
        Link::Opa => Box::new(OmniPath::declare(m, config, inputs)),
        Link::Roce => Box::new(Roce::declare(m, config, inputs)),
    };
    let outer = link.outer(layouts);
    let sideband = (config.sideband > 0).then(|| m.input("s_sideband", config.sideband, "Any tag"));
    let bypass = (config.link == Link::Roce).then(|| Bypass::declare(m, config));
    let output = Stream::output(m, "m_axis", config.width, "Whole packets");

    let stall = Stall::new(m, input);
    let front = Front::new(&stall, config, layouts, input, inputs, &outer);
    let turn = bypass
        .as_ref()
        .map_or(lit(1, 1), |_| m.state("rdma_turn", lit(1, 1)));
    let sequencer = Sequencer::new(&stall, layouts, bytes, &front, &turn);
    let passing = bypass.map(|bypass| bypass.arbitrate(&stall, input, &front, &sequencer, &turn));
    sequencer.grant(
        &stall,
        passing.as_ref().map_or(&turn, |passing| &passing.next_turn),
    );
    let spoiled = Timed::new("spoiled", SEQUENCER, m.later_wire("spoiled_s3", 1));
    let builder = Builder {
        m,
        layouts,
        bytes,
        input,
        inputs,
        outer,
        stall,
        front,
        sequencer,
        spoiled,
    };
    let derived = link.derive(&builder);
    m.assign(
        &builder.spoiled.value,
        &builder.sequencer.misframed | &derived.impossible,
    );
    let frame = frame::assemble(&builder, &derived, passing.as_ref());
    let ending = link.finish(&builder, &frame);
    let mut beside = link.beside(&builder);
    if let Some(port) = &sideband {
        let own = builder.carried("sideband", port, 0);
        let value = own.map("sideband", |own| {
            passing
                .as_ref()
                .map_or(own.clone(), |passing| turn.mux(own, &passing.sideband))
        });
        beside.push(Beside {
            name: "m_sideband",
            value,
            description: "With the first beat: the packet's s_sideband",
        });
    }
    let values: Vec<&Timed> = beside.iter().map(|beside| &beside.value).collect();
    let outgoing = output::queue(
        &builder,
        &frame,
        &ending,
        passing.as_ref(),
        &values,
        &output.ready,
    );

    m.assign(&output.data, outgoing.data);
    m.assign(&output.keep, outgoing.keep);
    m.assign(&output.valid, outgoing.valid);
    m.assign(&output.last, outgoing.last);
    m.output(
        "m_axis_tuser",
        outgoing.spoiled,
        "With the last beat: the packet was spoiled on purpose",
    );
    for (port, value) in beside.iter().zip(outgoing.beside) {
        m.output(port.name, value, port.description);
    }
}
