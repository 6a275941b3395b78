//! Seeded packets of every shape that a link has.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use ibforge_model::header::Bth;
use ibforge_model::{self as model, Catalog, FieldValue, Format, Link, Opcode, Options, Packet};
use ibforge_sim::Noise;

use crate::case::Stimulus;
use crate::described::full_options;
use crate::dut::{Side, Target};
use crate::fields;

/// The headers before the BTH, or all of them in a packet without one.
#[derive(Debug, PartialEq, Eq)]
pub struct Outer {
    pub name: &'static str,
    pub format: Format,
    headers: &'static [&'static str],
    has_bth: bool,
}

const fn outer(name: &'static str, format: Format, headers: &'static [&'static str]) -> Outer {
    Outer {
        name,
        format,
        headers,
        has_bth: true,
    }
}

const fn without_bth(outer: Outer) -> Outer {
    Outer {
        has_bth: false,
        ..outer
    }
}

#[rustfmt::skip]
const OUTERS: &[Outer] = &[
    outer("local", Format::Ib, &["lrh"]),
    outer("global", Format::Ib, &["lrh", "grh"]),
    without_bth(outer("raw", Format::Ib, &["lrh", "rwh"])),
    without_bth(outer("raw-ipv6", Format::Ib, &["lrh", "grh"])),
    outer("9b-local", Format::Opa9b, &["lrh"]),
    outer("9b-global", Format::Opa9b, &["lrh", "grh"]),
    outer("16b-local", Format::Opa16b, &["opa16b"]),
    outer("16b-global", Format::Opa16b, &["opa16b", "grh"]),
    without_bth(outer("16b-fm", Format::Opa16b, &["opa16b", "opa_fm"])),
    without_bth(outer("16b-ethr", Format::Opa16b, &["opa16b", "opa_ethr"])),
    outer("ipv4", Format::Roce, &["eth", "ipv4", "udp"]),
    outer("ipv6", Format::Roce, &["eth", "ipv6", "udp"]),
    outer("v1", Format::Roce, &["eth", "grh"]),
    outer("vlan-ipv4", Format::Roce, &["eth", "vlan0", "ipv4", "udp"]),
    outer("vlan-ipv6", Format::Roce, &["eth", "vlan0", "ipv6", "udp"]),
    outer("vlan-v1", Format::Roce, &["eth", "vlan0", "grh"]),
    outer("qinq-ipv4", Format::Roce, &["eth", "vlan0", "vlan1", "ipv4", "udp"]),
    outer("qinq-ipv6", Format::Roce, &["eth", "vlan0", "vlan1", "ipv6", "udp"]),
    outer("qinq-v1", Format::Roce, &["eth", "vlan0", "vlan1", "grh"]),
];

/// Fields that a receiver checks and the builder takes as given.
pub const FIXED: &[&str] = &["lver", "tver", "ip_ver", "nxt_hdr", "dst_port"];

/// A sequence of headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub outer: &'static Outer,
    pub opcode: Option<Opcode>,
    /// It goes to QP 0 or QP 1, and for that reason lacks a described header.
    pub is_spared: bool,
    catalog: Catalog,
}

impl Shape {
    /// The shape of a well-formed packet.
    pub fn of(packet: &Packet) -> Option<Self> {
        let headers = packet.headers();
        let before_bth = headers.split(|&key| key == "bth").next()?;
        let outer = OUTERS.iter().find(|outer| {
            (outer.format, outer.has_bth, outer.headers)
                == (packet.format, packet.bth.is_some(), before_bth)
        })?;
        let catalog = packet.catalog();
        let is_spared = |bth: Bth| bth.dest_qp <= 1 && catalog.spares_management(bth.opcode);
        Some(Self {
            outer,
            opcode: packet.bth.map(|bth| bth.opcode),
            is_spared: packet.bth.is_some_and(is_spared),
            catalog,
        })
    }

    /// Whether its headers depend on the destination QP.
    pub fn depends_on_qp(self) -> bool {
        let spares = |opcode| self.catalog.spares_management(opcode);
        self.opcode.is_some_and(spares)
    }

    /// Whether it has an opcode or a header that is not the standard's.
    pub fn is_described(self) -> bool {
        let is_own = self.opcode.is_some_and(|own| self.catalog.describes(own));
        is_own || self.depends_on_qp() && !self.is_spared
    }

    /// A packet with default fields and a payload of zeros.
    pub fn blank(self, payload_len: usize) -> Packet {
        let mut packet = Packet::new(self.outer.format).with_catalog(self.catalog);
        let dest_qp = 2 * u32::from(self.depends_on_qp() && !self.is_spared);
        packet.bth = self.opcode.map(|opcode| Bth {
            opcode,
            dest_qp,
            ..Bth::default()
        });
        let extended = self.opcode.into_iter();
        let extended = extended.flat_map(|opcode| self.catalog.headers(opcode, dest_qp));
        for key in self.outer.headers.iter().copied().chain(extended) {
            packet.add(key).expect("the key is one of the model's");
        }
        packet.payload = vec![0; payload_len];
        packet
    }

