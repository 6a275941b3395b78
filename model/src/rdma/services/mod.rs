//! The engine's services: neighbours, the connection manager and congestion control.

mod cm;
mod dcqcn;
mod desk;
mod neighbours;
mod pause;
mod rate;
mod retry;

use self::cm::Manager;
use self::dcqcn::Dcqcn;
pub use self::desk::{Desk, Order};
use self::neighbours::{Reading, Searches};
use super::{ConnectRequest, EventKind};
use crate::Packet;
use crate::address::QpNumber;
use crate::port::{Congestion, Peer, Port};

#[derive(Clone, Debug, Default)]
pub struct Services {
    searches: Searches,
    manager: Manager,
    dcqcn: Dcqcn,
    paused_until: u64,
}

/// Whether the services keep a frame that is not RoCE from the bypass.
pub fn keep(port: &Port, frame: &[u8]) -> bool {
    pause::read(port, frame).is_some()
        || matches!(neighbours::read(port, frame), Some(Reading::Question(..)))
}

impl Services {
    /// A frame that is not RoCE.
    pub fn take_frame(&mut self, desk: &mut Desk, frame: &[u8]) {
        if let Some(pause::Request::Silence(wait)) = pause::read(desk.port, frame) {
            desk.count("pauses_received");
            self.paused_until = desk.now + wait;
        }
        match neighbours::read(desk.port, frame) {
            None => {}
            Some(_) if frame.len() > neighbours::MAX_FRAME_LEN => desk.count("service_overflows"),
            Some(Reading::Question(_, None) | Reading::Answer(None)) => {
                desk.count("frames_dropped");
            }
            Some(Reading::Question(counter, Some(answer))) => desk.send_frame(answer, counter),
            Some(Reading::Answer(Some(neighbour))) => {
                for qp in self.searches.settle(&neighbour) {
                    self.end_search(desk, qp, Some(neighbour.mac));
                }
            }
        }
    }

    /// A packet for QP1.
    pub fn take_management(&mut self, desk: &mut Desk, packet: &Packet, sender: Peer) {
        if desk.port.limits().services.cm {
            self.manager.receive(desk, packet, sender);
        }
    }

    pub fn take_cnp(&mut self, desk: &mut Desk, qp: QpNumber) {
        self.dcqcn.obey(desk, qp);
    }

    /// A QP is about to be given this packet.
    pub fn watch(&mut self, desk: &mut Desk, qp: QpNumber, packet: &Packet) {
        self.manager.hear_from(desk, qp);
        self.dcqcn.watch(desk, qp, packet);
    }

    /// A QP that was joined by hand has a packet, and no MAC address for it.
    pub fn seek(&mut self, desk: &mut Desk, qp: QpNumber, peer: &Peer) {
        if !self.searches.begin(desk, qp, peer) {
            self.end_search(desk, qp, None);
        }
    }

    fn end_search(&mut self, desk: &mut Desk, qp: QpNumber, mac: Option<u64>) {
        match mac {
            _ if self.manager.has(qp) => self.manager.end_search(desk, qp, mac),
            Some(mac) => desk.orders.push(Order::Address(qp, mac)),
            None => {
                desk.halt(qp);
                desk.tell(EventKind::Unreachable, qp, |_| {});
            }
        }
    }

    pub fn connect(&mut self, desk: &mut Desk, request: &ConnectRequest) {
        if self.manager.connect(desk, request) {
            self.seek(desk, request.qp, &request.peer);
        }
    }

    pub fn disconnect(&mut self, desk: &mut Desk, qp: QpNumber) {
        if self.manager.has(qp) {
            self.searches.cancel(qp);
        }
        self.manager.disconnect(desk, qp);
    }

    /// A QP is in error, and has sent what it owed.
    pub fn mourn(&mut self, desk: &mut Desk, qp: QpNumber) {
        self.manager.mourn(desk, qp);
    }

    /// Software has written a QP again.
    pub fn forget(&mut self, qp: QpNumber) {
        self.searches.cancel(qp);
        self.manager.forget(qp);
    }

    pub fn is_paused(&self, now: u64) -> bool {
        now < self.paused_until
    }

    pub fn mbps(&self, settings: &Congestion, qp: QpNumber) -> Option<f64> {
        Some(self.dcqcn.rates.get(&qp)?.mbps(settings))
    }

    pub fn is_throttled(&self, settings: &Congestion, now: u64, qp: QpNumber) -> bool {
        let rate = self.dcqcn.rates.get(&qp);
        rate.is_some_and(|rate| now < rate.ready_at(settings))
    }

    /// A QP has sent a packet that its rate holds for.
    pub fn spend(&mut self, settings: &Congestion, now: u64, qp: QpNumber, payload: usize) {
        if let Some(rate) = self.dcqcn.rates.get_mut(&qp) {
            rate.spend(settings, now, payload);
        }
    }

    pub fn deadline(&self, settings: &Congestion, now: u64) -> Option<u64> {
        let deadlines = [
            self.searches.deadline(),
            self.manager.deadline(),
            self.dcqcn.deadline(settings, now),
            self.is_paused(now).then_some(self.paused_until),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub fn tick(&mut self, desk: &mut Desk) {
        for qp in self.searches.tick(desk) {
            self.end_search(desk, qp, None);
        }
        self.manager.tick(desk);
        self.dcqcn.tick(desk);
    }
}
