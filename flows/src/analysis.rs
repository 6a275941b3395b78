//! Hands each packet to its flow, and to whatever else follows it.

use std::fmt;

use ibforge_capture::Captured;
use ibforge_capture::other::{Other, spell_priorities};
use ibforge_model::mad::Mad;
use ibforge_model::rc::{Event, Quirk, Rule, Seen, Terms};
use ibforge_model::{Format, Parsed, Transport, Verdict};

use crate::connections::{Agreement, Connections};
use crate::finding::Findings;
use crate::flow::{Bond, Flows, Id, Qps};
use crate::lane::Lane;
use crate::management::Management;
use crate::pairing::Pairing;
use crate::report::{Report, Totals};
use crate::sighting::Sighting;
use crate::topic::Topic;

/// The requests that all flows together remember, unless that leaves one too few or too many.
const MEMORY: usize = 1 << 16;
const LEAST_MEMORY: usize = 8;
const MOST_MEMORY: usize = 8192;

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// Report the breaches of transport rules, and Linux's quirks.
    pub checks: bool,
    /// The capture has every packet that either end sent.
    pub is_complete: bool,
    /// Keep what the plots need.
    pub plots: bool,
}

/// A packet that breaks a rule.
pub struct Breach {
    /// The QP that the requests go to, and its peer.
    pub qps: Qps,
    rule: Rule,
    index: u64,
    what: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "packet {} breaks {}: {}",
            self.index,
            self.rule.name(),
            self.what
        )
    }
}

#[derive(Default)]
pub struct Analysis {
    settings: Settings,
    flows: Flows,
    lanes: usize,
    pairing: Pairing,
    connections: Connections,
    management: Management,
    /// Those that belong to no flow.
    findings: Findings,
    totals: Totals,
    events: Vec<Event>,
    breaches: Vec<Breach>,
}

