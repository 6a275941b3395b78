//! Compares what the parser puts out with a second copy of the traffic.

use super::traffic::{Traffic, first_beat};
use crate::codec::ports::ParserPins;
use crate::config::Config;
use crate::protocol::fields::Member;
use crate::protocol::header::Source;
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Expr, Module, any, concat, ones, zeros};

/// Bits compared into one register, few enough for a fast clock.
const SLICE: usize = 16;

/// A parser that finishes no packet in 2 to this power of cycles has hung.
const PATIENCE_BITS: usize = 10;

/// One pulse for each packet.
pub struct Outcome {
    /// It came back as it was sent.
    pub good: Expr,
    /// It was damaged on purpose, and the parser said so.
    pub caught: Expr,
    /// Anything else, or no packet for too long.
    pub failed: Expr,
}

pub fn check(m: &Module, config: &Config, rx: &ParserPins) -> Outcome {
    let expected = Traffic::new(m, "expected", "The packets that should come back.", config);
    let scope = m.nest(
        "check",
        "Compares what the parser puts out with what it should.",
    );
    scope.latency(3);
    let (out, parsed) = (&rx.output, &rx.parsed);
    let (valid, last) = (&out.valid, &out.last);
    expected.advance(m, valid, last);
    let first = first_beat(m, "check_first", valid, last);

    m.section("Stage 1: compare in slices.");
    let compare = |name: &str, found: &Expr, wanted: &Expr, is_present: Expr| {
        let differs = concat((found ^ wanted).chunks(SLICE).iter().map(Expr::any));
        m.reg(&format!("{name}_differs"), differs.gate(is_present))
    };
    let layouts = config.layouts();
    let fields = expected
        .order
        .fields
        .members()
        .filter_map(|(member, value)| match member {
            Member::Field(field) if field.source == Source::Port => {
                let header = layouts
                    .headers
                    .iter()
                    .find(|header| header.own(field).is_some())?;
                Some(compare(
                    &field.port,
                    &parsed.fields.get(field),
                    value,
                    parsed.fields.has(header),
                ))
            }
            _ => None,
        });
    let length = compare(
        "payload_len",
        &parsed.payload_len,
        &expected.order.payload_len,
        ones(1),
    );
    let fields = concat(fields.chain([length]));
    let expected = expected.beat;
    let data = m.wire("data_difference", &out.data ^ &expected.data);
    let bytes = (0..out.keep.width()).map(|lane| data.byte(lane).any() & out.keep.bit(lane));
    let bytes = m.reg("byte_differs", concat(bytes));
    let framing = concat([&out.keep, last]) ^ concat([&expected.keep, &expected.last]);
    let framing = concat(framing.chunks(SLICE).iter().map(Expr::any));
    let framing = m.reg("framing_differs", framing);
    let starts = m.wire("check_starts", valid & first);
    let damaged = m.reg_if(
        "check_damaged",
        &starts,
        parsed.sideband.as_ref().expect("asked for").bit(0),
    );

    m.section("Stage 2: sum up the beat.");
    let header_wrong = m.control("header_wrong", fields.any() & m.control("started", starts));
    let beat_differs = concat([bytes, framing]).any();
    let beat_wrong = m.control("beat_wrong", beat_differs & m.control("moved", valid));
    let damaged = m.reg("was_damaged", damaged);
    let ended = m.delay_control("ended", valid & last, 2);
    let verdict = m.delay("verdict", &rx.judgement.verdict, 2);

    m.section("Stage 3: judge the packet.");
    let wrong_before = m.state("wrong_before", zeros(1));
    let wrong = m.wire("wrong", any([&wrong_before, &header_wrong, &beat_wrong]));
    m.next(&wrong_before, &wrong & !&ended);
    let good = m.wire(
        "is_good",
        !&damaged & !wrong & verdict.equals(Verdict::Ok.code()),
    );
    let caught = m.wire(
        "is_caught",
        damaged & verdict.equals(Verdict::BadVcrc.code()),
    );
    let waited = m.state("waited", zeros(PATIENCE_BITS));
    m.next(&waited, waited.plus(1).gate(!&ended));
    Outcome {
        good: m.control("packet_good", &ended & &good),
        caught: m.control("packet_caught", &ended & &caught),
        failed: m.control("packet_failed", (ended & !(good | caught)) | waited.all()),
    }
}
