//! Whether a response fits its request.

use super::ledger::Sent;
use super::{Event, Monitor, Quirk, Rule, Seen, Verb};
use crate::Operation;

impl Monitor {
    /// Checks a response that is no NAK, before it is taken as an acknowledgement.
    pub(super) fn check_answer(
        &mut self,
        psn: i64,
        seen: &Seen,
        is_fresh: bool,
        out: &mut Vec<Event>,
    ) {
        let is_plain = seen.operation == Operation::Acknowledge;
        let may_be_duplicate = self.acknowledged <= self.duplicates_until;
        // The latest ACK may always come again, to grant credits.
        let is_behind = match is_plain {
            true => psn + 1 < self.acknowledged,
            false => !is_fresh && self.terms.is_complete,
        };
        if is_behind && !may_be_duplicate {
            let latest = self.wire_psn(self.acknowledged - 1);
            let what = format!(
                "it answers PSN {} after {latest}, and nothing was resent",
                seen.psn
            );
            out.push(Event::breach(Rule::AckOrder, seen.index, what));
        }

        let Some((offset, sent)) =
            (self.ledger.find(psn)).and_then(|own| Some((psn - own.psns.start, own.sent?)))
        else {
            return;
        };
        if is_fresh && offset == 0 && !sent.is_resent && sent.time > 0 {
            out.extend(seen.time.checked_sub(sent.time).map(Event::Delay));
        }
        if sent.is_damaged || offset >= self.span(&sent).0 {
            return;
        }
        let fits = match sent.verb() {
            // The ACK of a duplicate bears the responder's latest PSN, whatever request had it.
            _ if is_plain && (!is_fresh || may_be_duplicate) => return,
            Verb::Send | Verb::Write => is_plain,
            Verb::Read => seen.is_read_response(),
            Verb::Atomic => seen.operation == Operation::AtomicAcknowledge,
            Verb::AtomicWrite | Verb::Flush => {
                seen.operation == Operation::ReadResponseOnly && seen.len == 0
            }
        };
        if !fits {
            let (own, other) = (seen.operation.name(), sent.operation.name());
            let what = format!("{own} answers packet {}, which is {other}", sent.index);
            out.push(Event::breach(Rule::ResponseKind, seen.index, what));
        } else if sent.verb() == Verb::Read {
            self.check_read(psn, offset, &sent, seen, out);
        } else if let Some(value) = seen.original.filter(|_| !seen.is_damaged) {
            self.check_atomic(psn, value, seen, out);
        }
    }

    fn check_read(
        &mut self,
        psn: i64,
        offset: i64,
        sent: &Sent,
        seen: &Seen,
        out: &mut Vec<Event>,
    ) {
        let opens_rest = self.rest.take_if(|rest| *rest == psn).is_some();
        if !seen.starts() && (opens_rest || (offset == 0 && sent.may_be_rest)) {
            out.push(Event::Quirk(Quirk::ReplayWithoutFirst));
        }
        let Some(target) = sent.target.filter(|_| !sent.is_shortened) else {
            return;
        };
        let (total, len) = (i64::from(target.len), i64::from(seen.len));
        let mtu = match self.mtu.known {
            Some(mtu) => mtu.bytes() as i64,
            None if offset == 0 && seen.ends() => total,
            None => return,
        };
        let left = total - offset * mtu;
        let place = match (offset == 0, left <= mtu) {
            (true, true) => "an Only",
            (true, false) => "a First",
            (false, false) => "a Middle",
            (false, true) => "a Last",
        };
        let may_start = offset == 0 || sent.is_resent || psn < self.acknowledged;
        let may_go_on = offset > 0 || sent.may_be_rest;
        let is_in_place =
            if seen.starts() { may_start } else { may_go_on } && seen.ends() == (left <= mtu);
        if !is_in_place || len != left.min(mtu) {
            let what = format!(
                "it is {} with {len} bytes, and the Read in packet {} calls for {place} with {}",
                seen.operation.name(),
                sent.index,
                left.min(mtu)
            );
            out.push(Event::breach(Rule::ReadResponse, seen.index, what));
        }
    }

    fn check_atomic(&mut self, psn: i64, value: u64, seen: &Seen, out: &mut Vec<Event>) {
        let Some(sent) = self.ledger.find(psn).and_then(|entry| entry.sent.as_mut()) else {
            return;
        };
        let first = *sent.original.get_or_insert(value);
        if first != value {
            let what = format!("it returns {value:#x}, and the first answer had {first:#x}");
            out.push(Event::breach(Rule::AtomicReplay, seen.index, what));
        }
    }
}
