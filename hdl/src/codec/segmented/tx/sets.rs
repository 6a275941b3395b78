//! Header sets, from their queues to the pairs in which their packets start.

use super::banks::Banks;
use super::headers::{Request, patched};
use super::parts::{HEADER_NETWORK, HEADER_QUEUES};
use super::plan::Plan;
use super::segments::Segments;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::{PAIR, SEGMENT_BYTES};
use crate::protocol::layouts::{Layout, Layouts};
use crate::rtl::{Expr, any, concat, ones, zeros};

/// A packet with more bytes of headers than this fills two pairs, so those bytes need only half as
/// many ways through the network.
const SHORT_BYTES: usize = 3 * SEGMENT_BYTES - 4;

/// The bytes of which every layout is a whole number.
pub fn unit(layouts: &Layouts) -> usize {
    4 - layouts.phase()
}

/// The header sets on the output side.
pub struct Sets {
    pub starts: Lanes,
    /// For each [`unit`] of the image, whether a packet starts in this lane and has it.
    pub covers: Lanes,
    pub framing: Lanes,
    pub sideband: Option<Lanes>,
    /// The image's short part and the rest. Either may be empty.
    image: [Lanes; 2],
    pub has_room: Expr,
}

impl Sets {
    /// Queues the sets, and has their images in the output pairs in `stage`.
    pub fn route(
        segments: &Segments,
        (rows, row): (&Pipe, &Expr),
        plan: &Plan,
        request: &Request,
        image: &Lanes,
        stage: usize,
    ) -> Self {
        let Segments { p, kinds, beat } = segments;
        let (m, first, unit) = (p.m, &beat.marks.first, unit(&kinds.layouts));
        let scope = m.enter(HEADER_QUEUES);
        scope.timing(&format!("until the row comes, then {} cycles", stage - 1));
        let occupied = p.groups("pair_starts", first.stage, PAIR, |lane| {
            (lane.get(first) | lane.on(1).get(first)) & !lane.get(&beat.is_bypass)
        });
        let size = p.reg_per("header_size", 0, PAIR, |lane| {
            kinds.number(m, "header_size_row", &lane.get(&request.kind), |layout| {
                layout.bytes() / unit
            })
        });
        let nothing = p.groups("nothing", size.stage, PAIR, |_| zeros(0));
        let late = request.late.as_ref().map_or(&nothing, |(.., value)| value);
        let notes = p.groups("pair_notes", late.stage, PAIR, |lane| {
            concat([&size, &request.framing, late].map(|note| lane.get(note)))
        });
        let banks = Banks::new(
            "pair",
            (p, rows),
            first.stage + 1,
            &occupied,
            [&plan.header_place, &notes],
            row,
        );
        let [size, framing, late] = banks.notes.parts([
            ("head_size", size.width()),
            ("head_framing", request.framing.width()),
            ("head_late", late.width()),
        ]);
        let mut image = banks.carry("image", image, stage - 1);
        if let Some((field, _)) = request.late {
            image = rows.groups("whole_image", image.stage, PAIR, |lane| {
                patched(
                    kinds,
                    &lane.get(&image),
                    &lane.get(&framing),
                    field,
                    &lane.get(&late),
                )
            });
        }

        let scope = m.enter(HEADER_NETWORK);
        scope.latency(1);
        let every = |_: Lane| ones(1);
        let starts = rows.reg("header_starts", banks.hit.stage, |lane| {
            let heads = banks.hit.values.iter().zip(&banks.lane.values);
            any(heads.map(|(hit, to)| hit & to.is(lane.index)))
        });
        let sideband = beat.sideband.as_ref().map(|given| {
            let of_pair = |lane: Lane| lane.get(first).mux(lane.get(given), lane.on(1).get(given));
            let tags = banks.carry(
                "sideband",
                &p.reg_per("pair_sideband", first.stage, PAIR, of_pair),
                stage - 1,
            );
            banks.cross("row_sideband", &tags, PAIR, every)
        });
        let has_short = kinds
            .layouts
            .all
            .iter()
            .map(Layout::bytes)
            .any(|bytes| bytes <= SHORT_BYTES);
        let short_bits = if has_short {
            image.width().min(8 * SHORT_BYTES)
        } else {
            0
        };
        let [short, long] =
            image.parts([("short", short_bits), ("long", image.width() - short_bits)]);
        let is_long = |lane: Lane| {
            !lane.get(&size).below(short_bits / 8 / unit + 1) | !Expr::from_bits([has_short])
        };
        let image = [
            banks.cross("row_short", &short, PAIR, every),
            banks.cross("row_long", &long, 2 * PAIR, is_long),
        ];
        let [size, framing] = [("row_size", &size), ("row_framing", &framing)]
            .map(|(name, note)| banks.cross(name, &rows.at(note, starts.stage), PAIR, every));
        let scope = m.nest("covers", "Marks the words that each header takes.");
        scope.latency(1);
        let covers = rows.reg("header_covers", size.stage, |lane| {
            let covers = |at: usize| lane.get(&starts) & !lane.get(&size).below(at + 1);
            concat((0..kinds.layouts.longest() / unit).map(covers))
        });
        Self {
            starts,
            covers: covers.control(),
            framing,
            sideband,
            image,
            has_room: banks.has_room,
        }
    }

    /// `bytes` bytes from `offset` on, of the headers that started so that these fall in `lane`.
    pub fn bytes(&self, lane: Lane, offset: usize, bytes: usize) -> Expr {
        let [short, long] = &self.image;
        let (part, lsb) = (8 * offset)
            .checked_sub(short.width())
            .map_or((short, 8 * offset), |lsb| (long, lsb));
        lane.back(part, offset / SEGMENT_BYTES)
            .slice(lsb, 8 * bytes)
    }
}
