//! Named values that travel together.

use crate::rtl::{Expr, Module, RamStyle, concat, lit, zeros};

/// Values by name, in the order in which they were added.
#[derive(Clone, Default)]
pub struct Signals(Vec<(String, Expr)>);

impl Signals {
    pub fn add(&mut self, name: &str, value: impl Into<Expr>) {
        self.0.push((name.into(), value.into()));
    }

    pub fn find(&self, name: &str) -> Option<Expr> {
        let found = self.0.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.clone())
    }

    pub fn get(&self, name: &str) -> Expr {
        self.find(name)
            .unwrap_or_else(|| panic!("no signal {name}"))
    }

    /// A value that some configurations leave out.
    pub fn or_zeros(&self, name: &str, width: usize) -> Expr {
        self.find(name).unwrap_or_else(|| zeros(width))
    }

    /// One bit that some configurations leave out.
    pub fn flag(&self, name: &str) -> Expr {
        self.or_zeros(name, 1)
    }

    /// Among a parser's outputs: whether the packet has `header`. One that all have has no flag.
    pub fn has(&self, header: &str) -> Expr {
        let is_known = self.under(&format!("{header}_")).iter().next().is_some();
        self.find(&format!("has_{header}"))
            .unwrap_or_else(|| lit(1, is_known.into()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Expr)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn map(&self, mut step: impl FnMut(&str, &Expr) -> Expr) -> Self {
        self.iter()
            .map(|(name, value)| (name, step(name, value)))
            .collect()
    }

    pub fn only(&self, wanted: impl Fn(&str) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(name, _)| wanted(name))
                .cloned()
                .collect(),
        )
    }

    /// Those whose name starts with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> Self {
        self.iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(prefix)?, value.clone())))
            .collect()
    }

    /// Each value in a register called `{stage}_{name}` that loads when `enable`.
    pub fn registered(&self, m: &Module, stage: &str, enable: &Expr) -> Self {
        self.map(|name, value| m.reg_if(&format!("{stage}_{name}"), enable, value))
    }

    /// All that are not constant, as one word.
    pub fn packed(&self) -> Expr {
        let values = self.iter().map(|(_, value)| value);
        concat(values.filter(|value| !value.is_constant()))
    }

    /// The same names, cut from a word that was [`Signals::packed`].
    pub fn unpacked(&self, word: &Expr) -> Self {
        let mut end = 0;
        self.map(|_, value| {
            if value.is_constant() {
                return value.clone();
            }
            end += value.width();
            word.slice(end - value.width(), value.width())
        })
    }
}

impl<N: Into<String>> FromIterator<(N, Expr)> for Signals {
    fn from_iter<I: IntoIterator<Item = (N, Expr)>>(pairs: I) -> Self {
        let mut signals = Self::default();
        signals.extend(pairs);
        signals
    }
}

impl<N: Into<String>> Extend<(N, Expr)> for Signals {
    fn extend<I: IntoIterator<Item = (N, Expr)>>(&mut self, pairs: I) {
        let pairs = pairs.into_iter();
        self.0
            .extend(pairs.map(|(name, value)| (name.into(), value)));
    }
}

/// A port of a memory.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub enable: &'a Expr,
    pub address: &'a Expr,
}

/// Deeper memories go into block RAM.
const LUT_RAM_ADDRESS_BITS: usize = 6;

/// A memory with one write port, and the register of its one read port. A read gives what the
/// word held before a write in the same cycle.
pub fn ram(m: &Module, name: &str, write: At, data: &Expr, read: At) -> Expr {
    let style = match write.address.width() {
        ..=LUT_RAM_ADDRESS_BITS => RamStyle::Distributed,
        _ => RamStyle::Block,
    };
    let memory = m.memory(
        &format!("{name}_ram"),
        style,
        write.enable,
        write.address,
        data,
    );
    let word = m.read(&format!("{name}_word"), &memory, read.address);
    m.reg_if(name, read.enable, word)
}
