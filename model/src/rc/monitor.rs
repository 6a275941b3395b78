//! The state of one requester and its responder, as the packets show it.

use std::collections::VecDeque;

use super::ledger::{Ledger, Sent};
use super::message::{Message, PathMtu};
use super::msn::Msn;
use super::{Event, Rule, Seen};
use crate::Link;
use crate::address::Mtu;

/// What is known before the first packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub link: Link,
    /// It is UC, so nothing is acknowledged or resent.
    pub is_unreliable: bool,
    /// Each packet that either end sends is seen, from the connection's start.
    pub is_complete: bool,
    pub first_psn: Option<u32>,
    pub mtu: Option<Mtu>,
    /// The responder's resources for Reads and atomics.
    pub read_limit: Option<u8>,
    pub retry_count: Option<u8>,
}

/// A sequence NAK whose PSN has not been acknowledged yet.
#[derive(Clone, Copy)]
pub(super) struct OpenNak {
    pub psn: i64,
    pub index: u64,
    /// The requester has gone back since, and to the NAK's PSN or before.
    pub is_rewound: bool,
    pub is_obeyed: bool,
    /// A resend that started too late. The packet before it may have passed unseen.
    pub late_start: Option<u64>,
}

/// An RNR NAK whose request has not come again yet.
#[derive(Clone, Copy)]
pub(super) struct OpenRnr {
    pub psn: i64,
    pub index: u64,
    pub time: u64,
    pub wait: u64,
}

/// Responses for PSNs that no request was seen to have.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    /// They acknowledge everything before this.
    pub reach: i64,
    /// The first of them.
    pub index: u64,
    pub psn: u32,
    /// The MSN bears out that there were such requests.
    pub is_credible: bool,
}

pub struct Monitor {
    pub(super) terms: Terms,
    /// The most requests to remember. Rules that need an older one are not checked.
    pub memory: usize,
    pub(super) ledger: Ledger,
    pub(super) mtu: PathMtu,
    pub(super) message: Message,
    pub(super) msn: Msn,
    /// The first PSN, once there has been a request.
    pub(super) first: Option<i64>,
    /// The PSN that the next new request should have.
    pub(super) next: i64,
    /// The further PSNs that the last request may take, being a Read of unknown length or MTU.
    pub(super) slack: i64,
    /// The PSN after the latest request, new or not.
    pub(super) cursor: i64,
    /// The first PSN that the latest resending seemed to leave out: its older copy is not to blame.
    pub(super) passed_over: Option<i64>,
    /// The responder has accepted everything before this.
    pub(super) acknowledged: i64,
    /// How many responses have moved that on.
    pub(super) advances: u32,
    /// Answers to duplicates may come until a PSN from this one on is acknowledged.
    pub(super) duplicates_until: i64,
    /// The PSNs that the longest message took, and the first PSN of the latest.
    pub(super) longest_message: i64,
    pub(super) message_start: i64,
    pub(super) has_gaps: bool,
    pub(super) latest_time: u64,
    pub(super) nak: Option<OpenNak>,
    pub(super) rnr: Option<OpenRnr>,
    /// The PSN and the number of a NAK that put the responder in error.
    pub(super) fatal: Option<(i64, u64)>,
    pub(super) ahead: Option<Ahead>,
    /// A PSN, and how often the requester has gone back to it with no response between.
    pub(super) retries: (i64, u32),
    /// The PSN after each open Read and atomic, and a request that should have waited for it.
    pub(super) reads: VecDeque<(i64, Option<u64>)>,
    /// The PSN of the latest request for the rest of a Read, until it is answered.
    pub(super) rest: Option<i64>,
}

const SECOND: u64 = 1_000_000_000;

impl Monitor {
    pub fn new(terms: Terms) -> Self {
        let is_from_start = terms.is_complete || terms.first_psn.is_some();
        let omni_path = Mtu::from_bytes(10_240).filter(|_| terms.link == Link::Opa);
        Self {
            terms,
            memory: 8192,
            ledger: Ledger::default(),
            mtu: PathMtu {
                known: terms.mtu,
                is_agreed: terms.mtu.is_some(),
                largest: omni_path.unwrap_or(Mtu::MAX_INFINIBAND),
            },
            message: if is_from_start {
                Message::None
            } else {
                Message::Unknown
            },
            msn: Msn::new(is_from_start),
            first: None,
            next: 0,
            slack: 0,
            cursor: 0,
            passed_over: None,
            acknowledged: 0,
            advances: 0,
            duplicates_until: i64::MIN,
            longest_message: 1,
            message_start: 0,
            has_gaps: false,
            latest_time: 0,
            nak: None,
            rnr: None,
            fatal: None,
            ahead: None,
            retries: (0, 0),
            reads: VecDeque::new(),
            rest: None,
        }
    }

