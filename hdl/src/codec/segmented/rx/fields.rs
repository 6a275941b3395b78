//! The header ports, and what the queue holds for them.

use super::gather::Gatherer;
use super::parts::{FIELDS, SUMMARY};
use super::payload::{Extent, Payload};
use super::segments::Segments;
use crate::codec::ports::{LENGTH_BITS, Parsed, when};
use crate::codec::segmented::bus::PER_PAIR;
use crate::codec::segmented::lanes::{Lanes, Pipe};
use crate::codec::segmented::sizes::PAIR;
use crate::codec::slots::{SLOT, Slot, locate, slots_by};
use crate::protocol::fields::{Fields, Member};
use crate::protocol::header::Field;
use crate::protocol::layouts::{Layout, Layouts};
use crate::rtl::{Bundle, Expr, Label, Module, concat, zeros};

/// What is valid with a start mark, on its way into the queue.
pub struct Headers<'a> {
    layouts: &'a Layouts,
    slots: Vec<Slot>,
    /// The bytes of each slot.
    pub stores: Vec<Lanes>,

    ports: Vec<(Label, Value)>,
}

enum Value {
    Summary(Lanes),
    Field(Field),
}

pub fn capture<'a>(segments: &Segments<'a>, extent: &Extent, payload: &Payload) -> Headers<'a> {
    let Segments { p, kinds, .. } = *segments;
    let (m, layouts) = (p.m, &kinds.layouts);
    let scope = m.enter(FIELDS);
    let gatherer = Gatherer::new(segments, extent, payload);
    let slots = slots_by(layouts, |taps| gatherer.cost(taps));
    let store = |slot: &Slot| {
        let taps: Vec<_> = layouts
            .all
            .iter()
            .map(|layout| slot.tap(layouts, layout))
            .collect();
        let purpose = "The bytes of this header, and of others that never meet it and so share its multiplexers.";
        let scope = m.nest(&slot.members[0].0.name, purpose);
        scope.latency(1);
        let lanes = gatherer.gather(&slot.name(), &taps);
        Lanes::new(
            "header",
            lanes.stage,
            lanes
                .values
                .iter()
                .map(|bytes| slot.in_use(bytes))
                .collect(),
        )
    };
    let stores: Vec<Lanes> = slots.iter().map(store).collect();
    scope.timing(&format!(
        "{} cycles from the payload's marks",
        stores[0].stage - payload.begins.stage
    ));

    let scope = m.enter(SUMMARY);
    let length = payload.at_start(p, "pair_len", PAIR, &extent.length);
    let kind = payload.at_start(p, "pair_kind", PAIR, &extent.kind);
    let length = p.reg_per("out_len", length.stage, PAIR, |lane| {
        lane.get(&length).resize(LENGTH_BITS)
    });
    scope.timing(&format!(
        "{} cycles from the payload's marks",
        length.stage - payload.begins.stage
    ));
    let fields = Fields::received(layouts, |_, width| zeros(width));
    let values = fields.members().map(|(member, _)| match member {
        Member::Field(field) => Value::Field(field.clone()),
        Member::Has(header) => {
            Value::Summary(
                p.reg_per(&format!("has_{}", header.key), kind.stage, PAIR, |lane| {
                    let has = |layout: &Layout| {
                        layouts.variants(header).any(|variant| layout.has(variant))
                    };
                    kinds.number(m, "has_row", &lane.get(&kind), |layout| has(layout).into())
                }),
            )
        }
    });
    let values: Vec<Value> = [Value::Summary(length)].into_iter().chain(values).collect();
    let shape = Parsed {
        payload_len: zeros(LENGTH_BITS),
        format: None,
        lrh_sc4: None,
        sideband: None,
        fields,
    };
    let labels = shape.signals().into_iter().map(|(label, _)| label);
    Headers {
        layouts,
        slots,
        stores,
        ports: labels.zip(values).collect(),
    }
}

fn port(m: &Module, label: &Label, width: usize) -> Expr {
    m.later_output(
        &format!("m_{}", label.name),
        width,
        &when(PER_PAIR, &label.description),
    )
}

impl Headers<'_> {
    /// Declares the ports that are not fields, and gives each with what is to be queued for it.
    pub fn declare(&self, m: &Module) -> Vec<(Expr, Lanes)> {
        let summary = self.ports.iter().filter_map(|(label, value)| match value {
            Value::Summary(lanes) => Some((port(m, label, lanes.joined().width()), lanes.clone())),
            Value::Field(_) => None,
        });
        summary.collect()
    }

    /// Declares the field ports. `queued` is [`Headers::stores`] as it leaves the queue.
    pub fn outputs(&self, p: &Pipe, queued: &[Expr]) {
        p.m.section("The header ports.");
        let pairs = p.lanes / PAIR;
        for (label, value) in &self.ports {
            let Value::Field(field) = value else { continue };
            let header = self
                .layouts
                .headers
                .iter()
                .find(|header| header.own(field).is_some())
                .expect("listed");
            let bit = |pair: usize, bit: usize| {
                let (slot, bit) = locate(&self.slots, header, bit);
                let group = pair * self.stores[slot].values.len() / pairs;
                queued[slot].bit(8 * SLOT * group + bit)
            };
            let value = concat(
                (0..pairs).flat_map(|pair| field.bits.iter().map(move |&place| bit(pair, place))),
            );
            p.m.assign(&port(p.m, label, value.width()), value);
        }
    }
}
