//! The header ports, and the headers of each packet as they go on the wire.

use super::Segments;
use crate::netlist::{Expr, Module, any, concat, lit, zeros};
use crate::parts::LENGTH_BITS;
use crate::segmented::PAIR;
use crate::segmented::bus::per_pair;
use crate::segmented::choice::Choice;
use crate::segmented::lanes::{Lane, Lanes, Pipe};
use crate::tables::headers::{Field, Header, Source};
use crate::tables::layouts::{Layouts, port_fields, push_new};

/// Bits that are multiplexed together. Every header's offset is a multiple.
const CHUNK: usize = 16;

/// The ports with one value for each pair of segments, by name without `s_`.
pub struct Inputs {
    pairs: usize,
    ports: Vec<(String, Expr)>,
}

impl Inputs {
    pub fn declare(m: &Module, layouts: &Layouts, lanes: usize) -> Self {
        let mut inputs = Self {
            pairs: lanes / PAIR,
            ports: Vec::new(),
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
    pub fn read(
        &self,
        p: &Pipe,
        name: &str,
        read: impl Fn(&dyn Fn(&str) -> Expr) -> Expr,
    ) -> Lanes {
        let value = |pair: usize| {
            read(&|wanted| {
                let port = self.ports.iter().find(|(name, _)| name == wanted);
                let (_, port) = port.unwrap_or_else(|| panic!("no port for {wanted}"));
                port.chunks(port.width() / self.pairs).swap_remove(pair)
            })
        };
        let values = Lanes::new(name, 0, (0..self.pairs).map(value).collect());
        Lanes::new(name, 0, p.register(&values).values)
    }

    /// A port in stage 0.
    pub fn take(&self, p: &Pipe, name: &str) -> Lanes {
        self.read(p, name, |port| port(name))
    }
}

/// What a link works out for each pair of segments.
pub struct Request {
    /// In stage 0.
    pub kind: Lanes,
    pub framing: Lanes,
    pub payload_len: Lanes,
    /// Header, field and value, in stage 1.
    pub derived: Vec<(&'static Header, &'static str, Lanes)>,
    /// No good packet has this length or these headers.
    pub impossible: Lanes,
}

/// The headers from the packet's first byte on. What follows them is undefined.
pub(super) fn image(segments: &Segments, inputs: &Inputs, request: &Request) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    let (m, layouts) = (p.m, &kinds.layouts);
    m.section("The headers in wire order: first those after the BTH, then all.");
    let field = |lane: Lane, header: &Header, field: &Field| match field.source {
        Source::Port => lane.get(&inputs.take(p, &header.port(field))),
        Source::Fixed(value) => lit(header.bits(field.name).len(), value),
        Source::Derived => {
            let mut derived = request.derived.iter();
            let found = derived.find(|(of, name, _)| (*of, *name) == (header, field.name));
            lane.get(&found.expect("the link derives it").2)
        }
    };
    p.reg_per("image", 1, PAIR, |lane| {
        let emit = |header: &&'static Header| {
            let mut bits = vec![zeros(1); 8 * header.bytes];
            for row in header.fields() {
                let value = field(lane, header, row).chunks(1);
                header
                    .bits(row.name)
                    .into_iter()
                    .zip(value)
                    .for_each(|(at, bit)| bits[at] = bit);
            }
            (*header, concat(bits))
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
