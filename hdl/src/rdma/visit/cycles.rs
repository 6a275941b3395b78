//! The four cycles of a visit, and the state that it reads and writes.
//!
//! Cycle 0 chooses a QP. Cycle 1 has its state, cycle 2 the requests that the state points to, and
//! cycle 3 decides and writes. A QP is in one cycle at most, so nothing needs forwarding. What the
//! next visit does not want at once is finished in a cycle 4.

use crate::blocks::ram::At;
use crate::rdma::engine::{Engine, Entries};
use crate::rtl::{Bundle, Expr, Module, ones};

/// From a visit's choice to the next of the same QP.
pub const CYCLES: usize = 4;

pub struct Cycles<'a> {
    pub engine: &'a Engine<'a>,
    pub m: &'a Module,
    /// The QP in each cycle.
    pub qp: [Expr; CYCLES],
    pub always: Expr,
}

/// A word that each QP has. Each has a memory of its own, so one that stays as it is costs no logic.
pub struct Record<B> {
    pub value: B,
    writes: Expr,
    next: B,
}

impl<B: Bundle> Record<B> {
    /// In cycle 3, or for a late record in cycle 4.
    pub fn write(self, m: &Module, when: impl Into<Expr>, next: &B) {
        m.assign(&self.writes, when);
        self.next.connect(m, next);
    }
}

impl<'a> Cycles<'a> {
    pub fn new(engine: &'a Engine<'a>, qp: [Expr; CYCLES]) -> Self {
        Self {
            engine,
            m: engine.m,
            qp,
            always: ones(1),
        }
    }

    /// The read port of a table of QPs whose word is wanted in `cycle`.
    pub fn at(&self, cycle: usize) -> At<'_> {
        At::new(&self.always, &self.qp[cycle - 1])
    }

    /// The read port of a memory whose word is wanted in the next cycle.
    pub fn read<'b>(&'b self, address: &'b Expr) -> At<'b> {
        At::new(&self.always, address)
    }

    /// A record whose value belongs to `cycle`. A restart sets it before it counts.
    pub fn record<B: Bundle>(&self, name: &str, cycle: usize, shape: &B) -> Record<B> {
        self.record_with(name, cycle, shape, (&self.qp[3], false))
    }

    /// As [`Cycles::record`], for one that is zero after reset.
    pub fn wiped_record<B: Bundle>(&self, name: &str, cycle: usize, shape: &B) -> Record<B> {
        self.record_with(name, cycle, shape, (&self.qp[3], true))
    }

    /// A record that is not wanted in cycle 1, and so can be written in cycle 4.
    pub fn late_record<B: Bundle>(
        &self,
        name: &str,
        cycle: usize,
        shape: &B,
        is_wiped: bool,
    ) -> Record<B> {
        assert!(cycle > 1, "the next visit would miss the write of {name}");
        self.record_with(
            name,
            cycle,
            shape,
            (&self.four("qp", &self.qp[3]), is_wiped),
        )
    }

    fn record_with<B: Bundle>(
        &self,
        name: &str,
        cycle: usize,
        shape: &B,
        (qp, is_wiped): (&Expr, bool),
    ) -> Record<B> {
        let m = self.m;
        let writes = m.later_wire(&format!("{name}_writes"), 1);
        let next = shape.later(m, &format!("next_{name}"));
        let entries = match is_wiped {
            true => self.engine.wiped(&writes, qp, &next),
            false => Entries {
                enable: writes.clone(),
                index: qp.clone(),
                data: next.each("", |_, wire| wire.clone()),
            },
        };
        Record {
            value: entries.read(m, &format!("c{cycle}_{name}"), self.at(cycle)),
            writes,
            next,
        }
    }

    /// From cycle 3 to cycle 4.
    pub fn four(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg(&format!("c4_{name}"), value)
    }

    /// As [`Cycles::four`], for something that has happened, which reset must clear.
    pub fn event(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.control(&format!("c4_{name}"), value)
    }

    /// From cycle 1 to cycle 2.
    pub fn two(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg(&format!("c2_{name}"), value)
    }

    /// From cycle 2 to cycle 3.
    pub fn three(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.reg(&format!("c3_{name}"), value)
    }

    /// As [`Cycles::three`], for what lets a visit act, which reset must clear.
    pub fn permit(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.m.control(&format!("c3_{name}"), value)
    }

    /// From cycle 1 to cycle 3.
    pub fn both(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.three(name, self.two(name, value))
    }

    /// A bundle of the cycle before, in `cycle`.
    pub fn carry<B: Bundle>(&self, cycle: usize, name: &str, values: &B) -> B {
        values.registered(
            self.m,
            format!("c{cycle}_{name}").trim_end_matches('_'),
            &self.always,
        )
    }
}
