//! Between the words of a register map and bundles. Their names and widths must agree both ways.

use super::map::{Field, Register};
use crate::blocks::lite::WORD_BITS;
use crate::rtl::{Bundle, Expr, concat, zeros};

/// The bits of `word` that are fields of `register`.
pub fn squeeze(register: &Register, word: &Expr) -> Expr {
    concat(register.fields.iter().map(|f| word.slice(f.lsb, f.width)))
}

/// Each field of `register` with its part of `squeezed`.
fn split<'a>(register: &'a Register, squeezed: &Expr) -> Vec<(&'a Field, Expr)> {
    let mut end = 0;
    let part = |field: &'a Field| {
        end += field.width;
        (field, squeezed.slice(end - field.width, field.width))
    };
    register.fields.iter().map(part).collect()
}

/// The inverse of [`squeeze`].
pub fn spread(register: &Register, squeezed: &Expr) -> Expr {
    let place = |low: Expr, (field, part): (&Field, Expr)| concat([low.resize(field.lsb), part]);
    split(register, squeezed)
        .into_iter()
        .fold(zeros(0), place)
        .resize(WORD_BITS)
}

/// The word of `register` whose fields are the signals of their names in `values`, or zeros.
pub fn word_of(register: &Register, values: &impl Bundle) -> Expr {
    let values = values.signals();
    let part = |field: &Field| {
        let found = values.iter().find(|(label, _)| label.name == field.name);
        found.map_or(zeros(field.width), |(_, value)| {
            value.slice(field.from, field.width)
        })
    };
    spread(register, &concat(register.fields.iter().map(part)))
}

/// A bundle like `shape` with the values in some registers, each given as by [`squeeze`].
pub fn fill<'a, B: Bundle>(shape: &B, words: impl IntoIterator<Item = (&'a Register, Expr)>) -> B {
    let mut parts: Vec<_> = words
        .into_iter()
        .flat_map(|(register, word)| split(register, &word))
        .collect();
    parts.sort_by_key(|(field, _)| field.from);
    let filled = shape.each("", |label, shape| {
        let own = parts.extract_if(.., |(field, _)| field.name == label.name);
        let value = concat(own.map(|(_, part)| part));
        let (name, wanted, found) = (&label.name, shape.width(), value.width());
        assert!(
            wanted == found,
            "{name} has {wanted} bits, and the registers have {found} for it"
        );
        value
    });
    if let Some((field, _)) = parts.first() {
        panic!("nothing reads the register field {}", field.name);
    }
    filled
}

/// The signals of a bundle, for the registers that have their names to take.
pub struct Sources(Vec<(String, Expr)>);

impl Sources {
    pub fn of(bundle: &impl Bundle) -> Self {
        Self(
            bundle
                .signals()
                .into_iter()
                .map(|(label, value)| (label.name, value))
                .collect(),
        )
    }

    pub fn take(&mut self, register: &Register) -> Expr {
        let position = self.0.iter().position(|(name, _)| name == register.name);
        self.0
            .remove(
                position.unwrap_or_else(|| panic!("nothing drives the register {}", register.name)),
            )
            .1
    }

    pub fn finish(self) {
        if let Some((name, _)) = self.0.first() {
            panic!("there is no register {name}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocks::registers::map::Access;
    use crate::rtl::bundle;

    bundle! {
        struct Keys {
            rkey: Option<Expr>,
        }
    }

    fn r_key() -> Register {
        let field = Field {
            name: "r_key",
            lsb: 0,
            width: 32,
            from: 0,
            reset: 0,
            description: "",
        };
        Register {
            name: "r_key",
            offset: 0,
            access: Access::ReadWrite,
            fields: vec![field],
        }
    }

    #[test]
    #[should_panic(expected = "rkey has 32 bits, and the registers have 0 for it")]
    fn a_misspelt_setting_is_refused() {
        fill(
            &Keys {
                rkey: Some(zeros(32)),
            },
            [(&r_key(), zeros(32))],
        );
    }

    #[test]
    #[should_panic(expected = "nothing reads the register field r_key")]
    fn a_setting_that_goes_nowhere_is_refused() {
        fill(&Keys { rkey: None }, [(&r_key(), zeros(32))]);
    }

    #[test]
    #[should_panic(expected = "nothing drives the register r_key")]
    fn a_misspelt_counter_is_refused() {
        Sources::of(&Keys {
            rkey: Some(zeros(1)),
        })
        .take(&r_key());
    }
}
