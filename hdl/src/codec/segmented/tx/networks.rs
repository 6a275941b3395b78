//! From the heads of the queues to the output lanes.

use super::banks::Heads;
use crate::blocks::choice::Choice;
use crate::codec::segmented::lanes::{Lanes, Pipe};
use crate::codec::segmented::sizes::PAIR;
use crate::rtl::{Expr, any, one_hot, ones};

/// A LUT6 is a 4-to-1 multiplexer.
const RADIX_BITS: usize = 2;

impl Heads {
    /// Takes each head's `value` to the group of `stride` lanes that it goes to, in one cycle.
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
        let choice =
            |conditions: Vec<Expr>| Choice::new(rows.m, &format!("{name}_from"), conditions);
        let mut sources =
            Vec::from_iter((0..hit.len()).map(|head| (head..head + 1, value.values[head].clone())));
        // Beside heads that were read ahead, a row has at most one that was not. So those need
        // only one input of each group's multiplexer.
        let banks = rows.lanes / PAIR;
        if hit.len() > banks.max(1 << RADIX_BITS) {
            let direct = choice(hit[..banks].to_vec()).pick(value.values[..banks].to_vec());
            sources.splice(
                ..banks,
                [(0..banks, rows.m.wire(&format!("{name}_direct"), direct))],
            );
        }
        rows.reg_per(name, value.stage, stride, |group| {
            let comes = |head: usize| {
                let to = lane[head].above(stride.ilog2() as usize);
                let is_here = match stride == rows.lanes {
                    true => ones(1),
                    false => to.is(group.index / stride),
                };
                &hit[head] & wanted(head) & is_here
            };
            let conditions = sources
                .iter()
                .map(|(heads, _)| any(heads.clone().map(comes)));
            choice(conditions.collect()).pick(sources.iter().map(|(_, value)| value.clone()))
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
