//! The sum behind an IPv4 header's checksum.

use super::lanes::{Lane, Lanes, Pipe};
use super::sizes::PAIR;

/// For each pair of segments, the sum of `terms` with all its carries. Each level takes a cycle.
pub fn sum(p: &Pipe, mut terms: Vec<Lanes>) -> Lanes {
    while terms.len() > 1 {
        let add = |pair: &[Lanes]| {
            let [one, other] = pair else {
                return pair[0].clone();
            };
            let width = one.width().max(other.width()) + 1;
            let sum = |lane: Lane| lane.get(one).resize(width) + lane.get(other).resize(width);
            p.reg_per("ip_sum", one.stage.max(other.stage), PAIR, sum)
        };
        terms = terms.chunks(2).map(add).collect();
    }
    terms.remove(0)
}
