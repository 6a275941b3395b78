//! Every sequence of headers that a core can meet, and the logic that tells them apart.

pub use super::framings::Framing;
use super::framings::framings;
use super::headers::{
    BTH, BTH_9B, BTH_16B, Field, GRH, Header, LRH_9B, OPA_16B, OPA_ETHR, OPA_FM, RWH,
};
use super::limits::{IB_MAX_WORDS, OPA_MAX_PAYLOAD};
use super::opcodes::extended_headers;
use crate::rtl::{Expr, Module, all, any, bits_for, concat, lit, one_hot, zeros};
use crate::{Config, Link};

/// The headers of one kind of packet, in wire order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(pub Vec<&'static Header>);

pub fn bytes_of(headers: &[&Header]) -> usize {
    headers.iter().map(|header| header.bytes).sum()
}

pub(super) fn offset_in(headers: &[&Header], header: &Header) -> Option<usize> {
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
                .map(|(header, flag)| {
                    (
                        *header,
                        if flag.is_constant() {
                            flag.clone()
                        } else {
                            step(header.name, flag)
                        },
                    )
                })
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
    /// No good packet has a longer payload.
    pub max_payload: usize,
    extended: Vec<Option<Vec<&'static Header>>>,
}

impl Layouts {
    pub fn new(config: &Config) -> Self {
        let framings = framings(config);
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
        let max_payload = if config.link == Link::Opa {
            OPA_MAX_PAYLOAD
        } else {
            4 * IB_MAX_WORDS
        };
        Self {
            framings,
            all,
            headers,
            max_payload,
            extended,
        }
    }

    pub fn framing(&self, name: &str) -> Option<&Framing> {
        self.framings.iter().find(|framing| framing.name == name)
    }

    pub fn framing_of(&self, layout: &Layout) -> &Framing {
        let matching = self
            .framings
            .iter()
            .filter(|framing| layout.0.starts_with(&framing.headers));
        matching
            .max_by_key(|framing| framing.headers.len())
            .expect("layouts are made from framings")
    }

    /// Whether the header comes after the BTH.
    pub fn is_extended(&self, header: &Header) -> bool {
        self.framings
            .iter()
            .all(|framing| !framing.headers.contains(&header))
    }

    /// Whether some packet has both headers.
    pub fn meet(&self, one: &Header, other: &Header) -> bool {
        self.all
            .iter()
            .any(|layout| layout.has(one) && layout.has(other))
    }

    /// The headers, gathered by the key that their ports share.
    pub fn by_key(&self) -> Vec<Vec<&'static Header>> {
        let mut groups = Vec::new();
        for header in &self.headers {
            push_new(
                &mut groups,
                self.headers
                    .iter()
                    .copied()
                    .filter(|other| other.key == header.key)
                    .collect(),
            );
        }
        groups
    }

    /// The length of every layout, modulo 4.
    pub fn phase(&self) -> usize {
        self.all[0].bytes() % 4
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

    /// The flags of the outer headers, from an LRH's LNH. A bit that would choose a framing which
    /// the core lacks is ignored, so that the flags always describe one of its layouts.
    pub fn by_lnh(&self, lnh: &Expr) -> Presence {
        let bit = |index: usize, framing: &str, default: usize| match self.framing(framing) {
            Some(_) => lnh.bit(index),
            None => lit(1, default),
        };
        let (global, transport) = (bit(0, "global", 0), bit(1, "raw", 1));
        self.flags([
            (&RWH, !&transport & !&global),
            (&GRH, global),
            (&BTH, transport),
        ])
    }

    /// The flags of the outer headers, given those of the ones that some packets lack.
    pub fn flags(&self, given: impl IntoIterator<Item = (&'static Header, Expr)>) -> Presence {
        let given = Presence(given.into_iter().collect());
        let is_in_all = |header| self.all.iter().all(|layout| layout.has(header));
        let outer = self
            .headers
            .iter()
            .filter(|header| !self.is_extended(header));
        Presence(
            outer
                .map(|&header| {
                    (
                        header,
                        if is_in_all(header) {
                            lit(1, 1)
                        } else {
                            given.of(header)
                        },
                    )
                })
                .collect(),
        )
    }

    /// The flags of the outer headers on Omni-Path. Like [`Self::by_lnh`], it reads only the bits that
    /// tell its framings apart.
    pub fn by_format(&self, is_16b: &Expr, lnh: &Expr, l4: &Expr) -> Presence {
        let is_ethr = is_16b & l4.bit(4);
        let has_bth = is_16b & !l4.bit(4) & l4.slice(0, 2).any();
        self.flags([
            (&LRH_9B, !is_16b),
            (&BTH_9B, !is_16b),
            (&OPA_16B, is_16b.clone()),
            (&GRH, is_16b.mux(&has_bth & l4.bit(1), lnh.bit(0))),
            (&OPA_FM, is_16b & !&is_ethr & !&has_bth),
            (&OPA_ETHR, is_ethr),
            (&BTH_16B, has_bth),
        ])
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

    /// As [`Self::when`], for a property of the framing alone.
    pub fn when_framed(&self, has: &Presence, wanted: impl Fn(&Framing) -> Option<bool>) -> Expr {
        let bare = |layout: &Layout| self.framing_of(layout).headers == layout.0;
        self.when(has, |layout| {
            wanted(self.framing_of(layout)).filter(|_| bare(layout))
        })
    }

    /// A constant that depends on the framing.
    pub fn constant(
        &self,
        has: &Presence,
        width: usize,
        value: impl Fn(&Framing) -> usize,
    ) -> Expr {
        concat(
            (0..width)
                .map(|bit| self.when_framed(has, |framing| Some(value(framing) >> bit & 1 == 1))),
        )
    }

    /// A value that depends on the framing, and is free where that gives `None`.
    pub fn choose(&self, has: &Presence, value: impl Fn(&Framing) -> Option<Expr>) -> Option<Expr> {
        let values: Vec<_> = self
            .framings
            .iter()
            .map(|framing| (framing, value(framing)))
            .collect();
        let mut options = Vec::new();
        for option in values.iter().filter_map(|(_, value)| value.as_ref()) {
            push_new(&mut options, option);
        }
        let case = |option: &&Expr| {
            let own = |framing: &Framing| {
                values
                    .iter()
                    .find(|(known, _)| *known == framing)?
                    .1
                    .as_ref()
            };
            (
                self.when_framed(has, |framing| own(framing).map(|own| own == *option)),
                (*option).clone(),
            )
        };
        Some(one_hot(options.first()?.width(), options.iter().map(case)))
    }
}

/// The ports of headers that share a key: each field once, with its greatest width.
pub fn port_fields(variants: &[&'static Header]) -> Vec<(&'static Header, &'static Field, usize)> {
    let mut ports: Vec<(&Header, &Field, usize)> = Vec::new();
    for (header, field) in variants
        .iter()
        .flat_map(|&header| header.fields().map(move |field| (header, field)))
    {
        let width = variants
            .iter()
            .map(|variant| variant.bits(field.name).len())
            .max()
            .unwrap_or(0);
        if ports.iter().all(|(_, known, _)| known.name != field.name) {
            ports.push((header, field, width));
        }
    }
    ports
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
