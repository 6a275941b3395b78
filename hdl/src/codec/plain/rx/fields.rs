//! Header fields: written into the queue entry of the first payload beat as they pass.

use super::beats::Beats;
use super::link::Reading;
use super::parts::FIELDS;
use super::payload::Payload;
use super::rows::Rows;
use crate::blocks::queue::{Address, columns, store};
use crate::codec::ports::{LENGTH_BITS, Parsed, when};
use crate::codec::slots::{SLOT, Slot, locate, slots};
use crate::codec::tap::Tap;
use crate::lists::push_new;
use crate::protocol::fields::{Fields, Member};
use crate::protocol::header::{Field, Header};
use crate::protocol::layouts::Presence;
use crate::rtl::{Bundle, Expr, any, bits_for, bundle, concat, select, zeros};

/// A multiplexer of more lanes than this has a register of its own, if there is time for one.
const MOST_DIRECT_WIRINGS: usize = 3;

struct Capture<'a> {
    beats: &'a Beats<'a>,
    rows: &'a Rows,
    payload: &'a Payload,
    /// A stage before the claiming one.
    has: Presence,
}

/// The writing of one slot.
struct Write {
    stage: usize,
    enable: Expr,
    data: Expr,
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

    fn write(&self, slot: &Slot) -> Write {
        let (m, layouts, bytes) = (self.beats.m, self.beats.layouts, self.beats.bytes);
        let (name, stage) = (slot.name(), self.rows.stage + 1);
        let when = |wanted: &dyn Fn(Tap) -> bool| {
            let fits = layouts.when(&self.has, |layout| slot.tap(layouts, layout).map(wanted));
            m.reg(&format!("{name}_when"), fits)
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
            let wire = || self.beats.data.at(m, stage);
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
        let name = |part: &str| format!("{name}_{part}");
        let is_late = wirings.len() > MOST_DIRECT_WIRINGS && self.rows.closing_stage > stage;
        let (enable, data) = (m.reg(&name("write"), enable), m.wire(&name("bytes"), data));
        let delay = usize::from(is_late);
        Write {
            stage: stage + delay,
            enable: m.delay(&name("write"), enable, delay),
            data: slot.in_use(&m.delay(&name("bytes"), data, delay)),
        }
    }
}

bundle! {
    /// What an entry holds besides the headers' bytes.
    struct Summary {
        /// For each header.
        present: Vec<Expr>,
        parsed: Parsed,
    }
}

/// Declares the ports that are valid with the first beat.
pub fn outputs(beats: &Beats, rows: &Rows, payload: &Payload, reading: &Reading) -> Parsed {
    let (m, layouts) = (beats.m, beats.layouts);
    let scope = m.enter(FIELDS);
    scope.timing("that of the queue");
    m.section(
        "Header fields go to the next free entry, which the payload's first beat then claims.",
    );
    let flags = &reading.transport.flags;
    let capture = Capture {
        beats,
        rows,
        payload,
        has: flags.at(m, rows.stage - 1),
    };
    let slots = slots(layouts, beats.bytes);
    let writes: Vec<Write> = slots.iter().map(|slot| capture.write(slot)).collect();
    let (address, read) = (
        &Address::new(m, "header_entry", &rows.entry),
        &rows.reader.address,
    );
    let late = m.reg("fields_entry", &rows.entry);
    let addresses = [address, &Address::new(m, "late_header_entry", late)];
    let mut stored = vec![zeros(0); slots.len()];
    for (first, Write { stage, enable, .. }) in writes.iter().enumerate() {
        let together: Vec<usize> = (0..slots.len())
            .filter(|&i| writes[i].enable == *enable)
            .collect();
        if together[0] == first {
            let values: Vec<Expr> = together.iter().map(|&i| writes[i].data.clone()).collect();
            let values = columns(
                m,
                &slots[first].members[0].0.name,
                enable,
                addresses[stage - rows.stage - 1],
                read,
                &values,
            );
            together
                .into_iter()
                .zip(values)
                .for_each(|(i, value)| stored[i] = value);
        }
    }

    let stage = rows.stage + 1;
    let length = &reading.transport.payload_len;
    let length = length.map("payload_bytes", |length| {
        length.slice(0, length.width() - 1)
    });
    let (has, omnipath) = (flags.at(m, stage), reading.omnipath.as_ref());
    let summary = Summary {
        present: layouts
            .headers
            .iter()
            .map(|header| has.of(header))
            .collect(),
        parsed: Parsed {
            payload_len: length.at(m, stage).resize(LENGTH_BITS),
            format: omnipath.map(|opa| opa.format.at(m, stage)),
            lrh_sc4: omnipath.map(|opa| opa.sc4.at(m, stage)),
            sideband: beats.sideband.as_ref().map(|tag| tag.at(m, stage)),
            fields: Fields::default(),
        },
    };
    let summary = store(
        m,
        "summary",
        &beats.valid.at(m, stage),
        address,
        read,
        &summary,
    );
    let present: Presence = layouts.headers.iter().zip(summary.present).collect();

    m.section("Outputs that are valid with the first beat.");
    let field_of = |header: &Header, field: &Field, width: usize| {
        let bits = header.own(field).into_iter().flat_map(|own| own.place(0));
        let bits = bits.map(|bit| locate(&slots, header, bit));
        concat(bits.map(|(slot, bit)| stored[slot].bit(bit))).resize(width)
    };
    let fields = Fields::received(layouts, |member, width| match member {
        Member::Has(header) => any(layouts.variants(header).map(|variant| present.of(variant))),
        Member::Field(field) => {
            let first = layouts
                .headers
                .iter()
                .find(|header| header.own(field).is_some())
                .expect("listed");
            let others = layouts
                .variants(first)
                .filter(|other| *other != first && !layouts.meet(first, other));
            others.fold(field_of(first, field, width), |value, other| {
                present.of(other).mux(field_of(other, field, width), value)
            })
        }
    });
    Parsed {
        fields,
        ..summary.parsed
    }
    .each("m", |label, value| {
        m.output(
            &label.name,
            value,
            &when("With the first beat", &label.description),
        )
    })
}
