//! The responder's count of messages.

use std::ops::{Range, RangeInclusive};

use super::Rule;
use crate::address::Psn;

const MASK: i64 = 0xFF_FFFF;

/// The MSN is the messages that were seen to end plus a base, which holds all the others.
pub(super) struct Msn {
    /// The least and the most that the base can be.
    base: Option<(i64, i64)>,
    /// The same for the messages in gaps that no response has passed yet.
    unseen: (i64, i64),
    /// The first PSN after those gaps.
    counts_from: i64,
    /// The messages that were seen to end.
    pub messages: u32,
}

impl Msn {
    pub fn new(starts_at_zero: bool) -> Self {
        Self {
            base: starts_at_zero.then_some((0, 0)),
            unseen: (0, 0),
            counts_from: i64::MIN,
            messages: 0,
        }
    }

    /// Up to one message may have ended at each of these PSNs, and `least` did.
    pub fn skip(&mut self, psns: Range<i64>, least: i64) {
        self.unseen = (self.unseen.0 + least, self.unseen.1 + psns.end - psns.start);
        self.counts_from = psns.end;
    }

    /// By how much `msn` is ahead of the messages that were seen.
    pub fn surplus(&self, msn: u32) -> i64 {
        match self.base {
            Some((least, _)) => since(msn, least + i64::from(self.messages)),
            None => i64::from(msn) - i64::from(self.messages),
        }
    }

    /// Checks the MSN of a response, which must count `done` of the messages seen.
    /// It may count later ones too, as a responder can be ahead of its responses.
    pub fn check(
        &mut self,
        psn: i64,
        msn: u32,
        done: u32,
        may_be_higher: bool,
    ) -> Option<(Rule, String)> {
        if psn < self.counts_from {
            return None;
        }
        let unseen = std::mem::take(&mut self.unseen);
        let done = i64::from(self.messages) - i64::from(self.messages.wrapping_sub(done));
        let counts = done..=self.messages.into();
        let Some((least, most)) = self.base else {
            self.base = Some(bases(msn.into(), &counts)).filter(|_| !may_be_higher);
            return None;
        };
        let (least, most) = (least + unseen.0, most + unseen.1);
        let (low, high) = bases(least + done + since(msn, least + done), &counts);
        let low = if may_be_higher { least } else { low };
        self.base = Some((least.max(low), most.min(high))).filter(|(least, most)| least <= most);
        if self.base.is_some() {
            return None;
        }
        let expected = match [least + done, most + counts.end()].map(|msn| msn & MASK) {
            [least, most] if least == most => least.to_string(),
            [least, most] => format!("{least} to {most}"),
        };
        Some(match (least - unseen.0..least).contains(&high) {
            true => (
                Rule::GapAccepted,
                format!("it passes a gap, but its MSN of {msn} leaves out the messages in the gap"),
            ),
            false => (Rule::Msn, format!("the MSN is {msn}, expected {expected}")),
        })
    }
}

fn since(msn: u32, count: i64) -> i64 {
    Psn(msn).since(Psn((count & MASK) as u32)).into()
}

fn bases(msn: i64, counts: &RangeInclusive<i64>) -> (i64, i64) {
    (msn - counts.end(), msn - counts.start())
}
