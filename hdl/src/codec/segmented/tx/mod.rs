//! The builder on a segmented bus.
//!
//! An input beat grows by its packets' headers and trailers, so its segments leave in other lanes
//! and other beats. The input side works out each one's place on the wire, as a row and a lane,
//! while the segment waits in the queue of its input lane. The output side counts through the
//! rows: each queue gives up its head when that row comes, and a network takes it to its lane.

mod assemble;
mod banks;
mod headers;
mod ib;
mod image;
mod input;
mod networks;
mod output;
mod parts;
mod plan;
mod roce;
mod segments;
mod sets;
mod trailer;

use self::headers::Inputs;
use self::input::Beat;
use self::parts::{DERIVE, INPUT, ROWS};
use self::plan::Plan;
use self::segments::Segments;
use super::bus::{Bus, Side};
use super::kinds::Kinds;
use super::lanes::Pipe;
use super::sizes::segments;
use crate::blocks::axis::End;
use crate::config::Config;
use crate::protocol::keywords::Link;
use crate::rtl::{Design, Module, lit, zeros};

pub fn design(config: &Config) -> Design<()> {
    let m = &Module::new(
        &format!("{}_tx", config.name),
        &config.purpose("packet builder"),
    );
    let (kinds, lanes) = (&Kinds::new(config), segments(config));
    let is_roce = config.link == Link::Roce;
    let input = Bus::declare(m, config, End::Sink, Side::User);
    let mut inputs = Inputs::declare(m, &kinds.layouts, lanes);
    let bypass = is_roce.then(|| Bus::declare(m, config, End::Sink, Side::Bypass));
    let output = Bus::declare(m, config, End::Source, Side::Wire);

    let scope = m.enter(INPUT);
    let (ready, valid) = (m.state("ready", lit(1, 1)), m.later_wire("beat_valid", 1));
    let p = &Pipe::new(m, "beat", lanes, valid.clone());
    let beat = match &bypass {
        Some(bypass) => Beat::merged(p, [&input, bypass], &ready, &valid),
        None => Beat::direct(p, &input, &ready, &valid),
    };
    scope.timing(&format!(
        "{} cycles to the marks",
        beat.marks.first.stage + 1
    ));
    drop(scope);
    inputs.loads = beat.loads.clone();
    let segments = Segments { p, kinds, beat };
    let scope = m.enter(DERIVE);
    let request = match is_roce {
        true => roce::request(&segments, &inputs),
        false => ib::request(&segments, &inputs),
    };
    scope.latency(request.impossible.stage + 1);
    drop(scope);
    let image = image::image(&segments, &inputs, &request);
    let plan = Plan::new(&segments, &request);

    let scope = m.enter(ROWS);
    scope.latency(1);
    let issue = m.state("issue", zeros(1));
    let row = m.state("row", zeros(plan.rows_done.width()));
    let next_row = m.state("next_row", lit(row.width(), 1));
    m.next_if(&row, &issue, &next_row);
    m.next_if(&next_row, &issue, next_row.plus(1));
    let rows = &Pipe::new(m, "row", lanes, issue.clone());
    let frame = assemble::frame(&segments, rows, &row, &plan, &request, &image);
    let trailers = trailer::crcs(rows, kinds, &frame);
    let has_room = output::queue(rows, &frame, &trailers, &output);
    let is_due = issue.mux(
        next_row.differs(&plan.rows_done),
        row.differs(&plan.rows_done),
    );
    m.next(&issue, is_due & has_room);
    m.next(&ready, &frame.has_room);
    drop(scope);
    m.finish(())
}
