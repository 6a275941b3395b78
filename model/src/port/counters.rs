//! The port's counters.

use std::collections::BTreeMap;

use crate::{Link, Packet};

/// The standard counters stop at the largest number of this many bits. The rest wrap at 32 bits.
const STANDARD: [(&str, u32); 14] = [
    ("link_discards", 16),
    ("link_downed", 8),
    ("link_refusals", 16),
    ("p_key_violations", 16),
    ("port_rcv_constraint_errors", 8),
    ("port_rcv_data", 32),
    ("port_rcv_errors", 16),
    ("port_rcv_pkts", 32),
    ("port_rcv_remote_physical_errors", 16),
    ("port_xmit_data", 32),
    ("port_xmit_discards", 16),
    ("port_xmit_pkts", 32),
    ("q_key_violations", 16),
    ("vl15_dropped", 16),
];

/// Counts by the names of their registers, in lower case. Each verdict has one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    counts: BTreeMap<&'static str, u32>,
    /// The same events in 64 bits, which are cleared on their own.
    totals: BTreeMap<&'static str, u64>,
}

impl Counters {
    /// A count; zero if nothing of that name has been counted.
    pub fn get(&self, name: &str) -> u32 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    /// Those that have counted something, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u32)> {
        self.counts.iter().map(|(&name, &count)| (name, count))
    }

    pub(super) fn add(&mut self, name: &'static str, amount: u32) {
        *self.total(name) += u64::from(amount);
        let count = self.counts.entry(name).or_default();
        *count = match STANDARD.iter().find(|(known, _)| *known == name) {
            Some((_, bits)) => count.saturating_add(amount).min(u32::MAX >> (32 - bits)),
            None => count.wrapping_add(amount),
        };
    }

    pub(crate) fn total(&mut self, name: &'static str) -> &mut u64 {
        self.totals.entry(name).or_default()
    }

    pub(crate) fn clear(&mut self, name: &str) {
        self.counts.remove(name);
    }

    pub(super) fn count_if(&mut self, happened: bool, name: &'static str) {
        if happened {
            self.add(name, 1);
        }
    }
}

/// What a complete packet adds to a data counter.
pub(super) fn words(packet: &Packet) -> u32 {
    let bytes = match (packet.format.link(), packet.udp, packet.grh) {
        (Link::Roce, Some(udp), _) => udp.length.saturating_sub(8),
        (Link::Roce, None, Some(grh)) => grh.pay_len,
        _ => return packet.lrh.map_or(0, |lrh| lrh.pkt_len.into()),
    };
    u32::from(bytes / 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_counters_stop_and_the_others_wrap() {
        let mut counters = Counters::default();
        for name in [
            "port_rcv_constraint_errors",
            "port_rcv_errors",
            "port_rcv_data",
            "ok",
        ] {
            counters.add(name, u32::MAX);
            counters.add(name, 3);
        }
        let counts: Vec<_> = counters.iter().map(|(_, count)| count).collect();
        assert_eq!(counts, [2, 0xff, u32::MAX, 0xffff]);
    }
}
