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
mod parts;
mod payload;
mod roce;
mod rows;
mod transport;

use self::beats::Beats;
pub use self::beats::Sinks;
use self::link::Reading;
use self::parts::{DECODE, QUEUE, VERDICT};
use self::payload::Payload;
use self::rows::Rows;
use crate::blocks::axis::{Axis, End, Frames, Meaning};
use crate::blocks::queue::store;
use crate::blocks::timed::Timed;
use crate::codec::ports::{Judgement, ParserPins, when};
use crate::config::Config;
use crate::protocol::keywords::Link;
use crate::protocol::verdicts::{self, Verdict};
use crate::rtl::{Bundle, Design, Expr, Module, bundle, flag, lit};

bundle! {
    /// What a queue entry gets when its last byte is known.
    struct Closing {
        keep: Expr,
        last: Expr,
        judgement: Judgement,
    }
}

pub fn design(config: &Config, sinks: Sinks) -> Design<ParserPins> {
    let m = &Module::new(
        &format!("{}_rx", config.name),
        &config.purpose("packet parser"),
    );
    let layouts = config.layouts();
    let meaning = Meaning {
        data: "Whole packets",
        error: "the PHY saw an error",
        sideband: "any tag",
    };
    let input = Frames::declare(m, End::Sink, "s", (config.width, config.sideband), &meaning);
    let opa = (config.link == Link::Opa).then(|| opa::Inputs::declare(m));
    let output = Axis::declare(
        m,
        End::Source,
        "m",
        config.width,
        "Payload, without pad or CRCs",
    );

    let decode = m.enter(DECODE);
    let beats = Beats::new(m, config, &layouts, sinks, &input);
    let reading = match (opa, config.link) {
        (Some(inputs), _) => opa::read(&beats, &inputs),
        (_, Link::Roce) => roce::read(&beats),
        _ => ib::read(&beats),
    };
    let cycles = reading.transport.payload_len.stage + 1;
    decode.timing(&format!(
        "{cycles} cycles from the BTH to the payload's length"
    ));
    drop(decode);

    let verdict = verdict(m, &reading);
    let rows = Rows::new(&beats, &reading, verdict.stage, &output.ready);
    let payload = Payload::rotate(&beats, &rows);
    let queue = m.enter(QUEUE);
    m.assign(&output.data, payload.store(&beats, &rows));

    m.section("The end of each entry, and the handshakes.");
    let at_close = |value: &Timed| value.at(m, rows.closing_stage);
    let is_right = |name, bad: &Option<Timed>| Some(at_close(&bad.as_ref()?.map(name, |bad| !bad)));
    let closing = Closing {
        keep: rows.keep.clone(),
        last: rows.last.clone(),
        judgement: Judgement {
            verdict: at_close(&verdict),
            icrc: reading.omnipath.as_ref().map(|opa| at_close(&opa.icrc)),
            icrc_ok: is_right("icrc_ok", &reading.faults.bad_icrc),
            vcrc_ok: is_right("vcrc_ok", &reading.faults.bad_vcrc),
        },
    };
    let closing = store(
        m,
        "closing",
        &rows.closes,
        &rows.closing,
        &rows.reader.address,
        &closing,
    );
    let ready = m.state("ready", lit(1, 1));
    m.next(&ready, &rows.has_room & &reading.has_room);
    m.assign(&input.axis.ready, ready | flag(sinks == Sinks::AlwaysReady));
    m.assign(&output.keep, closing.keep);
    m.assign(&output.last, closing.last);
    m.assign(&output.valid, &rows.reader.valid);
    let legend = reading.faults.legend();
    let judgement = closing.judgement.each("m", |label, value| {
        let description = if label.description.is_empty() {
            &legend
        } else {
            &label.description
        };
        m.output(&label.name, value, &when("With the last beat", description))
    });
    drop(queue);

    let parsed = fields::outputs(&beats, &rows, &payload, &reading);
    m.finish(ParserPins {
        input,
        output,
        bypass: reading.bypass,
        judgement,
        parsed,
    })
}

/// The first fault. Those after the last CRC check are known sooner, and are ranked a stage ahead.
fn verdict(m: &Module, reading: &Reading) -> Timed {
    let scope = m.enter(VERDICT);
    scope.timing("1 cycle from the last check");
    let faults = reading.faults.ranked();
    let stage = faults
        .iter()
        .map(|(_, fault)| fault.stage)
        .max()
        .unwrap_or(0)
        + 1;
    let slow = faults
        .iter()
        .rposition(|(_, fault)| fault.stage == stage - 1);
    let (greater, lesser) = faults.split_at(slow.map_or(0, |index| index + 1));
    let rank = |faults: &[(Verdict, &Timed)], stage, otherwise| {
        verdicts::first(
            faults
                .iter()
                .map(|(verdict, fault)| (*verdict, fault.at(m, stage))),
            otherwise,
        )
    };
    let lesser = Timed::reg(
        m,
        "lesser_verdict",
        stage - 1,
        rank(lesser, stage - 2, Verdict::Ok.code()),
    );
    Timed::reg(m, "verdict", stage, rank(greater, stage - 1, lesser.value))
}
