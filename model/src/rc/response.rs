//! What a response acknowledges, and NAKs.

use super::message::Message;
use super::monitor::{Ahead, OpenNak, OpenRnr};
use super::{Event, Monitor, Quirk, Rule, Seen};
use crate::Operation;
use crate::header::{Nak, Syndrome};

/// An unseen message is taken to have up to this many packets, unless longer ones were seen.
const USUAL_MESSAGE: i64 = 16;
/// How far into an open message an ACK may be past the last packet seen.
const USUAL_WINDOW: i64 = 128;

impl Monitor {
    pub(super) fn response(&mut self, seen: &Seen, out: &mut Vec<Event>) {
        let (Some(first), psn) = (self.first, self.unwrapped(seen.psn)) else {
            return;
        };
        let is_plain = seen.operation == Operation::Acknowledge;
        let syndrome = match seen.aeth {
            Some((syndrome, _)) => syndrome,
            None if is_plain => return,
            None => Syndrome::Ack(0),
        };
        let is_ack = matches!(syndrome, Syndrome::Ack(_));
        if matches!(syndrome, Syndrome::Reserved(_)) || !(is_ack || is_plain) {
            let (name, code) = (seen.operation.name(), u8::from(syndrome));
            let what = format!("{name} has the syndrome {code:#04x} ({syndrome})");
            return out.push(Event::breach(Rule::Syndrome, seen.index, what));
        }
        self.mtu.examine(seen, out);
        if psn < first {
            return;
        }
        self.retries.1 = 0;
        if seen.is_read_response() && self.slack > 0 {
            self.settle_read_by(psn, seen);
        }
        if let Some((failed, by)) = self
            .fatal
            .filter(|(failed, _)| psn + i64::from(is_ack) > *failed)
        {
            let what = format!(
                "it goes on after packet {by} refused PSN {}",
                self.wire_psn(failed)
            );
            out.push(Event::breach(Rule::AfterError, seen.index, what));
        }

        let reach = psn + i64::from(is_ack);
        if reach > self.next
            || (self.terms.is_complete && psn >= self.next && !is_sequence(syndrome))
        {
            return self.run_ahead(reach, seen, out);
        }
        let is_fresh = reach > self.acknowledged;
        if is_ack {
            out.push(Event::Response { psn, is_fresh });
            self.check_answer(psn, seen, is_fresh, out);
        } else if !self.negative(psn, syndrome, seen, out) {
            return;
        }
        self.check_msn(psn, syndrome, seen, out);
        self.acknowledge(reach, Some((psn, seen)), out);
    }

    /// A response shows how far a Read of unknown span goes.
    fn settle_read_by(&mut self, psn: i64, seen: &Seen) {
        let Some((start, sent)) = self
            .ledger
            .last()
            .and_then(|own| Some((own.psns.start, own.sent?)))
        else {
            return;
        };
        let (least, most) = self.span(&sent);
        self.extend_read(if least == most {
            start + least
        } else {
            psn + 1
        });
        if least == most || (seen.ends() && psn + 1 == self.next) {
            self.slack = 0;
        }
    }

    /// Later requests will show whether the ones that it answers went unseen or unsent.
    fn run_ahead(&mut self, reach: i64, seen: &Seen, out: &mut Vec<Event>) {
        let beyond = reach - self.next - self.slack;
        let surplus = seen.aeth.map(|(_, msn)| self.msn.surplus(msn));
        let is_credible = match surplus {
            Some(surplus) if seen.is_read_response() => surplus >= i64::from(seen.ends()),
            Some(surplus) => {
                let unfinished = if self.message == Message::None {
                    0
                } else {
                    USUAL_WINDOW
                };
                surplus >= 0
                    && beyond <= surplus * self.longest_message.max(USUAL_MESSAGE) + unfinished
            }
            None => true,
        };
        let own = Ahead {
            reach,
            index: seen.index,
            psn: seen.psn,
            is_credible,
        };
        match &mut self.ahead {
            _ if self.terms.is_complete => out.push(self.unsent(own)),
            _ if seen.is_damaged => {}
            Some(ahead) => {
                ahead.reach = ahead.reach.max(reach);
                ahead.is_credible |= is_credible;
            }
            None => self.ahead = Some(own),
        }
    }

