//! From messages to packets.

use std::collections::BTreeMap;

use super::{Network, Peer, Port, Qp, counters};
use crate::address::{Gid, Lid, LidKind, PKey, QKey, QpNumber};
use crate::header::{Bth, Deth, Eth, Grh, Immdt, Ipv4, Ipv6, Lrh, Reth, Udp, Vlan};
use crate::{Link, Opcode, Operation, Packet, Transport, derive};

const MAX_MESSAGE_LEN: u64 = 1 << 31;
/// The most bytes of extended headers and payload in a packet that is routed.
const ROOM: usize = 4156;
const ECN_CAPABLE: u8 = 2;

/// What the user hands to a port.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The sending QP.
    pub qp: QpNumber,
    /// The destination of a datagram. A connected QP sends to its own peer.
    pub peer: Peer,
    /// The Q_Key of a datagram. The QP's own replaces a privileged one.
    pub q_key: QKey,
    /// The entry of the P_Key table that QP1 uses.
    pub p_key_index: usize,
    /// For an RDMA Write, the remote address and key.
    pub write: Option<(u64, u32)>,
    /// Immediate data.
    pub immediate: Option<u32>,
    /// Whether to ask for a solicited event.
    pub solicited: bool,
    /// A described opcode, with which the message leaves as one packet. If that has a RETH or
    /// immediate data, they come from `write` and `immediate`.
    pub opcode: Option<Opcode>,
    /// Fields of described headers, by the names of the header and the field. Others are zero.
    pub fields: BTreeMap<(&'static str, &'static str), u128>,
    /// The bytes.
    pub data: Vec<u8>,
}

impl Message {
    /// A Send with no immediate data.
    pub fn new(qp: QpNumber, data: Vec<u8>) -> Self {
        Self {
            qp,
            data,
            ..Self::default()
        }
    }
}

/// Why a message is not sent. The numbers are those of `m_send_result`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The QP does not exist, may not send, or is neither UD nor UC.
    #[error("bad_qp")]
    BadQp = 1,
    /// An RDMA Write on a UD QP, or an opcode that is not described or does not suit the QP.
    #[error("bad_operation")]
    BadOperation = 2,
    /// A datagram over the MTU, or a message over 2^31 bytes.
    #[error("too_long")]
    TooLong = 3,
    /// The port is not active, or lacks a usable address, lane or P_Key for the message.
    #[error("no_route")]
    NoRoute = 4,
}

fn operation(message: &Message, first: bool, last: bool) -> Operation {
    use Operation::*;
    let [send, write] = match (first, last, message.immediate.is_some()) {
        (true, false, _) => [SendFirst, WriteFirst],
        (false, false, _) => [SendMiddle, WriteMiddle],
        (false, true, false) => [SendLast, WriteLast],
        (false, true, true) => [SendLastImmediate, WriteLastImmediate],
        (true, true, false) => [SendOnly, WriteOnly],
        (true, true, true) => [SendOnlyImmediate, WriteOnlyImmediate],
    };
    if message.write.is_some() { write } else { send }
}

fn grh(source: Gid, destination: Gid, peer: &Peer) -> Grh {
    Grh {
        tclass: peer.tclass,
        flow_label: peer.flow_label,
        hop_lmt: peer.hop_lmt,
        sgid: source.0,
        dgid: destination.0,
        ..Grh::default()
    }
}

impl Port {
    /// The packets of a message, with their lengths filled in. It counts them and moves the PSN on.
    pub fn send(&mut self, message: &Message) -> Result<Vec<Packet>, Refusal> {
        let mut packets = self.packets(message);
        match &mut packets {
            Ok(packets) => {
                self.counters.add("send_accepted", 1);
                *self.next_psns.entry(message.qp).or_default() += packets.len() as u32;
                // With a link layer, VL 15 is the agents' alone.
                if self.limits.services.link && self.is_qp0(message.qp) {
                    self.counters.add("link_discards", packets.len() as u32);
                    packets.clear();
                }
                packets.retain(|packet| self.count_sent(packet));
            }
            Err(refusal) => {
                self.counters.add("send_refused", 1);
                let discarded = matches!(refusal, Refusal::TooLong | Refusal::NoRoute);
                self.counters.count_if(discarded, "port_xmit_discards");
            }
        }
        packets
    }

