//! Every sequence of headers that a core can meet, and the logic that tells them apart.

use super::headers::{BTH, GRH, Header, LRH, RWH};
use super::opcodes::extended_headers;
use crate::netlist::{Expr, Module, all, any, bits_for, concat, lit, zeros};
use crate::{Config, Transport};

/// One way in which a link wraps its packets.
#[derive(Debug, PartialEq, Eq)]
pub struct Framing {
    pub name: &'static str,
    /// Through the BTH, if there is one.
    pub headers: Vec<&'static Header>,
    /// The bits that the ICRC counts as ones, as indices into the packet.
    pub variant: Vec<usize>,
}

/// The headers of one kind of packet, in wire order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(pub Vec<&'static Header>);

pub fn bytes_of(headers: &[&Header]) -> usize {
    headers.iter().map(|header| header.bytes).sum()
}

fn offset_in(headers: &[&Header], header: &Header) -> Option<usize> {
    Some(bytes_of(
        &headers[..headers.iter().position(|known| *known == header)?],
    ))
}

impl Layout {
    pub fn bytes(&self) -> usize {
        bytes_of(&self.0)
    }

    pub fn offset(&self, header: &Header) -> Option<usize> {
        offset_in(&self.0, header)
    }

    pub fn has(&self, header: &Header) -> bool {
        self.0.contains(&header)
    }
}

