//! Findings, gathered so that their number does not grow with the packets'.

use std::fmt;

use crate::topic::{Severity, Topic};
use crate::words::list;

/// The packets that a finding remembers, and those that its text names.
const MOST_PACKETS: usize = 32;
const MOST_NAMED: usize = 10;
/// Further details of one topic in one flow are counted together.
const MOST_DETAILS: usize = 16;

/// All the cases of one thing. It displays as a sentence with packet numbers.
pub struct Finding {
    pub topic: Topic,
    detail: String,
    pub count: u64,
    /// The first of them.
    pub packets: Vec<u64>,
    has_more: bool,
    longest: u64,
}

impl Finding {
    /// Counts `count` cases, which these packets show.
    pub fn add(&mut self, count: u64, packets: &[u64]) -> &mut Self {
        self.count += count;
        for packet in packets {
            self.has_more |= self.packets.len() == MOST_PACKETS;
            if !self.has_more && self.packets.last() != Some(packet) {
                self.packets.push(*packet);
            }
        }
        self
    }

    pub fn waited(&mut self, nanos: u64) {
        self.longest = self.longest.max(nanos);
    }

    pub fn words(&self) -> String {
        self.topic.words(self.count, &self.detail, self.longest)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = list(
            self.packets.iter().map(u64::to_string),
            MOST_NAMED,
            self.has_more,
        );
        let (words, role) = (self.words(), self.topic.role());
        match self.packets.len() {
            0 => f.write_str(&words),
            1 => write!(f, "{words} ({role}packet {numbers})"),
            _ => write!(f, "{words} ({role}packets {numbers})"),
        }
    }
}

#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// The finding with this topic and detail. The breaches of a rule share the first one's.
    pub fn about(&mut self, topic: Topic, mut detail: &str) -> &mut Finding {
        let position = |all: &[Finding], detail: &str| {
            let is_breach = matches!(topic, Topic::Breach(_));
            all.iter()
                .position(|own| own.topic == topic && (is_breach || own.detail == detail))
        };
        let mut at = position(&self.0, detail);
        if at.is_none() && self.iter().filter(|own| own.topic == topic).count() >= MOST_DETAILS {
            detail = "others of the kind";
            at = position(&self.0, detail);
        }
        let at = at.unwrap_or_else(|| {
            let at = self.0.partition_point(|own| own.topic <= topic);
            let finding = Finding {
                topic,
                detail: detail.into(),
                count: 0,
                packets: Vec::new(),
                has_more: false,
                longest: 0,
            };
            self.0.reserve_exact(1);
            self.0.insert(at, finding);
            at
        });
        &mut self.0[at]
    }

    /// Counts one case.
    pub fn note(&mut self, topic: Topic, detail: &str, packet: u64) -> &mut Finding {
        self.about(topic, detail).add(1, &[packet])
    }

    /// The worst first.
    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter()
    }

    pub fn worst(&self) -> Option<Severity> {
        self.0.first().map(|finding| finding.topic.severity())
    }
}
