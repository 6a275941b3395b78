//! The packets of the parser's own tests.

use ibforge_model::{FieldValue, Format, Packet, Verdict, emit};

use super::both::{meant, pads, witnessed};
use crate::case::Stimulus;
use crate::damage::{derived, is_checked, mend_vcrc, offset_of, with_flipped};
use crate::dut::{Interface, Side};
use crate::traffic::{Shape, Traffic, wire_frame};

/// One derived packet for each outer header.
fn one_per_outer(traffic: &mut Traffic, len: usize) -> Vec<Packet> {
    let shapes = traffic.one_for_each(|shape| shape.outer).into_iter();
    shapes
        .map(|shape| derived(&traffic.packet(shape, len)))
        .collect()
}

pub fn cut(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for shape in traffic.extremes() {
        let whole = wire_frame(&traffic.packet(shape, 9));
        for len in 1..whole.bytes.len() {
            let mut frame = whole.clone();
            frame.bytes.truncate(len);
            if traffic.chance(50) {
                traffic.reseal(&mut frame);
            }
            packets.push(traffic.arriving(frame));
        }
    }
    if !dut.target.has_bypass() {
        let mut nothing = traffic.witness(Side::Rx);
        nothing.frame.data.clear();
        packets.push(meant(dut, Verdict::BadKeep, nothing));
    }
    witnessed(traffic, dut, packets)
}

pub fn short_for_headers(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for shape in traffic.one_for_each(|shape| (shape.outer, shape.header_len())) {
        for len in 0..pads(shape.outer.format) {
            let packet = traffic.packet(shape, len);
            let whole = wire_frame(&packet).bytes.len();
            for missing in 1..if len == 1 { whole / 4 } else { 4 } {
                let frame = traffic.resized(&packet, whole - 4 * missing);
                packets.push(traffic.arriving(frame));
            }
        }
    }
    // Each opcode has its own limit.
    for &shape in traffic.shapes.clone().iter() {
        let len = traffic.between(0..=3);
        let packet = traffic.packet(shape, len);
        let len = wire_frame(&packet).bytes.len() - pads(packet.format);
        let frame = traffic.resized(&packet, len);
        packets.push(traffic.arriving(frame));
    }
    witnessed(traffic, dut, packets)
}

pub fn too_long(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for shape in traffic.one_for_each(|shape| (shape.outer.format, shape.opcode.is_some())) {
        let packet = traffic.packet(shape, shape.capacity());
        let (largest, unit) = (wire_frame(&packet).bytes.len(), pads(packet.format));
        // Each bit of the length is in turn the only one that is over the limit.
        for extra in (0..10).map(|bit| unit << bit).chain([0, 3968]) {
            let frame = traffic.resized(&packet, largest + extra);
            packets.push(traffic.arriving(frame));
        }
        // A length that is right but for a multiple of what a counter holds.
        let small = traffic.packet(shape, 24);
        for wrap in [4096, 8192, 16384, 32768, 65536] {
            let mut frame = wire_frame(&small);
            frame.bytes.extend(traffic.bytes(wrap));
            traffic.reseal(&mut frame);
            packets.push(traffic.arriving(frame));
        }
    }
    witnessed(traffic, dut, packets)
}

pub fn crc_state(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    // Each bit of the trailer, with the packet ending in each lane in turn.
    for step in 0..48 * 8 {
        let shape = traffic.shape();
        let mut frame = wire_frame(&traffic.packet(shape, 8 + 4 * (step % 67)));
        let (at, bit) = (frame.bytes.len() - 1 - step % 48 / 8, step % 8);
        frame.bytes[at] ^= 1 << bit;
        if step % 48 >= 16 && step / 48 % 2 == 0 {
            mend_vcrc(&mut frame);
        }
        packets.push(traffic.arriving(frame));
    }
    for packet in one_per_outer(traffic, dut.target.bus_bytes() + 5) {
        let whole = wire_frame(&packet);
        for at in 0..whole.bytes.len() {
            let mut frame = whole.clone();
            frame.bytes[at] ^= 1 << traffic.between(0..=7);
            if traffic.chance(50) {
                mend_vcrc(&mut frame);
            }
            packets.push(traffic.arriving(frame));
        }
    }
    witnessed(traffic, dut, packets)
}

