//! The report for programs: one object for each flow. Times are in seconds.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::Report;
use super::facts::naks;
use crate::finding::Finding;
use crate::flow::{Bond, Flow};
use crate::key::Address;
use crate::topic::Topic;

/// As a packet's record spells it.
fn address(address: Address) -> Value {
    match address {
        Address::Lid(lid) => lid.into(),
        Address::Ip(address) => address.to_string().into(),
    }
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

fn counts(all: impl Iterator<Item = (String, u64)>) -> Map<String, Value> {
    let key = |name: String| name.to_lowercase().replace(' ', "_");
    all.filter(|&(_, count)| count > 0)
        .map(|(name, count)| (key(name), count.into()))
        .collect()
}

fn finding(finding: &Finding) -> Value {
    let mut object = json!({
        "kind": finding.topic.name(),
        "severity": finding.topic.severity().name(),
        "count": finding.count,
        "packets": finding.packets,
        "text": finding.words(),
    });
    if let Topic::Breach(rule) = finding.topic {
        object["rule"] = rule.name().into();
    }
    object
}

impl Report {
    fn object(&self, flow: &Flow) -> Value {
        let lane = flow.lane.as_deref();
        let bond = flow.peer.map(|(_, bond)| match bond {
            Bond::Cm => "cm",
            Bond::Psn => "psn",
            Bond::Guess => "guess",
        });
        let delay = lane.and_then(|lane| lane.delays).map(|own| {
            json!({"min": seconds(own.least), "mean": seconds(own.mean()), "max": seconds(own.most)})
        });
        json!({
            "src": address(flow.key.src),
            "dst": address(flow.key.dst),
            "dest_qp": flow.key.dest_qp,
            "transport": flow.transport.map(|transport| transport.name()),
            "peer_qp": self.flows.peer(flow).map(|peer| peer.key.dest_qp),
            "paired_by": bond,
            "first_packet": flow.first.0,
            "last_packet": flow.last.0,
            "packets": flow.packets,
            "bytes": flow.bytes,
            "wire_bytes": flow.wire_bytes,
            "duration": seconds(self.flows.duration(flow)),
            "goodput": self.flows.goodput(flow).map(|rate| rate.round() as u64),
            "longest_silence": seconds(flow.silence.0),
            "operations": counts(flow.messages().map(|(verb, count)| (verb.name().into(), count))),
            "resent": lane.map_or(0, |lane| lane.resent),
            "resent_ranges": lane.map_or(&[][..], |lane| &lane.ranges),
            "gaps": lane.map_or(0, |lane| lane.gaps),
            "duplicate_reads": lane.map_or(0, |lane| lane.duplicate_reads),
            "duplicate_atomics": lane.map_or(0, |lane| lane.duplicate_atomics),
            "ack_delay": delay,
            "acks": flow.acks,
            "read_responses": flow.read_responses,
            "naks": flow.naks.iter().sum::<u64>(),
            "naks_by_kind": counts(naks(flow)),
            "rnr_naks": flow.rnr_naks,
            "ecn_marks": flow.marked,
            "cnps": flow.cnps,
            "breaches": flow.breaches,
            "findings": flow.findings.iter().map(finding).collect::<Value>(),
        })
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        self.each()
            .try_for_each(|flow| out.write_all((self.object(flow).to_string() + "\n").as_bytes()))
    }
}
