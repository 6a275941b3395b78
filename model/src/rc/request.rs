//! New requests.

use super::ledger::Sent;
use super::message::Message;
use super::{Event, Monitor, Rule, Seen, Verb};

/// A first request that is less far past the agreed PSN may follow others that were not seen.
const MOST_UNSEEN_AT_START: i64 = 4096;
/// The PSNs that a Read is allowed if its RETH was not seen.
const LONGEST_UNSEEN_READ: i64 = 1 << 20;
/// More than any limit that the CM can state.
const MOST_OPEN_READS: usize = 512;

impl Monitor {
    pub(super) fn request(&mut self, seen: &Seen, verb: Verb, out: &mut Vec<Event>) {
        if self.first.is_none() {
            self.start(seen, out);
        }
        let psn = self.unwrapped(seen.psn);
        if self.terms.is_unreliable {
            return self.unreliable(psn, seen, verb, out);
        }
        self.ledger.trim(self.memory, self.acknowledged);
        let due = self.cursor.max(self.acknowledged);
        self.passed_over
            .take_if(|own| *own == psn || *own < self.acknowledged);
        self.passed_over = self
            .passed_over
            .or((due < psn.min(self.next)).then_some(due));
        if psn < self.next {
            return self.resend(psn, seen, out);
        }
        // A Middle or a Last has at least its First before it.
        self.settle_read_before(psn - i64::from(!seen.starts()));
        if let Some(ahead) = self
            .ahead
            .take_if(|own| psn < own.reach && !own.is_credible)
        {
            out.push(self.unsent(ahead));
        }
        if let Some(ahead) = self.ahead.filter(|own| psn < own.reach) {
            // It has been answered, so this is a duplicate of one that was not seen.
            self.duplicates_until = ahead.reach;
        }
        let follows_gap = psn > self.next;
        if follows_gap {
            self.ledger.push(self.next..psn, None);
            self.msn.skip(self.next..psn, seen.starts().into());
            self.gap(psn, seen, out);
        }
        self.fresh(psn, seen, verb, follows_gap, out);
        if let Some(ahead) = self.ahead.take_if(|own| own.reach <= self.next) {
            self.acknowledge(ahead.reach, None, out);
        }
    }

    fn start(&mut self, seen: &Seen, out: &mut Vec<Event>) {
        let agreed = self.terms.first_psn.unwrap_or(seen.psn);
        (self.next, self.acknowledged) = (agreed.into(), agreed.into());
        let mut first = self.next;
        let most = if self.terms.is_complete {
            0
        } else {
            MOST_UNSEEN_AT_START
        };
        if !(first..=first + most).contains(&self.unwrapped(seen.psn)) {
            let what = format!(
                "the first PSN is {}, and the CM agreed on {agreed}",
                seen.psn
            );
            out.push(Event::breach(Rule::StartingPsn, seen.index, what));
            first = seen.psn.into();
        }
        self.first = Some(first);
        [
            self.next,
            self.cursor,
            self.acknowledged,
            self.message_start,
        ] = [first; 4];
    }

    fn gap(&mut self, psn: i64, seen: &Seen, out: &mut Vec<Event>) {
        out.push(Event::Gap(self.next..psn));
        (self.has_gaps, self.message) = (true, Message::Unknown);
        if self.terms.is_complete {
            let what = format!(
                "the PSN is {}, expected {}",
                seen.psn,
                self.wire_psn(self.next)
            );
            out.push(Event::breach(Rule::PsnSkipped, seen.index, what));
        }
    }

    /// A UC receiver follows any jump, so each packet is checked as a new one.
    fn unreliable(&mut self, psn: i64, seen: &Seen, verb: Verb, out: &mut Vec<Event>) {
        if psn > self.next {
            self.gap(psn, seen, out);
        } else if psn != self.cursor {
            self.message = Message::Unknown;
        }
        self.message.advance(seen, verb, out);
        self.mtu.examine(seen, out);
        out.push(match psn < self.next {
            true => Event::Resent { was_absent: false },
            false => Event::Fresh,
        });
        self.cursor = psn + 1;
        self.next = self.next.max(self.cursor);
        self.acknowledged = self.next;
    }

