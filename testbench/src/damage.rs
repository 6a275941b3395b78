//! Ways to make a packet wrong.

use ibforge_model::{self as model, FieldValue, Format, Frame, Link, Opcode, Packet};

use crate::case::Stimulus;
use crate::described::full_options;
use crate::dut::Side;
use crate::traffic::{FIXED, Traffic, wire_frame};

/// The fields, besides the fixed ones, that decide how a packet is read.
const STRUCTURAL: &[&str] = &[
    "lnh",
    "pkt_len",
    "pay_len",
    "opcode",
    "pad_cnt",
    "length",
    "l4",
    "total_len",
    "checksum",
    "flags",
    "ether_type",
    "tpid",
];

/// A frame's stream is chosen from at most this many bytes.
const ROCE_DECIDING_BYTES: usize = 66;

/// Whether a receiver acts on the field's value.
pub fn is_checked(field: &FieldValue) -> bool {
    let FieldValue { header, name, .. } = field;
    let is_listed = FIXED.contains(name) || STRUCTURAL.contains(name);
    is_listed && !field.is_described && (*header, *name) != ("udp", "checksum")
}

/// The packet as a receiver would read it.
pub fn derived(packet: &Packet) -> Packet {
    let (mut packet, options) = (packet.clone(), full_options(packet.catalog()));
    let _ = model::derive(&mut packet, &options);
    packet
}

/// Where a header starts, or where one before the BTH would.
pub fn offset_of(packet: &Packet, header: &str) -> usize {
    let mut front = packet.clone();
    let keys = match packet.has(header) {
        true => packet.headers(),
        false => [Packet::HEADERS, &Vec::from_iter(packet.catalog().keys())].concat(),
    };
    let later = keys.iter().skip_while(|&&key| key != header);
    later.for_each(|key| front.remove(key));
    front.header_len()
}

pub fn mend_ip_checksum(packet: &mut Packet) {
    let Some(ipv4) = &mut packet.ipv4 else { return };
    let mut header = Vec::new();
    ipv4.checksum = 0;
    ipv4.emit(&mut header, Format::Roce);
    let words = header.as_chunks().0.iter();
    let sum: u32 = words.map(|&word| u32::from(u16::from_be_bytes(word))).sum();
    let sum = (sum & 0xffff) + (sum >> 16);
    ipv4.checksum = !((sum & 0xffff) + (sum >> 16)) as u16;
}

pub fn mend_vcrc(frame: &mut Frame) {
    if let (Format::Ib, Some((covered, vcrc))) = (frame.format, frame.bytes.split_last_chunk_mut())
    {
        *vcrc = model::crc::vcrc(covered).to_le_bytes();
    }
}

/// A derived packet with bits of one field inverted, and its IPv4 checksum right unless that is
/// the field.
pub fn with_flipped(packet: &Packet, header: &str, name: &str, bits: u128) -> Packet {
    let mut packet = packet.clone();
    packet.update(|field| match (field.header, field.name) == (header, name) {
        true => field.value ^ bits,
        false => field.value,
    });
    if (header, name) != ("ipv4", "checksum") {
        mend_ip_checksum(&mut packet);
    }
    packet
}

impl Traffic {
    pub fn reseal(&self, frame: &mut Frame) {
        model::reseal(frame, &self.sender_options());
    }

    /// A derived packet's bytes as they stand, with right CRCs.
    pub fn sealed(&self, packet: &Packet) -> Frame {
        let mut frame = model::emit(packet);
        self.reseal(&mut frame);
        frame
    }