impl Framing {
    /// `variant` lists fields by name, or with `None` a header's every bit.
    fn new(
        name: &'static str,
        headers: &[&'static Header],
        variant: &[(&Header, Option<&str>)],
    ) -> Self {
        let mut framing = Self {
            name,
            headers: headers.to_vec(),
            variant: Vec::new(),
        };
        for &(header, field) in variant {
            let bits = field.map_or_else(
                || (0..8 * header.bytes).collect(),
                |field| header.bits(field),
            );
            let start = 8 * framing.offset(header).expect("a header of this framing");
            framing.variant.extend(bits.iter().map(|bit| start + bit));
        }
        // Switches may change all of the byte that holds FECN and BECN.
        let marks = framing.bth().map(|(offset, _)| 8 * (offset + 4));
        framing
            .variant
            .extend(marks.into_iter().flat_map(|bit| bit..bit + 8));
        framing
    }

    pub fn bytes(&self) -> usize {
        bytes_of(&self.headers)
    }

    pub fn offset(&self, header: &Header) -> Option<usize> {
        offset_in(&self.headers, header)
    }

    /// The BTH and its offset.
    pub fn bth(&self) -> Option<(usize, &'static Header)> {
        let last = *self.headers.last().filter(|header| header.key == BTH.key)?;
        Some((self.bytes() - last.bytes, last))
    }
}

fn infiniband(config: &Config) -> Vec<Framing> {
    let raw = config.has(Transport::Raw);
    let routed = [
        (&LRH, None),
        (&GRH, Some("tclass")),
        (&GRH, Some("flow_label")),
        (&GRH, Some("hop_lmt")),
    ];
    let framings = [
        (raw, Framing::new("raw", &[&LRH, &RWH], &[])),
        (
            raw && config.grh,
            Framing::new("raw_ipv6", &[&LRH, &GRH], &[]),
        ),
        (
            true,
            Framing::new("local", &[&LRH, &BTH], &[(&LRH, Some("vl"))]),
        ),
        (
            config.grh,
            Framing::new("global", &[&LRH, &GRH, &BTH], &routed),
        ),
    ];
    framings
        .into_iter()
        .filter_map(|(included, framing)| included.then_some(framing))
        .collect()
}

/// For each header, whether the packet at hand has it.
#[derive(Clone, Default)]
pub struct Presence(Vec<(&'static Header, Expr)>);

impl Presence {
    pub fn of(&self, header: &Header) -> Expr {
        any(self
            .0
            .iter()
            .filter(|(known, _)| *known == header)
            .map(|(_, flag)| flag))
    }

    /// The same flags after `step`, which is given each header's name.
    pub fn map(&self, step: impl Fn(&str, &Expr) -> Expr) -> Self {
        Self(
            self.0
                .iter()
                .map(|(header, flag)| (*header, step(header.name, flag)))
                .collect(),
        )
    }

    pub fn with(&self, other: &Self) -> Self {
        Self([self.0.as_slice(), &other.0].concat())
    }
}

/// What an opcode says about the headers after the BTH.
pub struct Opcode {
    pub known: Expr,
    /// Their length in 4-byte words.
    pub words: Expr,
    pub has: Presence,
}

/// The packets of one core.
pub struct Layouts {
    pub framings: Vec<Framing>,
    /// With a bare BTH among them, which is how an unknown opcode is read.
    pub all: Vec<Layout>,
    /// Each header of any layout, in port order.
    pub headers: Vec<&'static Header>,
    extended: Vec<Option<Vec<&'static Header>>>,
}

impl Layouts {
    pub fn new(config: &Config) -> Self {
        let framings = infiniband(config);
        let extended: Vec<_> = (0..=u8::MAX)
            .map(|opcode| extended_headers(config, opcode))
            .collect();
        let mut all = Vec::new();
        for framing in &framings {
            let tails = extended
                .iter()
                .flatten()
                .filter(|_| framing.bth().is_some());
            for tail in [&Vec::new()].into_iter().chain(tails) {
                push_new(
                    &mut all,
                    Layout([framing.headers.as_slice(), tail].concat()),
                );
            }
        }
        let mut headers = Vec::new();
        for header in framings
            .iter()
            .map(|framing| &framing.headers)
            .chain(extended.iter().flatten())
            .flatten()
        {
            push_new(&mut headers, *header);
        }
        Self {
            framings,
            all,
            headers,
            extended,
        }
    }

    pub fn framing(&self, name: &str) -> Option<&Framing> {
        self.framings.iter().find(|framing| framing.name == name)
    }

    /// The longest run of headers, in bytes.
    pub fn longest(&self) -> usize {
        self.all.iter().map(Layout::bytes).max().unwrap_or(0)
    }

    /// The flags of the framings' headers, from one flag for each framing.
    pub fn outer(&self, is: impl Fn(&Framing) -> Expr) -> Presence {
        let flag = |header: &&'static Header| {
            let users: Vec<_> = self
                .framings
                .iter()
                .filter(|framing| framing.headers.contains(header))
                .collect();
            let is_in_all = users.len() == self.framings.len();
            let flag = if is_in_all {
                lit(1, 1)
            } else {
                any(users.iter().map(|framing| is(framing)))
            };
            (!users.is_empty()).then_some((*header, flag))
        };
        Presence(self.headers.iter().filter_map(flag).collect())
    }

    /// The opcode table, as combinational logic.
    pub fn decode(&self, m: &Module, name: &str, opcode: &Expr) -> Opcode {
        let tails = || self.extended.iter().flatten();
        let headers: Vec<_> = self
            .headers
            .iter()
            .filter(|header| tails().any(|tail| tail.contains(header)))
            .collect();
        let word_bits = bits_for(tails().map(|tail| bytes_of(tail) / 4).max().unwrap_or(0));
        let row = m.table(name, opcode, word_bits + 1 + headers.len(), |opcode| {
            let tail = self.extended[opcode].as_ref()?;
            let flags = Expr::from_bits(headers.iter().map(|header| tail.contains(header)));
            Some(concat([
                lit(word_bits, bytes_of(tail) / 4),
                lit(1, 1),
                flags,
            ]))
        });
        let flags = headers
            .iter()
            .enumerate()
            .map(|(i, header)| (**header, row.bit(word_bits + 1 + i)));
        Opcode {
            words: row.slice(0, word_bits),
            known: row.bit(word_bits),
            has: Presence(flags.collect()),
        }
    }

    /// Small logic that is true for each layout where `wanted` gives `Some(true)` and false where
    /// it gives `Some(false)`. The rest are free to be either.
    pub fn when(&self, has: &Presence, wanted: impl Fn(&Layout) -> Option<bool>) -> Expr {
        let having = |value| {
            self.all
                .iter()
                .filter(|layout| wanted(layout) == Some(value))
                .collect::<Vec<_>>()
        };
        let (mut uncovered, refused) = (having(true), having(false));
        let mut sum = zeros(1);
        while let Some(&seed) = uncovered.first() {
            // Add the header flags that shut out most refused layouts and fewest wanted ones.
            let (mut covered, mut intruders) = (uncovered.clone(), refused.clone());
            let mut product = Vec::new();
            while !intruders.is_empty() {
                let agrees =
                    |layout: &Layout, header: &Header| layout.has(header) == seed.has(header);
                let count = |set: &[&Layout], header| {
                    set.iter().filter(|layout| agrees(layout, header)).count()
                };
                let useful = self
                    .headers
                    .iter()
                    .filter(|header| count(&intruders, header) < intruders.len());
                let header = *useful
                    .max_by_key(|header| {
                        count(&covered, header) * (intruders.len() - count(&intruders, header))
                    })
                    .expect("layouts differ in their headers");
                covered.retain(|layout| agrees(layout, header));
                intruders.retain(|layout| agrees(layout, header));
                product.push(if seed.has(header) {
                    has.of(header)
                } else {
                    !has.of(header)
                });
            }
            uncovered.retain(|layout| !covered.contains(layout));
            sum = sum | all(product);
        }
        sum
    }
}

/// Appends `item` unless it is there, and returns its index.
pub fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}
