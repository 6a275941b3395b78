//! The packet without its trailer: headers, rotated payload, and zeros after them.
//!
//! Each input beat waits in a small memory with its header fields. An output beat takes lanes from
//! two input beats, so each group of lanes has its own read address and no multiplexer joins them.

use std::collections::BTreeMap;

use super::builder::Builder;
use super::bypass::Passing;
use super::front::SEQUENCER;
use super::images::{Derived, Images};
use super::outer;
use super::parts::FRAME;
use crate::blocks::choice::Choice;
use crate::blocks::queue::{Address, column, decrement, pointer};
use crate::blocks::timed::Timed;
use crate::codec::plain::shifts::{Shifts, Towards};
use crate::codec::tap::Tap;
use crate::lists::push_new;
use crate::protocol::header::Header;
use crate::protocol::layouts::Presence;
use crate::rtl::{Expr, any, concat, ones, zeros};

/// The stage in which the memory is read.
const READ: usize = SEQUENCER + 1;
const ENTRY_BITS: usize = 4;

pub struct Frame {
    /// The next value of the frame's register, so that a masked copy can be loaded beside it.
    pub next: Timed,
    pub data: Timed,
}

/// One of the places at which a header can lie.
struct Placement {
    header: Header,
    tap: Tap,
}

/// Something that can go into a lane: when it does, in the stage before, and the byte.
type Source = (Expr, Expr);

struct Assembler<'a> {
    builder: &'a Builder<'a>,
    images: Images<'a>,
    shifts: Shifts,
    /// In the sequencer's stage.
    shift: Expr,
}

pub fn assemble(builder: &Builder, derived: &Derived, passing: Option<&Passing>) -> Frame {
    let Builder {
        m,
        layouts,
        stall,
        front,
        sequencer,
        bytes,
        ..
    } = builder;
    let scope = m.enter(FRAME);
    m.section("The input memory's pointers.");
    let (_, write) = pointer(m, "in_entry", ENTRY_BITS, &stall.takes);
    let (entry, entry_next) = pointer(m, "entry_s3", ENTRY_BITS, &sequencer.retires);
    let shift = front.header_words.slice(0, bytes.ilog2() as usize - 2);
    let assembler = Assembler {
        builder,
        images: Images {
            builder,
            derived,
            write: Address::new(m, "in_write", write.gate(!m.rst())),
            entry: Timed::new("entry", SEQUENCER, entry),
            entry_next,
        },
        shifts: Shifts::new(layouts, *bytes),
        shift,
    };
    let (trailing, mut leading): (Vec<_>, Vec<_>) = placements(builder)
        .into_iter()
        .partition(|placement| matches!(placement.tap, Tap::Payload(_)));

    let payload = assembler.payload();
    let aligned = {
        let scope = m.nest(
            "inner_headers",
            "Joins the payload and the headers that keep their distance to it, and so go through its rotator.",
        );
        scope.latency(1);
        let lanes = assembler.lanes(&trailing, READ, payload);
        Timed::reg(m, "aligned", READ + 1, lanes)
    };
    m.section("Rotating the payload to the end of the headers.");
    let shift = Timed::new(
        "shift",
        SEQUENCER,
        stall.packet("shift", SEQUENCER, &assembler.shift),
    );
    let rotated = assembler
        .shifts
        .rotate(m, &aligned, &shift, Towards::HighLanes);

    let stage = rotated.stage;
    let fixed = m.nest("outer_headers", "Headers at fixed places.");
    fixed.latency(stage - READ);
    let mut headers = Vec::new();
    if stage > READ + 1 {
        leading.retain(|placement| layouts.is_extended(&placement.header));
        headers = outer::beats(&assembler.images, stage);
    }
    let (held, stored): (Vec<_>, Vec<_>) = leading
        .into_iter()
        .partition(|placement| assembler.images.is_held(&placement.header));
    let lanes = |own: &[Placement]| assembler.lanes(own, stage - 1, vec![Vec::new(); *bytes]);
    let mut parts = vec![lanes(&held)];
    // Memory is slow to read, so no two network headers share the multiplexers behind it.
    let are_networks =
        |a: &Header, b: &Header| a != b && !layouts.is_extended(a) && !layouts.is_extended(b);
    let is_narrow = assembler.images.builder.stall.is_narrow();
    let apart = stored.chunk_by(|a, b| !(is_narrow && are_networks(&a.header, &b.header)));
    parts.extend(apart.map(lanes));
    if let Some(passing) = passing {
        parts[0] = &parts[0] | passing.data.at(m, stage - 1);
    }
    headers.extend(
        parts
            .into_iter()
            .map(|lanes| Timed::reg(m, "headers", stage, lanes).value),
    );
    drop(fixed);

    m.section("The frame.");
    scope.latency(stage + 1 - SEQUENCER);
    let payload = m.wire("rotated_payload", rotated.value);
    let next = m.wire(
        "frame_next",
        headers.iter().fold(payload, |all, more| all | more),
    );
    Frame {
        data: Timed::reg(m, "frame", stage + 1, &next),
        next: Timed::new("frame_next", stage, next),
    }
}

/// Each header's places, by the tap that needs the fewest wires.
fn placements(builder: &Builder) -> Vec<Placement> {
    let place = |header: &Header| {
        let distinct = |taps: Vec<Option<Tap>>| {
            let (mut distinct, mut wirings) = (Vec::new(), Vec::new());
            for tap in taps.into_iter().flatten() {
                push_new(&mut distinct, tap);
                push_new(&mut wirings, tap.wiring(builder.bytes));
            }
            (wirings.len(), distinct)
        };
        let choices = Tap::choices(builder.layouts, header, 0)
            .into_iter()
            .map(distinct);
        let (_, taps) = choices
            .min_by_key(|(wirings, taps)| (*wirings, taps.len()))
            .expect("a start tap");
        Vec::from_iter(taps.into_iter().map(|tap| Placement {
            header: header.clone(),
            tap,
        }))
    };
    builder.layouts.headers.iter().flat_map(place).collect()
}

