//! Works out what was lost, and what mended it, from the NAKs and from where the requester goes back to.

use std::collections::VecDeque;
use std::ops::Range;

use ibforge_model::header::{Nak, Syndrome};
use ibforge_model::rc::{Event, Monitor, Seen, Sent, Verb};

use crate::finding::Findings;
use crate::topic::Topic;
use crate::words::{count, time};

const MOST_RESPONSES: usize = 256;
/// Of the tries of one request, and of holes that wait for an explanation.
const MOST_KEPT: usize = 16;

/// A request that is not through yet.
struct Stall {
    psn: i64,
    /// Its copies that got no answer, and their number.
    lost: Vec<u64>,
    tries: u64,
    /// The NAK that told of it, while no more than one resend has followed.
    nak: Option<u64>,
    /// The requester has gone back to it, and has sent nothing new since.
    is_rewound: bool,
    is_stuck: bool,
    longest_wait: u64,
}

impl Stall {
    fn new(psn: i64) -> Self {
        Self {
            psn,
            lost: Vec::new(),
            tries: 0,
            nak: None,
            is_rewound: false,
            is_stuck: false,
            longest_wait: 0,
        }
    }

    fn lose(&mut self, request: Option<Sent>) {
        self.tries += 1;
        self.lost.extend(
            request
                .map(|sent| sent.index)
                .filter(|_| self.tries < MOST_KEPT as u64),
        );
    }

    fn mended(self, findings: &mut Findings) {
        match (self.nak, self.lost.is_empty()) {
            (Some(nak), true) => _ = findings.note(Topic::UpstreamLoss, "", nak),
            (Some(_), false) => _ = findings.about(Topic::NakLoss, "").add(1, &self.lost),
            (None, _) => {
                let finding = findings.about(Topic::TimerLoss, "");
                finding
                    .add(self.tries, &self.lost)
                    .waited(self.longest_wait);
            }
        }
    }
}

/// A request that the responder has no receive buffer for.
struct Unready {
    psn: i64,
    /// The time of the first RNR NAK, and the number of the latest.
    since: u64,
    index: u64,
    wait: String,
    is_rewound: bool,
}

/// PSNs that were not seen, and the packet that showed it.
type Hole = (Range<i64>, u64);

#[derive(Default)]
pub struct Losses {
    stall: Option<Stall>,
    unready: Option<Unready>,
    /// The PSN and the number of the latest responses.
    responses: VecDeque<(i64, u64)>,
    has_responses: bool,
    has_failed: bool,
    /// Among the requests, until they are resent or acknowledged.
    gaps: VecDeque<Hole>,
    /// Among the responses, until they are asked for again.
    unanswered: VecDeque<Hole>,
}

impl Losses {
    pub fn follow(
        &mut self,
        monitor: &Monitor,
        seen: &Seen,
        events: &[Event],
        findings: &mut Findings,
    ) {
        for event in events {
            match event {
                Event::Fresh => self
                    .stall
                    .iter_mut()
                    .for_each(|stall| stall.is_stuck = false),
                Event::Gap(_) if monitor.terms().is_unreliable => {
                    _ = findings.note(Topic::Gap, "", seen.index)
                }
                Event::Gap(psns) => {
                    self.gaps.push_back((psns.clone(), seen.index));
                    if self.gaps.len() > monitor.memory.max(MOST_KEPT) {
                        unexplained(self.gaps.pop_front(), findings);
                    }
                }
                Event::Resent { was_absent: true } => {
                    let psn = monitor.unwrapped(seen.psn);
                    self.gaps.retain(|(psns, _)| !psns.contains(&psn));
                }
                Event::Rewind { psn, request } => {
                    self.rewind(monitor, *psn, *request, seen, findings)
                }
                Event::Response { psn, .. } => {
                    self.has_responses = true;
                    self.unanswered.retain(|(psns, _)| !psns.contains(psn));
                    while self.responses.len() >= monitor.memory.clamp(1, MOST_RESPONSES) {
                        self.responses.pop_front();
                    }
                    self.responses.push_back((*psn, seen.index));
                }
                Event::Nak {
                    psn,
                    syndrome,
                    request,
                } => {
                    self.has_responses = true;
                    self.nak(*psn, *syndrome, *request, seen, findings);
                }
                _ => self.unseen(event, seen.index, findings),
            }
        }
        let is_through = |psn| psn < monitor.acknowledged();
        while self
            .gaps
            .front()
            .is_some_and(|(psns, _)| is_through(psns.start))
        {
            self.gaps.pop_front();
        }
        if let Some(stall) = self.stall.take_if(|stall| is_through(stall.psn)) {
            stall.mended(findings);
        }
        if let Some(unready) = self.unready.take_if(|unready| is_through(unready.psn)) {
            let waited = seen.time.saturating_sub(unready.since);
            findings.about(Topic::Rnr, &unready.wait).waited(waited);
        }
    }

