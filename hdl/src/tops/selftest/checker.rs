//! Compares what the parser puts out with a second copy of the traffic.

use super::traffic::Traffic;
use super::{Outputs, first_beat};
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Expr, Module, any, concat, zeros};
use crate::{Config, Core};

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

pub fn check(m: &Module, config: &Config, builder: &Core, rx: &Outputs) -> Outcome {
    m.section("The traffic that should come back");
    let (valid, last) = (&rx["m_axis_tvalid"], &rx["m_axis_tlast"]);
    let expected = Traffic::new(m, "expected", config, builder);
    expected.advance(m, valid, last);
    let first = first_beat(m, "check_first", valid, last);

    m.section("Checker, stage 1: compare in slices");
    let fields = expected.fields.iter().map(|(field, value)| {
        let slices = (&rx[&format!("m_{field}")] ^ value).chunks(SLICE);
        let differs = concat(slices.iter().map(Expr::any));
        let differs = match presence(rx, field) {
            Some(present) => differs.gate(present),
            None => differs,
        };
        m.reg(&format!("{field}_differs"), differs)
    });
    let fields = concat(fields.collect::<Vec<_>>());
    let data = m.wire("data_difference", &rx["m_axis_tdata"] ^ &expected.data);
    let lanes = 0..expected.keep.width();
    let bytes = lanes.map(|lane| data.byte(lane).any() & rx["m_axis_tkeep"].bit(lane));
    let bytes = m.reg("byte_differs", concat(bytes));
    let framing = concat([&rx["m_axis_tkeep"], last]) ^ concat([&expected.keep, &expected.last]);
    let framing = concat(framing.chunks(SLICE).iter().map(Expr::any));
    let framing = m.reg("framing_differs", framing);
    let starts = m.wire("check_starts", valid & first);
    let damaged = m.reg_if("check_damaged", &starts, rx["m_sideband"].bit(0));

    m.section("Checker, stage 2: sum up the beat");
    let header_wrong = m.control("header_wrong", fields.any() & m.control("started", starts));
    let beat_differs = concat([bytes, framing]).any();
    let beat_wrong = m.control("beat_wrong", beat_differs & m.control("moved", valid));
    let damaged = m.reg("was_damaged", damaged);
    let ended = m.delay_control("ended", valid & last, 2);
    let verdict = m.delay("verdict", &rx["m_verdict"], 2);

    m.section("Checker, stage 3: judge the packet");
    let wrong_before = m.state("wrong_before", zeros(1));
    let wrong = m.wire("wrong", any([&wrong_before, &header_wrong, &beat_wrong]));
    m.next(&wrong_before, &wrong & !&ended);
    let good = m.wire(
        "is_good",
        !&damaged & !wrong & verdict.is(Verdict::Ok as usize),
    );
    let caught = m.wire("is_caught", damaged & verdict.is(Verdict::BadVcrc as usize));
    let waited = m.state("waited", zeros(PATIENCE_BITS));
    m.next(&waited, waited.plus(1).gate(!&ended));
    Outcome {
        good: m.control("packet_good", &ended & &good),
        caught: m.control("packet_caught", &ended & &caught),
        failed: m.control("packet_failed", (ended & !(good | caught)) | waited.all()),
    }
}

/// The `m_has_` port of the header that a field belongs to. The LRH has none.
fn presence<'a>(rx: &'a Outputs, field: &str) -> Option<&'a Expr> {
    let mut headers = field.rmatch_indices('_').map(|(end, _)| &field[..end]);
    headers.find_map(|header| rx.get(&format!("m_has_{header}")))
}
