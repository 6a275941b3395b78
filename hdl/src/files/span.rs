//! A field after the BTH, as software finds it.

use crate::protocol::header::Header;
use crate::protocol::layouts::Layouts;
use crate::protocol::opcodes::Opcode;

pub struct Span<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub width: usize,
    /// Its lowest and highest bits, each as 8 times the byte and the bit in that byte.
    pub lsb: usize,
    pub msb: usize,
}

impl Span<'_> {
    /// From one byte to that of its next higher bits.
    pub fn step(&self) -> isize {
        if self.msb / 8 > self.lsb / 8 { 1 } else { -1 }
    }
}

pub fn spans(header: &Header) -> impl Iterator<Item = Span<'_>> {
    let key = header.key.len();
    header.fields.iter().map(move |field| Span {
        name: &field.port[key + "_".len()..],
        description: &field.description[key + ": ".len()..],
        width: field.width(),
        lsb: field.bits[0],
        msb: field.bits[field.width() - 1],
    })
}

pub fn described_headers(layouts: &Layouts) -> impl Iterator<Item = &Header> {
    layouts.headers.iter().filter(|header| header.is_described)
}

/// The opcodes whose packets are not as the standard has them.
pub fn changed_opcodes(layouts: &Layouts) -> impl Iterator<Item = &Opcode> {
    let opcodes = layouts.opcodes.iter();
    opcodes.filter(|opcode| opcode.is_described() || opcode.management_headers.is_some())
}

/// An opcode's headers, each with its offset from the BTH's end and whether QP 0 and QP 1 lack it.
pub fn places(opcode: &Opcode) -> impl Iterator<Item = (&Header, usize, bool)> {
    let headers = opcode.headers.iter().filter(|header| header.bytes > 0);
    headers.scan(0, |end, header| {
        let is_spared = !opcode.tails().all(|tail| tail.contains(header));
        *end += header.bytes;
        Some((header, *end - header.bytes, is_spared))
    })
}
