//! Every sequence of headers that a core can meet, and the logic that tells them apart.

use super::framings::{Dialect, Framing, bytes_of, offset_in};
use super::header::Header;
use super::keywords::Link;
use super::limits::{IB_MAX_WORDS, OPA_MAX_PAYLOAD};
use super::opcodes::{Opcode, Opcodes};
use crate::lists::push_new;
use crate::rtl::{Expr, all, any, concat, one_hot, ones, zeros};

/// The headers of one kind of packet, in wire order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(pub Vec<Header>);

impl Layout {
    pub fn bytes(&self) -> usize {
        bytes_of(&self.0)
    }

    pub fn offset(&self, header: &Header) -> Option<usize> {
        offset_in(&self.0, header)
    }

    pub fn has(&self, header: &Header) -> bool {
        self.0.contains(header)
    }
}

/// For each header, whether the packet at hand has it.
#[derive(Clone, Default)]
pub struct Presence(Vec<(Header, Expr)>);

impl<'a> FromIterator<(&'a Header, Expr)> for Presence {
    fn from_iter<I: IntoIterator<Item = (&'a Header, Expr)>>(flags: I) -> Self {
        Self(
            flags
                .into_iter()
                .map(|(header, flag)| (header.clone(), flag))
                .collect(),
        )
    }
}

impl Presence {
    pub fn of(&self, header: &Header) -> Expr {
        let flags = self.0.iter().filter(|(known, _)| known == header);
        any(flags.map(|(_, flag)| flag))
    }

    /// The same flags after `step`, which is given each header's name.
    pub fn map(&self, step: impl Fn(&str, &Expr) -> Expr) -> Self {
        let flags = self
            .0
            .iter()
            .map(|(header, flag)| match flag.is_constant() {
                true => (header, flag.clone()),
                false => (header, step(&header.name, flag)),
            });
        flags.collect()
    }

    pub fn with(&self, other: &Self) -> Self {
        Self([self.0.as_slice(), &other.0].concat())
    }
}

/// The packets of one core.
pub struct Layouts {
    pub dialect: Dialect,
    pub framings: Vec<Framing>,
    pub opcodes: Opcodes,
    /// With a bare BTH among them, which is how an unknown opcode is read.
    pub all: Vec<Layout>,
    /// Each header of any layout, in port order.
    pub headers: Vec<Header>,
    /// No good packet has a longer payload.
    pub max_payload: usize,
    /// For each layout, whether it has each header.
    rows: Vec<Vec<bool>>,
}

impl Layouts {
    pub fn new(dialect: Dialect, opcodes: Opcodes) -> Self {
        let framings = dialect.framings();
        let tails = || opcodes.iter().flat_map(Opcode::tails);
        let (mut all, mut headers) = (Vec::new(), Vec::new());
        for framing in &framings {
            let tails = tails().filter(|_| framing.bth().is_some());
            for tail in [&[][..]].into_iter().chain(tails) {
                push_new(
                    &mut all,
                    Layout([framing.headers.as_slice(), tail].concat()),
                );
            }
        }
        for header in framings
            .iter()
            .map(|framing| framing.headers.as_slice())
            .chain(tails())
            .flatten()
        {
            push_new(&mut headers, header.clone());
        }
        let max_payload = if dialect.link == Link::Opa {
            OPA_MAX_PAYLOAD
        } else {
            4 * IB_MAX_WORDS
        };
        let rows = all
            .iter()
            .map(|layout| headers.iter().map(|header| layout.has(header)).collect())
            .collect();
        Self {
            dialect,
            framings,
            opcodes,
            all,
            headers,
            max_payload,
            rows,
        }
    }

    /// Whether any packet has the header.
    pub fn has(&self, header: &Header) -> bool {
        self.headers.contains(header)
    }

    /// Whether any packet has a user's or a vendor's header or opcode.
    pub fn are_described(&self) -> bool {
        self.headers.iter().any(|header| header.is_described)
            || self.opcodes.iter().any(Opcode::is_described)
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
        self.framings.iter().all(|framing| !framing.has(header))
    }

    /// Whether some packet has both headers.
    pub fn meet(&self, one: &Header, other: &Header) -> bool {
        self.all
            .iter()
            .any(|layout| layout.has(one) && layout.has(other))
    }

    /// The headers whose ports have the same key as this one's.
    pub fn variants<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a Header> {
        self.headers.iter().filter(|other| other.key == header.key)
    }

    /// The length of every layout, modulo 4.
    pub fn phase(&self) -> usize {
        self.all[0].bytes() % 4
    }

    /// The longest run of headers, in bytes.
    pub fn longest(&self) -> usize {
        self.all.iter().map(Layout::bytes).max().unwrap_or(0)
    }

    /// The flags of the outer headers, from one flag for each framing.
    pub fn outer(&self, is: impl Fn(&Framing) -> Expr) -> Presence {
        let users = |header| {
            self.framings
                .iter()
                .filter(move |framing| framing.has(header))
        };
        let flags = self
            .headers
            .iter()
            .map(|header| (header, any(users(header).map(&is))));
        self.flags(&flags.collect::<Vec<_>>())
    }

    /// The flags of the outer headers, given those of the ones that some packets lack.
    pub fn flags(&self, given: &[(&Header, Expr)]) -> Presence {
        let given: Presence = given.iter().cloned().collect();
        let is_in_all = |header| self.framings.iter().all(|framing| framing.has(header));
        let outer = self
            .headers
            .iter()
            .filter(|header| !self.is_extended(header));
        let flag = |header| {
            (
                header,
                if is_in_all(header) {
                    ones(1)
                } else {
                    given.of(header)
                },
            )
        };
        outer.map(flag).collect()
    }

    /// Whether a packet with these outer headers has a BTH.
    pub fn has_bth(&self, has: &Presence) -> Expr {
        self.when_framed(has, |framing| Some(framing.bth().is_some()))
    }

    /// Small logic that is true for each layout where `wanted` gives `Some(true)` and false where
    /// it gives `Some(false)`. The rest are free to be either.
    pub fn when(&self, has: &Presence, wanted: impl Fn(&Layout) -> Option<bool>) -> Expr {
        let wishes: Vec<Option<bool>> = self.all.iter().map(wanted).collect();
        let having = |value| {
            let rows = self
                .rows
                .iter()
                .zip(&wishes)
                .filter(|(_, wish)| **wish == Some(value));
            rows.map(|(row, _)| row.as_slice()).collect::<Vec<_>>()
        };
        let (mut uncovered, refused) = (having(true), having(false));
        let mut sum = zeros(1);
        while let Some(&seed) = uncovered.first() {
            // Add the header flags that shut out most refused layouts and fewest wanted ones.
            let (mut covered, mut intruders) = (uncovered.clone(), refused.clone());
            let mut product = Vec::new();
            while !intruders.is_empty() {
                let count = |set: &[&[bool]], header: usize| {
                    set.iter().filter(|row| row[header] == seed[header]).count()
                };
                let shut_out = (0..seed.len())
                    .map(|header| (header, intruders.len() - count(&intruders, header)));
                let (header, _) = shut_out
                    .filter(|&(_, gone)| gone > 0)
                    .max_by_key(|&(header, gone)| count(&covered, header) * gone)
                    .expect("layouts differ in their headers");
                covered.retain(|row| row[header] == seed[header]);
                intruders.retain(|row| row[header] == seed[header]);
                let is_there = has.of(&self.headers[header]);
                product.push(if seed[header] { is_there } else { !is_there });
            }
            uncovered.retain(|row| !covered.contains(row));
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
