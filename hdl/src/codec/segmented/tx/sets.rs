//! Header sets, from their queues to the pairs in which their packets start.

use super::banks::{Banks, PerRow};
use super::headers::Request;
use super::image::{closed_up, placed};
use super::parts::{HEADER_NETWORK, HEADER_QUEUES};
use super::plan::{Plan, starts_share_rows};
use super::segments::Segments;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::{PAIR, SEGMENT_BYTES};
use crate::protocol::headers::VLANS;
use crate::protocol::layouts::{Layout, Layouts};
use crate::rtl::{Expr, any, concat, ones};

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
        let size = &plan.header_words;
        let notes = p.groups("pair_notes", size.stage, PAIR, |lane| {
            concat([size, &request.framing].map(|note| lane.get(note)))
        });
        let per_row = match starts_share_rows(segments) {
            true => PerRow::Two,
            false => PerRow::One,
        };
        let banks = Banks::new(
            ("pair", per_row),
            (p, rows),
            first.stage + 1,
            &occupied,
            [&plan.header_place, &notes],
            row,
        );
        let heads = &banks.heads;
        let [size, framing] = heads.notes.parts([
            ("head_size", size.width()),
            ("head_framing", request.framing.width()),
        ]);
        let has_tags = kinds.layouts.has(&VLANS[0]);
        let mut image = banks.read("image", image, stage - 2 - usize::from(has_tags));
        if let Some((field, late)) = &request.late {
            let late = banks.read("late", late, image.stage);
            image = rows.groups("whole_image", image.stage, PAIR, |lane| {
                lane.get(&image) | placed(&kinds.layouts, image.width(), field, &lane.get(&late))
            });
        }
        let image = banks.heads_of(&image);

        let scope = m.enter(HEADER_NETWORK);
        scope.latency(1);
        let every = |_| ones(1);
        let starts = rows.reg("header_starts", heads.hit.stage, |lane| {
            let heads = heads.hit.values.iter().zip(&heads.lane.values);
            any(heads.map(|(hit, to)| hit & to.is(lane.index)))
        });
        let sideband = beat.sideband.as_ref().map(|given| {
            let of_pair = |lane: Lane| lane.get(first).mux(lane.get(given), lane.on(1).get(given));
            let tags = p.reg_per("pair_sideband", first.stage, PAIR, of_pair);
            let tags = banks.heads_of(&banks.read("sideband", &tags, stage - 2));
            heads.cross(rows, "row_sideband", &tags, PAIR, every)
        });
        let shortest = kinds
            .layouts
            .all
            .iter()
            .map(Layout::bytes)
            .min()
            .unwrap_or(0);
        let has_byte = |size: &Expr, byte: usize| match byte < shortest {
            true => ones(1),
            false => !size.below((byte - kinds.layouts.phase()) / 4 + 1),
        };
        let short_bits = if shortest <= SHORT_BYTES {
            image.width().min(8 * SHORT_BYTES)
        } else {
            0
        };
        let [short, long] =
            image.parts([("short", short_bits), ("long", image.width() - short_bits)]);
        let sizes = rows.at(&size, image.stage - 1).values;
        let is_long = |head: usize| has_byte(&sizes[head], short_bits / 8);
        let mut long = heads.cross(rows, "row_long", &long, 2 * PAIR, is_long);
        if has_tags {
            let framing = rows.at(&framing, starts.stage);
            let framing = heads.cross_note(rows, "long_framing", &framing, 2 * PAIR);
            let scope = m.nest("tags", "Takes out the VLAN tags that a packet lacks.");
            scope.latency(1);
            long = closed_up(rows, &kinds.layouts, &long, &framing);
        }
        let image = [heads.cross(rows, "row_short", &short, PAIR, every), long];
        let [size, framing] = [("row_size", &size), ("row_framing", &framing)]
            .map(|(name, note)| heads.cross_note(rows, name, &rows.at(note, starts.stage), PAIR));
        let scope = m.nest("covers", "Marks the words that each header takes.");
        scope.latency(1);
        let covers = rows.reg("header_covers", size.stage, |lane| {
            let covers = |at: usize| lane.get(&starts) & has_byte(&lane.get(&size), at * unit);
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
