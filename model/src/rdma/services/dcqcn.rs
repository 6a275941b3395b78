//! DCQCN: CNPs for marked packets, and lower rates for CNPs.

use std::collections::BTreeMap;

use super::desk::{Desk, Order};
use super::rate::Rate;
use crate::address::QpNumber;
use crate::header::Bth;
use crate::port::{Congestion, Qp};
use crate::{Link, Opcode, Packet};

const CONGESTION_EXPERIENCED: u8 = 3;

#[derive(Clone, Debug, Default)]
pub struct Dcqcn {
    pub rates: BTreeMap<QpNumber, Rate>,
    last_cnps: BTreeMap<QpNumber, u64>,
    last_cuts: BTreeMap<QpNumber, u64>,
    /// The end of the present period of recovery, if any QP is limited.
    next_step: u64,
}

/// Whether `period` has passed since the last time that this held.
fn is_due(times: &mut BTreeMap<QpNumber, u64>, qp: QpNumber, now: u64, period: u16) -> bool {
    let last = times.get(&qp);
    let is_due = last.is_none_or(|last| now - last >= period.into());
    if is_due {
        times.insert(qp, now);
    }
    is_due
}

fn connected(desk: &Desk, qp: QpNumber) -> Option<Qp> {
    let qp = desk.port.qp(qp)?;
    (desk.port.uses_ecn() && qp.is_connected()).then(|| qp.clone())
}

fn notification(desk: &Desk, qp: &Qp) -> Option<Packet> {
    let (dscp, mut peer) = (desk.port.settings().congestion.cnp_dscp, qp.peer);
    (peer.tclass, peer.pcp) = (dscp << 2, dscp >> 3);
    let mut packet = desk.port.envelope(qp, &peer)?;
    packet.bth = Some(Bth {
        opcode: Opcode::cnp(Link::Roce),
        becn: true,
        p_key: qp.p_key.0,
        dest_qp: peer.qp.0,
        ..Bth::default()
    });
    packet.payload = vec![0; 16];
    Some(packet)
}

impl Dcqcn {
    /// A QP has been given this packet.
    pub fn watch(&mut self, desk: &mut Desk, qp: QpNumber, packet: &Packet) {
        let ecn = packet.ipv4.map(|ip| ip.ecn);
        let ecn = ecn.or(packet.ipv6.map(|ip| ip.tclass & 3));
        let period = desk.port.settings().congestion.cnp_period;
        if ecn == Some(CONGESTION_EXPERIENCED)
            && let Some(qp) = connected(desk, qp)
            && is_due(&mut self.last_cnps, qp.number, desk.now, period)
            && let Some(cnp) = notification(desk, &qp)
            && desk.send_packet(cnp)
        {
            desk.count("cnps_sent");
        }
    }

    /// A CNP has come for a QP.
    pub fn obey(&mut self, desk: &mut Desk, qp: QpNumber) {
        let settings = desk.port.settings().congestion;
        if connected(desk, qp).is_some()
            && is_due(&mut self.last_cuts, qp, desk.now, settings.cut_period)
        {
            let starts_timer = self.rates.is_empty();
            if starts_timer {
                self.next_step = desk.now + u64::from(settings.rate_period);
            }
            let rate = self.rates.entry(qp);
            let rate = rate.or_insert_with(|| Rate::at_line(&settings));
            rate.cut(&settings);
            rate.skips_step = !starts_timer;
            desk.count("rate_cuts");
        }
    }

    pub fn deadline(&self, settings: &Congestion, now: u64) -> Option<u64> {
        let waits = self.rates.values().map(|rate| rate.ready_at(settings));
        let step = (!self.rates.is_empty()).then_some(self.next_step);
        waits.filter(|&time| time > now).chain(step).min()
    }

    pub fn tick(&mut self, desk: &mut Desk) {
        let settings = desk.port.settings().congestion;
        let limited = self.rates.keys();
        desk.orders.extend(limited.map(|&qp| Order::Wake(qp)));
        if self.next_step <= desk.now {
            self.rates.retain(|_, rate| rate.recover(&settings));
            self.next_step = desk.now + u64::from(settings.rate_period);
        }
    }
}
