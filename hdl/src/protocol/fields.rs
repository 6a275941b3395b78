//! The header fields of one packet, as a bundle whose members follow from a core's layouts.

use super::header::{Field, Header, Source};
use super::headers::{GRH, VLANS};
use super::infiniband::has_raw_ipv6;
use super::layouts::{Layout, Layouts};
use crate::lists::push_new;
use crate::rtl::{Bundle, Expr, Label, flag, zeros};

/// A member of [`Fields`].
#[derive(Clone, PartialEq)]
pub enum Member {
    /// Whether the packet has this header, or a variant of it.
    Has(Header),
    Field(Field),
}

impl Member {
    /// Its port, without `m_` or `s_`.
    fn name(&self) -> String {
        match self {
            Self::Has(header) => format!("has_{}", header.key),
            Self::Field(field) => field.port.to_string(),
        }
    }
}

#[derive(Clone)]
struct Entry {
    member: Member,
    description: String,
    value: Expr,
}

#[derive(Clone, Default)]
pub struct Fields(Vec<Entry>);

impl Bundle for Fields {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        let entry = |entry: &Entry| Entry {
            value: step(
                &label.member(&entry.member.name(), &entry.description),
                &entry.value,
            ),
            ..entry.clone()
        };
        Self(self.0.iter().map(entry).collect())
    }
}

/// The first variant of each header, with its fields and those of the others. Each is at its widest.
fn by_key(layouts: &Layouts) -> Vec<(&Header, Vec<(&Field, usize)>)> {
    let is_first =
        |header: &&Header| header.bytes > 0 && layouts.variants(header).next() == Some(*header);
    let fields = |header| {
        let mut fields = Vec::new();
        for field in layouts
            .variants(header)
            .flat_map(|variant| variant.fields.iter())
        {
            let widths = layouts
                .variants(header)
                .filter_map(|variant| variant.own(field));
            push_new(
                &mut fields,
                (field, widths.map(Field::width).max().unwrap_or(0)),
            );
        }
        (header, fields)
    };
    layouts
        .headers
        .iter()
        .filter(is_first)
        .map(fields)
        .collect()
}

impl Fields {
    /// What a parser hands out, in port order. `value` is asked for each member, with its width.
    pub fn received(layouts: &Layouts, mut value: impl FnMut(&Member, usize) -> Expr) -> Self {
        let mut entries = Vec::new();
        let mut add = |member: Member, description: String, width| {
            entries.push(Entry {
                value: value(&member, width),
                member,
                description,
            });
        };
        for (header, fields) in by_key(layouts) {
            let has = |layout: &Layout| layouts.variants(header).any(|variant| layout.has(variant));
            if !layouts.all.iter().all(has) {
                let description = format!("The {} ports are valid", header.key.to_uppercase());
                add(Member::Has(header.clone()), description, 1);
            }
            for (field, width) in fields.into_iter().filter(|(field, _)| !field.is_fixed()) {
                add(
                    Member::Field(field.clone()),
                    field.description.to_string(),
                    width,
                );
            }
        }
        Self(entries)
    }

    /// What a builder takes, in port order, as zeros.
    pub fn to_send(layouts: &Layouts) -> Self {
        let entry = |member, description: &str, width| Entry {
            member,
            description: description.into(),
            value: zeros(width),
        };
        let fields = by_key(layouts).into_iter().flat_map(|(_, fields)| fields);
        let given = fields.filter(|(field, _)| field.source == Source::Port);
        let given = given
            .map(|(field, width)| entry(Member::Field(field.clone()), &field.description, width));
        let raw = "GRH: payload length, for raw IPv6 only; before a BTH it is derived";
        let raw = has_raw_ipv6(layouts)
            .then(|| entry(Member::Field(GRH.pay_len.clone()), raw, GRH.pay_len.width()));
        let tags = VLANS
            .iter()
            .zip(["Send the outer VLAN tag", "Send the inner VLAN tag too"]);
        let tags = tags.filter(|(tag, _)| layouts.has(tag));
        let tags =
            tags.map(|(tag, description)| entry(Member::Has(Header::clone(tag)), description, 1));
        Self(given.chain(raw).chain(tags).collect())
    }

    /// The fields of these headers alone.
    pub fn of(mut self, headers: &[&Header]) -> Self {
        self.0.retain(|entry| match &entry.member {
            Member::Field(field) => headers.iter().any(|header| header.own(field).is_some()),
            Member::Has(_) => false,
        });
        self
    }

