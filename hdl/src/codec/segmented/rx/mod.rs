//! The parser on a segmented bus.
//!
//! A payload stays where it arrives, give or take a few words, and the segments of its headers
//! come out disabled. So nothing crosses lanes but the header fields, on their way to the ports of
//! the first payload segment.

mod bypass;
mod classify;
mod fields;
mod gather;
mod ib;
mod link;
mod parts;
mod payload;
mod queue;
mod roce;
mod segments;
mod transport;

use self::parts::{INPUT, QUEUE};
use self::payload::Payload;
use self::segments::Segments;
use super::bus::{Bus, Side};
use super::framing::{Marks, Restart, ordinal};
use super::kinds::Kinds;
use super::lanes::{Lanes, Pipe};
use super::sizes::segments;
use crate::blocks::axis::End;
use crate::config::Config;
use crate::protocol::keywords::Link;
use crate::rtl::{Design, Module, lit};

pub fn design(config: &Config) -> Design<()> {
    let m = &Module::new(
        &format!("{}_rx", config.name),
        &config.purpose("packet parser"),
    );
    let kinds = Kinds::new(config);
    let input = Bus::declare(m, config, End::Sink, Side::Wire);
    let output = Bus::declare(m, config, End::Source, Side::User);

    let scope = m.enter(INPUT);
    m.section("The input registers.");
    let ready = m.state("ready", lit(1, 1));
    let p = &Pipe::new(
        m,
        "beat",
        segments(config),
        m.control("taken", &input.valid & &ready),
    )
    .showing_history();
    let delay = m.nest("data", "Carries the data along the pipeline.");
    delay.timing("1 cycle for each stage");
    let data = p.take("data", &input.data);
    drop(delay);
    let empty = p.take("mty", &input.empty);
    let error = p.take("err", input.error.as_ref().expect("on the wire side"));
    let marks = [
        ("ena", &input.enable),
        ("sop", &input.start),
        ("eop", &input.end),
    ];
    let marks = Marks::read(
        p,
        marks.map(|(name, port)| p.take(name, port)),
        Restart::Cuts,
    );
    let (first, stage) = (&marks.first, marks.first.stage);
    let segments = Segments {
        p,
        config,
        kinds: &kinds,
        data,
        empty,
        error,
        nth: ordinal(p, first, payload::anchor(kinds.layouts.longest()) + 1),
        bad_keep: p.sticky("bad_keep", first, stage, |lane| lane.get(&marks.broken)),
        sideband: input.sideband.as_ref().map(|port| {
            let given = p.take("sideband", port);
            p.hold("tag", first, stage, |lane| lane.get(&given))
        }),
        marks,
    };

    scope.timing(&format!("{} cycles to the marks", stage + 1));
    drop(scope);

    let reading = match config.link {
        Link::Roce => roce::read(&segments),
        _ => ib::read(&segments),
    };
    let payload = Payload::new(&segments, &reading.extent);
    let headers = fields::capture(&segments, &reading.extent, &payload);

    let scope = m.enter(QUEUE);
    let mut ports = vec![
        (output.data.clone(), payload.data.clone()),
        (output.enable.clone(), payload.enable.clone()),
        (output.start.clone(), payload.start.clone()),
        (output.end.clone(), payload.end.clone()),
        (output.empty.clone(), payload.empty.clone()),
    ];
    if let (Some(tag), Some(port)) = (&segments.sideband, &output.sideband) {
        ports.push((
            port.clone(),
            p.wire("tag_out", tag.stage, |lane| lane.back(tag, 1)),
        ));
    }
    let summary = headers.declare(m);
    ports.extend(summary);
    let values: Vec<&Lanes> = ports
        .iter()
        .map(|(_, lanes)| lanes)
        .chain(&headers.stores)
        .collect();
    let (values, has_room) = queue::queue(p, &reading, &payload, &values, &output);
    for ((port, _), value) in ports.iter().zip(&values) {
        m.assign(port, value);
    }
    m.next(&ready, has_room & &reading.has_room);
    m.assign(&input.ready, ready);
    headers.outputs(p, &values[ports.len()..]);
    drop(scope);
    m.finish(())
}