    /// The fewest and the most PSNs that a request takes.
    pub(super) fn span(&self, sent: &Sent) -> (i64, i64) {
        let mut spans = self
            .mtu
            .spans(sent.operation, sent.target.map(|target| target.len));
        let least = spans.next().unwrap_or(1);
        match sent.target {
            None if sent.verb() == Verb::Read => (least, LONGEST_UNSEEN_READ),
            _ => (least, spans.last().unwrap_or(least)),
        }
    }

    /// Gives the last request the PSNs up to `end`, out of its slack.
    pub(super) fn extend_read(&mut self, end: i64) {
        let end = end.clamp(self.next, self.next + self.slack);
        if let Some(last) = self.ledger.last() {
            last.psns.end = end;
        }
        if self.cursor == self.next {
            self.cursor = end;
        }
        (self.slack, self.next) = (self.slack - (end - self.next), end);
    }

    /// The next request shows where a Read of unknown span ended.
    fn settle_read_before(&mut self, psn: i64) {
        let (mtu, from) = (self.mtu, self.next);
        let Some(last) = self.ledger.last().filter(|_| self.slack > 0) else {
            return;
        };
        let end = match last
            .sent
            .and_then(|sent| Some((sent.operation, sent.target?.len)))
        {
            Some((operation, len)) => {
                let ends = mtu
                    .spans(operation, Some(len))
                    .map(|span| last.psns.start + span);
                ends.filter(|&end| end <= psn).last().unwrap_or(from)
            }
            None => psn,
        };
        self.extend_read(end);
        self.slack = 0;
        if self.next > from {
            // An unseen request may have had some of those PSNs.
            self.msn.skip(from..self.next, 0);
        }
    }

    fn fresh(
        &mut self,
        psn: i64,
        seen: &Seen,
        verb: Verb,
        follows_gap: bool,
        out: &mut Vec<Event>,
    ) {
        let before = out.len();
        self.message.advance(seen, verb, out);
        self.mtu.examine(seen, out);
        let is_misaligned = verb == Verb::Atomic && seen.target.is_some_and(|own| own.va % 8 != 0);
        let sent = Sent {
            messages: self.msn.messages,
            is_invalid: !seen.is_damaged && (out.len() > before || is_misaligned),
            may_be_rest: follows_gap || self.ahead.is_some(),
            ..Sent::new(seen)
        };
        out.push(Event::Fresh);

        let (least, most) = self.span(&sent);
        (self.next, self.cursor, self.slack) = (psn + least, psn + least, most - least);
        self.ledger.push(psn..self.next, Some(sent));
        if seen.is_damaged {
            self.msn.skip(psn..psn + 1, 0);
        } else {
            self.msn.messages = self.msn.messages.wrapping_add(seen.ends().into());
        }
        if seen.starts() {
            self.message_start = psn;
        }
        self.longest_message = self.longest_message.max(self.next - self.message_start);
        if verb.has_own_response() && !seen.is_damaged {
            self.count_read(seen, out);
        }
    }

    /// If an older response may have passed unseen, the breach stands only once that response comes.
    fn count_read(&mut self, seen: &Seen, out: &mut Vec<Event>) {
        let Some(limit) = self.terms.read_limit else {
            return;
        };
        if let Some(oldest) = self.reads.len().checked_sub(limit.into()) {
            match self.reads.get_mut(oldest) {
                Some((_, early)) if !self.terms.is_complete => *early = Some(seen.index),
                _ => out.push(self.over_read_limit(seen.index)),
            }
        }
        if self.reads.len() == MOST_OPEN_READS {
            self.reads.pop_front();
        }
        self.reads.push_back((self.next, None));
    }
}
