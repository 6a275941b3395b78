//! Header fields: written into the queue entry of the first payload beat as they pass.

use super::beats::Beats;
use super::link::{Output, Reading};
use super::payload::Payload;
use super::rows::Rows;
use crate::blocks::queue::{Address, columns};
use crate::blocks::timed::Timed;
use crate::codec::LENGTH_BITS;
use crate::codec::slots::{SLOT, Slot, slots};
use crate::codec::tap::Tap;
use crate::protocol::headers::{Header, Source};
use crate::protocol::layouts::{Presence, port_fields, push_new};
use crate::rtl::{Expr, any, bits_for, concat, select, zeros};

struct Capture<'a> {
    beats: &'a Beats<'a>,
    rows: &'a Rows,
    payload: &'a Payload,
    has: Presence,
}

impl Capture<'_> {
    /// Whether the beat in the claiming stage has this tap's bytes.
    fn passes(&self, tap: Tap) -> Expr {
        let Self { beats, rows, .. } = self;
        match tap {
            Tap::Start(offset) => beats.is_beat(offset / beats.bytes, rows.stage),
            Tap::Payload(distance) => {
                let before = distance.div_ceil(beats.bytes);
                let wraps = self.payload.wraps(beats, rows, tap.lane(beats.bytes));
                let hit = wraps.mux(
                    rows.is_before(beats, before - 1),
                    rows.is_before(beats, before),
                );
                hit & beats.valid.at(beats.m, rows.stage)
            }
        }
    }

    /// When to write a slot, and what, in the stage after.
    fn write(&self, slot: &Slot) -> (Expr, Expr) {
        let (m, layouts, bytes) = (self.beats.m, self.beats.layouts, self.beats.bytes);
        let name = format!("{}_{}", slot.members[0].0.name, slot.members[0].1);
        let when = |wanted: &dyn Fn(Tap) -> bool| {
            layouts.when(&self.has, |layout| slot.tap(layouts, layout).map(wanted))
        };
        let (mut moments, mut wirings) = (Vec::new(), Vec::new());
        for tap in slot.taps() {
            push_new(&mut moments, self.passes(tap));
            push_new(&mut wirings, tap.wiring(bytes));
        }
        let enable = any(moments
            .iter()
            .map(|moment| moment & when(&|tap| self.passes(tap) == *moment)));
        let index_of = |tap: Tap| {
            wirings
                .iter()
                .position(|&known| known == tap.wiring(bytes))
                .expect("listed")
        };
        let index = (0..bits_for(wirings.len() - 1)).map(|bit| {
            m.reg(
                &format!("{name}_from"),
                when(&|tap| index_of(tap) >> bit & 1 == 1),
            )
        });
        let lanes = |&(is_rotated, lane): &(bool, usize)| {
            let wire = || self.beats.data.at(m, self.rows.stage + 1);
            let beat = if is_rotated {
                self.payload.rotated.clone()
            } else {
                wire()
            };
            beat.slice(8 * lane, 8 * SLOT)
        };
        let data = select(
            &concat(index),
            &wirings.iter().map(lanes).collect::<Vec<_>>(),
        );
        let data = m.wire(&format!("{name}_bytes"), data);
        let data = concat((0..8 * SLOT).map(|bit| {
            if slot.used[bit] {
                data.bit(bit)
            } else {
                zeros(1)
            }
        }));
        (m.reg(&format!("{name}_write"), enable), data)
    }
}

/// Declares the ports that are valid with the first beat.
pub fn outputs(beats: &Beats, rows: &Rows, payload: &Payload, reading: &Reading) {
    let (m, layouts) = (beats.m, beats.layouts);
    m.section("Header fields. They go to the next free entry, which the payload's first beat then claims.");
    let flags = &reading.transport.flags;
    let capture = Capture {
        beats,
        rows,
        payload,
        has: flags.at(m, rows.stage),
    };
    let slots = slots(layouts, beats.bytes);
    let writes: Vec<(Expr, Expr)> = slots.iter().map(|slot| capture.write(slot)).collect();
    let address = Address::new(m, "header_entry", &rows.entry);
    let store = |name: &str, enable: &Expr, values: &[Expr]| {
        columns(m, name, enable, &address, &rows.reader.address, values)
    };
    let mut stored = vec![zeros(0); slots.len()];
    for first in 0..slots.len() {
        let together: Vec<usize> = (0..slots.len())
            .filter(|&i| writes[i].0 == writes[first].0)
            .collect();
        if together[0] == first {
            let values: Vec<Expr> = together.iter().map(|&i| writes[i].1.clone()).collect();
            let values = store(slots[first].members[0].0.name, &writes[first].0, &values);
            together
                .into_iter()
                .zip(values)
                .for_each(|(i, value)| stored[i] = value);
        }
    }

    let stage = rows.stage + 1;
    let length = reading
        .transport
        .payload_len
        .map("payload_bytes", |length| {
            length.slice(0, length.width() - 1)
        });
    let length = Output {
        name: "m_payload_len",
        value: Timed::new(
            "payload_len",
            stage,
            length.at(m, stage).resize(LENGTH_BITS),
        ),
        description: "With the first beat: payload bytes, by the packet's length field",
    };
    let others: Vec<&Output> = [&length]
        .into_iter()
        .chain(&reading.with_first_beat)
        .collect();
    let has = flags.at(m, stage);
    let values = layouts.headers.iter().map(|header| has.of(header));
    let values: Vec<Expr> = values
        .chain(others.iter().map(|output| output.value.at(m, stage)))
        .collect();
    let values = store("summary", &beats.valid.at(m, stage), &values);
    let (present, values) = values.split_at(layouts.headers.len());

    m.section("Outputs that are valid with the first beat.");
    for (output, value) in others.iter().zip(values) {
        m.output(output.name, value, output.description);
    }
    let bit_of = |header: &'static Header, bit: usize| {
        let member = (header, bit / (8 * SLOT) * SLOT);
        let slot = slots
            .iter()
            .position(|slot| slot.members.contains(&member))
            .expect("planned");
        stored[slot].bit(bit % (8 * SLOT))
    };
    let present = |header: &Header| {
        &present[layouts
            .headers
            .iter()
            .position(|known| *known == header)
            .expect("listed")]
    };
    for variants in layouts.by_key() {
        let key = variants[0].key;
        if !layouts.all.iter().all(|layout| layout.has(variants[0])) {
            let description = format!(
                "With the first beat: the {} ports are valid",
                key.to_uppercase()
            );
            m.output(
                &format!("m_has_{key}"),
                any(variants.iter().map(|header| present(header))),
                &description,
            );
        }
        for (header, field, width) in port_fields(&variants) {
            if matches!(field.source, Source::Fixed(_)) {
                continue;
            }
            let read = |header: &'static Header| {
                concat(
                    header
                        .bits(field.name)
                        .iter()
                        .map(|&bit| bit_of(header, bit)),
                )
            };
            let others = variants
                .iter()
                .filter(|other| **other != header && !layouts.meet(header, other));
            let value = others.fold(read(header).resize(width), |value, other| {
                present(other).mux(read(other).resize(width), value)
            });
            m.output(
                &format!("m_{}", header.port(field)),
                value,
                &header.describe(field),
            );
        }
    }
}