    /// A packet cut or stretched to `len` bytes, with length fields and CRCs that agree with that.
    pub fn resized(&mut self, packet: &Packet, len: usize) -> Frame {
        let mut packet = derived(packet);
        let vcrc = if packet.format == Format::Ib { 2 } else { 0 };
        let from = |header| len.wrapping_sub(vcrc + offset_of(&packet, header)) as u128;
        let (network, udp) = (from("ipv4"), from("udp"));
        let after_grh = from("grh").wrapping_sub(40);
        packet.update(|field| match (field.header, field.name) {
            ("lrh", "pkt_len") => len as u128 / 4,
            ("opa16b", "length") => len as u128 / 8,
            ("ipv4", "total_len") => network,
            ("udp", "length") | ("ipv6", "pay_len") => udp,
            ("grh", "pay_len") => after_grh,
            _ => field.value,
        });
        mend_ip_checksum(&mut packet);
        let mut frame = model::emit(&packet);
        let filler = self.bytes(len.saturating_sub(frame.bytes.len()));
        frame.bytes.extend(filler);
        frame.bytes.truncate(len);
        self.reseal(&mut frame);
        frame
    }

    fn flip_bit(&mut self, frame: &mut Frame, within: usize) {
        if let Some(last) = within.min(frame.bytes.len()).checked_sub(1) {
            frame.bytes[self.between(0..=last)] ^= 1 << self.between(0..=7);
        }
    }

    /// The first byte whose masking has a defined result.
    pub fn first_maskable(&self, side: Side) -> usize {
        match (side, self.target.link) {
            (Side::Rx, Link::Roce) => ROCE_DECIDING_BYTES,
            _ => 0,
        }
    }

    /// Masks a byte that is not the last, or adds an empty beat.
    pub fn break_keep(&mut self, side: Side, stimulus: &mut Stimulus) {
        let frame = &mut stimulus.frame;
        let first = self.first_maskable(side);
        if frame.data.len() < first {
            return;
        }
        if frame.data.len() < first + 2 || self.chance(25) {
            frame.empty_beat = true;
            return;
        }
        let hole = self.between(first..=frame.data.len() - 2);
        let beat_end = (hole + 1).next_multiple_of(self.target.bus_bytes());
        let whole_top = beat_end < frame.data.len() && self.chance(50);
        frame.holes = (hole..if whole_top { beat_end } else { hole + 1 }).collect();
    }

    /// A frame with one to three faults, so that the order of the verdicts is tested too.
    pub fn damaged(&mut self) -> Stimulus {
        let (left_out, len) = (self.left_out(Side::Rx), self.payload_len());
        let shape = match !left_out.is_empty() && self.chance(20) {
            true => self.pick(&left_out),
            false => self.shape(),
        };
        let mut packet = derived(&self.packet(shape, len));
        let faults = self.pick(&[1, 1, 1, 2, 2, 3]);
        let mut kinds: Vec<_> = (0..faults).map(|_| self.between(0..=13)).collect();
        kinds.sort_unstable();

        for _ in kinds.iter().filter(|&&kind| kind < 5) {
            let mut checked = packet.fields();
            checked.retain(is_checked);
            let field = self.pick(&checked);
            let bits = match self.chance(50) {
                true => 1 << self.between(0..=field.width as usize - 1),
                false => self.value(),
            };
            packet = with_flipped(&packet, field.header, field.name, bits);
        }
        let mut frame = self.sealed(&packet);
        let (headers, whole) = (packet.header_len(), frame.bytes.len());
        for &kind in &kinds {
            match kind {
                5 => {
                    let len = whole % 4 + 4 * self.between(1..=headers / 4 + 3);
                    frame = self.resized(&packet, len);
                }
                6 => {
                    frame.bytes.truncate(self.between(1..=whole));
                    self.reseal(&mut frame);
                }
                7 => {
                    let extra = self.pick(&[1, 2, 3, 4, 4, 4, 8, 8, 64, 128]);
                    frame.bytes.extend(self.bytes(extra));
                    self.reseal(&mut frame);
                }
                8 => {
                    self.flip_bit(&mut frame, headers);
                    self.reseal(&mut frame);
                }
                9 => {
                    self.flip_bit(&mut frame, usize::MAX);
                    mend_vcrc(&mut frame);
                }
                10 => self.flip_bit(&mut frame, usize::MAX),
                11 => frame.bytes.truncate(self.between(1..=whole)),
                12 => frame.phy_error = true,
                _ => {}
            }
        }
        let is_rdma = model::parse(&frame, &self.target.options).verdict != model::Verdict::NotRdma;
        let mut stimulus = self.arriving(frame);
        if kinds.contains(&13) && is_rdma {
            self.break_keep(Side::Rx, &mut stimulus);
        }
        stimulus
    }

