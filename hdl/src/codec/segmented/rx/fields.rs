//! The header ports, and what the queue holds for them.

use super::Segments;
use super::gather::Gatherer;
use super::payload::{Extent, Payload};
use crate::codec::LENGTH_BITS;
use crate::codec::segmented::PAIR;
use crate::codec::segmented::bus::per_pair;
use crate::codec::segmented::lanes::{Lanes, Pipe};
use crate::codec::slots::{SLOT, Slot, slots_by};
use crate::protocol::headers::{Header, Source};
use crate::protocol::layouts::{Layout, Layouts, port_fields};
use crate::rtl::{Expr, concat, zeros};

/// What is valid with a start mark, on its way into the queue.
pub struct Headers {
    slots: Vec<Slot>,
    /// The bytes of each slot.
    pub stores: Vec<Lanes>,
    /// Name, description and value of the ports that are not fields.
    pub summary: Vec<(String, String, Lanes)>,
}

pub(super) fn capture(segments: &Segments, extent: &Extent, payload: &Payload) -> Headers {
    let Segments { p, kinds, .. } = segments;
    let (m, layouts) = (p.m, &kinds.layouts);
    m.section("Header fields. Headers that never meet share their multiplexers and their place in the queue.");

    let gatherer = Gatherer::new(segments, extent, payload);
    let slots = slots_by(layouts, |taps| gatherer.cost(taps));
    let store = |slot: &Slot| {
        let taps: Vec<_> = layouts
            .all
            .iter()
            .map(|layout| slot.tap(layouts, layout))
            .collect();
        gatherer.gather(
            &format!("{}_{}", slot.members[0].0.name, slot.members[0].1),
            &taps,
        )
    };
    let in_use = |(slot, lanes): (&Slot, Lanes)| {
        let bits = |value: &Expr| {
            concat((0..8 * SLOT).map(|bit| {
                if slot.used[bit] {
                    value.bit(bit)
                } else {
                    zeros(1)
                }
            }))
        };
        Lanes::new(
            "header",
            lanes.stage,
            lanes.values.iter().map(bits).collect(),
        )
    };
    let stores = slots
        .iter()
        .map(|slot| in_use((slot, store(slot))))
        .collect();

    m.section("The payload's length, and which headers there are.");
    let length = payload.at_start(p, "pair_len", PAIR, &extent.length);
    let kind = payload.at_start(p, "pair_kind", PAIR, &extent.kind);
    let mut summary = vec![(
        "m_payload_len".into(),
        "payload bytes, by the packet's length field".into(),
        p.reg_per("out_len", length.stage, PAIR, |lane| {
            lane.get(&length).resize(LENGTH_BITS)
        }),
    )];
    for variants in layouts.by_key() {
        let has = |layout: &Layout| variants.iter().any(|header| layout.has(header));
        if !layouts.all.iter().all(has) {
            let key = variants[0].key;
            let flag = p.reg_per(&format!("has_{key}"), kind.stage, PAIR, |lane| {
                kinds.number(m, "has_row", &lane.get(&kind), |layout| has(layout).into())
            });
            summary.push((
                format!("m_has_{key}"),
                format!("the {} ports are valid", key.to_uppercase()),
                flag,
            ));
        }
    }
    Headers {
        slots,
        stores,
        summary,
    }
}

impl Headers {
    /// Declares the field ports. `queued` is [`Headers::stores`] as it leaves the queue.
    pub fn outputs(&self, p: &Pipe, layouts: &Layouts, queued: &[Expr]) {
        p.m.section("The header ports.");
        let pairs = p.lanes / PAIR;
        let bit_of = |pair: usize, header: &'static Header, bit: usize| {
            let member = (header, bit / (8 * SLOT) * SLOT);
            let slot = self
                .slots
                .iter()
                .position(|slot| slot.members.contains(&member));
            let slot = slot.expect("planned");
            let group = pair * self.stores[slot].values.len() / pairs;
            queued[slot].bit(8 * SLOT * group + bit % (8 * SLOT))
        };
        for (header, field, _) in layouts
            .by_key()
            .iter()
            .flat_map(|variants| port_fields(variants))
        {
            if !matches!(field.source, Source::Fixed(_)) {
                let bits = header.bits(field.name);
                let value = |pair| concat(bits.iter().map(|&bit| bit_of(pair, header, bit)));
                let name = format!("m_{}", header.port(field));
                p.m.output(
                    &name,
                    concat((0..pairs).map(value)),
                    &per_pair(&header.describe(field)),
                );
            }
        }
    }
}
