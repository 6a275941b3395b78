//! What an analysis found, and which flows of it to show.

mod facts;
mod html;
mod json;
mod plot;
mod text;

use std::cmp::Reverse;

use ibforge_capture::Captured;

use crate::finding::Findings;
use crate::flow::{Bond, Flow, Flows, Id, Qps};
use crate::topic::Severity;
use crate::words::{count, time};

#[derive(Default)]
pub struct Totals {
    packets: u64,
    /// The packets that belong to a flow, and those of them that failed a check.
    pub followed: u64,
    pub damaged: u64,
    /// The number of the latest packet.
    pub latest: u64,
    /// The earliest time and the latest.
    times: Option<(u64, u64)>,
}

impl Totals {
    pub fn count(&mut self, captured: &Captured) {
        let now = captured.time.as_nanos().min(u64::MAX.into()) as u64;
        let (first, last) = self.times.unwrap_or((now, now));
        self.times = Some((first.min(now), last.max(now)));
        self.packets += 1;
        self.latest = captured.index;
    }
}

pub struct Report {
    flows: Flows,
    /// The flows to show, each next to its peer.
    chosen: Vec<Id>,
    is_filtered: bool,
    findings: Findings,
    totals: Totals,
    checks: bool,
}

impl Report {
    pub(crate) fn new(flows: Flows, findings: Findings, totals: Totals, checks: bool) -> Self {
        let mut chosen: Vec<_> = (0..flows.all.len())
            .filter(|&id| flows[id].packets > 0)
            .collect();
        chosen.sort_by_cached_key(|&id| {
            let own = flows[id].first.0;
            let peer = flows.peer(&flows[id]).filter(|peer| peer.packets > 0);
            (peer.map_or(own, |peer| own.min(peer.first.0)), own)
        });
        Self {
            flows,
            chosen,
            is_filtered: false,
            findings,
            totals,
            checks,
        }
    }

    /// Keeps the flows that are wanted, by their QP and their peer's.
    pub fn retain(&mut self, is_wanted: impl Fn(Qps) -> bool) {
        let (flows, before) = (&self.flows, self.chosen.len());
        self.chosen.retain(|&id| is_wanted(flows.qps(id)));
        self.is_filtered |= self.chosen.len() < before;
    }

    fn each(&self) -> impl Iterator<Item = &Flow> {
        self.chosen.iter().map(|&id| &self.flows[id])
    }

    /// Up to `most` of the flows that `is_wanted`: those with the worst findings, and then the largest.
    fn foremost(&self, most: usize, is_wanted: impl Fn(&Flow) -> bool) -> Vec<&Flow> {
        let mut flows: Vec<_> = self
            .each()
            .filter(|flow| is_wanted(flow))
            .enumerate()
            .collect();
        flows.sort_by_cached_key(|(_, flow)| {
            let peer = self.flows.peer(flow).unwrap_or(flow);
            let worst = [flow, peer].map(|own| own.findings.worst().unwrap_or(Severity::Note));
            (worst[0].min(worst[1]), Reverse(flow.bytes.max(peer.bytes)))
        });
        flows.truncate(most);
        flows.sort_by_key(|(position, _)| *position);
        flows.into_iter().map(|(_, flow)| flow).collect()
    }

    /// What the findings of the `shown` flows leave unsaid.
    fn beyond(&self, shown: &[&Flow]) -> Option<String> {
        let is_troubled = |flow: &&Flow| {
            flow.findings
                .worst()
                .is_some_and(|own| own < Severity::Note)
        };
        let all = self.each().filter(is_troubled).count();
        let is_calm = self
            .findings
            .worst()
            .is_none_or(|own| own == Severity::Note);
        match all - shown.iter().copied().filter(is_troubled).count() {
            0 if all == 0 && is_calm && self.breaches() == 0 && !self.chosen.is_empty() => {
                Some("No fault and no loss".into())
            }
            0 if self.chosen.is_empty() => Some("No flow to report on".into()),
            0 => None,
            rest => Some(format!(
                "And faults or warnings in {}",
                count(rest as u64, "further flow")
            )),
        }
    }

    pub fn breaches(&self) -> u64 {
        self.each().map(|flow| flow.breaches).sum()
    }

    /// Whether there was a sound packet to check, or to find no rule for.
    pub fn has_sound_packets(&self) -> bool {
        self.totals.followed > self.totals.damaged && !self.chosen.is_empty()
    }

    /// The findings that belong to no flow.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.findings.iter().map(ToString::to_string)
    }

    /// For example `310 packets in 1.52 s: 267 in 2 flows, 43 others`.
    fn headline(&self) -> String {
        let Totals {
            packets,
            followed,
            times,
            ..
        } = self.totals;
        let span = times
            .map(|(first, last)| last - first)
            .filter(|&span| span > 0);
        let span = span.map_or(String::new(), |span| format!(" in {}", time(span)));
        let all = self
            .flows
            .all
            .iter()
            .filter(|flow| flow.packets > 0)
            .count();
        let mut text = format!(
            "{}{span}: {followed} in {}",
            count(packets, "packet"),
            count(all as u64, "flow")
        );
        if packets > followed {
            text += &format!(", {}", count(packets - followed, "other"));
        }
        if self.is_filtered {
            text += &format!(
                "; the filters keep {}",
                count(self.chosen.len() as u64, "flow")
            );
        }
        text
    }

    /// The outcome of the check, or word that it would find something.
    fn outcome(&self) -> Option<String> {
        let breaches = match self.breaches() {
            1 => "1 breach".into(),
            breaches => format!("{breaches} breaches"),
        };
        if !self.checks {
            return (self.breaches() > 0)
                .then(|| format!("--check names {breaches} of the transport rules"));
        }
        let checked = self
            .each()
            .flat_map(|flow| &flow.lane)
            .map(|lane| lane.checked)
            .sum();
        let mut text = match self.breaches() {
            _ if !self.has_sound_packets() => return None,
            0 if checked == 0 => {
                "Check passed, but there was no request of a connected QP to check".into()
            }
            0 => format!(
                "Check passed: {} kept the transport rules",
                count(checked, "packet")
            ),
            _ => format!("Check failed: {breaches} in {}", count(checked, "packet")),
        };
        if self.totals.damaged > 0 {
            text += &format!(
                "; {} not checked",
                count(self.totals.damaged, "damaged packet")
            );
        }
        let is_guessed =
            |flow: &&Flow| flow.lane.is_some() && matches!(flow.peer, Some((_, Bond::Guess)));
        if let guessed @ 1.. = self.each().filter(is_guessed).count() as u64 {
            text += &format!(
                "; the responses to {} not checked, as the pairing is a guess",
                count(guessed, "flow")
            );
        }
        Some(text)
    }
}
