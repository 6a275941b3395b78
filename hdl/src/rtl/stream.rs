//! A bundle under a valid/ready handshake.

use super::bundle::Bundle;
use super::expr::Expr;
use super::module::Module;

/// What a source offers. Whoever takes the stream must drive `ready`, and exactly one may, so the
/// stream cannot be cloned.
pub struct Stream<B> {
    pub valid: Expr,
    pub ready: Expr,
    pub payload: B,
}

impl<B: Bundle> Stream<B> {
    /// Offers `payload` while `valid`. `ready` is a wire that the sink has yet to drive.
    pub fn new(m: &Module, name: &str, valid: impl Into<Expr>, ready: &Expr, payload: B) -> Self {
        Self {
            valid: m.wire(&format!("{name}_valid"), valid),
            ready: ready.clone(),
            payload,
        }
    }

    /// A stream whose source comes later, and the sink for that source to [`Stream::feed`].
    pub fn later(m: &Module, name: &str, shape: &B) -> (Self, Self) {
        let [valid, ready] =
            ["valid", "ready"].map(|end| m.later_wire(&format!("{name}_{end}"), 1));
        let payload = shape.later(m, name);
        let end = Self {
            valid,
            ready,
            payload,
        };
        (end.twin(), end)
    }

    /// The same signals, for the other end of a stream whose wires were made ahead.
    pub fn twin(&self) -> Self {
        Self {
            valid: self.valid.clone(),
            ready: self.ready.clone(),
            payload: self.payload.each("", |_, wire| wire.clone()),
        }
    }

    /// Drives these wires or ports from `source`.
    pub fn feed(self, m: &Module, source: Self) {
        m.assign(&self.valid, &source.valid);
        self.payload.connect(m, &source.take(m, &self.ready));
    }

    /// Takes a transfer in each cycle in which it is offered and `ready` holds.
    pub fn take(self, m: &Module, ready: impl Into<Expr>) -> B {
        m.assign(&self.ready, ready);
        self.payload
    }

    /// A transfer takes place in this cycle.
    pub fn moves(&self) -> Expr {
        &self.valid & &self.ready
    }

    /// Asserts that an offer stands, unchanged, until it is taken.
    pub fn assert_steady(&self, m: &Module, name: &str) {
        let waited = m.control(&format!("{name}_waited"), &self.valid & !&self.ready);
        let before = self
            .payload
            .registered(m, &format!("{name}_before"), &self.valid);
        let is_same = self.payload.packed().equals(before.packed());
        let meaning = "An offer stands, unchanged, until it is taken.";
        m.assert(
            &format!("{name}_is_steady"),
            !waited | &self.valid & is_same,
            meaning,
        );
    }
}
