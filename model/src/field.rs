//! Where fields lie in a header, and the macro that turns a table of them into a struct.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use bitvec::prelude::*;

use crate::{Error, Format, Opcode};

/// The bits of a header that hold a field.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// Big-endian, counted from the top bit of byte 0.
    Big(Range<usize>),
    /// Little-endian, counted from the low bit of byte 0.
    Little(Range<usize>),
    /// Little-endian in two pieces, the low one first.
    Split(Range<usize>, Range<usize>),
    /// One bit that travels beside the packet.
    Beside,
    /// The format has no such field.
    Absent,
}

/// `width` big-endian bits, starting at bit `top` (7 is the highest) of `byte`.
pub(crate) const fn bits(byte: usize, top: usize, width: usize) -> Place {
    let start = 8 * byte + 7 - top;
    Place::Big(start..start + width)
}

/// `count` big-endian bytes from `first`.
pub(crate) const fn bytes(first: usize, count: usize) -> Place {
    bits(first, 7, 8 * count)
}

impl Place {
    fn width(&self) -> usize {
        match self {
            Self::Big(range) | Self::Little(range) => range.len(),
            Self::Split(low, high) => low.len() + high.len(),
            Self::Beside => 1,
            Self::Absent => 0,
        }
    }

    fn load(&self, bytes: &[u8]) -> u128 {
        let little = |range: &Range<usize>| bytes.view_bits::<Lsb0>()[range.clone()].load_le();
        match self {
            Self::Big(range) => bytes.view_bits::<Msb0>()[range.clone()].load_be(),
            Self::Little(range) => little(range),
            Self::Split(low, high) => little(low) | little(high) << low.len(),
            Self::Beside | Self::Absent => 0,
        }
    }

    fn store(&self, bytes: &mut [u8], value: u128) {
        match self {
            Self::Big(range) => bytes.view_bits_mut::<Msb0>()[range.clone()].store_be(value),
            Self::Little(range) => bytes.view_bits_mut::<Lsb0>()[range.clone()].store_le(value),
            Self::Split(low, high) => {
                Self::Little(low.clone()).store(bytes, value);
                Self::Little(high.clone()).store(bytes, value >> low.len());
            }
            Self::Beside | Self::Absent => {}
        }
    }
}

/// One field of a packet, for code that treats all fields alike.
///
/// It displays as a record spells the value, without quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldValue {
    /// The header's record key. VLAN tags are `vlan0` (the outer) and `vlan1`.
    pub header: &'static str,
    /// The field's name.
    pub name: &'static str,
    /// Its width in bits, in the packet's format.
    pub width: u32,
    /// Its value. The first byte of an address is the most significant.
    pub value: u128,
    /// Its header is a user's or a vendor's, so its name says nothing about what it means.
    pub is_described: bool,
}

/// How records spell a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    Number,
    Hex,
    Mac,
    Ipv4,
    Ipv6,
}

impl FieldValue {
    /// The largest value that fits.
    pub fn max(&self) -> u128 {
        u128::MAX
            .checked_shr(128u32.saturating_sub(self.width))
            .unwrap_or(0)
    }

    pub(crate) fn spelling(&self) -> Spelling {
        match self.width {
            33.. if self.is_described => Spelling::Hex,
            128 => Spelling::Ipv6,
            64 => Spelling::Hex,
            48 => Spelling::Mac,
            32 if self.header == "ipv4" => Spelling::Ipv4,
            _ => Spelling::Number,
        }
    }

    /// `bth.psn`, or `vlan[0].vid`.
    pub(crate) fn path(&self) -> String {
        path(self.header, self.name)
    }

    pub(crate) fn check_fits(&self) -> Result<(), Error> {
        let Self { value, width, .. } = *self;
        let reason = match width {
            _ if value <= self.max() => return Ok(()),
            0 => "this format has no such field".into(),
            1 => format!("{value} is neither 0 nor 1"),
            _ => format!("{value} ({value:#x}) does not fit in {width} bits"),
        };
        Err(Error::new(self.path(), reason))
    }
}

pub(crate) fn path(header: &str, name: &str) -> String {
    match header.strip_prefix("vlan").filter(|_| is_tag(header)) {
        Some(tag) => format!("vlan[{tag}].{name}"),
        None => format!("{header}.{name}"),
    }
}

/// Whether a header is one of the VLAN tags, which records keep in a list.
pub(crate) fn is_tag(header: &str) -> bool {
    matches!(header, "vlan0" | "vlan1")
}

impl fmt::Display for FieldValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spelling() {
            Spelling::Number => (self.value as u64).fmt(f),
            Spelling::Hex => {
                let digits = self.width.div_ceil(4) as usize;
                write!(f, "0x{:0digits$x}", self.value)
            }
            Spelling::Ipv4 => Ipv4Addr::from(self.value as u32).fmt(f),
            Spelling::Ipv6 => Ipv6Addr::from(self.value).fmt(f),
            Spelling::Mac => {
                let [.., a, b, c, d, e, g] = self.value.to_be_bytes();
                write!(f, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{g:02x}")
            }
        }
    }
}

