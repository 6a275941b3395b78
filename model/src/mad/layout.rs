//! How the tables of the management classes describe a datagram.

/// Values with their names.
pub(super) type Names = &'static [(u16, &'static str)];

pub(super) fn name_in(names: Names, value: u128) -> Option<&'static str> {
    let found = names.iter().find(|(own, _)| u128::from(*own) == value);
    found.map(|(_, name)| *name)
}

/// How a field is spelt and explained.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Number,
    /// A number that is known by its hex.
    Hex,
    Named(Names),
    /// A count, which people want in decimal even at 64 bits.
    Counter,
    Timeout,
    Mtu,
    Service,
    Gid,
    Ipv4,
    /// Up to the first zero byte.
    Text,
    Bytes,
    /// Entries of so many bits.
    List(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub name: &'static str,
    /// In bits from the top of its part's first byte.
    pub start: usize,
    pub width: usize,
    pub kind: Kind,
}

/// `width` bits, starting at bit `top` (7 is the highest) of `byte`.
pub(super) const fn bits(name: &'static str, byte: usize, top: usize, width: usize) -> Field {
    Field {
        name,
        start: 8 * byte + 7 - top,
        width,
        kind: Kind::Number,
    }
}

/// `count` bytes from `first`.
pub(super) const fn bytes(name: &'static str, first: usize, count: usize) -> Field {
    bits(name, first, 7, 8 * count)
}

impl Field {
    pub const fn is(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }
}

/// Fields that several attributes may hold, each in its own place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    /// The byte of the datagram at which the fields start.
    pub at: usize,
    /// Goes before each field's name.
    pub prefix: &'static str,
    pub fields: &'static [Field],
}

pub(super) const fn part(at: usize, fields: &'static [Field]) -> Part {
    let prefix = "";
    Part { at, prefix, fields }
}

/// An attribute's number, name and parts.
pub(super) type Attribute = (u16, &'static str, &'static [Part]);
