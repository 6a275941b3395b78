//! What a header and a field are. Both are cheap to clone.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;

use crate::rtl::{Expr, concat, lit, zeros};

/// Where a builder gets a field from. A parser hands out all but the fixed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Port,
    Derived,
    Fixed(usize),
}

/// Equal to the same field of another variant of its header, since the two share a port.
#[derive(Clone, Debug, Eq)]
pub struct Field {
    /// Its port, without `m_` or `s_`.
    pub port: Arc<str>,
    /// Where its bits lie, least significant first, as indices into the header with its first byte
    /// in bits 7:0.
    pub bits: Arc<[usize]>,
    pub source: Source,
    pub description: Arc<str>,
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.port == other.port
    }
}

impl Field {
    pub fn width(&self) -> usize {
        self.bits.len()
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.source, Source::Fixed(_))
    }

    /// Its bits in a packet that has its header at byte `offset`.
    pub fn place(&self, offset: usize) -> Vec<usize> {
        self.bits.iter().map(|bit| 8 * offset + bit).collect()
    }

    /// The bytes of its header that it reaches into.
    pub fn bytes(&self) -> Range<usize> {
        let bytes = || self.bits.iter().map(|bit| bit / 8);
        bytes().min().unwrap_or(0)..bytes().max().map_or(0, |last| last + 1)
    }

    /// `value` as a constant of this field's width.
    pub fn constant(&self, value: usize) -> Expr {
        lit(self.width(), value)
    }
}

#[derive(Clone, Debug, Eq)]
pub struct Header {
    /// Unique among headers.
    pub name: Arc<str>,
    /// The first part of its fields' ports. A link's variant of a header shares the key.
    pub key: Arc<str>,
    pub bytes: usize,
    pub fields: Arc<[Field]>,
    /// It is a user's or a vendor's.
    pub is_described: bool,
    /// Of the name.
    digest: u64,
}

impl PartialEq for Header {
    fn eq(&self, other: &Self) -> bool {
        // Comparing headers is most of what generating a core takes.
        self.digest == other.digest
    }
}

impl Header {
    /// This variant's own place for a field.
    pub fn own(&self, field: &Field) -> Option<&Field> {
        self.fields.iter().find(|own| *own == field)
    }

    /// The header as it goes on the wire. `value` is asked for each field that is not fixed.
    pub fn image(&self, value: impl Fn(&Field) -> Expr) -> Expr {
        self.overlay(&zeros(8 * self.bytes), |field| match field.source {
            Source::Fixed(fixed) => Some(field.constant(fixed)),
            _ => Some(value(field)),
        })
    }

    /// `image`, with the fields for which there is a `value` replaced by its low bits.
    pub fn overlay(&self, image: &Expr, value: impl Fn(&Field) -> Option<Expr>) -> Expr {
        let mut image = image.chunks(1);
        for (field, value) in self
            .fields
            .iter()
            .filter_map(|field| Some((field, value(field)?)))
        {
            for (bit, &place) in field.bits.iter().enumerate() {
                image[place] = value.bit(bit);
            }
        }
        concat(image)
    }
}

/// A header without its fields.
pub struct Shape<'a> {
    name: &'a str,
    key: &'a str,
    bytes: usize,
    is_little_endian: bool,
    is_described: bool,
}

impl<'a> Shape<'a> {
    pub fn new(name: &'a str, bytes: usize) -> Self {
        Self {
            name,
            key: name,
            bytes,
            is_little_endian: false,
            is_described: false,
        }
    }

    pub fn with_key(self, key: &'a str) -> Self {
        Self { key, ..self }
    }

    pub fn little_endian(self) -> Self {
        Self {
            is_little_endian: true,
            ..self
        }
    }

    pub fn described(self) -> Self {
        Self {
            is_described: true,
            ..self
        }
    }

    pub fn field(&self, name: &str, row: Row) -> Field {
        let places = |(bytes, msb, lsb): (Range<usize>, usize, usize)| {
            (lsb..=msb).map(move |bit| match self.is_little_endian {
                true => 8 * (bytes.start + bit / 8) + bit % 8,
                false => 8 * (bytes.end - 1 - bit / 8) + bit % 8,
            })
        };
        Field {
            port: format!("{}_{name}", self.key).into(),
            bits: row.pieces.into_iter().flat_map(places).collect(),
            source: row.source,
            description: format!("{}: {}", self.key.to_uppercase(), row.description).into(),
        }
    }

    pub fn header(&self, fields: Vec<Field>) -> Header {
        Header {
            name: self.name.into(),
            key: self.key.into(),
            bytes: self.bytes,
            fields: fields.into(),
            is_described: self.is_described,
            digest: BuildHasherDefault::<DefaultHasher>::default().hash_one(self.name),
        }
    }
}

/// A field as a table gives it.
pub struct Row<'a> {
    /// Low part first: bits `msb` to `lsb` of the integer in some bytes.
    pieces: Vec<(Range<usize>, usize, usize)>,
    source: Source,
    description: &'a str,
}

impl Row<'_> {
    /// With higher bits in a second place.
    pub fn and(mut self, bytes: Range<usize>, msb: usize, lsb: usize) -> Self {
        self.pieces.push((bytes, msb, lsb));
        self
    }
}

pub fn bits(bytes: Range<usize>, msb: usize, lsb: usize, description: &str) -> Row<'_> {
    Row {
        pieces: vec![(bytes, msb, lsb)],
        source: Source::Port,
        description,
    }
}

pub fn whole(bytes: Range<usize>, description: &str) -> Row<'_> {
    let msb = 8 * bytes.len() - 1;
    bits(bytes, msb, 0, description)
}

pub fn derived(row: Row) -> Row {
    Row {
        source: Source::Derived,
        ..row
    }
}

pub fn fixed(value: usize, row: Row) -> Row {
    Row {
        source: Source::Fixed(value),
        ..row
    }
}

/// Declares a struct that is a [`Header`] and has a member for each of its fields.
macro_rules! header {
    ($name:ident; $($field:ident: $row:expr,)+) => {
        // Most fields pass between a port and the wire without any rule that names them.
        #[allow(dead_code)]
        pub struct $name {
            header: $crate::protocol::header::Header,
            $(pub $field: $crate::protocol::header::Field,)+
        }

        impl $name {
            fn new(shape: Shape) -> Self {
                $(let $field = shape.field(stringify!($field), $row);)+
                Self {
                    header: shape.header(vec![$($field.clone()),+]),
                    $($field,)+
                }
            }
        }

        impl std::ops::Deref for $name {
            type Target = $crate::protocol::header::Header;

            fn deref(&self) -> &Self::Target {
                &self.header
            }
        }
    };
}
pub(super) use header;
