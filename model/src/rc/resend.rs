//! Requests that come again.

use std::time::Duration;

use super::ledger::Sent;
use super::monitor::OpenRnr;
use super::{Event, Monitor, Rule, Seen, Verb};
use crate::address::Mtu;

/// Some requesters take this retry count as "for ever".
const ENDLESS_RETRIES: u8 = 7;

impl Monitor {
    pub(super) fn resend(&mut self, psn: i64, seen: &Seen, out: &mut Vec<Event>) {
        let entry = self.ledger.find(psn).cloned();
        let request = entry.as_ref().and_then(|entry| entry.sent);
        let goes_back = psn < self.cursor;
        if goes_back {
            self.rewind(psn, seen, out);
            out.push(Event::Rewind { psn, request });
        }
        // A requester that has gone back further, for another reason, has not taken the RNR NAK.
        if let Some(rnr) = self.rnr.take_if(|rnr| psn <= rnr.psn)
            && goes_back
            && psn == rnr.psn
        {
            out.extend(impatience(rnr, seen));
        }
        self.duplicates_until = self.next + self.slack;
        let was_absent = entry.is_some() && request.is_none();
        out.push(Event::Resent { was_absent });

        let copy = Sent {
            is_resent: true,
            ..Sent::new(seen)
        };
        let (least, most) = self.span(&copy);
        self.cursor = psn + least;
        let Some(entry) = entry else { return };
        let offset = psn - entry.psns.start;
        let kept = match entry.sent {
            None => {
                self.mtu.examine(seen, out);
                return self.ledger.fill(
                    psn..psn + most,
                    Sent {
                        may_be_rest: true,
                        ..copy
                    },
                );
            }
            Some(first) if first.is_damaged && offset == 0 => Sent {
                messages: first.messages,
                ends: false,
                ..copy
            },
            Some(mut first) => {
                let is_within = offset < self.span(&first).0;
                let difference = match (first.verb(), seen.verb()) {
                    _ if first.is_damaged || seen.is_damaged => None,
                    (Verb::Read, Some(Verb::Read)) if is_within => {
                        self.rest = (offset > 0).then_some(psn).or(self.rest);
                        read_difference(&mut first, seen, offset, self.mtu.known)
                    }
                    _ if is_within => difference(&first, seen),
                    _ => None,
                };
                out.extend(difference.map(|what| {
                    let what = format!("PSN {} was packet {}, but {what}", seen.psn, first.index);
                    Event::breach(Rule::ResendDiffers, seen.index, what)
                }));
                Sent {
                    index: seen.index,
                    time: seen.time,
                    is_resent: true,
                    ..first
                }
            }
        };
        if let Some(entry) = self.ledger.find(psn) {
            entry.sent = Some(kept);
        }
    }

    fn rewind(&mut self, psn: i64, seen: &Seen, out: &mut Vec<Event>) {
        let count = if self.retries.0 == psn {
            self.retries.1.saturating_add(1)
        } else {
            1
        };
        self.retries = (psn, count);
        if let Some(limit) = self.terms.retry_count
            && limit < ENDLESS_RETRIES
            && count > limit.into()
        {
            let what = format!("this is retry {count}, and the retry count is {limit}");
            out.push(Event::breach(Rule::RetryLimit, seen.index, what));
        }

        let Some(mut nak) = self.nak else { return };
        nak.is_rewound = true;
        nak.is_obeyed |= psn <= nak.psn;
        if nak.is_obeyed {
            nak.late_start = None;
        } else if self.terms.is_complete {
            out.push(self.late_start(seen.index, nak));
        } else if let Some(earlier) = nak
            .late_start
            .replace(seen.index)
            .filter(|_| !self.has_gaps)
        {
            out.push(self.late_start(earlier, nak));
        }
        self.nak = Some(nak);
    }
}

fn impatience(rnr: OpenRnr, seen: &Seen) -> Option<Event> {
    // Timers are coarse, and many captures count in microseconds.
    let least = (rnr.wait - rnr.wait / 8).saturating_sub(1000);
    let waited = seen
        .time
        .checked_sub(rnr.time)
        .filter(|&waited| rnr.time > 0 && waited < least)?;
    let [waited, wait] = [waited, rnr.wait].map(Duration::from_nanos);
    let what = format!(
        "it comes {waited:?} after packet {}, which asked for {wait:?}",
        rnr.index
    );
    Some(Event::breach(Rule::RnrWait, seen.index, what))
}

fn difference(first: &Sent, seen: &Seen) -> Option<String> {
    let differ = |one: Option<u32>, other| one.zip(other).is_some_and(|(one, other)| one != other);
    Some(match (first.target, seen.target) {
        _ if first.operation != seen.operation => {
            format!(
                "{} has become {}",
                first.operation.name(),
                seen.operation.name()
            )
        }
        _ if first.len != seen.len => format!("its {} bytes have become {}", first.len, seen.len),
        (Some(old), Some(new)) if old != new => format!("{old} has become {new}"),
        _ if differ(first.digest, seen.digest) => "its data has changed".into(),
        _ => return None,
    })
}

/// A Read may be asked for again from any of its PSNs on, in whole or in part.
fn read_difference(first: &mut Sent, seen: &Seen, offset: i64, mtu: Option<Mtu>) -> Option<String> {
    let (mut rest, asked) = first.target.zip(seen.target)?;
    let done = if offset == 0 {
        0
    } else {
        offset as u64 * mtu?.bytes() as u64
    };
    rest.va = rest.va.wrapping_add(done);
    rest.len = rest.len.saturating_sub(done as u32);
    first.is_shortened |= asked.len < rest.len;
    let is_right = (asked.va, asked.r_key) == (rest.va, rest.r_key) && asked.len <= rest.len;
    (!is_right).then(|| format!("this asks for {asked}, and what is left is {rest}"))
}