    /// Takes the requester's next request, or the responder's next response.
    pub fn watch(&mut self, seen: &Seen, out: &mut Vec<Event>) {
        let start = out.len();
        if seen.is_damaged && self.first.is_some() && !self.covers(seen.psn, 1) {
            return;
        }
        match seen.verb() {
            Some(verb) => self.request(seen, verb, out),
            None if seen.operation.is_response() && !self.terms.is_unreliable => {
                self.response(seen, out);
            }
            None => {}
        }
        self.latest_time = seen.time;
        if seen.is_damaged {
            // The damage is not the sender's word.
            let is_own = |event: &mut Event| matches!(event, Event::Breach { index, .. } if *index == seen.index);
            out.extract_if(start.., is_own).for_each(drop);
        }
    }

    /// Tells what was waiting for later packets, when there are no more.
    pub fn finish(&mut self, out: &mut Vec<Event>) {
        match self.ahead.take() {
            Some(ahead) if ahead.is_credible => {
                self.acknowledge(self.next, None, out);
                out.push(Event::Missed(self.next..ahead.reach));
            }
            Some(ahead) => out.push(self.unsent(ahead)),
            None => {}
        }
        if let Some(nak) = self.nak.take().filter(|_| !self.has_gaps) {
            out.extend(nak.late_start.map(|index| self.late_start(index, nak)));
        }
        let early = std::mem::take(&mut self.reads).into_iter();
        out.extend(early.filter_map(|(_, index)| Some(self.over_read_limit(index?))));
    }

    fn psn_bits(&self) -> u32 {
        if self.terms.link == Link::Opa { 31 } else { 24 }
    }

    /// The PSN with these low bits that is nearest to the open ones.
    pub fn unwrapped(&self, psn: u32) -> i64 {
        let (middle, shift) = (self.acknowledged.midpoint(self.next), 64 - self.psn_bits());
        let middle = middle.max(self.next - (1 << 22));
        middle + ((i64::from(psn) - middle) << shift >> shift)
    }

    /// A PSN of an event, as packets have it.
    pub fn wire_psn(&self, psn: i64) -> u32 {
        (psn & ((1 << self.psn_bits()) - 1)) as u32
    }

    /// Whether a request was seen with this PSN, or with one up to `beyond` before it.
    pub fn covers(&self, psn: u32, beyond: i64) -> bool {
        let sent = self
            .first
            .map(|first| first..self.next + self.slack + beyond);
        sent.is_some_and(|sent| sent.contains(&self.unwrapped(psn)))
    }

    /// Whether a request with this PSN waits for its response.
    pub fn awaits(&self, psn: u32) -> bool {
        self.covers(psn, 0) && self.unwrapped(psn) >= self.acknowledged
    }

    /// The PSN that the next new request should have.
    pub fn next_psn(&self) -> i64 {
        self.next
    }

    /// The highest PSN that the requests so far may have taken.
    pub fn last_psn(&self) -> i64 {
        self.next + self.slack - 1
    }

    /// The first PSN that is not acknowledged.
    pub fn acknowledged(&self) -> i64 {
        self.acknowledged
    }

    /// The request with this PSN, if it was seen and is remembered.
    pub fn request_at(&self, psn: i64) -> Option<Sent> {
        self.ledger.within(psn..psn + 1).next()?.1.copied()
    }

    pub fn terms(&self) -> Terms {
        self.terms
    }

    /// Whether a request is better read as the first of another connection between the same QPs.
    ///
    /// That is so if its PSN is far off, or if it is the first PSN again after all had been settled.
    pub fn is_restart(&self, seen: &Seen) -> bool {
        let Some(first) = self.first.filter(|_| !seen.is_damaged) else {
            return false;
        };
        let (psn, silence) = (
            self.unwrapped(seen.psn),
            seen.time.saturating_sub(self.latest_time),
        );
        let distance = (psn - self.next - self.slack).max(self.acknowledged - psn);
        let is_far = distance
            > if silence < SECOND / 10 {
                1 << 21
            } else {
                1 << 16
            };
        if is_far || seen.psn != self.wire_psn(first) || silence < SECOND || !seen.starts() {
            return is_far && !self.terms.is_complete;
        }
        let is_other = |sent: Sent| {
            (sent.operation, sent.target, sent.digest) != (seen.operation, seen.target, seen.digest)
        };
        let is_settled = self.acknowledged == self.next || self.fatal.is_some();
        is_settled && (self.advances > 2 || self.request_at(first).is_none_or(is_other))
    }

    pub(super) fn unsent(&self, ahead: Ahead) -> Event {
        let what = format!("it answers PSN {}, which had not been sent", ahead.psn);
        Event::breach(Rule::AckUnsent, ahead.index, what)
    }

    pub(super) fn late_start(&self, index: u64, nak: OpenNak) -> Event {
        let (psn, by) = (self.wire_psn(nak.psn), nak.index);
        let what = format!("resending starts after PSN {psn}, which packet {by} asked for");
        Event::breach(Rule::GoBack, index, what)
    }

    pub(super) fn over_read_limit(&self, index: u64) -> Event {
        let limit = self.terms.read_limit.unwrap_or(0);
        let what = format!("it opens more Reads and atomics than the agreed {limit}");
        Event::breach(Rule::ReadLimit, index, what)
    }
}