/// A Rust type that holds a field.
pub(crate) trait Bits: Copy {
    fn widen(self) -> u128;
    fn narrow(value: u128) -> Self;
}

macro_rules! integer_bits {
    ($($int:ty),*) => {$(
        impl Bits for $int {
            fn widen(self) -> u128 {
                self.into()
            }

            fn narrow(value: u128) -> Self {
                value as Self
            }
        }
    )*};
}

integer_bits!(u8, u16, u32, u64, u128);

impl Bits for bool {
    fn widen(self) -> u128 {
        self.into()
    }

    fn narrow(value: u128) -> Self {
        value & 1 == 1
    }
}

impl Bits for Opcode {
    fn widen(self) -> u128 {
        self.0.into()
    }

    fn narrow(value: u128) -> Self {
        Self(value as u8)
    }
}

/// A header seen as a list of fields. [`header!`] implements it.
pub(crate) trait Header {
    fn is_described(&self) -> bool {
        false
    }

    /// The header's bytes with every field zero.
    fn blank(&self) -> &'static [u8];
    fn each(&self, format: Format, visit: &mut dyn FnMut(&'static str, Place, u128));
    fn update(&mut self, format: Format, visit: &mut dyn FnMut(&'static str, Place, u128) -> u128);

    /// Takes the fields from the start of `bytes`, or returns `None` if they are too few.
    fn load(&mut self, bytes: &[u8], format: Format) -> Option<()> {
        let bytes = bytes.get(..self.blank().len())?;
        self.update(format, &mut |_, place, _| place.load(bytes));
        Some(())
    }

    fn append(&self, out: &mut Vec<u8>, format: Format) {
        let start = out.len();
        out.extend_from_slice(self.blank());
        self.each(format, &mut |_, place, value| {
            place.store(&mut out[start..], value)
        });
    }
}

pub(crate) fn field_value(
    (header, is_described): (&'static str, bool),
    name: &'static str,
    place: &Place,
    value: u128,
) -> FieldValue {
    FieldValue {
        header,
        name,
        width: place.width() as u32,
        value,
        is_described,
    }
}

/// Declares a header: `Name[length]`, then for each field `name: type = place`, other places by
/// format as `| Format => place`, and a default as `; value`. Bytes after `=` are constant bits.
macro_rules! header {
    (
        $(#[$doc:meta])*
        $header:ident[$len:literal] $(= $blank:tt)? {$(
            $(#[$field_doc:meta])*
            $name:ident: $type:ty = [$place:expr $(, $format:ident => $other:expr)* $(; $default:expr)?],
        )*}
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $header {
            $($(#[$field_doc])* pub $name: $type,)*
        }

        impl $header {
            /// The length in bytes.
            pub const LEN: usize = $len;

            /// Reads the header from the start of `bytes`, or returns `None` if they are too few.
            pub fn parse(bytes: &[u8], format: $crate::Format) -> Option<Self> {
                let mut header = Self::default();
                $crate::field::Header::load(&mut header, bytes, format)?;
                Some(header)
            }

            /// Appends the header to `out`, with reserved bits zero and each field cut to its width.
            pub fn emit(&self, out: &mut Vec<u8>, format: $crate::Format) {
                $crate::field::Header::append(self, out, format);
            }
        }

        impl Default for $header {
            fn default() -> Self {
                Self { $($name: $crate::field::Bits::narrow(0 $(| $default)?),)* }
            }
        }

        impl $crate::field::Header for $header {
            fn blank(&self) -> &'static [u8] {
                const BLANK: [u8; $len] = $crate::field::padded(&[$(&$blank)?]);
                &BLANK
            }

            fn each(
                &self,
                format: $crate::Format,
                visit: &mut dyn FnMut(&'static str, $crate::field::Place, u128),
            ) {
                $(
                    let place = match format {
                        $($crate::Format::$format => $other,)*
                        _ => $place,
                    };
                    visit(stringify!($name), place, $crate::field::Bits::widen(self.$name));
                )*
            }

            fn update(
                &mut self,
                format: $crate::Format,
                visit: &mut dyn FnMut(&'static str, $crate::field::Place, u128) -> u128,
            ) {
                $(
                    let place = match format {
                        $($crate::Format::$format => $other,)*
                        _ => $place,
                    };
                    let old = $crate::field::Bits::widen(self.$name);
                    self.$name = $crate::field::Bits::narrow(visit(stringify!($name), place, old));
                )*
            }
        }
    };
}

pub(crate) use header;

/// The bytes in `start`, if any, followed by zeros.
pub(crate) const fn padded<const N: usize>(start: &[&[u8]]) -> [u8; N] {
    let mut all = [0; N];
    if let [start] = start {
        all.split_at_mut(start.len()).0.copy_from_slice(start);
    }
    all
}
