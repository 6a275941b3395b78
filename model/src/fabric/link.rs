//! Credits in both directions.

use std::collections::VecDeque;

use super::arbiter::Arbiter;
use crate::header::{FlowControl, Lrh};
use crate::port::Arbitration;
use crate::{Format, Frame, Options, Packet, Verdict, emit, parse};

const FLOW_CONTROL_LEN: usize = FlowControl::LEN + 2;
const BLOCK_LEN: usize = 64;
/// Counts of blocks wrap here.
const WRAP: u16 = 4096;
const MANAGEMENT_VL: u8 = 15;

/// What has come from the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrival {
    /// A flow-control packet, which has been obeyed.
    FlowControl,
    /// A packet on VL 15.
    Management,
    /// A packet that takes room until it is [released](LinkLayer::release).
    Data {
        /// Its VL.
        vl: u8,
        /// Its blocks.
        blocks: u16,
    },
    /// A packet for which the peer had no credits.
    Overrun,
    /// A bad flow-control packet, or one of either kind for a VL that does not exist.
    Damaged,
}

#[derive(Clone, Debug, Default)]
struct Lane {
    queue: VecDeque<Vec<u8>>,
    fctbs: u16,
    fccl: u16,
    abr: u16,
    free: u16,
    /// The FCCL that the peer was last told.
    told: u16,
}

/// `to - from`, or 0 if that is behind.
fn ahead(from: u16, to: u16) -> u16 {
    Some(to.wrapping_sub(from) % WRAP)
        .filter(|&it| it <= WRAP / 2)
        .unwrap_or(0)
}

fn route(bytes: &[u8]) -> Option<(u8, u16)> {
    let lrh = Lrh::parse(bytes, Format::Ib)?;
    let len = 4 * usize::from(lrh.pkt_len) + 2;
    Some((lrh.vl, len.div_ceil(BLOCK_LEN) as u16))
}

impl Lane {
    fn limit(&self) -> u16 {
        (self.abr + self.free.min(WRAP / 2)) % WRAP
    }
}

/// One end of a link that is up. Packets are bytes from the LRH through the VCRC.
#[derive(Clone, Debug)]
pub struct LinkLayer {
    lanes: Vec<Lane>,
    management: VecDeque<Vec<u8>>,
    arbiter: Arbiter,
}

impl LinkLayer {
    /// With `vls` data VLs, each with a receive buffer of so many blocks of 64 bytes.
    pub fn new(vls: usize, blocks: u16) -> Self {
        let lane = Lane {
            free: blocks,
            ..Lane::default()
        };
        Self {
            lanes: vec![lane; vls],
            management: VecDeque::new(),
            arbiter: Arbiter::default(),
        }
    }

    /// Whether these bytes from the wire are a flow-control packet, good or bad.
    pub fn is_flow_control(bytes: &[u8]) -> bool {
        bytes.len() == FLOW_CONTROL_LEN
    }

    /// Sets the arbitration tables.
    pub fn arbitrate(&mut self, tables: Arbitration) {
        self.arbiter.tables = tables;
    }

    /// Queues a packet. One for a VL that does not exist is discarded.
    pub fn send(&mut self, packet: Vec<u8>) {
        match route(&packet) {
            Some((MANAGEMENT_VL, _)) => self.management.push_back(packet),
            Some((vl, _)) if usize::from(vl) < self.lanes.len() => {
                self.lanes[usize::from(vl)].queue.push_back(packet);
            }
            _ => {}
        }
    }

    /// The packets that wait to be sent.
    pub fn queued(&self) -> usize {
        let data = self.lanes.iter().map(|lane| lane.queue.len());
        data.sum::<usize>() + self.management.len()
    }

    /// The next packet that may go: one of VL 15, or else that of the VL whose turn it is.
    pub fn transmit(&mut self) -> Option<Vec<u8>> {
        if let Some(packet) = self.management.pop_front() {
            return Some(packet);
        }
        let offer = |lane: &Lane| {
            let (_, blocks) = route(lane.queue.front()?)?;
            (blocks <= ahead(lane.fctbs, lane.fccl)).then_some(blocks)
        };
        let offers: Vec<_> = self.lanes.iter().map(offer).collect();
        let vl = self.arbiter.choose(&offers)?;
        let lane = &mut self.lanes[vl];
        lane.fctbs = (lane.fctbs + offers[vl]?) % WRAP;
        lane.queue.pop_front()
    }

    /// The blocks that may yet be sent on a VL.
    pub fn credits(&self, vl: u8) -> u16 {
        let lane = self.lanes.get(usize::from(vl));
        lane.map_or(0, |lane| ahead(lane.fctbs, lane.fccl))
    }

    /// The blocks of a VL that the peer has not been told that it may send.
    pub fn untold(&self, vl: u8) -> u16 {
        let lane = self.lanes.get(usize::from(vl));
        lane.map_or(0, |lane| ahead(lane.told, lane.limit()))
    }

    /// The flow-control packet of a VL, which is taken to be sent at once.
    pub fn flow_control(&mut self, vl: u8) -> Vec<u8> {
        let mut header = FlowControl {
            vl,
            ..FlowControl::default()
        };
        if let Some(lane) = self.lanes.get_mut(usize::from(vl)) {
            lane.told = lane.limit();
            (header.fctbs, header.fccl) = (lane.fctbs, lane.told);
        }
        let mut packet = Packet::new(Format::FlowControl);
        packet.flow_control = Some(header);
        emit(&packet).bytes
    }

    /// Takes what has come from the wire.
    pub fn receive(&mut self, bytes: &[u8]) -> Arrival {
        match Self::is_flow_control(bytes) {
            true => self.obey(bytes),
            false => self.count(bytes),
        }
        .unwrap_or(Arrival::Damaged)
    }

    fn obey(&mut self, bytes: &[u8]) -> Option<Arrival> {
        let parsed = parse(&Frame::new(Format::FlowControl, bytes), &Options::default());
        let header = parsed
            .packet
            .flow_control
            .filter(|_| parsed.verdict == Verdict::Ok)?;
        let lane = self.lanes.get_mut(usize::from(header.vl))?;
        (lane.fccl, lane.abr) = (header.fccl, header.fctbs);
        Some(Arrival::FlowControl)
    }

    fn count(&mut self, bytes: &[u8]) -> Option<Arrival> {
        let (vl, blocks) = route(bytes)?;
        if vl == MANAGEMENT_VL {
            return Some(Arrival::Management);
        }
        let lane = self.lanes.get_mut(usize::from(vl))?;
        let is_allowed = blocks <= ahead(lane.abr, lane.told).min(lane.free);
        lane.abr = (lane.abr + blocks) % WRAP;
        if !is_allowed {
            return Some(Arrival::Overrun);
        }
        lane.free -= blocks;
        Some(Arrival::Data { vl, blocks })
    }

    /// Gives a VL's buffer so much more room, as when a packet has left it.
    pub fn release(&mut self, vl: u8, blocks: u16) {
        if let Some(lane) = self.lanes.get_mut(usize::from(vl)) {
            lane.free = lane.free.saturating_add(blocks);
        }
    }
}
