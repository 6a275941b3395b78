//! One queue for each input lane or pair. An entry leaves when the row that it has been given comes.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::blocks::queue::{Address, column, increment, pointer};
use crate::codec::segmented::lanes::{Lanes, Pipe};
use crate::codec::segmented::sizes::QUEUE_BITS;
use crate::rtl::{Expr, Module, RamStyle, all, concat, lit, zeros};

/// Cycles that the handshake takes to stop the input, and the most by which an entry is read after
/// its row was issued.
const LAG: usize = 3 + 5;

/// Where the queues' entries go, in stage 1 of the rows.
pub struct Heads {
    /// The entry is in this row, and in which lane.
    pub hit: Lanes,
    pub lane: Lanes,
    pub notes: Lanes,
}

/// How many entries of one queue can be in a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PerRow {
    One,
    /// Memory gives only one in a cycle, so the next entry is read ahead into a register. Between
    /// two rows that take two, there must be one that takes none.
    Two,
}

/// The queues. Contents go in early, and places and notes later, so neither needs a delay line.
pub struct Banks<'a> {
    tails: Tails<'a>,
    rows: &'a Pipe<'a>,
    /// In stage 0 of the rows: the entry that is read, and whether to keep it as the one ahead.
    reads: Lanes,
    keeps: Option<Lanes>,
    /// One for each queue. With [`PerRow::Two`], those that were read ahead follow.
    pub heads: Heads,
    pub has_room: Expr,
}

/// New logic goes into the submodule of one queue.
fn enter<'a>(m: &'a Module, name: &str, bank: usize) -> impl Drop + use<'a> {
    let scope = m.nest(
        &format!("{name}{bank}"),
        &format!("The queue of input {name} {bank}."),
    );
    scope.timing("until the row of its head comes");
    scope
}

/// The writing of one queue in some stage of the input.
#[derive(Clone)]
struct Tail {
    push: Expr,
    entry: Expr,
    next: Expr,
}

struct Tails<'a> {
    name: &'static str,
    input: &'a Pipe<'a>,
    occupied: Lanes,
    /// By queue and stage.
    made: RefCell<HashMap<(usize, usize), Tail>>,
}

impl Tails<'_> {
    fn at(&self, bank: usize, stage: usize) -> Tail {
        let Self { input, .. } = self;
        let new = || {
            let name = |part: &str| format!("{}{bank}_{part}_s{stage}", self.name);
            let pushes = input.valid(stage - 1) & &input.at(&self.occupied, stage - 1).values[bank];
            let push = input.m.control(&name("push"), pushes);
            let (entry, next) = pointer(input.m, &name("tail"), QUEUE_BITS, &push);
            Tail { push, entry, next }
        };
        let mut made = self.made.borrow_mut();
        made.entry((bank, stage)).or_insert_with(new).clone()
    }
}

