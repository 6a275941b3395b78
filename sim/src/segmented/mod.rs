//! The segmented bus: 128-bit segments, with several packets in a beat.

mod sink;
mod source;

use std::ops::Range;
use std::sync::Arc;

pub use sink::SegmentSink;
pub use source::SegmentSource;

use crate::{Error, Signal, Simulator};

/// The bytes in one segment.
pub const SEGMENT_BYTES: usize = 16;

/// A port that holds one value for each segment, or for each pair of them.
#[derive(Clone, Copy, Debug)]
struct Vector {
    signal: Signal,
    bits: usize,
    segments_each: usize,
}

impl Vector {
    fn span(self, segment: usize) -> Range<usize> {
        let from = segment / self.segments_each * self.bits;
        from..from + self.bits
    }

    fn bytes(self, sim: &Simulator, segment: usize) -> Vec<u8> {
        let mut value = vec![0; self.bits.div_ceil(8)];
        copy_bits(sim.bytes(self.signal), self.span(segment), &mut value, 0);
        value
    }

    fn get(self, sim: &Simulator, segment: usize) -> u128 {
        let mut value = [0; 16];
        copy_bits(sim.bytes(self.signal), self.span(segment), &mut value, 0);
        u128::from_le_bytes(value)
    }

    fn is_high(self, sim: &Simulator, segment: usize) -> bool {
        self.get(sim, segment) == 1
    }

    fn set_bytes(self, sim: &mut Simulator, segment: usize, value: &[u8]) {
        sim.update(self.signal, |port| {
            copy_bits(value, 0..self.bits, port, self.span(segment).start);
        });
    }

    fn set(self, sim: &mut Simulator, segment: usize, value: impl Into<u128>) {
        self.set_bytes(sim, segment, &value.into().to_le_bytes());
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

/// The ports of one stream.
#[derive(Clone, Debug)]
pub struct Ports {
    segments: usize,
    /// A packet that does not start a beat must start straight after an end.
    is_gapless: bool,
    data: Signal,
    valid: Signal,
    ready: Signal,
    enable: Vector,
    start: Vector,
    end: Vector,
    empty: Vector,
    error: Option<Vector>,
    sideband: Option<Vector>,
    /// Valid with the start mark, one for each pair of segments.
    leading: Vec<(Arc<str>, Vector)>,
    /// Valid with the end mark.
    trailing: Vec<(Arc<str>, Vector)>,
}

impl Ports {
    /// The stream `{end}_axis` with the other ports that start with `{end}_`. Those named in
    /// `trailing` go with the end mark, the rest with the start mark.
    pub fn find(sim: &Simulator, end: &str, trailing: &[&str]) -> Result<Self, Error> {
        let signal = |name: &str| sim.signal(&format!("{end}_{name}"));
        let data = signal("axis_tdata")?;
        let segments = data.width() / (8 * SEGMENT_BYTES);
        let vector = |name: &str, segments_each: usize| {
            let (signal, count) = (signal(name)?, segments / segments_each);
            if !signal.width().is_multiple_of(count) {
                return Err(Error::Port(format!(
                    "{end}_{name} has {} bits, which is not {count} equal parts",
                    signal.width()
                )));
            }
            Ok(Vector {
                signal,
                bits: signal.width() / count,
                segments_each,
            })
        };
        let mut ports = Self {
            segments,
            is_gapless: false,
            data,
            valid: signal("axis_tvalid")?,
            ready: signal("axis_tready")?,
            enable: vector("axis_tuser_ena", 1)?,
            start: vector("axis_tuser_sop", 1)?,
            end: vector("axis_tuser_eop", 1)?,
            empty: vector("axis_tuser_mty", 1)?,
            error: vector("axis_tuser_err", 1).ok(),
            sideband: vector("sideband", 1).ok(),
            leading: Vec::new(),
            trailing: Vec::new(),
        };
        let prefix = format!("{end}_");
        let names = sim.ports().iter().map(|port| &port.name);
        for name in names.filter_map(|name| name.strip_prefix(&prefix)) {
            if trailing.contains(&name) {
                ports.trailing.push((name.into(), vector(name, 1)?));
            } else if name != "sideband"
                && !name.starts_with("axis_")
                && !name.starts_with("bypass_")
            {
                ports.leading.push((name.into(), vector(name, 2)?));
            }
        }
        Ok(ports)
    }

    /// Holds the stream to the rule of a MAC's transmit side.
    pub fn gapless(self, is_gapless: bool) -> Self {
        Self { is_gapless, ..self }
    }

    /// Only the user side can say that a whole segment is empty.
    fn is_user_side(&self) -> bool {
        1 << self.empty.bits > SEGMENT_BYTES
    }

    fn with_start(&self) -> impl Iterator<Item = Vector> {
        let fields = self.leading.iter().map(|&(_, vector)| vector);
        fields.chain(self.sideband)
    }

    fn with_end(&self) -> impl Iterator<Item = Vector> {
        let fields = self.trailing.iter().map(|&(_, vector)| vector);
        fields.chain(self.error).chain([self.empty])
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