impl Placement {
    fn at(&self, byte: usize) -> Tap {
        match self.tap {
            Tap::Start(offset) => Tap::Start(offset + byte),
            Tap::Payload(distance) => Tap::Payload(distance - byte),
        }
    }
}

impl Assembler<'_> {
    /// In the sequencer's stage: whether a lane comes from the row before the output beat's.
    fn wraps(&self, lane: usize) -> Expr {
        self.builder.stall.packet(
            &format!("lane{lane}_wraps"),
            SEQUENCER,
            self.shifts.wraps(lane, &self.shift),
        )
    }

    /// In stage [`READ`]: the payload bytes of the output beat, still in their input lanes.
    fn payload(&self) -> Vec<Vec<Source>> {
        let Builder {
            m,
            sequencer,
            input,
            ..
        } = self.builder;
        m.section("The payload lanes of the input memory. Those that wrap around are read one beat later.");
        let (now, after) = (sequencer.is_row(0), sequencer.is_row(1));
        let (write, entry) = (&self.images.write, &self.images.entry.value);
        let earlier = m.wire("previous_entry", now.mux(decrement(entry), entry));
        let continues = m.wire("continues", &now & !&sequencer.first);
        Vec::from_iter(self.shifts.groups().into_iter().flat_map(|lanes| {
            let (name, wraps) = (format!("lane{}", lanes.start), self.wraps(lanes.start));
            let read = Address::new(m, &format!("{name}_entry"), wraps.mux(&earlier, entry));
            let data = column(
                m,
                &name,
                &ones(1),
                write,
                &read,
                &input.data.slice(8 * lanes.start, 8 * lanes.len()),
            );
            let in_use = sequencer
                .lanes
                .slice(lanes.start, lanes.len())
                .gate(wraps.mux(&after, &now));
            let in_use = in_use | (wraps & &continues).repeat(lanes.len());
            let in_use = m.wire(&format!("{name}_in_use"), in_use);
            (0..lanes.len()).map(move |lane| vec![(in_use.bit(lane), data.byte(lane))])
        }))
    }

    /// In `stage`: the bytes that these placements put into the beat, or else `others` do.
    fn lanes(&self, placements: &[Placement], stage: usize, others: Vec<Vec<Source>>) -> Expr {
        let Builder { m, bytes, .. } = self.builder;
        let has = self.builder.has(stage - 1);
        let mut headers = Vec::new();
        for placement in placements {
            push_new(&mut headers, &placement.header);
        }
        // A multiplexer's first inputs have the longest way through it.
        headers.sort_by_key(|header| !self.images.is_held(header));
        let images = self.images.of(&headers, stage);

        // For each lane and each header byte that can lie in it, when it does.
        let mut lanes: Vec<BTreeMap<(usize, usize), Expr>> = vec![BTreeMap::new(); *bytes];
        for placement in placements {
            let index = push_new(&mut headers, &placement.header);
            let is_there = self.is_there(placement, &has);
            for byte in 0..placement.header.bytes {
                let tap = placement.at(byte);
                let when = lanes[tap.lane(*bytes)]
                    .entry((index, byte))
                    .or_insert_with(|| zeros(1));
                *when = &*when | (&is_there & self.passes(tap, stage - 1));
            }
        }
        let lane = |(lane, (own, others)): (usize, (BTreeMap<_, Expr>, Vec<Source>))| {
            let name = |part: &str| format!("lane{lane}_{part}_s{stage}");
            let is_used = any([
                m.reg(&name("has_header"), any(own.values())),
                m.reg(
                    &name("has_payload"),
                    any(others.iter().map(|(when, _)| when)),
                ),
            ]);
            let source =
                |((index, byte), when): ((usize, usize), _)| (when, images[index].byte(byte));
            let sources = others.into_iter().chain(own.into_iter().map(source));
            let (conditions, options): (Vec<_>, Vec<_>) = sources.unzip();
            if options.is_empty() {
                return zeros(8);
            }
            let chosen = Choice::new(m, &name("from"), conditions).pick(options);
            m.wire(&name("byte"), chosen.gate(is_used))
        };
        concat(lanes.into_iter().zip(others).enumerate().map(lane))
    }

    fn is_there(&self, Placement { header, tap }: &Placement, has: &Presence) -> Expr {
        self.builder.layouts.when(has, |layout| {
            Some(layout.offset(header).is_some_and(|offset| match *tap {
                Tap::Start(start) => offset == start,
                Tap::Payload(distance) => layout.bytes() - offset == distance,
            }))
        })
    }

    /// Whether the output beat in `stage` has the byte at `tap`.
    fn passes(&self, tap: Tap, stage: usize) -> Expr {
        let Builder {
            m,
            sequencer,
            bytes,
            ..
        } = self.builder;
        match tap {
            Tap::Start(offset) => sequencer.is_beat(offset / bytes).at(m, stage),
            Tap::Payload(distance) => {
                let row = -(distance.div_ceil(*bytes) as isize);
                self.wraps(tap.lane(*bytes))
                    .mux(sequencer.is_row(row + 1), sequencer.is_row(row))
                    & &sequencer.first
            }
        }
    }
}
