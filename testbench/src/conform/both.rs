//! The packets of the tests that apply to parser and builder alike.

use ibforge_model::{Format, Link, Opcode, Operation, Verdict};

use crate::case::Stimulus;
use crate::damage::{derived, is_checked, with_flipped};
use crate::dut::{Interface, Side};
use crate::fields::port_name;
use crate::traffic::{FIXED, Shape, Traffic, wire_frame};

/// Marks a parser's input with the verdict that the test's rule gives it.
pub fn meant(dut: &Interface, verdict: Verdict, stimulus: Stimulus) -> Stimulus {
    Stimulus {
        intent: (dut.side == Side::Rx).then_some(verdict),
        ..stimulus
    }
}

/// A good packet for each shape and each of its payload lengths, shuffled so that unlike packets
/// follow each other.
fn grid<L: IntoIterator<Item = usize>>(
    traffic: &mut Traffic,
    dut: &Interface,
    shapes: &[Shape],
    lengths: impl Fn(Shape) -> L,
) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for &shape in shapes {
        for len in lengths(shape) {
            packets.push(meant(dut, Verdict::Ok, traffic.good(dut.side, shape, len)));
        }
    }
    for at in 1..packets.len() {
        packets.swap(at, traffic.between(0..=at));
    }
    packets
}

/// Each packet followed at once by a good one.
pub fn witnessed(traffic: &mut Traffic, dut: &Interface, packets: Vec<Stimulus>) -> Vec<Stimulus> {
    let pair = |packet| [packet, meant(dut, Verdict::Ok, traffic.witness(dut.side))];
    packets.into_iter().flat_map(pair).collect()
}

/// The number of different pads in a format.
pub fn pads(format: Format) -> usize {
    if format == Format::Opa16b { 8 } else { 4 }
}

pub fn opcodes(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let shapes = traffic.shapes.clone();
    grid(traffic, dut, &shapes, |shape| 0..=pads(shape.outer.format))
}

pub fn lengths(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let shapes = traffic.one_for_each(|shape| {
        let bare = shape.opcode.is_none().then_some(shape.outer);
        (shape.outer.format, shape.header_len(), bare)
    });
    grid(traffic, dut, &shapes, |_| 0..=300)
}

pub fn mtu(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut shapes = traffic.extremes();
    while shapes.len() > 6 {
        shapes.swap_remove(traffic.between(0..=shapes.len() - 1));
    }
    grid(traffic, dut, &shapes, |shape| {
        let capacity = shape.capacity();
        let mtus = [256, 512, 1024, 2048, 4096, 8192, capacity].into_iter();
        let around = mtus.flat_map(|mtu| mtu - 4..=mtu + 4);
        around.filter(move |&len| len <= capacity)
    })
}

pub fn pad(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let shapes = traffic.extremes();
    grid(traffic, dut, &shapes, |_| 0..=9)
}

pub fn beat_edges(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let (shapes, beat) = (traffic.extremes(), dut.target.bus_bytes());
    grid(traffic, dut, &shapes, |shape| {
        let overhead = wire_frame(&shape.blank(64)).bytes.len() - 64;
        let near_edge = move |len: &usize| (overhead + len + 8) % beat <= 16;
        (0..=2 * beat + 8).filter(near_edge)
    })
}

pub fn acks(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let is_ack =
        |shape: &Shape| shape.opcode.and_then(Opcode::operation) == Some(Operation::Acknowledge);
    let shapes = traffic.extremes();
    let ack = traffic.shapes.iter().copied().find(is_ack);
    let mut packets = grid(traffic, dut, &[ack.unwrap_or(shapes[0])], |_| [0; 1000]);
    packets.extend(grid(traffic, dut, &shapes, |_| [0; 30]));
    packets
}