/// Whether a switch or router may change the field, so that the ICRC leaves it out.
fn is_variant(packet: &Packet, field: &FieldValue) -> bool {
    match (field.header, field.name) {
        ("lrh", "vl" | "sc4") | ("bth", "fecn" | "becn") | ("udp", "checksum") => true,
        ("lrh", _) => packet.grh.is_some(),
        ("eth" | "vlan0" | "vlan1", _) => true,
        ("grh" | "ipv6", "tclass" | "flow_label" | "hop_lmt") => true,
        ("ipv4", "dscp" | "ecn" | "ttl") => true,
        _ => false,
    }
}

pub fn icrc_mask(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for packet in one_per_outer(traffic, 8) {
        if packet.bth.is_none() || packet.format == Format::Opa16b {
            continue;
        }
        let original = traffic.sealed(&packet).bytes;
        let icrc = packet.header_len() + packet.payload.len();
        for field in packet.fields().iter().filter(|field| !is_checked(field)) {
            let verdict = match is_variant(&packet, field) {
                true => Verdict::Ok,
                false => Verdict::BadIcrc,
            };
            for bit in 0..field.width {
                let changed = with_flipped(&packet, field.header, field.name, 1 << bit);
                let mut frame = traffic.sealed(&changed);
                frame.bytes[icrc..icrc + 4].copy_from_slice(&original[icrc..icrc + 4]);
                mend_vcrc(&mut frame);
                packets.push(meant(dut, verdict, traffic.arriving(frame)));
            }
        }
    }
    packets
}

/// The bytes with constants that records leave out: IP version, fragment offset and protocol, and
/// the 16B L2 code.
#[rustfmt::skip]
const CONSTANTS: &[(&str, usize)] =
    &[("ipv4", 0), ("ipv4", 6), ("ipv4", 7), ("ipv4", 9), ("ipv6", 0), ("ipv6", 6), ("opa16b", 7)];

pub fn checked_fields(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    let len = traffic.between(0..=100);
    for packet in one_per_outer(traffic, len) {
        for field in packet.fields().iter().filter(|field| is_checked(field)) {
            for bit in 0..field.width {
                let changed = with_flipped(&packet, field.header, field.name, 1 << bit);
                packets.push(traffic.arriving(traffic.sealed(&changed)));
            }
        }
        for &(header, byte) in CONSTANTS.iter().filter(|(header, _)| packet.has(header)) {
            for bit in 0..8 {
                let mut frame = wire_frame(&packet);
                frame.bytes[offset_of(&packet, header) + byte] ^= 1 << bit;
                traffic.reseal(&mut frame);
                packets.push(traffic.arriving(frame));
            }
        }
    }
    // Only a 16B congestion notification may have TVer 1.
    let is_cnp = |shape: &&Shape| {
        shape
            .opcode
            .is_some_and(|opcode| opcode.operation().is_none())
    };
    for &shape in traffic.shapes.clone().iter().filter(is_cnp) {
        for tver in 1..=3 {
            let packet = with_flipped(&derived(&traffic.packet(shape, 16)), "bth", "tver", tver);
            packets.push(traffic.arriving(traffic.sealed(&packet)));
        }
    }
    witnessed(traffic, dut, packets)
}

