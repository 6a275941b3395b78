//! The ports that hold one value for each packet, as columns of a `$readmemh` line.

use ibforge_hdl::{Core, Direction};
use ibforge_sim::stream::Frame;

use crate::bus::{SEGMENT_BYTES, TRAILING};
use crate::dut::Target;

const ERROR: &str = "tuser";
const SIDEBAND: &str = "sideband";

pub struct Column {
    /// A key of [`Frame::fields`], `tuser` or `sideband`.
    pub key: String,
    pub width: usize,
    /// The place of its lowest bit. Each column starts a hex digit.
    pub offset: usize,
    pub with_last: bool,
    /// On a segmented bus, two segments share it.
    pub per_pair: bool,
    /// Its port on the main stream and on the bypass.
    pub ports: [Option<String>; 2],
}

impl Column {
    pub fn port(&self) -> &str {
        self.ports.iter().flatten().next().unwrap_or(&self.key)
    }

    /// Little-endian.
    fn value(&self, frame: &Frame) -> Option<Vec<u8>> {
        match self.key.as_str() {
            ERROR => Some(vec![frame.error.into()]),
            SIDEBAND => Some(frame.sideband.clone()),
            key => Some(frame.fields.get(key)?.to_le_bytes().into()),
        }
    }
}

/// The columns of a core's inputs or outputs, from left to right.
pub struct Columns(pub Vec<Column>);

/// How many words a beat has.
pub fn lanes(target: &Target) -> usize {
    match target.config.segmented {
        true => target.bus_bytes() / SEGMENT_BYTES,
        false => 1,
    }
}

/// The low `width` bits of a little-endian number.
pub fn hex_digits(value: &[u8], width: usize) -> String {
    let digit = |index: usize| {
        let nibble = value.get(index / 2).unwrap_or(&0) >> (index % 2 * 4);
        let mask = 0xf >> (4 * index + 4).saturating_sub(width);
        char::from(b"0123456789abcdef"[usize::from(nibble & mask)])
    };
    (0..width.div_ceil(4)).rev().map(digit).collect()
}

/// Bits, lowest first, as a little-endian number.
pub fn packed(bits: &[bool]) -> Vec<u8> {
    let byte = |bits: &[bool]| (bits.iter().rev()).fold(0, |byte, &bit| byte << 1 | u8::from(bit));
    bits.chunks(8).map(byte).collect()
}

impl Columns {
    pub fn new(target: &Target, core: &Core, direction: Direction) -> Self {
        let mut columns: Vec<Column> = Vec::new();
        for port in core.ports.iter().filter(|port| port.direction == direction) {
            let Some(("s" | "m", name)) = port.name.split_once('_') else {
                continue;
            };
            let bypass = name.strip_prefix("bypass_");
            let key = match bypass.unwrap_or(name) {
                "axis_tuser" | "axis_tuser_err" => ERROR,
                name if name.starts_with("axis_") => continue,
                name => name,
            };
            let with_last =
                key == ERROR || direction == Direction::Output && TRAILING.contains(&key);
            let per_pair = target.config.segmented && !with_last && key != SIDEBAND;
            let known = columns.iter().position(|column| column.key == key);
            let at = known.unwrap_or_else(|| {
                columns.push(Column {
                    key: key.into(),
                    width: (port.width << usize::from(per_pair)) / lanes(target),
                    offset: 0,
                    with_last,
                    per_pair,
                    ports: Default::default(),
                });
                columns.len() - 1
            });
            columns[at].ports[usize::from(bypass.is_some())] = Some(port.name.clone());
        }
        let mut offset = 0;
        for column in columns.iter_mut().rev() {
            column.offset = offset;
            offset += column.width.next_multiple_of(4);
        }
        Self(columns)
    }

    pub fn bits(&self) -> usize {
        let widths = self.0.iter().map(|column| column.width.next_multiple_of(4));
        widths.sum()
    }

    /// A Verilog number with ones in the chosen columns.
    pub fn mask(&self, chosen: impl Fn(&Column) -> bool) -> String {
        let digits = self.0.iter().map(|column| {
            let value = vec![0xff * u8::from(chosen(column)); column.width.div_ceil(8)];
            hex_digits(&value, column.width)
        });
        format!("{}'h{}", self.bits(), digits.collect::<String>())
    }

    /// A flag for each column that `frame` defines on `stream`, then every column's value.
    pub fn line(&self, frame: &Frame, stream: usize) -> String {
        let value = |column: &Column| column.ports[stream].as_ref().and(column.value(frame));
        let values: Vec<_> = self.0.iter().map(value).collect();
        let flags: Vec<_> = values.iter().rev().map(Option::is_some).collect();
        let mut line = hex_digits(&packed(&flags), flags.len());
        for (column, value) in self.0.iter().zip(values) {
            line.push('_');
            line += &hex_digits(&value.unwrap_or_default(), column.width);
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_cut_or_padded_to_their_width() {
        assert_eq!(hex_digits(&[0x34, 0xff], 11), "734");
        assert_eq!(hex_digits(&[0x05], 16), "0005");
        assert_eq!(
            hex_digits(&packed(&[true, false, true, true, true]), 5),
            "1d"
        );
    }
}