    /// The sending QP. QP0 and QP1 have no entry of their own.
    fn sending_qp(&self, message: &Message) -> Option<Qp> {
        let mut qp = Qp::new(message.qp, Transport::Ud);
        if message.qp == QpNumber::GENERAL_SERVICES {
            let listed = self.settings.p_keys.get(message.p_key_index);
            (qp.p_key, qp.q_key) = (listed.copied().unwrap_or(PKey(0)), QKey::GENERAL_SERVICES);
        } else if !self.is_qp0(message.qp) {
            qp = self.qp(message.qp)?.clone();
        }
        let is_supported = matches!(qp.transport, Transport::Ud | Transport::Uc);
        let may_send = qp.send && !self.forbids(&qp);
        (may_send && is_supported && self.options.transports.contains(&qp.transport)).then_some(qp)
    }

    fn packets(&self, message: &Message) -> Result<Vec<Packet>, Refusal> {
        let qp = self.sending_qp(message).ok_or(Refusal::BadQp)?;
        let is_datagram = qp.transport == Transport::Ud;
        let catalog = self.options.catalog;
        let suits = match message.opcode {
            Some(own) => {
                catalog.describes(own) && own.service().is_none_or(|it| it == qp.transport)
            }
            None => !is_datagram || message.write.is_none(),
        };
        if !suits {
            return Err(Refusal::BadOperation);
        }
        let (mtu, len) = (self.path_mtu(Some(&qp)), message.data.len());
        let count = mtu.packets(len as u64) as usize;
        let is_single = is_datagram || message.opcode.is_some();
        let lacks_room = len.min(mtu.bytes()) + self.longest_headers(message, &qp) > ROOM;
        if len as u64 > MAX_MESSAGE_LEN || is_single && count > 1 || lacks_room {
            return Err(Refusal::TooLong);
        }
        let peer = if is_datagram { &message.peer } else { &qp.peer };
        let outer = self.envelope(&qp, peer).ok_or(Refusal::NoRoute)?;

        let packet = |index: usize| {
            let (first, last) = (index == 0, index + 1 == count);
            let mut packet = outer.clone();
            let usual = || Opcode::new(qp.transport, operation(message, first, last));
            let opcode = message.opcode.or_else(usual);
            let consumes_receive =
                message.write.is_none() || message.immediate.is_some() || message.opcode.is_some();
            packet.bth = Some(Bth {
                opcode: opcode.ok_or(Refusal::BadOperation)?,
                se: message.solicited && last && consumes_receive,
                p_key: qp.p_key.0,
                dest_qp: peer.qp.0,
                psn: (self.send_psn(qp.number) + index as u32).0,
                ..Bth::default()
            });
            let q_key = message.q_key.on_send(qp.q_key).0;
            packet.deth = Some(Deth {
                q_key,
                src_qp: qp.number.0,
            });
            let reth = |(va, r_key)| Reth {
                va,
                r_key,
                dma_len: len as u32,
            };
            packet.reth = Some(reth(message.write.unwrap_or_default()));
            packet.immdt = message.immediate.map(|data| Immdt { data });
            packet.fit(&self.options);
            if !message.fields.is_empty() {
                packet.update(|field| {
                    let given = message.fields.get(&(field.header, field.name));
                    *given.filter(|_| field.is_described).unwrap_or(&field.value)
                });
            }
            let start = index * mtu.bytes();
            packet.payload = message.data[start..len.min(start + mtu.bytes())].to_vec();
            // Only a peer with a value that is too wide for its field can fail here.
            derive(&mut packet, &self.options).map_err(|_| Refusal::NoRoute)?;
            Ok(packet)
        };
        (0..count).map(packet).collect()
    }

    /// The most bytes after the BTH and before the payload that a message of this kind may have.
    fn longest_headers(&self, message: &Message, qp: &Qp) -> usize {
        let (catalog, link) = (self.options.catalog, self.settings.link);
        if catalog.is_standard() {
            return 0;
        }
        let blank = Packet::default().with_catalog(catalog);
        let len = |opcode| {
            catalog
                .headers(opcode, u32::MAX)
                .map(|key| blank.len_of(key))
                .sum()
        };
        let usual = Opcode::all(link).filter(|it| it.transport(link) == Some(qp.transport));
        message
            .opcode
            .map_or_else(|| usual.map(len).max().unwrap_or(0), len)
    }

    /// The headers before the BTH, if there is a route from `qp` to `peer`.
    pub(crate) fn envelope(&self, qp: &Qp, peer: &Peer) -> Option<Packet> {
        let outer = match self.settings.link {
            Link::Roce => self.ethernet_headers(peer),
            _ => self.route_headers(peer, self.is_qp0(qp.number)),
        };
        outer.filter(|_| qp.p_key.is_valid() && !self.forbids(qp))
    }

