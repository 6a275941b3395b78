//! The packet without its trailer: headers, rotated payload, and zeros after them.
//!
//! Each input beat waits in a small memory with its header fields. An output beat takes lanes from
//! two input beats, so each group of lanes has its own read address and no multiplexer joins them.

use std::collections::BTreeMap;

use super::builder::Builder;
use super::bypass::Passing;
use super::front::SEQUENCER;
use super::parts::FRAME;
use crate::blocks::queue::{Address, column, columns, decrement, pointer, split};
use crate::blocks::timed::Timed;
use crate::codec::plain::shifts::{Shifts, Towards};
use crate::codec::tap::Tap;
use crate::lists::push_new;
use crate::protocol::header::{Field, Header, Source};
use crate::protocol::layouts::Presence;
use crate::rtl::{Expr, concat, one_hot, ones, zeros};

/// The stage in which the memory is read.
const READ: usize = SEQUENCER + 1;
const ENTRY_BITS: usize = 4;
/// Registers behind one copy of an enable.
const ENABLE_LOAD: usize = 96;

/// What a link works out from the length and the opcode.
pub struct Derived {
    pub fields: Vec<(&'static Field, Timed)>,
    /// In the sequencer's stage: no good packet has this length or these headers.
    pub impossible: Expr,
}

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

struct Assembler<'a> {
    builder: &'a Builder<'a>,
    derived: &'a Derived,
    shifts: Shifts,
    write: Address,
    entry: Timed,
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
    let (entry, _) = pointer(m, "entry_s3", ENTRY_BITS, &sequencer.retires);
    let shift = front.header_words.slice(0, bytes.ilog2() as usize - 2);
    let assembler = Assembler {
        builder,
        derived,
        shifts: Shifts::new(layouts, *bytes),
        write: Address::new(m, "in_write", write.gate(!m.rst())),
        entry: Timed::new("entry", SEQUENCER, entry),
        shift,
    };
    let (trailing, leading): (Vec<_>, Vec<_>) = placements(builder)
        .into_iter()
        .partition(|placement| matches!(placement.tap, Tap::Payload(_)));

    let payload = assembler.payload();
    let trailing = {
        let scope = m.nest(
            "inner_headers",
            "Headers that keep their distance to the payload, and go through its rotator.",
        );
        scope.latency(0);
        m.wire("inner_headers", assembler.headers(&trailing, READ))
    };
    m.section("Rotating the payload to the end of the headers.");
    let aligned = Timed::reg(m, "aligned", READ + 1, payload | trailing);
    let shift = Timed::new(
        "shift",
        SEQUENCER,
        stall.packet("shift", SEQUENCER, &assembler.shift),
    );
    let rotated = assembler
        .shifts
        .rotate(m, &aligned, &shift, Towards::HighLanes);

