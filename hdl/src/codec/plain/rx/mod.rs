//! The parser on a plain bus.
//!
//! One free-running pipeline decodes the headers, checks the CRCs and rotates the payload. It ends
//! in a short queue, which takes up backpressure and pauses the input by credits.

mod beats;
mod bypass;
mod check;
mod fields;
mod ib;
mod ip_checksum;
mod link;
mod opa;
mod payload;
pub mod roce;
mod rows;
mod transport;

use self::beats::Beats;
use self::link::{Output, Reading};
use self::payload::Payload;
use self::rows::Rows;
use crate::blocks::axis::Stream;
use crate::blocks::queue::columns;
use crate::blocks::timed::Timed;
use crate::protocol::layouts::Layouts;
use crate::protocol::verdicts::{self, Verdict, first_of};
use crate::rtl::{Expr, Module, lit};
use crate::{Config, Link};

pub fn build(m: &Module, config: &Config) {
    let layouts = Layouts::new(config);
    let input = Stream::input(m, "s_axis", config.width, "Whole packets");
    let error = m.input(
        "s_axis_tuser",
        1,
        "With the last beat: the PHY saw an error",
    );
    let sideband = (config.sideband > 0).then(|| {
        m.input(
            "s_sideband",
            config.sideband,
            "With the first beat: any tag",
        )
    });
    let opa = (config.link == Link::Opa).then(|| opa::Inputs::declare(m));
    let output = Stream::output(m, "m_axis", config.width, "Payload, without pad or CRCs");

    let beats = Beats::new(m, config, &layouts, &input, &error);
    let sideband = sideband.map(|sideband| beats.hold("sideband", &sideband));
    let mut reading = match (opa, config.link) {
        (Some(inputs), _) => opa::read(&beats, &inputs),
        (_, Link::Roce) => roce::read(&beats, sideband.as_ref()),
        _ => ib::read(&beats),
    };
    let description = "With the first beat: the packet's s_sideband";
    reading.with_first_beat.extend(sideband.map(|value| Output {
        name: "m_sideband",
        value,
        description,
    }));
    let verdict = verdict(m, &reading);
    let rows = Rows::new(&beats, &reading, verdict.stage, &output.ready);
    let payload = Payload::rotate(&beats, &rows);
    let data = payload.store(&beats, &rows);

    m.section("The end of each entry, and the handshakes.");
    let description = &format!("With the last beat: {}", verdicts::DESCRIPTION);
    let status = reading
        .with_last_beat
        .iter()
        .map(|output| (output.name, &output.value, output.description));
    let status: Vec<_> = [("m_verdict", &verdict, description.as_str())]
        .into_iter()
        .chain(status)
        .collect();
    let values = status
        .iter()
        .map(|(_, value, _)| value.at(m, rows.closing_stage));
    let values: Vec<Expr> = [rows.keep.clone(), rows.last.clone()]
        .into_iter()
        .chain(values)
        .collect();
    let values = columns(
        m,
        "closing",
        &rows.closes,
        &rows.closing,
        &rows.reader.address,
        &values,
    );
    let ready = m.state("ready", lit(1, 1));
    m.next(&ready, &rows.has_room & &reading.has_room);
    m.assign(&input.ready, ready);
    m.assign(&output.data, data);
    m.assign(&output.keep, &values[0]);
    m.assign(&output.last, &values[1]);
    m.assign(&output.valid, &rows.reader.valid);
    for ((name, _, description), value) in status.iter().zip(&values[2..]) {
        m.output(name, value, description);
    }
    fields::outputs(&beats, &rows, &payload, &reading);
}

/// The first fault. Those after the last CRC check are known sooner, and are ranked a stage ahead.
fn verdict(m: &Module, reading: &Reading) -> Timed {
    m.section("The verdict: the first fault in order of priority.");
    let faults = &reading.faults;
    let stage = faults
        .iter()
        .map(|(_, fault)| fault.stage)
        .max()
        .unwrap_or(0)
        + 1;
    let slow = faults
        .iter()
        .rposition(|(_, fault)| fault.stage == stage - 1)
        .map_or(0, |index| index + 1);
    let at = |faults: &[(Verdict, Timed)], stage| -> Vec<_> {
        faults
            .iter()
            .map(|(verdict, fault)| (*verdict, fault.at(m, stage)))
            .collect()
    };
    let lesser = first_of(&at(&faults[slow..], stage - 2), Verdict::Ok.code());
    let lesser = Timed::reg(m, "lesser_verdict", stage - 1, lesser).value;
    Timed::reg(
        m,
        "verdict",
        stage,
        first_of(&at(&faults[..slow], stage - 1), lesser),
    )
}