/// The reserved bits of a header, as byte offsets and masks.
fn reserved(format: Format, header: &str) -> &'static [(usize, u8)] {
    match (header, format) {
        ("lrh", Format::Opa9b) => &[(1, 0x0c), (4, 0xf0)],
        ("lrh", _) => &[(1, 0x0c), (4, 0xf8)],
        ("bth", Format::Opa9b) => &[(4, 0x3f)],
        ("bth", Format::Opa16b) => &[(4, 0x7f)],
        ("bth", _) => &[(4, 0x3f), (8, 0x7f)],
        ("opa16b", _) => &[(7, 0x80), (15, 0xff)],
        ("opa_fm", _) => &[(0, 0xff), (4, 0xff)],
        ("rwh" | "opa_ethr", _) => &[(0, 0xff), (1, 0xff)],
        ("deth", _) => &[(4, 0xff)],
        ("rdeth" | "xrceth", _) => &[(0, 0xff)],
        ("feth", _) => &[(0, 0xff), (1, 0xff), (2, 0xff), (3, 0xc0)],
        _ => &[],
    }
}

/// The same for any header of a packet. Those of a described one are the bits that no field sets.
fn reserved_in(packet: &Packet, header: &str) -> Vec<(usize, u8)> {
    if Packet::HEADERS.contains(&header) {
        return reserved(packet.format, header).to_vec();
    }
    let mut alone = Packet::default().with_catalog(packet.catalog());
    alone.add(header).expect("the packet has it");
    alone.update(|field| field.max());
    let bytes = emit(&alone).bytes.into_iter().take(alone.header_len());
    let masks = bytes.map(|byte| !byte).enumerate();
    masks.filter(|&(_, mask)| mask != 0).collect()
}

pub fn reserved_bits(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    let with_reserved = |shape: Shape| {
        let blank = shape.blank(0);
        let mut headers = blank.headers();
        headers.retain(|&key| key == "grh" || !reserved_in(&blank, key).is_empty());
        (shape.outer.format, headers)
    };
    for shape in traffic.one_for_each(with_reserved) {
        let packet = derived(&traffic.packet(shape, 9));
        let mut flips = Vec::new();
        for header in packet.headers() {
            for (byte, mask) in reserved_in(&packet, header) {
                let bits = (0..8).map(|bit| mask & 1 << bit).filter(|&bit| bit != 0);
                flips.extend(bits.map(|bit| (offset_of(&packet, header) + byte, bit)));
            }
        }
        let pad_start = packet.header_len() + packet.payload.len();
        let pad = packet.bth.map_or(0, |bth| usize::from(bth.pad_cnt));
        flips.extend((pad_start..pad_start + pad).map(|at| (at, 0xff)));
        // One at a time, then all at once.
        for chosen in flips.chunks(1).chain([&flips[..]]) {
            let mut frame = wire_frame(&packet);
            chosen.iter().for_each(|&(at, bit)| frame.bytes[at] ^= bit);
            traffic.reseal(&mut frame);
            packets.push(meant(dut, Verdict::Ok, traffic.arriving(frame)));
        }
    }
    packets
}

pub fn phy_error(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for len in (0..2 * dut.target.bus_bytes() + 40).step_by(3) {
        let shape = traffic.shape();
        let mut stimulus = traffic.good(Side::Rx, shape, len);
        stimulus.frame.error = true;
        packets.push(meant(dut, Verdict::PhyError, stimulus));
    }
    witnessed(traffic, dut, packets)
}

pub fn ethernet_trailer(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for shape in traffic.extremes() {
        for extra in (0..=8).chain([60, 64, 131, 300]) {
            for len in [0, traffic.between(1..=140)] {
                let packet = derived(&traffic.packet(shape, len));
                let mut frame = wire_frame(&packet);
                let unpadded = packet.header_len() + len.next_multiple_of(4) + 4;
                frame.bytes.truncate(unpadded);
                frame.bytes.extend(traffic.bytes(extra));
                frame.phy_error = traffic.chance(10);
                let verdict = [Verdict::Ok, Verdict::PhyError][usize::from(frame.phy_error)];
                packets.push(meant(dut, verdict, traffic.arriving(frame)));
            }
        }
    }
    packets
}

pub fn verdicts(traffic: &mut Traffic, _: &Interface) -> Vec<Stimulus> {
    (0..600).map(|_| traffic.damaged()).collect()
}