    pub fn header_len(self) -> usize {
        self.blank(0).header_len()
    }

    fn builds(self, payload_len: usize, options: &Options) -> bool {
        model::derive(&mut self.blank(payload_len), options).is_ok()
    }

    /// The longest payload.
    pub fn capacity(self) -> usize {
        let (mut fits, mut too_long) = (1, 1 << 13);
        let options = full_options(self.catalog);
        // Some payloads must be whole flits, so count in those first.
        while too_long - fits > 1 {
            let middle = (fits + too_long) / 2;
            match self.builds(8 * middle, &options) {
                true => fits = middle,
                false => too_long = middle,
            }
        }
        let longer = (8 * fits..8 * too_long).rfind(|&len| self.builds(len, &options));
        longer.unwrap_or(8 * fits)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.outer.name)?;
        let link = self.outer.format.link();
        if let Some(opcode) = self.opcode {
            write!(f, " {}", self.catalog.name(opcode, link))?;
        }
        f.write_str(if self.is_spared { " to QP 0 or 1" } else { "" })
    }
}

/// The opcodes of a link. Where unknown ones pass, the last of those in each range stands for all.
fn opcodes(target: &Target) -> impl Iterator<Item = Opcode> {
    let (catalog, link) = (target.options.catalog, target.link);
    let is_defined = move |code: u8| catalog.defines(Opcode(code), link);
    let stands_in =
        move |code: u8| catalog.passes_unknown() && (code..=code | 0x1f).skip(1).all(is_defined);
    let codes = (0..=u8::MAX).filter(move |&code| is_defined(code) || stands_in(code));
    codes.map(Opcode)
}

/// A source of random packets for one core. Clones share the lists of shapes.
#[derive(Clone)]
pub struct Traffic {
    pub target: Target,
    pub noise: Noise,
    /// The shapes that the core knows.
    pub shapes: Arc<[Shape]>,
    /// The link's other shapes.
    left_out: Arc<[Shape]>,
}

impl Traffic {
    pub fn new(target: &Target, seed: u64) -> Self {
        let outers = OUTERS.iter().filter(|o| o.format.link() == target.link);
        let catalog = target.options.catalog;
        let all = outers.flat_map(|outer| {
            let opcodes: Vec<_> = match outer.has_bth {
                true => opcodes(target).map(Some).collect(),
                false => vec![None],
            };
            let shapes = opcodes.into_iter().flat_map(move |opcode| {
                [false, true].map(|is_spared| Shape {
                    outer,
                    opcode,
                    is_spared,
                    catalog,
                })
            });
            shapes.filter(|shape| !shape.is_spared || shape.depends_on_qp())
        });
        let (shapes, left_out): (Vec<_>, Vec<_>) =
            all.partition(|shape| shape.builds(8, &target.options));
        Self {
            target: target.clone(),
            noise: Noise::new(seed),
            shapes: shapes.into(),
            left_out: left_out.into(),
        }
    }

    pub fn with_seed(&self, seed: u64) -> Self {
        Self {
            noise: Noise::new(seed),
            ..self.clone()
        }
    }

    /// The shapes that the core does not know and that its input can express.
    pub fn left_out(&self, side: Side) -> Vec<Shape> {
        // A builder has no port with which to ask for a tag that it lacks.
        let tags = |shape: &Shape| {
            shape
                .outer
                .headers
                .iter()
                .filter(|key| key.starts_with("vlan"))
                .count()
        };
        let expressible =
            |shape: &Shape| side == Side::Rx || tags(shape) <= self.target.options.vlan_tags;
        self.left_out.iter().copied().filter(expressible).collect()
    }

    /// The options of a sender that knows every shape and follows this core's ICRC rule.
    pub fn sender_options(&self) -> Options {
        let mut options = full_options(self.target.options.catalog);
        options.opa_icrc = self.target.options.opa_icrc;
        options
    }

