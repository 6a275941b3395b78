//! The builder on a plain bus.
//!
//! Three narrow stages work out where a packet's parts go, while its beats wait in a small memory.
//! A sequencer then issues output beats into a free-running pipeline, which assembles the frame,
//! sums the CRCs and ends in a queue that takes up backpressure.

mod builder;
mod bypass;
mod finish;
mod frame;
mod front;
mod ib;
mod images;
mod link;
mod opa;
mod outer;
mod output;
mod parts;
mod roce;
mod sequencer;
mod trailer;

use self::builder::Builder;
use self::front::{Front, SEQUENCER, Stall};
use self::ib::InfiniBand;
use self::link::LinkLayer;
use self::opa::OmniPath;
use self::parts::{DERIVE, QUEUE, SEQUENCE};
use self::roce::Roce;
use self::sequencer::Sequencer;
use crate::blocks::axis::{Axis, End, Frames, Meaning};
use crate::blocks::timed::Timed;
use crate::codec::ports::{BuilderPins, Order, when};
use crate::config::Config;
use crate::protocol::keywords::Link;
use crate::rtl::{Bundle, Design, Module, lit};

pub fn design(config: &Config) -> Design<BuilderPins> {
    let m = &Module::new(
        &format!("{}_tx", config.name),
        &config.purpose("packet builder"),
    );
    let (layouts, bytes) = (&config.layouts(), config.width / 8);
    let input = Axis::declare(m, End::Sink, "s", config.width, "Payload");
    let order = Order::zeros(layouts).each("s", |label, port| {
        m.input(
            &label.name,
            port.width(),
            &when("With the first beat", &label.description),
        )
    });
    let link: Box<dyn LinkLayer> = match config.link {
        Link::Ib => Box::new(InfiniBand::new(layouts, &order)),
        Link::Opa => Box::new(OmniPath::declare(m, config, layouts, &order)),
        Link::Roce => Box::new(Roce::new(layouts, &order)),
    };
    let sideband = (config.sideband > 0).then(|| m.input("s_sideband", config.sideband, "Any tag"));
    let meaning = Meaning {
        data: "Other frames, sent as they are",
        error: "passed on to m_axis_tuser",
        sideband: "any tag",
    };
    let bypass = (config.link == Link::Roce).then(|| {
        Frames::declare(
            m,
            End::Sink,
            "s_bypass",
            (config.width, config.sideband),
            &meaning,
        )
    });
    let output = Axis::declare(m, End::Source, "m", config.width, "Whole packets");

    let derive = m.enter(DERIVE);
    derive.latency(SEQUENCER);
    let stall = Stall::new(m, &input);
    let front = Front::new(&stall, layouts, &input, &order, link.outer());

    let sequence = m.enter(SEQUENCE);
    sequence.latency(1);
    let turn = bypass
        .as_ref()
        .map_or(lit(1, 1), |_| m.state("rdma_turn", lit(1, 1)));
    let sequencer = Sequencer::new(&stall, layouts, bytes, &front, &turn);
    let passing = bypass
        .as_ref()
        .map(|frames| bypass::arbitrate(frames, &stall, &input, &front, &sequencer, &turn));
    sequencer.grant(
        &stall,
        passing.as_ref().map_or(&turn, |passing| &passing.next_turn),
    );
    drop(sequence);

    let spoiled = Timed::new("spoiled", SEQUENCER, m.later_wire("spoiled_s3", 1));
    let builder = Builder {
        m,
        layouts,
        bytes,
        input: &input,
        order: &order,
        outer: link.outer().clone(),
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
    let beside = link.beside(&builder);
    let tag = sideband.as_ref().map(|port| {
        let theirs = passing
            .as_ref()
            .and_then(|passing| passing.sideband.as_ref());
        let own = builder.carried("sideband", port, 0);
        own.map("sideband", |own| {
            theirs.map_or(own.clone(), |theirs| turn.mux(own, theirs))
        })
    });
    drop(derive);

    let frame = frame::assemble(&builder, &derived, passing.as_ref());
    let queue = m.enter(QUEUE);
    queue.timing("2 cycles from the trailer to the output");
    let ending = link.finish(&builder, &frame);
    let values: Vec<&Timed> = beside
        .iter()
        .map(|beside| &beside.value)
        .chain(&tag)
        .collect();
    let outgoing = output::queue(
        &builder,
        &frame,
        &ending,
        passing.as_ref(),
        &values,
        &output.ready,
    );
    output.beat().connect(m, &outgoing.beat);
    m.assign(&output.valid, outgoing.valid);
    let error = m.output(
        "m_axis_tuser",
        outgoing.spoiled,
        "With the last beat: the packet was spoiled on purpose",
    );
    let mut queued = outgoing.beside.into_iter();
    for (port, value) in beside.iter().zip(&mut queued) {
        m.output(port.name, value, port.description);
    }
    let tag = queued.next().map(|tag| {
        m.output(
            "m_sideband",
            tag,
            "With the first beat: the packet's s_sideband",
        )
    });
    drop(queue);

    let output = Frames {
        axis: output,
        error,
        sideband: tag,
    };
    m.finish(BuilderPins {
        input,
        order,
        sideband,
        bypass,
        output,
    })
}