impl<'a> Banks<'a> {
    /// `occupied`, `place` and `notes` have one value for each queue. `row` is being issued in stage 0,
    /// and no contents are written before `stage`.
    pub fn new(
        (name, per_row): (&'static str, PerRow),
        (input, rows): (&'a Pipe<'a>, &'a Pipe<'a>),
        stage: usize,
        occupied: &Lanes,
        [place, notes]: [&Lanes; 2],
        row: &Expr,
    ) -> Self {
        let (m, lane_bits) = (input.m, input.lanes.ilog2() as usize);
        let (mut reads, mut keeps, mut rooms) = (Vec::new(), Vec::new(), Vec::new());
        let (mut tags, mut tags_ahead) = (Vec::new(), Vec::new());
        let notes = input.at(notes, place.stage);
        let tails = Tails {
            name,
            input,
            occupied: occupied.clone(),
            made: RefCell::default(),
        };
        for bank in 0..place.values.len() {
            let _scope = enter(m, name, bank);
            let name = |part: &str| format!("{name}{bank}_{part}");
            let (claimed, placed) = (tails.at(bank, stage), tails.at(bank, place.stage));
            let entry = concat([&place.values[bank], &notes.values[bank]]);
            let style = RamStyle::Distributed;
            let places = m.memory(&name("places"), style, &placed.push, &placed.entry, &entry);
            let head = m.state(&name("head"), zeros(QUEUE_BITS));
            let stored = m.wire(&name("stored"), &placed.entry - &head);
            // Whether more than so many entries wait in the next cycle, if none leaves.
            let exceeds = |count: usize| {
                !placed
                    .push
                    .mux(stored.below(count), stored.below(count + 1))
            };
            let look = |part: &str, at: &Expr| {
                let found = m.read(&name(part), &places, at);
                let is_there = m.state(&name(&format!("has_{part}")), zeros(1));
                let is_due = found.slice(lane_bits, row.width()).equals(row);
                let pops = m.wire(
                    &name(&format!("pops_{part}")),
                    rows.valid(0) & &is_there & is_due,
                );
                let tag = concat([found.slice(0, lane_bits), found.above(place.width())]);
                (is_there, pops, tag)
            };
            let (has_first, pops, tag) = look("first", &head);
            let used = m.control(&name("used"), claimed.entry - &head);
            rooms.push(used.below((1 << QUEUE_BITS) - stage - LAG));
            if per_row == PerRow::One {
                m.next_if(&head, &pops, increment(&head));
                m.next(&has_first, pops.mux(exceeds(1), exceeds(0)));
                tags.push(concat([pops, tag]));
                reads.push(head);
                continue;
            }

            let second = m.state(&name("second"), lit(QUEUE_BITS, 1));
            let (has_second, pops_second, second_tag) = look("next", &second);
            for (before, is_there) in [has_first, has_second].iter().enumerate() {
                let after_pops = pops_second.mux(exceeds(before + 2), exceeds(before + 1));
                m.next(is_there, pops.mux(after_pops, exceeds(before)));
            }
            let third = m.wire(&name("third"), increment(&second));
            m.next_if(&head, &pops, pops_second.mux(&third, &second));
            m.next_if(&second, &pops, pops_second.mux(increment(&third), &third));

            // All contents are in by the stage before the places.
            let (filled, is_ahead) = (
                tails.at(bank, place.stage - 1),
                m.state(&name("is_ahead"), zeros(1)),
            );
            let read = m.wire(&name("unread"), is_ahead.mux(&second, &head));
            let meaning = "The first of two entries in a row has been read ahead.";
            m.assert(
                &name("reads_in_time"),
                !(&pops & &pops_second) | &is_ahead,
                meaning,
            );
            let is_direct = m.wire(&name("is_direct"), &pops & (pops_second | !&is_ahead));
            let turns_over = m.wire(&name("turns_over"), &pops | !&is_ahead);
            m.next_if(
                &is_ahead,
                &turns_over,
                read.differs(filled.entry) & !&is_direct,
            );
            tags.push(concat([is_direct, is_ahead.mux(second_tag, &tag)]));
            tags_ahead.push(concat([pops & is_ahead, tag]));
            reads.push(read);
            keeps.push(turns_over);
        }
        tags.extend(tags_ahead);
        let tags = rows.register(&Lanes::new(&format!("{name}_tag"), 0, tags));
        let [hit, lane, notes] = tags.parts([
            (&format!("{name}_hit"), 1),
            (&format!("{name}_lane"), lane_bits),
            (&format!("{name}_notes"), notes.width()),
        ]);
        Self {
            tails,
            rows,
            reads: Lanes::new(&format!("{name}_entry"), 0, reads),
            keeps: (per_row == PerRow::Two).then(|| Lanes::new(&format!("{name}_keeps"), 0, keeps)),
            heads: Heads { hit, lane, notes },
            has_room: all(rooms),
        }
    }

    /// Stores `contents` with each entry. Gives that of the one which is read, in `stage` of the rows.
    pub fn read(&self, name: &str, contents: &Lanes, stage: usize) -> Lanes {
        let (m, reads) = (self.rows.m, self.rows.at(&self.reads, stage - 1));
        let stored = contents.values.iter().enumerate().map(|(bank, value)| {
            let _scope = enter(m, self.tails.name, bank);
            let name = format!("{}{bank}_{name}", self.tails.name);
            let tail = self.tails.at(bank, contents.stage);
            let write = Address::new(m, &format!("{name}_write"), tail.next.gate(!m.rst()));
            let read = Address::new(m, &format!("{name}_read"), &reads.values[bank]);
            column(m, &name, &tail.push, &write, &read, value)
        });
        Lanes::new(&format!("head_{name}"), stage, stored.collect())
    }

    /// From what [`Banks::read`] gives: a cycle later, a value for each input of the network.
    pub fn heads_of(&self, read: &Lanes) -> Lanes {
        let mut heads = self.rows.register(read);
        let Some(keeps) = &self.keeps else {
            return heads;
        };
        let keeps = self.rows.at(keeps, heads.stage).values;
        let ahead = keeps.iter().zip(&heads.values);
        let ahead = ahead.map(|(keeps, value)| self.rows.m.reg_if("ahead", keeps, value));
        heads.values.extend(Vec::from_iter(ahead));
        // Picked ahead of a register, or synthesis copies this multiplexer into each that it feeds.
        if let Some(direct) = self.heads.pick_shared(self.rows, "direct", read) {
            let direct = self.rows.m.reg("direct", direct);
            heads.values.splice(..read.values.len(), [direct]);
        }
        heads
    }
}
