//! One stage of a pipeline that can stall.

use super::ram::At;
use crate::rtl::{Bundle, Expr, Module, Stream, zeros};

/// When a stage takes its next entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Refill {
    /// As the last one leaves.
    AtOnce,
    /// A cycle later, which halves its rate and cuts the path of `ready`.
    WhenEmpty,
}

pub struct Stage<'a> {
    m: &'a Module,
    name: &'a str,
    /// Its registers load, whether or not anything is offered.
    loads: Expr,
    valid: Expr,
    ready: Expr,
}

impl<'a> Stage<'a> {
    /// The stage that takes `input`, and what `input` offers, for [`Stage::hold`].
    pub fn after<B: Bundle>(
        m: &'a Module,
        name: &'a str,
        refill: Refill,
        input: Stream<B>,
    ) -> (Self, B) {
        let valid = m.state(&format!("{name}_valid"), zeros(1));
        let ready = m.later_wire(&format!("{name}_ready"), 1);
        let loads = match refill {
            Refill::AtOnce => m.wire(&format!("{name}_loads"), !&valid | &ready),
            Refill::WhenEmpty => !&valid,
        };
        m.next(&valid, loads.mux(&input.valid, !&ready));
        let payload = input.take(m, &loads);
        let stage = Self {
            m,
            name,
            loads,
            valid,
            ready,
        };
        (stage, payload)
    }

    /// The next stage, for a pipeline whose values pass by hand.
    pub fn then(self, name: &'a str, refill: Refill) -> Self {
        Self::after(self.m, name, refill, self.offer(())).0
    }

    /// `values` in this stage's registers.
    pub fn hold<B: Bundle>(&self, values: &B) -> B {
        values.registered(self.m, self.name, &self.loads)
    }

    /// As [`Stage::hold`], for one signal.
    pub fn reg(&self, name: &str, value: impl Into<Expr>) -> Expr {
        let name = format!("{}_{name}", self.name);
        self.m.reg_if(&name, &self.loads, value)
    }

    /// The read port of a memory whose word belongs to this stage.
    pub fn at<'b>(&'b self, address: &'b Expr) -> At<'b> {
        At::new(&self.loads, address)
    }

    pub fn offer<B>(self, payload: B) -> Stream<B> {
        Stream {
            valid: self.valid,
            ready: self.ready,
            payload,
        }
    }
}

/// `input`, through one stage.
pub fn stage<B: Bundle>(m: &Module, name: &str, refill: Refill, input: Stream<B>) -> Stream<B> {
    let (stage, payload) = Stage::after(m, name, refill, input);
    let held = stage.hold(&payload);
    stage.offer(held)
}
