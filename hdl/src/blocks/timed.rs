//! Values that know their stage in a free-running pipeline.

use crate::rtl::{Expr, Module};

/// A value that belongs to the beat in pipeline stage `stage`.
#[derive(Clone)]
pub struct Timed {
    name: String,
    pub value: Expr,
    pub stage: usize,
    is_control: bool,
}

impl Timed {
    pub fn new(name: &str, stage: usize, value: impl Into<Expr>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
            stage,
            is_control: false,
        }
    }

    /// A register in `stage`, loaded from values of the stage before.
    pub fn reg(m: &Module, name: &str, stage: usize, next: impl Into<Expr>) -> Self {
        Self::new(name, stage, m.reg(&format!("{name}_s{stage}"), next))
    }

    /// A value whose later copies reset clears.
    pub fn control(name: &str, stage: usize, value: impl Into<Expr>) -> Self {
        Self {
            is_control: true,
            ..Self::new(name, stage, value)
        }
    }

    /// The value when its beat has reached `stage`.
    pub fn at(&self, m: &Module, stage: usize) -> Expr {
        assert!(
            stage >= self.stage,
            "{} is not ready in stage {stage}",
            self.name
        );
        (self.stage + 1..=stage).fold(self.value.clone(), |value, stage| {
            let (name, _home) = (format!("{}_s{stage}", self.name), m.beside(&value));
            if self.is_control {
                m.control(&name, value)
            } else {
                m.hand_on(&name, value)
            }
        })
    }

    /// This flag, where `applies`, which must be ready no later.
    pub fn only_if(&self, m: &Module, applies: &Timed) -> Self {
        self.map(&self.name, |flag| flag & applies.at(m, self.stage))
    }

    /// Part of the value, or a function of it, which is then delayed on its own.
    pub fn map(&self, name: &str, part: impl FnOnce(&Expr) -> Expr) -> Self {
        Self::new(name, self.stage, part(&self.value))
    }
}