impl Analysis {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }

    /// Takes the next packet, with the model's reading of it. Returns the breaches that it showed.
    pub fn push(&mut self, captured: &Captured, parsed: &Parsed) -> Vec<Breach> {
        self.totals.count(captured);
        match Sighting::new(captured, parsed) {
            Some(sighting) => self.follow(&sighting, Mad::of(&parsed.packet)),
            None => self.pass_over(captured, parsed.verdict),
        }
        std::mem::take(&mut self.breaches)
    }

    /// Counts a packet that a filter leaves out.
    pub fn skip(&mut self, captured: &Captured) {
        self.totals.count(captured);
    }

    /// Returns the breaches that only the end shows, too.
    pub fn finish(mut self) -> (Report, Vec<Breach>) {
        (0..self.flows.all.len()).for_each(|id| self.finish_lane(id));
        self.connections.finish(&mut self.flows);
        self.management.give_up(0, &mut self.flows);
        let report = Report::new(self.flows, self.findings, self.totals, self.settings.checks);
        (report, self.breaches)
    }

    /// Takes a packet that has no destination QP.
    fn pass_over(&mut self, captured: &Captured, verdict: Verdict) {
        let (topic, detail) = match verdict {
            Verdict::Ok => return,
            Verdict::NotRdma if captured.frame.format == Format::Roce => {
                match Other::of(&captured.frame) {
                    Other::Pause { quanta: 0, .. }
                    | Other::Named(_)
                    | Other::Tunnel {
                        holds_roce: false, ..
                    } => return,
                    Other::Pause {
                        priorities: None, ..
                    } => (Topic::Pause, "for the whole link".into()),
                    Other::Pause {
                        priorities: Some(bits),
                        ..
                    } => (Topic::Pause, format!("for {}", spell_priorities(bits))),
                    Other::Tunnel { .. } => (Topic::NotRead, "RoCE in a tunnel".into()),
                    other @ Other::AlmostRoce(_) => (Topic::NotRead, other.to_string()),
                }
            }
            Verdict::Snapped => (Topic::NotRead, "cut short before the end of the BTH".into()),
            _ => (Topic::Damaged, verdict.name().into()),
        };
        self.findings.note(topic, &detail, captured.index);
    }

    fn follow(&mut self, sighting: &Sighting, mad: Option<Mad>) {
        let (id, index) = (self.flows.id(sighting.key), sighting.index);
        let flow = &mut self.flows[id];
        flow.count(sighting);
        self.totals.followed += 1;
        self.totals.damaged += u64::from(sighting.damage.is_some());
        if sighting.is_cut {
            self.findings.note(Topic::Cut, "", index);
        }
        if sighting.has_flush_quirk && self.settings.checks {
            flow.findings
                .note(Topic::Quirk(Quirk::FlushIcrc), "", index);
        }
        if flow.copies.is_copy(sighting) {
            self.findings.note(Topic::Copies, "", index);
            let is_request = sighting.seen.is_some_and(|seen| seen.verb().is_some());
            flow.lane
                .iter_mut()
                .for_each(|lane| lane.resent += u64::from(is_request));
            return;
        }
        match (sighting.transport, &sighting.seen) {
            (Some(Transport::Cnp), _) => {}
            (Some(Transport::Rc | Transport::Xrc | Transport::Uc), Some(seen)) => match seen.verb()
            {
                Some(_) => self.request(id, sighting, seen),
                None => self.response(id, sighting, seen),
            },
            _ => flow.count_new(sighting),
        }
        match mad.filter(|_| sighting.damage.is_none()) {
            Some(mad) if mad.class() == Mad::CM => {
                let agreement = self.connections.follow(mad, sighting, id, &mut self.flows);
                agreement
                    .into_iter()
                    .for_each(|own| self.connect(own, index));
            }
            Some(mad) => self.management.follow(mad, index, id, &mut self.flows),
            None => {}
        }
    }

    fn connect(&mut self, agreement: Agreement, index: u64) {
        let [one, other] = agreement.map(|(key, terms)| {
            let id = self.flows.id(key);
            self.start_lane(id, terms, index);
            self.pairing.withdraw(&self.flows, id);
            id
        });
        self.flows.join(one, other, Bond::Cm);
    }

    fn start_lane(&mut self, id: Id, mut terms: Terms, index: u64) {
        terms.is_complete = self.settings.is_complete;
        self.finish_lane(id);
        match &mut self.flows[id].lane {
            Some(lane) => lane.restart(terms, index),
            none => {
                self.lanes += 1;
                *none = Some(Box::new(Lane::new(terms, index, self.settings.plots)));
            }
        }
    }

    fn finish_lane(&mut self, id: Id) {
        let peer_end = self.flows.peer(&self.flows[id]).map(|peer| peer.last.0);
        let flow = &mut self.flows[id];
        if let Some(lane) = &mut flow.lane {
            self.events.clear();
            lane.finish(
                peer_end.unwrap_or(flow.last.0),
                &mut self.events,
                &mut flow.findings,
            );
            self.judge(id);
        }
    }

    fn request(&mut self, id: Id, sighting: &Sighting, seen: &Seen) {
        let terms = Terms {
            link: sighting.link,
            is_unreliable: sighting.transport == Some(Transport::Uc),
            ..Terms::default()
        };
        let is_over = |lane: &Lane| {
            let has_changed = lane.monitor.terms().is_unreliable != terms.is_unreliable;
            (has_changed && !seen.is_damaged) || lane.monitor.is_restart(seen)
        };
        match self.flows[id].lane.as_deref().map(is_over) {
            Some(false) => {}
            Some(true) => {
                self.start_lane(id, terms, seen.index);
                self.flows[id].findings.note(Topic::Restart, "", seen.index);
                self.flows.part(id);
            }
            None => self.start_lane(id, terms, seen.index),
        }
        self.watch(id, seen);
        let is_new =
            |event: &Event| matches!(event, Event::Fresh | Event::Resent { was_absent: true });
        if self.events.iter().any(is_new) {
            self.flows[id].count_new(sighting);
        }
        if self.flows[id].peer.is_none() && !terms.is_unreliable {
            self.pairing.offer(&self.flows, id);
        }
    }

    fn response(&mut self, id: Id, sighting: &Sighting, seen: &Seen) {
        if let Some((peer, bond)) = self.pairing.find(&self.flows, id, sighting, seen.psn) {
            [id, peer]
                .into_iter()
                .for_each(|id| self.pairing.withdraw(&self.flows, id));
            self.flows.join(id, peer, bond);
            if bond == Bond::Guess {
                self.flows[peer].findings.note(Topic::Guess, "", seen.index);
            }
        }
        self.events.clear();
        match self.flows[id].peer {
            Some((peer, _)) if self.flows[peer].lane.is_some() => self.watch(peer, seen),
            _ => self.flows[id].count_stray(seen),
        }
        let is_repeat = |event: &Event| {
            matches!(
                event,
                Event::Response {
                    is_fresh: false,
                    ..
                }
            )
        };
        if !self.events.iter().any(is_repeat) {
            self.flows[id].count_new(sighting);
        }
    }

    /// Shows a packet to the lane of flow `id`.
    fn watch(&mut self, id: Id, seen: &Seen) {
        let flow = &mut self.flows[id];
        let Some(lane) = &mut flow.lane else { return };
        lane.monitor.memory = (MEMORY / self.lanes).clamp(LEAST_MEMORY, MOST_MEMORY);
        self.events.clear();
        lane.watch(seen, &mut self.events, &mut flow.findings);
        self.judge(id);
    }

    /// Reports the breaches and quirks among the latest events, which are those of flow `id`.
    fn judge(&mut self, id: Id) {
        let qps = self.flows.qps(id);
        let flow = &mut self.flows[id];
        let is_guess = matches!(flow.peer, Some((_, Bond::Guess)));
        for event in &self.events {
            match *event {
                Event::Breach { rule, .. } if is_guess && rule.needs_responses() => {}
                Event::Breach {
                    rule,
                    index,
                    ref what,
                } => {
                    flow.breaches += 1;
                    if self.settings.checks {
                        flow.findings.note(Topic::Breach(rule), what, index);
                        self.breaches.push(Breach {
                            qps,
                            rule,
                            index,
                            what: what.clone(),
                        });
                    }
                }
                Event::Quirk(quirk) if self.settings.checks => {
                    flow.findings
                        .note(Topic::Quirk(quirk), "", self.totals.latest);
                }
                _ => {}
            }
        }
    }
}
