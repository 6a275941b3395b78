//! Finds the flow whose requests a response answers, where no CM message has said.
//!
//! A packet names only the QP that it goes to, so the PSN is all that ties the two directions.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::flow::{Bond, Flows, Id};
use crate::key::Address;
use crate::sighting::Sighting;

/// The flows that are tried for one response.
const MOST_CANDIDATES: usize = 32;
/// How far past a lone flow's requests a response may be and still count as an answer to them.
const MOST_AHEAD: i64 = 1 << 16;

/// The flows whose requests have had no response.
#[derive(Default)]
pub struct Pairing {
    /// For each source and destination, in the order of their latest PSNs.
    waiting: HashMap<[Address; 2], BTreeSet<(u32, Id)>>,
    latest: HashMap<Id, u32>,
    /// Those that a guess passed over. To be the last one left is no better than a guess.
    doubtful: HashSet<Id>,
}

impl Pairing {
    /// Notes a request of a flow that has no peer.
    pub fn offer(&mut self, flows: &Flows, id: Id) {
        let (key, Some(lane)) = (flows[id].key, &flows[id].lane) else {
            return;
        };
        let psn = lane.monitor.wire_psn(lane.monitor.last_psn());
        let waiting = self.waiting.entry([key.src, key.dst]).or_default();
        if let Some(earlier) = self.latest.insert(id, psn) {
            waiting.remove(&(earlier, id));
        }
        waiting.insert((psn, id));
    }

    pub fn withdraw(&mut self, flows: &Flows, id: Id) {
        let key = flows[id].key;
        self.doubtful.remove(&id);
        if let Some((psn, waiting)) = self
            .latest
            .remove(&id)
            .zip(self.waiting.get_mut(&[key.src, key.dst]))
        {
            waiting.remove(&(psn, id));
        }
    }

    /// The flow that a response in flow `id` answers, if that is not its present peer.
    pub fn find(
        &mut self,
        flows: &Flows,
        id: Id,
        response: &Sighting,
        psn: u32,
    ) -> Option<(Id, Bond)> {
        let monitor = |id: Id| flows[id].lane.as_ref().map(|lane| &lane.monitor);
        let peer = flows[id].peer.map(|(peer, _)| peer);
        if self.latest.is_empty() || peer.and_then(monitor).is_some_and(|own| own.awaits(psn)) {
            return None;
        }
        // A QP may be joined to another once its peer has fallen silent.
        let silent_since = peer.map_or(0, |peer| flows[peer].last.0);
        let is_successor = |id: Id| {
            flows[id]
                .lane
                .as_ref()
                .is_some_and(|lane| lane.since > silent_since)
        };
        let waiting = self.waiting.get(&[response.key.dst, response.key.src])?;
        let nearest = waiting.range((psn, 0)..).chain(waiting.range(..(psn, 0)));
        let mut fitting: Vec<_> = (nearest.take(MOST_CANDIDATES).map(|&(_, id)| id))
            .filter(|&id| is_successor(id) && monitor(id).is_some_and(|own| own.covers(psn, 0)))
            .collect();
        // Both ends derive the UDP source port from the same flow label or QP numbers.
        if fitting
            .iter()
            .any(|&id| flows[id].udp_port == response.udp_port)
        {
            fitting.retain(|&id| flows[id].udp_port == response.udp_port);
        }
        match fitting[..] {
            [only] if !self.doubtful.contains(&only) => Some((only, Bond::Psn)),
            [] if peer.is_none() && waiting.len() == 1 => {
                let &(_, only) = waiting.first()?;
                monitor(only)?
                    .covers(psn, MOST_AHEAD)
                    .then_some((only, Bond::Psn))
            }
            _ => {
                self.doubtful.extend(&fitting);
                fitting
                    .into_iter()
                    .min()
                    .map(|oldest| (oldest, Bond::Guess))
            }
        }
    }
}