pub fn field_bits(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let (mut packets, mut seen) = (Vec::new(), Vec::new());
    for &shape in traffic.shapes.clone().iter() {
        let base = derived(&traffic.packet(shape, 8));
        for field in base.fields() {
            let free = match dut.side {
                // The builder sends what it is given, right or wrong.
                Side::Tx if FIXED.contains(&field.name) => dut
                    .ports
                    .contains(&format!("s_{}", port_name(&field)).as_str()),
                _ => !is_checked(&field),
            };
            let key = (base.format, base.bth.is_some(), field.header, field.name);
            if !free || seen.contains(&key) {
                continue;
            }
            seen.push(key);
            for bit in 0..field.width {
                let bits = field.value ^ 1 << bit;
                let packet = with_flipped(&base, field.header, field.name, bits);
                packets.push(meant(dut, Verdict::Ok, traffic.offer(dut.side, &packet)));
            }
        }
    }
    packets
}

pub fn management_qps(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut shapes =
        traffic.one_for_each(|shape| (shape.outer, shape.depends_on_qp(), shape.is_spared));
    shapes.retain(|shape| shape.depends_on_qp() && !shape.is_spared);
    let mut packets = Vec::new();
    for shape in shapes {
        // Each bit of the number is in turn the only one that sets it apart from the packet before.
        for dest_qp in (1..24).flat_map(|bit| [bit % 2, (1 << bit) | (bit % 2)]) {
            let len = traffic.between(0..=12);
            let mut packet = traffic.packet(shape, len);
            packet.set("bth", "dest_qp", dest_qp).expect("it fits");
            packets.push(meant(dut, Verdict::Ok, traffic.offer(dut.side, &packet)));
        }
    }
    packets
}

pub fn empty_send(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for shape in traffic.extremes() {
        for (psn, len) in [(0xff_ffff, 0), (0, 5)] {
            let mut packet = traffic.packet(shape, len);
            if let Some(bth) = &mut packet.bth {
                bth.psn = psn;
            }
            packets.push(meant(dut, Verdict::Ok, traffic.offer(dut.side, &packet)));
        }
    }
    packets
}

pub fn flow(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let beat = dut.target.bus_bytes();
    let shapes: Vec<_> = (0..50).map(|_| traffic.shape()).collect();
    grid(traffic, dut, &shapes, |_| {
        [0, 1, beat, 2 * beat + 1, 4 * beat - 1]
    })
}

pub fn keep_holes(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let (beat, first) = (dut.target.bus_bytes(), traffic.first_maskable(dut.side));
    let mut packets = Vec::new();
    // Each lane of a beat that is not the last.
    for hole in first..first + 2 * beat {
        let shape = traffic.shape();
        let mut stimulus = traffic.good(dut.side, shape, first + 3 * beat + 1);
        stimulus.frame.holes = vec![hole];
        packets.push(stimulus);
    }
    for len in first..first + 2 * beat {
        let shape = traffic.shape();
        let mut stimulus = traffic.good(dut.side, shape, len + 2);
        let mut broken = stimulus.clone();
        traffic.break_keep(dut.side, &mut broken);
        let end = stimulus.frame.data.len();
        stimulus.frame.holes = vec![traffic.between(end.saturating_sub(beat).max(first)..=end - 2)];
        packets.extend([stimulus, broken]);
    }
    let packets = packets.into_iter().map(|p| meant(dut, Verdict::BadKeep, p));
    witnessed(traffic, dut, packets.collect())
}

pub fn unknown_opcodes(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    let mut bases = traffic.one_for_each(|shape| shape.outer);
    bases.retain(|shape| shape.opcode.is_some());
    let unknown = (0..=u8::MAX).map(Opcode);
    let catalog = dut.target.options.catalog;
    let verdict = match catalog.passes_unknown() {
        true => Verdict::Ok,
        false => Verdict::BadOpcode,
    };
    for opcode in unknown.filter(|&opcode| !catalog.defines(opcode, dut.target.link)) {
        let (shape, len) = (traffic.pick(&bases), traffic.between(0..=40));
        let base = derived(&traffic.packet(shape, len));
        let bits = shape.opcode.map_or(0, |old| old.0 ^ opcode.0);
        let packet = with_flipped(&base, "bth", "opcode", bits.into());
        let stimulus = match dut.side {
            Side::Rx => traffic.arriving(traffic.sealed(&packet)),
            Side::Tx => traffic.offer(Side::Tx, &packet),
        };
        packets.push(meant(dut, verdict, stimulus));
    }
    for shape in traffic.left_out(dut.side) {
        let len = traffic.between(0..=40);
        packets.push(traffic.good(dut.side, shape, len));
    }
    if dut.target.link == Link::Opa {
        packets.extend(unknown_omni_path_types(traffic, dut));
    }
    if (dut.target.link, dut.side) == (Link::Roce, Side::Tx) {
        packets.extend(impossible_ethernet_headers(traffic, dut));
    }
    witnessed(traffic, dut, packets)
}

