//! From the picks to the wire, with no cycle between two packets.

use super::packets::FLOW_CONTROL_BYTES;
use super::sender::Pick;
use crate::blocks::axis::{Beat, FrameBeat};
use crate::rtl::{Bundle, Expr, Module, Stream, concat, either, ones, zeros};

pub struct Sources<'a> {
    /// What was last read from a queue.
    pub queued: &'a FrameBeat,
    pub own: Option<Stream<FrameBeat>>,
    pub flow_control: &'a Expr,
}

pub struct Output {
    pub frames: Stream<FrameBeat>,
    /// A bit for the queue that gives its next beat.
    pub reads: Expr,
    pub flow_control_leaves: Expr,
    /// Nothing that has been picked will reach the wire.
    pub is_clear: Expr,
    pub is_busy: Expr,
}

pub fn output(m: &Module, next: Stream<Pick>, from: Sources) -> Output {
    let scope = m.nest("output", "Reads each packet that has been picked.");
    scope.latency(2);
    let (shown, ready) = (m.state("shown", zeros(1)), m.later_wire("wire_ready", 1));
    let advance = m.wire("advance", !&shown | &ready);

    m.section("The packet that is being read.");
    let is_reading = m.state("is_reading", zeros(1));
    let left = m.later_reg("beats_left", next.payload.more_beats.width());
    let is_last = m.later_reg("reads_last", 1);
    let starts = m.wire("starts", !&is_reading | &advance & &is_last);
    let will_show = &next.valid & !&next.payload.is_discarded;
    m.next_if(&is_reading, &starts, &next.valid);
    let pick = next.take(m, &starts);
    let steps = m.wire("steps", &starts | &advance);
    m.next_if(&left, &steps, starts.mux(&pick.more_beats, left.minus(1)));
    m.next_if(
        &is_last,
        steps,
        starts.mux(pick.more_beats.is(0), left.is(1)),
    );
    let reading = pick.registered(m, "reading", &starts);

    m.section("The beat on the wire.");
    let shows = m.wire("shows", &is_reading & !&reading.is_discarded);
    m.next_if(&shown, &advance, &shows);
    let holds = |name: &str, flag: &Expr| m.control_if(name, &advance, &is_reading & flag);
    let is_flow_control = holds("holds_flow_control", &reading.is_flow_control);
    let frame = match from.own {
        Some(own) => {
            let is_own = holds("holds_own", &reading.is_own);
            either(&is_own, &own.take(m, &is_own & &advance), from.queued)
        }
        None => from.queued.clone(),
    };
    let (bits, lanes) = (8 * FLOW_CONTROL_BYTES, frame.beat.keep.width());
    let low = is_flow_control.mux(from.flow_control, frame.beat.data.resize(bits));
    let frame = FrameBeat {
        beat: Beat {
            data: concat([low, frame.beat.data.above(bits)]),
            keep: is_flow_control.mux(ones(FLOW_CONTROL_BYTES).resize(lanes), &frame.beat.keep),
            last: m.reg_if("holds_last", &advance, is_last),
        },
        sideband: frame.sideband.map(|tag| tag.gate(!&is_flow_control)),
        error: zeros(1),
    };
    Output {
        reads: m.wire("reads", reading.queue.gate(&is_reading & &advance)),
        flow_control_leaves: m.wire("flow_control_leaves", is_flow_control & advance),
        is_clear: m.wire("is_clear", !will_show & !shows & !&shown),
        frames: Stream::new(m, "leaving", shown, &ready, frame.wired(m, "leaving")),
        is_busy: is_reading,
    }
}
