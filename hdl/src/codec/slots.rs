//! Which lanes each header is read from, and which headers share a place in the queue.

use std::collections::HashMap;

use super::tap::Tap;
use crate::lists::push_new;
use crate::protocol::fields::{Fields, Member};
use crate::protocol::header::Header;
use crate::protocol::layouts::{Layout, Layouts};
use crate::rtl::{Expr, concat, zeros};

/// Bytes in a slot. Every header's offset is a multiple.
pub const SLOT: usize = 2;

/// Costs in tenths of a LUT for each bit.
pub const STORAGE: usize = 6;
const SHARING: usize = 1;
/// Telling one more tap from the others.
const DECODING: usize = 1;

/// A place in the queue for 2 bytes of headers that never meet.
pub struct Slot {
    /// The headers, each with the first of its bytes here.
    pub members: Vec<(Header, usize)>,
    /// For each layout, where it has these bytes.
    taps: Vec<Option<Tap>>,
    /// The bits that some field occupies.
    used: [bool; 8 * SLOT],
}

impl Slot {
    pub fn tap(&self, layouts: &Layouts, layout: &Layout) -> Option<Tap> {
        self.taps[layouts.all.iter().position(|known| known == layout)?]
    }

    /// After its first member.
    pub fn name(&self) -> String {
        format!("{}_{}", self.members[0].0.name, self.members[0].1)
    }

    /// `bytes`, with zeros in the bits that no field occupies.
    pub fn in_use(&self, bytes: &Expr) -> Expr {
        concat((0..8 * SLOT).map(|bit| {
            if self.used[bit] {
                bytes.bit(bit)
            } else {
                zeros(1)
            }
        }))
    }

    /// Its taps, each once.
    pub fn taps(&self) -> Vec<Tap> {
        let mut taps = Vec::new();
        for &tap in self.taps.iter().flatten() {
            push_new(&mut taps, tap);
        }
        taps
    }
}

/// The slot that holds a bit of a header, and the bit's place in it.
pub fn locate(slots: &[Slot], header: &Header, bit: usize) -> (usize, usize) {
    let member = (header.clone(), bit / (8 * SLOT) * SLOT);
    let slot = slots.iter().position(|slot| slot.members.contains(&member));
    (slot.expect("planned"), bit % (8 * SLOT))
}

/// The `fields` of a parser on a plain bus of `bytes`, with one signal for all that share a slot's bit.
pub fn merged(layouts: &Layouts, bytes: usize, fields: &Fields) -> Fields {
    let (slots, mut firsts) = (slots(layouts, bytes), HashMap::new());
    fields.map(|member, value| {
        let Member::Field(field) = member else {
            return value.clone();
        };
        let mut headers = layouts.headers.iter();
        let header = headers.find(|header| header.own(field).is_some());
        let places = field
            .bits
            .iter()
            .map(|&bit| locate(&slots, header.expect("listed"), bit));
        let bits = places.zip(value.chunks(1));
        concat(bits.map(|(place, bit)| firsts.entry(place).or_insert(bit).clone()))
    })
}

fn multiplexer(taps: &[Option<Tap>], bytes: usize) -> usize {
    let (mut lanes, mut distinct) = (Vec::new(), Vec::new());
    for tap in taps.iter().flatten() {
        push_new(&mut lanes, tap.wiring(bytes));
        push_new(&mut distinct, tap);
    }
    10 * (lanes.len() - 1).div_ceil(3) + DECODING * distinct.len()
}

/// Places the largest headers first, each part where it adds the fewest LUTs.
pub fn slots(layouts: &Layouts, bytes: usize) -> Vec<Slot> {
    slots_by(layouts, |taps| STORAGE + multiplexer(taps, bytes))
}

/// As [`slots`], with any `cost` for a slot that has these taps, one for each layout.
pub fn slots_by(layouts: &Layouts, cost: impl Fn(&[Option<Tap>]) -> usize) -> Vec<Slot> {
    let mut headers = layouts.headers.clone();
    headers.sort_by_key(|header| std::cmp::Reverse(header.bytes));
    let mut slots: Vec<Slot> = Vec::new();
    for header in headers {
        let fields = header.fields.iter().filter(|field| !field.is_fixed());
        let bits: Vec<usize> = fields.flat_map(|field| field.place(0)).collect();
        for byte in (0..header.bytes).step_by(SLOT) {
            let used: [bool; 8 * SLOT] =
                std::array::from_fn(|bit| bits.contains(&(8 * byte + bit)));
            if !used.contains(&true) {
                continue;
            }
            let mut choices = Vec::new();
            for taps in Tap::choices(layouts, &header, byte) {
                choices.push((cost(&taps), slots.len(), taps.clone()));
                for (index, slot) in slots.iter().enumerate() {
                    let pairs = || slot.taps.iter().zip(&taps);
                    if pairs().all(|(old, new)| old.is_none() || new.is_none()) {
                        let both: Vec<_> = pairs().map(|(old, new)| old.or(*new)).collect();
                        let added = cost(&both).saturating_sub(cost(&slot.taps));
                        choices.push((SHARING + added, index, both));
                    }
                }
            }
            let (_, index, taps) = choices
                .into_iter()
                .min_by_key(|choice| choice.0)
                .expect("a new slot fits");
            if index == slots.len() {
                slots.push(Slot {
                    members: Vec::new(),
                    taps: Vec::new(),
                    used,
                });
            }
            let slot = &mut slots[index];
            slot.members.push((header.clone(), byte));
            slot.taps = taps;
            slot.used = std::array::from_fn(|bit| slot.used[bit] || used[bit]);
        }
    }
    slots
}