    /// A request that the builder must spoil.
    pub fn spoiled(&mut self) -> Stimulus {
        let mut packet = self.any_packet();
        let (link, left_out) = (self.target.link, self.left_out(Side::Tx));
        let kind = self.between(0..=5);
        let unknown = Opcode(self.value() as u8);
        match (kind, &mut packet.bth) {
            (0, Some(bth)) if unknown.transport(link).is_none() => bth.opcode = unknown,
            (1, _) if !left_out.is_empty() => {
                let shape = self.pick(&left_out);
                packet = self.packet(shape, packet.payload.len());
            }
            (2, _) => {
                let mut stimulus = self.offer(Side::Tx, &packet);
                self.break_keep(Side::Tx, &mut stimulus);
                return stimulus;
            }
            _ => {
                let len = packet.payload.len();
                let step = self.pick(&[1, 1, 2, 3, 4, 8, self.target.bus_bytes(), 300]);
                let actual = len.checked_sub(step).filter(|_| self.chance(50));
                return self.mislabelled(&packet, actual.unwrap_or(len + step));
            }
        }
        self.offer(Side::Tx, &packet)
    }

    /// A request whose `s_payload_len` is the packet's, followed by `actual` bytes.
    pub fn mislabelled(&mut self, packet: &Packet, actual: usize) -> Stimulus {
        let mut stimulus = self.offer(Side::Tx, packet);
        stimulus.frame.data = self.bytes(actual);
        stimulus
    }

    /// An Ethernet frame that is not RoCE, often by a single field.
    pub fn foreign(&mut self) -> Frame {
        let packet = derived(&self.any_packet());
        let mut frame = wire_frame(&packet);
        let network = offset_of(&packet, "ipv4");
        let (at, bits) = match (self.between(0..=6), packet.ipv4, packet.ipv6) {
            // Options, a fragment, a later fragment, ICMP.
            (0, Some(_), _) => (network, 0x03),
            (1, Some(_), _) => (network + 6, 0x20),
            (2, Some(_), _) => (network + 7, 1 << self.between(0..=7)),
            (3, Some(_), _) => (network + 9, 17 ^ 1),
            // Another version, ICMPv6.
            (0 | 1, _, Some(_)) => (network, 0x10 << self.between(0..=3)),
            (2 | 3, _, Some(_)) => (network + 6, 17 ^ 58),
            (4, ..) if packet.udp.is_some() => {
                let port = offset_of(&packet, "udp") + self.between(2..=3);
                (port, 1 << self.between(0..=7))
            }
            // No single bit turns one of our EtherTypes into another, or into a tag.
            _ => (network - self.between(1..=2), 1 << self.between(0..=7)),
        };
        frame.bytes[at] ^= bits;
        if self.chance(50) {
            frame
                .bytes
                .truncate(self.between(at + 1..=frame.bytes.len()));
        }
        frame.phy_error = self.chance(10);
        frame
    }

    /// A frame that is not RoCE as one side's input.
    pub fn bypassing(&mut self, side: Side) -> Stimulus {
        let frame = self.foreign();
        Stimulus {
            bypass: side == Side::Tx,
            ..self.arriving(frame)
        }
    }

    /// Good, bad and foreign packets in a mix.
    pub fn anything(&mut self, side: Side) -> Stimulus {
        match (self.noise.below(100), side) {
            (0..10, _) if self.target.has_bypass() => self.bypassing(side),
            (70.., Side::Rx) => self.damaged(),
            (85.., Side::Tx) => self.spoiled(),
            _ => {
                let packet = self.any_packet();
                self.offer(side, &packet)
            }
        }
    }
}
