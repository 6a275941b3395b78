//! The parser's input, and how to find a packet's fields in it.

use crate::codec::segmented::framing::Marks;
use crate::codec::segmented::kinds::Kinds;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::SEGMENT_BYTES;
use crate::config::Config;
use crate::protocol::framings::Framing;
use crate::protocol::grh;
use crate::protocol::header::Field;
use crate::rtl::{Expr, any, concat};

/// The input, with its framing worked out.
pub struct Segments<'a> {
    pub p: &'a Pipe<'a>,
    pub config: &'a Config,
    pub kinds: &'a Kinds,
    pub data: Lanes,
    pub empty: Lanes,
    pub error: Lanes,
    pub marks: Marks,
    pub nth: Lanes,
    /// These hold to the end of the packet.
    pub bad_keep: Lanes,
    pub sideband: Option<Lanes>,
}

impl Segments<'_> {
    /// Some bits of a packet, if `lane` is its segment `nth`.
    pub fn bits(&self, lane: Lane, nth: usize, bits: &[usize]) -> Expr {
        let bit = |&bit: &usize| {
            let byte = (bit / 8) as isize - (nth * SEGMENT_BYTES) as isize;
            lane.window(&self.data, byte, 1).bit(bit % 8)
        };
        concat(bits.iter().map(bit))
    }

    /// As [`Segments::bits`], for a field of the header at `offset`.
    pub fn field(&self, lane: Lane, nth: usize, offset: usize, field: &Field) -> Expr {
        self.bits(lane, nth, &field.place(offset))
    }

    /// Whether the packet has this byte, if `lane` is the segment that would hold it.
    pub fn has_byte(&self, lane: Lane, byte: usize) -> Expr {
        !lane.get(&self.marks.last)
            | lane
                .get(&self.empty)
                .below(SEGMENT_BYTES - byte % SEGMENT_BYTES)
    }

    /// Whether `lane` is the segment that `nth` gives for its packet's framing, if it gives one.
    pub fn is_at(
        &self,
        lane: Lane,
        framing: &Lanes,
        nth: impl Fn(&Framing) -> Option<usize>,
    ) -> Expr {
        any(self
            .kinds
            .layouts
            .framings
            .iter()
            .enumerate()
            .filter_map(|(number, own)| {
                Some(lane.get(&self.nth).bit(nth(own)?) & lane.get(framing).is(number))
            }))
    }

    /// A value that depends on the framing, and is free where that gives `None`.
    pub fn choose(
        &self,
        lane: Lane,
        framing: &Lanes,
        value: impl Fn(&Framing) -> Option<Expr>,
    ) -> Expr {
        let has = self.kinds.outer(self.p.m, &lane.get(framing));
        self.kinds
            .layouts
            .choose(&has, value)
            .expect("a framing with a value")
    }

    /// Whether the GRH at `offset` has the wrong version or next header.
    pub fn grh_is_foreign(&self, lane: Lane, nth: usize, offset: usize) -> Expr {
        grh::is_foreign(|field, value| self.field(lane, nth, offset, field).equals(value))
    }
}

/// The segment of a packet that completes these fields of the header at `offset`.
pub fn segment_of(offset: usize, fields: &[&Field]) -> usize {
    let ends = fields.iter().map(|field| field.bytes().end);
    (offset + ends.max().unwrap_or(1) - 1) / SEGMENT_BYTES
}

/// The segment that completes what [`Segments::grh_is_foreign`] reads.
pub fn grh_segment(offset: usize) -> usize {
    segment_of(offset, &grh::required().map(|(field, _)| field))
}