    fn entry(&self, member: &Member) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.member == *member)
    }

    /// A field that some cores lack.
    pub fn find(&self, field: &Field) -> Option<Expr> {
        Some(self.entry(&Member::Field(field.clone()))?.value.clone())
    }

    pub fn get(&self, field: &Field) -> Expr {
        self.find(field)
            .unwrap_or_else(|| panic!("the core has no {}", field.port))
    }

    /// As [`Fields::find`], with zeros where it is lacking.
    pub fn or_zeros(&self, field: &Field) -> Expr {
        self.find(field).unwrap_or_else(|| zeros(field.width()))
    }

    /// Whether the packet has `header`. One that all packets have or all lack has no flag.
    pub fn has(&self, header: &Header) -> Expr {
        let is_known = || flag(header.fields.iter().any(|field| self.find(field).is_some()));
        self.entry(&Member::Has(header.clone()))
            .map_or_else(is_known, |entry| entry.value.clone())
    }

    /// Among a builder's inputs, the flag of each VLAN tag that it can send.
    pub fn tags(&self) -> Vec<Expr> {
        let flags = VLANS
            .iter()
            .filter_map(|tag| self.entry(&Member::Has(Header::clone(tag))));
        flags.map(|entry| entry.value.clone()).collect()
    }

    pub fn members(&self) -> impl Iterator<Item = (&Member, &Expr)> {
        self.0.iter().map(|entry| (&entry.member, &entry.value))
    }

    /// The same members, with other values.
    pub fn map(&self, mut value: impl FnMut(&Member, &Expr) -> Expr) -> Self {
        let entry = |entry: &Entry| Entry {
            value: value(&entry.member, &entry.value),
            ..entry.clone()
        };
        Self(self.0.iter().map(entry).collect())
    }

    fn add(mut self, member: Member, width: usize, value: Expr) -> Self {
        let (name, given) = (member.name(), value.width());
        assert!(self.entry(&member).is_none(), "{name} is given twice");
        assert!(
            given == width,
            "{name} has {width} bits, and is given {given}"
        );
        self.0.push(Entry {
            member,
            description: String::new(),
            value,
        });
        self
    }

    /// These and one more field, for a builder.
    pub fn with(self, field: &Field, value: impl Into<Expr>) -> Self {
        self.add(Member::Field(field.clone()), field.width(), value.into())
    }

    /// These and the flag of a VLAN tag.
    pub fn with_flag(self, header: &Header, value: impl Into<Expr>) -> Self {
        self.add(Member::Has(header.clone()), 1, value.into())
    }

    /// These, and zeros in `fields`.
    pub fn with_zeros(self, fields: &[&Field]) -> Self {
        fields
            .iter()
            .fold(self, |all, field| all.with(field, zeros(field.width())))
    }

    /// These, and zeros in all the fields of headers that are never sent.
    pub fn without(self, headers: &[&Header]) -> Self {
        let fields = headers.iter().flat_map(|header| header.fields.iter());
        self.with_zeros(&fields.collect::<Vec<_>>())
    }

    /// These and those of `other`.
    pub fn and(self, other: Self) -> Self {
        other.0.into_iter().fold(self, |all, entry| {
            all.add(entry.member, entry.value.width(), entry.value)
        })
    }

    /// The value for each of a builder's `inputs`. A field of a header that it lacks is dropped.
    pub fn fitted_to(&self, inputs: &Self) -> Self {
        inputs.map(|member, _| {
            let given = self.entry(member);
            given
                .unwrap_or_else(|| panic!("nothing is connected to s_{}", member.name()))
                .value
                .clone()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::protocol::headers::{BTH, RETH};

    #[test]
    #[should_panic(expected = "nothing is connected to s_reth_r_key")]
    fn a_builder_input_that_is_left_out_is_refused() {
        let inputs = Fields::to_send(&Config::default().layouts());
        let mut given = inputs.clone();
        given
            .0
            .retain(|entry| entry.member != Member::Field(RETH.r_key.clone()));
        given.fitted_to(&inputs);
    }

    #[test]
    #[should_panic(expected = "bth_psn has 24 bits, and is given 16")]
    fn a_field_is_never_resized() {
        Fields::default().with(&BTH.psn, zeros(16));
    }
}
