//! The ports that travel beside a packet's bytes.

use std::ops::Range;
use std::sync::Arc;

use super::frame::Frame;
use crate::handshake::Snapshot;
use crate::{Signal, Simulator};

/// A port that holds one value for each segment, or for each pair of them. A plain bus is one segment.
#[derive(Clone, Copy, Debug)]
pub struct Vector {
    pub signal: Signal,
    pub bits: usize,
    pub segments_each: usize,
}

impl Vector {
    pub fn whole(signal: Signal) -> Self {
        Self {
            signal,
            bits: signal.width(),
            segments_each: 1,
        }
    }

    #[inline]
    fn is_whole(self) -> bool {
        self.bits == self.signal.width()
    }

    fn span(self, segment: usize) -> Range<usize> {
        let from = segment / self.segments_each * self.bits;
        from..from + self.bits
    }

    fn bytes(self, sim: &Simulator, segment: usize) -> Vec<u8> {
        let mut value = vec![0; self.bits.div_ceil(8)];
        copy_bits(sim.bytes(self.signal), self.span(segment), &mut value, 0);
        value
    }

    #[inline]
    pub fn get(self, sim: &Simulator, segment: usize) -> u128 {
        if self.is_whole() {
            return sim.get(self.signal);
        }
        let mut value = [0; 16];
        copy_bits(sim.bytes(self.signal), self.span(segment), &mut value, 0);
        u128::from_le_bytes(value)
    }

    pub fn is_high(self, sim: &Simulator, segment: usize) -> bool {
        self.get(sim, segment) & 1 == 1
    }

    #[inline]
    fn set_bytes(self, sim: &mut Simulator, segment: usize, value: &[u8]) {
        if self.is_whole() {
            return sim.set_bytes(self.signal, value);
        }
        sim.update(self.signal, |port| {
            copy_bits(value, 0..self.bits, port, self.span(segment).start);
        });
    }

    pub fn set(self, sim: &mut Simulator, segment: usize, value: impl Into<u128>) {
        self.set_bytes(sim, segment, &value.into().to_le_bytes());
    }

    pub fn hold(self, sim: &Simulator, segment: usize, held: &mut Snapshot) {
        match self.bits {
            _ if self.is_whole() => held.add_whole(sim, self.signal),
            ..=128 => held.add(self.signal, &self.get(sim, segment).to_le_bytes()),
            _ => held.add(self.signal, &self.bytes(sim, segment)),
        }
    }
}

/// Copies `bits` of `from`, which is zero past its end, to `to` from bit `at` up.
fn copy_bits(from: &[u8], mut bits: Range<usize>, to: &mut [u8], mut at: usize) {
    while !bits.is_empty() {
        let count = bits.len().min(8 - bits.start % 8).min(8 - at % 8);
        let mask = 0xff >> (8 - count);
        let piece = from.get(bits.start / 8).unwrap_or(&0) >> (bits.start % 8) & mask;
        to[at / 8] = to[at / 8] & !(mask << (at % 8)) | piece << (at % 8);
        bits.start += count;
        at += count;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Beside {
    /// Valid with a packet's start, as is the sideband.
    pub leading: Vec<(Arc<str>, Vector)>,
    pub sideband: Option<Vector>,
    /// Valid with its end, as is the error mark.
    pub trailing: Vec<(Arc<str>, Vector)>,
    pub error: Option<Vector>,
}

impl Beside {
    /// The ports that have a meaning where a packet starts, if `first`, and where it ends, if `last`.
    pub fn ports(&self, first: bool, last: bool) -> impl Iterator<Item = Vector> {
        let [leading, trailing] = self
            .fields(first, last)
            .map(|fields| fields.iter().map(|field| field.1));
        leading
            .chain(self.sideband.filter(|_| first))
            .chain(trailing)
            .chain(self.error.filter(|_| last))
    }

    fn fields(&self, first: bool, last: bool) -> [&[(Arc<str>, Vector)]; 2] {
        [(&self.leading, first), (&self.trailing, last)]
            .map(|(fields, counts)| if counts { fields.as_slice() } else { &[] })
    }

    pub fn put_fields(
        &self,
        sim: &mut Simulator,
        lane: usize,
        frame: &Frame,
        first: bool,
        last: bool,
    ) {
        for (name, vector) in self.fields(first, last).into_iter().flatten() {
            if let Some(&value) = frame.fields.get(name) {
                vector.set(sim, lane, value);
            }
        }
    }

    /// Puts the sideband if `first`, and the error mark if `last`.
    pub fn put_marks(
        &self,
        sim: &mut Simulator,
        lane: usize,
        frame: &Frame,
        first: bool,
        last: bool,
    ) {
        if let Some(sideband) = self.sideband.filter(|_| first) {
            sideband.set_bytes(sim, lane, &frame.sideband);
        }
        if let Some(error) = self.error.filter(|_| last) {
            error.set(sim, lane, frame.error);
        }
    }

    pub fn take(&self, sim: &Simulator, lane: usize, frame: &mut Frame, first: bool, last: bool) {
        if !first && !last {
            return;
        }
        let fields = self.fields(first, last).into_iter().flatten();
        let values = fields.map(|(name, vector)| (name.clone(), vector.get(sim, lane)));
        frame.fields.extend(values);
        if let Some(sideband) = self.sideband.filter(|_| first) {
            frame.sideband = sideband.bytes(sim, lane);
        }
        frame.error = last && self.error.is_some_and(|error| error.is_high(sim, lane));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_are_copied_between_any_offsets() {
        let mut to = [0xff; 3];
        copy_bits(&[0x50, 0x0a], 4..20, &mut to, 3);
        assert_eq!(to, [0x2f, 0x05, 0xf8]);
    }
}
