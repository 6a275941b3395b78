//! The packets of the builder's own tests.

use ibforge_model::Format;

use super::both::witnessed;
use crate::case::Stimulus;
use crate::damage::offset_of;
use crate::dut::{Interface, Side};
use crate::traffic::{Shape, Traffic};

pub fn wrong_length(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let beat = dut.target.bus_bytes();
    let sizes = [
        0,
        1,
        3,
        4,
        5,
        beat - 1,
        beat,
        beat + 1,
        2 * beat,
        3 * beat + 2,
        9 * beat,
    ];
    let mut packets = Vec::new();
    for stated in sizes {
        for actual in sizes {
            let shape = traffic.shape();
            let packet = traffic.packet(shape, stated);
            packets.push(traffic.mislabelled(&packet, actual));
        }
    }
    // Each bit of the length counts.
    for bit in 0..16 {
        let mut stimulus = traffic.witness(Side::Tx);
        let stated = stimulus.frame.data.len() as u128 ^ 1 << bit;
        stimulus.frame.fields.insert("payload_len".into(), stated);
        packets.push(stimulus);
    }
    packets.extend((0..100).map(|_| traffic.spoiled()));
    witnessed(traffic, dut, packets)
}

/// The header bytes that count against a shape's size limit.
fn limited_headers(shape: Shape) -> usize {
    match (shape.outer.format, shape.opcode) {
        (Format::Roce, Some(_)) => shape.header_len() - offset_of(&shape.blank(0), "bth"),
        (Format::Ib, _) => shape.header_len(),
        _ => 0,
    }
}

pub fn size_limits(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut sizes = Vec::new();
    let kind = |shape: Shape| {
        let bare = shape.opcode.is_none().then_some(shape.outer);
        (shape.outer.format, limited_headers(shape), bare)
    };
    for shape in traffic.one_for_each(kind) {
        let short = if shape.opcode.is_none() { 0..10 } else { 0..0 };
        let capacity = shape.capacity();
        sizes.extend(
            short
                .chain([capacity, capacity + 1])
                .map(|len| (shape, len)),
        );
    }
    // Each bit of the length is in turn the only one that is over the limit.
    for bit in 1..13 {
        let shape = traffic.shape();
        sizes.push((shape, shape.capacity() + (1 << bit)));
    }
    for len in [4096, 4097, 8192, 8200, 16_400, 32_776, 65_535] {
        sizes.push((traffic.shape(), len));
    }
    let mut packets = Vec::new();
    for (shape, len) in sizes {
        let mut packet = traffic.packet(shape, 8);
        packet.payload = traffic.bytes(len);
        packets.push(traffic.offer(Side::Tx, &packet));
    }
    // A payload that is right but for a multiple of what a counter holds.
    for wrap in [4096, 8192, 16_384, 65_536] {
        let shape = traffic.shape();
        let packet = traffic.packet(shape, 24);
        packets.push(traffic.mislabelled(&packet, 24 + wrap));
    }
    witnessed(traffic, dut, packets)
}
