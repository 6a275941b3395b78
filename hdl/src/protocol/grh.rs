//! The rules of the GRH, on every link that has it.

use super::framings::Framing;
use super::header::Field;
use super::headers::GRH;
use crate::rtl::{Expr, all, concat, named, zeros};

/// The fields that have one value before a BTH, each with that value.
pub fn required() -> [(&'static Field, Expr); 2] {
    [
        (&GRH.ip_ver, named("grh_version", GRH.ip_ver.width(), 6)),
        (
            &GRH.nxt_hdr,
            named("next_header_bth", GRH.nxt_hdr.width(), 0x1b),
        ),
    ]
}

/// Whether a GRH has the wrong version or next header. `has` says whether a field has a value.
pub fn is_foreign(has: impl Fn(&Field, &Expr) -> Expr) -> Expr {
    !all(required().map(|(field, value)| has(field, &value)))
}

/// The words of a packet that its link's length field counts, and PayLen does not.
pub fn uncounted_words(framing: &Framing) -> usize {
    (framing.headers[0].bytes + GRH.bytes) / 4
}

/// A length field of 16 bits, such as PayLen, for a count of words.
pub fn length_field(words: &Expr) -> Expr {
    concat([zeros(2), words.clone()]).resize(GRH.pay_len.width())
}
