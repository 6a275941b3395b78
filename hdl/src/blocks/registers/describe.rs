//! Short ways to write down a register.

use super::map::{Access, Field, Register};

pub fn bits(name: &'static str, lsb: usize, width: usize, description: &'static str) -> Field {
    Field {
        name,
        lsb,
        width,
        from: 0,
        reset: 0,
        description,
    }
}

impl Field {
    pub(crate) fn at_reset(self, reset: usize) -> Self {
        Self { reset, ..self }
    }
}

/// A word of a value that has several.
pub fn part(name: &'static str, from: usize, width: usize, description: &'static str) -> Field {
    Field {
        from,
        ..bits(name, 0, width, description)
    }
}

pub fn register(
    access: Access,
    offset: usize,
    name: &'static str,
    fields: impl IntoIterator<Item = Field>,
) -> Register {
    Register {
        name,
        offset,
        access,
        fields: fields.into_iter().collect(),
    }
}

pub fn rw(offset: usize, name: &'static str, fields: impl IntoIterator<Item = Field>) -> Register {
    register(Access::ReadWrite, offset, name, fields)
}
