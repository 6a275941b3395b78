//! The search for a peer's MAC address.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use super::super::desk::Desk;
use super::super::retry::{Expiry, Retry};
use super::ethernet::Station;
use super::{Neighbour, ipv4, ipv6};
use crate::address::{Gid, QpNumber};
use crate::port::{Peer, Settings};

const ASKED: &str = "neighbours_asked";

#[derive(Clone, Debug)]
struct Search {
    target: Gid,
    vid: u16,
    question: Vec<u8>,
    retry: Retry,
}

#[derive(Clone, Debug, Default)]
pub struct Searches(BTreeMap<QpNumber, Search>);

/// The peer, or the gateway to it.
fn next_hop(settings: &Settings, source: Gid, peer: Gid) -> Gid {
    let is_link_local = Ipv6Addr::from(peer).is_unicast_link_local();
    let shared_bits = (source.0 ^ peer.0).leading_zeros();
    let gateway = settings.gateways.iter().find(|it| {
        it.address.is_ipv4() == peer.is_ipv4() && shared_bits < it.prefix.into() && !is_link_local
    });
    gateway.map_or(peer, |it| it.address)
}

impl Search {
    /// `None` if there is no way to ask.
    fn new(desk: &Desk, peer: &Peer) -> Option<Self> {
        let (settings, options) = (desk.port.settings(), desk.port.options());
        let source = *settings.gids.get(usize::from(peer.gid_index))?;
        let target = next_hop(settings, source, peer.gid?);
        let station = Station {
            mac: settings.mac,
            tag: peer.vid.map(|vid| u16::from(peer.pcp) << 13 | vid),
        };
        let question = match [source, target].map(Gid::is_ipv4) {
            _ if !desk.port.limits().services.neighbours || !settings.active => return None,
            [true, true] if options.ipv4 => ipv4::question(station, source, target),
            [false, false] if options.ipv6 => ipv6::question(station, source, target),
            _ => return None,
        };
        Some(Self {
            target,
            vid: station.vid(),
            question,
            retry: Retry::new(desk.now, settings.arp),
        })
    }
}

impl Searches {
    /// Asks, unless that has been done. Returns whether an answer may come.
    pub fn begin(&mut self, desk: &mut Desk, qp: QpNumber, peer: &Peer) -> bool {
        if !self.0.contains_key(&qp)
            && let Some(search) = Search::new(desk, peer)
        {
            desk.send_frame(search.question.clone(), ASKED);
            self.0.insert(qp, search);
        }
        self.0.contains_key(&qp)
    }

    pub fn cancel(&mut self, qp: QpNumber) {
        self.0.remove(&qp);
    }

    /// Ends the searches for this neighbour, and names their QPs.
    pub fn settle(&mut self, neighbour: &Neighbour) -> Vec<QpNumber> {
        let sought = (neighbour.address, neighbour.vid);
        let ended = self
            .0
            .iter()
            .filter(|(_, it)| (it.target, it.vid) == sought);
        let ended: Vec<_> = ended.map(|(&qp, _)| qp).collect();
        ended.iter().for_each(|&qp| self.cancel(qp));
        ended
    }

    pub fn deadline(&self) -> Option<u64> {
        self.0.values().map(|it| it.retry.deadline).min()
    }

    /// Names the QPs whose searches have failed.
    pub fn tick(&mut self, desk: &mut Desk) -> Vec<QpNumber> {
        let mut failed = Vec::new();
        for (&qp, search) in &mut self.0 {
            match search.retry.tick(desk.now) {
                None => {}
                Some(Expiry::AskAgain) => desk.send_frame(search.question.clone(), ASKED),
                Some(Expiry::GiveUp) => failed.push(qp),
            }
        }
        failed.iter().for_each(|&qp| self.cancel(qp));
        failed
    }
}