    /// Whether a subnet manager has left a QP's key out of the P_Key table.
    fn forbids(&self, qp: &Qp) -> bool {
        let grants = |own: &PKey| [qp.p_key, qp.p_key.full()].contains(own);
        let is_listed = qp.number.role().is_some() || self.settings.p_keys.iter().any(grants);
        self.managed.enforces_partitions && !is_listed
    }

    /// Fills in the lengths of a transport's packet, and counts it as sent.
    pub(crate) fn finish(&mut self, mut packet: Packet) -> Option<Packet> {
        if self.uses_ecn() {
            let ipv4 = packet.ipv4.as_mut().map(|ip| &mut ip.ecn);
            let class = ipv4.or(packet.ipv6.as_mut().map(|ip| &mut ip.tclass));
            if let Some(class) = class.filter(|class| **class & 3 == 0) {
                *class |= ECN_CAPABLE;
            }
        }
        self.finish_unmarked(packet)
    }

    /// The same for a packet of the services, which is never ECN-capable.
    pub(crate) fn finish_unmarked(&mut self, mut packet: Packet) -> Option<Packet> {
        derive(&mut packet, &self.options).ok()?;
        self.count_sent(&packet);
        Some(packet)
    }

    /// Returns whether the link's state lets it leave.
    fn count_sent(&mut self, packet: &Packet) -> bool {
        let leaves = self.lets_out(packet);
        if leaves {
            self.counters.add("port_xmit_pkts", 1);
            self.counters.add("port_xmit_data", counters::words(packet));
        }
        self.counters.count_if(!leaves, "link_discards");
        leaves
    }

    fn source_gid(&self, peer: &Peer) -> Option<Gid> {
        let gid = self.settings.gids.get(usize::from(peer.gid_index));
        gid.copied().filter(|gid| gid.0 != 0)
    }

    fn route_headers(&self, peer: &Peer, from_qp0: bool) -> Option<Packet> {
        let settings = &self.settings;
        let vl = if from_qp0 {
            15
        } else {
            *settings.sl_to_vl.get(usize::from(peer.sl))?
        };
        let may_leave = match (peer.lid.kind(), from_qp0) {
            (LidKind::Unicast | LidKind::Permissive, true) => peer.gid.is_none(),
            (LidKind::Unicast | LidKind::Multicast, false) => settings.active && vl < settings.vls,
            _ => false,
        };
        let slid = match peer.lid {
            Lid::PERMISSIVE => Lid::PERMISSIVE.0,
            _ => settings.lid.0 | u16::from(Lid(peer.path_bits.into()).path_bits(settings.lmc)),
        };
        let mut packet = Packet::new(settings.link.into());
        packet.lrh = Some(Lrh {
            vl,
            sl: peer.sl,
            dlid: peer.lid.0,
            slid,
            ..Lrh::default()
        });
        if let Some(gid) = peer.gid {
            packet.grh = Some(grh(self.source_gid(peer)?, gid, peer));
        }
        may_leave.then_some(packet)
    }

    fn ethernet_headers(&self, peer: &Peer) -> Option<Packet> {
        let (source, destination) = (self.source_gid(peer)?, peer.gid.unwrap_or_default());
        let mut packet = Packet::new(self.settings.link.into());
        packet.eth = Some(Eth {
            dst: peer.mac,
            src: self.settings.mac,
            ..Eth::default()
        });
        packet.vlan0 = peer.vid.map(|vid| Vlan {
            vid,
            pcp: peer.pcp,
            ..Vlan::default()
        });
        packet.udp = Some(Udp {
            src_port: peer.udp_port,
            ..Udp::default()
        });
        match peer.network {
            Network::Ipv4 => {
                packet.ipv4 = Some(Ipv4 {
                    dscp: peer.tclass >> 2,
                    ecn: peer.tclass & 3,
                    ttl: peer.hop_lmt,
                    src: source.0 as u32,
                    dst: destination.0 as u32,
                    ..Ipv4::default()
                });
            }
            Network::Ipv6 => {
                packet.ipv6 = Some(Ipv6 {
                    tclass: peer.tclass,
                    flow_label: peer.flow_label,
                    hop_lmt: peer.hop_lmt,
                    src: source.0,
                    dst: destination.0,
                    ..Ipv6::default()
                });
            }
            Network::V1 => (packet.udp, packet.grh) = (None, Some(grh(source, destination, peer))),
        }
        let source_suits = match peer.network {
            Network::Ipv4 => source.is_ipv4(),
            Network::Ipv6 => !source.is_ipv4(),
            Network::V1 => true,
        };
        (self.settings.active && peer.mac != 0 && source_suits).then_some(packet)
    }
}