    /// Returns whether the NAK is to be believed.
    fn negative(
        &mut self,
        psn: i64,
        syndrome: Syndrome,
        seen: &Seen,
        out: &mut Vec<Event>,
    ) -> bool {
        let (index, wait) = (seen.index, syndrome.rnr_wait());
        if psn < self.acknowledged && (is_sequence(syndrome) || wait.is_some()) {
            let what = format!("it is a NAK of PSN {}, which was acknowledged", seen.psn);
            out.push(Event::breach(Rule::AckOrder, index, what));
            return false;
        }
        if let Some(wait) = wait {
            let (time, wait) = (seen.time, wait.as_nanos() as u64);
            (self.nak, self.rnr) = (
                None,
                Some(OpenRnr {
                    psn,
                    index,
                    time,
                    wait,
                }),
            );
        } else if !is_sequence(syndrome) {
            self.fatal = self
                .fatal
                .or(Some((psn, index)).filter(|_| !seen.is_damaged));
        } else if self.rnr.take_if(|rnr| rnr.psn == psn).is_some() {
            out.push(Event::Quirk(Quirk::NakAfterRnr));
            return true;
        } else if let Some(nak) = self.nak.filter(|nak| nak.psn == psn && !nak.is_rewound) {
            let what = format!(
                "packet {} has already asked for PSN {}",
                nak.index, seen.psn
            );
            out.push(Event::breach(Rule::NakRepeated, index, what));
            return true;
        } else {
            if self.terms.is_complete && psn + 1 >= self.next {
                let what = format!("no request after PSN {} had been sent", seen.psn);
                out.push(Event::breach(Rule::NakWithoutGap, index, what));
            }
            // If its PSN is past the last request seen, the resend will look like a new request.
            self.nak = (psn < self.next).then_some(OpenNak {
                psn,
                index,
                is_rewound: false,
                is_obeyed: false,
                late_start: None,
            });
        }
        let entry = self
            .ledger
            .find(psn)
            .filter(|entry| entry.psns.start == psn || !is_sequence(syndrome));
        let request = entry
            .and_then(|entry| entry.sent)
            .filter(|_| self.passed_over != Some(psn));
        out.push(Event::Nak {
            psn,
            syndrome,
            request,
        });
        true
    }

    fn check_msn(&mut self, psn: i64, syndrome: Syndrome, seen: &Seen, out: &mut Vec<Event>) {
        let is_ack = matches!(syndrome, Syndrome::Ack(_));
        let sound = self
            .request_at(psn)
            .filter(|sent| !sent.is_damaged && !seen.is_damaged);
        let Some((sent, (_, msn))) = sound.zip(seen.aeth) else {
            return;
        };
        // A responder may count a Read when it accepts it, or when it has answered it.
        let is_done = is_ack && sent.ends && !seen.is_read_response();
        // The answer to a duplicate has the latest MSN, which may count requests that passed unseen.
        let may_be_duplicate = psn < self.acknowledged.max(self.duplicates_until);
        let may_be_higher = may_be_duplicate && !self.terms.is_complete;
        let fault = self.msn.check(
            psn,
            msn,
            sent.messages.wrapping_add(is_done.into()),
            may_be_higher,
        );
        out.extend(fault.map(|(rule, what)| Event::breach(rule, seen.index, what)));
    }

    /// Moves on to `reach`, by a response with the given PSN if one is at hand.
    pub(super) fn acknowledge(
        &mut self,
        reach: i64,
        by: Option<(i64, &Seen)>,
        out: &mut Vec<Event>,
    ) {
        if reach <= self.acknowledged {
            return;
        }
        let answered = by.map_or(reach, |(psn, _)| psn);
        for (psns, sent) in self.ledger.within(self.acknowledged..reach) {
            let Some(sent) = sent else {
                out.push(Event::Missed(psns));
                continue;
            };
            if sent.verb().has_own_response() && psns.start < answered {
                out.push(Event::Unanswered(psns.start..psns.end.min(answered)));
            }
            let fault = match (sent.is_damaged, sent.is_invalid) {
                (true, _) => Some((Rule::DamageAccepted, "damaged")),
                (_, true) => Some((Rule::InvalidAccepted, "not a valid request")),
                _ => None,
            };
            if let Some(((rule, state), (_, seen))) = fault.zip(by) {
                let what = format!("it acknowledges packet {}, which is {state}", sent.index);
                out.push(Event::breach(rule, seen.index, what));
            }
        }
        while let Some(&(end, early)) = self.reads.front().filter(|(end, _)| *end <= reach) {
            self.reads.pop_front();
            let is_proved = by.is_some_and(|(psn, _)| psn + 1 == end);
            out.extend(
                early
                    .filter(|_| is_proved)
                    .map(|index| self.over_read_limit(index)),
            );
        }
        self.acknowledged = reach;
        self.advances = self.advances.saturating_add(1);
        self.nak.take_if(|nak| nak.psn < reach);
        self.rnr.take_if(|rnr| rnr.psn < reach);
    }
}

fn is_sequence(syndrome: Syndrome) -> bool {
    syndrome == Syndrome::Nak(Nak::PsnSequenceError)
}
