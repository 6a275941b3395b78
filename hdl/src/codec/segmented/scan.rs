//! State that runs through the segments in order.
//!
//! What is a register with feedback on a plain bus is here a parallel prefix over the lanes of a
//! beat, followed by one round that brings in the carry from the beat before. Only that last round
//! is a loop, so its depth does not grow with the bus.

use super::lanes::{Lane, Lanes, Pipe};
use crate::rtl::{Expr, Module, concat, zeros};

/// How the lanes' values combine.
pub struct Scan<'a> {
    /// The state after a lane, from the state before it and its value. It must be associative.
    pub join: &'a dyn Fn(&Expr, &Expr) -> Expr,
    /// The state before a beat, from the state after the one before.
    pub wrap: &'a dyn Fn(&Expr) -> Expr,
    /// Rounds that fit in a cycle, and whether the last needs a cycle to itself.
    pub rounds: usize,
    pub carries_apart: bool,
    /// The width of a state that starts from zero at reset. Any other starts with a restart.
    pub from_reset: Option<usize>,
}

/// The state on either side of each lane.
pub struct Scanned {
    pub before: Lanes,
    pub after: Lanes,
    /// After the latest beat.
    pub carry: Expr,
}

impl Scan<'_> {
    /// Keeps the value of the latest restart.
    pub const HOLD: Self = Self {
        join: &|earlier, _| earlier.clone(),
        wrap: &Expr::clone,
        rounds: 3,
        carries_apart: false,
        from_reset: None,
    };

    /// As [`Scan::HOLD`], for one bit that reset clears, in a single cycle.
    pub const FLAG: Self = Self {
        rounds: usize::MAX,
        from_reset: Some(1),
        ..Self::HOLD
    };

    pub const SUM: Self = Self {
        join: &|earlier, later| add(earlier, &later.resize(earlier.width())),
        rounds: 2,
        ..Self::HOLD
    };

    fn step(&self, earlier: &Expr, restarts: &Expr, value: &Expr) -> Expr {
        restarts.mux(value.resize(earlier.width()), (self.join)(earlier, value))
    }

    /// For each lane, whether the beat has had a restart, and the state by the beat alone.
    fn prefix(
        &self,
        p: &Pipe,
        name: &str,
        stage: usize,
        element: impl Fn(Lane) -> (Expr, Expr),
    ) -> (Lanes, Lanes) {
        let m = p.m;
        let (restarts, values): (Vec<_>, Vec<_>) =
            (0..p.lanes).map(|i| element(p.lane(stage, i))).unzip();
        let mut restarts = Lanes::new(&format!("{name}_restarts"), stage, restarts);
        let mut values = Lanes::new(&format!("{name}_partial"), stage, values);
        let rounds = p.lanes.ilog2() as usize;
        for round in 0..rounds {
            let (flags, sums) = (&mut restarts.values, &mut values.values);
            for lane in (0..p.lanes).filter(|lane| lane >> round & 1 == 1) {
                let earlier = (lane >> round << round) - 1;
                let sum = self.step(&sums[earlier], &flags[lane], &sums[lane]);
                sums[lane] = named(m, &format!("{name}_round{round}_{lane}"), &sum);
                flags[lane] = &flags[earlier] | &flags[lane];
            }
            if (round + 1) % self.rounds == 0 || self.carries_apart && round + 1 == rounds {
                (restarts, values) = (p.register(&restarts), p.register(&values));
            }
        }

        (restarts, values)
    }

    /// `element` says for each lane whether the state restarts there, and gives its value.
    pub fn run(
        &self,
        p: &Pipe,
        name: &str,
        stage: usize,
        element: impl Fn(Lane) -> (Expr, Expr),
    ) -> Scanned {
        let m = p.m;
        let (restarts, values) = self.prefix(p, name, stage, element);
        let (stage, carry_name) = (values.stage, format!("{name}_carry"));
        let carry = match self.from_reset {
            Some(width) => m.state(&carry_name, zeros(width)),
            None => m.later_reg(&carry_name, values.width()),
        };
        let mut states = vec![m.wire(&format!("{name}_in"), (self.wrap)(&carry))];
        for (restarts, value) in restarts.values.iter().zip(&values.values) {
            states.push(self.step(&states[0], restarts, value));
        }
        m.next_if(&carry, p.valid(stage), &states[p.lanes]);
        let after = p.register(&Lanes::new(name, stage, states[1..].to_vec()));
        let before_name = format!("{name}_before");
        let mut before = vec![m.reg(&before_name, &states[0])];
        before.extend_from_slice(&after.values[..p.lanes - 1]);
        let before = Lanes::new(&before_name, stage + 1, before);
        Scanned {
            before,
            after,
            carry,
        }
    }
}

