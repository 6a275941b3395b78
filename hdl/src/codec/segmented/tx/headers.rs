//! The header ports, and the headers of each packet as they go on the wire.

use super::Segments;
use crate::blocks::choice::Choice;
use crate::codec::LENGTH_BITS;
use crate::codec::segmented::PAIR;
use crate::codec::segmented::bus::per_pair;
use crate::codec::segmented::kinds::Kinds;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::protocol::headers::{BTH, Field, Header, Source};
use crate::protocol::layouts::{Layouts, port_fields, push_new};
use crate::rtl::{Expr, Module, any, concat, lit, ones, zeros};

/// Bits that are multiplexed together. Every header's offset is a multiple.
const CHUNK: usize = 16;

/// Bits of a length that may be within the limit.
const SHORT_LENGTH_BITS: usize = 13;

/// One pair's ports, by name without `s_`.
pub type Ports<'a> = &'a dyn Fn(&str) -> Expr;

/// The ports with one value for each pair of segments.
pub struct Inputs {
    pairs: usize,
    ports: Vec<(String, Expr)>,
    /// When they are loaded into stage 0.
    pub loads: Expr,
}

impl Inputs {
    pub fn declare(m: &Module, layouts: &Layouts, lanes: usize) -> Self {
        let mut inputs = Self {
            pairs: lanes / PAIR,
            ports: Vec::new(),
            loads: ones(1),
        };
        inputs.add(m, "payload_len", LENGTH_BITS, "payload bytes");
        for (header, field, width) in layouts
            .by_key()
            .iter()
            .flat_map(|variants| port_fields(variants))
        {
            if field.source == Source::Port {
                inputs.add(m, &header.port(field), width, &header.describe(field));
            }
        }
        inputs
    }

    pub fn add(&mut self, m: &Module, name: &str, width: usize, description: &str) {
        let port = m.input(
            &format!("s_{name}"),
            self.pairs * width,
            &per_pair(description),
        );
        self.ports.push((name.into(), port));
    }

    /// In stage 0, what `read` makes of the ports, which it asks for by name.
    pub fn read(&self, p: &Pipe, name: &str, read: impl Fn(Ports) -> Expr) -> Lanes {
        let value = |pair: usize| {
            read(&|wanted| {
                let port = self.ports.iter().find(|(name, _)| name == wanted);
                let (_, port) = port.unwrap_or_else(|| panic!("no port for {wanted}"));
                port.chunks(port.width() / self.pairs).swap_remove(pair)
            })
        };
        let values = Lanes::new(name, 0, (0..self.pairs).map(value).collect());
        p.capture(&values, &self.loads)
    }

    /// A port in stage 0.
    pub fn take(&self, p: &Pipe, name: &str) -> Lanes {
        self.read(p, name, |port| port(name))
    }

    /// The bits of a header in `lane`, in wire order.
    pub fn emit(
        &self,
        p: &Pipe,
        lane: Lane,
        header: &Header,
        derived: impl Fn(&Field) -> Expr,
    ) -> Expr {
        let mut bits = vec![zeros(1); 8 * header.bytes];
        for field in header.fields() {
            let places = header.bits(field.name);
            let value = match field.source {
                Source::Port => lane.get(&self.take(p, &header.port(field))),
                Source::Fixed(value) => lit(places.len(), value),
                Source::Derived => derived(field),
            };
            places
                .into_iter()
                .zip(value.chunks(1))
                .for_each(|(at, bit)| bits[at] = bit);
        }
        concat(bits)
    }
}

/// A header, one of its fields, and the value for each pair of segments.
pub type Derived = (&'static Header, &'static str, Lanes);

/// What a link works out for each pair of segments.
pub struct Request {
    /// In stage 0.
    pub kind: Lanes,
    pub framing: Lanes,
    pub payload_len: Lanes,
    /// In stage 1.
    pub derived: Vec<Derived>,
    /// A field that comes too late for the image, and is put in as that leaves its queue.
    pub late: Option<Derived>,
    /// No good packet has this length or these headers.
    pub impossible: Lanes,
}

/// What every link reads from the ports, in stage 0.
pub struct Decoded {
    kind: Lanes,
    pub framing: Lanes,
    payload_len: Lanes,
    extended_words: Lanes,
    pub refused: Lanes,
}

impl Decoded {
    /// `link` gives the framing's number, whether that has a BTH, and whether the core lacks it.
    pub(super) fn new(
        segments: &Segments,
        inputs: &Inputs,
        link: impl Fn(Ports) -> [Expr; 3],
    ) -> Self {
        let Segments { p, kinds, .. } = segments;
        p.m.section("The layout of each pair's packet.");
        let decoded = inputs.read(p, "decoded", |port| {
            let [framing, has_bth, is_lacking] = link(port);
            let (tail, known) = kinds.decode(p.m, &port("bth_opcode"));
            let too_long = port("payload_len").above(SHORT_LENGTH_BITS).any();
            concat([is_lacking | too_long | !known & has_bth, tail, framing])
        });
        let [refused, kind] = decoded.parts([("refused", 1), ("kind", decoded.width() - 1)]);
        let [_, framing] = kind.parts([
            ("tail", kinds.tail_bits()),
            ("framing", kind.width() - kinds.tail_bits()),
        ]);
        Self {
            payload_len: inputs.read(p, "payload_len", |port| {
                port("payload_len").resize(SHORT_LENGTH_BITS)
            }),
            extended_words: inputs.read(p, "extended_words", |port| {
                let [_, has_bth, _] = link(port);
                kinds
                    .layouts
                    .decode(p.m, "extended_row", &port("bth_opcode"))
                    .words
                    .gate(has_bth)
            }),
            kind,
            framing,
            refused,
        }
    }