    fn unseen(&mut self, event: &Event, index: u64, findings: &mut Findings) {
        match event {
            Event::Missed(psns) => missed(Topic::MissedRequest, &(psns.clone(), index), findings),
            Event::Unanswered(psns) => {
                self.unanswered.push_back((psns.clone(), index));
                if self.unanswered.len() > MOST_RESPONSES {
                    let oldest = self.unanswered.pop_front();
                    oldest.inspect(|hole| missed(Topic::MissedResponse, hole, findings));
                }
            }
            _ => {}
        }
    }

    fn nak(
        &mut self,
        psn: i64,
        syndrome: Syndrome,
        request: Option<Sent>,
        seen: &Seen,
        findings: &mut Findings,
    ) {
        // Whatever was missing has arrived, or something after it has.
        if let Some(stall) = self.stall.take() {
            stall.mended(findings);
        }
        match (syndrome, syndrome.rnr_wait()) {
            (Syndrome::Nak(Nak::PsnSequenceError), _) => {
                let stall = self.stall.insert(Stall::new(psn));
                stall.nak = Some(seen.index);
                stall.lose(request);
            }
            (_, Some(wait)) => {
                let wait = format!("a wait of {}", time(wait.as_nanos() as u64));
                findings.note(Topic::Rnr, &wait, seen.index);
                let earlier = self.unready.take().filter(|unready| unready.psn == psn);
                self.unready = Some(Unready {
                    psn,
                    since: earlier.map_or(seen.time, |unready| unready.since),
                    index: seen.index,
                    wait,
                    is_rewound: false,
                });
            }
            (Syndrome::Nak(nak), _) => {
                self.has_failed = true;
                let packets: Vec<_> = request
                    .iter()
                    .map(|sent| sent.index)
                    .chain([seen.index])
                    .collect();
                findings
                    .about(Topic::FatalNak, &refusal(nak, request))
                    .add(1, &packets);
            }
            _ => {}
        }
    }

    fn rewind(
        &mut self,
        monitor: &Monitor,
        psn: i64,
        request: Option<Sent>,
        seen: &Seen,
        findings: &mut Findings,
    ) {
        let waited = request.map_or(0, |sent| seen.time.saturating_sub(sent.time));
        let was_answered = psn < monitor.acknowledged();
        let wants_data = seen.verb().is_some_and(Verb::has_own_response);
        let is_asked_for = match (&mut self.stall, &mut self.unready) {
            (
                Some(Stall {
                    nak: Some(_),
                    is_rewound,
                    ..
                }),
                _,
            ) if !*is_rewound => !std::mem::replace(is_rewound, true),
            (_, Some(unready)) => !std::mem::replace(&mut unready.is_rewound, true),
            _ => false,
        };
        if was_answered && (wants_data || !is_asked_for) {
            return self.response_lost(monitor, psn, seen, waited, findings);
        }
        if is_asked_for {
            return;
        }
        match self.stall.take_if(|stall| stall.psn != psn) {
            Some(stall) if self.has_responses => stall.mended(findings),
            Some(stall) => {
                _ = findings
                    .about(Topic::Rewound, "")
                    .add(stall.tries, &stall.lost)
            }
            None => {}
        }
        if request.is_none()
            && self.gaps.iter().any(|(psns, _)| psns.contains(&psn))
            && self.stall.is_none()
        {
            findings.note(Topic::OutOfOrder, "", seen.index);
            return;
        }
        let stall = self.stall.get_or_insert_with(|| Stall::new(psn));
        stall.lose(request);
        (stall.nak, stall.is_rewound, stall.is_stuck) = (None, true, true);
        stall.longest_wait = stall.longest_wait.max(waited);
    }

