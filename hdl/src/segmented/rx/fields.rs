//! Header fields, gathered by looking back from the segment in which the payload starts.

use super::Segments;
use super::payload::{Extent, Payload, anchor};
use crate::netlist::{Expr, concat, one_hot, zeros};
use crate::parts::LENGTH_BITS;
use crate::rx::plan::{SLOT, STORAGE, Slot, slots_by};
use crate::segmented::bus::per_pair;
use crate::segmented::choice::Choice;
use crate::segmented::lanes::{Lane, Lanes, Pipe};
use crate::segmented::{PAIR, SEGMENT_BYTES};
use crate::tables::headers::{Header, Source};
use crate::tables::layouts::{Layout, Layouts, port_fields, push_new};
use crate::tables::tap::Tap;

/// Whether bytes are on the realigned bus rather than the wire's, and their offset from the last
/// lane of a group.
type Origin = (bool, isize);

/// Where a tap lies if the payload starts `before` lanes before the last of the group.
fn origin(layout: &Layout, tap: Tap, before: usize) -> Origin {
    let back = |segments: usize| -((segments * SEGMENT_BYTES) as isize);
    match tap {
        // The wire side is one lane ahead of the user side.
        Tap::Start(offset) => (
            false,
            back(before + 1 + anchor(layout.bytes())) + offset as isize,
        ),
        Tap::Payload(distance) => (true, back(before) - distance as isize),
    }
}

/// How a slot is filled.
struct Gathering {
    /// The segments that share it. Long headers keep payloads so far apart that two pairs can.
    stride: usize,
    origins: Vec<Origin>,
}

impl Gathering {
    fn new(layouts: &Layouts, taps: &[Option<Tap>]) -> Self {
        let users = || {
            layouts
                .all
                .iter()
                .zip(taps)
                .filter_map(|(layout, tap)| Some((layout, (*tap)?)))
        };
        let spacing = users().map(|(layout, _)| anchor(layout.bytes()) + 1).min();
        let by = |stride: usize| {
            let mut origins = Vec::new();
            for (layout, tap) in users() {
                (0..stride)
                    .for_each(|before| _ = push_new(&mut origins, origin(layout, tap, before)));
            }
            origins.sort_unstable();
            Self { stride, origins }
        };
        let strides = [PAIR, 2 * PAIR]
            .into_iter()
            .filter(|&stride| Some(stride) <= spacing);
        strides
            .map(by)
            .min_by_key(Self::cost)
            .expect("no packet is shorter than a pair")
    }

    /// In tenths of a LUT for each bit and pair.
    fn cost(&self) -> usize {
        (STORAGE + 10 * Choice::luts(self.origins.len())) * PAIR / self.stride
    }
}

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
    let stage = payload.begins.stage;
    let kind = p.wire("out_kind", stage - 1, |lane| lane.back(&extent.kind, 1));
    let buses = [&segments.data, &payload.data].map(|bus| p.at(bus, stage + 1));
    let slots = slots_by(layouts, |taps| Gathering::new(layouts, taps).cost());
    let store = |slot: &Slot| {
        let taps: Vec<_> = layouts
            .all
            .iter()
            .map(|layout| slot.tap(layouts, layout))
            .collect();
        let Gathering { stride, origins } = Gathering::new(layouts, &taps);
        let name = format!("{}_{}", slot.members[0].0.name, slot.members[0].1);
        p.reg_per(&name, stage + 1, stride, |first| {
            let case = |before: usize| {
                let index = first.index + stride - 1 - before;
                let code = |(layout, tap): (&Layout, &Option<Tap>)| {
                    let at = |tap| {
                        origins
                            .binary_search(&origin(layout, tap, before))
                            .expect("listed")
                    };
                    Choice::code(origins.len(), tap.map_or(0, at))
                };
                let codes: Vec<Expr> = layouts.all.iter().zip(&taps).map(code).collect();
                let kind = p.lane(stage - 1, index).get(&kind);
                let code = kinds.lookup(m, &format!("{name}_row"), &kind, codes);
                (
                    p.lane(stage, index).get(&payload.begins),
                    m.reg(&format!("{name}_code"), code),
                )
            };
            let width = Choice::code(origins.len(), 0).width();
            let choice = Choice::coded(
                m,
                &format!("{name}_from"),
                one_hot(width, (0..stride).map(case)),
            );
            let read = |&(is_realigned, offset): &Origin| {
                first
                    .on(stride - 1)
                    .window(&buses[usize::from(is_realigned)], offset, SLOT)
            };
            choice.pick(origins.iter().map(read))
        })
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
    let of_pair = |name: &str, lanes: &Lanes| {
        p.reg_per(name, stage, PAIR, |first| {
            let case = |lane: Lane| (lane.get(&payload.begins), lane.back(lanes, 1));
            one_hot(lanes.width(), [first, first.on(1)].map(case))
        })
    };
    let (length, kind) = (
        of_pair("pair_len", &extent.length),
        of_pair("pair_kind", &extent.kind),
    );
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