    /// The whole words of the payload, the headers after the BTH and `more` bytes, which is asked for
    /// a value of the given width.
    pub fn words(
        &self,
        p: &Pipe,
        inputs: &Inputs,
        name: &str,
        more: impl Fn(Ports, usize) -> Expr,
    ) -> Lanes {
        let rest = inputs.read(p, &format!("{name}_rest"), |port| {
            let length = port("payload_len")
                .resize(SHORT_LENGTH_BITS)
                .resize(SHORT_LENGTH_BITS + 1);
            p.m.wire(
                &format!("{name}_bytes"),
                &length + more(port, length.width()),
            )
            .above(2)
        });
        p.groups(name, 0, PAIR, |lane| {
            p.m.wire(
                name,
                lane.get(&rest) + lane.get(&self.extended_words).resize(rest.width()),
            )
        })
    }

    /// The request with the link's fields and PadCnt.
    pub fn request(self, p: &Pipe, mut derived: Vec<Derived>, impossible: Lanes) -> Request {
        let Self {
            kind,
            framing,
            payload_len,
            ..
        } = self;
        let pad = p.reg_per("pad_cnt", 0, PAIR, |lane| {
            zeros(2) - lane.get(&payload_len).slice(0, 2)
        });
        derived.push((&BTH, "pad_cnt", pad));
        Request {
            kind,
            framing,
            payload_len,
            derived,
            late: None,
            impossible,
        }
    }
}

/// `image` with the `value` of a field, wherever the `framing` has it.
pub fn patched(
    kinds: &Kinds,
    image: &Expr,
    framing: &Expr,
    (header, field): (&Header, &str),
    value: &Expr,
) -> Expr {
    let mut bits = image.chunks(1);
    for (number, own) in kinds.layouts.framings.iter().enumerate() {
        let places = own.offset(header).into_iter().flat_map(|offset| {
            header
                .bits(field)
                .into_iter()
                .map(move |bit| 8 * offset + bit)
        });
        for (at, bit) in places.zip(value.chunks(1)) {
            bits[at] = framing.is(number).mux(bit, &bits[at]);
        }
    }
    concat(bits)
}

/// The headers from the packet's first byte on. What follows them is undefined.
pub(super) fn image(segments: &Segments, inputs: &Inputs, request: &Request) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    let (m, layouts) = (p.m, &kinds.layouts);
    m.section("The headers in wire order: first those after the BTH, then all.");
    p.reg_per("image", 1, PAIR, |lane| {
        let emit = |&header: &&'static Header| {
            let derived = |field: &Field| {
                let mut derived = request.derived.iter();
                let found = derived.find(|(of, name, _)| (*of, *name) == (header, field.name));
                lane.get(&found.expect("the link derives it").2)
            };
            (header, inputs.emit(p, lane, header, derived))
        };
        let emitted: Vec<_> = layouts.headers.iter().map(emit).collect();
        let run = |headers: &[&Header]| {
            let bits = |header| {
                &emitted
                    .iter()
                    .find(|(known, _)| known == header)
                    .expect("listed")
                    .1
            };
            concat(headers.iter().map(bits))
        };
        let early = p.lane(0, lane.index);
        let (tail, framing) = (
            early.get(&request.kind).slice(0, kinds.tail_bits()),
            early.get(&request.framing),
        );
        let tail = overlay(
            m,
            "tail",
            &tail,
            kinds.tails.iter().map(|tail| run(tail)).collect(),
        );
        let framed = layouts.framings.iter().map(|framing| {
            concat([
                run(&framing.headers),
                framing.bth().map_or(zeros(0), |_| tail.clone()),
            ])
        });
        overlay(m, "framed", &framing, framed.collect())
    })
}

/// `options[index]`, a cycle after `index`, and anything past that option's end.
fn overlay(m: &Module, name: &str, index: &Expr, options: Vec<Expr>) -> Expr {
    let options: Vec<Vec<Expr>> = options.iter().map(|option| option.chunks(CHUNK)).collect();
    let chunk = |at: usize| {
        let mut distinct = Vec::new();
        let users: Vec<_> = options
            .iter()
            .map(|option| Some(push_new(&mut distinct, option.get(at)?)))
            .collect();
        let uses = |which: usize| {
            let users = users
                .iter()
                .enumerate()
                .filter(|(_, uses)| **uses == Some(which));
            any(users.map(|(option, _)| index.is(option)))
        };
        let choice = Choice::new(m, &format!("{name}_from"), (0..distinct.len()).map(uses));
        m.wire(
            &format!("{name}_byte{}", at * CHUNK / 8),
            choice.pick(distinct.into_iter().cloned()),
        )
    };
    concat((0..options.iter().map(Vec::len).max().unwrap_or(0)).map(chunk))
}
