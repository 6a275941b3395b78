//! Moves runs of bytes from any lane of one stream to any lane of another, a beat in each cycle.

use super::axis::Beat;
use crate::rtl::{Bundle, Expr, Module, Stream, bundle, concat, lit, select, zeros};

/// The bits of the shift that one stage handles: 4 to 1 is one LUT6.
const STAGE_BITS: usize = 2;

bundle! {
    /// One run.
    pub struct Move {
        shift: Expr,
        first_lane: Expr,
        last_lane: Expr,
        /// The input beats after the first.
        more: Expr,
        /// There are none.
        is_single: Expr,
        /// The first input beat fills no output beat.
        primes: Expr,
        /// The last input beat spills into one more output beat.
        spills: Expr,
        /// It takes nothing, and gives one beat with no lane in use.
        is_empty: Expr,
    }
}

/// The offset of a run's last byte from the start of its first beat.
pub fn reach(m: &Module, name: &str, lane: &Expr, length: &Expr) -> Expr {
    let last = m.wire("last_byte", length.minus(1));
    m.wire(name, last + lane.resize(length.width()))
}

impl Move {
    /// `length` bytes from lane `from` to lane `to`. Its width must hold the length plus a beat.
    pub fn new(m: &Module, from: &Expr, to: &Expr, length: &Expr) -> Self {
        let (bits, is_empty) = (from.width(), m.wire("is_empty", length.is(0)));
        let shift = m.wire("shift", to - from);
        let last_lane = reach(m, "output_reach", to, length).resize(bits);
        let more = reach(m, "input_reach", from, length).above(bits);
        Self {
            is_single: more.is(0) | &is_empty,
            more,
            primes: to.less(from) & !&is_empty,
            spills: last_lane.less(&shift) & !&is_empty,
            first_lane: to.clone(),
            shift,
            last_lane,
            is_empty,
        }
    }
}

/// The steps through the run at the head of a stream.
pub struct Walk {
    run: Move,
    steps: Expr,
    is_first: Expr,
    /// The input's `ready`. It does not depend on `available`.
    pub takes: Expr,
    /// This step gives an output beat.
    pub gives: Expr,
    /// This step is the run's last.
    pub ends: Expr,
}

/// The output, which cannot wait.
pub struct Aligned {
    pub valid: Expr,
    /// Lanes that are not in use are zero.
    pub beat: Beat,
}

/// The cycles from a step to its output beat.
pub fn latency(lane_bits: usize) -> usize {
    1 + lane_bits.div_ceil(STAGE_BITS)
}

impl Walk {
    /// `available` says that the input offers a beat, and `room` that the output can take one.
    pub fn new<B: Bundle>(
        m: &Module,
        runs: Stream<B>,
        run: &Move,
        available: &Expr,
        room: &Expr,
    ) -> Self {
        let count = m.state("next_beat", lit(run.more.width(), 1));
        let [spilling, has_taken, has_given] =
            ["spilling", "has_taken", "has_given"].map(|name| m.state(name, zeros(1)));
        let may_step = m.wire("may_step", &runs.valid & room);
        let is_alone = m.wire("needs_no_input", &spilling | &run.is_empty);
        let steps = m.wire("steps", &may_step & (&is_alone | available));
        let has_reached_last = m.reg_if("has_reached_last", &steps, count.equals(&run.more));
        let at_last = m.wire(
            "at_last_input",
            has_taken.mux(has_reached_last, &run.is_single),
        );
        let is_last = m.wire("is_last_step", &spilling | &at_last & !&run.spills);
        let gives = m.wire("gives", &steps & (&has_taken | !&run.primes));
        m.next_if(
            &count,
            &steps,
            is_last.mux(lit(count.width(), 1), count.plus(1)),
        );
        m.next_if(&spilling, &steps, at_last & !&is_last);
        m.next_if(&has_taken, &steps, !&is_last);
        m.next_if(&has_given, &gives, !&is_last);
        let ends = m.wire("ends", &steps & is_last);
        runs.take(m, &ends);
        Self {
            run: run.clone(),
            takes: m.wire("takes", may_step & !is_alone),
            is_first: !has_given,
            steps,
            gives,
            ends,
        }
    }

    /// `value`, which belongs to this step, beside the step's output.
    pub fn beside(&self, m: &Module, name: &str, value: impl Into<Expr>) -> Expr {
        m.delay(name, value, latency(self.run.shift.width()))
    }

    /// `data` is the input's beat.
    pub fn align(&self, m: &Module, data: &Expr) -> Aligned {
        let (run, lanes) = (&self.run, data.width() / 8);
        let cycles = latency(run.shift.width());
        let scope = m.nest(
            "align",
            "Rotates each beat, and joins it to the one before.",
        );
        scope.latency(cycles);
        let mut rotated = m.reg("taken", data);
        for (i, digit) in run.shift.chunks(STAGE_BITS).iter().enumerate() {
            let digit = m.delay(&format!("shift{i}"), digit, i + 1);
            let by = |steps: usize| {
                let kept = 8 * (lanes - (steps << (STAGE_BITS * i)));
                concat([rotated.above(kept), rotated.resize(kept)])
            };
            let options = Vec::from_iter((0..1 << digit.width()).map(by));
            rotated = m.reg(&format!("rotated{i}"), select(&digit, &options));
        }
        let stepped = m.delay_control("stepped", &self.steps, cycles);
        let before = m.reg_if("earlier", stepped, &rotated);

        m.section("The lanes in use, and the beat from which each comes.");
        let early = |name: &str, value: Expr| m.delay(name, value, cycles - 1);
        let from = |lane: &Expr| concat((0..lanes).map(|i| lane.below(i + 1)));
        let first = early("first_lane", run.first_lane.gate(&self.is_first));
        let last = &run.last_lane | (!&self.ends).repeat(run.last_lane.width());
        let last = early("last_lane", last);
        let through = concat((0..lanes).map(|i| !last.below(i)));
        let is_empty = early("is_empty", run.is_empty.clone());
        let keep = m.reg("keep", (from(&first) & through).gate(!is_empty));
        let is_new = m.reg("is_new", from(&early("shift", run.shift.clone())));
        let lane = |i| {
            let byte = is_new.bit(i).mux(rotated.byte(i), before.byte(i));
            byte.gate(keep.bit(i))
        };
        Aligned {
            valid: m.delay_control("gave", &self.gives, cycles),
            beat: Beat {
                data: m.wire("aligned", concat((0..lanes).map(lane))),
                keep,
                last: self.beside(m, "ends", &self.ends),
            },
        }
    }
}