    /// The responder had answered `psn`, and the requester asks again.
    fn response_lost(
        &mut self,
        monitor: &Monitor,
        psn: i64,
        seen: &Seen,
        waited: u64,
        findings: &mut Findings,
    ) {
        let is_own = |psn| {
            monitor
                .request_at(psn)
                .is_some_and(|sent| sent.index == seen.index)
        };
        let wants_data = seen.verb().is_some_and(Verb::has_own_response);
        let is_partial = is_own(psn - 1);
        if is_partial {
            findings.note(Topic::PartialRead, "", seen.index);
        }
        self.unanswered.retain(|(psns, _)| psns.end <= psn);
        // An ACK covers all before it, so the first that did so was lost.
        let latest = self.responses.iter().rev();
        let response = match wants_data {
            true => latest.clone().find(|(own, _)| *own == psn),
            false => latest.take_while(|(own, _)| *own >= psn).last(),
        };
        // A requester that sees a later response knows of the loss without its timer.
        let is_certain = wants_data && (is_partial || !is_own(monitor.acknowledged() - 1));
        match response {
            Some(&(_, index)) if is_certain => _ = findings.note(Topic::ResponseLoss, "", index),
            Some(&(_, index)) => findings.note(Topic::ResponseLate, "", index).waited(waited),
            None if self
                .responses
                .front()
                .is_some_and(|(oldest, _)| *oldest < psn)
                || self.responses.len() < monitor.memory.min(MOST_RESPONSES) =>
            {
                findings.note(Topic::UpstreamResponseLoss, "", seen.index);
            }
            None => findings
                .about(Topic::ResponseLate, "")
                .add(1, &[])
                .waited(waited),
        }
    }

    /// Reports what is still open. `index` is the number of the connection's last packet.
    pub fn finish(
        mut self,
        monitor: &Monitor,
        index: u64,
        events: &[Event],
        findings: &mut Findings,
    ) {
        events
            .iter()
            .for_each(|event| self.unseen(event, index, findings));
        self.unanswered
            .iter()
            .for_each(|hole| missed(Topic::MissedResponse, hole, findings));
        let open = monitor.next_psn() - monitor.acknowledged();
        let stalled = self.stall.as_ref().map(|stall| stall.psn);
        let gaps = self
            .gaps
            .drain(..)
            .filter(|(psns, _)| open > 0 && Some(psns.start) != stalled);
        unexplained(gaps, findings);
        let name = |psn| {
            let verb = monitor
                .request_at(psn)
                .map_or("request", |sent| sent.verb().name());
            format!("the {verb} with PSN {}", monitor.wire_psn(psn))
        };
        match (self.stall, self.unready) {
            _ if self.has_failed || open == 0 => {}
            (
                Some(Stall {
                    psn,
                    nak: Some(nak),
                    ..
                }),
                _,
            ) => {
                let text = format!(
                    "a NAK asked for {}, and no ACK has covered it since",
                    name(psn)
                );
                findings.note(Topic::Unmended, &text, nak);
            }
            (Some(mut stall), _) if stall.is_stuck || self.has_responses => {
                let apart = match stall.longest_wait {
                    0 => String::new(),
                    wait => format!(", up to {} apart,", time(wait)),
                };
                stall.lose(monitor.request_at(stall.psn));
                let text = format!(
                    "{} was sent {} times{apart} and never answered",
                    name(stall.psn),
                    stall.tries
                );
                findings
                    .about(Topic::NeverAnswered, &text)
                    .add(1, &stall.lost);
            }
            (Some(stall), _) => {
                _ = findings
                    .about(Topic::Rewound, "")
                    .add(stall.tries, &stall.lost)
            }
            (_, Some(unready)) => {
                let text = format!("the receiver never became ready for {}", name(unready.psn));
                findings.note(Topic::NeverReady, &text, unready.index);
            }
            _ if self.has_responses => {
                let text = format!("{} not acknowledged at the end", count(open as u64, "PSN"));
                let first = monitor
                    .request_at(monitor.acknowledged())
                    .map(|sent| sent.index);
                findings.about(Topic::Open, &text).add(1, first.as_slice());
            }
            _ => {
                _ = findings.note(
                    Topic::Unanswered,
                    "no response to these requests is in the capture",
                    index,
                )
            }
        }
    }
}

fn missed(topic: Topic, (psns, index): &Hole, findings: &mut Findings) {
    findings
        .about(topic, "")
        .add((psns.end - psns.start) as u64, &[*index]);
}

fn unexplained(gaps: impl IntoIterator<Item = Hole>, findings: &mut Findings) {
    for (_, index) in gaps {
        findings.note(Topic::Gap, "", index);
    }
}

/// For example `remote access error (NAK 0x62) for the Write of 8 bytes at 0x1000 with R_Key 0x7`.
fn refusal(nak: Nak, request: Option<Sent>) -> String {
    let mut text = format!("{nak} (NAK {:#04x})", u8::from(Syndrome::Nak(nak)));
    let Some(sent) = request else { return text };
    text += &format!(" for the {}", sent.verb().name());
    let Some(target) = sent.target else {
        return text;
    };
    let hint = match nak {
        Nak::InvalidRequest if sent.verb() == Verb::Atomic && target.va % 8 != 0 => {
            ": the address is not a multiple of 8"
        }
        Nak::RemoteAccessError => ": the key, the range or the access rights are wrong",
        _ => "",
    };
    format!("{text} of {target}{hint}")
}
