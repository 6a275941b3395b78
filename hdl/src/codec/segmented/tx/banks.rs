//! One queue for each input lane or pair, and the networks from their heads to the output lanes.

use crate::blocks::choice::Choice;
use crate::blocks::queue::{Address, column, pointer};
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::QUEUE_BITS;
use crate::rtl::{Expr, Module, RamStyle, all, any, concat, one_hot, ones};

/// Cycles that the handshake takes to stop the input, and the most by which an entry is read after
/// its row was issued.
const LAG: usize = 3 + 5;
/// A LUT6 is a 4-to-1 multiplexer.
const RADIX_BITS: usize = 2;

/// The queues. Contents go in early, and places and notes later, so neither needs a delay line.
pub struct Banks<'a> {
    name: &'static str,
    input: &'a Pipe<'a>,
    rows: &'a Pipe<'a>,
    /// The input stage in which contents are written, and each queue's enable and address.
    stage: usize,
    writes: Vec<(Expr, Address)>,
    heads: Lanes,
    /// In stage 1 of the rows: the queue's head is in this row, and in which lane.
    pub hit: Lanes,
    pub lane: Lanes,
    pub notes: Lanes,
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

impl<'a> Banks<'a> {
    /// `occupied`, `place` and `notes` have one value for each queue. `row` is being issued in stage 0.
    pub fn new(
        name: &'static str,
        (input, rows): (&'a Pipe<'a>, &'a Pipe<'a>),
        stage: usize,
        occupied: &Lanes,
        [place, notes]: [&Lanes; 2],
        row: &Expr,
    ) -> Self {
        let (m, lane_bits) = (input.m, input.lanes.ilog2() as usize);
        let (mut writes, mut heads, mut tags, mut rooms) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let notes = input.at(notes, place.stage);
        for bank in 0..place.values.len() {
            let _scope = enter(m, name, bank);
            let name = |part: &str| format!("{name}{bank}_{part}");
            let pushes = |stage| input.valid(stage) & &input.at(occupied, stage).values[bank];
            let push = m.control(&name("push"), pushes(stage - 1));
            let (tail, next) = pointer(m, &name("tail"), QUEUE_BITS, &push);
            writes.push((push, Address::new(m, &name("write"), next.gate(!m.rst()))));

            let push = m.control(&name("push_place"), pushes(place.stage - 1));
            let (placed, _) = pointer(m, &name("placed"), QUEUE_BITS, &push);
            let pop = m.later_wire(&name("pop"), 1);
            let (head, _) = pointer(m, &name("head"), QUEUE_BITS, &pop);
            let entry = concat([&place.values[bank], &notes.values[bank]]);
            let places = m.memory(
                &name("places"),
                RamStyle::Distributed,
                push,
                &placed,
                &entry,
            );
            let first = m.read(&name("place"), &places, &head);
            let is_due = first.slice(lane_bits, row.width()).equals(row);
            m.assign(&pop, rows.valid(0) & head.differs(placed) & is_due);
            let used = m.control(&name("used"), tail - &head);
            rooms.push(used.below((1 << QUEUE_BITS) - stage - LAG));
            tags.push(concat([
                pop,
                first.slice(0, lane_bits),
                first.above(place.width()),
            ]));
            heads.push(head);
        }
        let tags = rows.register(&Lanes::new(&format!("{name}_tag"), 0, tags));
        let [hit, lane, notes] = tags.parts([
            (&format!("{name}_hit"), 1),
            (&format!("{name}_lane"), lane_bits),
            (&format!("{name}_notes"), notes.width()),
        ]);
        let heads = Lanes::new(&format!("{name}_entry"), 0, heads);
        Self {
            name,
            input,
            rows,
            stage,
            writes,
            heads,
            hit,
            lane,
            notes,
            has_room: all(rooms),
        }
    }

    /// Stores `contents` with each entry, and gives that of each head in `stage` of the rows.
    pub fn carry(&self, name: &str, contents: &Lanes, stage: usize) -> Lanes {
        let (m, heads) = (self.rows.m, self.rows.at(&self.heads, stage - 2));
        let contents = self.input.at(contents, self.stage).values;
        let stored = contents.iter().enumerate().map(|(bank, contents)| {
            let _scope = enter(m, self.name, bank);
            let (name, (push, write)) = (format!("{}{bank}_{name}", self.name), &self.writes[bank]);
            let read = Address::new(m, &format!("{name}_read"), &heads.values[bank]);
            column(m, &name, push, write, &read, contents)
        });
        self.rows.register(&Lanes::new(
            &format!("head_{name}"),
            stage - 1,
            stored.collect(),
        ))
    }

    /// Takes each head's `value` to the group of `stride` lanes that it goes to, in one cycle.
    /// Only the heads that are `wanted` count, and those must go to different groups.
    pub fn cross(
        &self,
        name: &str,
        value: &Lanes,
        stride: usize,
        wanted: impl Fn(Lane) -> Expr,
    ) -> Lanes {
        let (rows, step) = (self.rows, self.rows.lanes / value.values.len());
        rows.reg_per(name, value.stage, stride, |group| {
            let comes = |bank: usize| {
                let from = rows.lane(value.stage - 1, bank * step);
                let to = from.get(&self.lane).above(stride.ilog2() as usize);
                let is_here = if stride == rows.lanes {
                    ones(1)
                } else {
                    to.is(group.index / stride)
                };
                from.get(&self.hit) & wanted(from) & is_here
            };
            let choice = Choice::new(
                rows.m,
                &format!("{name}_from"),
                (0..value.values.len()).map(comes),
            );
            choice.pick(value.values.iter().cloned())
        })
    }

    /// Takes each head's `value`, which is in stage 2, to its lane, and says which lanes got one.
    ///
    /// This is a butterfly that settles the lane's high digit first. Two heads could collide only
    /// if they came from at least four lanes apart and went to fewer, which the plan rules out.
    pub fn spread(&self, name: &str, value: &Lanes) -> (Lanes, Lanes) {
        let (rows, lane_bits) = (self.rows, self.lane.width());
        let (mut hit, mut target, mut value) = (self.hit.clone(), self.lane.clone(), value.clone());
        for low in (0..lane_bits).step_by(RADIX_BITS).rev() {
            let bits = RADIX_BITS.min(lane_bits - low);
            let digit = |lane: usize| lane >> low & ((1 << bits) - 1);
            let sources =
                |lane: usize| (0..1 << bits).map(move |other| lane ^ (digit(lane) ^ other) << low);
            let arrivals = |lane: usize| {
                let arrival = |from: usize| {
                    let goes_here = target.values[from].slice(low, bits).is(digit(lane));
                    (&hit.values[from] & goes_here, target.values[from].clone())
                };
                sources(lane).map(arrival).collect::<Vec<_>>()
            };
            let name = format!("{name}_by{}", 1 << low);
            let stage = hit.stage;
            value = rows.reg(&name, value.stage, |lane| {
                let conditions = arrivals(lane.index).into_iter().map(|(arrives, _)| arrives);
                let choice = Choice::new(rows.m, &format!("{name}_from"), conditions);
                choice.pick(sources(lane.index).map(|from| value.values[from].clone()))
            });
            (hit, target) = (
                rows.reg(&format!("{name}_hit"), stage, |lane| {
                    any(arrivals(lane.index).into_iter().map(|(arrives, _)| arrives))
                }),
                rows.reg(&format!("{name}_lane"), stage, |lane| {
                    one_hot(lane_bits, arrivals(lane.index))
                }),
            );
        }
        (hit, value)
    }
}
