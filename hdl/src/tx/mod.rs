//! The builder on a plain bus.
//!
//! Three narrow stages work out where a packet's parts go, while its beats wait in a small memory.
//! A sequencer then issues output beats into a free-running pipeline, which assembles the frame,
//! sums the CRCs and ends in a queue that takes up backpressure.

mod finish;
mod frame;
mod front;
mod ib;
mod inputs;
mod link;
mod output;
mod sequencer;

use self::front::{Front, SEQUENCER, Stall};
use self::ib::InfiniBand;
use self::inputs::Inputs;
use self::link::LinkLayer;
use self::sequencer::Sequencer;
use crate::Config;
use crate::netlist::Module;
use crate::parts::axis::Stream;
use crate::parts::timed::Timed;
use crate::tables::layouts::{Layouts, Presence};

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

    /// What a port had with the packet's first beat.
    fn sample(&self, name: &str, port: &crate::netlist::Expr) -> Timed {
        Timed::new(name, SEQUENCER, self.stall.carry(name, port, 0, SEQUENCER))
    }
}

pub fn build(m: &Module, config: &Config) {
    let (layouts, bytes) = (&Layouts::new(config), config.width / 8);
    let input = &Stream::input(m, "s_axis", config.width, "Payload");
    let inputs = &Inputs::declare(m, layouts);
    let (link, outer) = InfiniBand::declare(m, config, layouts, inputs);
    let sideband = (config.sideband > 0).then(|| m.input("s_sideband", config.sideband, "Any tag"));
    let output = Stream::output(m, "m_axis", config.width, "Whole packets");

    let stall = Stall::new(m, input);
    let front = Front::new(&stall, config, layouts, input, inputs, &outer);
    let sequencer = Sequencer::new(&stall, layouts, bytes, &front);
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
    let frame = frame::assemble(&builder, &derived);
    let ending = link.finish(&builder, &frame);
    let beside: Vec<Timed> = sideband
        .iter()
        .map(|port| builder.sample("sideband", port))
        .collect();
    let outgoing = output::queue(&builder, &frame, &ending, &beside, &output.ready);

    m.assign(&output.data, outgoing.data);
    m.assign(&output.keep, outgoing.keep);
    m.assign(&output.valid, outgoing.valid);
    m.assign(&output.last, outgoing.last);
    m.output(
        "m_axis_tuser",
        outgoing.spoiled,
        "With the last beat: the packet was spoiled on purpose",
    );
    if let Some(sideband) = outgoing.beside.first() {
        m.output(
            "m_sideband",
            sideband,
            "With the first beat: the packet's s_sideband",
        );
    }
}
