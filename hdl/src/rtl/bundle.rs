//! Signals that travel together, as Rust structs. The compiler finds a missing or misspelt one.

use super::expr::{Expr, concat, select_or_zero};
use super::module::Module;

/// What one signal of a bundle is called, and what it carries.
#[derive(Clone, Default)]
pub struct Label {
    pub name: String,
    pub description: String,
}

impl Label {
    /// That of a member. Either text may be empty.
    pub fn member(&self, name: &str, description: &str) -> Self {
        let joint = if self.name.is_empty() || name.is_empty() {
            ""
        } else {
            "_"
        };
        Self {
            name: format!("{}{joint}{name}", self.name),
            description: description.trim().trim_end_matches('.').into(),
        }
    }
}

/// A tree of signals. [`bundle!`] makes a struct one.
pub trait Bundle: Sized {
    /// The same shape, with each signal replaced in order.
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self;

    /// As [`Bundle::rebuild`], with names that start with `prefix`.
    fn each(&self, prefix: &str, mut step: impl FnMut(&Label, &Expr) -> Expr) -> Self {
        self.rebuild(&Label::default().member(prefix, ""), &mut step)
    }

    fn signals(&self) -> Vec<(Label, Expr)> {
        let mut signals = Vec::new();
        self.each("", |label, value| {
            signals.push((label.clone(), value.clone()));
            value.clone()
        });
        signals
    }

    /// As [`Bundle::each`], beside a bundle that must have the same members and widths.
    fn each_with(&self, other: &Self, mut step: impl FnMut(&Expr, &Expr) -> Expr) -> Self {
        let mut others = other.signals().into_iter();
        let both = self.each("", |Label { name, .. }, value| {
            let theirs = others.next().filter(|(label, _)| label.name == *name);
            let (_, theirs) = theirs.unwrap_or_else(|| panic!("only one side has {name}"));
            let (ours, given) = (value.width(), theirs.width());
            assert!(
                ours == given,
                "{name} has {ours} bits on one side and {given} on the other"
            );
            step(value, &theirs)
        });
        if let Some((Label { name, .. }, _)) = others.next() {
            panic!("only one side has {name}");
        }
        both
    }

    /// Each signal in a register that loads when `enable`.
    fn registered(&self, m: &Module, prefix: &str, enable: &Expr) -> Self {
        self.each(prefix, |label, value| m.reg_if(&label.name, enable, value))
    }

    /// Each signal under a name of its own.
    fn wired(&self, m: &Module, prefix: &str) -> Self {
        self.each(prefix, |label, value| m.wire(&label.name, value))
    }

    /// Wires of the same widths, for [`Bundle::connect`] to drive.
    fn later(&self, m: &Module, prefix: &str) -> Self {
        self.each(prefix, |label, value| {
            m.later_wire(&label.name, value.width())
        })
    }

    /// Inputs of the same widths.
    fn inputs(&self, m: &Module, prefix: &str) -> Self {
        self.each(prefix, |label, value| {
            m.input(&label.name, value.width(), &label.description)
        })
    }

    /// Outputs that carry these signals.
    fn outputs(&self, m: &Module, prefix: &str) -> Self {
        self.each(prefix, |label, value| {
            m.output(&label.name, value, &label.description)
        })
    }

    /// Drives each of these signals from its twin in `source`.
    fn connect(&self, m: &Module, source: &Self) {
        self.each_with(source, |sink, source| {
            m.assign(sink, source);
            sink.clone()
        });
    }

    /// All that are not constant, as one word.
    fn packed(&self) -> Expr {
        let values = self.signals().into_iter().map(|(_, value)| value);
        concat(values.filter(|value| !value.is_constant()))
    }

    /// The same shape, cut from a word that was [`Bundle::packed`].
    fn unpacked(&self, word: &Expr) -> Self {
        let mut end = 0;
        self.each("", |_, value| {
            if value.is_constant() {
                return value.clone();
            }
            end += value.width();
            word.slice(end - value.width(), value.width())
        })
    }
}

/// `when ? yes : no`.
pub fn either<B: Bundle>(when: &Expr, yes: &B, no: &B) -> B {
    yes.each_with(no, |yes, no| when.mux(yes, no))
}

/// `options[index]`, or zeros past the end.
pub fn select_each<B: Bundle>(index: &Expr, options: &[B]) -> B {
    let mut columns: Vec<_> = options
        .iter()
        .map(|option| option.signals().into_iter())
        .collect();
    options[0].each("", |_, _| {
        select_or_zero(
            index,
            columns
                .iter_mut()
                .map(|column| column.next().expect("the same shape").1),
        )
    })
}

impl Bundle for Expr {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        step(label, self)
    }
}

impl Bundle for () {
    fn rebuild(&self, _: &Label, _: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {}
}

/// What some configurations leave out.
impl<B: Bundle> Bundle for Option<B> {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        self.as_ref().map(|inner| inner.rebuild(label, step))
    }
}

/// Its members are numbered.
impl<B: Bundle> Bundle for Vec<B> {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        let member = |(i, member): (usize, &B)| {
            let name = format!("{}{i}", label.name);
            member.rebuild(
                &Label {
                    name,
                    ..label.clone()
                },
                step,
            )
        };
        self.iter().enumerate().map(member).collect()
    }
}

/// Declares a struct that is a [`Bundle`]. A member's doc comment describes it as a port, and
/// `as "name"` renames it in the Verilog; with an empty name, its own members join the outer ones.
macro_rules! bundle {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident {
        $($(#[doc = $description:literal])* $open:vis $member:ident: $kind:ty $(as $alias:literal)?,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone)]
        $visibility struct $name {
            $($(#[doc = $description])* $open $member: $kind,)+
        }

        impl $crate::rtl::Bundle for $name {
            fn rebuild(
                &self,
                label: &$crate::rtl::Label,
                step: &mut dyn FnMut(&$crate::rtl::Label, &$crate::rtl::Expr) -> $crate::rtl::Expr,
            ) -> Self {
                Self {$($member: $crate::rtl::Bundle::rebuild(
                    &self.$member,
                    &label.member([$($alias,)? stringify!($member)][0], concat!($($description),*)),
                    step,
                ),)+}
            }
        }
    };
}
pub(crate) use bundle;
