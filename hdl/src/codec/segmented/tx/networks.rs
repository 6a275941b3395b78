//! From the heads of the queues to the output lanes.

use std::iter::once;
use std::ops::Range;

use super::banks::Heads;
use crate::blocks::choice::Choice;
use crate::codec::segmented::lanes::{Lanes, Pipe};
use crate::codec::segmented::sizes::PAIR;
use crate::rtl::{Expr, any, one_hot, ones};

/// A LUT6 is a 4-to-1 multiplexer.
const RADIX_BITS: usize = 2;

impl Heads {
    /// The heads behind each input of [`Heads::cross`]. Beside heads that were read ahead, a row has
    /// at most one that was not. So where inputs are dear, those share the first.
    fn inputs(&self, rows: &Pipe) -> Vec<Range<usize>> {
        let (heads, banks) = (self.hit.values.len(), rows.lanes / PAIR);
        let is_shared = heads > banks.max(1 << RADIX_BITS);
        let shared = if is_shared { banks } else { 1 };
        let others = (shared..heads).map(|head| head..head + 1);
        once(0..shared).chain(others).collect()
    }

    /// Of the values of the heads that share an input, the one that is in the row.
    pub fn pick_shared(&self, rows: &Pipe, name: &str, value: &Lanes) -> Option<Expr> {
        let shared = self.inputs(rows).swap_remove(0);
        (shared.len() > 1).then(|| {
            let hit = &rows.at(&self.hit, value.stage - 1).values[shared.clone()];
            Choice::new(rows.m, &format!("{name}_from"), hit.to_vec())
                .pick(value.values[shared].to_vec())
        })
    }

    /// As [`Heads::cross`] for a note, which every head has.
    pub fn cross_note(&self, rows: &Pipe, name: &str, note: &Lanes, stride: usize) -> Lanes {
        let mut inputs = note.clone();
        if let Some(direct) = self.pick_shared(rows, name, note) {
            let direct = rows.m.wire(&format!("{name}_direct"), direct);
            inputs.values.splice(..rows.lanes / PAIR, [direct]);
        }
        self.cross(rows, name, &inputs, stride, |_| ones(1))
    }

    /// Takes each input's `value` to the group of `stride` lanes that it goes to, in one cycle.
    /// Only the heads that are `wanted` count, and those must go to different groups. `wanted` is
    /// given a head's number, and answers for the stage before that of `value`.
    pub fn cross(
        &self,
        rows: &Pipe,
        name: &str,
        value: &Lanes,
        stride: usize,
        wanted: impl Fn(usize) -> Expr,
    ) -> Lanes {
        let [hit, lane] = [&self.hit, &self.lane].map(|tag| rows.at(tag, value.stage - 1).values);
        rows.reg_per(name, value.stage, stride, |group| {
            let comes = |head: usize| {
                let to = lane[head].above(stride.ilog2() as usize);
                let is_here = match stride == rows.lanes {
                    true => ones(1),
                    false => to.is(group.index / stride),
                };
                &hit[head] & wanted(head) & is_here
            };
            let inputs = self.inputs(rows).into_iter();
            let conditions = inputs.map(|heads| any(heads.map(comes)));
            Choice::new(rows.m, &format!("{name}_from"), conditions).pick(value.values.clone())
        })
    }

    /// Takes each head's `value`, which is in stage 2, to its lane, and says which lanes got one.
    ///
    /// This is a butterfly that settles the lane's high digit first. Two heads could collide only
    /// if they came from at least four lanes apart and went to fewer, which the plan rules out.
    pub fn spread(&self, rows: &Pipe, name: &str, value: &Lanes) -> (Lanes, Lanes) {
        let lane_bits = self.lane.width();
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
