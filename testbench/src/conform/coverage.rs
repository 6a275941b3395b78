//! Functional coverage: the situations that a run must reach, and how often it did.

use std::collections::BTreeMap;

use ibforge_model::{FieldValue, Link, Packet, Transport, Verdict};
use ibforge_sim::stream::Positions;

use super::both::pads;
use crate::case::Expected;
use crate::cores::Passed;
use crate::dut::{Side, Target};
use crate::scenario::Event;
use crate::traffic::{Shape, Traffic};

/// Hits by group, such as `rx.verdict`, and by bin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(pub BTreeMap<String, BTreeMap<String, u64>>);

/// The hits of one run on one core.
#[derive(Default)]
pub struct Hits(BTreeMap<(&'static str, String), u64>);

const POSITIONS: [&str; 3] = ["first beat", "middle beat", "last beat"];

fn shape_bin(shape: Shape, pad: usize) -> String {
    match shape.opcode {
        Some(_) => format!("{shape} pad {pad}"),
        None => shape.to_string(),
    }
}

fn field_bin(field: &FieldValue, end: &str) -> String {
    format!("{}.{} {end} bit", field.header, field.name)
}

fn lane_bin(target: &Target, len: usize) -> String {
    format!("lane {:03}", (len - 1) % target.bus_bytes())
}

/// Whether some opcode, LNH or L4 type is one that a core refuses.
fn refuses_some_kind(Target { link, options, .. }: &Target) -> bool {
    let lacks_raw = *link == Link::Ib && !options.transports.contains(&Transport::Raw);
    lacks_raw || *link == Link::Opa || !options.catalog.passes_unknown()
}

/// Every verdict that the parser can give. A run of the suite must reach each.
pub fn reachable_verdicts(traffic: &Traffic) -> Vec<Verdict> {
    use Verdict::*;
    let Target { link, options, .. } = &traffic.target;
    let has = |key| traffic.shapes.iter().any(|shape| shape.blank(0).has(key));
    let conditional = [
        (BadOpcode, refuses_some_kind(&traffic.target)),
        (BadVcrc, *link == Link::Ib),
        (BadIcrc, *link != Link::Opa || options.opa_icrc),
        (BadLver, *link != Link::Roce),
        (BadGrh, *link != Link::Roce || has("grh")),
        (NotRdma, *link == Link::Roce),
        (BadIp, has("ipv4")),
    ];
    let conditional = conditional.into_iter().filter(|&(_, holds)| holds);
    let always = [Ok, PhyError, BadKeep, BadLength, BadTver].into_iter();
    always
        .chain(conditional.map(|(verdict, _)| verdict))
        .collect()
}

impl Coverage {
    /// Adds every bin that one core can reach, with no hits.
    pub fn plan(&mut self, traffic: &Traffic, side: Side) {
        let target = &traffic.target;
        let mut add = |group: &str, bin: String| {
            let bins = self.0.entry(format!("{side}.{group}")).or_default();
            bins.insert(bin, 0);
        };
        for &shape in traffic.shapes.iter() {
            (0..pads(shape.outer.format)).for_each(|pad| add("opcode", shape_bin(shape, pad)));
        }
        let described = traffic.shapes.iter().filter(|shape| shape.is_described());
        for field in described.flat_map(|shape| shape.blank(0).fields()) {
            if field.is_described {
                add("field", field_bin(&field, "lowest"));
                add("field", field_bin(&field, "highest"));
            }
        }
        for len in 1..=target.bus_bytes() {
            add("payload_end", lane_bin(target, len));
            if len % 4 == if target.link == Link::Opa { 0 } else { 2 } {
                add("packet_end", lane_bin(target, len));
            }
        }
        for position in POSITIONS {
            add("idle", position.into());
            add("backpressure", position.into());
        }
        add("reset", "during input".into());
        add("reset", "during output".into());
        match side {
            Side::Rx => {
                for verdict in reachable_verdicts(traffic) {
                    add("verdict", verdict.to_string());
                }
            }
            Side::Tx => {
                let always = ["built", "bad payload_len", "bad tkeep", "bad size"];
                let has_all = target.link == Link::Ib && target.options.grh;
                let may_lack = !has_all || refuses_some_kind(target);
                for outcome in always
                    .into_iter()
                    .chain(may_lack.then_some("bad headers"))
                    .chain(target.has_bypass().then_some("bypassed"))
                {
                    add("outcome", outcome.into());
                }
            }
        }
    }

    /// Counts the hits that fall in planned bins.
    pub fn count(&mut self, side: Side, hits: Hits) {
        for ((group, bin), count) in hits.0 {
            let bins = self.0.get_mut(&format!("{side}.{group}"));
            if let Some(total) = bins.and_then(|bins| bins.get_mut(&bin)) {
                *total += count;
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (group, bins) in other.0 {
            let totals = self.0.entry(group).or_default();
            for (bin, count) in bins {
                let total = totals.entry(bin).or_default();
                *total = total.saturating_add(count);
            }
        }
    }

    /// The empty bins of a group.
    pub fn empty(bins: &BTreeMap<String, u64>) -> Vec<&str> {
        let empty = bins.iter().filter(|&(_, &count)| count == 0);
        empty.map(|(bin, _)| bin.as_str()).collect()
    }
}

impl Hits {
    fn hit(&mut self, group: &'static str, bin: impl Into<String>) {
        *self.0.entry((group, bin.into())).or_default() += 1;
    }

    pub fn observe(&mut self, target: &Target, side: Side, event: &Event) {
        match event {
            Event::Passed(passed) => self.passed(target, side, passed),
            Event::Reset(interrupted) => {
                if interrupted.input {
                    self.hit("reset", "during input");
                }
                if interrupted.output {
                    self.hit("reset", "during output");
                }
            }
        }
    }

    fn passed(&mut self, target: &Target, side: Side, passed: &Passed) {
        let input_len = passed.case.stimulus.frame.data.len();
        match (&passed.case.expected, side) {
            (Expected::Parsed(parsed), _) => {
                self.hit("verdict", parsed.verdict.name());
                if parsed.verdict == Verdict::Ok {
                    self.good(target, &parsed.packet, input_len, passed.output.data.len());
                }
            }
            (Expected::Built(frame, packet), _) => {
                self.hit("outcome", "built");
                self.good(target, packet, frame.bytes.len(), input_len);
            }
            (Expected::Spoiled(reason), _) => self.hit("outcome", format!("bad {reason}")),
            (Expected::Bypassed, Side::Rx) => self.hit("verdict", Verdict::NotRdma.name()),
            (Expected::Bypassed, Side::Tx) => self.hit("outcome", "bypassed"),
        }
        self.positions("idle", passed.sent.idled);
        self.positions("backpressure", passed.received.stalled);
    }

    fn good(&mut self, target: &Target, packet: &Packet, wire_len: usize, payload_len: usize) {
        if let Some(shape) = Shape::of(packet) {
            let pad = packet.bth.map_or(0, |bth| bth.pad_cnt.into());
            self.hit("opcode", shape_bin(shape, pad));
            let fields = shape.is_described().then(|| packet.fields());
            for field in fields.iter().flatten().filter(|field| field.is_described) {
                for (end, bit) in [("lowest", 0), ("highest", field.width - 1)] {
                    if field.value >> bit & 1 == 1 {
                        self.hit("field", field_bin(field, end));
                    }
                }
            }
        }
        self.hit("packet_end", lane_bin(target, wire_len));
        if payload_len > 0 {
            self.hit("payload_end", lane_bin(target, payload_len));
        }
    }

    fn positions(&mut self, group: &'static str, at: Positions) {
        for (name, hit) in POSITIONS.into_iter().zip([at.first, at.middle, at.last]) {
            if hit {
                self.hit(group, name);
            }
        }
    }
}