    let stage = rotated.stage;
    let headers = {
        let scope = m.nest("outer_headers", "Headers at fixed places.");
        scope.latency(0);
        m.wire("outer_headers", assembler.headers(&leading, stage - 1))
    };
    m.section("The frame.");
    scope.latency(stage + 1 - SEQUENCER);
    let headers = passing.into_iter().fold(headers, |headers, passing| {
        headers | passing.data.at(m, stage - 1)
    });
    let headers = Timed::reg(m, "headers", stage, headers).value;
    let next = m.wire(
        "frame_next",
        m.wire("rotated_payload", rotated.value) | headers,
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
    fn payload(&self) -> Expr {
        let Builder {
            m,
            sequencer,
            input,
            ..
        } = self.builder;
        m.section("The payload lanes of the input memory. Those that wrap around are read one beat later.");
        let (now, after) = (sequencer.is_row(0), sequencer.is_row(1));
        let earlier = m.wire(
            "previous_entry",
            now.mux(decrement(&self.entry.value), &self.entry.value),
        );
        let continues = m.wire("continues", &now & !&sequencer.first);
        concat(self.shifts.groups().into_iter().map(|lanes| {
            let (name, wraps) = (format!("lane{}", lanes.start), self.wraps(lanes.start));
            let read = Address::new(
                m,
                &format!("{name}_entry"),
                wraps.mux(&earlier, &self.entry.value),
            );
            let data = column(
                m,
                &name,
                &ones(1),
                &self.write,
                &read,
                &input.data.slice(8 * lanes.start, 8 * lanes.len()),
            );
            let in_use = sequencer
                .lanes
                .slice(lanes.start, lanes.len())
                .gate(wraps.mux(&after, &now));
            let in_use = m.reg(
                &format!("{name}_in_use"),
                in_use | (wraps & &continues).repeat(lanes.len()),
            );
            concat((0..lanes.len()).map(|lane| data.byte(lane).gate(in_use.bit(lane))))
        }))
    }

    /// In `stage`: the bytes that these placements put into the beat.
    fn headers(&self, placements: &[Placement], stage: usize) -> Expr {
        let Builder { m, bytes, .. } = self.builder;
        let has = self.builder.has(stage - 1);
        let read = Address::new(
            m,
            &format!("header_entry_s{stage}"),
            self.entry.at(m, stage - 1),
        );
        let mut headers = Vec::new();
        for placement in placements {
            push_new(&mut headers, &placement.header);
        }
        let images = self.images(&headers, &read, stage);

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
        let lane = |(lane, sources): (usize, BTreeMap<(usize, usize), Expr>)| {
            let source = |((index, byte), when): ((usize, usize), Expr)| {
                (
                    m.reg(&format!("send_{}_{byte}", headers[index].name), when),
                    images[index].byte(byte),
                )
            };
            m.wire(
                &format!("header_lane{lane}_s{stage}"),
                one_hot(8, sources.into_iter().map(source)),
            )
        };
        concat(lanes.into_iter().enumerate().map(lane))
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

    /// In stage [`READ`]: what the ports had, through two ranks of registers.
    fn held(&self, free_next: &Expr, given: &[Expr]) -> Vec<Expr> {
        let Builder { m, stall, .. } = self.builder;
        let rank = |fields: &Expr| {
            let taken = m.reg_if("fields_taken", m.copy("take_fields", free_next), fields);
            m.reg_if(
                "fields",
                m.copy("pass_fields", stall.enable(SEQUENCER)),
                taken,
            )
        };
        split(
            &stored_once(&concat(given), |bits| {
                concat(bits.chunks(ENABLE_LOAD).iter().map(rank))
            }),
            given,
        )
    }

    /// In `stage`: each header as it goes on the wire.
    fn images(&self, headers: &[&Header], read: &Address, stage: usize) -> Vec<Expr> {
        let Builder {
            m, order, stall, ..
        } = self.builder;
        let given = |header: &&Header| {
            header.image(|field| match field.source {
                Source::Derived => zeros(field.width()),
                _ => order.fields.get(field),
            })
        };
        let given: Vec<Expr> = headers.iter().map(given).collect();
        let stored = match &stall.fields_free_next {
            Some(free_next) => self.held(free_next, &given),
            None => columns(m, "fields", &ones(1), &self.write, read, &given),
        };
        let derived = |field: &Field| {
            let found = self
                .derived
                .fields
                .iter()
                .find(|(known, _)| *known == field);
            (field.source == Source::Derived)
                .then(|| found.expect("the link derives it").1.at(m, stage))
        };
        let image = |(header, stored): (&&Header, &Expr)| {
            m.wire(&header.name, header.overlay(stored, derived))
        };
        headers.iter().zip(&stored).map(image).collect()
    }
}

/// `value` through `store`, which is given each bit that is not a constant once.
fn stored_once(value: &Expr, store: impl FnOnce(Expr) -> Expr) -> Expr {
    let (bits, mut distinct) = (value.chunks(1), Vec::new());
    let places: Vec<_> = bits
        .iter()
        .map(|bit| (!bit.is_constant()).then(|| push_new(&mut distinct, bit)))
        .collect();
    let stored = store(concat(distinct));
    concat(
        bits.iter()
            .zip(places)
            .map(|(bit, place)| place.map_or_else(|| bit.clone(), |place| stored.bit(place))),
    )
}