/// A wire whose constant top bits stay constants, so that later rounds fold.
fn named(m: &Module, name: &str, value: &Expr) -> Expr {
    let bits = value.chunks(1);
    let used = bits
        .iter()
        .rposition(|bit| !bit.is_constant())
        .map_or(0, |top| top + 1);
    concat([m.wire(name, value.slice(0, used)), value.above(used)])
}

/// The wrapping sum. Gates are quicker than a carry chain for a few bits, and fold where bits are zero.
pub fn add(one: &Expr, other: &Expr) -> Expr {
    const MOST_AS_GATES: usize = 6;
    if one.width() > MOST_AS_GATES {
        return one + other;
    }
    let mut carry = zeros(1);
    concat(
        one.chunks(1)
            .iter()
            .zip(other.chunks(1))
            .map(|(one, other)| {
                let (half, sum) = (one ^ &other, one ^ &other ^ &carry);
                carry = one & other | half & &carry;
                sum
            }),
    )
}

impl Pipe<'_> {
    /// In each lane, a cycle or two later, the `value` of the latest lane with `load`.
    pub fn hold(
        &self,
        name: &str,
        load: &Lanes,
        stage: usize,
        value: impl Fn(Lane) -> Expr,
    ) -> Lanes {
        let element = |lane: Lane| (lane.get(load), value(lane));
        Scan::HOLD.run(self, name, stage, element).after
    }

    /// Looks the other way, and only within the beat: whether this lane or a later one loads, and
    /// the value of the nearest that does, or else of the last.
    pub fn next_load(
        &self,
        name: &str,
        stage: usize,
        element: impl Fn(Lane) -> (Expr, Expr),
    ) -> (Lanes, Lanes) {
        let scan = Scan {
            carries_apart: true,
            ..Scan::HOLD
        };
        let mirrored = |lane: Lane| element(self.lane(stage, self.lanes - 1 - lane.index));
        let (mut loads, mut values) = scan.prefix(self, name, stage, mirrored);
        loads.values.reverse();
        values.values.reverse();
        (loads, values)
    }

    /// As [`Pipe::hold`], for several values of these names.
    pub fn hold_all<const COUNT: usize>(
        &self,
        names: [&str; COUNT],
        load: &Lanes,
        stage: usize,
        values: impl Fn(Lane) -> [Expr; COUNT],
    ) -> [Lanes; COUNT] {
        let widths = values(self.lane(stage, 0)).map(|value| value.width());
        let name = format!("{}_held", names[0]);
        let held = self.hold(&name, load, stage, |lane| concat(values(lane)));
        held.parts(std::array::from_fn(|i| (names[i], widths[i])))
    }

    /// In each lane, a cycle or two later, whether `fault` has held since the latest lane with `first`.
    pub fn sticky(
        &self,
        name: &str,
        first: &Lanes,
        stage: usize,
        fault: impl Fn(Lane) -> Expr,
    ) -> Lanes {
        let scan = Scan {
            join: &|earlier, later| earlier | later,
            ..Scan::HOLD
        };
        let element = |lane: Lane| (lane.get(first), fault(lane));
        scan.run(self, name, stage, element).after
    }
}
