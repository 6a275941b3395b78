//! The latest requests, in PSN order.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Seen, Target, Verb};
use crate::Operation;

/// A request, as its first sound copy had it. Its number and time are those of its latest copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    pub index: u64,
    pub time: u64,
    pub operation: Operation,
    pub target: Option<Target>,
    pub(super) len: u32,
    pub(super) digest: Option<u32>,
    /// The value that its atomic ACK had.
    pub(super) original: Option<u64>,
    /// The messages that were seen to end before it, and whether it ends one.
    pub(super) messages: u32,
    pub(super) ends: bool,
    pub(super) is_resent: bool,
    /// No sound copy was seen.
    pub is_damaged: bool,
    /// A responder must refuse it.
    pub(super) is_invalid: bool,
    /// It is a Read that may be the rest of an unseen one.
    pub(super) may_be_rest: bool,
    /// It is a Read of which less than the rest was asked for again.
    pub(super) is_shortened: bool,
}

impl Sent {
    pub(super) fn new(seen: &Seen) -> Self {
        Self {
            index: seen.index,
            time: seen.time,
            operation: seen.operation,
            target: seen.target.filter(|_| !seen.is_damaged),
            len: seen.len,
            digest: seen.digest,
            original: None,
            messages: 0,
            ends: seen.ends(),
            is_resent: false,
            is_damaged: seen.is_damaged,
            is_invalid: false,
            may_be_rest: false,
            is_shortened: false,
        }
    }

    pub fn verb(&self) -> Verb {
        Verb::of(self.operation).unwrap_or(Verb::Send)
    }
}

/// The PSNs of one request, or of a gap.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub psns: Range<i64>,
    pub sent: Option<Sent>,
}

/// Acknowledged requests are kept in case they come again, but no more than this.
const MOST_ACKNOWLEDGED: usize = 128;

/// Entries that follow on from each other. The oldest are forgotten.
#[derive(Default)]
pub(super) struct Ledger(VecDeque<Entry>);

impl Ledger {
    fn position(&self, psn: i64) -> usize {
        self.0.partition_point(|entry| entry.psns.end <= psn)
    }

    pub fn find(&mut self, psn: i64) -> Option<&mut Entry> {
        let at = self.position(psn);
        self.0.get_mut(at).filter(|entry| entry.psns.start <= psn)
    }

    pub fn last(&mut self) -> Option<&mut Entry> {
        self.0.back_mut()
    }

    /// The entries that hold any of `psns`, each with its share of them.
    pub fn within(&self, psns: Range<i64>) -> impl Iterator<Item = (Range<i64>, Option<&Sent>)> {
        let entries = self.0.range(self.position(psns.start)..);
        entries.map_while(move |entry| {
            let share = entry.psns.start.max(psns.start)..entry.psns.end.min(psns.end);
            (!share.is_empty()).then_some((share, entry.sent.as_ref()))
        })
    }

    pub fn push(&mut self, psns: Range<i64>, sent: Option<Sent>) {
        // Most of a large capture's flows are short.
        self.0.reserve_exact(usize::from(self.0.len() < 4));
        self.0.push_back(Entry { psns, sent });
    }

    /// Puts a request into the gap that holds its first PSN, as far as it fits.
    pub fn fill(&mut self, psns: Range<i64>, sent: Sent) {
        let at = self.position(psns.start);
        let Some(gap) = self.0.remove(at) else { return };
        let end = psns.end.min(gap.psns.end);
        let pieces = [
            (end..gap.psns.end, None),
            (psns.start..end, Some(sent)),
            (gap.psns.start..psns.start, None),
        ];
        for (psns, sent) in pieces.into_iter().filter(|(psns, _)| !psns.is_empty()) {
            self.0.insert(at, Entry { psns, sent });
        }
    }

    /// Leaves fewer than `limit` entries, so that the next request needs no more room.
    pub fn trim(&mut self, limit: usize, acknowledged: i64) {
        let is_stale = |entry: &Entry| entry.psns.end <= acknowledged;
        while self.0.len() >= limit.max(2) || self.0.get(MOST_ACKNOWLEDGED).is_some_and(is_stale) {
            self.0.pop_front();
        }
        if self.0.capacity() > 2 * limit {
            self.0.shrink_to(limit);
        }
    }
}