/// Requests with an EtherType that is not RoCE's, or with an inner tag and no outer one.
fn impossible_ethernet_headers(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for shape in traffic.one_for_each(|shape| shape.outer) {
        let good = traffic.good(dut.side, shape, 12);
        let mut flip = |port: &str, bits: u128| {
            let mut stimulus = good.clone();
            stimulus
                .frame
                .fields
                .entry(port.into())
                .and_modify(|value| *value ^= bits);
            packets.push(stimulus);
        };
        (0..16).for_each(|bit| flip("eth_ether_type", 1 << bit));
        if shape.blank(0).has("vlan1") {
            flip("has_vlan0", 1);
        }
    }
    packets
}

/// Raw LNH values on 9B, and every undefined L4 type on 16B.
fn unknown_omni_path_types(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let types = (0..=0xff).filter(|l4| ![0x08, 0x09, 0x0a, 0x78].contains(l4));
    let types = types.map(|l4| (Format::Opa16b, "opa16b", "l4", l4));
    let lnhs = [0, 1].map(|lnh| (Format::Opa9b, "lrh", "lnh", lnh));
    let mut packets = Vec::new();
    for (format, header, name, value) in types.chain(lnhs) {
        let shapes = traffic.shapes.iter().copied();
        let shapes = shapes.filter(|shape| shape.outer.format == format && shape.opcode.is_some());
        let shape = traffic.pick(&shapes.collect::<Vec<_>>());
        let mut packet = derived(&traffic.packet(shape, 16));
        packet.set(header, name, value).expect("the value fits");
        let stimulus = match dut.side {
            Side::Rx => traffic.arriving(traffic.sealed(&packet)),
            Side::Tx => {
                packet.remove("bth");
                traffic.offer(Side::Tx, &packet)
            }
        };
        packets.push(meant(dut, Verdict::BadOpcode, stimulus));
    }
    packets
}

pub fn reset(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let beat = dut.target.bus_bytes();
    let mut packets = Vec::new();
    for cycles in 0..40 {
        packets.extend((0..2).map(|_| traffic.anything(dut.side)));
        let (shape, beats) = (traffic.shape(), traffic.between(1..=30));
        packets.push(Stimulus {
            reset_after: Some(cycles),
            ..traffic.good(dut.side, shape, (beats * beat).min(4000))
        });
        // Enough for the first of them to be checked before the next reset.
        packets.extend((0..20).map(|_| meant(dut, Verdict::Ok, traffic.witness(dut.side))));
    }
    packets
}

pub fn bypass(traffic: &mut Traffic, dut: &Interface) -> Vec<Stimulus> {
    let mut packets = Vec::new();
    for _ in 0..200 {
        packets.push(meant(dut, Verdict::NotRdma, traffic.bypassing(dut.side)));
        for _ in 0..traffic.between(0..=2) {
            packets.push(meant(dut, Verdict::Ok, traffic.witness(dut.side)));
        }
    }
    // A lone packet of either kind must get through a flood of the other.
    for lone_is_foreign in [false, true] {
        for position in 0..200 {
            packets.push(match (position == 50) == lone_is_foreign {
                true => traffic.bypassing(dut.side),
                false => traffic.witness(dut.side),
            });
        }
    }
    packets
}