    pub fn between(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.noise.below((range.end() - range.start() + 1) as u64) as usize
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.noise.below(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0..=choices.len() - 1)]
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.noise.fill(&mut bytes);
        bytes
    }

    /// Random bits, with all zeros and all ones made likely.
    pub fn value(&mut self) -> u128 {
        match self.noise.below(16) {
            0 => 0,
            1 => u128::MAX,
            _ => u128::from(self.noise.word()) << 64 | u128::from(self.noise.word()),
        }
    }

    /// A shape that the core knows. Those without a BTH are few, so they get extra weight.
    pub fn shape(&mut self) -> Shape {
        let shapes = self.shapes.clone();
        if self.chance(8) {
            let bare = shapes.iter().filter(|shape| shape.opcode.is_none());
            let bare: Vec<_> = bare.copied().collect();
            if !bare.is_empty() {
                return self.pick(&bare);
            }
        }
        self.pick(&shapes)
    }

    /// One random shape for each value of `key`.
    pub fn one_for_each<K: PartialEq>(&mut self, key: impl Fn(Shape) -> K) -> Vec<Shape> {
        let mut groups: Vec<(K, Vec<Shape>)> = Vec::new();
        for &shape in self.shapes.iter() {
            let key = key(shape);
            match groups.iter_mut().find(|(known, _)| *known == key) {
                Some((_, group)) => group.push(shape),
                None => groups.push((key, vec![shape])),
            }
        }
        groups.iter().map(|(_, group)| self.pick(group)).collect()
    }

    /// For each outer header, the shapes with the shortest and the longest headers.
    pub fn extremes(&self) -> Vec<Shape> {
        let mut extremes = Vec::new();
        for group in self.shapes.chunk_by(|a, b| a.outer == b.outer) {
            extremes.extend(group.iter().min_by_key(|shape| shape.header_len()));
            extremes.extend(group.iter().max_by_key(|shape| shape.header_len()));
        }
        extremes.dedup();
        extremes
    }

    /// Mostly short, since that is where packets crowd a pipeline.
    pub fn payload_len(&mut self) -> usize {
        match self.noise.below(100) {
            0..25 => self.between(0..=12),
            25..75 => self.between(0..=160),
            75..97 => self.between(0..=600),
            _ => self.between(0..=4096),
        }
    }

    /// A packet with random fields, whose payload is `len` bytes or the next size that its shape
    /// allows. If there is none, the payload is `len` bytes and no builder can send it.
    pub fn packet(&mut self, shape: Shape, len: usize) -> Packet {
        let mut packet = shape.blank(8);
        packet.update(|field| self.field(shape, field));
        if shape.outer.format.link() == Link::Opa {
            packet.icrc = Some(self.value() as u32);
        }
        let options = self.sender_options();
        // This sets the fields that choose the headers, even if `len` is too long.
        let _ = model::derive(&mut packet, &options);
        for len in (len..len + 8).chain([len]) {
            packet.payload = self.bytes(len);
            if model::derive(&mut packet, &options).is_ok() {
                // A raw payload is padded by the builder, not for it.
                packet.payload.truncate(len);
                break;
            }
        }
        packet
    }

    fn field(&mut self, shape: Shape, field: FieldValue) -> u128 {
        match field.name {
            _ if field.is_described => self.value(),
            "opcode" => field.value,
            "dest_qp" if shape.is_spared => self.value() & 1,
            "dest_qp" if shape.depends_on_qp() => (self.value() & field.max()).max(2),
            "tpid" => self.pick(&[0x8100, 0x88a8]),
            // A frame with "more fragments" is not RoCE.
            "flags" => self.value() & 6,
            "ip_ver" | "nxt_hdr" if shape.opcode.is_none() => self.value(),
            name if FIXED.contains(&name) => field.value,
            _ => self.value(),
        }
    }

    pub fn any_packet(&mut self) -> Packet {
        let (shape, len) = (self.shape(), self.payload_len());
        self.packet(shape, len)
    }

    /// A good packet as one side's input.
    pub fn offer(&mut self, side: Side, packet: &Packet) -> Stimulus {
        match side {
            Side::Rx => {
                // A change to its QP may have changed which headers it needs.
                let (mut fitted, options) = (packet.clone(), self.sender_options());
                fitted.fit(&options);
                let built = model::derive(&mut fitted, &options).map(|()| &fitted);
                self.arriving(model::emit(built.unwrap_or(packet)))
            }
            Side::Tx => {
                let mut request = fields::to_request(packet);
                // A builder that computes the ICRC must not get away with copying it.
                if self.target.options.opa_icrc && packet.format == Format::Opa9b {
                    request.fields.remove("icrc");
                }
                self.tagged(request.into())
            }
        }
    }

    pub fn good(&mut self, side: Side, shape: Shape, len: usize) -> Stimulus {
        let packet = self.packet(shape, len);
        self.offer(side, &packet)
    }

    /// A short good packet, to show that the one before it left no trace.
    pub fn witness(&mut self, side: Side) -> Stimulus {
        let (shape, len) = (self.shape(), self.between(0..=40));
        self.good(side, shape, len)
    }

    /// A frame as the parser's input.
    pub fn arriving(&mut self, frame: model::Frame) -> Stimulus {
        self.tagged(fields::to_wire(frame).into())
    }

    /// Adds a random sideband.
    pub fn tagged(&mut self, mut stimulus: Stimulus) -> Stimulus {
        let bits = self.target.config.sideband;
        stimulus.frame.sideband = self.bytes(bits.div_ceil(8));
        if let Some(top) = stimulus.frame.sideband.last_mut() {
            *top &= 0xff >> (bits.next_multiple_of(8) - bits);
        }
        stimulus
    }
}

/// A packet's bytes from a sender that knows every shape. One that is too long keeps its fields.
pub fn wire_frame(packet: &Packet) -> model::Frame {
    model::build(packet, &full_options(packet.catalog())).unwrap_or_else(|_| model::emit(packet))
}
